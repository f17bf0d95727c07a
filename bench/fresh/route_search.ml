(* Stresses generic containers: one shortest-path search over Set, Map and Hashtbl, at two types of node. *)

module Search (Node : Set.OrderedType) = struct
  module Frontier = Set.Make (struct
    type t = int * Node.t
    let compare (a, x) (b, y) = if a <> b then Int.compare a b else Node.compare x y
  end)

  module Costs = Map.Make (Node)

  let costs_from start edges =
    let rec explore frontier costs =
      match Frontier.min_elt_opt frontier with
      | None -> costs
      | Some ((cost, node) as nearest) ->
          let relax (frontier, costs) (next, step) =
            match Costs.find_opt next costs with
            | Some known when known <= cost + step -> (frontier, costs)
            | _ -> (Frontier.add (cost + step, next) frontier, Costs.add next (cost + step) costs)
          in
          let frontier, costs = List.fold_left relax (Frontier.remove nearest frontier, costs) (edges node) in
          explore frontier costs
    in
    explore (Frontier.singleton (0, start)) (Costs.singleton start 0)

  (* Depends on how many nodes lie at each cost, and not on the order of the table. *)
  let profile start edges =
    let counts = Hashtbl.create 16 in
    let count _ cost = Hashtbl.replace counts cost (1 + Option.value (Hashtbl.find_opt counts cost) ~default:0) in
    Costs.iter count (costs_from start edges);
    Hashtbl.fold (fun cost nodes sum -> sum + (cost * nodes * nodes)) counts 0
end

module Grid = Search (struct type t = int * int let compare = compare end)
module Ring = Search (Int)

let grid_edges seed (x, y) =
  [ (x + 1, y); (x - 1, y); (x, y + 1); (x, y - 1) ]
  |> List.filter (fun (x, y) -> x >= 0 && y >= 0 && x < 24 && y < 24)
  |> List.map (fun (x, y) -> ((x, y), 1 + (((x * x) + (7 * y) + seed) mod 9)))

let ring_edges seed n = [ ((n + 1) mod 1021, 5); (((2 * n) + seed) mod 1021, 3); (n * n mod 1021, 2) ]

let () =
  let sum = ref 0 in
  for seed = 1 to int_of_string Sys.argv.(1) do
    let both = Grid.profile (seed mod 24, 0) (grid_edges seed) + Ring.profile 1 (ring_edges seed) in
    sum := ((!sum * 33) + both) land 0xFFFFFF
  done;
  Printf.printf "%d\n" !sum
