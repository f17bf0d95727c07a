open Balanced

module type OrderedType = Map.OrderedType

module Make_ (Element : OrderedType) = struct
  module As_map = Map.Make_ (Element)

  type elt = Element.t
  type t = unit As_map.t

  let empty : t = Leaf
  let is_empty = is_empty
  let singleton x : t = singleton x ()

  (* A member that is already there stays, and so does the tree. *)
  let rec add x = function
    | Leaf -> singleton x
    | Branch (left, y, (), right, _) as set ->
        let c = Element.compare x y in
        if c < 0 then with_left set ~old:left (add x left) y () right
        else if c > 0 then with_right set ~old:right left y () (add x right)
        else set

  let remove x (set : t) = As_map.remove x set
  let mem x (set : t) = As_map.mem x set
  let find_opt x set = match As_map._locate x set with Leaf -> None | Branch (_, y, (), _, _) -> Some y
  let find x set = found (find_opt x set)
  let split x (set : t) = let less, here, more = As_map.split x set in (less, here <> None, more)

  let rec union a b =
    match (a, b) with
    | Leaf, set | set, Leaf -> set
    | _, Branch (_, y, (), _, 1) -> add y a
    | Branch (_, x, (), _, 1), _ -> add x b
    | _ ->
        let x, (less_a, _, more_a), (less_b, _, more_b) = As_map._divide a b in
        join (union less_a less_b) x () (union more_a more_b)

  (* The members of [a] for which being in [b] is [wanted]. *)
  let rec _select wanted a b =
    match (a, b) with
    | Leaf, _ -> Leaf
    | _, Leaf -> if wanted then Leaf else a
    | Branch (left, x, (), right, _), _ ->
        let less, present, more = split x b in
        let left = _select wanted left less and right = _select wanted right more in
        if present = wanted then join left x () right else append left right

  let inter a b = _select true a b
  let diff a b = _select false a b

  let _element = function Some (x, ()) -> Some x | None -> None
  let min_elt_opt set = _element (first set)
  let max_elt_opt set = _element (last set)
  let min_elt set = found (min_elt_opt set)
  let max_elt set = found (max_elt_opt set)
  let choose_opt = min_elt_opt
  let choose = min_elt
  let find_first_opt test set = _element (find_first test set)
  let find_last_opt test set = _element (find_last test set)
  let find_first test set = found (find_first_opt test set)
  let find_last test set = found (find_last_opt test set)

  let fold f set acc = fold (fun x () acc -> f x acc) set acc
  let iter f set = fold (fun x () -> f x) set ()
  let cardinal (set : t) = As_map.cardinal set
  let filter keep set = As_map.filter (fun x () -> keep x) set
  let partition test set = partition (fun x () -> test x) set
  let exists test set = exists (fun x () -> test x) set
  let for_all test set = not (exists (fun x -> not (test x)) set)

  (* As [join], when the elements may no longer be in order. *)
  let _rejoin left x right =
    let precedes = match last left with None -> true | Some (y, ()) -> Element.compare y x < 0 in
    let follows () = match first right with None -> true | Some (y, ()) -> Element.compare x y < 0 in
    if precedes && follows () then join left x () right else union left (add x right)

  let rec filter_map f = function
    | Leaf -> Leaf
    | Branch (left, x, (), right, _) as set -> (
        let new_left = filter_map f left in
        let image = f x in
        let new_right = filter_map f right in
        match image with
        | Some y when same_element x y && same left new_left && same right new_right -> set
        | Some y -> _rejoin new_left y new_right
        | None -> append_by (fun left y () right -> _rejoin left y right) new_left new_right)

  let map f set = filter_map (fun x -> Some (f x)) set

  (* The root of [a] and one of its sides can only be in one side of [b]. *)
  let rec subset a b =
    match (a, b) with
    | Leaf, _ -> true
    | _, Leaf -> false
    | Branch (left, x, (), right, _), Branch (less, y, (), more, _) ->
        let c = Element.compare x y in
        if c < 0 then mem x less && subset left less && subset right b
        else if c > 0 then mem x more && subset right more && subset left b
        else subset left less && subset right more

  let rec disjoint a b =
    match (a, b) with
    | Leaf, _ | _, Leaf -> true
    | Branch (left, x, (), right, _), _ ->
        let less, present, more = split x b in
        (not present) && disjoint left less && disjoint right more

  let elements set = fold_back (fun x () rest -> x :: rest) set []
  let to_list = elements

  (* A few elements are added in turn. More are sorted, and then need no rebalancing. *)
  let of_list list =
    let rec build sorted low high =
      if low = high then Leaf
      else
        let middle = (low + high) / 2 in
        branch (build sorted low middle) sorted.(middle) () (build sorted (middle + 1) high)
    in
    if List.compare_length_with list 5 <= 0 then List.fold_left (fun set x -> add x set) empty list
    else
      let sorted = Array.of_list (List.sort_uniq Element.compare list) in
      build sorted 0 (Array.length sorted)

  let to_seq (set : t) = Seq.map fst (As_map.to_seq set)
  let to_rev_seq (set : t) = Seq.map fst (As_map.to_rev_seq set)
  let to_seq_from low (set : t) = Seq.map fst (As_map.to_seq_from low set)
  let add_seq seq set = Seq.fold_left (fun set x -> add x set) set seq
  let of_seq seq = add_seq seq empty
  let compare a b = As_map.compare (fun () () -> 0) a b
  let equal a b = compare a b = 0
end

module type S = sig
  type elt
  type t
  val empty : t
  val is_empty : t -> bool
  val singleton : elt -> t
  val add : elt -> t -> t
  val remove : elt -> t -> t
  val mem : elt -> t -> bool
  val find_opt : elt -> t -> elt option
  val find : elt -> t -> elt
  val split : elt -> t -> t * bool * t
  val union : t -> t -> t
  val inter : t -> t -> t
  val diff : t -> t -> t
  val min_elt_opt : t -> elt option
  val max_elt_opt : t -> elt option
  val min_elt : t -> elt
  val max_elt : t -> elt
  val choose_opt : t -> elt option
  val choose : t -> elt
  val find_first_opt : (elt -> bool) -> t -> elt option
  val find_last_opt : (elt -> bool) -> t -> elt option
  val find_first : (elt -> bool) -> t -> elt
  val find_last : (elt -> bool) -> t -> elt
  val fold : (elt -> 'acc -> 'acc) -> t -> 'acc -> 'acc
  val iter : (elt -> unit) -> t -> unit
  val cardinal : t -> int
  val filter : (elt -> bool) -> t -> t
  val partition : (elt -> bool) -> t -> t * t
  val map : (elt -> elt) -> t -> t
  val filter_map : (elt -> elt option) -> t -> t
  val exists : (elt -> bool) -> t -> bool
  val for_all : (elt -> bool) -> t -> bool
  val subset : t -> t -> bool
  val disjoint : t -> t -> bool
  val elements : t -> elt list
  val to_list : t -> elt list
  val of_list : elt list -> t
  val to_seq : t -> elt Seq.t
  val to_rev_seq : t -> elt Seq.t
  val to_seq_from : elt -> t -> elt Seq.t
  val add_seq : elt Seq.t -> t -> t
  val of_seq : elt Seq.t -> t
  val compare : t -> t -> int
  val equal : t -> t -> bool
end

module Make (Element : OrderedType) : S with type elt = Element.t = Make_ (Element)
