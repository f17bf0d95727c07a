(* The compiler turns a literal into [_scan], which calls the private functions here to read the
   values, and gives a function that passes them to a receiver. *)

exception Scan_failure of string

module Scanning = struct
  (* [_refill] gives more text, or none at the end. [_taken] counts the bytes that were consumed. *)
  type in_channel = { mutable _refill : unit -> string; mutable _ahead : string; mutable _at : int; mutable _taken : int }
  type scanbuf = in_channel

  let _nothing () = ""
  let _create refill = { _refill = refill; _ahead = ""; _at = 0; _taken = 0 }

  let from_string text =
    let input = _create _nothing in
    input._refill <- (fun () -> input._refill <- _nothing; text);
    input

  let from_function next = _create (fun () -> try String.make 1 (next ()) with End_of_file -> "")

  (* As in OCaml, up to 1024 bytes are read ahead, which other readers of [channel] then do not see. *)
  let from_channel channel =
    let block = Bytes.create 1024 in
    _create (fun () -> Bytes.sub_string block 0 (input channel block 0 (Bytes.length block)))

  let stdin = from_channel stdin
  let beginning_of_input input = input._taken = 0 && input._ahead = ""

  let _load input =
    input._ahead <- input._refill ();
    input._at <- 0;
    if input._ahead = "" then (input._refill <- _nothing; -1) else Char.code input._ahead.[0]

  (* The code of the next byte, or -1 at the end. *)
  let _next input =
    if input._at < String.length input._ahead then Char.code (String.unsafe_get input._ahead input._at) else _load input

  let end_of_input input = _next input < 0
end

open Scanning

let _peek input = match _next input with -1 -> raise End_of_file | code -> Char.unsafe_chr code
let _skip input = input._at <- input._at + 1; input._taken <- input._taken + 1
let _quoted c = Convert.char "C" 0 0 c
let _fail parts = raise (Scan_failure (String.concat "" parts))

(* Text of the format *)

let _is_blank = function ' ' | '\t' | '\n' | '\r' -> true | _ -> false
let _blanks input = while (not (end_of_input input)) && _is_blank (_peek input) do _skip input done

let _mismatch wanted found = _fail [ "looking for "; _quoted wanted; ", found "; _quoted found ]

let _expect input c =
  if c = '\n' && _peek input = '\r' then _skip input;
  let found = _peek input in
  if found = c then _skip input else _mismatch c found

let _end input = if not (end_of_input input) then _fail [ "end of input not found" ]

(* Conversions, each of which reads at most [width] bytes *)

type _token = { _input : in_channel; _text_read : Buffer.t; _limit : int }

let _is_spent token = token._input._taken = token._limit

let _accept token test =
  let input = token._input in
  let code = if _is_spent token then -1 else _next input in
  code >= 0 && test (Char.unsafe_chr code) && (Buffer.add_uint8 token._text_read code; _skip input; true)

let _accept_all token test = while _accept token test do () done

(* A sign is taken even if the width has no room for it, and then the width limits nothing more. *)
let _sign token =
  match _peek token._input with
  | ('+' | '-') as sign -> Buffer.add_char token._text_read sign; _skip token._input
  | _ -> ()

let _token input width read =
  let token = { _input = input; _text_read = Buffer.create 24; _limit = input._taken + width } in
  read token;
  Buffer.contents token._text_read

let _digit_value = function
  | '0' .. '9' as c -> Char.code c - 48
  | ('a' .. 'f' | 'A' .. 'F') as c -> 9 + (Char.code c land 7)
  | _ -> 16

let rec _more_digits token base =
  if _accept token (fun c -> _digit_value c < base) then _more_digits token base
  else if (not (_is_spent token)) && _next token._input = Char.code '_' then (_skip token._input; _more_digits token base)

let _digits token base =
  let what = if base = 10 then "decimal digits" else "digits" in
  if _is_spent token then _fail [ "scanning of "; what; " failed: the specified length was too short for token" ];
  let first = _peek token._input in
  let name = match base with 2 -> "valid binary" | 8 -> "valid octal" | 10 -> "decimal" | _ -> "valid hexadecimal" in
  if _digit_value first < base then _more_digits token base
  else _fail [ "character "; _quoted first; " is not a "; name; " digit" ]

let _base = function 'x' | 'X' -> 16 | 'o' -> 8 | 'b' -> 2 | _ -> 10
let _signed_decimal token = _sign token; _digits token 10
let _decimal input width = int_of_string (_token input width _signed_decimal)

(* As [%i], with any of OCaml's prefixes. *)
let _signed_literal token =
  let input = token._input in
  _sign token;
  if _peek input <> '0' then _digits token 10
  else if _accept token (( = ) '0') && not (_is_spent token || end_of_input input) then
    let prefix = _peek input in
    if _accept token (fun c -> _base c <> 10) then _digits token (_base prefix) else _more_digits token 10

let _integer input width = function
  | 'd' -> _token input width _signed_decimal
  | 'i' -> _token input width _signed_literal
  | letter -> "0" ^ String.make 1 letter ^ _token input width (fun token -> _digits token (_base letter))

let _int input width letter = int_of_string (_integer input width letter)
let _int32 input width letter = Int32.of_string (_integer input width letter)
let _nativeint input width letter = Nativeint.of_string (_integer input width letter)
let _int64 input width letter = Int64.of_string (_integer input width letter)

(* At most [precision] bytes follow the point. *)
let _float input width precision =
  let read token =
    _sign token;
    _more_digits token 10;
    if _accept token (( = ) '.') then begin
      let fraction = { token with _limit = Int.min token._limit (input._taken + precision) } in
      if _accept fraction (fun c -> _digit_value c < 10) then _more_digits fraction 10
    end;
    if _accept token (fun c -> c = 'e' || c = 'E') then _signed_decimal token
  in
  float_of_string (_token input width read)

let _char input = let c = _peek input in _skip input; c
let _count input = input._taken

let _bool input =
  let first = _peek input in
  if first <> 't' && first <> 'f' then _fail [ "the character "; _quoted first; " cannot start a boolean" ];
  let text = _token input (if first = 't' then 4 else 5) (fun token -> _accept_all token (fun c -> not (_is_blank c))) in
  match bool_of_string_opt text with Some b -> b | None -> _fail [ "invalid boolean '"; text; "'" ]

let _word input width = _token input width (fun token -> _accept_all token (fun c -> not (_is_blank c)))

(* [members] has a byte for each character, which is not 0 if the string may hold that. *)
let _string input width members =
  _token input width (fun token -> _accept_all token (fun c -> members.[Char.code c] <> '\000'))

(* As [%s@c], which leaves [c] if the width ends the string first. *)
let _string_until input width c =
  _token input width (fun token ->
      _accept_all token (fun found -> found <> c);
      if not (_is_spent token || end_of_input input) then _skip input)

(* What follows a [%[..]@c]. *)
let _indication input c =
  if not (end_of_input input) then if _peek input = c then _skip input else _mismatch c (_peek input)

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
