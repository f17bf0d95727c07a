(* What compiled code calls without the program naming it. *)

(* An argument of an exception, as far as it can be shown. *)
type field = Int of int | String of string | Float of float | Other

exception Undefined

external zero : unit -> 'a = "%zero"
external is_null : 'a -> bool = "%isnull"
external array_length : 'a array -> int = "%length"
external item : 'a array -> int -> 'a = "%unsafe_get"
external string_length : string -> int = "%length"
external byte : string -> int -> char = "%unsafe_get"
external code : char -> int = "%conv"
external bits : float -> int64 = "%bitcast"

(* Lazy values *)

let run_thunk cell =
  let thunk = cell._thunk in
  cell._thunk <- (fun () -> raise Undefined);
  match thunk () with
  | value -> cell._value <- value; cell._thunk <- zero (); value
  | exception e -> cell._thunk <- (fun () -> raise e); raise e

let force cell = if is_null cell._thunk then cell._value else run_thunk cell

(* The cases of equality, order and hashing that need a loop. An order is negative, zero or
   positive, and is [unordered] when it meets a NaN, unless that is 0. *)

external order : 'a -> 'a -> int -> int = "%order"

let equal_array a b =
  let rec from i = i = array_length a || (item a i = item b i && from (i + 1)) in
  array_length a = array_length b && from 0

let order_array a b unordered =
  let rec from i =
    if i = array_length a then 0
    else match order (item a i) (item b i) unordered with 0 -> from (i + 1) | c -> c
  in
  if array_length a = array_length b then from 0 else compare (array_length a) (array_length b)

let order_string a b (_ : int) =
  let rec from i =
    if i = string_length a || i = string_length b then compare (string_length a) (string_length b)
    else if byte a i = byte b i then from (i + 1)
    else compare (byte a i) (byte b i)
  in
  from 0

let order_bytes { _data = a } { _data = b } (_ : int) =
  let rec from i =
    if i = array_length a || i = array_length b then compare (array_length a) (array_length b)
    else if item a i = item b i then from (i + 1)
    else compare (item a i) (item b i)
  in
  from 0

(* Hashing is 32-bit MurmurHash3 over the words that OCaml would use for a value. Its state is the
   hash, then 8 bits that count leaves, and then the count of blocks. *)

external hash : int -> 'a -> int = "%hash_into"
external substring : bytes -> int -> int -> string = "%substring"

let low = 0xFFFF_FFFF
let leaf = 0x1_0000_0000
let block = 0x100_0000_0000
let leaves state = state land (0xFF * leaf)
let is_full state = leaves state >= 10 * leaf
let hash_is_done state = is_full state || state >= 100 * block

(* Counts a part of a block as one leaf at most, so that a long part does not hide the next. *)
let hash_part before after = if leaves after > leaves before then after - leaves after + leaves before + leaf else after

let rotate x n = (x lsl n) lor (x lsr (32 - n))

let mix state word =
  let word = rotate (word * 0xCC9E2D51 land low) 15 * 0x1B873593 in
  let h = (rotate ((state lxor word) land low) 13 * 5) + 0xE6546B64 in
  state land lnot low lor (h land low)

let hash_block state tag size = mix (state + block) ((size lsl 10) lor tag)

let hash_int state n =
  if is_full state then state else mix (state + leaf) (((2 * n) + 1) lxor (n asr 31) lxor (n asr 62))

let hash_float state x =
  let word = if x <> x then 0x7FF0_0000_0000_0001L else if x = 0. then 0L else bits x in
  if is_full state then state else mix (mix (state + leaf) (Int64.to_int word)) (Int64.to_int (Int64.shift_right word 32))

let hash_string state s =
  let length = string_length s in
  let rec from state i word =
    if i = length then if i land 3 = 0 then state else mix state word
    else
      let word = word lor (code (byte s i) lsl (8 * (i land 3))) in
      if i land 3 = 3 then from (mix state word) (i + 1) 0 else from state (i + 1) word
  in
  if is_full state then state else from (state + leaf) 0 0 lxor (length land low)

let hash_bytes state b = hash_string state (substring b 0 (array_length b._data))

let hash_array state a =
  let rec from state i =
    if i = array_length a || hash_is_done state then state
    else from (hash_part state (hash state (item a i))) (i + 1)
  in
  if hash_is_done state then state else from (hash_block state 0 (array_length a)) 0

let hash_finish state =
  let h = state land low in
  let h = h lxor (h lsr 16) * 0x85EBCA6B land low in
  let h = h lxor (h lsr 13) * 0xC2B2AE35 land low in
  h lxor (h lsr 16) land 0x3FFF_FFFF
