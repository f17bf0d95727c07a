(* The compiler turns a literal into [_scan], which calls the private functions here to read the
   values, and gives a function that passes them to a receiver. *)

exception Scan_failure of string

module Scanning = struct
  (* [_refill] gives more text, or none at the end. [_taken] counts the bytes that were consumed. *)
  type in_channel = { _refill : unit -> string; mutable _ahead : string; mutable _at : int; mutable _taken : int }
  type scanbuf = in_channel

  let _create refill ahead = { _refill = refill; _ahead = ahead; _at = 0; _taken = 0 }
  let from_string text = _create (fun () -> "") text
  let from_function next = _create (fun () -> try String.make 1 (next ()) with End_of_file -> "") ""
  let stdin = _create In_channel._read_line ""
  let from_channel (_ : In_channel.t) = stdin
  let beginning_of_input input = input._taken = 0

let _load input =
    input._ahead <- input._refill ();
    input._at <- 0;
    if input._ahead = "" then -1 else Char.code input._ahead.[0]

  (* The code of the next byte, or -1 at the end. *)
  let _next input =
    if input._at < String.length input._ahead then Char.code (String.unsafe_get input._ahead input._at) else _load input

  let end_of_input input = _next input < 0
end

open Scanning

let _peek input = match _next input with -1 -> raise End_of_file | code -> Char.unsafe_chr code
let _skip input = input._at <- input._at + 1; input._taken <- input._taken + 1
let _quoted c = Convert.char "C" 0 (-1) c
let _fail parts = failwith (String.concat "" parts)

(* Text of the format *)

let rec _blanks input = match _next input with 9 | 10 | 13 | 32 -> _skip input; _blanks input | _ -> ()

let rec _expect input c =
  match _peek input with
  | found when found = c -> _skip input
  | '\r' when c = '\n' -> _skip input; _expect input c
  | found -> _fail [ "looking for "; _quoted c; ", found "; _quoted found ]

let _end input = if not (end_of_input input) then failwith "end of input not found"

(* Conversions, each of which reads at most [width] bytes *)

type _token = { _input : in_channel; _text_read : Buffer.t; _limit : int }

let _accept token test =
  let input = token._input in
  let code = if input._taken < token._limit then _next input else -1 in
  code >= 0 && test (Char.unsafe_chr code) && (Buffer.add_uint8 token._text_read code; _skip input; true)

let _accept_all token test = while _accept token test do () done
let _sign token = ignore (_accept token (function '+' | '-' -> true | _ -> false))

let _token input width read =
  let token = { _input = input; _text_read = Buffer.create 24; _limit = input._taken + width } in
  read token;
  Buffer.contents token._text_read

let _digit_value = function
  | '0' .. '9' as c -> Char.code c - 48
  | ('a' .. 'f' | 'A' .. 'F') as c -> 9 + (Char.code c land 7)
  | _ -> 16

let _more_digits token base = _accept_all token (fun c -> _digit_value c < base || c = '_')

let _digits token base =
  let first = _peek token._input in
  let name = match base with 2 -> "valid binary" | 8 -> "valid octal" | 10 -> "decimal" | _ -> "valid hexadecimal" in
  if _digit_value first < base then _more_digits token base
  else _fail [ "character "; _quoted first; " is not a "; name; " digit" ]

let _base = function 'x' | 'X' -> 16 | 'o' -> 8 | 'b' -> 2 | _ -> 10
let _decimal input width (_ : char) = int_of_string (_token input width (fun token -> _sign token; _digits token 10))

let _integer input width letter =
  let read token =
    if letter = 'd' || letter = 'i' then _sign token;
    if letter <> 'i' || not (_accept token (( = ) '0')) then _digits token (_base letter)
    else if end_of_input input then ()
    else
      let prefix = _peek input in
      if _accept token (fun c -> _base c <> 10) then _digits token (_base prefix) else _more_digits token 10
  in
  (if letter = 'd' || letter = 'i' then "" else "0" ^ String.make 1 letter) ^ _token input width read

let _int input width letter = int_of_string (_integer input width letter)
let _int32 input width letter = Int32.of_string (_integer input width letter)
let _int64 input width letter = Int64.of_string (_integer input width letter)

let _float input width (_ : char) =
  let read token =
    ignore (_peek input);
    _sign token;
    _more_digits token 10;
    if _accept token (( = ) '.') then _more_digits token 10;
    if _accept token (fun c -> c = 'e' || c = 'E') then (_sign token; _digits token 10)
  in
  float_of_string (_token input width read)

let _char input (_ : int) (_ : char) = let c = _peek input in _skip input; c

let _bool input (_ : int) (_ : char) =
  let first = _peek input in
  if first <> 't' && first <> 'f' then _fail [ "the character "; _quoted first; " cannot start a boolean" ];
  let text = _token input (if first = 't' then 4 else 5) (fun token -> _accept_all token (fun c -> c > ' ')) in
  match bool_of_string_opt text with Some b -> b | None -> _fail [ "invalid boolean '"; text; "'" ]

(* [members] has a byte for each character, which is not 0 if the string may hold that. *)
let _string input width members =
  _token input width (fun token -> _accept_all token (fun c -> members.[Char.code c] <> '\000'))

let _indication input c = if not (end_of_input input) then _expect input c

(* Scanning *)

let kscanf input on_error format receiver =
  match format._scan input with
  | deliver -> deliver receiver
  | exception ((Scan_failure _ | Failure _ | End_of_file) as e) -> on_error input e

let _report input = function
  | Scan_failure problem | Failure problem ->
      raise (Scan_failure (Printf.sprintf "scanf: bad input at char number %d: %s" input._taken problem))
  | e -> raise e

let bscanf input format receiver = kscanf input _report format receiver
let scanf format receiver = bscanf stdin format receiver
let sscanf text format receiver = bscanf (from_string text) format receiver
let ksscanf text on_error format receiver = kscanf (from_string text) on_error format receiver

let bscanf_opt input format receiver =
  match format._scan input with
  | deliver -> Some (deliver receiver)
  | exception (Scan_failure _ | Failure _ | End_of_file) -> None

let scanf_opt format receiver = bscanf_opt stdin format receiver
let sscanf_opt text format receiver = bscanf_opt (from_string text) format receiver
