(* [nativeint] is another name for [int64]. *)

include Int64

let size = 64
let of_string s = match of_string_opt s with Some n -> n | None -> failwith "Nativeint.of_string"
