open Balanced

module type OrderedType = sig
  type t
  val compare : t -> t -> int
end

module Make_ (Key : OrderedType) = struct
  type key = Key.t
  type 'a t = (key, 'a) Balanced.t

  let empty : 'a t = Leaf
  let is_empty = is_empty
  let singleton key data : _ t = singleton key data

  let rec add key data = function
    | Leaf -> singleton key data
    | Branch (left, k, v, right, h) as map ->
        let c = Key.compare key k in
        if c < 0 then with_left map ~old:left (add key data left) k v right
        else if c > 0 then with_right map ~old:right left k v (add key data right)
        else if is_kept key data k v then map
        else Branch (left, key, data, right, h)

  let rec update key change = function
    | Leaf -> ( match change None with None -> Leaf | Some data -> singleton key data)
    | Branch (left, k, v, right, h) as map -> (
        let c = Key.compare key k in
        if c < 0 then with_left map ~old:left (update key change left) k v right
        else if c > 0 then with_right map ~old:right left k v (update key change right)
        else
          match change (Some v) with
          | None -> append_by balance left right
          | Some data -> if is_kept key data k v then map else Branch (left, key, data, right, h))

  let rec remove key = function
    | Leaf -> Leaf
    | Branch (left, k, v, right, _) as map ->
        let c = Key.compare key k in
        if c < 0 then with_left map ~old:left (remove key left) k v right
        else if c > 0 then with_right map ~old:right left k v (remove key right)
        else append_by balance left right

  let add_to_list key x map = update key (fun old -> Some (x :: Option.value old ~default:[])) map

  (* The subtree whose root holds [key]. *)
  let rec _locate key = function
    | Leaf -> Leaf
    | Branch (left, k, _, right, _) as tree ->
        let c = Key.compare key k in
        if c = 0 then tree else _locate key (if c < 0 then left else right)

  let mem key map = not (is_empty (_locate key map))
  let find key map = match _locate key map with Leaf -> raise Not_found | Branch (_, _, v, _, _) -> v
  let find_opt key map = match _locate key map with Leaf -> None | Branch (_, _, v, _, _) -> Some v

  let rec split key = function
    | Leaf -> (Leaf, None, Leaf)
    | Branch (left, k, v, right, _) ->
        let c = Key.compare key k in
        if c < 0 then let less, data, more = split key left in (less, data, join more k v right)
        else if c > 0 then let less, data, more = split key right in (join left k v less, data, more)
        else (left, Some v, right)

  (* The root of the higher of two trees, with what is less than it, equal and greater in each. *)
  let _divide a b =
    match (a, b) with
    | Branch (left, key, data, right, h), _ when h >= height b -> (key, (left, Some data, right), split key b)
    | _, Branch (left, key, data, right, _) -> (key, split key a, (left, Some data, right))
    | _, Leaf -> raise Not_found

  let rec merge f a b =
    if is_empty a && is_empty b then Leaf
    else
      let key, (less_a, in_a, more_a), (less_b, in_b, more_b) = _divide a b in
      let more = merge f more_a more_b in
      let data = f key in_a in_b in
      join_opt (merge f less_a less_b) key data more

  let rec union f a b =
    match (a, b) with
    | Leaf, map | map, Leaf -> map
    | _ ->
        let key, (less_a, in_a, more_a), (less_b, in_b, more_b) = _divide a b in
        let less = union f less_a less_b in
        let more = union f more_a more_b in
        let data = match (in_a, in_b) with Some x, Some y -> f key x y | None, only | only, None -> only in
        join_opt less key data more

  let min_binding_opt = first
  let max_binding_opt = last
  let min_binding map = found (first map)
  let max_binding map = found (last map)
  let choose_opt = min_binding_opt
  let choose = min_binding
  let find_first_opt = find_first
  let find_last_opt = find_last
  let find_first test map = found (find_first test map)
  let find_last test map = found (find_last test map)

  let fold = fold
  let iter f map = fold (fun key data () -> f key data) map ()
  let cardinal map = fold (fun _ _ n -> n + 1) map 0
  let mapi = mapi
  let map f map = mapi (fun _ data -> f data) map
  let filter_map = filter_map
  let filter = filter
  let partition = partition
  let exists = exists
  let for_all test map = not (exists (fun key data -> not (test key data)) map)

  let bindings map = fold_back (fun key data rest -> (key, data) :: rest) map []
  let to_list = bindings
  let of_list pairs = List.fold_left (fun map (key, data) -> add key data map) Leaf pairs
  let to_seq map = ascending map Seq.empty
  let to_rev_seq map = descending map Seq.empty
  let add_seq seq map = Seq.fold_left (fun map (key, data) -> add key data map) map seq
  let of_seq seq = add_seq seq Leaf

  let to_seq_from low map =
    let rec descend tree rest =
      match tree with
      | Leaf -> rest
      | Branch (left, key, data, right, _) ->
          if Key.compare key low < 0 then descend right rest
          else descend left (Seq.cons (key, data) (ascending right rest))
    in
    descend map Seq.empty

  let compare order a b =
    let bindings (k1, v1) (k2, v2) = let c = Key.compare k1 k2 in if c <> 0 then c else order v1 v2 in
    Seq.compare bindings (to_seq a) (to_seq b)

  let equal same a b = compare (fun x y -> if same x y then 0 else 1) a b = 0
end

module type S = sig
  type key
  type +!'a t
  val empty : 'a t
  val is_empty : 'a t -> bool
  val singleton : key -> 'a -> 'a t
  val add : key -> 'a -> 'a t -> 'a t
  val update : key -> ('a option -> 'a option) -> 'a t -> 'a t
  val remove : key -> 'a t -> 'a t
  val add_to_list : key -> 'a -> 'a list t -> 'a list t
  val mem : key -> 'a t -> bool
  val find : key -> 'a t -> 'a
  val find_opt : key -> 'a t -> 'a option
  val split : key -> 'a t -> 'a t * 'a option * 'a t
  val merge : (key -> 'a option -> 'b option -> 'c option) -> 'a t -> 'b t -> 'c t
  val union : (key -> 'a -> 'a -> 'a option) -> 'a t -> 'a t -> 'a t
  val min_binding_opt : 'a t -> (key * 'a) option
  val max_binding_opt : 'a t -> (key * 'a) option
  val min_binding : 'a t -> key * 'a
  val max_binding : 'a t -> key * 'a
  val choose_opt : 'a t -> (key * 'a) option
  val choose : 'a t -> key * 'a
  val find_first_opt : (key -> bool) -> 'a t -> (key * 'a) option
  val find_last_opt : (key -> bool) -> 'a t -> (key * 'a) option
  val find_first : (key -> bool) -> 'a t -> key * 'a
  val find_last : (key -> bool) -> 'a t -> key * 'a
  val fold : (key -> 'a -> 'acc -> 'acc) -> 'a t -> 'acc -> 'acc
  val iter : (key -> 'a -> unit) -> 'a t -> unit
  val cardinal : 'a t -> int
  val mapi : (key -> 'a -> 'b) -> 'a t -> 'b t
  val map : ('a -> 'b) -> 'a t -> 'b t
  val filter_map : (key -> 'a -> 'b option) -> 'a t -> 'b t
  val filter : (key -> 'a -> bool) -> 'a t -> 'a t
  val partition : (key -> 'a -> bool) -> 'a t -> 'a t * 'a t
  val exists : (key -> 'a -> bool) -> 'a t -> bool
  val for_all : (key -> 'a -> bool) -> 'a t -> bool
  val bindings : 'a t -> (key * 'a) list
  val to_list : 'a t -> (key * 'a) list
  val of_list : (key * 'a) list -> 'a t
  val to_seq : 'a t -> (key * 'a) Seq.t
  val to_rev_seq : 'a t -> (key * 'a) Seq.t
  val add_seq : (key * 'a) Seq.t -> 'a t -> 'a t
  val of_seq : (key * 'a) Seq.t -> 'a t
  val to_seq_from : key -> 'a t -> (key * 'a) Seq.t
  val compare : ('a -> 'a -> int) -> 'a t -> 'a t -> int
  val equal : ('a -> 'a -> bool) -> 'a t -> 'a t -> bool
end

module Make (Key : OrderedType) : S with type key = Key.t = Make_ (Key)
