(* The names that every program starts with. Every run parses this file, so longer definitions
   live in the modules that they belong to. *)

exception Exit

external raise : exn -> 'a = "%raise"
external raise_notrace : exn -> 'a = "%raise"
let failwith message = raise (Failure message)
let invalid_arg message = raise (Invalid_argument message)

external ( = ) : 'a -> 'a -> bool = "%equal"
external ( <> ) : 'a -> 'a -> bool = "%notequal"
external ( < ) : 'a -> 'a -> bool = "%less"
external ( <= ) : 'a -> 'a -> bool = "%lessequal"
external ( > ) : 'a -> 'a -> bool = "%greater"
external ( >= ) : 'a -> 'a -> bool = "%greaterequal"
external ( == ) : 'a -> 'a -> bool = "%same"
external ( != ) : 'a -> 'a -> bool = "%notsame"
external compare : 'a -> 'a -> int = "%compare"
let min a b = if a <= b then a else b
let max a b = if a >= b then a else b

external not : bool -> bool = "%not"
external ( && ) : bool -> bool -> bool = "%andalso"
external ( || ) : bool -> bool -> bool = "%orelse"
external ( |> ) : 'a -> ('a -> 'b) -> 'b = "%revapply"
external ( @@ ) : ('a -> 'b) -> 'a -> 'b = "%apply"
external ignore : 'a -> unit = "%ignore"
external fst : 'a * 'b -> 'a = "%fst"
external snd : 'a * 'b -> 'b = "%snd"

external ref : 'a -> 'a ref = "%ref"
external ( ! ) : 'a ref -> 'a = "%deref"
external ( := ) : 'a ref -> 'a -> unit = "%assign"
external incr : int ref -> unit = "%incr"
external decr : int ref -> unit = "%decr"

external ( ~- ) : int -> int = "%neg"
external ( ~+ ) : int -> int = "%identity"
external ( + ) : int -> int -> int = "%add"
external ( - ) : int -> int -> int = "%sub"
external ( * ) : int -> int -> int = "%mul"
external ( / ) : int -> int -> int = "%div"
external ( mod ) : int -> int -> int = "%rem"
external ( land ) : int -> int -> int = "%and"
external ( lor ) : int -> int -> int = "%or"
external ( lxor ) : int -> int -> int = "%xor"
external ( lsl ) : int -> int -> int = "%shl"
external ( lsr ) : int -> int -> int = "%lsr"
external ( asr ) : int -> int -> int = "%shr"
external lnot : int -> int = "%not"
external abs : int -> int = "%abs"
let succ n = n + 1
let pred n = n - 1
let max_int = 0x3FFF_FFFF_FFFF_FFFF
let min_int = -0x4000_0000_0000_0000

external ( ~-. ) : float -> float = "%neg"
external ( ~+. ) : float -> float = "%identity"
external ( +. ) : float -> float -> float = "%add"
external ( -. ) : float -> float -> float = "%sub"
external ( *. ) : float -> float -> float = "%mul"
external ( /. ) : float -> float -> float = "%div"
external ( ** ) : float -> float -> float = "%pow"
external mod_float : float -> float -> float = "%fmod"
external abs_float : float -> float = "%abs"
external sqrt : float -> float = "%sqrt"
external floor : float -> float = "%floor"
external ceil : float -> float = "%ceil"
external exp : float -> float = "%exp"
external expm1 : float -> float = "%expm1"
external log : float -> float = "%log"
external log10 : float -> float = "%log10"
external log1p : float -> float = "%log1p"
external sin : float -> float = "%sin"
external cos : float -> float = "%cos"
external tan : float -> float = "%tan"
external asin : float -> float = "%asin"
external acos : float -> float = "%acos"
external atan : float -> float = "%atan"
external sinh : float -> float = "%sinh"
external cosh : float -> float = "%cosh"
external tanh : float -> float = "%tanh"
external asinh : float -> float = "%asinh"
external acosh : float -> float = "%acosh"
external atanh : float -> float = "%atanh"
external atan2 : float -> float -> float = "%atan2"
external hypot : float -> float -> float = "%hypot"
external float : int -> float = "%conv"
external float_of_int : int -> float = "%conv"
external truncate : float -> int = "%conv"
external int_of_float : float -> int = "%conv"
external _float_of_bits : int64 -> float = "%bitcast"
let infinity = _float_of_bits 0x7FF0_0000_0000_0000L
let neg_infinity = _float_of_bits 0xFFF0_0000_0000_0000L
let nan = _float_of_bits 0x7FF8_0000_0000_0001L
let max_float = 0x1.FFFF_FFFF_FFFF_Fp1023
let min_float = 0x1p-1022
let epsilon_float = 0x1p-52

type fpclass = FP_normal | FP_subnormal | FP_zero | FP_infinite | FP_nan

let classify_float x = Float.classify_float x
let copysign x sign = Float.copy_sign x sign
let frexp x = Float.frexp x
let ldexp x exponent = Float.ldexp x exponent
let modf x = Float.modf x

external int_of_char : char -> int = "%conv"
let char_of_int n = Char._of_int "char_of_int" n
let ( ^ ) a b = String.cat a b
let ( @ ) a b = List.append a b

let string_of_bool b = if b then "true" else "false"
let bool_of_string_opt = function "true" -> Some true | "false" -> Some false | _ -> None
let bool_of_string s = match bool_of_string_opt s with Some b -> b | None -> invalid_arg "bool_of_string"

let int_of_string s = match Decimal.of_string s with Some n -> n | None -> failwith "int_of_string"
let int_of_string_opt s = Decimal.of_string s
let string_of_int n = Decimal.to_string n
let float_of_string s = Float.of_string s
let float_of_string_opt s = Float.of_string_opt s
external string_of_float : float -> string = "float_to_string"
let valid_float_lexem s = if String.for_all (fun c -> c = '-' || Char._digit c < 10) s then s ^ "." else s

let ( ^^ ) first second = Printf._join first second
let string_of_format format = format._source
let format_of_string (format : _ format6) = format

(* The descriptor decides [=], [compare] and the hash. The host closes a file when its owner dies, so
   that is kept alive through each use of the descriptor. A standard channel needs none. *)
type out_channel = { _target : int; _target_owner : _file; mutable _is_buffered : bool }

(* [_block] is the last that was read from the host, and its first [_used] bytes are consumed. *)
type in_channel = { _origin : int; _origin_owner : _file; mutable _block : string; mutable _used : int }

type open_flag =
  | Open_rdonly | Open_wronly | Open_append | Open_creat | Open_trunc | Open_excl | Open_binary | Open_text | Open_nonblock

external _no_owner : unit -> _file = "%zero"
external _keep_alive : _file -> unit = "%keep_alive"

(* Each says whether it succeeded. *)
external _try_write : int -> string -> bool = "write"
external _try_write_word : int -> int -> int64 -> bool = "write_word"
external _try_write_char : int -> char -> bool = "write_char"
external _try_write_int : int -> int -> bool = "write_int"
external _try_flush : int -> bool = "flush"
external flush_all : unit -> unit = "flush_all"

(* The system's words for why the last operation failed, which are empty if it did not. *)
external _failure : unit -> string = "failure"

let _raise_failure () = raise (Sys_error (_failure ()))
let _raise_any_failure () = match _failure () with "" -> () | reason -> raise (Sys_error reason)

external _length : string -> int = "%length"
external _byte : string -> int -> char = "%unsafe_get"
external _widen : char -> int64 = "%conv"
external _shift : int64 -> int -> int64 = "%shl"
external _join : int64 -> int64 -> int64 = "%or"

(* A number reaches the host much sooner than a string, so up to eight bytes go as one. *)
let _write descriptor s =
  let rec pack at word = if at < 0 then word else pack (at - 1) (_join (_shift word 8) (_widen (_byte s at))) in
  let count = _length s in
  if not (if count <= 8 then _try_write_word descriptor count (pack (count - 1) 0L) else _try_write descriptor s) then
    _raise_failure ()

let _write_char descriptor c = if not (_try_write_char descriptor c) then _raise_failure ()
let _write_int descriptor n = if not (_try_write_int descriptor n) then _raise_failure ()
let _flush descriptor = if not (_try_flush descriptor) then _raise_failure ()

let stdin = { _origin = 0; _origin_owner = _no_owner (); _block = ""; _used = 0 }
let stdout = { _target = 1; _target_owner = _no_owner (); _is_buffered = true }
let stderr = { _target = 2; _target_owner = _no_owner (); _is_buffered = true }

let flush channel = _flush channel._target; _keep_alive channel._target_owner
let output_string channel s = _write channel._target s; _keep_alive channel._target_owner
let output_char channel c = _write_char channel._target c; _keep_alive channel._target_owner
let output_byte channel n = output_char channel (Char.unsafe_chr n)
let output_bytes channel b = output_string channel (Bytes.to_string b)
let output channel b start length = Out_channel.output channel b start length
let output_substring channel s start length = Out_channel.output_substring channel s start length
let output_binary_int channel n = Out_channel._output_binary_int channel n
external output_value : out_channel -> 'a -> unit = "%refuse output_value"
let set_binary_mode_out (_ : out_channel) (_ : bool) = ()
let open_out_gen flags permissions path = Out_channel.open_gen flags permissions path
let open_out path = Out_channel.open_text path
let open_out_bin path = Out_channel.open_bin path
let close_out channel = Out_channel.close channel
let close_out_noerr channel = Out_channel.close_noerr channel
let seek_out channel at = Out_channel.seek channel (Int64.of_int at)
let pos_out channel = Int64.to_int (Out_channel.pos channel)
let out_channel_length channel = Int64.to_int (Out_channel.length channel)

let print_string s = _write 1 s
let print_char c = _write_char 1 c
let print_int n = _write_int 1 n
let print_float x = print_string (string_of_float x)
let print_bytes b = output_bytes stdout b
let print_newline () = print_char '\n'; _flush 1
let print_endline s = print_string s; print_newline ()

let prerr_string s = _write 2 s
let prerr_char c = _write_char 2 c
let prerr_int n = _write_int 2 n
let prerr_float x = prerr_string (string_of_float x)
let prerr_bytes b = output_bytes stderr b
let prerr_newline () = prerr_char '\n'; _flush 2
let prerr_endline s = prerr_string s; prerr_newline ()

let _or_end_of_file = function Some x -> x | None -> raise End_of_file
let input_line channel = _or_end_of_file (In_channel.input_line channel)
let input_char channel = In_channel._next channel
let input_byte channel = int_of_char (input_char channel)
let input_binary_int channel = In_channel._input_binary_int channel
external input_value : in_channel -> 'a = "%refuse input_value"
let input channel b start length = In_channel.input channel b start length
let really_input_string channel n = _or_end_of_file (In_channel.really_input_string channel n)
let really_input channel b start length = _or_end_of_file (In_channel.really_input channel b start length)
let set_binary_mode_in (_ : in_channel) (_ : bool) = ()
let unsafe_really_input = really_input
let open_in_gen flags permissions path = In_channel.open_gen flags permissions path
let open_in path = In_channel.open_text path
let open_in_bin path = In_channel.open_bin path
let close_in channel = In_channel.close channel
let close_in_noerr channel = In_channel.close_noerr channel
let seek_in channel at = In_channel.seek channel (Int64.of_int at)
let pos_in channel = Int64.to_int (In_channel.pos channel)
let in_channel_length channel = Int64.to_int (In_channel.length channel)
let read_line () = _flush 1; input_line stdin
let read_int () = int_of_string (read_line ())
let read_int_opt () = int_of_string_opt (read_line ())
let read_float () = float_of_string (read_line ())
let read_float_opt () = float_of_string_opt (read_line ())

let do_domain_local_at_exit = ref (fun () -> ())
let _exit_actions : (unit -> unit) option ref list ref = ref []
let at_exit action = _exit_actions := ref (Some action) :: !_exit_actions

(* Each action runs once. One that is registered meanwhile waits for a later call, if there is any. *)
let _do_at_exit () =
  let rec run = function
    | [] -> ()
    | { contents = None } :: rest -> run rest
    | ({ contents = Some action } as pending) :: rest -> pending := None; action (); run rest
  in
  !do_domain_local_at_exit ();
  run !_exit_actions

let do_at_exit () = _do_at_exit (); flush_all ()

(* The host never returns from this. *)
external _exit : int -> unit = "exit"
let exit code = _do_at_exit (); _exit code; raise Exit

(* Ends the report of an uncaught exception. If this returns, the host adds the backtrace. *)
let _recording = ref false
let _die () = if not !_recording then _exit 2

(* It gives the host each argument of the exception, and returns the name. *)
external _prepare_report : exn -> string = "%exn_report"
external _report : string -> bool -> unit = "report_exception"

let _uncaught e = _report (_prepare_report e) false; _die ()
let _uncaught_by_printexc e = _report (_prepare_report e) true; _die ()
