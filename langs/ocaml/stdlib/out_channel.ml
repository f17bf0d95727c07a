(* Standard output and standard error are the only channels. *)

type t = out_channel

let stdout = stdout
let stderr = stderr
let flush = flush
let flush_all = flush_all
let output_char = output_char
let output_byte = output_byte
let output_string = output_string
let output_bytes = output_bytes

let output channel b start count =
  if Array._within (Bytes.length b) start count then output_string channel (Bytes.sub_string b start count)
  else invalid_arg "output"

let output_substring channel s start count =
  if Array._within (String.length s) start count then output_string channel (String.sub s start count)
  else invalid_arg "output_substring"
