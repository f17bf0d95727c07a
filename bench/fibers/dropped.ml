(* Makes continuations, keeps each until the next, and never resumes one. *)

type _ Effect.t += Pause : unit Effect.t

let last : (unit, int) Effect.Deep.continuation option ref = ref None

let () =
  let sum = ref 0 in
  for i = 1 to int_of_string Sys.argv.(1) do
    sum := !sum + (try Effect.perform Pause; i with effect Pause, k -> last := Some k; 1)
  done;
  Printf.printf "%d\n" (if Option.is_some !last then !sum else 0)
