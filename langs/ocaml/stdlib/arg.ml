type spec =
  | Unit of (unit -> unit)
  | Bool of (bool -> unit)
  | Set of bool ref
  | Clear of bool ref
  | String of (string -> unit)
  | Set_string of string ref
  | Int of (int -> unit)
  | Set_int of int ref
  | Float of (float -> unit)
  | Set_float of float ref
  | Tuple of spec list
  | Symbol of string list * (string -> unit)
  | Rest of (string -> unit)
  | Rest_all of (string list -> unit)
  | Expand of (string -> string array)

type key = string
type doc = string
type usage_msg = string
type anon_fun = string -> unit

exception Bad of string
exception Help of string

(* What is wrong with the command line, as the user will read it. *)
exception Refused_ of string
exception Wants_help_

let current = ref 0

(* Help *)

let _find key options = List.find_map (fun (own, spec, _) -> if own = key then Some spec else None) options

let _with_help options =
  let entry key = (key, Unit (fun () -> raise Wants_help_), " Display this list of options") in
  options @ List.map entry (List.filter (fun key -> Option.is_none (_find key options)) [ "-help"; "--help" ])

let _choices opening separator closing = function
  | [] -> "<none>"
  | symbols -> opening ^ String.concat separator symbols ^ closing

let usage_string options message =
  let line = function
    | _, _, "" -> ""
    | key, Symbol (symbols, _), doc -> Printf.sprintf "  %s %s%s\n" key (_choices "{" "|" "}" symbols) doc
    | key, _, doc -> Printf.sprintf "  %s %s\n" key doc
  in
  String.concat "" (message :: "\n" :: List.map line (_with_help options))

let usage options message = prerr_string (usage_string options message)

(* Where the description starts in [doc], after the name of the argument and the blanks that follow it. *)
let _description doc =
  let rec past_spaces i = if i < String.length doc && doc.[i] = ' ' then past_spaces (i + 1) else i in
  match (String.index_opt doc '\t', String.index_opt doc ' ') with
  | Some i, _ | None, Some i -> past_spaces (i + 1)
  | None, None -> String.length doc

let align ?(limit = max_int) options =
  let options = _with_help options in
  let width (key, spec, doc) = String.length key + match spec with Symbol _ -> 0 | _ -> _description doc in
  let column = Int.min limit (List.fold_left (fun widest option -> Int.max widest (width option)) 0 options) in
  let pad ((key, spec, doc) as option) =
    let start = _description doc and tab = String.index_opt doc '\t' in
    let spaced = String.mapi (fun i c -> if Some i = tab then ' ' else c) doc in
    let blanks count = String.make (Int.max 0 count) ' ' in
    match spec with
    | _ when doc = "" -> option
    | Symbol _ -> (key, spec, "\n   " ^ blanks (column - start) ^ spaced)
    | _ -> (key, spec, String.sub spaced 0 start ^ blanks (column - width option) ^ String.sub spaced start (String.length doc - start))
  in
  List.map pad options

(* Parsing *)

let _refuse format = Printf.ksprintf (fun problem -> raise (Refused_ problem)) format

(* Does what [spec] says for the option [word], which is at [!current] and may have had a value [attached] by [=]. *)
let _obey ~may_expand current argv word attached spec =
  let wrong value expected = _refuse "wrong argument '%s'; option '%s' expects %s" value word expected in
  let no_value () = Option.iter (fun value -> wrong value "no argument") attached in
  let with_value use =
    match attached with
    | Some value -> use value
    | None when !current + 1 < Array.length !argv -> use !argv.(!current + 1); incr current
    | None -> _refuse "option '%s' needs an argument" word
  in
  let parsed parse expected use =
    with_value (fun text -> match parse text with Some value -> use value | None -> wrong text expected)
  in
  let rest use = no_value (); while !current + 1 < Array.length !argv do with_value use done in
  let rec obey = function
    | Unit use -> no_value (); use ()
    | Set flag -> no_value (); flag := true
    | Clear flag -> no_value (); flag := false
    | Bool use -> parsed bool_of_string_opt "a boolean" use
    | String use -> with_value use
    | Int use -> parsed int_of_string_opt "an integer" use
    | Float use -> parsed float_of_string_opt "a float" use
    | Set_string cell -> obey (String (( := ) cell))
    | Set_int cell -> obey (Int (( := ) cell))
    | Set_float cell -> obey (Float (( := ) cell))
    | Tuple specs -> no_value (); List.iter obey specs
    | Symbol (symbols, use) ->
        parsed (fun text -> List.find_opt (String.equal text) symbols) ("one of: " ^ _choices "" " " "" symbols) use
    | Rest use -> rest use
    | Rest_all use ->
        let words = ref [] in
        rest (fun word -> words := word :: !words);
        use (List.rev !words)
    | Expand _ when not may_expand -> invalid_arg "Arg.Expand is is only allowed with Arg.parse_and_expand_argv_dynamic"
    | Expand expand ->
        let added = ref [||] in
        with_value (fun value -> added := expand value);
        let seen = !current + 1 in
        argv := Array.concat [ Array.sub !argv 0 seen; !added; Array.sub !argv seen (Array.length !argv - seen) ]
  in
  obey spec

(* The spec of an option, and any value that follows its [=]. *)
let _recognise word options =
  let attached at =
    let value = String.sub word (at + 1) (String.length word - at - 1) in
    Option.map (fun spec -> (spec, Some value)) (_find (String.sub word 0 at) options)
  in
  match (_find word options, Option.bind (String.index_opt word '=') attached) with
  | Some spec, _ -> (spec, None)
  | None, Some found -> found
  | None, None when word = "-help" || word = "--help" -> raise Wants_help_
  | None, None -> _refuse "unknown option '%s'" word

let _parse ~may_expand current argv options anonymous message =
  let first = !current in
  try
    incr current;
    while !current < Array.length !argv do
      let word = !argv.(!current) in
      if String.starts_with ~prefix:"-" word then
        let spec, attached = _recognise word !options in
        _obey ~may_expand current argv word attached spec
      else anonymous word;
      incr current
    done
  with
  | Wants_help_ -> raise (Help (usage_string !options message))
  | Refused_ problem | Bad problem ->
      raise (Bad (Printf.sprintf "%s: %s.\n%s" !argv.(first) problem (usage_string !options message)))

let parse_and_expand_argv_dynamic current argv options anonymous message =
  _parse ~may_expand:true current argv options anonymous message

let parse_argv_dynamic ?(current = current) argv options anonymous message =
  _parse ~may_expand:false current (ref argv) options anonymous message

let parse_argv ?current argv options anonymous message = parse_argv_dynamic ?current argv (ref options) anonymous message

let _or_exit parse =
  try parse () with
  | Bad report -> prerr_string report; exit 2
  | Help text -> print_string text; exit 0

let parse_dynamic options anonymous message = _or_exit (fun () -> parse_argv_dynamic Sys.argv options anonymous message)
let parse options anonymous message = parse_dynamic (ref options) anonymous message

let parse_expand options anonymous message =
  _or_exit (fun () -> parse_and_expand_argv_dynamic (ref !current) (ref Sys.argv) (ref options) anonymous message)

(* Files of arguments *)

let _read terminator path =
  match List.rev (String.split_on_char terminator (In_channel.with_open_bin path In_channel.input_all)) with
  | "" :: words | words -> Array.of_list (List.rev words)

let _write terminator path words =
  Out_channel.with_open_bin path (fun file ->
      Array.iter (fun word -> output_string file word; output_char file terminator) words;
      flush file)

let read_arg path = Array.map (fun line -> Option.value (Filename.chop_suffix_opt ~suffix:"\r" line) ~default:line) (_read '\n' path)
let read_arg0 path = _read '\000' path
let write_arg path words = _write '\n' path words
let write_arg0 path words = _write '\000' path words
