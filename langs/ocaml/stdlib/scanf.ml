(* The compiler turns a literal into [_scan], which calls the private functions here to read the
   values: see [format6] in builtin.ml. *)

exception Scan_failure of string

module Scanning = struct
  type file_name = string

  type in_channel = {
    _name : string;
    _close : unit -> unit;
    mutable _refill : unit -> string;  (* It gives more text, or none at the end. *)
    mutable _ahead : string;
    mutable _at : int;
    mutable _taken : int;  (* How many bytes were consumed. *)
    mutable _seen : int;  (* What [_taken] was when the next byte was last looked at. *)
    mutable _lines : int;  (* How many of those bytes were newlines. *)
    mutable _tokens : int;
  }

  type scanbuf = in_channel

  let _nothing () = ""

  let _create ?(close = ignore) name refill =
    { _name = name; _close = close; _refill = refill; _ahead = ""; _at = 0; _taken = 0; _seen = -1; _lines = 0; _tokens = 0 }

  let from_string text =
    let input = _create "unnamed character string" _nothing in
    input._refill <- (fun () -> input._refill <- _nothing; text);
    input

  let from_function next = _create "unnamed function" (fun () -> try String.make 1 (next ()) with End_of_file -> "")

  (* As in OCaml, up to 1024 bytes are read ahead, which other readers of [channel] then do not see. *)
  let _reader channel =
    let block = Bytes.create 1024 in
    fun () -> Bytes.sub_string block 0 (input channel block 0 (Bytes.length block))

  let _of_channel name channel = _create ~close:(fun () -> close_in channel) name (_reader channel)
  let from_channel channel = _of_channel "unnamed Stdlib input channel" channel
  let stdin = _of_channel "-" stdin

  (* The file is closed when its end is read. *)
  let open_in = function
    | "-" -> stdin
    | path ->
        let input = _of_channel path (open_in path) in
        let refill = input._refill in
        input._refill <- (fun () -> match refill () with "" -> input._close (); "" | text -> text);
        input

  let open_in_bin = open_in
  let from_file = open_in
  let from_file_bin = open_in
  let close_in input = input._close ()
  let name_of_input input = input._name
  let beginning_of_input input = input._taken = 0 && input._ahead = ""

  let _load input =
    input._ahead <- input._refill ();
    input._at <- 0;
    if input._ahead = "" then (input._refill <- _nothing; -1) else Char.code input._ahead.[0]

  (* The code of the next byte, or -1 at the end. *)
  let _next input =
    input._seen <- input._taken;
    if input._at < String.length input._ahead then Char.code (String.unsafe_get input._ahead input._at) else _load input

  let end_of_input input = _next input < 0
end

open Scanning

type ('a, 'b, 'c, 'd) scanner = ('a, in_channel, 'b, 'c, 'a -> 'd, 'd) format6 -> 'c
type ('a, 'b, 'c, 'd) scanner_opt = ('a, in_channel, 'b, 'c, 'a -> 'd option, 'd) format6 -> 'c

(* A format may be polymorphic in its channel, but is only ever scanned with one of these. *)
external _input : 'channel -> in_channel = "%recast"

let _peek input = match _next input with -1 -> raise End_of_file | code -> Char.unsafe_chr code

(* Consumes the byte that has just been looked at. *)
let _skip input =
  if String.unsafe_get input._ahead input._at = '\n' then input._lines <- input._lines + 1;
  input._at <- input._at + 1;
  input._taken <- input._taken + 1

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

let _text input text = String.iter (function ' ' -> _blanks input | c -> _expect input c) text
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
  input._tokens <- input._tokens + 1;
  Buffer.contents token._text_read

let _digit_value = Char._digit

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

(* A point, and at most [precision] bytes after it. *)
let _fraction token precision base =
  let is_there = _accept token (( = ) '.') in
  if is_there then begin
    let fraction = { token with _limit = Int.min token._limit (token._input._taken + precision) } in
    if _accept fraction (fun c -> _digit_value c < base) then _more_digits fraction base
  end;
  is_there

let _accept_letter token letter = _accept token (fun c -> Char.lowercase_ascii c = letter)
let _exponent token letter = _accept_letter token letter && (_signed_decimal token; true)
let _is_over token = _is_spent token || end_of_input token._input

let _float input width precision =
  let read token = _sign token; _more_digits token 10; ignore (_fraction token precision 10); ignore (_exponent token 'e') in
  float_of_string (_token input width read)

let _need_hexadecimal is_met = if not is_met then _fail [ "not a valid float in hexadecimal notation" ]

(* What follows a [0x]. It says whether there was a point or an exponent. *)
let _hexadecimal token precision ~may_lack_digits =
  let is_at text = (not (_is_over token)) && String.contains text (_peek token._input) in
  if not (_is_over token || (may_lack_digits && is_at ".pP")) then _digits token 16;
  let has_point = _accept token (( = ) '.') in
  if has_point && not (_is_over token || is_at "pP") then
    _digits { token with _limit = Int.min token._limit (token._input._taken + precision) } 16;
  (_accept_letter token 'p' && (_need_hexadecimal (not (_is_over token)); _signed_decimal token; true)) || has_point

(* As [%h]. *)
let _hex_float input width precision =
  let need = _need_hexadecimal in
  let read token =
    let spell word = String.iter (fun letter -> need (_accept_letter token letter)) word in
    need (not (_is_over token));
    _sign token;
    if _accept_letter token 'n' then spell "an"
    else if _accept_letter token 'i' then spell "nfinity"
    else (spell "0x"; ignore (_hexadecimal token precision ~may_lack_digits:true))
  in
  float_of_string (_token input width read)

(* As [%F]. *)
let _float_literal input width precision =
  let need is_met = if not is_met then _fail [ "no dot or exponent part found in float token" ] in
  let read token =
    need (not (_is_over token));
    _sign token;
    let is_zero = _accept token (( = ) '0') in
    need (is_zero || _accept token (fun c -> _digit_value c < 10));
    if is_zero && _accept_letter token 'x' then need (_hexadecimal token precision ~may_lack_digits:false)
    else begin
      _more_digits token 10;
      let has_fraction = _fraction token precision 10 in
      need (_exponent token 'e' || has_fraction)
    end
  in
  float_of_string (_token input width read)

let _char input = let c = _peek input in _skip input; input._tokens <- input._tokens + 1; c
let _count input = input._taken
let _token_count input = input._tokens

(* A newline counts as soon as it has been looked at. *)
let _line_count input = input._lines + Bool.to_int (input._seen = input._taken && _next input = Char.code '\n')

(* Literals of OCaml. [what] is the kind, for errors. *)

let _inside token what =
  if _is_spent token then _fail [ "scanning of "; what; " failed: the specified length was too short for token" ];
  if end_of_input token._input then _fail [ "scanning of "; what; " failed: premature end of file occurred before end of token" ];
  _peek token._input

let _take token c = Buffer.add_char token._text_read c; _skip token._input

(* What follows a backslash. *)
let _escape token =
  let input = token._input in
  let illegal c = _fail [ "illegal escape character "; _quoted c ] in
  let next_digit base =
    _skip input;
    if end_of_input input then illegal '\000' else let c = _peek input in if _digit_value c < base then c else illegal c
  in
  match _inside token "a Char" with
  | ('\\' | '\'' | '"') as c -> _take token c
  | 'n' -> _take token '\n'
  | 't' -> _take token '\t'
  | 'b' -> _take token '\b'
  | 'r' -> _take token '\r'
  | 'x' ->
      let high = _digit_value (next_digit 16) in
      _take token (Char.unsafe_chr ((16 * high) + _digit_value (next_digit 16)))
  | '0' .. '9' as first ->
      let digits = String.init 3 (function 0 -> first | _ -> next_digit 10) in
      let code = int_of_string digits in
      if code > 255 then _fail [ "bad character decimal encoding \\"; digits ] else _take token (Char.unsafe_chr code)
  | c -> illegal c

(* As [%C]. *)
let _char_literal input =
  let read token =
    _expect input '\'';
    (match _inside token "a Char" with '\\' -> _skip input; _escape token | c -> _take token c);
    ignore (_inside token "a Char");
    _expect input '\''
  in
  (_token input (1 lsl 60) read).[0]

(* As [%S]. A backslash at the end of a line joins it to the next, without the spaces that start that. *)
let _string_literal input width =
  let read token =
    let next () = _inside token "a String" in
    let join_lines () = _skip input; while next () = ' ' do _skip input done in
    _expect input '"';
    while next () <> '"' do
      if next () <> '\\' then _take token (next ())
      else begin
        _skip input;
        match next () with
        | '\n' -> join_lines ()
        | '\r' -> _skip input; if next () = '\n' then join_lines () else _take token '\r'
        | _ -> _escape token
      end
    done;
    _skip input
  in
  _token input width read

(* A format in quotes, which must have the type of [model]. *)
let _format input width model =
  let source = _string_literal input width in
  try Dynamic_format.of_string source ~model with Failure problem -> _fail [ problem ]

let _substitute input format = Dynamic_format.substitute input format

(* A conversion that only Printf has. *)
let _refuse (_ : in_channel) problem = invalid_arg ("scanf: bad conversion " ^ problem)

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

let kscanf (input : in_channel) on_error format =
  format._scan (fun read receiver ->
      match read input with
      | deliver -> deliver receiver
      | exception ((Scan_failure _ | Failure _ | End_of_file) as e) -> on_error input e)

let _report input = function
  | Scan_failure problem | Failure problem ->
      raise (Scan_failure (Printf.sprintf "scanf: bad input at char number %d: %s" input._taken problem))
  | e -> raise e

let bscanf input format = kscanf input _report format
let scanf format = bscanf stdin format
let sscanf text format = bscanf (from_string text) format
let ksscanf text on_error format = kscanf (from_string text) on_error format

let bscanf_opt (input : in_channel) format =
  format._scan (fun read receiver ->
      match read input with
      | deliver -> Some (deliver receiver)
      | exception (Scan_failure _ | Failure _ | End_of_file) -> None)

let scanf_opt format = bscanf_opt stdin format
let sscanf_opt text format = bscanf_opt (from_string text) format
let unescaped text = sscanf ("\"" ^ text ^ "\"") "%S%!" Fun.id
let bscanf_format input (model : 'format) (use : 'format -> _) = use (_format input (1 lsl 60) model._source)
let sscanf_format text model use = bscanf_format (from_string text) model use
let format_from_string text model = sscanf_format (Printf.sprintf "%S" text) model Fun.id
