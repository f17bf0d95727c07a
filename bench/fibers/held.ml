(* Holds many computations that are each suspended near their start, and then finishes them. *)

open Effect.Shallow

type _ Effect.t += Pause : int Effect.t
type step = Done of int | Paused of (int, int) continuation

let step k reply =
  continue_with k reply
    { retc = (fun n -> Done n);
      exnc = raise;
      effc = (fun (type a) (e : a Effect.t) -> match e with Pause -> Some (fun (k : (a, _) continuation) -> Paused k) | _ -> None) }

let () =
  let held = Array.init (int_of_string Sys.argv.(1)) (fun i -> step (fiber (fun n -> n + Effect.perform Pause)) i) in
  let finish sum = function Paused k -> (match step k 1 with Done n -> sum + n | Paused _ -> sum) | Done _ -> sum in
  Printf.printf "%d\n" (Array.fold_left finish 0 held)
