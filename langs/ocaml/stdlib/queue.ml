(* A chain of cells that ends in a null one. Queues with the same elements have the same structure, so
   [=] and [compare] go by their contents. *)

type 'a _cell = { _item : 'a; mutable _next : 'a _cell }
type 'a t = { mutable _count : int; mutable _first : 'a _cell; mutable _last : 'a _cell }

exception Empty

external _end : unit -> 'a _cell = "%zero"
external _is_end : 'a _cell -> bool = "%isnull"

let create () = { _count = 0; _first = _end (); _last = _end () }
let clear queue = queue._count <- 0; queue._first <- _end (); queue._last <- _end ()
let length queue = queue._count
let is_empty queue = queue._count = 0

(* Appends the [count] cells from [first] to [last]. *)
let _append queue first last count =
  if is_empty queue then queue._first <- first else queue._last._next <- first;
  queue._last <- last;
  queue._count <- queue._count + count

let add x queue =
  let cell = { _item = x; _next = _end () } in
  _append queue cell cell 1

let transfer source target =
  if not (is_empty source) then begin
    _append target source._first source._last source._count;
    clear source
  end

let peek queue = if is_empty queue then raise Empty else queue._first._item

let take queue =
  let x = peek queue in
  queue._first <- queue._first._next;
  queue._count <- queue._count - 1;
  if is_empty queue then queue._last <- _end ();
  x

let push = add
let pop = take
let top = peek
let drop queue = ignore (take queue)
let take_opt queue = if is_empty queue then None else Some (take queue)
let peek_opt queue = if is_empty queue then None else Some (peek queue)

let fold f acc queue =
  let rec from acc cell = if _is_end cell then acc else let next = cell._next in from (f acc cell._item) next in
  from acc queue._first

let iter f queue = fold (fun () x -> f x) () queue
let copy queue = let twin = create () in iter (fun x -> add x twin) queue; twin
let to_seq queue = Seq.unfold (fun cell -> if _is_end cell then None else Some (cell._item, cell._next)) queue._first
let add_seq queue seq = Seq.iter (fun x -> add x queue) seq
let of_seq seq = let queue = create () in add_seq queue seq; queue
