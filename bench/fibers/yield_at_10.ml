(* Yields in a loop from 10 frames down, to a consumer that keeps each continuation. *)

type _ Effect.t += Yield : int -> unit Effect.t
type step = Done of int | More of int * (unit, step) Effect.Deep.continuation

let rec descend depth count =
  if depth = 0 then (for i = 1 to count do Effect.perform (Yield i) done; 0)
  else (descend (depth - 1) count * 3 + depth) land 0xFFFF

let rec drain sum = function Done n -> sum + n | More (item, k) -> drain (sum + item) (Effect.Deep.continue k ())

let () =
  let first = match descend 10 (int_of_string Sys.argv.(1)) with n -> Done n | effect Yield item, k -> More (item, k) in
  Printf.printf "%d\n" (drain 0 first)
