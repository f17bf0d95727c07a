(* A budget sheet with formulas: parses each cell, tracks who depends on it, and recalculates after every edit. *)

type address = { column : int; row : int }

type formula =
  | Number of float
  | Cell of address
  | Binary of char * formula * formula
  | Aggregate of string * address * address

exception Bad_formula of string

module Addresses = Set.Make (struct
  type t = address

  let compare = compare
end)

let parse text =
  let pos = ref 0 in
  let peek () = if !pos < String.length text then Some text.[!pos] else None in
  let expect c = if peek () = Some c then incr pos else raise (Bad_formula text) in
  let take_while test =
    let start = !pos in
    while Option.fold ~none:false ~some:test (peek ()) do incr pos done;
    String.sub text start (!pos - start)
  in
  let letters () = take_while (fun c -> c >= 'A' && c <= 'Z') in
  let digits () = take_while (fun c -> (c >= '0' && c <= '9') || c = '.') in
  let address name = { column = Char.code name.[0] - Char.code 'A'; row = int_of_string (digits ()) } in
  let rec chain operators operand left =
    match peek () with
    | Some op when List.mem op operators ->
        incr pos;
        chain operators operand (Binary (op, left, operand ()))
    | _ -> left
  in
  let rec sum () = chain [ '+'; '-' ] product (product ())
  and product () = chain [ '*'; '/' ] atom (atom ())
  and atom () =
    match peek () with
    | Some '0' .. '9' -> Number (float_of_string (digits ()))
    | Some '(' ->
        expect '(';
        let inner = sum () in
        expect ')';
        inner
    | Some 'A' .. 'Z' ->
        let name = letters () in
        if peek () <> Some '(' then Cell (address name)
        else begin
          expect '(';
          let first = address (letters ()) in
          expect ':';
          let last = address (letters ()) in
          expect ')';
          Aggregate (name, first, last)
        end
    | _ -> raise (Bad_formula text)
  in
  sum ()

let range first last =
  Seq.init (last.row - first.row + 1) (( + ) first.row)
  |> Seq.flat_map (fun row -> Seq.init (last.column - first.column + 1) (fun i -> { column = first.column + i; row }))

let rec references = function
  | Number _ -> Addresses.empty
  | Cell address -> Addresses.singleton address
  | Binary (_, left, right) -> Addresses.union (references left) (references right)
  | Aggregate (_, first, last) -> Addresses.of_seq (range first last)

type cell = { mutable formula : formula; mutable cached : float option; mutable readers : Addresses.t }

let cell_at sheet address =
  match Hashtbl.find_opt sheet address with
  | Some cell -> cell
  | None ->
      let cell = { formula = Number 0.; cached = None; readers = Addresses.empty } in
      Hashtbl.add sheet address cell;
      cell

let rec value sheet address =
  let cell = cell_at sheet address in
  match cell.cached with
  | Some v -> v
  | None ->
      let v = evaluate sheet cell.formula in
      cell.cached <- Some v;
      v

and evaluate sheet = function
  | Number v -> v
  | Cell address -> value sheet address
  | Binary (op, left, right) -> (
      let a = evaluate sheet left and b = evaluate sheet right in
      match op with '+' -> a +. b | '-' -> a -. b | '*' -> a *. b | _ -> if b = 0. then 0. else a /. b)
  | Aggregate (name, first, last) -> (
      let values = List.of_seq (Seq.map (value sheet) (range first last)) in
      match name with
      | "SUM" -> List.fold_left ( +. ) 0. values
      | "MAX" -> List.fold_left max neg_infinity values
      | "AVERAGE" -> List.fold_left ( +. ) 0. values /. float (List.length values)
      | _ -> raise (Bad_formula name))

let rec invalidate sheet address =
  let cell = cell_at sheet address in
  if cell.cached <> None then begin
    cell.cached <- None;
    Addresses.iter (invalidate sheet) cell.readers
  end

let set sheet address text =
  let cell = cell_at sheet address in
  let update_sources change =
    references cell.formula
    |> Addresses.iter (fun source ->
           let source = cell_at sheet source in
           source.readers <- change address source.readers)
  in
  update_sources Addresses.remove;
  cell.formula <- parse text;
  update_sources Addresses.add;
  invalidate sheet address

let () =
  let edits = int_of_string Sys.argv.(1) and rows = 60 in
  let rng = Random.State.make [| 1979 |] in
  let sheet = Hashtbl.create 64 in
  let amount () = Printf.sprintf "%.2f" (Random.State.float rng 100.) in
  for row = 1 to rows do
    List.iteri
      (fun column text -> set sheet { column; row } text)
      [ amount (); amount ();
        Printf.sprintf "A%d*B%d*(1+0.2)" row row;
        Printf.sprintf "D%d*1.001+C%d" (row - 1) row;
        Printf.sprintf "AVERAGE(C%d:C%d)" (max 1 (row - 6)) row;
        Printf.sprintf "(C%d-E%d)/MAX(A%d:B%d)" row row row row ]
  done;
  let summary = { column = 6; row = 1 } in
  set sheet summary (Printf.sprintf "D%d/1000+SUM(F1:F%d)" rows rows);
  let total = ref 0. in
  for _ = 1 to edits do
    let column = Random.State.int rng 2 in
    let row = 1 + Random.State.int rng rows in
    set sheet { column; row } (amount ());
    total := !total +. value sheet summary
  done;
  Printf.printf "%.2f\n" !total
