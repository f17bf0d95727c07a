(* What the compiler calls for the conversions of a format. The arguments are the flags with the
   conversion's letter, the width or 0, the precision or -1, and the value. *)

external int : string -> int -> int -> int -> string = "format_int"
external int64 : string -> int -> int -> int64 -> string = "format_int"
external float : string -> int -> int -> float -> string = "format_float"
external string : string -> int -> int -> string -> string = "format_string"
external char : string -> int -> int -> char -> string = "format_char"
let bool spec width precision b = string spec width precision (string_of_bool b)
