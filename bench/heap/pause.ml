(* Prints the longest pause, in CPU time, while a large heap is built and then replaced piece by piece.
   Usage: pause.ml lists|trees|records|shuffled MEGABYTES *)

type tree = Leaf | Node of tree * int * tree
type record = { mutable id : int; weight : float; name : string; mutable peer : record option }

let megabytes = int_of_string Sys.argv.(2)
let seed = ref 1

let random bound =
  seed := !seed * 48271 mod 2147483647;
  !seed mod bound

let longest = ref 0.
let last = ref (Sys.time ())

let tick () =
  let now = Sys.time () in
  longest := Float.max !longest (now -. !last);
  last := now

(* Keeps [count] pieces, and replaces twice as many at random. The clock is read once in [period]. *)
let churn count period make =
  let pieces = Array.make count (make 0) in
  last := Sys.time ();
  for i = 0 to (3 * count) - 1 do
    pieces.(if i < count then i else random count) <- make i;
    if i mod period = 0 then tick ()
  done

let rec tree depth = if depth = 0 then Leaf else Node (tree (depth - 1), depth, tree (depth - 1))
let record id = { id; weight = float_of_int id; name = "record"; peer = None }

let () =
  (* A piece takes about 32 KB, but for a lone record. *)
  (match Sys.argv.(1) with
  | "lists" -> churn (32 * megabytes) 1 (fun i -> List.init 1300 (fun j -> i + j))
  | "trees" -> churn (32 * megabytes) 1 (fun _ -> tree 10)
  | "records" -> churn (32 * megabytes) 1 (fun _ -> Array.init 650 record)
  | _ -> churn (20_000 * megabytes) 1000 record);
  Printf.printf "pause=%.0f ms\n" (!longest *. 1e3)
