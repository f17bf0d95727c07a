(* Simulates days at a walk-in clinic, event by event: patients queue at stations, and urgent ones go first. *)

module Agenda = struct
  (* A pairing heap, ordered by time. *)
  type 'a t = Empty | Node of float * 'a * 'a t list

  let merge a b =
    match (a, b) with
    | Empty, heap | heap, Empty -> heap
    | Node (ta, x, xs), Node (tb, y, ys) -> if ta <= tb then Node (ta, x, b :: xs) else Node (tb, y, a :: ys)

  let add time event agenda = merge (Node (time, event, [])) agenda
  let rec merge_pairs = function [] -> Empty | [ a ] -> a | a :: b :: rest -> merge (merge a b) (merge_pairs rest)
  let pop = function Empty -> None | Node (time, event, rest) -> Some (time, event, merge_pairs rest)
end

type severity = Urgent | Routine
type place = Reception | Nurse | Doctor | Laboratory | Pharmacy
type patient = { severity : severity; arrived : float; mutable visited : place list }

type station = {
  place : place;
  mean_minutes : float;
  mutable free_staff : int;
  mutable busy_minutes : float;
  urgent : patient Queue.t;
  routine : patient Queue.t;
}

type event = Arrival | Served of station * patient

type clinic = {
  rng : Random.State.t;
  stations : (place * station) list;
  mutable now : float;
  mutable agenda : event Agenda.t;
  mutable stays : (severity * float) list;
}

let closing_time = 720.

let open_clinic rng ~doctors =
  let station place free_staff mean_minutes =
    (place, { place; mean_minutes; free_staff; busy_minutes = 0.; urgent = Queue.create (); routine = Queue.create () })
  in
  let stations =
    [ station Reception 2 3.; station Nurse 4 7.; station Doctor doctors 11.; station Laboratory 3 15.;
      station Pharmacy 2 4. ]
  in
  { rng; stations; now = 0.; agenda = Agenda.add 0. Arrival Agenda.Empty; stays = [] }

let chance clinic p = Random.State.float clinic.rng 1. < p
let exponential clinic mean = -.mean *. log (1. -. Random.State.float clinic.rng 1.)
let schedule clinic ~after event = clinic.agenda <- Agenda.add (clinic.now +. after) event clinic.agenda

let next_place clinic patient = function
  | Reception -> Some (if patient.severity = Urgent then Doctor else Nurse)
  | Nurse -> if chance clinic 0.7 then Some Doctor else None
  | Doctor when (not (List.mem Laboratory patient.visited)) && chance clinic 0.35 -> Some Laboratory
  | Doctor -> if chance clinic 0.6 then Some Pharmacy else None
  | Laboratory -> Some Doctor
  | Pharmacy -> None

let call_next clinic station =
  if station.free_staff > 0 then
    let waiting = if Queue.is_empty station.urgent then station.routine else station.urgent in
    Queue.take_opt waiting
    |> Option.iter (fun patient ->
           let minutes = exponential clinic station.mean_minutes in
           station.free_staff <- station.free_staff - 1;
           station.busy_minutes <- station.busy_minutes +. minutes;
           schedule clinic ~after:minutes (Served (station, patient)))

let send clinic patient place =
  let station = List.assoc place clinic.stations in
  patient.visited <- place :: patient.visited;
  Queue.add patient (match patient.severity with Urgent -> station.urgent | Routine -> station.routine);
  call_next clinic station

let handle clinic = function
  | Arrival ->
      let severity = if chance clinic 0.15 then Urgent else Routine in
      send clinic { severity; arrived = clinic.now; visited = [] } Reception;
      if clinic.now < closing_time then schedule clinic ~after:(exponential clinic 2.) Arrival
  | Served (station, patient) -> (
      station.free_staff <- station.free_staff + 1;
      call_next clinic station;
      match next_place clinic patient station.place with
      | Some place -> send clinic patient place
      | None -> clinic.stays <- (patient.severity, clinic.now -. patient.arrived) :: clinic.stays)

let rec run clinic =
  match Agenda.pop clinic.agenda with
  | None -> ()
  | Some (time, event, agenda) ->
      clinic.now <- time;
      clinic.agenda <- agenda;
      handle clinic event;
      run clinic

let percentile p severity clinic =
  let stays = Array.of_list (List.filter_map (fun (s, stay) -> if s = severity then Some stay else None) clinic.stays) in
  Array.sort compare stays;
  if stays = [||] then 0. else stays.(Array.length stays * p / 100)

(* What a day costs: long stays, above all of urgent patients, and doctors with nobody to see. *)
let cost clinic ~doctors =
  let idle = (float doctors *. clinic.now) -. (List.assoc Doctor clinic.stations).busy_minutes in
  (3. *. percentile 95 Urgent clinic) +. percentile 90 Routine clinic +. (idle /. 20.)

let () =
  let days = int_of_string Sys.argv.(1) in
  let rng = Random.State.make [| 1909 |] in
  let mean_cost doctors =
    let total = ref 0. in
    for _ = 1 to days do
      let clinic = open_clinic rng ~doctors in
      run clinic;
      total := !total +. cost clinic ~doctors
    done;
    !total /. float days
  in
  let costs = List.map mean_cost [ 5; 6; 7; 8 ] in
  Printf.printf "%.3f\n" (List.fold_left ( +. ) 0. costs)
