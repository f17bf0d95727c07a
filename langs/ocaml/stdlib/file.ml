(* What channels in both directions share. The host keeps each open file, and its buffer of output.
   It closes one that the program can no longer reach. *)

(* [flags] has a bit for each constructor of [open_flag]. After a failure the file is a closed one. *)
external _open : string -> int -> int -> bool -> _file = "open"
external _try_close : _file -> bool = "close"
external _try_seek : _file -> int64 -> bool = "seek"
external _length : _file -> int64 = "length"

(* How far the host has read, or has been given output. *)
external position : _file -> int64 = "position"
external is_terminal : _file -> bool = "is_terminal"

(* Raises [Sys_error] if the last operation, which was on [path], failed. *)
let check path = match _failure () with "" -> () | reason -> raise (Sys_error (path ^ ": " ^ reason))

let _bit = function
  | Open_rdonly -> 1
  | Open_wronly -> 2
  | Open_append -> 4
  | Open_creat -> 8
  | Open_trunc -> 16
  | Open_excl -> 32
  | Open_binary | Open_text -> 0
  | Open_nonblock -> 64

(* The number of the last channel, by which channels are compared. *)
let _last = ref 2

(* A new channel's number, and its file. *)
let start ~is_output flags permissions path =
  let file = _open path (List.fold_left (fun bits flag -> bits lor _bit flag) 0 flags) permissions is_output in
  check path;
  incr _last;
  (!_last, file)

let close file = if not (_try_close file) then _raise_failure ()
let seek file position = if not (_try_seek file position) then _raise_failure ()
let length file = let length = _length file in _raise_any_failure (); length

let using close channel use = Fun.protect ~finally:(fun () -> close channel) (fun () -> use channel)
