(* The search trees behind Map and Set, and what can be done with one without comparing keys.
   Sibling heights differ by at most two. A set's data is [unit], which takes no room.

   A tree's shape shows in [=], in [compare] and in the order in which [exists] asks, so each operation
   gives the shape that a program sees in OCaml. *)

type ('k, 'v) t = Leaf | Branch of ('k, 'v) t * 'k * 'v * ('k, 'v) t * int

(* These keep the promise that an unchanged map or set is returned itself. They are as [==], but give
   no type identity, so an element that is held unboxed is the same as any with equal parts. If the
   program applies [==] to trees, it could see that, and then the elements get identity too. *)
external same : ('k, 'v) t -> ('k, 'v) t -> bool = "%same_tree"
external same_element : 'a -> 'a -> bool = "%same_element"

(* Whether [same_element] is false of this and an equal value that was built apart. *)
external has_identity : 'a -> bool = "%has_identity"

(* Whether binding [key] to [data] leaves the binding of [old_key] to [old_data] in place. OCaml leaves
   it if the data is the same. Where that cannot be told, it stays only if the keys are the same too. *)
let is_kept key data old_key old_data = same_element data old_data && (has_identity data || same_element key old_key)

let height = function Leaf -> 0 | Branch (_, _, _, _, h) -> h
let is_empty = function Leaf -> true | Branch _ -> false
let singleton key data = Branch (Leaf, key, data, Leaf, 1)
let branch left key data right = Branch (left, key, data, right, 1 + Int.max (height left) (height right))

let _rotate left key data right =
  match (left, right) with
  | Branch (a, k1, v1, inner, h), _ when h > height right -> (
      match inner with
      | Branch (b, k2, v2, c, h) when h > height a -> branch (branch a k1 v1 b) k2 v2 (branch c key data right)
      | _ -> branch a k1 v1 (branch inner key data right))
  | _, Branch (inner, k2, v2, c, _) -> (
      match inner with
      | Branch (a, k1, v1, b, h) when h > height c -> branch (branch left key data a) k1 v1 (branch b k2 v2 c)
      | _ -> branch (branch left key data inner) k2 v2 c)
  | _, Leaf -> branch left key data right

(* As [branch], for sides whose heights differ by at most three. *)
let balance left key data right =
  if abs (height left - height right) > 2 then _rotate left key data right else branch left key data right

(* As [branch], for sides of any heights. *)
let rec join left key data right =
  match (left, right) with
  | Branch (a, k, v, b, h), _ when is_empty right || h > height right + 2 -> balance a k v (join b key data right)
  | _, Branch (a, k, v, b, h) when is_empty left || h > height left + 2 -> balance (join left key data a) k v b
  | _ -> branch left key data right

let rec first = function
  | Leaf -> None
  | Branch (Leaf, key, data, _, _) -> Some (key, data)
  | Branch (left, _, _, _, _) -> first left

let rec last = function
  | Leaf -> None
  | Branch (_, key, data, Leaf, _) -> Some (key, data)
  | Branch (_, _, _, right, _) -> last right

let rec _without_first = function
  | Leaf -> Leaf
  | Branch (Leaf, _, _, right, _) -> right
  | Branch (left, key, data, right, _) -> balance (_without_first left) key data right

(* Two trees in one, when every key on the left is less than every key on the right. [link] is
   [balance] or [join], as their heights need. *)
let append_by link left right =
  match first right with
  | None -> left
  | Some (key, data) -> if is_empty left then right else link left key data (_without_first right)

let append left right = append_by join left right

(* [tree], whose parts these are but for one side, which may have gained or lost a key. *)
let with_left tree ~old left key data right = if same old left then tree else balance left key data right
let with_right tree ~old left key data right = if same old right then tree else balance left key data right

let join_opt left key data right =
  match data with Some data -> join left key data right | None -> append left right

let found = function Some x -> x | None -> raise Not_found

let find_first test tree =
  let rec search best = function
    | Leaf -> best
    | Branch (left, key, data, right, _) -> if test key then search (Some (key, data)) left else search best right
  in
  search None tree

let find_last test tree =
  let rec search best = function
    | Leaf -> best
    | Branch (left, key, data, right, _) -> if test key then search (Some (key, data)) right else search best left
  in
  search None tree

let rec fold f tree acc =
  match tree with
  | Leaf -> acc
  | Branch (left, key, data, right, _) -> fold f right (f key data (fold f left acc))

let rec fold_back f tree acc =
  match tree with
  | Leaf -> acc
  | Branch (left, key, data, right, _) -> fold_back f left (f key data (fold_back f right acc))

let rec exists test = function
  | Leaf -> false
  | Branch (left, key, data, right, _) -> test key data || exists test left || exists test right

let rec mapi f = function
  | Leaf -> Leaf
  | Branch (left, key, data, right, h) ->
      let left = mapi f left in
      let data = f key data in
      Branch (left, key, data, mapi f right, h)

let rec filter_map f = function
  | Leaf -> Leaf
  | Branch (left, key, data, right, _) ->
      let left = filter_map f left in
      let data = f key data in
      join_opt left key data (filter_map f right)

let rec filter keep = function
  | Leaf -> Leaf
  | Branch (left, key, data, right, _) as tree ->
      let kept_left = filter keep left in
      let stays = keep key data in
      let kept_right = filter keep right in
      if not stays then append kept_left kept_right
      else if same kept_left left && same kept_right right then tree
      else join kept_left key data kept_right

let rec partition test = function
  | Leaf -> (Leaf, Leaf)
  | Branch (left, key, data, right, _) ->
      let left_yes, left_no = partition test left in
      let passes = test key data in
      let right_yes, right_no = partition test right in
      if passes then (join left_yes key data right_yes, append left_no right_no)
      else (append left_yes right_yes, join left_no key data right_no)

(* The bindings of [tree] in order, and then [rest]. *)
let rec ascending tree rest () =
  match tree with
  | Leaf -> rest ()
  | Branch (left, key, data, right, _) -> ascending left (fun () -> Seq.Cons ((key, data), ascending right rest)) ()

let rec descending tree rest () =
  match tree with
  | Leaf -> rest ()
  | Branch (left, key, data, right, _) -> descending right (fun () -> Seq.Cons ((key, data), descending left rest)) ()
