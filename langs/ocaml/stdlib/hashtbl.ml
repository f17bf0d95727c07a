(* Separate chaining, with the newest binding first in its chain. A chain ends in a null cell.
   The private functions take a key's hash and a test for it, so that [Make] shares them. *)

type ('k, 'v) _cell = { _hash : int; mutable _key : 'k; mutable _data : 'v; mutable _next : ('k, 'v) _cell }
type ('k, 'v) t = { mutable _chains : ('k, 'v) _cell array; mutable _size : int; _first_width : int }

external hash : 'a -> int = "%hash"
external seeded_hash : int -> 'a -> int = "%seeded_hash"
external _is_end : ('k, 'v) _cell -> bool = "%isnull"

(* Tables are never randomised. *)
let create ?random:(_ : bool option) expected =
  let rec fitting width = if width >= expected || width >= 1 lsl 30 then width else fitting (2 * width) in
  let width = fitting 16 in
  { _chains = Array._blank width; _size = 0; _first_width = width }

let randomize () = ()
let length table = table._size
let _empty_to width table = table._chains <- Array._blank width; table._size <- 0
let clear table = if table._size > 0 then _empty_to (Array.length table._chains) table
let reset table = _empty_to table._first_width table

let copy table =
  let rec chain cell = if _is_end cell then cell else { cell with _next = chain cell._next } in
  { table with _chains = Array.map chain table._chains }

let _index table hash = hash land (Array.length table._chains - 1)
let _chain table hash = Array.unsafe_get table._chains (_index table hash)

let _link table cell =
  cell._next <- _chain table cell._hash;
  Array.unsafe_set table._chains (_index table cell._hash) cell

(* Moves the last cell of a chain first, which keeps the order. *)
let _widen table =
  let rec move cell = if not (_is_end cell) then (move cell._next; _link table cell) in
  let old = table._chains in
  table._chains <- Array._blank (2 * Array.length old);
  Array.iter move old

let _add table hash key data =
  let cell = { _hash = hash; _key = key; _data = data; _next = _chain table hash } in
  Array.unsafe_set table._chains (_index table hash) cell;
  table._size <- table._size + 1;
  if table._size > 2 * Array.length table._chains then _widen table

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

let _unlink table cell =
  let rec after previous = if previous._next == cell then previous._next <- cell._next else after previous._next in
  if not (_is_end cell) then begin
    let first = _chain table cell._hash in
    if first == cell then Array.unsafe_set table._chains (_index table cell._hash) cell._next else after first;
    table._size <- table._size - 1
  end

let _fold_cells f table acc =
  let rec along acc cell = if _is_end cell then acc else let next = cell._next in along (f cell acc) next in
  Array.fold_left along acc table._chains

let fold f table acc = _fold_cells (fun cell acc -> f cell._key cell._data acc) table acc
let iter f table = fold (fun key data () -> f key data) table ()

let filter_map_inplace f table =
  let visit cell () =
    match f cell._key cell._data with Some data -> cell._data <- data | None -> _unlink table cell
  in
  _fold_cells visit table ()

let to_seq table =
  let binding cell = if _is_end cell then None else Some ((cell._key, cell._data), cell._next) in
  Seq.flat_map (Seq.unfold binding) (Array.to_seq table._chains)

let to_seq_keys table = Seq.map fst (to_seq table)
let to_seq_values table = Seq.map snd (to_seq table)

let _same a b = compare a b = 0
let add table key data = _add table (hash key) key data
let replace table key data = _replace _same table (hash key) key data
let remove table key = _unlink table (_lookup _same table (hash key) key)
let mem table key = not (_is_end (_lookup _same table (hash key) key))
let find table key = _data (_lookup _same table (hash key) key)
let find_opt table key = _data_opt (_lookup _same table (hash key) key)
let find_all table key = _find_all _same table (hash key) key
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

  let create expected : _ t = create expected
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
  let remove table key = _unlink table (_lookup Key.equal table (Key.hash key) key)
  let mem table key = not (_is_end (_lookup Key.equal table (Key.hash key) key))
  let find table key = _data (_lookup Key.equal table (Key.hash key) key)
  let find_opt table key = _data_opt (_lookup Key.equal table (Key.hash key) key)
  let find_all table key = _find_all Key.equal table (Key.hash key) key
  let add_seq table seq = Seq.iter (fun (key, data) -> add table key data) seq
  let replace_seq table seq = Seq.iter (fun (key, data) -> replace table key data) seq
  let of_seq seq = let table = create 16 in replace_seq table seq; table
end
