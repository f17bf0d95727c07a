(* The L64X128 generator of Steele and Vigna, "LXM: Better Splittable Pseudorandom Number
   Generators" (2021), seeded through MD5, which gives the sequences of OCaml 5. *)

external _digest : string -> string = "digest"
external _entropy : unit -> int = "entropy"

module State = struct
  type t = { _addend : int64; mutable _linear : int64; mutable _x0 : int64; mutable _x1 : int64 }

  let _of_words addend linear x0 x1 =
    { _addend = Int64.logor addend 1L; _linear = linear;
      _x0 = (if x0 = 0L then 1L else x0); _x1 = (if x1 = 0L then 2L else x1) }

  let make seeds =
    let byte i = Char.unsafe_chr (seeds.(i / 8) asr (8 * (i mod 8))) in
    let text = String.init (8 * Array.length seeds) byte in
    let words = Bytes.of_string (_digest (text ^ "\001") ^ _digest (text ^ "\002")) in
    let word i = Bytes.get_int64_le words (8 * i) in
    _of_words (word 0) (word 1) (word 2) (word 3)

  let make_self_init () = make [| _entropy (); _entropy () |]
  let copy state = { state with _x0 = state._x0 }

  let to_binary_string state =
    let buffer = Buffer.create 37 in
    Buffer.add_string buffer "lxm1:";
    List.iter (Buffer.add_int64_le buffer) [ state._addend; state._linear; state._x0; state._x1 ];
    Buffer.contents buffer

  let of_binary_string text =
    if String.length text <> 37 || not (String.starts_with ~prefix:"lxm1:" text) then
      failwith ("Random.State.of_binary_string: expected a format compatible with OCaml " ^ Sys.ocaml_version);
    let word i = String.get_int64_le text (5 + (8 * i)) in
    _of_words (word 0) (word 1) (word 2) (word 3)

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

  (* The ways to draw an integer: its [bits] low bits with a sign, its low bits under [mask], and its
     [bits] low bits but for the lowest. *)
  let _signed bits state = Int64.(shift_right (shift_left (bits64 state) (64 - bits)) (64 - bits))
  let _masked mask state = Int64.logand (bits64 state) mask
  let _halved bits state = Int64.(shift_right_logical (shift_left (bits64 state) (64 - bits)) (65 - bits))

  (* The greatest integer of [bits] bits with a sign. *)
  let _most bits = Int64.shift_right Int64.max_int (64 - bits)

  (* Draws again when a number from 0 to [_most bits] falls in the last, incomplete run of [bound]. *)
  let rec _below bits draw state bound =
    let drawn = draw state in
    let result = Int64.rem drawn bound in
    if Int64.(sub drawn result > succ (sub (_most bits) bound)) then _below bits draw state bound else result

  let _bounded caller bits draw state bound =
    if bound <= 0L || bound > _most bits then invalid_arg caller else _below bits draw state bound

  (* A range of more than half of the integers is met by drawing from all of them until one is inside. *)
  let _in_range caller bits draw state low high =
    let rec inside () = let drawn = _signed bits state in if drawn >= low && drawn <= high then drawn else inside () in
    let size = Int64.(succ (sub high low)) in
    if low > high then invalid_arg caller
    else if size > 0L && size <= _most bits then Int64.add low (_below bits draw state size)
    else inside ()

  (* An [int] is drawn with the fewest bits that some system gives the type, so that all agree. *)
  let _bits_for n = if n asr 30 = n asr 62 then 31 else if n asr 31 = n asr 62 then 32 else 63
  let _int caller bits state bound = Int64.to_int (_bounded caller bits (_masked (_most bits)) state (Int64.of_int bound))

  let bits state = Int64.to_int (_masked (_most 31) state)
  let bits32 state = Int64.to_int32 (bits64 state)
  let nativebits state = { _native = bits64 state }
  let bool state = bits64 state < 0L
  let int state bound = _int "Random.int" 31 state bound
  let full_int state bound = _int "Random.full_int" (_bits_for bound) state bound
  let int32 state bound = Int64.to_int32 (_bounded "Random.int32" 32 (_halved 32) state (Int64.of_int32 bound))
  let int64 state bound = _bounded "Random.int64" 64 (_halved 64) state bound
  let nativeint state bound = { _native = int64 state bound._native }

  let int_in_range state ~min:low ~max:high =
    let bits = Int.max (_bits_for low) (_bits_for high) in
    Int64.(to_int (_in_range "Random.int_in_range" bits (_masked (_most bits)) state (of_int low) (of_int high)))

  let int32_in_range state ~min:low ~max:high =
    Int64.(to_int32 (_in_range "Random.int32_in_range" 32 (_halved 32) state (of_int32 low) (of_int32 high)))

  let int64_in_range state ~min ~max = _in_range "Random.int64_in_range" 64 (_halved 64) state min max
  let nativeint_in_range state ~min ~max = { _native = int64_in_range state ~min:min._native ~max:max._native }

  let rec float state bound =
    match Int64.to_int (Int64.shift_right_logical (bits64 state) 11) with
    | 0 -> float state bound
    | n -> float_of_int n *. 0x1p-53 *. bound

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
let bits32 () = State.bits32 !_default
let nativebits () = State.nativebits !_default
let bits64 () = State.bits64 !_default
let bool () = State.bool !_default
let int bound = State.int !_default bound
let full_int bound = State.full_int !_default bound
let int_in_range ~min ~max = State.int_in_range !_default ~min ~max
let int32 bound = State.int32 !_default bound
let int64 bound = State.int64 !_default bound
let nativeint bound = State.nativeint !_default bound
let int32_in_range ~min ~max = State.int32_in_range !_default ~min ~max
let int64_in_range ~min ~max = State.int64_in_range !_default ~min ~max
let nativeint_in_range ~min ~max = State.nativeint_in_range !_default ~min ~max
let float bound = State.float !_default bound
