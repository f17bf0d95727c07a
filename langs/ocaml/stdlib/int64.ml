type t = int64

external of_int : int -> int64 = "%conv"
external to_int : int64 -> int = "%conv"
external of_int32 : int32 -> int64 = "%conv"
external to_int32 : int64 -> int32 = "%conv"
external neg : int64 -> int64 = "%neg"
external add : int64 -> int64 -> int64 = "%add"
external sub : int64 -> int64 -> int64 = "%sub"
external mul : int64 -> int64 -> int64 = "%mul"
external div : int64 -> int64 -> int64 = "%div"
external rem : int64 -> int64 -> int64 = "%rem"
external abs : int64 -> int64 = "%abs"
external logand : int64 -> int64 -> int64 = "%and"
external logor : int64 -> int64 -> int64 = "%or"
external logxor : int64 -> int64 -> int64 = "%xor"
external lognot : int64 -> int64 = "%not"
external shift_left : int64 -> int -> int64 = "%shl"
external shift_right : int64 -> int -> int64 = "%shr"
external shift_right_logical : int64 -> int -> int64 = "%lsr"
external to_float : int64 -> float = "%conv"
external of_float : float -> int64 = "%conv"
external bits_of_float : float -> int64 = "%bitcast"
external float_of_bits : int64 -> float = "%bitcast"
external equal : int64 -> int64 -> bool = "%equal"
external compare : int64 -> int64 -> int = "%compare"
external min : int64 -> int64 -> int64 = "%min"
external max : int64 -> int64 -> int64 = "%max"
external hash : int64 -> int = "%hash"
external seeded_hash : int -> int64 -> int = "%seeded_hash"
external to_string : int64 -> string = "int_to_string"
external _parse : int -> string -> int64 = "parse_int"

let zero = 0L
let one = 1L
let minus_one = -1L
let max_int = 0x7FFF_FFFF_FFFF_FFFFL
let min_int = -0x8000_0000_0000_0000L
let of_nativeint n = n._native
let to_nativeint n = { _native = n }
let succ n = add n 1L
let pred n = sub n 1L
let of_string_opt s = if Decimal.is_int 64 s then Some (_parse 64 s) else None
let of_string s = match of_string_opt s with Some n -> n | None -> failwith "Int64.of_string"
let unsigned_to_int n = if n >= 0L && n <= of_int Int.max_int then Some (to_int n) else None
let unsigned_compare a b = compare (logxor a min_int) (logxor b min_int)

(* Halving the dividend makes it positive, and leaves the quotient at most one short. *)
let unsigned_div a b =
  let estimate = if b < 0L then 0L else shift_left (div (shift_right_logical a 1) b) 1 in
  if unsigned_compare (sub a (mul estimate b)) b >= 0 then succ estimate else estimate

let unsigned_rem a b = sub a (mul (unsigned_div a b) b)
