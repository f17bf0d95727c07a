(* The interface of formatters. Layout and Page do the work. *)

type stag = ..
type tag = string
type stag += String_tag of tag

type formatter_stag_functions = {
  mark_open_stag : stag -> string;
  mark_close_stag : stag -> string;
  print_open_stag : stag -> unit;
  print_close_stag : stag -> unit;
}

type formatter_out_functions = {
  out_string : string -> int -> int -> unit;
  out_flush : unit -> unit;
  out_newline : unit -> unit;
  out_spaces : int -> unit;
  out_indent : int -> unit;
}

(* A tag is printed when it is given, but marked when the text around it is written, so each has a
   stack of the tags that are open. *)
type formatter = {
  _layout : Layout.t;
  mutable _flush_device : unit -> unit;
  mutable _on_tags : formatter_stag_functions;
  mutable _prints_tags : bool;
  mutable _marks_tags : bool;
  mutable _printed : stag list;
  mutable _marked : stag list;
}

let _page f = f._layout.Layout.page
let _marker opening = function String_tag name -> opening ^ name ^ ">" | _ -> ""

let make_formatter write flush =
  let on_tags =
    { mark_open_stag = _marker "<"; mark_close_stag = _marker "</"; print_open_stag = ignore; print_close_stag = ignore }
  in
  { _layout = Layout.create write; _flush_device = flush; _on_tags = on_tags; _prints_tags = false; _marks_tags = false;
    _printed = []; _marked = [] }

let formatter_of_out_channel channel = make_formatter (output_substring channel) (fun () -> flush channel)
let formatter_of_buffer buffer = make_formatter (Buffer.add_substring buffer) ignore
let make_synchronized_formatter write flush =
  Domain.DLS.new_key (fun () ->
      let pending = Buffer.create 64 in
      let deliver () = write (Buffer.contents pending) 0 (Buffer.length pending); Buffer.clear pending; flush () in
      make_formatter (Buffer.add_substring pending) deliver)

let synchronized_formatter_of_out_channel channel = make_synchronized_formatter (output_substring channel) (fun () -> flush channel)

(* Tags *)

let pp_open_stag f tag =
  if f._prints_tags then (f._printed <- tag :: f._printed; f._on_tags.print_open_stag tag);
  if f._marks_tags then
    Layout.later f._layout (fun page -> Page.mark page (f._on_tags.mark_open_stag tag); f._marked <- tag :: f._marked)

let pp_close_stag f () =
  let mark page =
    match f._marked with tag :: outer -> f._marked <- outer; Page.mark page (f._on_tags.mark_close_stag tag) | [] -> ()
  in
  if f._marks_tags then Layout.later f._layout mark;
  match f._printed with
  | tag :: outer when f._prints_tags -> f._printed <- outer; f._on_tags.print_close_stag tag
  | _ -> ()

let pp_set_print_tags f is_on = f._prints_tags <- is_on
let pp_set_mark_tags f is_on = f._marks_tags <- is_on
let pp_set_tags f is_on = pp_set_print_tags f is_on; pp_set_mark_tags f is_on
let pp_get_print_tags f () = f._prints_tags
let pp_get_mark_tags f () = f._marks_tags
let pp_set_formatter_stag_functions f functions = f._on_tags <- functions
let pp_get_formatter_stag_functions f () = f._on_tags

(* Flushing, and the standard formatters *)

let _restart f = Layout.restart f._layout; f._printed <- []; f._marked <- []

let _flush f ~with_newline =
  List.iter (fun _ -> pp_close_stag f ()) f._printed;
  Layout.finish f._layout;
  if with_newline then (_page f).end_line ();
  _restart f;
  f._flush_device ()

let pp_print_flush f () = _flush f ~with_newline:false
let pp_print_newline f () = _flush f ~with_newline:true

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
let get_stdbuf () = stdbuf
let get_str_formatter () = str_formatter

let _take buffer f =
  pp_print_flush f ();
  let text = Buffer.contents buffer in
  Buffer.reset buffer;
  text

let flush_str_formatter () = _take stdbuf str_formatter

(* Boxes, hints and text *)

let pp_open_box f indent = Layout.open_box f._layout When_full_or_indented_further indent
let pp_open_hbox f () = Layout.open_box f._layout Never 0
let pp_open_vbox f indent = Layout.open_box f._layout Always indent
let pp_open_hvbox f indent = Layout.open_box f._layout Unless_box_fits indent
let pp_open_hovbox f indent = Layout.open_box f._layout When_line_is_full indent
let pp_close_box f () = Layout.close_box f._layout
let pp_print_custom_break f ~fits ~breaks = Layout.hint f._layout ~fits ~breaks
let pp_print_break f spaces offset = pp_print_custom_break f ~fits:("", spaces, "") ~breaks:("", offset, "")
let pp_print_space f () = pp_print_break f 1 0
let pp_print_cut f () = pp_print_break f 0 0
let pp_force_newline f () = Layout.new_line f._layout
let pp_print_if_newline f () = Layout.only_at_line_start f._layout
let pp_open_tbox f () = Layout.open_ruler f._layout
let pp_close_tbox f () = Layout.close_ruler f._layout
let pp_set_tab f () = Layout.set_stop f._layout
let pp_print_tbreak f spaces offset = Layout.tab f._layout spaces offset
let pp_print_tab f () = pp_print_tbreak f 0 0
let pp_print_as f width s = Layout.text f._layout width s
let pp_print_substring_as ~pos ~len f width s = pp_print_as f width (String.sub s pos len)
let pp_print_substring ~pos ~len f s = pp_print_substring_as ~pos ~len f len s
let pp_print_string f s = pp_print_as f (String.length s) s
let pp_print_bytes f b = pp_print_string f (Bytes.to_string b)
let pp_print_char f c = pp_print_string f (String.make 1 c)
let pp_print_int f n = pp_print_string f (string_of_int n)
let pp_print_float f x = pp_print_string f (string_of_float x)
let pp_print_bool f b = pp_print_string f (string_of_bool b)
let pp_print_nothing (_ : formatter) () = ()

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
    let word () = pp_print_substring ~pos:start ~len:(i - start) f text in
    if i = String.length text then (if start < i then word ())
    else
      match text.[i] with
      | ' ' -> word (); pp_print_space f (); from (i + 1) (i + 1)
      | '\n' -> word (); pp_force_newline f (); from (i + 1) (i + 1)
      | _ -> from start (i + 1)
  in
  from 0 0

(* Settings *)

type geometry = { max_indent : int; margin : int }

let pp_infinity = Layout.endless
let pp_set_margin f margin = if Layout.set_margin f._layout margin then _restart f
let pp_set_max_indent f column = if Layout.set_max_indent f._layout column then _restart f
let pp_get_margin f () = (_page f).Page.margin
let pp_get_max_indent f () = (_page f).Page.max_indent
let pp_get_geometry f () = { max_indent = pp_get_max_indent f (); margin = pp_get_margin f () }

let _fault { max_indent; margin } =
  if max_indent < 2 then Some "max_indent < 2"
  else if margin <= max_indent then Some "margin <= max_indent"
  else if margin >= pp_infinity then Some "margin >= pp_infinity"
  else None

let check_geometry geometry = Option.is_none (_fault geometry)
let _set_geometry f { max_indent; margin } = pp_set_margin f margin; pp_set_max_indent f max_indent
let pp_safe_set_geometry f ~max_indent ~margin = if check_geometry { max_indent; margin } then _set_geometry f { max_indent; margin }

let pp_set_geometry f ~max_indent ~margin =
  Option.iter (fun fault -> invalid_arg ("Format.pp_set_geometry: " ^ fault)) (_fault { max_indent; margin });
  _set_geometry f { max_indent; margin }

let pp_update_geometry f update = _set_geometry f (update (pp_get_geometry f ()))
let pp_set_max_boxes f count = if count > 1 then f._layout.max_depth <- count
let pp_get_max_boxes f () = f._layout.max_depth
let pp_over_max_boxes f () = f._layout.depth = f._layout.max_depth
let pp_set_ellipsis_text f text = f._layout.ellipsis <- text
let pp_get_ellipsis_text f () = f._layout.ellipsis

(* Where output goes *)

let pp_set_formatter_output_functions f write flush = (_page f).write <- write; f._flush_device <- flush
let pp_get_formatter_output_functions f () = ((_page f).write, f._flush_device)

let pp_set_formatter_out_channel f channel =
  pp_set_formatter_output_functions f (output_substring channel) (fun () -> flush channel);
  Page.use_plain_spacing (_page f)

let pp_set_formatter_out_functions f { out_string; out_flush; out_newline; out_spaces; out_indent } =
  let page = _page f in
  pp_set_formatter_output_functions f out_string out_flush;
  page.end_line <- out_newline;
  page.space <- out_spaces;
  page.indent_line <- out_indent

let pp_get_formatter_out_functions f () =
  let { Page.write; end_line; space; indent_line; _ } = _page f in
  { out_string = write; out_flush = f._flush_device; out_newline = end_line; out_spaces = space; out_indent = indent_line }

let formatter_of_out_functions functions =
  let f = make_formatter functions.out_string functions.out_flush in
  pp_set_formatter_out_functions f functions;
  f

type symbolic_output_item = Output_flush | Output_newline | Output_string of string | Output_spaces of int | Output_indent of int
type symbolic_output_buffer = { mutable _latest_first : symbolic_output_item list }

let make_symbolic_output_buffer () = { _latest_first = [] }
let clear_symbolic_output_buffer buffer = buffer._latest_first <- []
let get_symbolic_output_buffer buffer = List.rev buffer._latest_first
let add_symbolic_output_item buffer item = buffer._latest_first <- item :: buffer._latest_first

let flush_symbolic_output_buffer buffer =
  let items = get_symbolic_output_buffer buffer in
  clear_symbolic_output_buffer buffer;
  items

let formatter_of_symbolic_output_buffer buffer =
  let add = add_symbolic_output_item buffer in
  formatter_of_out_functions
    { out_string = (fun s start count -> add (Output_string (String.sub s start count)));
      out_flush = (fun () -> add Output_flush);
      out_newline = (fun () -> add Output_newline);
      out_spaces = (fun count -> add (Output_spaces count));
      out_indent = (fun count -> add (Output_indent count)) }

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
let print_substring ~pos ~len s = pp_print_substring std_formatter ~pos ~len s
let print_substring_as ~pos ~len width s = pp_print_substring_as std_formatter ~pos ~len width s
let print_if_newline () = pp_print_if_newline std_formatter ()
let open_tbox () = pp_open_tbox std_formatter ()
let close_tbox () = pp_close_tbox std_formatter ()
let set_tab () = pp_set_tab std_formatter ()
let print_tab () = pp_print_tab std_formatter ()
let print_tbreak spaces offset = pp_print_tbreak std_formatter spaces offset
let open_stag tag = pp_open_stag std_formatter tag
let close_stag () = pp_close_stag std_formatter ()
let set_tags is_on = pp_set_tags std_formatter is_on
let set_print_tags is_on = pp_set_print_tags std_formatter is_on
let set_mark_tags is_on = pp_set_mark_tags std_formatter is_on
let get_print_tags () = pp_get_print_tags std_formatter ()
let get_mark_tags () = pp_get_mark_tags std_formatter ()
let set_formatter_stag_functions functions = pp_set_formatter_stag_functions std_formatter functions
let get_formatter_stag_functions () = pp_get_formatter_stag_functions std_formatter ()
let set_geometry ~max_indent ~margin = pp_set_geometry std_formatter ~max_indent ~margin
let safe_set_geometry ~max_indent ~margin = pp_safe_set_geometry std_formatter ~max_indent ~margin
let update_geometry update = pp_update_geometry std_formatter update
let get_geometry () = pp_get_geometry std_formatter ()
let set_max_boxes count = pp_set_max_boxes std_formatter count
let get_max_boxes () = pp_get_max_boxes std_formatter ()
let over_max_boxes () = pp_over_max_boxes std_formatter ()
let set_ellipsis_text text = pp_set_ellipsis_text std_formatter text
let get_ellipsis_text () = pp_get_ellipsis_text std_formatter ()
let set_formatter_out_channel channel = pp_set_formatter_out_channel std_formatter channel
let set_formatter_output_functions write flush = pp_set_formatter_output_functions std_formatter write flush
let get_formatter_output_functions () = pp_get_formatter_output_functions std_formatter ()
let set_formatter_out_functions functions = pp_set_formatter_out_functions std_formatter functions
let get_formatter_out_functions () = pp_get_formatter_out_functions std_formatter ()

(* Formats *)

(* The end of the run of characters from [at] that pass [test]. *)
let rec _past test text at = if at < String.length text && test text.[at] then _past test text (at + 1) else at
let _past_blanks text at = _past (fun c -> c = ' ' || c = '\t') text at

(* The integer at [at], which is 0 if there is none, and the place of what follows it and any blanks. *)
let _integer text at =
  let rec from n at =
    if at < String.length text && Char._digit text.[at] < 10 then from ((10 * n) + Char._digit text.[at]) (at + 1)
    else (n, _past_blanks text at)
  in
  if at + 1 < String.length text && text.[at] = '-' && Char._digit text.[at + 1] < 10 then
    let n, next = from 0 (at + 1) in
    (-n, next)
  else from 0 at

(* What stands between the angle brackets of a [@[<..>] or [@{<..>]. *)
let _description directive = if String.length directive < 4 then "" else String.sub directive 3 (String.length directive - 4)

let _open_described f description =
  let start = _past_blanks description 0 in
  let stop = _past (fun c -> c >= 'a' && c <= 'z') description start in
  let indent, rest = _integer description (_past_blanks description stop) in
  match if rest = String.length description then String.sub description start (stop - start) else "?" with
  | "" | "b" -> pp_open_box f indent
  | "h" -> pp_open_hbox f ()
  | "v" -> pp_open_vbox f indent
  | "hv" -> pp_open_hvbox f indent
  | "hov" -> pp_open_hovbox f indent
  | _ -> failwith (Printf.sprintf "invalid box description %S" description)

(* Obeys a directive, whose end the compiler has found. It gives the width that a [@<n>] sets. *)
let _obey f directive =
  let has_numbers = String.length directive > 2 in
  if directive.[1] = '<' && has_numbers then Some (fst (_integer directive (_past_blanks directive 2)))
  else begin
    (match directive.[1] with
    | '[' -> _open_described f (_description directive)
    | '{' -> pp_open_stag f (String_tag (_description directive))
    | ']' -> pp_close_box f ()
    | '}' -> pp_close_stag f ()
    | ';' when has_numbers ->
        let spaces, next = _integer directive (_past_blanks directive 3) in
        pp_print_break f spaces (fst (_integer directive next))
    | ' ' | ';' -> pp_print_space f ()
    | ',' -> pp_print_cut f ()
    | '.' -> pp_print_newline f ()
    | '?' -> pp_print_flush f ()
    | '\n' -> pp_force_newline f ()
    | ('@' | '%') as c -> pp_print_char f c
    | c -> pp_print_char f '@'; pp_print_char f c);
    None
  end

let _to_string print =
  let buffer = Buffer.create 64 in
  let f = formatter_of_buffer buffer in
  print f;
  _take buffer f

(* The printer of a [%a] or [%t] is given [channel f]. [as_text] says what it has left to print. *)
let rec _sink channel as_text f =
  let next_width = ref None in
  let text s =
    let width = Option.value !next_width ~default:(String.length s) in
    next_width := None;
    pp_print_as f width s
  in
  { _channel = channel f;
    _text = text;
    _directive = (fun directive -> next_width := _obey f directive);
    _capture = Some (fun write -> _to_string (fun f -> write (_sink channel as_text f)));
    _flush = (fun () -> next_width := None; pp_print_flush f ());
    _splice = (fun result -> match as_text result with Some s -> text s | None -> next_width := None) }

let _write write f : unit = write (_sink Fun.id (fun () -> None) f)
let kfprintf continue f (format : _ format4) = format._expand (fun write -> _write write f; continue f)
let kdprintf continue (format : _ format4) = format._expand (fun write -> continue (_write write))
let kasprintf continue format = kdprintf (fun print -> continue (_to_string print)) format

let ksprintf continue (format : _ format4) =
  format._expand (fun write -> continue (_to_string (fun f -> write (_sink ignore Option.some f))))

let ikfprintf continue (f : formatter) format = Printf.ikfprintf continue f format
let fprintf f format = kfprintf ignore f format
let ifprintf f format = ikfprintf ignore f format
let printf format = fprintf std_formatter format
let eprintf format = fprintf err_formatter format
let dprintf format = kdprintf Fun.id format
let asprintf format = kasprintf Fun.id format
let sprintf format = ksprintf Fun.id format
