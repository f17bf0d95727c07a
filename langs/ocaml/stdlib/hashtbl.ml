(* Separate chaining, with the newest binding first in its chain. A chain ends in a null cell.
   The private functions take the hash and the equality of keys, so that the functors share them.

   No hash is remembered, and every key of a chain is tested. That shows in a program that changes a
   key which is in a table, or whose [equal] accepts keys with different hashes. *)

type ('k, 'v) _cell = { mutable _key : 'k; mutable _data : 'v; mutable _next : ('k, 'v) _cell }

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

(* Gives [table] [width] new chains, and deals the cells of [chains] into them, in order. *)
let _deal hash table width chains =
  let lasts = Array._blank width in
  table._chains <- Array._blank width;
  let rec along cell =
    if not (_is_end cell) then begin
      let next = cell._next in
      let index = hash table._seed cell._key land (width - 1) in
      cell._next <- _end ();
      _link table._chains index (Array.get lasts index) cell;
      Array.set lasts index cell;
      along next
    end
  in
  Array.iter along chains

(* A walk that is under way keeps the old cells. *)
let _widen hash table =
  _deal hash table (2 * _width table) (if table._is_being_walked then _copy_chains table._chains else table._chains)

(* [code] is the hash of [key]. *)
let _insert hash table code key data =
  let cell = { _key = key; _data = data; _next = _chain table code } in
  Array.unsafe_set table._chains (_index table code) cell;
  table._size <- table._size + 1;
  if table._size > 2 * _width table then _widen hash table

let _add hash table key data = _insert hash table (hash table._seed key) key data

(* The first cell from [cell] on that holds [key], or the end. *)
let rec _search same key cell = if _is_end cell || same cell._key key then cell else _search same key cell._next
let _lookup hash same table key = _search same key (_chain table (hash table._seed key))

(* Only [find] and [find_opt] give [equal] the key that is sought as its first argument. *)
let _find hash same table key = _lookup hash (fun own key -> same key own) table key
let _data cell = if _is_end cell then raise Not_found else cell._data
let _data_opt cell = if _is_end cell then None else Some cell._data

let _find_all hash same table key =
  let rec from cell =
    let cell = _search same key cell in
    if _is_end cell then [] else let data = cell._data in data :: from cell._next
  in
  from (_chain table (hash table._seed key))

let _replace hash same table key data =
  let code = hash table._seed key in
  let cell = _search same key (_chain table code) in
  if _is_end cell then _insert hash table code key data else (cell._key <- key; cell._data <- data)

let _remove hash same table key =
  let code = hash table._seed key in
  let rec after last cell =
    if _is_end cell then ()
    else if same cell._key key then begin
      _link table._chains (_index table code) last cell._next;
      table._size <- table._size - 1
    end
    else after cell cell._next
  in
  after (_end ()) (_chain table code)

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

type statistics = { num_bindings : int; num_buckets : int; max_bucket_length : int; bucket_histogram : int array }

(* Of chains with these lengths. *)
let _statistics lengths =
  let max_bucket_length = Array.fold_left Int.max 0 lengths in
  let bucket_histogram = Array.make (max_bucket_length + 1) 0 in
  Array.iter (fun n -> bucket_histogram.(n) <- bucket_histogram.(n) + 1) lengths;
  { num_bindings = Array.fold_left ( + ) 0 lengths; num_buckets = Array.length lengths; max_bucket_length; bucket_histogram }

let stats table =
  let rec count n cell = if _is_end cell then n else count (n + 1) cell._next in
  { (_statistics (Array.map (count 0) table._chains)) with num_bindings = table._size }

let rebuild ?(random = !_is_randomized) table =
  let twin = { table with _seed = (if random then _entropy () else table._seed); _is_being_walked = false } in
  _deal seeded_hash twin (_width table) (_copy_chains table._chains);
  twin

let _same a b = compare a b = 0
let add table key data = _add seeded_hash table key data
let replace table key data = _replace seeded_hash _same table key data
let remove table key = _remove seeded_hash _same table key
let mem table key = not (_is_end (_lookup seeded_hash _same table key))
let find table key = _data (_lookup seeded_hash _same table key)
let find_opt table key = _data_opt (_lookup seeded_hash _same table key)
let find_all table key = _find_all seeded_hash _same table key
let add_seq table seq = Seq.iter (fun (key, data) -> add table key data) seq
let replace_seq table seq = Seq.iter (fun (key, data) -> replace table key data) seq
let of_seq seq = let table = create 16 in replace_seq table seq; table

module type HashedType = sig
  type t
  val equal : t -> t -> bool
  val hash : t -> int
end

module type SeededHashedType = sig
  type t
  val equal : t -> t -> bool
  val seeded_hash : int -> t -> int
end

module type Table_ = sig
  type key
  type !'a t
  val stats : 'a t -> statistics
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

module type S = sig
  include Table_
  val create : int -> 'a t
end

module type SeededS = sig
  include Table_
  val create : ?random:bool -> int -> 'a t
end

module Make_ (Key : SeededHashedType) = struct
  type key = Key.t
  type nonrec 'a t = (key, 'a) t

  let create ?random expected : _ t = create ?random expected
  let stats = stats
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
  let add table key data = _add Key.seeded_hash table key data
  let replace table key data = _replace Key.seeded_hash Key.equal table key data
  let remove table key = _remove Key.seeded_hash Key.equal table key
  let mem table key = not (_is_end (_lookup Key.seeded_hash Key.equal table key))
  let find table key = _data (_find Key.seeded_hash Key.equal table key)
  let find_opt table key = _data_opt (_find Key.seeded_hash Key.equal table key)
  let find_all table key = _find_all Key.seeded_hash Key.equal table key
  let add_seq table seq = Seq.iter (fun (key, data) -> add table key data) seq
  let replace_seq table seq = Seq.iter (fun (key, data) -> replace table key data) seq
  let of_seq seq = let table = create 16 in replace_seq table seq; table
end

module MakeSeeded (Key : SeededHashedType) : SeededS with type key = Key.t = Make_ (Key)

module Make (Key : HashedType) : S with type key = Key.t = struct
  include Make_ (struct
    type t = Key.t

    let equal = Key.equal
    let seeded_hash _ key = Key.hash key
  end)

  let create expected = create ~random:false expected
  let of_seq seq = let table = create 16 in replace_seq table seq; table
end
