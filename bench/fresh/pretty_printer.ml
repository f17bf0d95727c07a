(* Stresses continuations and backtracking: documents as closures that try a line before breaking it. *)

type cursor = { column : int; lines : int; digest : int }
type layout = { indent : int; flat : bool; width : int }

exception Too_wide

let put layout c size code next =
  if layout.flat && c.column + size > layout.width then raise Too_wide
  else next { c with column = c.column + size; digest = ((c.digest * 33) + code) land 0xFFFFFF }

let text s = let code = Char.code s.[0] in fun layout c next -> put layout c (String.length s) code next
let ( ^^ ) a b layout c next = a layout c (fun c -> b layout c next)
let nest by doc layout = doc { layout with indent = layout.indent + by }

let line layout c next =
  if layout.flat then put layout c 1 32 next else next { c with column = layout.indent; lines = c.lines + 1 }

let group doc layout c next =
  if layout.flat then doc layout c next
  else match doc { layout with flat = true } c Fun.id with c -> next c | exception Too_wide -> doc layout c next

type tree = Tree of string * tree list

let rec show (Tree (name, children)) =
  match List.map show children with
  | [] -> text name
  | first :: rest ->
      let items = List.fold_left (fun all item -> all ^^ text "," ^^ line ^^ item) first rest in
      group (text name ^^ text "[" ^^ nest 2 (line ^^ items) ^^ text "]")

let rec invent depth seed =
  let child i = invent (depth - 1) (((seed * 57) + (i * 101)) mod 977) in
  Tree (string_of_int seed, if depth = 0 then [] else List.init (1 + (seed mod 4)) child)

let () =
  let doc = show (invent 7 3) and sum = ref 0 in
  for round = 1 to int_of_string Sys.argv.(1) do
    let layout = { indent = 0; flat = false; width = 30 + (round mod 70) } in
    let last = doc layout { column = 0; lines = 0; digest = !sum } Fun.id in
    sum := last.digest + last.lines
  done;
  Printf.printf "%d\n" !sum
