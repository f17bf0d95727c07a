(* What the compiler calls to write a format. *)

let channel sink = sink._channel
let text sink piece = sink._text piece
let directive sink piece = sink._directive piece
let flush sink = sink._flush ()
let splice sink result = sink._splice result

(* A [@[] or [@{] whose description has conversions in it. *)
let described sink opening write =
  match sink._capture with
  | Some capture -> sink._directive (opening ^ capture write)
  | None -> sink._text opening; write sink

(* [%( .. %)] *)
let substitute format continue = format._expand continue

(* A conversion that only Scanf has. *)
let refuse (_ : _ _sink) conversion : unit = invalid_arg ("Printf: bad conversion " ^ conversion)

(* The conversions. Each takes the flags with the conversion's letter, the width or 0, the precision
   or 0, and the value. *)

external int64 : string -> int -> int -> int64 -> string = "format_int"
external float : string -> int -> int -> float -> string = "format_float"
external string : string -> int -> int -> string -> string = "format_string"
external char : string -> int -> int -> char -> string = "format_char"
let bool spec width precision b = string spec width precision (string_of_bool b)

(* An unsigned conversion shows only the bits of [mask]. *)
let _narrow mask spec width precision n =
  let is_signed = String.contains spec 'd' || String.contains spec 'i' in
  int64 spec width precision (if is_signed then n else Int64.logand n mask)

let int spec width precision n = _narrow Int64.max_int spec width precision (Int64.of_int n)
let nativeint spec width precision n = int64 spec width precision n._native
let int32 spec width precision n = _narrow 0xFFFF_FFFFL spec width precision (Int64.of_int32 n)

(* The commonest conversions need nothing of the host. *)

let plain_char c = String.make 1 c
let pad_left width s = if String.length s >= width then s else String.make (width - String.length s) ' ' ^ s
let pad_right width s = if String.length s >= width then s else s ^ String.make (width - String.length s) ' '
