(* [nativeint] is another name for [int64]. *)

include Int64

let size = 64
let of_string s = match of_string_opt s with Some n -> n | None -> failwith "Nativeint.of_string"

(* A [nativeint] that fits in 32 bits has the hash of that [int32]. *)
let seeded_hash seed n = Int32.seeded_hash seed (to_int32 (logxor n (logxor (shift_right n 32) (shift_right n 63))))
let hash n = seeded_hash 0 n
