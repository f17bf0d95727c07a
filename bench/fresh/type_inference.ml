(* Stresses mutable graphs, string keys and exceptions: inference of simple types for generated terms. *)

module Scope = Map.Make (String)

type ty = Int | Arrow of ty * ty | Unknown of ty option ref
type term = Number | Name of string | Lambda of string * term | Apply of term * term

exception Mismatch

let rec resolve = function Unknown { contents = Some ty } -> resolve ty | ty -> ty

let rec occurs cell ty =
  match resolve ty with Int -> false | Arrow (a, b) -> occurs cell a || occurs cell b | Unknown other -> other == cell

let rec unify a b =
  match (resolve a, resolve b) with
  | Int, Int -> ()
  | Arrow (a, b), Arrow (c, d) -> unify a c; unify b d
  | Unknown x, Unknown y when x == y -> ()
  | Unknown cell, ty | ty, Unknown cell -> if occurs cell ty then raise Mismatch else cell := Some ty
  | _ -> raise Mismatch

let rec infer errors scope = function
  | Number -> Int
  | Name name -> ( try Scope.find name scope with Not_found -> Unknown (ref None))
  | Lambda (name, body) ->
      let param = Unknown (ref None) in
      Arrow (param, infer errors (Scope.add name param scope) body)
  | Apply (f, x) ->
      let f = infer errors scope f in
      let result = Unknown (ref None) in
      let wanted = Arrow (infer errors scope x, result) in
      (try unify f wanted with Mismatch -> incr errors);
      result

let rec invent depth seed =
  let part i = invent (depth - 1) (((seed * 211) + (i * 1013) + 5) mod 4999) and name = "v" ^ string_of_int (seed mod 9) in
  if depth = 0 then if seed mod 7 = 0 then Number else Name name
  else if seed mod 5 < 2 then Lambda (name, part 1)
  else Apply (part 1, part 2)

let () =
  let terms = Array.init 6 (invent 13) and errors = ref 0 in
  for round = 1 to int_of_string Sys.argv.(1) do ignore (infer errors Scope.empty terms.(round mod 6)) done;
  Printf.printf "%d\n" !errors
