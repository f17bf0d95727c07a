(* Fits an epidemic model to noisy case counts: Runge-Kutta integration inside Levenberg-Marquardt least squares. *)

module Vector = struct
  let add = Array.map2 ( +. )
  let sub = Array.map2 ( -. )
  let scale k = Array.map (fun x -> k *. x)
  let dot a b = Array.fold_left ( +. ) 0. (Array.map2 ( *. ) a b)
end

exception Singular

(* Solves [matrix * x = rhs] by Gaussian elimination with partial pivoting. *)
let solve matrix rhs =
  let n = Array.length rhs in
  let rows = Array.mapi (fun i row -> Array.append row [| rhs.(i) |]) matrix in
  for column = 0 to n - 1 do
    let best = ref column in
    for i = column + 1 to n - 1 do
      if Float.abs rows.(i).(column) > Float.abs rows.(!best).(column) then best := i
    done;
    let pivot = rows.(!best) in
    if Float.abs pivot.(column) < 1e-14 then raise Singular;
    rows.(!best) <- rows.(column);
    rows.(column) <- pivot;
    for i = column + 1 to n - 1 do
      let factor = rows.(i).(column) /. pivot.(column) in
      for j = column to n do
        rows.(i).(j) <- rows.(i).(j) -. (factor *. pivot.(j))
      done
    done
  done;
  let x = Array.make n 0. in
  for i = n - 1 downto 0 do
    let known = ref 0. in
    for j = i + 1 to n - 1 do
      known := !known +. (rows.(i).(j) *. x.(j))
    done;
    x.(i) <- (rows.(i).(n) -. !known) /. rows.(i).(i)
  done;
  x

let runge_kutta derivative ~dt state =
  let open Vector in
  let k1 = derivative state in
  let k2 = derivative (add state (scale (dt /. 2.) k1)) in
  let k3 = derivative (add state (scale (dt /. 2.) k2)) in
  let k4 = derivative (add state (scale dt k3)) in
  add state (scale (dt /. 6.) (add (add k1 k4) (scale 2. (add k2 k3))))

(* Rates are per day. The state is the shares of people who are susceptible, exposed, infectious and recovered. *)
type model = { contact : float; incubation : float; recovery : float }

let model_of_array p = { contact = p.(0); incubation = p.(1); recovery = p.(2) }

let derivative { contact; incubation; recovery } state =
  let infected = contact *. state.(0) *. state.(2) in
  let fallen_ill = incubation *. state.(1) and recovered = recovery *. state.(2) in
  [| -.infected; infected -. fallen_ill; fallen_ill -. recovered; recovered |]

let daily_cases ~days model =
  Seq.iterate (runge_kutta (derivative model) ~dt:1.) [| 0.998; 0.001; 0.001; 0. |]
  |> Seq.map (fun state -> 1000. *. state.(2))
  |> Seq.take days |> Array.of_seq

(* One row for each parameter: how the residuals move with it, by forward differences. *)
let jacobian residuals parameters =
  let here = residuals parameters and h = 1e-6 in
  Array.mapi
    (fun i _ ->
      let nudged = Array.mapi (fun j p -> if i = j then p +. h else p) parameters in
      Vector.scale (1. /. h) (Vector.sub (residuals nudged) here))
    parameters

let least_squares ?(tolerance = 1e-3) ?(max_steps = 40) residuals guess =
  let rec improve steps damping parameters =
    let r = residuals parameters and slopes = jacobian residuals parameters in
    let error = Vector.dot r r in
    let normal =
      Array.mapi
        (fun i a -> Array.mapi (fun j b -> Vector.dot a b *. if i = j then 1. +. damping else 1.) slopes)
        slopes
    in
    match solve normal (Array.map (Vector.dot r) slopes) with
    | exception Singular -> parameters
    | _ when steps = max_steps -> parameters
    | step ->
        let candidate = Vector.sub parameters step in
        let r' = residuals candidate in
        let gain = error -. Vector.dot r' r' in
        if Float.is_nan gain || gain < 0. then improve (steps + 1) (damping *. 10.) parameters
        else if gain < tolerance *. error then candidate
        else improve (steps + 1) (damping /. 10.) candidate
  in
  improve 0 0.01 guess

let () =
  let towns = int_of_string Sys.argv.(1) and days = 60 in
  let rng = Random.State.make [| 1927 |] in
  let between low high = low +. Random.State.float rng (high -. low) in
  let reproduction_number _ =
    let contact = between 0.45 0.8 in
    let incubation = between 0.2 0.4 in
    let recovery = between 0.1 0.2 in
    let observed = daily_cases ~days { contact; incubation; recovery } |> Array.map (fun n -> n *. between 0.95 1.05) in
    let residuals p = Vector.sub (daily_cases ~days (model_of_array p)) observed in
    let fitted = model_of_array (least_squares residuals [| 0.6; 0.3; 0.15 |]) in
    fitted.contact /. fitted.recovery
  in
  Printf.printf "%.4f\n" (List.fold_left ( +. ) 0. (List.init towns reproduction_number))
