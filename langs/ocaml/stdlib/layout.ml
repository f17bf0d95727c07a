(* Holds back what a formatter is given until Page can be told how wide each box and hint is. This is
   the bounded lookahead of Oppen, "Prettyprinting" (1980): at most a line's worth of text waits.

   Widths are measured along a tape, on which everything since the last flush lies as if no line were
   ever split. A box spans the tape from its opening to its closing. A hint spans it through the next
   hint of the same box, or else to the end of that box. *)

type span = { start : int; mutable stop : int option }

type step =
  | Text of int * string
  | Open of Page.rule * int * span
  | Close
  | Hint of int * int * span
  | New_line

(* The spans of an open box that have no end yet. *)
type unfinished = { whole : span; mutable last_hint : span option }

type t = {
  page : Page.t;
  flush : unit -> unit;
  held : step Queue.t;
  mutable tape : int;
  mutable gap : int;  (* From [max_indent] to the margin, as last set. *)
  mutable nest : unfinished list;  (* Innermost first. The last is a box that is never closed. *)
}

(* Wider than any line. *)
let endless = 1_000_000_010

let start_span layout = { start = layout.tape; stop = None }
let stop_span layout span = span.stop <- Some layout.tape

(* Passes on held steps, up to the first whose span is unfinished and may yet fit on the line. *)
let rec release layout ~is_last =
  let page = layout.page in
  let width span = match span.stop with Some stop -> stop - span.start | None -> endless in
  match Queue.peek_opt layout.held with
  | None -> ()
  | Some (Open (_, _, { start; stop = None }) | Hint (_, _, { start; stop = None }))
    when (not is_last) && layout.tape - start < Page.room page -> ()
  | Some step ->
      Queue.drop layout.held;
      (match step with
      | Text (width, text) -> Page.text page width text
      | Open (rule, offset, span) -> Page.open_box page rule offset ~width:(width span)
      | Close -> Page.close_box page
      | Hint (spaces, offset, span) -> Page.hint page spaces offset ~width:(width span)
      | New_line -> Page.new_line page 0);
      release layout ~is_last

let text layout width text =
  Queue.add (Text (width, text)) layout.held;
  layout.tape <- layout.tape + width;
  release layout ~is_last:false

let new_line layout =
  Queue.add New_line layout.held;
  release layout ~is_last:false

let open_box layout rule offset =
  let whole = start_span layout in
  Queue.add (Open (rule, offset, whole)) layout.held;
  layout.nest <- { whole; last_hint = None } :: layout.nest

let close_box layout =
  match layout.nest with
  | [] | [ _ ] -> ()
  | box :: outer ->
      Queue.add Close layout.held;
      Option.iter (stop_span layout) box.last_hint;
      stop_span layout box.whole;
      layout.nest <- outer

let hint layout spaces offset =
  let span = start_span layout in
  let box = List.hd layout.nest in
  Queue.add (Hint (spaces, offset, span)) layout.held;
  layout.tape <- layout.tape + spaces;
  Option.iter (stop_span layout) box.last_hint;
  box.last_hint <- Some span

(* Forgets what is held, and takes the next text to start a line. *)
let restart layout =
  Queue.clear layout.held;
  layout.tape <- 0;
  layout.nest <- [];
  Page.restart layout.page;
  open_box layout When_line_is_full 0

let create write flush =
  let page = Page.create write in
  let layout = { page; flush; held = Queue.create (); tape = 0; gap = page.margin - page.max_indent; nest = [] } in
  restart layout;
  layout

let flush layout ~with_newline =
  List.iter (fun _ -> close_box layout) layout.nest;
  release layout ~is_last:true;
  if with_newline then layout.page.write "\n";
  restart layout;
  layout.flush ()

let set_max_indent layout column =
  if column > 1 && column < layout.page.margin then begin
    layout.page.max_indent <- column;
    layout.gap <- layout.page.margin - column;
    restart layout
  end

(* A narrower page keeps the gap between the margin and [max_indent], up to half of its width. *)
let set_margin layout margin =
  let page = layout.page in
  let margin = Int.min margin (endless - 1) in
  if margin > 1 then begin
    Page.move_margin page margin;
    let narrowed = Int.max (margin - layout.gap) (margin / 2) in
    set_max_indent layout (if page.max_indent <= margin then page.max_indent else narrowed)
  end
