(* Stresses rank-2 fields and partial application: pipelines that are put together at run time. *)

type ('a, 'b) stage = { wrap : 'r. ('r -> 'b -> 'r) -> 'r -> 'a -> 'r }

let mapping f = { wrap = (fun step acc x -> step acc (f x)) }
let keeping test = { wrap = (fun step acc x -> if test x then step acc x else acc) }
let expanding f = { wrap = (fun step acc x -> List.fold_left step acc (f x)) }
let ( >> ) a b = { wrap = (fun step -> a.wrap (b.wrap step)) }

let without_repeats () =
  let last = ref min_int in
  keeping (fun x -> x <> !last && (last := x; true))

let stage_for = function
  | 0 -> mapping (fun x -> ((x * 7) + 3) land 1023)
  | 1 -> keeping (fun x -> x mod 5 <> 0)
  | 2 -> expanding (fun x -> [ x; x / 2 ])
  | 3 -> mapping (fun x -> x / 3) >> without_repeats ()
  | _ -> mapping float >> mapping (( *. ) 1.5) >> mapping truncate

let () =
  let input = Array.init 500 (fun i -> i * i mod 613) and sum = ref 0 in
  for round = 1 to int_of_string Sys.argv.(1) do
    let stages = List.init 6 (fun i -> stage_for (((round / (i + 1)) + i) mod 5)) in
    let pipeline = List.fold_left ( >> ) (mapping succ) stages in
    let digest = Array.fold_left (pipeline.wrap (fun h x -> ((h * 33) + x) land 0xFFFFFF)) !sum input in
    let mean = Array.fold_left (pipeline.wrap (fun mean x -> (mean *. 0.9) +. (float x *. 0.1))) 0. input in
    sum := digest + truncate mean
  done;
  Printf.printf "%d\n" !sum
