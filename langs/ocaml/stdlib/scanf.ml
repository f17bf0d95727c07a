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

  let end_of_input input =
    if input._at = String.length input._ahead then (input._ahead <- input._refill (); input._at <- 0);
    input._at = String.length input._ahead
end

open Scanning

let _peek input = if end_of_input input then raise End_of_file else input._ahead.[input._at]
let _skip input = input._at <- input._at + 1; input._taken <- input._taken + 1
let _sees input test = (not (end_of_input input)) && test (_peek input)

(* Text of the format *)

let _blanks input = while _sees input (String.contains " \t\n\r") do _skip input done

let _expect input c =
  if c = '\n' && _peek input = '\r' then _skip input;
  if _peek input = c then _skip input else Printf.ksprintf failwith "looking for %C, found %C" c (_peek input)

let _literal input text = String.iter (fun c -> if c = ' ' then _blanks input else _expect input c) text
let _end input = if not (end_of_input input) then failwith "end of input not found"

(* Conversions, each of which reads at most [width] bytes *)

type _token = { _input : in_channel; _text_read : Buffer.t; _limit : int }

let _accept token test =
  let input = token._input in
  input._taken < token._limit && _sees input test
  && (Buffer.add_char token._text_read (_peek input); _skip input; true)

let _accept_all token test = while _accept token test do () done
let _accept_one_of token choices = _accept token (String.contains choices)

let _token input width read =
  let token = { _input = input; _text_read = Buffer.create 16; _limit = input._taken + width } in
  read token;
  Buffer.contents token._text_read

let _decimal = "0123456789"
let _hexadecimal = "0123456789abcdefABCDEF"
let _more_digits token digits = _accept_all token (fun c -> c = '_' || String.contains digits c)

let _digits token (name, digits) =
  let first = _peek token._input in
  if _accept_one_of token digits then _more_digits token digits
  else Printf.ksprintf failwith "character %C is not a %s digit" first name

let _base = function
  | 'x' | 'X' -> ("valid hexadecimal", _hexadecimal)
  | 'o' -> ("valid octal", "01234567")
  | 'b' -> ("valid binary", "01")
  | _ -> ("decimal", _decimal)

let _integer input width letter =
  let read token =
    if letter = 'd' || letter = 'i' then ignore (_accept_one_of token "+-");
    if letter <> 'i' || not (_accept_one_of token "0") then _digits token (_base letter)
    else if end_of_input input then ()
    else
      let prefix = _peek input in
      if _accept_one_of token "xXob" then _digits token (_base prefix) else _more_digits token _decimal
  in
  (if letter = 'd' || letter = 'i' then "" else "0" ^ String.make 1 letter) ^ _token input width read

let _int input width letter = int_of_string (_integer input width letter)
let _int32 input width letter = Int32.of_string (_integer input width letter)
let _int64 input width letter = Int64.of_string (_integer input width letter)

let _float input width (_ : char) =
  let read token =
    ignore (_peek input);
    ignore (_accept_one_of token "+-");
    _more_digits token _decimal;
    if _accept_one_of token "." then _more_digits token _decimal;
    if _accept_one_of token "eE" then (ignore (_accept_one_of token "+-"); _digits token (_base 'd'))
  in
  float_of_string (_token input width read)

let _char input (_ : int) (_ : char) = let c = _peek input in _skip input; c

let _bool input (_ : int) (_ : char) =
  let first = _peek input in
  if first <> 't' && first <> 'f' then Printf.ksprintf failwith "the character %C cannot start a boolean" first;
  let text = _token input (if first = 't' then 4 else 5) (fun token -> _accept_all token (fun c -> c > ' ')) in
  match bool_of_string_opt text with Some b -> b | None -> failwith ("invalid boolean '" ^ text ^ "'")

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
