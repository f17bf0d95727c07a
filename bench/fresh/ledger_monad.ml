(* Stresses a monad of state and failure, written with binding operators: transactions that roll back. *)

type ledger = { cash : int; savings : int; fees : int }
type problem = Overdrawn of int | Refused
type 'a action = Action of (ledger -> ('a * ledger, problem) result)

let run (Action f) ledger = f ledger
let return x = Action (fun ledger -> Ok (x, ledger))
let fail problem = Action (fun _ -> Error problem)
let inspect f = Action (fun ledger -> Ok (f ledger, ledger))
let change f = Action (fun ledger -> Ok ((), f ledger))

let ( let* ) action next =
  Action (fun ledger -> match run action ledger with Ok (x, ledger) -> run (next x) ledger | Error e -> Error e)

let recover action handler =
  Action (fun ledger -> match run action ledger with Error e -> run (handler e) ledger | ok -> ok)

let require condition problem = if condition then return () else fail problem

let withdraw amount =
  let* cash = inspect (fun l -> l.cash) in
  let* () = require (cash >= amount) (Overdrawn (amount - cash)) in
  change (fun l -> { l with cash = cash - amount })

type order = Deposit of int | Pay of int | Save of int | Batch of order list

let rec perform = function
  | Deposit amount ->
      let* () = require (amount mod 13 <> 0) Refused in
      let* () = change (fun l -> { l with cash = l.cash + amount }) in
      return 1
  | Pay amount -> let* () = withdraw amount in return 1
  | Save percent ->
      let* amount = inspect (fun l -> l.cash * percent / 100) in
      let* () = withdraw amount in
      let* () = change (fun l -> { l with savings = (l.savings + amount) land 0xFFFFF }) in
      return 1
  | Batch orders ->
      recover (perform_all 0 orders) (fun problem ->
          let fee = match problem with Overdrawn short -> 1 + (short / 10) | Refused -> 2 in
          let* () = change (fun l -> { l with fees = (l.fees + fee) land 0xFFFFF }) in
          return 0)

and perform_all count = function
  | [] -> return count
  | order :: rest -> let* n = perform order in perform_all (count + n) rest

let rec invent depth seed =
  let next i = ((seed * 421) + (i * 1663) + 17) mod 7875 in
  if depth > 0 then Batch (List.init (3 + (seed mod 4)) (fun i -> invent (depth - 1) (next i)))
  else match seed mod 5 with 0 | 1 -> Deposit (seed mod 300) | 2 | 3 -> Pay (seed mod 280) | _ -> Save (seed mod 30)

let () =
  let days = Array.init 10 (invent 5) and sum = ref 0 in
  for day = 1 to int_of_string Sys.argv.(1) do
    match run (perform days.(day mod 10)) { cash = day mod 500; savings = 0; fees = 0 } with
    | Ok (count, l) -> sum := ((!sum * 33) + count + l.cash + l.savings + l.fees) land 0xFFFFFF
    | Error _ -> failwith "a batch cannot fail"
  done;
  Printf.printf "%d\n" !sum
