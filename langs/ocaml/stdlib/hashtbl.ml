(* Separate chaining, with the newest binding first in its chain. A chain ends in a null cell.
   The private functions take a key's hash and a test for it, so that [Make] shares them. *)

type ('k, 'v) _cell = { mutable _key : 'k; _hash : int; mutable _data : 'v; mutable _next : ('k, 'v) _cell }

(* [=] and [compare] go through the fields in this order, as they do in OCaml. *)
type ('k, 'v) t = {
  mutable _size : int;
  mutable _chains : ('k, 'v) _cell array;
  _seed : int;
  _first_width : int;
  mutable _is_being_walked : bool;
}

external hash : 'a -> int = "%hash"
external seeded_hash : int -> 'a -> int = "%seeded_hash"
external seeded_hash_param : int -> int -> int -> 'a -> int = "%seeded_hash_param"
external _end : unit -> ('k, 'v) _cell = "%zero"
external _is_end : ('k, 'v) _cell -> bool = "%isnull"
external _entropy : unit -> int = "entropy"

let hash_param meaningful total x = seeded_hash_param meaningful total 0 x

let _is_randomized = ref false
let randomize () = _is_randomized := true
let is_randomized () = !_is_randomized

let create ?(random = !_is_randomized) expected =
  let rec fitting width = if width >= expected || width >= 1 lsl 30 then width else fitting (2 * width) in
  let width = fitting 16 in
  let seed = if random then _entropy () else 0 in
  { _size = 0; _chains = Array._blank width; _seed = seed; _first_width = width; _is_being_walked = false }

let length table = table._size
let _width table = Array.length table._chains

let clear table =
  if table._size > 0 then Array.fill table._chains 0 (_width table) (_end ());
  table._size <- 0

let reset table =
  if _width table = table._first_width then clear table
  else (table._chains <- Array._blank table._first_width; table._size <- 0)

(* Makes [cell] follow [last] in a chain, or start it if [last] is the end. *)
let _link chains index last cell = if _is_end last then Array.unsafe_set chains index cell else last._next <- cell

let _copy_chains chains =
  let twin = Array._blank (Array.length chains) in
  let rec along index last cell =
    if not (_is_end cell) then begin
      let copied = { cell with _next = _end () } in
      _link twin index last copied;
      along index copied cell._next
    end
  in
  Array.iteri (fun index first -> along index (_end ()) first) chains;
  twin

let copy table = { table with _chains = _copy_chains table._chains; _is_being_walked = false }
let _index table hash = hash land (_width table - 1)
let _chain table hash = Array.unsafe_get table._chains (_index table hash)

(* Deals each chain, in order, into a low and a high one. A walk that is under way keeps the old cells. *)
let _widen table =
  let width = _width table in
  let wider = Array._blank (2 * width) in
  let rec deal index low high cell =
    if not (_is_end cell) then begin
      let next = cell._next in
      cell._next <- _end ();
      if cell._hash land width = 0 then (_link wider index low cell; deal index cell high next)
      else (_link wider (index + width) high cell; deal index low cell next)
    end
  in
  let chains = if table._is_being_walked then _copy_chains table._chains else table._chains in
  Array.iteri (fun index first -> deal index (_end ()) (_end ()) first) chains;
  table._chains <- wider

let _add table hash key data =
  let cell = { _key = key; _hash = hash; _data = data; _next = _chain table hash } in
  Array.unsafe_set table._chains (_index table hash) cell;
  table._size <- table._size + 1;
  if table._size > 2 * _width table then _widen table

(* The first cell from [cell] on that holds [key], or the end. *)
let rec _search same hash key cell =
  if _is_end cell || (cell._hash = hash && same cell._key key) then cell
  else _search same hash key cell._next

let _lookup same table hash key = _search same hash key (_chain table hash)
let _data cell = if _is_end cell then raise Not_found else cell._data
let _data_opt cell = if _is_end cell then None else Some cell._data

let _find_all same table hash key =
  let rec from cell =
    let cell = _search same hash key cell in
    if _is_end cell then [] else let data = cell._data in data :: from cell._next
  in
  from (_chain table hash)

let _replace same table hash key data =
  let cell = _lookup same table hash key in
  if _is_end cell then _add table hash key data else (cell._key <- key; cell._data <- data)

let _remove same table hash key =
  let rec after last cell =
    if _is_end cell then ()
    else if cell._hash = hash && same cell._key key then begin
      _link table._chains (_index table hash) last cell._next;
      table._size <- table._size - 1
    end
    else after cell cell._next
  in
  after (_end ()) (_chain table hash)

let _walk table walk =
  let was_being_walked = table._is_being_walked in
  table._is_being_walked <- true;
  match walk table._chains with
  | result -> table._is_being_walked <- was_being_walked; result
  | exception e -> table._is_being_walked <- was_being_walked; raise e

let fold f table acc =
  let rec along acc cell = if _is_end cell then acc else let next = cell._next in along (f cell._key cell._data acc) next in
  _walk table (Array.fold_left along acc)

let iter f table = fold (fun key data () -> f key data) table ()

let filter_map_inplace f table =
  let rec along chains index last cell =
    if not (_is_end cell) then
      match f cell._key cell._data with
      | Some data -> cell._data <- data; along chains index cell cell._next
      | None ->
          _link chains index last cell._next;
          (* If [f] has made the table grow, these cells are no longer its own. *)
          if Array.length chains = _width table then table._size <- table._size - 1;
          along chains index last cell._next
  in
  _walk table (fun chains -> Array.iteri (fun index first -> along chains index (_end ()) first) chains)

let to_seq table =
  let binding cell = if _is_end cell then None else Some ((cell._key, cell._data), cell._next) in
  Seq.flat_map (Seq.unfold binding) (Array.to_seq table._chains)

let to_seq_keys table = Seq.map fst (to_seq table)
let to_seq_values table = Seq.map snd (to_seq table)

let _same a b = compare a b = 0
let _hash_in table key = seeded_hash table._seed key
let add table key data = _add table (_hash_in table key) key data
let replace table key data = _replace _same table (_hash_in table key) key data
let remove table key = _remove _same table (_hash_in table key) key
let mem table key = not (_is_end (_lookup _same table (_hash_in table key) key))
let find table key = _data (_lookup _same table (_hash_in table key) key)
let find_opt table key = _data_opt (_lookup _same table (_hash_in table key) key)
let find_all table key = _find_all _same table (_hash_in table key) key
let add_seq table seq = Seq.iter (fun (key, data) -> add table key data) seq
let replace_seq table seq = Seq.iter (fun (key, data) -> replace table key data) seq
let of_seq seq = let table = create 16 in replace_seq table seq; table

module type HashedType = sig
  type t
  val equal : t -> t -> bool
  val hash : t -> int
end

module type S = sig
  type key
  type 'a t
  val create : int -> 'a t
  val length : 'a t -> int
  val clear : 'a t -> unit
  val reset : 'a t -> unit
  val copy : 'a t -> 'a t
  val fold : (key -> 'a -> 'acc -> 'acc) -> 'a t -> 'acc -> 'acc
  val iter : (key -> 'a -> unit) -> 'a t -> unit
  val filter_map_inplace : (key -> 'a -> 'a option) -> 'a t -> unit
  val to_seq : 'a t -> (key * 'a) Seq.t
  val to_seq_keys : 'a t -> key Seq.t
  val to_seq_values : 'a t -> 'a Seq.t
  val add : 'a t -> key -> 'a -> unit
  val replace : 'a t -> key -> 'a -> unit
  val remove : 'a t -> key -> unit
  val mem : 'a t -> key -> bool
  val find : 'a t -> key -> 'a
  val find_opt : 'a t -> key -> 'a option
  val find_all : 'a t -> key -> 'a list
  val add_seq : 'a t -> (key * 'a) Seq.t -> unit
  val replace_seq : 'a t -> (key * 'a) Seq.t -> unit
  val of_seq : (key * 'a) Seq.t -> 'a t
end

module Make (Key : HashedType) : S with type key = Key.t = struct
  type key = Key.t
  type nonrec 'a t = (key, 'a) t

  let create expected : _ t = create ~random:false expected
  let length = length
  let clear = clear
  let reset = reset
  let copy = copy
  let fold = fold
  let iter = iter
  let filter_map_inplace = filter_map_inplace
  let to_seq = to_seq
  let to_seq_keys = to_seq_keys
  let to_seq_values = to_seq_values
  let add table key data = _add table (Key.hash key) key data
  let replace table key data = _replace Key.equal table (Key.hash key) key data
  let remove table key = _remove Key.equal table (Key.hash key) key
  let mem table key = not (_is_end (_lookup Key.equal table (Key.hash key) key))
  let find table key = _data (_lookup Key.equal table (Key.hash key) key)
  let find_opt table key = _data_opt (_lookup Key.equal table (Key.hash key) key)
  let find_all table key = _find_all Key.equal table (Key.hash key) key
  let add_seq table seq = Seq.iter (fun (key, data) -> add table key data) seq
  let replace_seq table seq = Seq.iter (fun (key, data) -> replace table key data) seq
  let of_seq seq = let table = create 16 in replace_seq table seq; table
end
