(* The engine behind Format, after Oppen, "Prettyprinting" (1980). Items wait in a queue until the
   width of the box or segment that they start is known, or is known to be more than the line has. *)

(* [Fitting] is any box but a vertical one, once it is seen to fit on its line. *)
type box = Horizontal | Vertical | Consistent | Packing | Structural | Fitting

type token =
  | Text of string
  | Open of box * int
  | Close
  | Break of int (* the further indentation, if the line is broken here *)
  | Newline

(* [width] is its own, and [extent] that of what it starts, or negative until that is known. *)
type item = { token : token; width : int; mutable extent : int }

type t = {
  output : string -> unit;
  flush : unit -> unit;
  waiting : item Queue.t;
  (* The items whose extent is not known, latest first, each with [added] as it was before it. *)
  mutable unmeasured : (item * int) list;
  (* The boxes being printed, innermost first, each with the room at its indentation. *)
  mutable boxes : (box * int) list;
  (* The widths of all the items that have joined the queue, and that have left it. *)
  mutable added : int;
  mutable printed : int;
  mutable depth : int;
  mutable room : int;
  mutable indent : int;
  mutable at_line_start : bool;
  mutable margin : int;
  mutable max_indent : int;
  (* The margin less the maximum indentation, as it was last set. *)
  mutable reserve : int;
}

let endless = 1_000_000_010

(* Printing *)

let blanks state count = if count > 0 then state.output (String.make count ' ')

let new_line state box_room offset =
  state.output "\n";
  state.at_line_start <- true;
  state.indent <- min state.max_indent (state.margin - box_room + offset);
  state.room <- state.margin - state.indent;
  blanks state state.indent

let breaks state (box, box_room) offset extent =
  match box with
  | Horizontal | Fitting -> false
  | Vertical | Consistent -> true
  | Packing -> extent > state.room
  | Structural ->
      (not state.at_line_start) && (extent > state.room || state.indent > state.margin - box_room + offset)

(* A box may not start past the maximum indentation, if its parent can break. *)
let make_room_for_box state =
  if state.margin - state.room > state.max_indent then
    match state.boxes with
    | [] -> state.output "\n"
    | ((Horizontal | Fitting), _) :: _ -> ()
    | (_, box_room) :: _ -> if box_room > state.room then new_line state box_room 0

let print state { token; width; _ } extent =
  match (token, state.boxes) with
  | Text text, _ -> state.output text; state.room <- state.room - width; state.at_line_start <- false
  | Open (box, indent), _ ->
      make_room_for_box state;
      let box = if box = Vertical || extent > state.room then box else Fitting in
      state.boxes <- (box, state.room - indent) :: state.boxes
  | Close, _ :: outer -> state.boxes <- outer
  | Break offset, box :: _ when breaks state box offset extent -> new_line state (snd box) offset
  | Break _, _ :: _ -> blanks state width; state.room <- state.room - width
  | Newline, (_, box_room) :: _ -> new_line state box_room 0
  | Newline, [] -> state.output "\n"
  | (Close | Break _), [] -> ()

let rec advance state =
  match Queue.peek_opt state.waiting with
  | Some item when item.extent >= 0 || state.added - state.printed >= state.room ->
      Queue.drop state.waiting;
      print state item (if item.extent >= 0 then item.extent else endless);
      state.printed <- state.printed + item.width;
      advance state
  | _ -> ()

(* Measuring *)

let add state token width extent =
  let item = { token; width; extent } in
  Queue.add item state.waiting;
  state.added <- state.added + width;
  item

(* Gives the latest unmeasured item its extent, if its token is [wanted]. *)
let measure state wanted =
  match state.unmeasured with
  | (item, start) :: _ when start + item.width < state.printed -> state.unmeasured <- []
  | (item, start) :: earlier when wanted item.token ->
      item.extent <- state.added - start;
      state.unmeasured <- earlier
  | _ -> ()

let is_break = function Break _ -> true | _ -> false
let text state width text = ignore (add state (Text text) width width); advance state
let newline state = ignore (add state Newline 0 0); advance state

let break state width offset =
  let item = add state (Break offset) width (-1) in
  measure state is_break;
  state.unmeasured <- (item, state.added - width) :: state.unmeasured

let open_box state box indent =
  state.depth <- state.depth + 1;
  state.unmeasured <- (add state (Open (box, indent)) 0 (-1), state.added) :: state.unmeasured

let close_box state =
  if state.depth > 1 then begin
    ignore (add state Close 0 0);
    measure state is_break;
    measure state (fun token -> not (is_break token));
    state.depth <- state.depth - 1
  end

(* Drops whatever is waiting, and opens the box that holds all others. *)
let reset state =
  Queue.clear state.waiting;
  state.unmeasured <- []; state.boxes <- [];
  state.added <- 0; state.printed <- 0; state.depth <- 0; state.indent <- 0;
  state.room <- state.margin;
  open_box state Packing 0

let finish state ending =
  while state.depth > 1 do close_box state done;
  state.added <- state.printed + endless;
  advance state;
  state.output ending;
  reset state

let create output flush =
  let state =
    { output; flush; waiting = Queue.create (); unmeasured = []; boxes = []; added = 0; printed = 0; depth = 0;
      room = 0; indent = 0; at_line_start = true; margin = 78; max_indent = 68; reserve = 10 }
  in
  reset state;
  state

let set_max_indent state indent =
  if indent > 1 && indent < state.margin then begin
    state.max_indent <- indent;
    state.reserve <- state.margin - indent;
    reset state
  end

let set_margin state margin =
  if margin >= 1 then begin
    let margin = min margin (endless - 1) in
    state.margin <- margin;
    set_max_indent state
      (if state.max_indent <= margin then state.max_indent else max (margin - state.reserve) (margin / 2))
  end
