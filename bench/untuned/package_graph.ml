(* Plans the build of a package repository: finds dependency cycles, the critical path, and what a change rebuilds. *)

module Names = Set.Make (String)
module By_name = Map.Make (String)

type package = { name : string; needs : string list; build_seconds : int }

let repository rng count =
  let int = Random.State.int rng in
  let prefixes = [| "lib"; "net"; "text"; "data"; "test"; "web" |] in
  let name i = prefixes.(i mod Array.length prefixes) ^ "-" ^ string_of_int i in
  (* Packages mostly need older ones, and the oldest above all. Now and then one needs a newer, which may close a cycle. *)
  let dependency i =
    match int 20 with
    | 0 -> min (count - 1) (i + 1 + int 3)
    | 1 | 2 | 3 | 4 | 5 | 6 -> max 0 (i - 1 - int 4)
    | _ -> int (1 + int i)
  in
  let package i =
    let needs = if i = 0 then [] else List.init (1 + int 5) (fun _ -> name (dependency i)) in
    { name = name i; needs = List.sort_uniq String.compare needs; build_seconds = 5 + int 120 }
  in
  List.init count package |> List.map (fun p -> (p.name, p)) |> By_name.of_list

type mark = { index : int; mutable lowest : int; mutable on_stack : bool }

(* Tarjan's strongly connected components, each after those that it needs. *)
let components packages =
  let marks = Hashtbl.create 64 and stack = Stack.create () and found = ref [] in
  let rec visit name =
    let index = Hashtbl.length marks in
    let mark = { index; lowest = index; on_stack = true } in
    Hashtbl.add marks name mark;
    Stack.push name stack;
    List.iter
      (fun needed ->
        match Hashtbl.find_opt marks needed with
        | None -> mark.lowest <- min mark.lowest (visit needed).lowest
        | Some other -> if other.on_stack then mark.lowest <- min mark.lowest other.index)
      (By_name.find name packages).needs;
    if mark.lowest = mark.index then begin
      let rec pop members =
        let member = Stack.pop stack in
        (Hashtbl.find marks member).on_stack <- false;
        if member = name then member :: members else pop (member :: members)
      in
      found := pop [] :: !found
    end;
    mark
  in
  By_name.iter (fun name _ -> if not (Hashtbl.mem marks name) then ignore (visit name)) packages;
  List.rev !found

type plan = { finished_at : int; installs : Names.t }

(* With builders enough, a group starts as soon as all that it needs is built. A cycle is built as one group. *)
let plans packages groups =
  List.fold_left
    (fun plans group ->
      let members = List.map (fun name -> By_name.find name packages) group in
      let before = List.concat_map (fun p -> p.needs) members |> List.filter_map (fun n -> By_name.find_opt n plans) in
      let start = List.fold_left (fun latest plan -> max latest plan.finished_at) 0 before in
      let plan =
        { finished_at = List.fold_left (fun time p -> time + p.build_seconds) start members;
          installs = List.fold_left (fun all plan -> Names.union all plan.installs) (Names.of_list group) before }
      in
      List.fold_left (fun plans name -> By_name.add name plan plans) plans group)
    By_name.empty groups

let users_of packages =
  let users = Hashtbl.create 64 in
  By_name.iter (fun name p -> List.iter (fun needed -> Hashtbl.add users needed name) p.needs) packages;
  Hashtbl.find_all users

(* Everything to rebuild after a change, with its distance from the change. *)
let affected users changed =
  let distances = Hashtbl.create 16 and pending = Queue.create () in
  let reach distance name =
    if not (Hashtbl.mem distances name) then begin
      Hashtbl.replace distances name distance;
      Queue.add (name, distance) pending
    end
  in
  reach 0 changed;
  while not (Queue.is_empty pending) do
    let name, distance = Queue.take pending in
    List.iter (reach (distance + 1)) (users name)
  done;
  distances

let audit packages =
  let groups = components packages in
  let cycles = List.length (List.filter (fun group -> List.length group > 1) groups) in
  let plans = plans packages groups in
  let critical_path = By_name.fold (fun _ plan longest -> max longest plan.finished_at) plans 0 in
  let installs = By_name.fold (fun _ plan sum -> sum + Names.cardinal plan.installs) plans 0 in
  let users = users_of packages in
  let ripple =
    By_name.to_seq packages
    |> Seq.filter (fun (name, _) -> String.starts_with ~prefix:"net-1" name)
    |> Seq.map (fun (name, _) -> Hashtbl.fold (fun _ distance sum -> sum + distance) (affected users name) 0)
    |> Seq.fold_left ( + ) 0
  in
  cycles + critical_path + installs + ripple

let () =
  let repositories = int_of_string Sys.argv.(1) in
  let rng = Random.State.make [| 1972 |] in
  let checksum = ref 0 in
  for i = 0 to repositories - 1 do
    checksum := !checksum + audit (repository rng (200 * (1 + (i mod 6))))
  done;
  Printf.printf "%d\n" !checksum
