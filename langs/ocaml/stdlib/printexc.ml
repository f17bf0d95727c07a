type t = exn = ..

(* An argument of an exception, as far as it can be shown. *)
type _field = Int_ of int | String_ of string | Float_ of float | Other_

external _exception_name : exn -> string = "%exn_name"
external _exception_fields : exn -> _field list = "%exn_fields"

let _printers : (exn -> string option) list ref = ref []
let register_printer printer = _printers := printer :: !_printers
let exn_slot_name e = _exception_name e
external exn_slot_id : exn -> int = "%exn_number"

let _field = function
  | Int_ n -> string_of_int n
  | String_ s -> Printf.sprintf "%S" s
  | Float_ x -> string_of_float x
  | Other_ -> "_"

let _located (file, line, column) width problem =
  Printf.sprintf "File \"%s\", line %d, characters %d-%d: %s" file line column (column + width) problem

let to_string_default = function
  | Out_of_memory -> "Out of memory"
  | Stack_overflow -> "Stack overflow"
  | Match_failure place -> _located place 5 "Pattern matching failed"
  | Assert_failure place -> _located place 6 "Assertion failed"
  | Undefined_recursive_module place -> _located place 6 "Undefined recursive module"
  | e -> (
      match _exception_fields e with
      | [] -> _exception_name e
      | fields -> _exception_name e ^ "(" ^ String.concat ", " (List.map _field fields) ^ ")")

let rec use_printers e =
  match (List.find_map (fun printer -> try printer e with _ -> None) !_printers, e) with
  | None, Fun.Finally_raised cause -> Some ("Fun.Finally_raised: " ^ to_string cause)
  | text, _ -> text

and to_string e = match use_printers e with Some text -> text | None -> to_string_default e

(* A backtrace is shown if nothing catches the exception. To the program itself it is always empty. *)

type raw_backtrace_entry = private int
type raw_backtrace = { _entries : raw_backtrace_entry array }
type raw_backtrace_slot = { _raw_slot : unit }
type backtrace_slot = { _slot : unit }
type location = { filename : string; line_number : int; start_char : int; end_char : int; end_line : int; end_col : int }

external _with_backtraces : bool -> bool = "%backtraces"
let record_backtrace on = _recording := _with_backtraces on
let backtrace_status () = !_recording
let get_backtrace () = ""
let print_backtrace (_ : out_channel) = ()
let get_raw_backtrace () = { _entries = [||] }
let get_callstack (_ : int) = get_raw_backtrace ()
let raw_backtrace_entries backtrace = backtrace._entries
let raw_backtrace_length backtrace = Array.length backtrace._entries
let raw_backtrace_to_string (_ : raw_backtrace) = ""
let print_raw_backtrace (_ : out_channel) (_ : raw_backtrace) = ()
let raise_with_backtrace e (_ : raw_backtrace) = raise e
let backtrace_slots (_ : raw_backtrace) : backtrace_slot array option = None
let backtrace_slots_of_raw_entry (_ : raw_backtrace_entry) : backtrace_slot array option = None
let get_raw_backtrace_slot (_ : raw_backtrace) (_ : int) : raw_backtrace_slot =
  invalid_arg "Printexc.get_raw_backtrace_slot: index out of bounds"

let get_raw_backtrace_next_slot (_ : raw_backtrace_slot) : raw_backtrace_slot option = None
let convert_raw_backtrace_slot slot = { _slot = slot._raw_slot }

(* No program can come by a slot. *)
module Slot = struct
  type t = backtrace_slot

  let is_raise (_ : t) = false
  let is_inline (_ : t) = false
  let location (_ : t) : location option = None
  let name (_ : t) : string option = None
  let format (_ : int) (_ : t) : string option = None
end

(* Uncaught exceptions *)

let default_uncaught_exception_handler e (_ : raw_backtrace) = prerr_endline ("Fatal error: exception " ^ to_string e)
let _handler = ref default_uncaught_exception_handler
let set_uncaught_exception_handler handler = _handler := handler

(* How a program ends that has registered a printer or a handler. *)
let _uncaught_by_printers e =
  let say line = ignore (_try_write 2 line) in
  flush_all ();
  (try !_handler e (get_raw_backtrace ())
   with other ->
     say ("Fatal error: exception " ^ to_string e ^ "\n");
     say ("Fatal error in uncaught exception handler: exception " ^ to_string other ^ "\n"));
  _die ()

let string_of_extension_constructor value = to_string_default (Obj.obj value)

let print f x =
  try f x with e -> prerr_endline ("Uncaught exception: " ^ to_string e); raise e

let catch f x = try f x with e -> flush stdout; prerr_string ("Uncaught exception: " ^ to_string e ^ "\n"); exit 2
