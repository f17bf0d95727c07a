(* The L64X128 generator of Steele and Vigna, "LXM: Better Splittable Pseudorandom Number
   Generators" (2021), seeded through MD5, which gives the sequences of OCaml 5. *)

external _digest : string -> string = "digest"
external _entropy : unit -> int = "entropy"

module State = struct
  type t = { _addend : int64; mutable _linear : int64; mutable _x0 : int64; mutable _x1 : int64 }

  let _of_words addend linear x0 x1 =
    { _addend = Int64.logor addend 1L; _linear = linear; _x0 = (if x0 = 0L then 1L else x0); _x1 = (if x1 = 0L then 2L else x1) }

  let make seeds =
    let byte i = Char.unsafe_chr (seeds.(i / 8) asr (8 * (i mod 8))) in
    let text = String.init (8 * Array.length seeds) byte in
    let words = Bytes.of_string (_digest (text ^ "\001") ^ _digest (text ^ "\002")) in
    let word i = Bytes.get_int64_le words (8 * i) in
    _of_words (word 0) (word 1) (word 2) (word 3)

  let make_self_init () = make [| _entropy (); _entropy () |]
  let copy state = { state with _x0 = state._x0 }
  let _rotate x n = Int64.(logor (shift_left x n) (shift_right_logical x (64 - n)))

  let bits64 state =
    let open Int64 in
    let fold z = logxor z (shift_right_logical z 32) in
    let mix z = mul (fold z) 0xDABA0B6EB09322E3L in
    let result = fold (mix (mix (add state._linear state._x0))) in
    state._linear <- add (mul state._linear 0xD1342543DE82EF95L) state._addend;
    let both = logxor state._x0 state._x1 in
    state._x0 <- logxor (logxor (_rotate state._x0 24) both) (shift_left both 16);
    state._x1 <- _rotate both 37;
    result

  let _next state = Int64.to_int (bits64 state)

  (* Draws again when a number from 0 to [most] falls in the last, incomplete run of [bound]. *)
  let rec _below draw most bound =
    let drawn = draw () in
    let result = drawn mod bound in
    if drawn - result > most - bound + 1 then _below draw most bound else result

  let _masked state mask bound = _below (fun () -> _next state land mask) mask bound
  let bits state = _next state land 0x3FFF_FFFF
  let bool state = bits64 state < 0L

  let int state bound =
    if bound <= 0 || bound > 0x3FFF_FFFF then invalid_arg "Random.int" else _masked state 0x3FFF_FFFF bound

  let full_int state bound =
    if bound <= 0 then invalid_arg "Random.full_int"
    else if bound <= 0x3FFF_FFFF then _masked state 0x3FFF_FFFF bound
    else if bound <= 0x7FFF_FFFF then _masked state 0x7FFF_FFFF bound
    else _masked state max_int bound

  let rec int_in_range state ~min ~max =
    if min > max then invalid_arg "Random.int_in_range"
    else if max - min + 1 > 0 then min + full_int state (max - min + 1)
    else
      let drawn = _next state in
      if drawn >= min && drawn <= max then drawn else int_in_range state ~min ~max

  let int32 state bound =
    if bound <= 0l then invalid_arg "Random.int32"
    else Int32.of_int (_below (fun () -> (_next state land 0xFFFF_FFFF) lsr 1) 0x7FFF_FFFF (Int32.to_int bound))

  let rec int64 state bound =
    if bound <= 0L then invalid_arg "Random.int64"
    else
      let drawn = Int64.shift_right_logical (bits64 state) 1 in
      let result = Int64.rem drawn bound in
      if Int64.(sub drawn result > succ (sub max_int bound)) then int64 state bound else result

  let rec float state bound =
    match Int64.to_int (Int64.shift_right_logical (bits64 state) 11) with 0 -> float state bound | n -> float_of_int n *. 0x1p-53 *. bound

  let split state =
    let addend = bits64 state and linear = bits64 state and x0 = bits64 state and x1 = bits64 state in
    _of_words addend linear x0 x1
end

let _default = ref (State.make [| 314159265 |])
let full_init seeds = _default := State.make seeds
let init seed = full_init [| seed |]
let self_init () = _default := State.make_self_init ()
let get_state () = State.copy !_default
let set_state state = _default := State.copy state
let split () = State.split !_default
let bits () = State.bits !_default
let bits64 () = State.bits64 !_default
let bool () = State.bool !_default
let int bound = State.int !_default bound
let full_int bound = State.full_int !_default bound
let int_in_range ~min ~max = State.int_in_range !_default ~min ~max
let int32 bound = State.int32 !_default bound
let int64 bound = State.int64 !_default bound
let float bound = State.float !_default bound
