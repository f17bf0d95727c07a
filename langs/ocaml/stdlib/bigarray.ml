(* There are no big arrays. Code that is never run may still mention their types and common functions. *)

type float16_elt = Float16_elt
type float32_elt = Float32_elt
type float64_elt = Float64_elt
type int8_signed_elt = Int8_signed_elt
type int8_unsigned_elt = Int8_unsigned_elt
type int16_signed_elt = Int16_signed_elt
type int16_unsigned_elt = Int16_unsigned_elt
type int32_elt = Int32_elt
type int64_elt = Int64_elt
type int_elt = Int_elt
type nativeint_elt = Nativeint_elt
type complex32_elt = Complex32_elt
type complex64_elt = Complex64_elt

type ('a, 'b) kind =
  | Float16 : (float, float16_elt) kind
  | Float32 : (float, float32_elt) kind
  | Float64 : (float, float64_elt) kind
  | Int8_signed : (int, int8_signed_elt) kind
  | Int8_unsigned : (int, int8_unsigned_elt) kind
  | Int16_signed : (int, int16_signed_elt) kind
  | Int16_unsigned : (int, int16_unsigned_elt) kind
  | Int32 : (int32, int32_elt) kind
  | Int64 : (int64, int64_elt) kind
  | Int : (int, int_elt) kind
  | Nativeint : (nativeint, nativeint_elt) kind
  | Complex32 : (Complex.t, complex32_elt) kind
  | Complex64 : (Complex.t, complex64_elt) kind
  | Char : (char, int8_unsigned_elt) kind

type c_layout = C_layout_typ
type fortran_layout = Fortran_layout_typ
type 'a layout = C_layout : c_layout layout | Fortran_layout : fortran_layout layout

let float16 = Float16
let float32 = Float32
let float64 = Float64
let int8_signed = Int8_signed
let int8_unsigned = Int8_unsigned
let int16_signed = Int16_signed
let int16_unsigned = Int16_unsigned
let int32 = Int32
let int64 = Int64
let int = Int
let nativeint = Nativeint
let complex32 = Complex32
let complex64 = Complex64
let char = Char
let c_layout = C_layout
let fortran_layout = Fortran_layout

module Genarray = struct
  type (!'a, !'b, !'c) t

  external create : ('a, 'b) kind -> 'c layout -> int array -> ('a, 'b, 'c) t = "%refuse Bigarray"
  external init : ('a, 'b) kind -> 'c layout -> int array -> (int array -> 'a) -> ('a, 'b, 'c) t = "%refuse Bigarray"
  external kind : ('a, 'b, 'c) t -> ('a, 'b) kind = "%refuse Bigarray"
  external layout : ('a, 'b, 'c) t -> 'c layout = "%refuse Bigarray"
  external size_in_bytes : ('a, 'b, 'c) t -> int = "%refuse Bigarray"
  external get : ('a, 'b, 'c) t -> int array -> 'a = "%refuse Bigarray"
  external set : ('a, 'b, 'c) t -> int array -> 'a -> unit = "%refuse Bigarray"
  external blit : ('a, 'b, 'c) t -> ('a, 'b, 'c) t -> unit = "%refuse Bigarray"
  external fill : ('a, 'b, 'c) t -> 'a -> unit = "%refuse Bigarray"
  external num_dims : ('a, 'b, 'c) t -> int = "%refuse Bigarray"
  external dims : ('a, 'b, 'c) t -> int array = "%refuse Bigarray"
  external nth_dim : ('a, 'b, 'c) t -> int -> int = "%refuse Bigarray"
end

module Array1 = struct
  type (!'a, !'b, !'c) t

  external create : ('a, 'b) kind -> 'c layout -> int -> ('a, 'b, 'c) t = "%refuse Bigarray"
  external init : ('a, 'b) kind -> 'c layout -> int -> (int -> 'a) -> ('a, 'b, 'c) t = "%refuse Bigarray"
  external kind : ('a, 'b, 'c) t -> ('a, 'b) kind = "%refuse Bigarray"
  external layout : ('a, 'b, 'c) t -> 'c layout = "%refuse Bigarray"
  external size_in_bytes : ('a, 'b, 'c) t -> int = "%refuse Bigarray"
  external get : ('a, 'b, 'c) t -> int -> 'a = "%refuse Bigarray"
  external set : ('a, 'b, 'c) t -> int -> 'a -> unit = "%refuse Bigarray"
  external blit : ('a, 'b, 'c) t -> ('a, 'b, 'c) t -> unit = "%refuse Bigarray"
  external fill : ('a, 'b, 'c) t -> 'a -> unit = "%refuse Bigarray"
  external unsafe_get : ('a, 'b, 'c) t -> int -> 'a = "%refuse Bigarray"
  external unsafe_set : ('a, 'b, 'c) t -> int -> 'a -> unit = "%refuse Bigarray"
  external dim : ('a, 'b, 'c) t -> int = "%refuse Bigarray"
  external sub : ('a, 'b, 'c) t -> int -> int -> ('a, 'b, 'c) t = "%refuse Bigarray"
  external of_array : ('a, 'b) kind -> 'c layout -> 'a array -> ('a, 'b, 'c) t = "%refuse Bigarray"
end

module Array2 = struct
  type (!'a, !'b, !'c) t

  external create : ('a, 'b) kind -> 'c layout -> int -> int -> ('a, 'b, 'c) t = "%refuse Bigarray"
  external init : ('a, 'b) kind -> 'c layout -> int -> int -> (int -> int -> 'a) -> ('a, 'b, 'c) t = "%refuse Bigarray"
  external kind : ('a, 'b, 'c) t -> ('a, 'b) kind = "%refuse Bigarray"
  external layout : ('a, 'b, 'c) t -> 'c layout = "%refuse Bigarray"
  external size_in_bytes : ('a, 'b, 'c) t -> int = "%refuse Bigarray"
  external get : ('a, 'b, 'c) t -> int -> int -> 'a = "%refuse Bigarray"
  external set : ('a, 'b, 'c) t -> int -> int -> 'a -> unit = "%refuse Bigarray"
  external blit : ('a, 'b, 'c) t -> ('a, 'b, 'c) t -> unit = "%refuse Bigarray"
  external fill : ('a, 'b, 'c) t -> 'a -> unit = "%refuse Bigarray"
  external unsafe_get : ('a, 'b, 'c) t -> int -> int -> 'a = "%refuse Bigarray"
  external unsafe_set : ('a, 'b, 'c) t -> int -> int -> 'a -> unit = "%refuse Bigarray"
  external dim1 : ('a, 'b, 'c) t -> int = "%refuse Bigarray"
  external dim2 : ('a, 'b, 'c) t -> int = "%refuse Bigarray"
end

external array1_of_genarray : ('a, 'b, 'c) Genarray.t -> ('a, 'b, 'c) Array1.t = "%refuse Bigarray"
external genarray_of_array1 : ('a, 'b, 'c) Array1.t -> ('a, 'b, 'c) Genarray.t = "%refuse Bigarray"
