type t = { re : float; im : float }

let zero = { re = 0.; im = 0. }
let one = { re = 1.; im = 0. }
let i = { re = 0.; im = 1. }
let neg z = { re = -.z.re; im = -.z.im }
let conj z = { z with im = -.z.im }
let add a b = { re = a.re +. b.re; im = a.im +. b.im }
let sub a b = { re = a.re -. b.re; im = a.im -. b.im }
let mul a b = { re = (a.re *. b.re) -. (a.im *. b.im); im = (a.re *. b.im) +. (a.im *. b.re) }
let norm2 z = (z.re *. z.re) +. (z.im *. z.im)
let norm z = hypot z.re z.im
let arg z = atan2 z.im z.re
let polar length angle = { re = length *. cos angle; im = length *. sin angle }

(* Smith's method, which squares no part and so does not overflow early. *)
let div a b =
  let over scale re im = { re = re /. scale; im = im /. scale } in
  if abs_float b.re >= abs_float b.im then
    let slope = b.im /. b.re in
    over (b.re +. (slope *. b.im)) (a.re +. (slope *. a.im)) (a.im -. (slope *. a.re))
  else
    let slope = b.re /. b.im in
    over (b.im +. (slope *. b.re)) ((slope *. a.re) +. a.im) ((slope *. a.im) -. a.re)

let inv z = div one z

(* The larger part of the root is found first, scaled for the same reason, and gives the other. *)
let sqrt z =
  let x = abs_float z.re and y = abs_float z.im in
  let scale = Float.max x y in
  if scale = 0. then zero
  else
    let ratio = min x y /. scale in
    let larger = sqrt scale *. sqrt (0.5 *. ((if x >= y then 1. else ratio) +. sqrt (1. +. (ratio *. ratio)))) in
    if z.re >= 0. then { re = larger; im = 0.5 *. z.im /. larger }
    else { re = 0.5 *. y /. larger; im = (if z.im >= 0. then larger else -.larger) }

let exp z = polar (exp z.re) z.im
let log z = { re = log (norm z); im = arg z }
let pow base exponent = exp (mul exponent (log base))
