(* What channels in both directions share. The host keeps each open file, and its buffer of output.
   It closes one that the program can no longer reach. *)

(* [flags] has a bit for each constructor of [open_flag] that Unix heeds. *)
external _open : string -> int -> int -> bool -> int = "open"
external _owner : int -> _file = "owner"
external _try_close : int -> bool = "close"
external _try_seek : int -> int64 -> bool = "seek"
external _length : int -> int64 = "length"

(* How far the host has read, or has been given output. *)
external position : int -> int64 = "position"
external is_terminal : int -> bool = "is_terminal"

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

(* A new channel's descriptor, and its owner. *)
let start ~is_output flags permissions path =
  let file = _open path (List.fold_left (fun bits flag -> bits lor _bit flag) 0 flags) permissions is_output in
  check path;
  (file, _owner file)

let close file = if not (_try_close file) then _raise_failure ()
let seek file position = if not (_try_seek file position) then _raise_failure ()
let length file = let length = _length file in _raise_any_failure (); length

let using close channel use =
  match use channel with
  | result -> close channel; result
  | exception e -> close channel; raise e
