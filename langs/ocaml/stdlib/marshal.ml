(* Values have no form of OCaml's to write. Code that is never run may still mention these. *)

type extern_flags = No_sharing | Closures | Compat_32

external to_channel : out_channel -> 'a -> extern_flags list -> unit = "%refuse Marshal.to_channel"
external to_bytes : 'a -> extern_flags list -> bytes = "%refuse Marshal.to_bytes"
external to_string : 'a -> extern_flags list -> string = "%refuse Marshal.to_string"
external from_channel : in_channel -> 'a = "%refuse Marshal.from_channel"
external from_bytes : bytes -> int -> 'a = "%refuse Marshal.from_bytes"
external from_string : string -> int -> 'a = "%refuse Marshal.from_string"
