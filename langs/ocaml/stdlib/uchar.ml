type t = { _code : int }

let is_valid n = (n >= 0 && n < 0xD800) || (n > 0xDFFF && n <= 0x10FFFF)
let unsafe_of_int n = { _code = n }
let of_int n = if is_valid n then { _code = n } else Printf.ksprintf invalid_arg "%X is not a Unicode scalar value" n
let to_int u = u._code
let of_char c = { _code = Char.code c }
let is_char u = u._code < 256
let to_char u = if is_char u then Char.chr u._code else Printf.ksprintf invalid_arg "U+%04X is not a latin1 character" u._code
let equal (a : t) b = a = b
let compare (a : t) b = compare a b
let utf_8_byte_length { _code = n } = if n < 0x80 then 1 else if n < 0x800 then 2 else if n < 0x10000 then 3 else 4
let min = { _code = 0 }
let max = { _code = 0x10FFFF }
let bom = { _code = 0xFEFF }
let rep = { _code = 0xFFFD }
