(* Boxes, breaks and formats. Tabulation and the marking of tags are left out. *)

type formatter = Layout.t

let make_formatter output flush = Layout.create (fun text -> output text 0 (String.length text)) flush
let formatter_of_out_channel channel = Layout.create (output_string channel) (fun () -> flush channel)
let formatter_of_buffer buffer = Layout.create (Buffer.add_string buffer) ignore
let pp_print_flush f () = Layout.flush f ~with_newline:false
let pp_print_newline f () = Layout.flush f ~with_newline:true

let std_formatter =
  let f = formatter_of_out_channel stdout in
  at_exit (pp_print_flush f);
  f

(* What is left of standard output comes first, which shows when both go to one file. *)
let err_formatter =
  let f = formatter_of_out_channel stderr in
  at_exit (fun () -> pp_print_flush std_formatter (); pp_print_flush f ());
  f

let get_std_formatter () = std_formatter
let get_err_formatter () = err_formatter
let stdbuf = Buffer.create 64
let str_formatter = formatter_of_buffer stdbuf

let _take buffer f =
  pp_print_flush f ();
  let text = Buffer.contents buffer in
  Buffer.reset buffer;
  text

let flush_str_formatter () = _take stdbuf str_formatter

(* On any formatter *)

let pp_open_box f indent = Layout.open_box f When_full_or_indented_further indent
let pp_open_hbox f () = Layout.open_box f Never 0
let pp_open_vbox f indent = Layout.open_box f Always indent
let pp_open_hvbox f indent = Layout.open_box f Unless_box_fits indent
let pp_open_hovbox f indent = Layout.open_box f When_line_is_full indent
let pp_close_box f () = Layout.close_box f
let pp_print_break = Layout.hint
let pp_print_space f () = pp_print_break f 1 0
let pp_print_cut f () = pp_print_break f 0 0
let pp_force_newline f () = Layout.new_line f
let pp_print_as = Layout.text
let pp_print_string f s = pp_print_as f (String.length s) s
let pp_print_bytes f b = pp_print_string f (Bytes.to_string b)
let pp_print_char f c = pp_print_string f (String.make 1 c)
let pp_print_int f n = pp_print_string f (string_of_int n)
let pp_print_float f x = pp_print_string f (string_of_float x)
let pp_print_bool f b = pp_print_string f (string_of_bool b)
let pp_print_nothing (_ : formatter) () = ()
let pp_set_margin = Layout.set_margin
let pp_set_max_indent = Layout.set_max_indent
let pp_get_margin (f : formatter) () = f.page.margin
let pp_get_max_indent (f : formatter) () = f.page.max_indent

let pp_print_iter ?(pp_sep = pp_print_cut) iter (print : formatter -> _ -> unit) f items : unit =
  let is_first = ref true in
  iter (fun x -> if !is_first then is_first := false else pp_sep f (); print f x) items

let pp_print_list ?pp_sep print f list = pp_print_iter ?pp_sep List.iter print f list
let pp_print_array ?pp_sep print f array = pp_print_iter ?pp_sep Array.iter print f array
let pp_print_seq ?pp_sep print f seq = pp_print_iter ?pp_sep Seq.iter print f seq
let pp_print_option ?(none = pp_print_nothing) print f = function Some x -> print f x | None -> none f ()
let pp_print_result ~ok ~error (f : formatter) r : unit = Result.fold ~ok:(ok f) ~error:(error f) r
let pp_print_either ~left ~right (f : formatter) e = Either.iter ~left:(left f) ~right:(right f) e

let pp_print_text f text =
  let rec from start i =
    let word () = pp_print_string f (String.sub text start (i - start)) in
    if i = String.length text then (if start < i then word ())
    else
      match text.[i] with
      | ' ' -> word (); pp_print_space f (); from (i + 1) (i + 1)
      | '\n' -> word (); pp_force_newline f (); from (i + 1) (i + 1)
      | _ -> from start (i + 1)
  in
  from 0 0

(* On standard output *)

let open_box indent = pp_open_box std_formatter indent
let open_hbox () = pp_open_hbox std_formatter ()
let open_vbox indent = pp_open_vbox std_formatter indent
let open_hvbox indent = pp_open_hvbox std_formatter indent
let open_hovbox indent = pp_open_hovbox std_formatter indent
let close_box () = pp_close_box std_formatter ()
let print_break width offset = pp_print_break std_formatter width offset
let print_space () = pp_print_space std_formatter ()
let print_cut () = pp_print_cut std_formatter ()
let force_newline () = pp_force_newline std_formatter ()
let print_flush () = pp_print_flush std_formatter ()
let print_newline () = pp_print_newline std_formatter ()
let print_as width s = pp_print_as std_formatter width s
let print_string s = pp_print_string std_formatter s
let print_bytes b = pp_print_bytes std_formatter b
let print_char c = pp_print_char std_formatter c
let print_int n = pp_print_int std_formatter n
let print_float x = pp_print_float std_formatter x
let print_bool b = pp_print_bool std_formatter b
let set_margin margin = pp_set_margin std_formatter margin
let set_max_indent indent = pp_set_max_indent std_formatter indent
let get_margin () = pp_get_margin std_formatter ()
let get_max_indent () = pp_get_max_indent std_formatter ()

(* Formats *)

let _open_described f description =
  let trimmed = String.trim description in
  let length = String.length trimmed in
  let rec letters i = if i < length && trimmed.[i] >= 'a' then letters (i + 1) else i in
  let split = letters 0 in
  let indent = String.trim (String.sub trimmed split (length - split)) in
  match (String.sub trimmed 0 split, if indent = "" then Some 0 else int_of_string_opt indent) with
  | ("" | "b"), Some indent -> pp_open_box f indent
  | "h", Some _ -> pp_open_hbox f ()
  | "v", Some indent -> pp_open_vbox f indent
  | "hv", Some indent -> pp_open_hvbox f indent
  | "hov", Some indent -> pp_open_hovbox f indent
  | _ -> failwith (Printf.sprintf "invalid box description %S" description)

(* The integers of a [<1 2>] at [start], and the place after it. *)
let _numbers text start =
  match String.index_from_opt text start '>' with
  | Some stop when text.[start] = '<' ->
      let words = String.split_on_char ' ' (String.sub text (start + 1) (stop - start - 1)) in
      (List.map int_of_string_opt (List.filter (( <> ) "") words), stop + 1)
  | _ -> ([], start)

(* Reads the [@] directives in a format's text as it is written. What stands between the [<] and [>]
   of a box or a tag may hold conversions, so it is gathered first. *)
let _sink f channel splice =
  let gathering = ref None and next_width = ref None in
  let value text =
    match !gathering with
    | Some (gathered, use) -> gathering := Some (gathered ^ text, use)
    | None ->
        pp_print_as f (Option.value !next_width ~default:(String.length text)) text;
        next_width := None
  in
  (* Obeys what follows an [@], and gives the place after that. *)
  let directive text at =
    if at < String.length text then next_width := None;
    let described use =
      if at + 1 < String.length text && text.[at + 1] = '<' then (gathering := Some ("", use); at + 2)
      else (use ""; at + 1)
    in
    match text.[at] with
    | '[' -> described (_open_described f)
    | '{' -> described ignore
    | ']' -> pp_close_box f (); at + 1
    | '}' -> at + 1
    | ' ' -> pp_print_space f (); at + 1
    | ',' -> pp_print_cut f (); at + 1
    | '.' -> pp_print_newline f (); at + 1
    | '?' -> pp_print_flush f (); at + 1
    | '\n' -> pp_force_newline f (); at + 1
    | ';' -> (
        match _numbers text (at + 1) with
        | [ Some width ], next -> pp_print_break f width 0; next
        | [ Some width; Some offset ], next -> pp_print_break f width offset; next
        | _ -> pp_print_space f (); at + 1)
    | ('@' | '%') as c -> value (String.make 1 c); at + 1
    | _ -> (
        match _numbers text at with
        | [ Some width ], next -> next_width := Some width; next
        | _ -> value "@"; at)
    | exception Invalid_argument _ -> value "@"; at
  in
  let rec from start text =
    let delimiter = if Option.is_some !gathering then '>' else '@' in
    let stop = Option.value (String.index_from_opt text start delimiter) ~default:(String.length text) in
    if stop > start then value (String.sub text start (stop - start));
    if stop < String.length text then
      match !gathering with
      | Some (gathered, use) -> gathering := None; use gathered; from (stop + 1) text
      | None -> from (directive text (stop + 1)) text
  in
  let splice result = next_width := None; splice result in
  let flush () = next_width := None; pp_print_flush f () in
  { _channel = channel; _text = from 0; _converted = value; _flush = flush; _splice = splice }

let kfprintf continue f format = format._expand (fun write -> write (_sink f f (fun () -> ())); continue f)
let kdprintf continue format = format._expand (fun write -> continue (fun f -> write (_sink f f (fun () -> ()))))

let _to_string print =
  let buffer = Buffer.create 64 in
  let f = formatter_of_buffer buffer in
  print f;
  _take buffer f

let kasprintf continue format = kdprintf (fun print -> continue (_to_string print)) format

let ksprintf continue format =
  format._expand (fun write -> continue (_to_string (fun f -> write (_sink f () (pp_print_string f)))))

let ikfprintf continue (f : formatter) format = Printf.ikfprintf continue f format
let fprintf f format = kfprintf ignore f format
let ifprintf f format = ikfprintf ignore f format
let printf format = fprintf std_formatter format
let eprintf format = fprintf err_formatter format
let dprintf format = kdprintf Fun.id format
let asprintf format = kasprintf Fun.id format
let sprintf format = ksprintf Fun.id format
