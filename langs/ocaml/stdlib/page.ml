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

type t = {
  write : string -> unit;
  mutable margin : int;
  mutable max_indent : int;
  mutable column : int;
  mutable line_indent : int;
  mutable line_has_text : bool;
  mutable boxes : box list;  (* Innermost first. *)
}

let create write =
  { write; margin = 78; max_indent = 68; column = 0; line_indent = 0; line_has_text = false; boxes = [] }

let restart page = page.column <- 0; page.line_indent <- 0; page.boxes <- []
let room page = page.margin - page.column
let innermost page = match page.boxes with box :: _ -> box | [] -> { rule = Never; indent = 0 }

(* What is under way keeps its distance from the margin. *)
let move_margin page margin =
  let shift = margin - page.margin in
  page.margin <- margin;
  page.column <- page.column + shift;
  page.boxes <- List.map (fun box -> { box with indent = box.indent + shift }) page.boxes

let text page width text =
  page.column <- page.column + width;
  page.line_has_text <- true;
  page.write text

let blanks page count =
  page.column <- page.column + count;
  if count > 0 then page.write (if count = 1 then " " else String.make count ' ')

let new_line page offset =
  page.write "\n";
  page.column <- 0;
  page.line_has_text <- false;
  page.line_indent <- Int.min page.max_indent ((innermost page).indent + offset);
  blanks page page.line_indent

(* A box that would start past [max_indent] moves to a new line, if that takes it further left. *)
let open_box page rule offset ~width =
  let outer = innermost page in
  if page.column > page.max_indent && page.column > outer.indent && outer.rule <> Never then new_line page 0;
  let rule = if rule <> Always && width <= room page then Never else rule in
  page.boxes <- { rule; indent = page.column + offset } :: page.boxes

let close_box page = match page.boxes with _ :: outer -> page.boxes <- outer | [] -> ()

let hint page spaces offset ~width =
  let box = innermost page in
  let is_full = width > room page in
  let splits =
    match box.rule with
    | Never -> false
    | Always | Unless_box_fits -> true
    | When_line_is_full -> is_full
    | When_full_or_indented_further -> page.line_has_text && (is_full || page.line_indent > box.indent + offset)
  in
  if splits then new_line page offset else blanks page spaces
