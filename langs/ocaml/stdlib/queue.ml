(* A ring of slots whose number is a power of two. Slots outside the queue hold the zero of the
   element type, so that they keep nothing alive. *)

type 'a t = { mutable _slots : 'a array; mutable _front : int; mutable _count : int }

exception Empty

let create () = { _slots = [||]; _front = 0; _count = 0 }
let clear queue = queue._slots <- [||]; queue._front <- 0; queue._count <- 0
let copy queue = { queue with _slots = Array.copy queue._slots }
let length queue = queue._count
let is_empty queue = queue._count = 0
let _slot queue i = (queue._front + i) land (Array.length queue._slots - 1)
let _nth queue i = Array.unsafe_get queue._slots (_slot queue i)

let _grow queue =
  let larger = Array._blank (max 4 (2 * queue._count)) in
  for i = 0 to queue._count - 1 do Array.unsafe_set larger i (_nth queue i) done;
  queue._slots <- larger;
  queue._front <- 0

let add x queue =
  if queue._count = Array.length queue._slots then _grow queue;
  Array.unsafe_set queue._slots (_slot queue queue._count) x;
  queue._count <- queue._count + 1

let peek queue = if is_empty queue then raise Empty else _nth queue 0

let take queue =
  let x = peek queue in
  Array.unsafe_set queue._slots queue._front (Array._zero ());
  queue._front <- _slot queue 1;
  queue._count <- queue._count - 1;
  x

let push = add
let pop = take
let top = peek
let drop queue = ignore (take queue)
let take_opt queue = if is_empty queue then None else Some (take queue)
let peek_opt queue = if is_empty queue then None else Some (peek queue)

let fold f acc queue =
  let rec from i acc = if i < queue._count then from (i + 1) (f acc (_nth queue i)) else acc in
  from 0 acc

let iter f queue = fold (fun () x -> f x) () queue
let transfer source target = iter (fun x -> add x target) (copy source); clear source
let to_seq queue = Array.to_seq (Array.init queue._count (_nth queue))
let add_seq queue seq = Seq.iter (fun x -> add x queue) seq
let of_seq seq = let queue = create () in add_seq queue seq; queue
