(* Reads orders from CSV with quoted fields, groups them by region, month and product, and lays out a report. *)

module By_name = Map.Make (String)
module Names = Set.Make (String)

type date = { year : int; month : int; day : int }
type order = { date : date; customer : string; region : string; product : string; quantity : int; price : float }

let regions = [| "North"; "South"; "East"; "West"; "Overseas" |]
let products = [| "Kettle"; "Lamp, brass"; "Shelf 24\""; "Teapot"; "Rug, wool"; "Clock"; "Mirror"; "Stool" |]

let quote field =
  if String.exists (fun c -> c = ',' || c = '"') field then
    "\"" ^ String.concat "\"\"" (String.split_on_char '"' field) ^ "\""
  else field

let export rng count =
  let int = Random.State.int rng in
  let pick choices = choices.(int (Array.length choices)) in
  let out = Buffer.create 4096 in
  Buffer.add_string out "date,customer,region,product,quantity,price\n";
  for _ = 1 to count do
    let month = 1 + int 12 in
    let date = Printf.sprintf "2024-%02d-%02d" month (1 + int 28) in
    let customer = Printf.sprintf "Shop %d, Ltd" (int 150) in
    let region = pick regions in
    let product = pick products in
    let quantity = if int 50 = 0 then "n/a" else string_of_int (1 + int 20) in
    let price = Printf.sprintf "%.2f" (5. +. Random.State.float rng 95.) in
    Buffer.add_string out (String.concat "," (List.map quote [ date; customer; region; product; quantity; price ]));
    Buffer.add_char out '\n'
  done;
  Buffer.contents out

let read_csv text =
  let field = Buffer.create 32 in
  let finish fields =
    let contents = Buffer.contents field in
    Buffer.clear field;
    contents :: fields
  in
  let rec plain i fields rows =
    if i = String.length text then List.rev rows
    else
      match text.[i] with
      | ',' -> plain (i + 1) (finish fields) rows
      | '\n' -> plain (i + 1) [] (List.rev (finish fields) :: rows)
      | '"' -> quoted (i + 1) fields rows
      | c ->
          Buffer.add_char field c;
          plain (i + 1) fields rows
  and quoted i fields rows =
    match text.[i] with
    | '"' when text.[i + 1] = '"' ->
        Buffer.add_char field '"';
        quoted (i + 2) fields rows
    | '"' -> plain (i + 1) fields rows
    | c ->
        Buffer.add_char field c;
        quoted (i + 1) fields rows
  in
  plain 0 [] []

let order_of_row header row =
  let ( let* ) = Result.bind in
  let fields = List.combine header row in
  let column name convert = Option.to_result ~none:name (Option.bind (List.assoc_opt name fields) convert) in
  let date_of_string text =
    match List.map int_of_string_opt (String.split_on_char '-' text) with
    | [ Some year; Some month; Some day ] -> Some { year; month; day }
    | _ -> None
  in
  let* date = column "date" date_of_string in
  let* customer = column "customer" Option.some in
  let* region = column "region" Option.some in
  let* product = column "product" Option.some in
  let* quantity = column "quantity" int_of_string_opt in
  let* price = column "price" float_of_string_opt in
  Ok { date; customer; region; product; quantity; price }

let amount order = float order.quantity *. order.price
let revenue orders = List.fold_left (fun sum order -> sum +. amount order) 0. orders
let group_by key orders = List.fold_left (fun groups o -> By_name.add_to_list (key o) o groups) By_name.empty orders

let median orders =
  let sorted = List.sort Float.compare (List.map amount orders) in
  List.nth sorted (List.length sorted / 2)

let best_products orders =
  group_by (fun o -> o.product) orders
  |> By_name.map revenue |> By_name.bindings
  |> List.sort (fun (_, a) (_, b) -> compare b a)
  |> List.filteri (fun rank _ -> rank < 3)
  |> List.map fst

let report csv =
  let header, rows = match read_csv csv with header :: rows -> (header, rows) | [] -> failwith "empty file" in
  let orders, rejected =
    List.partition_map (fun row -> Result.fold ~ok:Either.left ~error:Either.right (order_of_row header row)) rows
  in
  let out = Buffer.create 4096 in
  group_by (fun o -> o.region) orders
  |> By_name.iter (fun region orders ->
         Printf.bprintf out "%s (best: %s)\n" (String.uppercase_ascii region) (String.concat "; " (best_products orders));
         group_by (fun o -> Printf.sprintf "%d-%02d" o.date.year o.date.month) orders
         |> By_name.iter (fun month orders ->
                let customers = Names.of_list (List.map (fun o -> o.customer) orders) in
                Printf.bprintf out "  %-8s %4d %12.2f %9.2f\n" month (Names.cardinal customers) (revenue orders)
                  (median orders)));
  Printf.bprintf out "total %.2f, %d rows rejected\n" (revenue orders) (List.length rejected);
  Buffer.contents out

let () =
  let size = int_of_string Sys.argv.(1) in
  let rng = Random.State.make [| 4180 |] in
  let checksum = ref 0 in
  for _ = 1 to size do
    let text = report (export rng 600) in
    checksum := String.fold_left (fun sum c -> ((sum * 31) + Char.code c) land 0xFFFFFF) !checksum text
  done;
  Printf.printf "%d\n" !checksum
