(* Stresses records of floats passed through closures: a scene built from distance-function combinators. *)

type vector = { x : float; y : float; z : float }

let map2 f a b = { x = f a.x b.x; y = f a.y b.y; z = f a.z b.z }
let map f a = { x = f a.x; y = f a.y; z = f a.z }
let ( +| ) = map2 ( +. )
let ( -| ) = map2 ( -. )
let scale k = map (( *. ) k)
let dot a b = (a.x *. b.x) +. (a.y *. b.y) +. (a.z *. b.z)
let norm a = sqrt (dot a a)
let direction a = scale (1. /. norm a) a
let smaller (a : float) b = if a < b then a else b
let larger (a : float) b = if a > b then a else b

let sphere radius p = norm p -. radius
let box corner p = norm (map (larger 0.) (map abs_float p -| corner))
let ground height p = p.y -. height
let moved offset shape p = shape (p -| offset)
let union a b p = smaller (a p) (b p)
let carve a b p = larger (a p) (-.b p)

let blend softness a b p =
  let da = a p and db = b p in
  let overlap = larger 0. (softness -. abs_float (da -. db)) /. softness in
  smaller da db -. (overlap *. overlap *. softness *. 0.25)

let scene time =
  let block = carve (box { x = 0.8; y = 0.8; z = 0.8 }) (sphere 1.) in
  let ball = moved { x = 1.2; y = time; z = 0. } (sphere 0.6) in
  union (ground (-1.)) (moved { x = -0.5; y = 0.; z = 4. } (blend 0.4 block ball))

let rec march shape point ray steps =
  let distance = shape point in
  if distance < 0.002 then Some point
  else if steps = 0 || distance > 10. then None
  else march shape (point +| scale distance ray) ray (steps - 1)

let normal shape p =
  let slope step = shape (p +| step) -. shape (p -| step) and zero = { x = 0.; y = 0.; z = 0. } in
  direction { x = slope { zero with x = 0.01 }; y = slope { zero with y = 0.01 }; z = slope { zero with z = 0.01 } }

let brightness shape ray =
  match march shape { x = 0.; y = 0.; z = 0. } ray 60 with
  | None -> 0.1
  | Some hit -> larger 0. (dot (normal shape hit) (direction { x = 1.; y = 2.; z = -2. }))

let () =
  let frames = int_of_string Sys.argv.(1) and total = ref 0. in
  for frame = 1 to frames do
    let shape = scene (float frame /. float frames) in
    for row = -15 to 15 do
      for column = -15 to 15 do
        total := !total +. brightness shape (direction { x = float column /. 30.; y = float row /. 30.; z = 1. })
      done
    done
  done;
  Printf.printf "%.3f\n" !total
