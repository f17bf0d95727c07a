(* Formats that are read while the program runs. This interprets what [infer/format] compiles.

   The caller knows the format's type, and only gives text whose digest is that type's. So the
   arguments can be taken, and values delivered, in boxes. *)

type number = Absent | Written of int | Star

type conversion = {
  flags : string;
  width : number;
  precision : number;
  size : string;  (* The [l], [L] or [n] before an integer's letter. *)
  letter : char;
  set : string;  (* What stands between the brackets of a [%[..]]. *)
}

type piece =
  | Text of string
  | Directive of string
  | Described of string * piece list
  | Flush
  | Conversion of conversion

let _has flag conversion = String.contains conversion.flags flag

(* Parsing *)

let _between text start stop = String.sub text start (stop - start)
let _is_at set text at = at < String.length text && String.contains set text.[at]
let rec _past set text at = if _is_at set text at then _past set text (at + 1) else at
let _digits = "0123456789"

(* The place after a [<1 -2>] at [at] that has at most [most] numbers, or else [otherwise]. *)
let _past_numbers most text at ~otherwise =
  let rec from left at =
    let start = if _is_at "-" text at then at + 1 else at in
    let next = _past " " text (_past _digits text start) in
    if left = 0 || not (_is_at _digits text start) then otherwise else if _is_at ">" text next then next + 1 else from (left - 1) next
  in
  if _is_at "<" text at then from most (_past " " text (at + 1)) else otherwise

let _number text at =
  match _past _digits text at with
  | _ when _is_at "*" text at -> (Star, at + 1)
  | stop when stop > at -> (Written (int_of_string (_between text at stop)), stop)
  | _ -> (Absent, at)

(* What follows the [%] before [start], and the place after it. *)
let _conversion text start =
  let fail at problem = Printf.ksprintf failwith "invalid format %S: at character number %d, %s" text at problem in
  let unfinished () = fail (String.length text) "unexpected end of format" in
  let after_flags = _past "-+0#_ " text start in
  let width, at = _number text after_flags in
  let sign = if _is_at "." text at then _between text (at + 1) (_past "+-" text (at + 1)) else "" in
  let precision, at =
    if not (_is_at "." text at) then (Absent, at)
    else match _number text (at + 1 + String.length sign) with Absent, at -> (Written 0, at) | found -> found
  in
  let size = if _is_at "lLn" text at && _is_at "diuxXo" text (at + 1) then _between text at (at + 1) else "" in
  let at = at + String.length size in
  let letter = if at < String.length text then text.[at] else unfinished () in
  let width, precision = if not (String.contains "sSbB" letter) then (width, precision) else ((if width = Absent then precision else width), Absent) in
  let flags = _between text start after_flags ^ if sign = "-" then sign else "" in
  let conversion set = Conversion { flags; width; precision; size; letter; set } in
  match letter with
  | ',' -> ([], at + 1)
  | '%' | '@' -> ([ Text (String.make 1 letter) ], at + 1)
  | '!' -> ([ Flush ], at + 1)
  | '[' -> (
      let second = Int.min (String.length text) (at + if _is_at "^" text (at + 1) then 3 else 2) in
      match String.index_from_opt text second ']' with
      | Some stop -> ([ conversion (_between text (at + 1) stop) ], stop + 1)
      | None -> unfinished ())
  | '(' | '{' -> fail at "not supported: a format inside one that is read at run time"
  | _ when String.contains "diuxXolnLNfFeEgGhHsScCbBatr" letter -> ([ conversion "" ], at + 1)
  | _ -> fail at (Printf.sprintf "invalid conversion \"%%%c\"" letter)

let rec parse text =
  let rec from at pieces =
    let take make stop = from stop (make (_between text at stop) :: pieces) in
    let directive stop = take (fun text -> Directive text) stop and plain stop = take (fun text -> Text text) stop in
    let rec text_end at = if at = String.length text || _is_at "%@" text at then at else text_end (at + 1) in
    if at = String.length text then List.rev pieces
    else if text.[at] = '%' then let found, next = _conversion text (at + 1) in from next (found @ pieces)
    else if text.[at] <> '@' then plain (text_end at)
    else if at + 1 = String.length text then plain (at + 1)
    else
      match text.[at + 1] with
      | '%' -> if _is_at "%" text (at + 2) then from (at + 3) (Directive "@%" :: pieces) else plain (at + 1)
      | ';' -> directive (_past_numbers 2 text (at + 2) ~otherwise:(at + 2))
      | '[' | '{' -> (
          match if _is_at "<" text (at + 2) then String.index_from_opt text at '>' else None with
          | Some last -> from (last + 1) (Described (_between text at (at + 2), parse (_between text (at + 2) (last + 1))) :: pieces)
          | None -> directive (at + 2))
      | _ -> directive (_past_numbers 1 text (at + 1) ~otherwise:(at + 2))
  in
  from 0 []

(* Types *)

let rec _flatten pieces =
  List.concat_map (function Described (opening, inner) -> Directive opening :: _flatten inner | piece -> [ piece ]) pieces

(* The plainest conversion of each type that the pieces take. *)
let _types pieces =
  let of_conversion c =
    let own =
      match c.letter with
      | 'f' | 'F' | 'e' | 'E' | 'g' | 'G' | 'h' | 'H' -> "%f"
      | 's' | 'S' | '[' -> "%s"
      | 'c' | 'C' -> "%c"
      | 'b' | 'B' -> "%B"
      | 'a' | 't' | 'r' -> "%" ^ String.make 1 c.letter
      | _ -> "%" ^ c.size ^ "i"
    in
    if _has '_' c then if c.letter = 'r' then [ "%_r" ] else []
    else List.filter_map (fun number -> if number = Star then Some "%i" else None) [ c.width; c.precision ] @ [ own ]
  in
  List.concat_map (function Conversion c -> of_conversion c | _ -> []) (_flatten pieces)

(* Functions of any number of boxes: see [translate/variadic.rs]. An argument is a function of a count
   and a source of that many boxes, which applies the value that was given to them. *)

type argument = int -> (unit -> Obj.t) -> Obj.t

external _curry : int -> Obj.t -> 'a = "%curry"
external _uncurry : 'a -> int -> (unit -> Obj.t) -> Obj.t = "%uncurry"

let _dispenser items = let left = Queue.of_seq (List.to_seq items) in fun () -> Queue.take left
let _apply (f : argument) boxes = f (List.length boxes) (_dispenser boxes)

(* A function that takes [count] arguments, and then gives what [finish] makes of them. *)
let _variadic count finish =
  let rec gather left taken =
    if left = 0 then finish (List.rev taken) else Obj.repr (fun (x : argument) -> gather (left - 1) (x :: taken))
  in
  _curry count (gather count [])

(* Printing. [next] gives each argument in turn. *)

let _convert c next =
  let value () = Obj.obj (_apply (next ()) []) in
  let number = function Absent -> 0 | Written n -> n | Star -> Obj.obj (_apply (next ()) []) in
  let width = number c.width in
  let precision = number c.precision in
  let letter = if String.contains "lnLN" c.letter then 'u' else c.letter in
  let spec = c.flags ^ (if c.precision = Absent then "" else ".") ^ String.make 1 letter in
  match List.hd (List.rev (_types [ Conversion c ])) with
  | "%i" -> Convert.int spec width precision (value ())
  | "%li" -> Convert.int32 spec width precision (value ())
  | "%ni" -> Convert.nativeint spec width precision (value ())
  | "%f" -> Convert.float spec width precision (value ())
  | "%s" -> Convert.string spec width precision (value ())
  | "%c" -> Convert.char spec width precision (value ())
  | "%B" -> Convert.bool spec width precision (value ())
  | _ -> Convert.int64 spec width precision (value ())

let rec _write pieces next sink =
  let print printer values = sink._splice (Obj.obj (_apply printer (Obj.repr sink._channel :: values))) in
  let write = function
    | Text text -> sink._text text
    | Directive text -> sink._directive text
    | Described (opening, inner) -> Convert.described sink opening (_write inner next)
    | Flush -> sink._flush ()
    | Conversion c when _has '_' c -> Convert.refuse sink "%_"
    | Conversion { letter = ('[' | 'r') as letter; _ } -> Convert.refuse sink ("%" ^ String.make 1 letter)
    | Conversion { letter = 't'; _ } -> print (next ()) []
    | Conversion { letter = 'a'; _ } -> let printer = next () in print printer [ _apply (next ()) [] ]
    | Conversion c -> sink._text (_convert c next)
  in
  List.iter write pieces

(* Scanning. [next] gives each reader in turn. *)

let _members set ending =
  let is_negated = _is_at "^" set 0 in
  let members = Bytes.make 256 (if is_negated then '\001' else '\000') in
  let member at = if _is_at "%" set at && _is_at "%@" set (at + 1) then (set.[at + 1], at + 2) else (set.[at], at + 1) in
  let rec from at =
    if at < String.length set then begin
      let low, at = member at in
      let high, at = if _is_at "-" set at && at + 1 < String.length set then member (at + 1) else (low, at) in
      for code = Char.code low to Char.code high do Bytes.set_uint8 members code (Bool.to_int (not is_negated)) done;
      from at
    end
  in
  from (Bool.to_int is_negated);
  Option.iter (fun c -> Bytes.set_uint8 members (Char.code c) 0) ending;
  Bytes.to_string members

let _read_value input next c ending =
  let limit = function Written n -> n | Absent | Star -> 1 lsl 60 in
  let width = if c.width = Absent && _has '0' c then 0 else limit c.width and precision = limit c.precision in
  let open Scanf in
  match (c.size, c.letter) with
  | "l", _ -> Obj.repr (_int32 input width c.letter)
  | "L", _ -> Obj.repr (_int64 input width c.letter)
  | "n", _ -> Obj.repr (_nativeint input width c.letter)
  | _, 'n' -> Obj.repr (_count input)
  | _, 'l' -> Obj.repr (_line_count input)
  | _, ('N' | 'L') -> Obj.repr (_token_count input)
  | _, 'F' -> Obj.repr (_float_literal input width precision)
  | _, ('h' | 'H') -> Obj.repr (_hex_float input width precision)
  | _, ('f' | 'e' | 'E' | 'g' | 'G') -> Obj.repr (_float input width precision)
  | _, ('b' | 'B') -> Obj.repr (_bool input)
  | _, 'c' -> Obj.repr (if width = 0 then _peek input else _char input)
  | _, 'C' -> Obj.repr (_char_literal input)
  | _, 'S' -> Obj.repr (_string_literal input width)
  | _, 's' -> Obj.repr (match ending with Some stop -> _string_until input width stop | None -> _word input width)
  | _, '[' -> let text = _string input width (_members c.set ending) in Option.iter (_indication input) ending; Obj.repr text
  | _, 'r' -> _apply (next ()) [ Obj.repr input ]
  | _ -> Obj.repr (_int input width c.letter)

(* Reads by the format [source], and gives a function that passes the values to a receiver. *)
let _read source pieces next input =
  let refuse name = Scanf._refuse input (Printf.sprintf "%S in format \"%s\"" name source) in
  let rec from values = function
    | [] -> List.rev values
    | (Text text | Directive text | Described (text, _)) :: rest -> Scanf._text input text; from values rest
    | Flush :: rest -> Scanf._end input; from values rest
    | Conversion { letter = ('a' | 't') as letter; _ } :: _ -> refuse ("%" ^ String.make 1 letter)
    | Conversion c :: _ when c.width = Star || c.precision = Star -> refuse "%*"
    | Conversion c :: _ when _has '-' c && c.width <> Absent -> refuse "%-"
    | Conversion c :: rest ->
        let ending, rest =
          match rest with
          | Directive text :: rest when c.letter = 's' || (c.letter = '[' && not (_is_at "[{" text 1)) ->
              (Some text.[1], Text (_between text 2 (String.length text)) :: rest)
          | _ -> (None, rest)
        in
        let value = _read_value input next c ending in
        from (if _has '_' c then values else value :: values) rest
  in
  let values = from [] (_flatten pieces) in
  fun receiver -> Obj.obj (_apply (_uncurry receiver) values)

(* What [%( .. %)] reads by the format that it has found. *)
let substitute input format =
  let no_reader () = invalid_arg "scanf: not supported: %r inside %( .. %)" in
  _read format._source (parse format._source) no_reader input

(* [source] as a format, which must have the type of the format [model]. *)
let of_string source ~model : _ format6 =
  let pieces = parse source in
  let types = _types pieces in
  if types <> _types (parse model) then Printf.ksprintf failwith "bad input: format type mismatch between %S and %S" source model;
  let count weight = List.fold_left (fun n own -> n + weight own) 0 types in
  let values = count (function "%a" -> 2 | "%_r" -> 0 | _ -> 1) and readers = count (function "%r" | "%_r" -> 1 | _ -> 0) in
  { _source = source;
    _expand = (fun k -> _variadic values (fun given -> Obj.repr (k (fun sink -> _write pieces (_dispenser given) sink))));
    _scan =
      (fun k ->
        _variadic readers (fun given -> Obj.repr (k (fun channel -> _read source pieces (_dispenser given) (Scanf._input channel))))) }
