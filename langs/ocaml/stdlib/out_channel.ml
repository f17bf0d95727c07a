type t = out_channel

type open_flag = Stdlib.open_flag =
  | Open_rdonly | Open_wronly | Open_append | Open_creat | Open_trunc | Open_excl | Open_binary | Open_text | Open_nonblock

external _set_buffered : int -> bool -> unit = "set_buffered"

let stdout = stdout
let stderr = stderr
let _on channel act = let result = act channel._target in _keep_alive channel._target_owner; result

let open_gen flags permissions path =
  let file, owner = File.start ~is_output:true flags permissions path in
  { _target = file; _target_owner = owner; _is_buffered = true }

let open_bin path = open_gen [ Open_wronly; Open_creat; Open_trunc ] 0o666 path
let open_text = open_bin
let close channel = flush channel; _on channel File.close
let close_noerr channel = try _on channel File.close with Sys_error _ -> ()
let with_open_gen flags permissions path use = File.using close_noerr (open_gen flags permissions path) use
let with_open_bin path use = File.using close_noerr (open_bin path) use
let with_open_text = with_open_bin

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
  if start = 0 && count = String.length s then output_string channel s
  else if Array._within (String.length s) start count then output_string channel (String.sub s start count)
  else invalid_arg "output_substring"

let _output_binary_int channel n = for i = 3 downto 0 do output_byte channel (n asr (8 * i)) done
let seek channel position = _on channel (fun file -> File.seek file position)
let pos channel = _on channel File.position
let length channel = _on channel File.length
let set_binary_mode = set_binary_mode_out
let is_binary_mode (_ : t) = true
let set_buffered channel is_on = channel._is_buffered <- is_on; _on channel (fun file -> _set_buffered file is_on); if not is_on then flush channel
let is_buffered channel = channel._is_buffered
let isatty channel = _on channel File.is_terminal
