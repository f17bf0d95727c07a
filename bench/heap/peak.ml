(* Prints the resident memory at a peak, and again once a tenth of the data is left.
   Usage: peak.ml collect|allocate MEGABYTES
   The first asks for a full collection. The second only goes on to make short-lived data. *)

type tree = Leaf | Node of tree * int * tree

let rec tree depth = if depth = 0 then Leaf else Node (tree (depth - 1), depth, tree (depth - 1))

let rec size = function Leaf -> 0 | Node (left, _, right) -> size left + 1 + size right

let report moment =
  let pages = In_channel.with_open_text "/proc/self/statm" input_line in
  let resident = int_of_string (List.nth (String.split_on_char ' ' pages) 1) in
  Printf.printf "%s: %d MiB\n" moment (resident / 256)

let () =
  (* A tree of depth 10 takes 32 KiB. *)
  let count = 32 * int_of_string Sys.argv.(2) in
  let trees = Array.init count (fun _ -> tree 10) in
  report "at the peak";
  Array.fill trees (count / 10) (count - (count / 10)) Leaf;
  if Sys.argv.(1) = "collect" then Gc.full_major ()
  else for _ = 1 to 30 * count do ignore (Sys.opaque_identity (tree 10)) done;
  report "with a tenth";
  Printf.printf "live: %d MiB\n" (32 * Array.fold_left (fun sum tree -> sum + size tree) 0 trees / (1 lsl 20))
