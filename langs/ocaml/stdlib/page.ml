(* The lines that a formatter writes. Each box and hint comes with the width of the material that it
   governs, so everything here is decided at once. Layout finds those widths. *)

(* When the hints of a box start a new line. *)
type rule =
  | Never
  | Always
  | Unless_box_fits
  | When_line_is_full
  | When_full_or_indented_further

(* [indent] is the column at which its new lines start. *)
type box = { rule : rule; indent : int }

(* One way to write a hint: text, then blanks or a new line with this much more indentation, then text. *)
type gap = string * int * string

type t = {
  mutable write : string -> int -> int -> unit;
  mutable end_line : unit -> unit;
  mutable space : int -> unit;
  mutable indent_line : int -> unit;
  mutable margin : int;
  mutable max_indent : int;
  mutable column : int;
  mutable line_indent : int;
  mutable line_has_text : bool;
  mutable boxes : box list;  (* Innermost first. *)
  mutable rulers : int list list;  (* The tab stops of each tabulation box, from the left. *)
}

let _blank_line = String.make 80 ' '

let rec _write_blanks page count =
  if count > 0 then (page.write _blank_line 0 (Int.min count 80); _write_blanks page (count - 80))

(* Makes new lines and blanks plain text, which goes to whatever [write] then is. *)
let use_plain_spacing page =
  page.end_line <- (fun () -> page.write "\n" 0 1);
  page.space <- _write_blanks page;
  page.indent_line <- page.space

let create write =
  let page =
    { write; end_line = ignore; space = ignore; indent_line = ignore; margin = 78; max_indent = 68; column = 0;
      line_indent = 0; line_has_text = false; boxes = []; rulers = [] }
  in
  use_plain_spacing page;
  page

let restart page = page.column <- 0; page.line_indent <- 0; page.boxes <- []; page.rulers <- []
let room page = page.margin - page.column
let is_at_line_start page = page.column = page.line_indent

(* What is under way keeps its distance from the margin. *)
let move_margin page margin =
  let shift = margin - page.margin in
  page.margin <- margin;
  page.column <- page.column + shift;
  page.boxes <- List.map (fun box -> { box with indent = box.indent + shift }) page.boxes

(* Text that takes no room. *)
let mark page text = page.write text 0 (String.length text)

let text page width text =
  page.column <- page.column + width;
  mark page text;
  page.line_has_text <- true

let _any_text page s = if String.length s > 0 then text page (String.length s) s

let _stay page ((before, count, after) : gap) =
  _any_text page before;
  page.column <- page.column + count;
  page.space count;
  _any_text page after

let _split page indent ((before, offset, after) : gap) =
  _any_text page before;
  page.end_line ();
  page.line_has_text <- false;
  page.line_indent <- Int.min page.max_indent (indent + offset);
  page.column <- page.line_indent;
  page.indent_line page.line_indent;
  _any_text page after

let new_line page = match page.boxes with box :: _ -> _split page box.indent ("", 0, "") | [] -> page.end_line ()

(* A box that would start past [max_indent] moves to a new line, if that takes it further left. *)
let open_box page rule offset ~width =
  (match page.boxes with
  | _ when page.column <= page.max_indent -> ()
  | outer :: _ when page.column <= outer.indent || outer.rule = Never -> ()
  | _ -> new_line page);
  let rule = if rule <> Always && width <= room page then Never else rule in
  page.boxes <- { rule; indent = page.column + offset } :: page.boxes

let close_box page = match page.boxes with _ :: outer -> page.boxes <- outer | [] -> ()

let hint page ~fits ~breaks ~width =
  match page.boxes with
  | [] -> ()
  | box :: _ ->
      let before, offset, _ = breaks in
      let is_full = width + String.length before > room page in
      let splits =
        match box.rule with
        | Never -> false
        | Always | Unless_box_fits -> true
        | When_line_is_full -> is_full
        | When_full_or_indented_further -> page.line_has_text && (is_full || page.line_indent > box.indent + offset)
      in
      if splits then _split page box.indent breaks else _stay page fits

(* Tabulation *)

let open_ruler page = page.rulers <- [] :: page.rulers
let close_ruler page = match page.rulers with _ :: outer -> page.rulers <- outer | [] -> ()

let set_stop page =
  match page.rulers with
  | stops :: outer -> page.rulers <- List.merge Int.compare stops [ page.column ] :: outer
  | [] -> ()

(* Goes to the next stop, which may be the first of a new line. *)
let tab page spaces offset =
  match page.rulers with
  | [] -> ()
  | [] :: _ -> _stay page ("", spaces, "")
  | (first :: _ as stops) :: _ -> (
      match List.find_opt (fun stop -> stop >= page.column) stops with
      | Some stop -> _stay page ("", stop - page.column + spaces, "")
      | None -> _split page first ("", offset, ""))
