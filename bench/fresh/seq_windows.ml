(* Stresses pipelines of Seq and Array: nested generators, sliding windows and running totals. *)

let combine h x = ((h * 33) lxor x) land 0xFFFFFF
let between low high = Seq.init (max 0 (high - low + 1)) (fun i -> low + i)

let near_triples limit slack =
  between 1 limit
  |> Seq.flat_map (fun c ->
         between 1 c |> Seq.flat_map (fun b -> between (c - b + 1) b |> Seq.map (fun a -> (a, b, c))))
  |> Seq.filter (fun (a, b, c) -> abs ((a * a) + (b * b) - (c * c)) <= slack)
  |> Seq.fold_left (fun h (a, b, c) -> combine h (a + b + c)) 0

let readings seed = Seq.iterate (fun x -> ((x * 1103) + 12345) land 0xFFFF) seed

let peaks seed =
  let samples = readings seed |> Seq.map (fun x -> x lsr 6) |> Seq.take 2000 |> Array.of_seq in
  let totals = Array.to_seq samples |> Seq.scan ( + ) 0 in
  Seq.map2 ( - ) (Seq.drop 8 totals) totals
  |> Seq.mapi (fun i window -> (i, window / 8))
  |> Seq.filter_map (fun (i, mean) -> if samples.(i) > mean + 100 then Some (samples.(i) - mean) else None)
  |> Seq.fold_left combine 0

let () =
  let sum = ref 0 in
  for round = 1 to int_of_string Sys.argv.(1) do
    sum := combine (combine !sum (near_triples (36 + (round mod 5)) (round mod 7))) (peaks round)
  done;
  Printf.printf "%d\n" !sum
