type t = float
type fpclass = Stdlib.fpclass = FP_normal | FP_subnormal | FP_zero | FP_infinite | FP_nan

let zero = 0.
let one = 1.
let minus_one = -1.
let pi = 3.14159265358979323846
let infinity = infinity
let neg_infinity = neg_infinity
let nan = nan
let quiet_nan = nan
let signaling_nan = _float_of_bits 0x7FF0_0000_0000_0001L
let max_float = max_float
let min_float = min_float
let epsilon = epsilon_float

external neg : float -> float = "%neg"
external add : float -> float -> float = "%add"
external sub : float -> float -> float = "%sub"
external mul : float -> float -> float = "%mul"
external div : float -> float -> float = "%div"
external rem : float -> float -> float = "%fmod"
external abs : float -> float = "%abs"
external min : float -> float -> float = "%min"
external max : float -> float -> float = "%max"
external pow : float -> float -> float = "%pow"
external sqrt : float -> float = "%sqrt"
external cbrt : float -> float = "%cbrt"
external exp : float -> float = "%exp"
external exp2 : float -> float = "%exp2"
external expm1 : float -> float = "%expm1"
external log : float -> float = "%log"
external log2 : float -> float = "%log2"
external log10 : float -> float = "%log10"
external log1p : float -> float = "%log1p"
external sin : float -> float = "%sin"
external cos : float -> float = "%cos"
external tan : float -> float = "%tan"
external asin : float -> float = "%asin"
external acos : float -> float = "%acos"
external atan : float -> float = "%atan"
external sinh : float -> float = "%sinh"
external cosh : float -> float = "%cosh"
external tanh : float -> float = "%tanh"
external asinh : float -> float = "%asinh"
external acosh : float -> float = "%acosh"
external atanh : float -> float = "%atanh"
external atan2 : float -> float -> float = "%atan2"
external hypot : float -> float -> float = "%hypot"
external floor : float -> float = "%floor"
external ceil : float -> float = "%ceil"
external trunc : float -> float = "%trunc"
external of_int : int -> float = "%conv"
external to_int : float -> int = "%conv"
external fma : float -> float -> float -> float = "fma"
external erf : float -> float = "erf"
external erfc : float -> float = "erfc"
external ldexp : float -> int -> float = "scale"
external to_string : float -> string = "float_to_string"
external compare : float -> float -> int = "%compare"
external hash : float -> int = "%hash"
external seeded_hash : int -> float -> int = "%seeded_hash"
external _bits : float -> int64 = "%bitcast"
external _is_float : string -> bool = "is_float"
external _parse_float : string -> float = "parse_float"

let of_string s = if _is_float s then _parse_float s else failwith "float_of_string"
let of_string_opt s = if _is_float s then Some (_parse_float s) else None
let equal a b = compare a b = 0
let is_nan (x : float) = x <> x
let is_finite x = abs x < infinity
let is_infinite x = abs x = infinity
let is_integer x = is_finite x && trunc x = x
let sign_bit x = _bits x < 0L
let copy_sign x sign = _float_of_bits Int64.(logor (logand (_bits x) max_int) (logand (_bits sign) min_int))
let min_num a b = if is_nan a then b else if is_nan b then a else min a b
let max_num a b = if is_nan a then b else if is_nan b then a else max a b
let min_max a b = (min a b, max a b)
let min_max_num a b = (min_num a b, max_num a b)

(* Halves round away from zero. *)
let round x =
  let whole = trunc x in
  if abs (x -. whole) >= 0.5 then whole +. copy_sign 1. x else whole

let succ x =
  if is_nan x || x = infinity then x
  else if x = 0. then _float_of_bits 1L
  else _float_of_bits (if x > 0. then Int64.succ (_bits x) else Int64.pred (_bits x))

let pred x = -.succ (-.x)
let next_after x towards = if x < towards then succ x else if x > towards then pred x else if is_nan x then x else towards

let classify_float x =
  if is_nan x then FP_nan
  else if abs x = infinity then FP_infinite
  else if abs x >= min_float then FP_normal
  else if x = 0. then FP_zero
  else FP_subnormal

let rec frexp x =
  match classify_float x with
  | FP_normal -> let exponent = Int64.to_int (Int64.shift_right (_bits (abs x)) 52) - 1022 in (ldexp x (-exponent), exponent)
  | FP_subnormal -> let fraction, exponent = frexp (x *. 0x1p64) in (fraction, exponent - 64)
  | _ -> (x, 0)

let modf x = (copy_sign (if abs x = infinity then 0. else x -. trunc x) x, trunc x)

(* Every array of floats is flat, so these differ from the functions of [Array] only in their errors. *)
module Array = struct
  include Array

  type t = floatarray

  let _check_range caller a start count = if not (_within (length a) start count) then invalid_arg caller
  let create = create_float
  let init n f = _check_length "Float.Array.init" n; _init n f
  let make_matrix rows columns x = if columns < 0 then invalid_arg "Float.Array.make_matrix" else make_matrix rows columns x
  let init_matrix rows columns f = _check_length "Float.Array.init_matrix" columns; init_matrix rows columns f
  let sub a start count = _check_range "Float.Array.sub" a start count; sub a start count
  let fill a start count x = _check_range "Float.Array.fill" a start count; fill a start count x

  let blit source start target at count =
    _check_range "Float.array.blit" source start count;
    _check_range "Float.array.blit" target at count;
    blit source start target at count

  let iter2 f a b = _check_same_length "Float.Array.iter2: arrays must have the same length" a b; iter2 f a b
  let map2 f a b = _check_same_length "Float.Array.map2: arrays must have the same length" a b; map2 f a b
  let shuffle ~rand a = _shuffle rand a
  let mem_ieee (x : float) a = exists (fun y -> y = x) a
  let map_to_array = map
  let map_from_array = map
end

module ArrayLabels = struct
  include Array

  let init n ~f = Array.init n f
  let make_matrix ~dimx ~dimy x = Array.make_matrix dimx dimy x
  let init_matrix ~dimx ~dimy ~f = Array.init_matrix dimx dimy f
  let sub a ~pos ~len = Array.sub a pos len
  let fill a ~pos ~len x = Array.fill a pos len x
  let blit ~src ~src_pos ~dst ~dst_pos ~len = Array.blit src src_pos dst dst_pos len
  let iter ~f a = Array.iter f a
  let iteri ~f a = Array.iteri f a
  let map ~f a = Array.map f a
  let mapi ~f a = Array.mapi f a
  let map_inplace ~f a = Array.map_inplace f a
  let mapi_inplace ~f a = Array.mapi_inplace f a
  let for_all ~f a = Array.for_all f a
  let exists ~f a = Array.exists f a
  let find_opt ~f a = Array.find_opt f a
  let find_index ~f a = Array.find_index f a
  let find_map ~f a = Array.find_map f a
  let find_mapi ~f a = Array.find_mapi f a
  let fold_left ~f ~init a = Array.fold_left f init a
  let fold_right ~f a ~init = Array.fold_right f a init
  let iter2 ~f a b = Array.iter2 f a b
  let map2 ~f a b = Array.map2 f a b
  let mem x ~set = Array.mem x set
  let sort ~cmp a = Array.sort cmp a
  let stable_sort ~cmp a = Array.stable_sort cmp a
  let fast_sort ~cmp a = Array.fast_sort cmp a
  let mem_ieee x ~set = Array.mem_ieee x set
  let map_to_array ~f a = Array.map_to_array f a
  let map_from_array ~f a = Array.map_from_array f a
end
