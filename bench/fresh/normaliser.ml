(* Stresses closures stored in data, and the collector: normalisation of lambda terms by evaluation. *)

type term = Var of int | Lam of term | App of term * term
type value = Function of (value -> value) | Free of int | Stuck of value * value

let apply f x = match f with Function body -> body x | _ -> Stuck (f, x)

let rec eval env = function
  | Var index -> List.nth env index
  | Lam body -> Function (fun x -> eval (x :: env) body)
  | App (f, x) -> let f = eval env f in apply f (eval env x)

let rec quote depth = function
  | Function body -> Lam (quote (depth + 1) (body (Free depth)))
  | Free level -> Var (depth - level - 1)
  | Stuck (f, x) -> App (quote depth f, quote depth x)

let rec fingerprint h = function
  | Var index -> ((h * 33) + index) land 0xFFFFFF
  | Lam body -> fingerprint (h + 1) body
  | App (f, x) -> fingerprint (fingerprint (h + 2) f) x

let call f args = List.fold_left (fun f x -> App (f, x)) f args
let rec lams n body = if n = 0 then body else Lam (lams (n - 1) body)

let numeral n =
  let rec applications n = if n = 0 then Var 0 else App (Var 1, applications (n - 1)) in
  lams 2 (applications n)

let times = lams 3 (App (Var 2, App (Var 1, Var 0)))
let predecessor = lams 3 (call (Var 2) [ lams 2 (App (Var 0, App (Var 1, Var 3))); Lam (Var 1); Lam (Var 0) ])
let minus = lams 2 (call (Var 0) [ predecessor; Var 1 ])
let full_tree = lams 3 (call (Var 2) [ Lam (call (Var 2) [ Var 0; Var 0 ]); Var 0 ])

let () =
  let sum = ref 0 in
  for round = 1 to int_of_string Sys.argv.(1) do
    let product = call times [ numeral (10 + (round mod 7)); numeral 12 ] in
    let terms = [ call minus [ product; numeral (20 + (round mod 11)) ]; App (full_tree, numeral (9 + (round mod 3))) ] in
    List.iter (fun term -> sum := fingerprint !sum (quote 0 (eval [] term))) terms
  done;
  Printf.printf "%d\n" !sum
