(* A program has one thread, so every operation on a cell is atomic. *)

type 'a t = { mutable _held : 'a }

let make x = { _held = x }
let make_contended = make
let get cell = cell._held
let set cell x = cell._held <- x
let exchange cell x = let old = get cell in set cell x; old
let compare_and_set cell seen x = get cell == seen && (set cell x; true)
let fetch_and_add cell n = exchange cell (get cell + n)
let incr cell = set cell (get cell + 1)
let decr cell = set cell (get cell - 1)
