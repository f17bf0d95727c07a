(* Stresses closures in a generic heap, and old objects that point to young ones: a bank of queues. *)

type 'a heap = Empty | Heap of 'a * 'a heap list

let meld before a b =
  match (a, b) with
  | Empty, h | h, Empty -> h
  | Heap (x, xs), Heap (y, ys) -> if before x y then Heap (x, b :: xs) else Heap (y, a :: ys)

let rec pair_up before = function
  | [] -> Empty
  | [ h ] -> h
  | a :: b :: rest -> meld before (meld before a b) (pair_up before rest)

type event = { time : float; action : float -> unit }
type desk = { mutable busy : bool; waiting : (float -> unit) Queue.t }

let sooner a b = a.time < b.time
let agenda = ref Empty
let at time action = agenda := meld sooner (Heap ({ time; action }, [])) !agenda
let seed = ref 1
let random () = seed := ((!seed * 1103515245) + 12345) land 0x3FFFFFFF; float !seed /. 1073741824.

let visit desk now leave =
  let serve start =
    desk.busy <- true;
    at (start +. random ()) (fun finish ->
        (match Queue.take_opt desk.waiting with Some next -> next finish | None -> desk.busy <- false);
        leave finish)
  in
  if desk.busy then Queue.add serve desk.waiting else serve now

let () =
  let desks = Array.init 500 (fun _ -> { busy = false; waiting = Queue.create () }) and total = ref 0. in
  let rec customer errands now =
    if errands = 0 then total := !total +. now
    else visit desks.(truncate (random () *. 500.)) now (customer (errands - 1))
  in
  for _ = 1 to 1000 do at (random ()) (customer (int_of_string Sys.argv.(1))) done;
  let rec run () =
    match !agenda with
    | Empty -> ()
    | Heap (event, rest) -> agenda := pair_up sooner rest; event.action event.time; run ()
  in
  run ();
  Printf.printf "%.3f\n" !total
