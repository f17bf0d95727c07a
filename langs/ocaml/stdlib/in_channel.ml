type t = in_channel

type open_flag = Stdlib.open_flag =
  | Open_rdonly | Open_wronly | Open_append | Open_creat | Open_trunc | Open_excl | Open_binary | Open_text | Open_nonblock

(* What has arrived, after waiting for at least a byte. It is empty at the end, and after a failure. *)
external _read : int -> string = "read"

let stdin = stdin
let _on channel act = let result = act channel._origin in _keep_alive channel._origin_owner; result

let open_gen flags permissions path =
  let file, owner = File.start ~is_output:false flags permissions path in
  { _origin = file; _origin_owner = owner; _block = ""; _used = 0 }

let open_bin path = open_gen [ Open_rdonly ] 0 path
let open_text = open_bin
let _hold channel block = channel._block <- block; channel._used <- 0
let close channel = _hold channel ""; _on channel File.close
let close_noerr channel = try close channel with Sys_error _ -> ()
let with_open_gen flags permissions path use = File.using close_noerr (open_gen flags permissions path) use
let with_open_bin path use = File.using close_noerr (open_bin path) use
let with_open_text = with_open_bin
let set_binary_mode = set_binary_mode_in
let is_binary_mode (_ : t) = true
let isatty channel = _on channel File.is_terminal
let length channel = _on channel File.length
let pos channel = Int64.sub (_on channel File.position) (Int64.of_int (String.length channel._block - channel._used))

(* A place in the block needs nothing of the host, and so can be reached in a pipe too. *)
let seek channel position =
  let at = Int64.(add (sub position (pos channel)) (of_int channel._used)) in
  if channel._block <> "" && at >= 0L && at <= Int64.of_int (String.length channel._block) then channel._used <- Int64.to_int at
  else (_on channel (fun file -> File.seek file position); _hold channel "")

let _refill channel =
  _hold channel (_on channel _read);
  if channel._block = "" then _raise_any_failure ()

(* How many bytes can be taken without waiting again. It is 0 only at the end. *)
let _available channel =
  if channel._used = String.length channel._block then _refill channel;
  String.length channel._block - channel._used

(* Takes at most [limit] of the available bytes, shows [use] where they are, and gives their number. *)
let _take channel limit use =
  let count = if limit = 0 then 0 else Int.min limit (_available channel) in
  use channel._block channel._used count;
  channel._used <- channel._used + count;
  count

(* Adds [count] bytes to [buffer], or as many as there are, and says whether there were enough. *)
let rec _add_to buffer channel count =
  let taken = _take channel count (Buffer._add_part buffer) in
  taken = count || (taken > 0 && _add_to buffer channel (count - taken))

let _advance channel =
  let at = channel._used in
  channel._used <- at + 1;
  String.unsafe_get channel._block at

let _next channel = if _available channel = 0 then raise End_of_file else _advance channel
let input_char channel = if _available channel = 0 then None else Some (_advance channel)

let _input_binary_int channel =
  let n = ref 0l in
  for _ = 1 to 4 do n := Int32.(logor (shift_left !n 8) (of_int (Char.code (_next channel)))) done;
  Int32.to_int !n

let input_byte channel = Option.map Char.code (input_char channel)

let input channel target at count =
  if not (Array._within (Bytes.length target) at count) then invalid_arg "input";
  _take channel count (fun block start count -> Bytes.unsafe_blit_string block start target at count)

let really_input channel target at count =
  let rec fill at count =
    if count = 0 then Some () else match input channel target at count with 0 -> None | n -> fill (at + n) (count - n)
  in
  if Array._within (Bytes.length target) at count then fill at count else invalid_arg "really_input"

let really_input_string channel count =
  let target = Bytes.create count in
  Option.map (fun () -> Bytes.to_string target) (really_input channel target 0 count)

let input_all channel =
  let buffer = Buffer.create 64 in
  ignore (_add_to buffer channel max_int);
  Buffer.contents buffer

let input_line channel =
  let line = function [ piece ] -> Some piece | pieces -> Some (String.concat "" (List.rev pieces)) in
  (* [pieces] are the parts of the line in earlier blocks, last first. *)
  let rec gather pieces =
    if _available channel = 0 then if List.is_empty pieces then None else line pieces
    else
      let block = channel._block in
      let start = channel._used in
      match String.index_from_opt block start '\n' with
      | Some stop -> channel._used <- stop + 1; line (String.sub block start (stop - start) :: pieces)
      | None -> channel._used <- String.length block; gather (String.sub block start (channel._used - start) :: pieces)
  in
  gather []

let rec fold_lines f acc channel =
  match input_line channel with None -> acc | Some line -> fold_lines f (f acc line) channel

let input_lines channel = List.rev (fold_lines (fun lines line -> line :: lines) [] channel)
