(* A compiler's back end: lowers statements to three-address code, finds live variables and colours them with registers. *)

module Vars = Set.Make (Int)
module By_var = Map.Make (Int)

type operator = Add | Sub | Mul
type expr = Const of int | Var of int | Apply of operator * expr * expr
type statement = Assign of int * expr | If of expr * statement list * statement list | While of expr * statement list
type operand = Immediate of int | Temp of int

type instruction =
  | Move of int * operand
  | Compute of int * operator * operand * operand
  | Label of string
  | Jump of string
  | Jump_if_zero of operand * string

let variables = 12

let random_function rng =
  let int = Random.State.int rng in
  let rec expr depth =
    if depth = 0 || int 4 = 0 then if int 3 = 0 then Const (int 5) else Var (int variables)
    else
      let operator = [| Add; Sub; Mul |].(int 3) in
      let left = expr (depth - 1) in
      Apply (operator, left, expr (depth - 1))
  in
  let rec block depth = List.init (2 + int 4) (fun _ -> statement depth)
  and statement depth =
    let e = expr 3 in
    match int 6 with
    | 0 when depth > 0 -> While (e, block (depth - 1))
    | 1 when depth > 0 ->
        let yes = block (depth - 1) in
        If (e, yes, block (depth - 1))
    | _ -> Assign (int variables, e)
  in
  block 3

let rec simplify = function
  | (Const _ | Var _) as e -> e
  | Apply (operator, left, right) -> (
      match (operator, simplify left, simplify right) with
      | Add, Const a, Const b -> Const (a + b)
      | Mul, Const a, Const b -> Const (a * b)
      | Mul, Const 0, _ | Mul, _, Const 0 -> Const 0
      | Add, Const 0, e | (Add | Sub), e, Const 0 | Mul, Const 1, e | Mul, e, Const 1 -> e
      | Sub, a, b when a = b -> Const 0
      | _, a, b -> Apply (operator, a, b))

let lower body =
  let code = ref [] and counter = ref variables in
  let emit instruction = code := instruction :: !code in
  let fresh () = incr counter; !counter in
  let label hint = Printf.sprintf "%s_%d" hint (fresh ()) in
  let rec operand = function
    | Const n -> Immediate n
    | Var v -> Temp v
    | Apply (operator, left, right) ->
        let a = operand left in
        let b = operand right in
        let result = fresh () in
        emit (Compute (result, operator, a, b));
        Temp result
  in
  let rec statement = function
    | Assign (v, e) -> emit (Move (v, operand (simplify e)))
    | If (test, yes, no) ->
        let otherwise = label "else" in
        let finish = label "end" in
        emit (Jump_if_zero (operand (simplify test), otherwise));
        List.iter statement yes;
        List.iter emit [ Jump finish; Label otherwise ];
        List.iter statement no;
        emit (Label finish)
    | While (test, body) ->
        let top = label "loop" in
        let finish = label "done" in
        emit (Label top);
        emit (Jump_if_zero (operand (simplify test), finish));
        List.iter statement body;
        List.iter emit [ Jump top; Label finish ]
  in
  List.iter statement body;
  Array.of_list (List.rev !code)

let defines = function Move (v, _) | Compute (v, _, _, _) -> Some v | Label _ | Jump _ | Jump_if_zero _ -> None

let uses instruction =
  (match instruction with Move (_, a) | Jump_if_zero (a, _) -> [ a ] | Compute (_, _, a, b) -> [ a; b ] | _ -> [])
  |> List.filter_map (function Temp v -> Some v | Immediate _ -> None)
  |> Vars.of_list

(* The variables that are live after each instruction. The function returns variable 0. *)
let liveness code =
  let n = Array.length code and labels = Hashtbl.create 16 in
  Array.iteri (fun i -> function Label name -> Hashtbl.replace labels name i | _ -> ()) code;
  let successors i =
    match code.(i) with
    | Jump name -> [ Hashtbl.find labels name ]
    | Jump_if_zero (_, name) -> [ i + 1; Hashtbl.find labels name ]
    | _ -> [ i + 1 ]
  in
  let live_in = Array.init (n + 1) (fun i -> if i = n then Vars.singleton 0 else Vars.empty) in
  let live_out i = List.fold_left (fun live j -> Vars.union live live_in.(j)) Vars.empty (successors i) in
  let changed = ref true in
  while !changed do
    changed := false;
    for i = n - 1 downto 0 do
      let surviving = match defines code.(i) with Some v -> Vars.remove v (live_out i) | None -> live_out i in
      let live = Vars.union (uses code.(i)) surviving in
      if not (Vars.equal live live_in.(i)) then begin
        live_in.(i) <- live;
        changed := true
      end
    done
  done;
  Array.init n live_out

let interference code =
  let link a b = By_var.update a (fun others -> Some (Vars.add b (Option.value others ~default:Vars.empty))) in
  let add_conflicts graph (instruction, live) =
    match defines instruction with
    | Some v -> Vars.fold (fun w graph -> graph |> link v w |> link w v) (Vars.remove v live) graph
    | None -> graph
  in
  Array.fold_left add_conflicts By_var.empty (Array.combine code (liveness code))

type location = Register of string | Spilled

(* Greedy colouring, the variables with the most conflicts first. *)
let allocate graph =
  let registers = [ "rax"; "rbx"; "rcx"; "rdx"; "rsi"; "rdi"; "r8"; "r9"; "r10"; "r11"; "r12"; "r13" ] in
  By_var.bindings graph
  |> List.stable_sort (fun (_, a) (_, b) -> compare (Vars.cardinal b) (Vars.cardinal a))
  |> List.fold_left
       (fun homes (v, others) ->
         let taken = List.filter_map (fun w -> By_var.find_opt w homes) (Vars.elements others) in
         let free = List.find_opt (fun r -> not (List.mem (Register r) taken)) registers in
         By_var.add v (match free with Some r -> Register r | None -> Spilled) homes)
       By_var.empty

let () =
  let rng = Random.State.make [| 1981 |] and checksum = ref 0 in
  for _ = 1 to int_of_string Sys.argv.(1) do
    random_function rng |> lower |> interference |> allocate
    |> By_var.iter (fun v home -> checksum := ((!checksum * 31) + v + Hashtbl.hash home) land 0xFFFFFF)
  done;
  Printf.printf "%d\n" !checksum
