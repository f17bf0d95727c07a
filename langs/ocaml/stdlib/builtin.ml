(* What the compiler itself refers to. It knows the types down to [format6] by their places here. *)

type int
type int32
type int64
type float
type char
type string
type bool
type unit
type exn
type 'a array
type ('key, 'value) _weak
type bytes = { _data : char array }

(* It differs from [int64] only in its hash. *)
type nativeint = { _native : int64 } [@@unboxed]

type 'a list = [] | (::) of 'a * 'a list
type 'a option = None | Some of 'a
type 'a ref = { mutable contents : 'a }

(* The thunk is null once the value is there. *)
type 'a lazy_t = { mutable _thunk : unit -> 'a; mutable _value : 'a }

(* [Obj.t], and a file that the host holds. *)
type obj_
type _file

(* Effects. A [_fiber] is what is left of a computation, and [translate/effect.rs] explains [_probe]. *)
type 'a eff = ..
type !'reply _fiber
type !'result _handler
type _probe

(* [_expand k] takes the format's arguments, and then gives [k] a function that writes them. [_scan k]
   takes its readers, and then gives [k] a function that reads values and passes them to a receiver.
   One of the two is null if the format's type rules out its use. *)
type ('a, 'b, 'c, 'd, 'e, 'f) format6 = {
  _source : string;
  _expand : ((('b, 'c) _sink -> unit) -> 'f) -> 'a;
  _scan : (('b -> 'a -> 'f) -> 'e) -> 'd;
}

(* Where the pieces of a format go. A directive is one of Format's, as it is written. The printer of a
   [%a] or [%t] is given [_channel], and what it returns goes to [_splice]. A sink that obeys
   directives can [_capture] what some pieces would print. *)
and ('b, 'c) _sink = {
  _channel : 'b;
  _text : string -> unit;
  _directive : string -> unit;
  _capture : ((('b, 'c) _sink -> unit) -> string) option;
  _flush : unit -> unit;
  _splice : 'c -> unit;
}

type ('a, 'b, 'c, 'd) format4 = ('a, 'b, 'c, 'c, 'c, 'd) format6
type ('a, 'b, 'c) format = ('a, 'b, 'c, 'c) format4
type floatarray = float array
type ('a, 'b) continuation = { _rest : 'a _fiber; _under : 'b _handler }
type ('a, 'b) result = Ok of 'a | Error of 'b

exception Not_found
exception Failure of string
exception Invalid_argument of string
exception Division_by_zero
exception End_of_file
exception Sys_error of string
exception Match_failure of (string * int * int)
exception Assert_failure of (string * int * int)
exception Stack_overflow
exception Out_of_memory
exception Sys_blocked_io
exception Undefined_recursive_module of (string * int * int)
