(* What compiled code calls without the program naming it. *)

exception Undefined

external zero : unit -> 'a = "%zero"
external is_null : 'a -> bool = "%isnull"
external array_length : 'a array -> int = "%length"
external item : 'a array -> int -> 'a = "%unsafe_get"
external string_length : string -> int = "%length"
external byte : string -> int -> char = "%unsafe_get"

(* Lazy values *)

let run_thunk cell =
  let thunk = cell._thunk in
  cell._thunk <- (fun () -> raise Undefined);
  match thunk () with
  | value -> cell._value <- value; cell._thunk <- zero (); value
  | exception e -> cell._thunk <- (fun () -> raise e); raise e

let force cell = if is_null cell._thunk then cell._value else run_thunk cell

(* The cases of equality and order that need a loop. An order is negative, zero or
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

external substring : bytes -> int -> int -> string = "%slice"
external least : int -> int -> int = "%min"

(* Most differ early. The rest of a long one is compared as strings, whose copying costs far less than a loop. *)
let order_bytes a b (_ : int) =
  let shared = least (array_length a._data) (array_length b._data) in
  let rec from i =
    if i >= shared then compare (array_length a._data) (array_length b._data)
    else if i >= 8 && shared - i >= 24 then
      let count = least 1024 (least (8 * i) (shared - i)) in
      match compare (substring a i count) (substring b i count) with 0 -> from (i + count) | c -> c
    else if item a._data i = item b._data i then from (i + 1)
    else compare (item a._data i) (item b._data i)
  in
  from 0

(* Hashing is 32-bit MurmurHash3 over the words and blocks that OCaml would use for a value, breadth
   first. It stops after so many meaningful words, or so many words and blocks in all. *)

external add : int32 -> int32 -> int32 = "%add"
external mul : int32 -> int32 -> int32 = "%mul"
external either : int32 -> int32 -> int32 = "%or"
external differ : int32 -> int32 -> int32 = "%xor"
external left : int32 -> int -> int32 = "%shl"
external right : int32 -> int -> int32 = "%lsr"
external rotate : int32 -> int32 -> int32 = "%rotl"
external word_of_int : int -> int32 = "%conv"
external word_of_char : char -> int32 = "%conv"
external int_of_word : int32 -> int = "%conv"
external low_word : int64 -> int32 = "%conv"
external shift_down : int64 -> int -> int64 = "%lsr"
external bits : float -> int64 = "%bitcast"
external is_float : 'a -> bool = "%is_float"

(* The budget is one number, so that a state fits two registers. From its top it has the meaningful
   words that may yet be taken, how many may in all, and whether this level has had a block. *)
type state = { mixed : int32; budget : int }

let had_block = 1
let one_of_all = 2
let one_meaningful = 1024

external here : state -> 'a -> state = "%hash_here"
external below : state -> 'a -> int -> state = "%hash_below"

let hash_is_done { budget; _ } = budget < one_meaningful || budget land (one_meaningful - one_of_all) = 0

let mix mixed word =
  let word = mul word 0xCC9E2D51l in
  let mixed = differ mixed (mul (rotate word 15l) 0x1B873593l) in
  add (mul (rotate mixed 13l) 5l) 0xE6546B64l

let meaningful state mixed = { mixed; budget = state.budget - one_meaningful - one_of_all }
let hash_word state word = if hash_is_done state then state else meaningful state (mix state.mixed word)
let hash_int state n = hash_word state (word_of_int (((2 * n) + 1) lxor (n asr 31) lxor (n asr 62)))
let high_word n = low_word (shift_down n 32)
let hash_int64 state n = hash_word state (differ (low_word n) (high_word n))

(* One that fits in 32 bits has the hash of that [int32]. *)
let hash_nativeint state { _native = n } =
  hash_word state (differ (differ (low_word n) (high_word n)) (if n < 0L then -1l else 0l))

let hash_float state (x : float) =
  let n = if x <> x then 0x7FF0_0000_0000_0001L else if x = 0. then 0L else bits x in
  if hash_is_done state then state else meaningful state (mix (mix state.mixed (low_word n)) (high_word n))

(* The floats of one array or record are each meaningful, but count as one in all. *)
let hash_next_float state x = here { state with budget = state.budget + one_of_all } x

let hash_string state s =
  let length = string_length s in
  let at i = word_of_char (byte s i) in
  let rec last i word = if i < length land -4 then word else last (i - 1) (either (left word 8) (at i)) in
  let rec from mixed i =
    if i + 3 < length then
      let low = either (at i) (left (at (i + 1)) 8) and high = either (at (i + 2)) (left (at (i + 3)) 8) in
      from (mix mixed (either low (left high 16))) (i + 4)
    else if i < length then mix mixed (last (length - 1) 0l)
    else mixed
  in
  if hash_is_done state then state else meaningful state (differ (from state.mixed 0) (word_of_int length))

let hash_bytes state b = hash_string state (substring b 0 (array_length b._data))

let hash_block state tag size =
  if hash_is_done state then state
  else { mixed = mix state.mixed (word_of_int ((size lsl 10) lor tag)); budget = (state.budget - one_of_all) lor had_block }

let holds_floats a = array_length a > 0 && is_float (item a 0)

let hash_array state a =
  let rec floats state i =
    if i = array_length a || state.budget < one_meaningful then state else floats (hash_next_float state (item a i)) (i + 1)
  in
  if holds_floats a && not (hash_is_done state) then floats (here state (item a 0)) 1 else hash_block state 0 (array_length a)

let hash_below_array state a depth =
  let rec from state i =
    if i = array_length a || hash_is_done state then state
    else from (if depth = 0 then here state (item a i) else below state (item a i) (depth - 1)) (i + 1)
  in
  if holds_floats a then state else from state 0

let has_next_level state = state.budget land had_block <> 0 && not (hash_is_done state)
let level state value depth = below { state with budget = state.budget - had_block } value depth
let rec levels state value depth = if has_next_level state then levels (level state value depth) value (depth + 1) else state

(* The first two levels stand apart from the loop, so that for a number or a tuple of numbers the
   budget is a constant throughout. *)
let hash meaningful total seed value =
  let meaningful = if meaningful < 0 then 0 else if meaningful > 1 lsl 40 then 1 lsl 40 else meaningful in
  let total = if total < 0 || total > 256 then 256 else if total = 0 then 1 else total in
  let state = here { mixed = word_of_int seed; budget = (meaningful * one_meaningful) + (total * one_of_all) } value in
  let state = if has_next_level state then level state value 0 else state in
  let { mixed; _ } = if has_next_level state then levels state value 1 else state in
  let mixed = mul (differ mixed (right mixed 16)) 0x85EBCA6Bl in
  let mixed = mul (differ mixed (right mixed 13)) 0xC2B2AE35l in
  int_of_word (differ mixed (right mixed 16)) land 0x3FFF_FFFF

(* Two packages may hide different types. Their values are then compared by the words and blocks
   that OCaml would use for them. A block has a tag, a size and a function that gives each part. *)

type shape = Immediate of int | Block of int * int * (int -> shape) | Text of string | Real of float | Custom of int64 | Code

external shape : 'a -> shape = "%shape"

let shape_array a = Block (0, array_length a, fun i -> shape (item a i))
let shape_bytes b = Text (substring b 0 (array_length b._data))
let shape_tag = function Immediate _ -> -1 | Block (tag, _, _) -> tag | Code -> 247 | Text _ -> 252 | Real _ -> 253 | Custom _ -> 255

let rec order_shapes a b unordered =
  match (a, b) with
  | _ when shape_tag a <> shape_tag b -> compare (shape_tag a) (shape_tag b)
  | Immediate a, Immediate b -> order a b unordered
  | Text a, Text b -> order a b unordered
  | Real a, Real b -> order a b unordered
  | Custom a, Custom b -> order a b unordered
  | Block (_, size, _), Block (_, other, _) when size <> other || size = 0 -> compare size other
  | Block (_, size, a), Block (_, _, b) ->
    let rec from i =
      if i = size - 1 then order_shapes (a i) (b i) unordered
      else match order_shapes (a i) (b i) unordered with 0 -> from (i + 1) | c -> c
    in
    from 0
  | _ -> raise (Invalid_argument "compare: functional value")

(* The primitives that reverse the bytes of an integer *)

let swap_16 n = ((n land 0xFF) lsl 8) lor ((n lsr 8) land 0xFF)
let swap_32 n = let n = Int32.to_int n in Int32.of_int ((swap_16 n lsl 16) lor swap_16 (n lsr 16))

let swap_64 n =
  let half n = Int64.of_int32 (swap_32 (Int64.to_int32 n)) in
  Int64.(logor (shift_left (half n) 32) (logand (half (shift_right n 32)) 0xFFFF_FFFFL))
let swap_native n = { _native = swap_64 n._native }
