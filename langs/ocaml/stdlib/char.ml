type t = char

external code : char -> int = "%conv"
external unsafe_chr : int -> char = "%conv"
external escaped : char -> string = "escape_char"

let _of_int caller n = if n land 255 = n then unsafe_chr n else invalid_arg caller
let chr n = _of_int "Char.chr" n
let lowercase_ascii = function 'A' .. 'Z' as c -> unsafe_chr (code c + 32) | c -> c
let uppercase_ascii = function 'a' .. 'z' as c -> unsafe_chr (code c - 32) | c -> c

(* The value of a hexadecimal digit, or 16 for any other character. *)
let _digit = function '0' .. '9' as c -> code c - 48 | ('a' .. 'f' | 'A' .. 'F') as c -> 9 + (code c land 7) | _ -> 16

let compare a b = code a - code b

external equal : char -> char -> bool = "%equal"
external hash : char -> int = "%hash"
external seeded_hash : int -> char -> int = "%seeded_hash"
