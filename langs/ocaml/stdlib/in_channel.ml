(* Standard input is the only channel. *)

type t = in_channel

(* A line with its newline, if it has one; and at most so many bytes. Both are empty at the end. *)
external _read_line : unit -> string = "read_line"
external _read : int -> string = "read"

let stdin = stdin
let input_all (_ : t) = _read max_int

let input_line (_ : t) =
  let line = _read_line () in
  let last = String.length line - 1 in
  if last < 0 then None else Some (if line.[last] = '\n' then String.sub line 0 last else line)

let really_input_string (_ : t) count =
  Array._check_length "Bytes.create" count;
  let text = _read count in
  if String.length text = count then Some text else None

let input_char channel = Option.map (fun text -> text.[0]) (really_input_string channel 1)
let input_byte channel = Option.map Char.code (input_char channel)

let input (_ : t) target at count =
  if not (Array._within (Bytes.length target) at count) then invalid_arg "input";
  String._place (_read count) target at - at

let really_input channel target at count = if input channel target at count = count then Some () else None

let rec fold_lines f acc channel =
  match input_line channel with None -> acc | Some line -> fold_lines f (f acc line) channel

let rec input_lines channel =
  match input_line channel with None -> [] | Some line -> line :: input_lines channel
