(* The compiler turns a format literal into [_expand]. That takes a continuation, gathers the
   format's arguments, and gives the continuation a [write] that takes: the channel for [%a] and
   [%t], a function for each piece of text, and a function for what [%a] and [%t] return.
   [%!] is an empty piece. *)

let kfprintf continue channel (format : (_, _, unit, _) format4) =
  let emit piece = if piece = "" then flush channel else output_string channel piece in
  format._expand (fun write -> write channel emit ignore; continue channel)

let kbprintf continue buffer (format : (_, _, unit, _) format4) =
  format._expand (fun write -> write buffer (Buffer.add_string buffer) ignore; continue buffer)

let ksprintf continue format =
  format._expand (fun write ->
      let buffer = Buffer.create 64 in
      let emit piece = Buffer.add_string buffer piece in
      write () emit emit;
      continue (Buffer.contents buffer))

let ikfprintf continue (channel : 'channel) (format : (_, 'channel, _, _) format4) =
  format._expand (fun _ -> continue channel)

let fprintf channel format = kfprintf ignore channel format
let printf format = fprintf stdout format
let eprintf format = fprintf stderr format
let bprintf buffer format = kbprintf ignore buffer format
let sprintf format = ksprintf (fun s -> s) format
let ifprintf channel format = ikfprintf ignore channel format
let ibprintf (buffer : Buffer.t) format = ifprintf buffer format
let kprintf = ksprintf
