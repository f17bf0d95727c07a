(* Integers to and from decimal text. The host reads every other notation. *)

external make : int -> char -> bytes = "%make"
external set : bytes -> int -> char -> unit = "%unsafe_set"
external slice : bytes -> int -> int -> string = "%slice"
external length : string -> int = "%length"
external byte : string -> int -> char = "%unsafe_get"
external chr : int -> char = "%conv"

(* The digits come from a negative number, since [min_int] has no positive one. *)
let to_string n =
  let text = make 20 '-' in
  let rec digits at negative =
    let rest = negative / 10 in
    set text at (chr (48 + (10 * rest) - negative));
    if rest = 0 then at else digits (at - 1) rest
  in
  let start = digits 19 (-abs n) - if n < 0 then 1 else 0 in
  slice text start (20 - start)

(* These take the number of bits of the integer. *)
external is_int : int -> string -> bool = "is_int"
external parse_int : int -> string -> int = "parse_int"

(* Up to 18 digits cannot overflow. *)
let of_string s =
  let by_host () = if is_int 63 s then Some (parse_int 63 s) else None in
  let start = if length s > 0 && byte s 0 = '-' then 1 else 0 in
  let rec from at n =
    if at >= length s then Some (if start = 0 then n else -n)
    else match byte s at with '0' .. '9' as c -> from (at + 1) ((10 * n) + int_of_char c - 48) | _ -> by_host ()
  in
  if length s > start && length s - start <= 18 then from start 0 else by_host ()
