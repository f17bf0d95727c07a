(* Functions that build a list recurse under [::], which the optimiser turns into a loop that fills
   the list in place. Arguments are evaluated right to left, so a [let] calls [f] first. *)

type 'a t = 'a list = [] | (::) of 'a * 'a list

let length list =
  let rec count n = function [] -> n | _ :: rest -> count (n + 1) rest in
  count 0 list

let rec compare_lengths a b =
  match (a, b) with
  | [], [] -> 0
  | [], _ -> -1
  | _, [] -> 1
  | _ :: a, _ :: b -> compare_lengths a b

let rec compare_length_with list n =
  match list with
  | [] -> compare 0 n
  | _ :: rest -> if n <= 0 then 1 else compare_length_with rest (n - 1)

let is_empty = function [] -> true | _ -> false
let cons x rest = x :: rest
let hd = function [] -> failwith "hd" | x :: _ -> x
let tl = function [] -> failwith "tl" | _ :: rest -> rest

let rec _skip n = function _ :: rest when n > 0 -> _skip (n - 1) rest | list -> list
let nth_opt list n =
  if n < 0 then invalid_arg "List.nth" else match _skip n list with [] -> None | x :: _ -> Some x
let nth list n = match nth_opt list n with Some x -> x | None -> failwith "nth"

let init length f =
  let rec from i = if i = length then [] else let x = f i in x :: from (i + 1) in
  if length < 0 then invalid_arg "List.init" else from 0

let rec rev_append a b = match a with [] -> b | x :: rest -> rev_append rest (x :: b)
let rev list = rev_append list []
let rec append a b = match a with [] -> b | x :: rest -> x :: append rest b

(* Comparison *)

let rec equal same a b =
  match (a, b) with
  | [], [] -> true
  | x :: a, y :: b -> same x y && equal same a b
  | _ -> false

(* Iterators *)

let rec iter (f : _ -> unit) = function [] -> () | x :: rest -> f x; iter f rest

let iteri (f : _ -> _ -> unit) list =
  let rec from i = function [] -> () | x :: rest -> f i x; from (i + 1) rest in
  from 0 list

let rec map f = function [] -> [] | x :: rest -> let y = f x in y :: map f rest

let mapi f list =
  let rec from i = function [] -> [] | x :: rest -> let y = f i x in y :: from (i + 1) rest in
  from 0 list

let rec fold_left f acc = function [] -> acc | x :: rest -> fold_left f (f acc x) rest
let rec fold_right f list acc = match list with [] -> acc | x :: rest -> f x (fold_right f rest acc)
let rev_map f list = fold_left (fun acc x -> f x :: acc) [] list

let rec filter_map f = function
  | [] -> []
  | x :: rest -> ( match f x with None -> filter_map f rest | Some y -> y :: filter_map f rest)

let concat_map f list =
  let rec emit pending rest =
    match (pending, rest) with
    | y :: pending, _ -> y :: emit pending rest
    | [], x :: rest -> emit (f x) rest
    | [], [] -> []
  in
  emit [] list

let concat lists = concat_map (fun list -> list) lists
let flatten = concat

let fold_left_map f acc list =
  let acc = ref acc in
  let mapped = map (fun x -> let next, y = f !acc x in acc := next; y) list in
  (!acc, mapped)

(* Iterators on two lists *)

let rec _fold2 caller f acc a b =
  match (a, b) with
  | [], [] -> acc
  | x :: a, y :: b -> _fold2 caller f (f acc x y) a b
  | _ -> invalid_arg caller

let rec _map2 caller f a b =
  match (a, b) with
  | [], [] -> []
  | x :: a, y :: b -> let z = f x y in z :: _map2 caller f a b
  | _ -> invalid_arg caller

let rec _for_all2 caller test a b =
  match (a, b) with
  | [], [] -> true
  | x :: a, y :: b -> test x y && _for_all2 caller test a b
  | _ -> invalid_arg caller

let fold_left2 f acc a b = _fold2 "List.fold_left2" f acc a b
let iter2 f a b = _fold2 "List.iter2" (fun () x y -> f x y) () a b
let rev_map2 f a b = _fold2 "List.rev_map2" (fun acc x y -> f x y :: acc) [] a b
let map2 f a b = _map2 "List.map2" f a b
let combine a b = _map2 "List.combine" (fun x y -> (x, y)) a b
let for_all2 test a b = _for_all2 "List.for_all2" test a b
let exists2 test a b = not (_for_all2 "List.exists2" (fun x y -> not (test x y)) a b)

let rec fold_right2 f a b acc =
  match (a, b) with
  | [], [] -> acc
  | x :: a, y :: b -> f x y (fold_right2 f a b acc)
  | _ -> invalid_arg "List.fold_right2"

let split pairs = (map fst pairs, map snd pairs)

(* Searching *)

let rec for_all test = function [] -> true | x :: rest -> test x && for_all test rest
let rec exists test = function [] -> false | x :: rest -> test x || exists test rest
let rec mem x = function [] -> false | y :: rest -> compare y x = 0 || mem x rest
let rec memq x = function [] -> false | y :: rest -> y == x || memq x rest
let rec find test = function [] -> raise Not_found | x :: rest -> if test x then x else find test rest
let rec find_opt test = function [] -> None | x :: rest -> if test x then Some x else find_opt test rest

let find_mapi f list =
  let rec from i = function
    | [] -> None
    | x :: rest -> ( match f i x with None -> from (i + 1) rest | found -> found)
  in
  from 0 list

let find_map f list = find_mapi (fun _ x -> f x) list
let find_index test list = find_mapi (fun i x -> if test x then Some i else None) list

let rec filter keep = function
  | [] -> []
  | x :: rest -> if keep x then x :: filter keep rest else filter keep rest

let find_all = filter

let filteri keep list =
  let rec from i = function
    | [] -> []
    | x :: rest -> if keep i x then x :: from (i + 1) rest else from (i + 1) rest
  in
  from 0 list

let take n list =
  let rec first n = function x :: rest when n > 0 -> x :: first (n - 1) rest | _ -> [] in
  if n < 0 then invalid_arg "List.take" else first n list

let drop n list = if n < 0 then invalid_arg "List.drop" else _skip n list
let rec take_while keep = function x :: rest when keep x -> x :: take_while keep rest | _ -> []
let rec drop_while skip = function x :: rest when skip x -> drop_while skip rest | list -> list

let partition test list =
  let rec deal yes no = function
    | [] -> (rev yes, rev no)
    | x :: rest -> if test x then deal (x :: yes) no rest else deal yes (x :: no) rest
  in
  deal [] [] list

let partition_map f list =
  let sides = map f list in
  (filter_map Either.find_left sides, filter_map Either.find_right sides)

(* Association lists *)

let assoc key pairs = snd (find (fun (k, _) -> compare k key = 0) pairs)
let assq key pairs = snd (find (fun (k, _) -> k == key) pairs)
let assoc_opt key pairs = find_map (fun (k, v) -> if compare k key = 0 then Some v else None) pairs
let assq_opt key pairs = find_map (fun (k, v) -> if k == key then Some v else None) pairs
let mem_assoc key pairs = exists (fun (k, _) -> compare k key = 0) pairs
let mem_assq key pairs = exists (fun (k, _) -> k == key) pairs

let rec _remove_first test = function
  | [] -> []
  | x :: rest -> if test x then rest else x :: _remove_first test rest

let remove_assoc key pairs = _remove_first (fun (k, _) -> compare k key = 0) pairs
let remove_assq key pairs = _remove_first (fun (k, _) -> k == key) pairs

(* Sorting *)

(* A merge sort between two arrays that start equal and swap roles at each level. A merge reads two
   runs from their fronts and writes backwards, so runs rise and fall by turns, and a run that has lost
   duplicates still ends where its range does. It makes the comparisons that OCaml's does, which
   decides the result when [order] is not quite an order, and which duplicate stays. *)
let _merge_sort ~unique order list =
  let get = Array.unsafe_get in
  let set = Array.unsafe_set in
  let rec drain source i stop target at =
    if i = stop then at else (set target (at - 1) (get source i); drain source (i + 1) stop target (at - 1))
  in
  (* These leave a run that ends at [high] in [target], and give its start. *)
  let merge ~rising source left middle right high target =
    let rec from left right at =
      if left = middle then drain source right high target at
      else if right = high then drain source left middle target at
      else
        let x = get source left in
        let y = get source right in
        let c = order x y in
        if unique && c = 0 then (set target (at - 1) x; from (left + 1) (right + 1) (at - 1))
        else if c > 0 = rising then (set target (at - 1) x; from (left + 1) right (at - 1))
        else (set target (at - 1) y; from left (right + 1) (at - 1))
    in
    from left right high
  in
  let sort_pair ~rising target low =
    let x = get target low in
    let y = get target (low + 1) in
    let c = order x y in
    if unique && c = 0 then (set target (low + 1) x; low + 1)
    else (if c > 0 = rising then (set target low y; set target (low + 1) x); low)
  in
  let rec sort ~rising source target low high =
    match high - low with
    | 2 -> sort_pair ~rising target low
    | 3 ->
        let left = sort_pair ~rising:(not rising) source low in
        (* Of three elements whose first two are equal, OCaml keeps the second. *)
        if left > low then set source left (get target left);
        merge ~rising source left (low + 2) (low + 2) high target
    | size ->
        let middle = low + (size lsr 1) in
        let left = sort ~rising:(not rising) target source low middle in
        let right = sort ~rising:(not rising) target source middle high in
        merge ~rising source left middle right high target
  in
  match list with
  | [] | [ _ ] -> list
  | _ ->
      let sorted = Array.of_list list in
      let start = sort ~rising:true (Array.copy sorted) sorted 0 (Array.length sorted) in
      let rec collect i rest = if i < start then rest else collect (i - 1) (get sorted i :: rest) in
      collect (Array.length sorted - 1) []

let stable_sort order list = _merge_sort ~unique:false order list
let sort = stable_sort
let fast_sort = stable_sort
let sort_uniq order list = _merge_sort ~unique:true order list

let rec merge order a b =
  match (a, b) with
  | [], rest | rest, [] -> rest
  | x :: xs, y :: ys -> if order x y <= 0 then x :: merge order xs b else y :: merge order a ys

(* Sequences *)

let rec to_seq list () = match list with [] -> Seq.Nil | x :: rest -> Seq.Cons (x, to_seq rest)
let rec of_seq seq = match seq () with Seq.Nil -> [] | Seq.Cons (x, rest) -> x :: of_seq rest

let rec compare order a b =
  match (a, b) with
  | x :: a, y :: b -> let c = order x y in if c <> 0 then c else compare order a b
  | _ -> compare_lengths a b
