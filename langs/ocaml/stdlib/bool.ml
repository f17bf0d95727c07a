type t = bool = false | true

external not : bool -> bool = "%not"
external ( && ) : bool -> bool -> bool = "%andalso"
external ( || ) : bool -> bool -> bool = "%orelse"
external equal : bool -> bool -> bool = "%equal"
external compare : bool -> bool -> int = "%compare"
external to_int : bool -> int = "%conv"
external to_float : bool -> float = "%conv"
external hash : bool -> int = "%hash"
external seeded_hash : int -> bool -> int = "%seeded_hash"
let to_string = string_of_bool
