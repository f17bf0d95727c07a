type t = exn

let _printers : (exn -> string option) list ref = ref []
let register_printer printer = _printers := printer :: !_printers
let exn_slot_name e = _exception_name e

let _field = function
  | Runtime.Int n -> string_of_int n
  | Runtime.String s -> Printf.sprintf "%S" s
  | Runtime.Float x -> string_of_float x
  | Runtime.Other -> "_"

let _located (file, line, column) width problem =
  Printf.sprintf "File \"%s\", line %d, characters %d-%d: %s" file line column (column + width) problem

let to_string_default = function
  | Out_of_memory -> "Out of memory"
  | Stack_overflow -> "Stack overflow"
  | Match_failure place -> _located place 5 "Pattern matching failed"
  | Assert_failure place -> _located place 6 "Assertion failed"
  | e -> (
      match _exception_fields e with
      | [] -> _exception_name e
      | fields -> _exception_name e ^ "(" ^ String.concat ", " (List.map _field fields) ^ ")")

let rec use_printers e =
  match (List.find_map (fun printer -> try printer e with _ -> None) !_printers, e) with
  | None, Fun.Finally_raised cause -> Some ("Fun.Finally_raised: " ^ to_string cause)
  | text, _ -> text

and to_string e = match use_printers e with Some text -> text | None -> to_string_default e

(* How a program ends that has registered a printer. *)
let _uncaught_by_printers e = flush_all (); prerr_string ("Fatal error: exception " ^ to_string e ^ "\n"); _exit 2

external _escape : string -> string = "escape"

(* The same without printers. It uses no other module, so that it adds little to compile. *)
let _uncaught_by_printexc e =
  let write = function
    | Runtime.Float x -> _say (string_of_float x)
    | Runtime.String s -> _write_field (Runtime.String (_escape s))
    | field -> _write_field field
  in
  let located (file, line, column) width problem =
    flush_all ();
    _say "Fatal error: exception File \""; _say file;
    _say "\", line "; _say_int line;
    _say ", characters "; _say_int column; _say "-"; _say_int (column + width);
    _say problem;
    _exit 2
  in
  let plain line = flush_all (); _say line; _exit 2 in
  match e with
  | Match_failure place -> located place 5 ": Pattern matching failed\n"
  | Assert_failure place -> located place 6 ": Assertion failed\n"
  | Stack_overflow -> plain "Fatal error: exception Stack overflow\n"
  | Out_of_memory -> plain "Fatal error: exception Out of memory\n"
  | _ -> _report write e

let print f x =
  try f x with e -> prerr_endline ("Uncaught exception: " ^ to_string e); raise e

(* Exceptions carry no backtrace, as in an OCaml program built without [-g]. *)
let _recording = ref false
let record_backtrace on = _recording := on
let backtrace_status () = !_recording
let get_backtrace () = ""
let print_backtrace (_ : out_channel) = ()
