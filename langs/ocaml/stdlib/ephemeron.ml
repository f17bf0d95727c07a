(* An ephemeron with several keys is one with the first, whose value is one with the others. *)

module type Table_ = sig
  type key
  type !'a t
  val clear : 'a t -> unit
  val reset : 'a t -> unit
  val copy : 'a t -> 'a t
  val add : 'a t -> key -> 'a -> unit
  val remove : 'a t -> key -> unit
  val find : 'a t -> key -> 'a
  val find_opt : 'a t -> key -> 'a option
  val find_all : 'a t -> key -> 'a list
  val replace : 'a t -> key -> 'a -> unit
  val mem : 'a t -> key -> bool
  val length : 'a t -> int
  val stats : 'a t -> Hashtbl.statistics
  val add_seq : 'a t -> (key * 'a) Seq.t -> unit
  val replace_seq : 'a t -> (key * 'a) Seq.t -> unit
  val of_seq : (key * 'a) Seq.t -> 'a t
  val clean : 'a t -> unit
  val stats_alive : 'a t -> Hashtbl.statistics
end

module type S = sig
  include Table_
  val create : int -> 'a t
end

module type SeededS = sig
  include Table_
  val create : ?random:bool -> int -> 'a t
end

(* What a table needs of its kind of ephemeron. *)
module type Entry_ = sig
  type key
  type !'a t
  val hash : int -> key -> int
  val equal : key -> key -> bool
  val make : key -> 'a -> 'a t
  val contents : 'a t -> (key * 'a) option
end

module Make_ (Entry : Entry_) = struct
  type key = Entry.key
  type 'a t = 'a Entry.t Weak_table.t

  let code table key = Entry.hash (Weak_table.seed table) key
  let is_alive entry = Option.is_some (Entry.contents entry)
  let data key entry = match Entry.contents entry with Some (own, data) when Entry.equal key own -> Some data | _ -> None

  let create ?(random = Hashtbl.is_randomized ()) expected : _ t =
    Weak_table.create (if random then Hashtbl._entropy () else 0) expected

  let clear (table : _ t) = Weak_table.clear table
  let reset (table : _ t) = Weak_table.reset table
  let copy (table : _ t) = Weak_table.copy table
  let length (table : _ t) = Weak_table.length table
  let clean table = Weak_table.clean is_alive table
  let add table key x = Weak_table.add is_alive table (code table key) (Entry.make key x)
  let remove table key = Weak_table.remove (data key) table (code table key)
  let find_opt table key = Weak_table.find (data key) table (code table key)
  let find table key = String._found (find_opt table key)
  let find_all table key = Weak_table.find_all (data key) table (code table key)
  let mem table key = Option.is_some (find_opt table key)
  let replace table key x = remove table key; add table key x
  let add_seq table seq = Seq.iter (fun (key, x) -> add table key x) seq
  let replace_seq table seq = Seq.iter (fun (key, x) -> replace table key x) seq
  let of_seq seq = let table = create ~random:false 16 in replace_seq table seq; table
  let stats (table : _ t) = Hashtbl._statistics (Weak_table.lengths (fun _ -> true) table)
  let stats_alive table = Hashtbl._statistics (Weak_table.lengths is_alive table)
end

module Unseeded_ (Key : Hashtbl.HashedType) = struct
  type t = Key.t
  let equal = Key.equal
  let seeded_hash _ key = Key.hash key
end

let _combine hash next = (hash * 31) + next

(* A bucket lists its ephemerons, the newest first. *)
type 'e _bucket = { mutable _entries : 'e list }

let _remove query bucket =
  let rec along passed = function
    | [] -> ()
    | entry :: rest -> if Option.is_some (query entry) then bucket._entries <- List.rev_append passed rest else along (entry :: passed) rest
  in
  along [] bucket._entries

module K1 = struct
  type ('k, 'd) t = ('k, 'd) _weak

  let make key data : _ t = Weak._link key data
  let _contents (e : _ t) = match Weak._value e with None -> None | Some data -> Option.map (fun key -> (key, data)) (Weak._key e)
  let query e key = match _contents e with Some (own, data) when own == key -> Some data | _ -> None

  module MakeSeeded (Key : Hashtbl.SeededHashedType) : SeededS with type key = Key.t = Make_ (struct
    type key = Key.t
    type nonrec 'a t = (key, 'a) t
    let hash = Key.seeded_hash
    let equal = Key.equal
    let make = make
    let contents = _contents
  end)

  module Make (Key : Hashtbl.HashedType) : S with type key = Key.t = struct
    include MakeSeeded (Unseeded_ (Key))
    let create expected = create ~random:false expected
  end

  module Bucket = struct
    type nonrec ('k, 'd) t = ('k, 'd) t _bucket
    let add bucket key data = bucket._entries <- make key data :: bucket._entries
    let make () : _ t = { _entries = [] }
    let remove bucket key = _remove (fun e -> query e key) bucket
    let find bucket key = List.find_map (fun e -> query e key) bucket._entries
    let length (bucket : _ t) = List.length bucket._entries
    let clear (bucket : _ t) = bucket._entries <- []
  end
end

module K2 = struct
  type ('k1, 'k2, 'd) t = ('k1, ('k2, 'd) K1.t) K1.t

  let make first second data : _ t = K1.make first (K1.make second data)
  let query (e : _ t) first second = Option.bind (K1.query e first) (fun inner -> K1.query inner second)

  let _contents e =
    Option.bind (K1._contents e) (fun (first, inner) ->
        Option.map (fun (second, data) -> ((first, second), data)) (K1._contents inner))

  module MakeSeeded (First : Hashtbl.SeededHashedType) (Second : Hashtbl.SeededHashedType) :
    SeededS with type key = First.t * Second.t = Make_ (struct
    type key = First.t * Second.t
    type nonrec 'a t = (First.t, Second.t, 'a) t
    let hash seed (a, b) = _combine (First.seeded_hash seed a) (Second.seeded_hash seed b)
    let equal (a, b) (c, d) = First.equal a c && Second.equal b d
    let make (a, b) data = make a b data
    let contents = _contents
  end)

  module Make (First : Hashtbl.HashedType) (Second : Hashtbl.HashedType) : S with type key = First.t * Second.t = struct
    include MakeSeeded (Unseeded_ (First)) (Unseeded_ (Second))
    let create expected = create ~random:false expected
  end

  module Bucket = struct
    type nonrec ('k1, 'k2, 'd) t = ('k1, 'k2, 'd) t _bucket
    let add bucket first second data = bucket._entries <- make first second data :: bucket._entries
    let make () : _ t = { _entries = [] }
    let remove bucket first second = _remove (fun e -> query e first second) bucket
    let find bucket first second = List.find_map (fun e -> query e first second) bucket._entries
    let length (bucket : _ t) = List.length bucket._entries
    let clear (bucket : _ t) = bucket._entries <- []
  end
end

module Kn = struct
  type ('k, 'd) t = Data_ of 'd | Key_ of ('k, ('k, 'd) t) K1.t

  let make keys data = Array.fold_right (fun key rest -> Key_ (K1.make key rest)) keys (Data_ data)

  let _contents e =
    let rec along keys = function
      | Data_ data -> Some (Array.of_list (List.rev keys), data)
      | Key_ e -> match K1._contents e with Some (key, rest) -> along (key :: keys) rest | None -> None
    in
    along [] e

  let _all test a b = Array.length a = Array.length b && Array.for_all2 test a b
  let query e keys = match _contents e with Some (own, data) when _all (fun a b -> a == b) own keys -> Some data | _ -> None

  module MakeSeeded (Key : Hashtbl.SeededHashedType) : SeededS with type key = Key.t array = Make_ (struct
    type key = Key.t array
    type nonrec 'a t = (Key.t, 'a) t
    let hash seed keys = Array.fold_left (fun hash key -> _combine hash (Key.seeded_hash seed key)) 0 keys
    let equal a b = _all Key.equal a b
    let make = make
    let contents = _contents
  end)

  module Make (Key : Hashtbl.HashedType) : S with type key = Key.t array = struct
    include MakeSeeded (Unseeded_ (Key))
    let create expected = create ~random:false expected
  end

  module Bucket = struct
    type nonrec ('k, 'd) t = ('k, 'd) t _bucket
    let add bucket keys data = bucket._entries <- make keys data :: bucket._entries
    let make () : _ t = { _entries = [] }
    let remove bucket keys = _remove (fun e -> query e keys) bucket
    let find bucket keys = List.find_map (fun e -> query e keys) bucket._entries
    let length (bucket : _ t) = List.length bucket._entries
    let clear (bucket : _ t) = bucket._entries <- []
  end
end
