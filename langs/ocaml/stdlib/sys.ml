external _argument_count : unit -> int = "argument_count"
external _argument : int -> string = "argument"
external time : unit -> float = "seconds"
external opaque_identity : 'a -> 'a = "%opaque"

let argv = Array._init (_argument_count ()) _argument
let executable_name = _argument 0
let interactive = ref false
let os_type = "Unix"
let unix = true
let win32 = false
let cygwin = false
let big_endian = false
let word_size = 64
let int_size = 63
let max_array_length = (1 lsl 54) - 1
let max_string_length = (8 * max_array_length) - 1
let ocaml_version = "5.3.0"

type backend_type = Native | Bytecode | Other of string

let backend_type = Native
