(* An [int] that programs cannot take for one. *)
include (
  struct
    type t = int

    let unsafe_of_int n = n
    let to_int u = u
  end : sig
    type t
    val unsafe_of_int : int -> t
    val to_int : t -> int
  end)

let is_valid n = (n >= 0 && n < 0xD800) || (n > 0xDFFF && n <= 0x10FFFF)
let of_int n = if is_valid n then unsafe_of_int n else Printf.ksprintf invalid_arg "%X is not a Unicode scalar value" n
let of_char c = unsafe_of_int (Char.code c)
let is_char u = to_int u < 256

let to_char u =
  if is_char u then Char.chr (to_int u)
  else Printf.ksprintf invalid_arg "U+%04X is not a latin1 character" (to_int u)

let equal (a : t) b = a = b
let compare (a : t) b = compare a b
let hash u = Int.hash (to_int u)
let utf_8_byte_length u = let n = to_int u in if n < 0x80 then 1 else if n < 0x800 then 2 else if n < 0x10000 then 3 else 4
let utf_16_byte_length u = if to_int u < 0x10000 then 2 else 4
let seeded_hash seed u = Int.seeded_hash seed (to_int u)
let unsafe_to_char u = Char.unsafe_chr (to_int u)
let min = unsafe_of_int 0
let max = unsafe_of_int 0x10FFFF
let bom = unsafe_of_int 0xFEFF
let rep = unsafe_of_int 0xFFFD

let succ u =
  match to_int u with
  | 0x10FFFF -> invalid_arg "U+10FFFF has no successor"
  | n -> unsafe_of_int (if n = 0xD7FF then 0xE000 else n + 1)

let pred u =
  match to_int u with
  | 0 -> invalid_arg "U+0000 has no predecessor"
  | n -> unsafe_of_int (if n = 0xE000 then 0xD7FF else n - 1)

type utf_decode = { _decoded : t; _length : int; _is_valid : bool }

let utf_decode length u = { _decoded = u; _length = length; _is_valid = true }
let utf_decode_invalid length = { _decoded = rep; _length = length; _is_valid = false }
let utf_decode_uchar decode = decode._decoded
let utf_decode_length decode = decode._length
let utf_decode_is_valid decode = decode._is_valid

(* Decodes at [start], among the [size] bytes that [get] reads. The range of the second byte rules out
   surrogates, and what has a shorter form or is too large. *)
let _decode_utf_8 size get start =
  let rec rest code length ~total ~low ~high =
    if length = total then utf_decode total (unsafe_of_int code)
    else
      let byte = if start + length < size then get (start + length) else 0 in
      if byte < low || byte > high then utf_decode_invalid length
      else rest ((code lsl 6) lor (byte land 0x3F)) (length + 1) ~total ~low:0x80 ~high:0xBF
  in
  match get start with
  | lead when lead < 0x80 -> utf_decode 1 (unsafe_of_int lead)
  | lead when lead < 0xC2 || lead > 0xF4 -> utf_decode_invalid 1
  | lead ->
      let total = if lead < 0xE0 then 2 else if lead < 0xF0 then 3 else 4 in
      let low = match lead with 0xE0 -> 0xA0 | 0xF0 -> 0x90 | _ -> 0x80 in
      let high = match lead with 0xED -> 0x9F | 0xF4 -> 0x8F | _ -> 0xBF in
      rest (lead land (0x7F lsr total)) 1 ~total ~low ~high

(* As [_decode_utf_8], where [get] reads two bytes. *)
let _decode_utf_16 size get start =
  if start < 0 || start >= size then invalid_arg "index out of bounds"
  else if start + 1 = size then utf_decode_invalid 1
  else
    match get start with
    | high when high < 0xD800 || high > 0xDFFF -> utf_decode 2 (unsafe_of_int high)
    | high when high > 0xDBFF -> utf_decode_invalid 2
    | _ when start + 4 > size -> utf_decode_invalid (size - start)
    | high ->
        let low = get (start + 2) in
        if low land 0xFC00 <> 0xDC00 then utf_decode_invalid 2
        else utf_decode 4 (unsafe_of_int (0x10000 + (((high land 0x3FF) lsl 10) lor (low land 0x3FF))))

(* These give [put] each byte or pair of bytes, after its offset. *)
let _encode_utf_8 put u =
  let code = to_int u and following = utf_8_byte_length u - 1 in
  let marker = if following = 0 then 0 else 0xFF80 lsr following in
  put 0 (marker lor (code lsr (6 * following)));
  for i = 1 to following do put i (0x80 lor ((code lsr (6 * (following - i))) land 0x3F)) done

let _encode_utf_16 put u =
  let beyond = to_int u - 0x10000 in
  if beyond < 0 then put 0 (to_int u) else (put 0 (0xD800 lor (beyond lsr 10)); put 2 (0xDC00 lor (beyond land 0x3FF)))

(* Whether [decode] succeeds all the way through [size] bytes. *)
let _is_valid_text size decode =
  let rec from at = at = size || (let decoded = decode at in decoded._is_valid && from (at + decoded._length)) in
  from 0
