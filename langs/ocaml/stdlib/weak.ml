(* A cell is one of ILX's weak references, which never changes: [set] makes a new one. *)

type 'a t = { _cells : ('a, unit) _weak array }

external _new_weak : 'k -> 'v -> ('k, 'v) _weak = "%new_weak"
external _key : ('k, 'v) _weak -> 'k option = "%weak_key"
external _value : ('k, 'v) _weak -> 'v option = "%weak_value"
external _empty : unit -> ('k, 'v) _weak = "%zero"

(* Only generic code may be given a key, such as an integer, that has no identity. *)
let _link key value = _new_weak key value

let _cell = function Some x -> _link x () | None -> _empty ()

let create n = Array._check_length "Weak.create" n; { _cells = Array._blank n }
let length weak = Array.length weak._cells
let _check caller weak start count = if not (Array._within (length weak) start count) then invalid_arg caller
let _get caller weak i = _check caller weak i 1; _key (Array.unsafe_get weak._cells i)
let get weak i = _get "Weak.get" weak i
let get_copy weak i = _get "Weak.get_copy" weak i
let check weak i = Option.is_some (_get "Weak.check" weak i)
let set weak i x = _check "Weak.set" weak i 1; Array.unsafe_set weak._cells i (_cell x)
let fill weak start count x = _check "Weak.fill" weak start count; Array._fill weak._cells start count (_cell x)

let blit source start target at count =
  _check "Weak.blit" source start count;
  _check "Weak.blit" target at count;
  Array._copy target._cells at source._cells start count

module type S = sig
  type data
  type t
  val create : int -> t
  val clear : t -> unit
  val merge : t -> data -> data
  val add : t -> data -> unit
  val remove : t -> data -> unit
  val find : t -> data -> data
  val find_opt : t -> data -> data option
  val find_all : t -> data -> data list
  val mem : t -> data -> bool
  val iter : (data -> unit) -> t -> unit
  val fold : (data -> 'acc -> 'acc) -> t -> 'acc -> 'acc
  val count : t -> int
  val stats : t -> int * int * int * int * int * int
end

module Make (Key : Hashtbl.HashedType) : S with type data = Key.t = struct
  type data = Key.t
  type t = (data, unit) _weak Weak_table.t

  let hash x = Key.hash x
  let instance x cell = match _key cell with Some own as found when Key.equal own x -> found | _ -> None
  let is_alive cell = Option.is_some (_key cell)
  let insert table code x = Weak_table.add is_alive table code (_link x ())

  let create expected : t = Weak_table.create 0 expected
  let clear (table : t) = Weak_table.clear table
  let add table x = insert table (hash x) x
  let remove (table : t) x = Weak_table.remove (instance x) table (hash x)
  let find_opt (table : t) x = Weak_table.find (instance x) table (hash x)
  let find table x = String._found (find_opt table x)
  let find_all (table : t) x = Weak_table.find_all (instance x) table (hash x)
  let mem table x = Option.is_some (find_opt table x)

  let merge table x =
    let code = hash x in
    match Weak_table.find (instance x) table code with Some own -> own | None -> insert table code x; x

  let fold f (table : t) acc = Weak_table.fold (fun cell acc -> match _key cell with Some x -> f x acc | None -> acc) table acc
  let iter (f : _ -> unit) table = fold (fun x () -> f x) table ()
  let count table = fold (fun _ n -> n + 1) table 0

  let stats (table : t) =
    let lengths = Weak_table.lengths (fun _ -> true) table in
    let width = Array.length lengths in
    Array.stable_sort Int.compare lengths;
    (width, count table, Weak_table.length table, lengths.(0), lengths.(width / 2), lengths.(width - 1))
end
