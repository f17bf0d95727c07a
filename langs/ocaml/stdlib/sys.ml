external _argument_count : unit -> int = "argument_count"
external _argument : int -> string = "argument"
external time : unit -> float = "seconds"
external opaque_identity : 'a -> 'a = "%opaque"

let argv = Array._init (_argument_count ()) _argument
let executable_name = _argument 0

(* Files, the environment and commands. After each of these imports, [_failure] says how it went. *)

(* 1 for a regular file, 2 for a directory and 3 for anything else. It is 0 if the system finds
   none, and -1 if the host grants no files. *)
external _file_kind : string -> int = "file_kind"
external _remove : string -> unit = "remove_file"
external _rename : string -> string -> unit = "rename"
external _mkdir : string -> int -> unit = "make_directory"
external _rmdir : string -> unit = "remove_directory"
external _chdir : string -> unit = "change_directory"
external _getcwd : unit -> string = "current_directory"

(* Each name is followed by a zero byte. *)
external _readdir : string -> string = "read_directory"
external _getenv : string -> string = "environment"
external _command : string -> int = "command"

let _checked path result = File.check path; result
let file_exists path = match _file_kind path with 0 -> ignore (_failure ()); false | _ -> _checked path true
let is_regular_file path = _checked path (_file_kind path) = 1
let is_directory path = _checked path (_file_kind path) = 2
let remove path = _checked path (_remove path)
let rename old_path new_path = _rename old_path new_path; _raise_any_failure ()
let mkdir path permissions = _checked path (_mkdir path permissions)
let rmdir path = _checked path (_rmdir path)
let chdir path = _checked path (_chdir path)
let getcwd () = let path = _getcwd () in _raise_any_failure (); path
let readdir path = Array.of_list (List.filter (( <> ) "") (String.split_on_char '\000' (_checked path (_readdir path))))
let getenv_opt name = let value = _getenv name in if _failure () = "" then Some value else None
let getenv name = match getenv_opt name with Some value -> value | None -> raise Not_found
let command line = _checked line (_command line)

(* What OCaml says of itself *)

let interactive = ref false
let os_type = "Unix"
let unix = true
let win32 = false
let cygwin = false
let big_endian = false
let word_size = 64
let int_size = 63
let max_array_length = (1 lsl 54) - 1
let max_floatarray_length = max_array_length
let max_string_length = (8 * max_array_length) - 1
let ocaml_version = "5.3.0"
let development_version = false
let runtime_variant () = ""
let poll_actions () = ()

type backend_type = Native | Bytecode | Other of string
type extra_prefix = Plus | Tilde
type extra_info = extra_prefix * string
type ocaml_release_info = { major : int; minor : int; patchlevel : int; extra : extra_info option }

let backend_type = Native
let ocaml_release = { major = 5; minor = 3; patchlevel = 0; extra = None }

let _warns = ref false
let enable_runtime_warnings is_on = _warns := is_on
let runtime_warnings_enabled () = !_warns

(* Signals have their numbers, but cannot be handled. *)

type signal_behavior = Signal_default | Signal_ignore | Signal_handle of (int -> unit)

exception Break

external signal : int -> signal_behavior -> signal_behavior = "%refuse Sys.signal"
external set_signal : int -> signal_behavior -> unit = "%refuse Sys.set_signal"
external catch_break : bool -> unit = "%refuse Sys.catch_break"

let sigabrt = -1
let sigalrm = -2
let sigfpe = -3
let sighup = -4
let sigill = -5
let sigint = -6
let sigkill = -7
let sigpipe = -8
let sigquit = -9
let sigsegv = -10
let sigterm = -11
let sigusr1 = -12
let sigusr2 = -13
let sigchld = -14
let sigcont = -15
let sigstop = -16
let sigtstp = -17
let sigttin = -18
let sigttou = -19
let sigvtalrm = -20
let sigprof = -21
let sigbus = -22
let sigpoll = -23
let sigsys = -24
let sigtrap = -25
let sigurg = -26
let sigxcpu = -27
let sigxfsz = -28

(* A word has 64 bits, so the immediate type is always the one. *)
module Immediate64 = struct
  module type Non_immediate = sig type t end
  module type Immediate = sig type t end

  module Make (Immediate : Immediate) (Non_immediate : Non_immediate) : sig
    type t
    type 'a repr = Immediate : Immediate.t repr | Non_immediate : Non_immediate.t repr
    val repr : t repr
  end = struct
    type t = Immediate.t
    type 'a repr = Immediate : Immediate.t repr | Non_immediate : Non_immediate.t repr

    let repr = Immediate
  end
end
