type 'a t = { mutable _items : 'a list; mutable _height : int }

exception Empty

let create () = { _items = []; _height = 0 }
let copy stack = { stack with _height = stack._height }
let clear stack = stack._items <- []; stack._height <- 0
let length stack = stack._height
let is_empty stack = stack._height = 0
let push x stack = stack._items <- x :: stack._items; stack._height <- stack._height + 1
let top_opt stack = match stack._items with [] -> None | x :: _ -> Some x
let top stack = match stack._items with [] -> raise Empty | x :: _ -> x

let pop stack =
  match stack._items with
  | [] -> raise Empty
  | x :: rest -> stack._items <- rest; stack._height <- stack._height - 1; x

let pop_opt stack = if is_empty stack then None else Some (pop stack)
let drop stack = ignore (pop stack)
let iter f stack = List.iter f stack._items
let fold f acc stack = List.fold_left f acc stack._items
let to_seq stack = List.to_seq stack._items
let add_seq stack seq = Seq.iter (fun x -> push x stack) seq
let of_seq seq = let stack = create () in add_seq stack seq; stack
