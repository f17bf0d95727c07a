(* An [int32] is kept in 64 bits, with its sign extended. *)

type t = int32

external to_int : int32 -> int = "%identity"
external _of_fitting : int -> int32 = "%identity"
external logand : int32 -> int32 -> int32 = "%and"
external logor : int32 -> int32 -> int32 = "%or"
external logxor : int32 -> int32 -> int32 = "%xor"
external lognot : int32 -> int32 = "%not"
external to_float : int32 -> float = "%conv"
external equal : int32 -> int32 -> bool = "%equal"
external compare : int32 -> int32 -> int = "%compare"
external min : int32 -> int32 -> int32 = "%min"
external max : int32 -> int32 -> int32 = "%max"
external hash : int32 -> int = "%hash"
external seeded_hash : int -> int32 -> int = "%seeded_hash"
external to_string : int32 -> string = "int_to_string"

let of_int n = _of_fitting ((n lsl 32) asr 32)
let _unsigned n = to_int n land 0xFFFF_FFFF
let zero = 0l
let one = 1l
let minus_one = -1l
let max_int = 0x7FFF_FFFFl
let min_int = 0x8000_0000l
let neg n = of_int (-to_int n)
let abs n = of_int (abs (to_int n))
let add a b = of_int (to_int a + to_int b)
let sub a b = of_int (to_int a - to_int b)
let mul a b = of_int (to_int a * to_int b)
let div a b = of_int (to_int a / to_int b)
let rem a b = of_int (to_int a mod to_int b)
let succ n = add n 1l
let pred n = sub n 1l
let shift_left n count = of_int (to_int n lsl count)
let shift_right n count = _of_fitting (to_int n asr count)
let shift_right_logical n count = of_int (_unsigned n lsr count)
let of_float x = of_int (int_of_float x)
let unsigned_to_int n = Some (_unsigned n)
let unsigned_compare a b = Int.compare (_unsigned a) (_unsigned b)
let unsigned_div a b = of_int (_unsigned a / _unsigned b)
let unsigned_rem a b = of_int (_unsigned a mod _unsigned b)

(* With a base prefix, all 32 bits may be given. *)
let of_string_opt s =
  match int_of_string_opt s with
  | Some n when to_int (of_int n) = n || (Int.abs n lsr 32 = 0 && String.exists (String.contains "xXoObBuU") s) ->
      Some (of_int n)
  | _ -> None

let of_string s = match of_string_opt s with Some n -> n | None -> failwith "Int32.of_string"
