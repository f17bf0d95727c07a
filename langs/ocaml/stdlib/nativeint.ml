type t = nativeint

let size = 64
let zero = { _native = Int64.zero }
let one = { _native = Int64.one }
let minus_one = { _native = Int64.minus_one }
let max_int = { _native = Int64.max_int }
let min_int = { _native = Int64.min_int }
let of_int x = { _native = Int64.of_int x }
let of_int32 x = { _native = Int64.of_int32 x }
let of_float x = { _native = Int64.of_float x }
let to_int n = Int64.to_int n._native
let to_int32 n = Int64.to_int32 n._native
let to_float n = Int64.to_float n._native
let to_string n = Int64.to_string n._native
let unsigned_to_int n = Int64.unsigned_to_int n._native
let neg n = { _native = Int64.neg n._native }
let abs n = { _native = Int64.abs n._native }
let succ n = { _native = Int64.succ n._native }
let pred n = { _native = Int64.pred n._native }
let lognot n = { _native = Int64.lognot n._native }
let add a b = { _native = Int64.add a._native b._native }
let sub a b = { _native = Int64.sub a._native b._native }
let mul a b = { _native = Int64.mul a._native b._native }
let div a b = { _native = Int64.div a._native b._native }
let rem a b = { _native = Int64.rem a._native b._native }
let unsigned_div a b = { _native = Int64.unsigned_div a._native b._native }
let unsigned_rem a b = { _native = Int64.unsigned_rem a._native b._native }
let logand a b = { _native = Int64.logand a._native b._native }
let logor a b = { _native = Int64.logor a._native b._native }
let logxor a b = { _native = Int64.logxor a._native b._native }
let min a b = { _native = Int64.min a._native b._native }
let max a b = { _native = Int64.max a._native b._native }
let shift_left n count = { _native = Int64.shift_left n._native count }
let shift_right n count = { _native = Int64.shift_right n._native count }
let shift_right_logical n count = { _native = Int64.shift_right_logical n._native count }
let equal a b = Int64.equal a._native b._native
let compare a b = Int64.compare a._native b._native
let unsigned_compare a b = Int64.unsigned_compare a._native b._native
let of_string_opt s = Option.map Int64.to_nativeint (Int64.of_string_opt s)
let of_string s = match of_string_opt s with Some n -> n | None -> failwith "Nativeint.of_string"

external hash : nativeint -> int = "%hash"
external seeded_hash : int -> nativeint -> int = "%seeded_hash"
