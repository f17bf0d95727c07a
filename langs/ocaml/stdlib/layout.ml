(* Holds back what a formatter is given until Page can be told how wide each box and hint is. This is
   the bounded lookahead of Oppen, "Prettyprinting" (1980): at most a line's worth of text waits.

   Widths are measured along a tape, on which everything since the last flush lies as if no line were
   ever split. A box spans the tape from its opening to its closing. A hint spans it through the next
   hint of the same box, or else to the end of that box. *)

type span = { start : int; mutable stop : int option }

type step =
  | Text of int * string
  | Open of Page.rule * int * span
  | Hint of Page.gap * Page.gap * span
  | Tab of int * int * span
  | Act of (Page.t -> unit)  (* Anything that has no width. *)
  | Only_at_line_start

(* The spans of an open box that have no end yet. *)
type unfinished = { whole : span; mutable last_hint : span option }

type t = {
  page : Page.t;
  held : step Queue.t;
  mutable tape : int;
  mutable skipped : int;  (* See [_skip]. *)
  mutable gap : int;  (* From [max_indent] to the margin, as last set. *)
  mutable nest : unfinished list;  (* Innermost first. The last is a box that only a flush ends. *)
  mutable depth : int;  (* Tabulation boxes count too, and so do boxes that are too deep to show. *)
  mutable max_depth : int;
  mutable ellipsis : string;
}

(* Wider than any line. *)
let endless = 1_000_000_010

let _start_span layout = { start = layout.tape; stop = None }
let _stop_span layout span = span.stop <- Some layout.tape
let _width span = match span.stop with Some stop -> stop - span.start | None -> endless
let _gap_length (before, count, after) = String.length before + count + String.length after
let _shows layout = layout.depth < layout.max_depth

(* Drops the next step, if one is held. Lines then break where OCaml's do only if the page gains room
   for the step, and the step counts twice among what waits, until the next flush. *)
let _skip layout =
  let measured span = match span.stop with Some _ -> _width span | None -> -1 - span.start in
  let length, gain =
    match Queue.take_opt layout.held with
    | Some (Text (width, _)) -> (width, width)
    | Some (Open (_, _, span)) -> (0, measured span)
    | Some (Hint (fits, _, span)) -> (_gap_length fits, measured span)
    | Some (Tab (spaces, _, span)) -> (spaces, measured span)
    | Some (Act _ | Only_at_line_start) | None -> (0, 0)
  in
  layout.skipped <- layout.skipped + (2 * length);
  layout.page.column <- layout.page.column - gain

(* Passes on held steps, up to the first whose span is unfinished and may yet fit on the line. *)
let rec _release layout ~is_last =
  let page = layout.page in
  match Queue.peek_opt layout.held with
  | None -> ()
  | Some (Open (_, _, { start; stop = None }) | Hint (_, _, { start; stop = None }) | Tab (_, _, { start; stop = None }))
    when (not is_last) && layout.tape - start + layout.skipped < Page.room page -> ()
  | Some step ->
      Queue.drop layout.held;
      (match step with
      | Text (width, text) -> Page.text page width text
      | Open (rule, offset, span) -> Page.open_box page rule offset ~width:(_width span)
      | Hint (fits, breaks, span) -> Page.hint page ~fits ~breaks ~width:(_width span)
      | Tab (spaces, offset, _) -> Page.tab page spaces offset
      | Act act -> act page
      | Only_at_line_start -> if not (Page.is_at_line_start page) then _skip layout);
      _release layout ~is_last

let _pass layout step length =
  Queue.add step layout.held;
  layout.tape <- layout.tape + length;
  _release layout ~is_last:false

let text layout width text = if _shows layout then _pass layout (Text (width, text)) width
let new_line layout = if _shows layout then _pass layout (Act Page.new_line) 0
let set_stop layout = if _shows layout then _pass layout (Act Page.set_stop) 0
let only_at_line_start layout = if _shows layout then _pass layout Only_at_line_start 0

(* Runs [act] when all that came before has been written. *)
let later layout act = Queue.add (Act act) layout.held

let _open layout rule offset =
  let whole = _start_span layout in
  Queue.add (Open (rule, offset, whole)) layout.held;
  layout.nest <- { whole; last_hint = None } :: layout.nest

let open_box layout rule offset =
  layout.depth <- layout.depth + 1;
  if _shows layout then _open layout rule offset
  else if layout.depth = layout.max_depth then
    let width = String.length layout.ellipsis in
    _pass layout (Text (width, layout.ellipsis)) width

let close_box layout =
  if layout.depth > 1 then begin
    if _shows layout then begin
      later layout Page.close_box;
      match layout.nest with
      | box :: outer -> Option.iter (_stop_span layout) box.last_hint; _stop_span layout box.whole; layout.nest <- outer
      | [] -> ()
    end;
    layout.depth <- layout.depth - 1
  end

let open_ruler layout =
  layout.depth <- layout.depth + 1;
  if _shows layout then _pass layout (Act Page.open_ruler) 0

let close_ruler layout =
  if layout.depth > 1 && _shows layout then (_pass layout (Act Page.close_ruler) 0; layout.depth <- layout.depth - 1)

let _hold_hint layout length step =
  if _shows layout then begin
    let span = _start_span layout in
    Queue.add (step span) layout.held;
    layout.tape <- layout.tape + length;
    match layout.nest with
    | box :: _ -> Option.iter (_stop_span layout) box.last_hint; box.last_hint <- Some span
    | [] -> layout.nest <- [ { whole = _start_span layout; last_hint = Some span } ]
  end

let hint layout ~fits ~breaks = _hold_hint layout (_gap_length fits) (fun span -> Hint (fits, breaks, span))
let tab layout spaces offset = _hold_hint layout spaces (fun span -> Tab (spaces, offset, span))

(* Forgets what is held, and takes the next text to start a line. *)
let restart layout =
  Queue.clear layout.held;
  layout.tape <- 0;
  layout.skipped <- 0;
  layout.nest <- [];
  layout.depth <- 1;
  Page.restart layout.page;
  _open layout When_line_is_full 0

let create write =
  let page = Page.create write in
  let layout =
    { page; held = Queue.create (); tape = 0; skipped = 0; gap = page.margin - page.max_indent; nest = []; depth = 0;
      max_depth = max_int; ellipsis = "." }
  in
  restart layout;
  layout

(* Closes every box, and writes all that is held. *)
let finish layout =
  while layout.depth > 1 do close_box layout done;
  _release layout ~is_last:true

(* These two say whether the value was taken, after which the layout must be restarted. *)
let set_max_indent layout column =
  let is_valid = column > 1 && column < layout.page.margin in
  if is_valid then (layout.page.max_indent <- column; layout.gap <- layout.page.margin - column);
  is_valid

(* A narrower page keeps the gap between the margin and [max_indent], up to half of its width. *)
let set_margin layout margin =
  let page = layout.page in
  let margin = Int.min margin (endless - 1) in
  let narrowed = Int.max (margin - layout.gap) (margin / 2) in
  margin >= 1 && (Page.move_margin page margin; set_max_indent layout (if page.max_indent <= margin then page.max_indent else narrowed))
