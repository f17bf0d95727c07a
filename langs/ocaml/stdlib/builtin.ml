(* What the compiler itself refers to. It knows the types down to [scan_format] by their places here. *)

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
type bytes = { _data : char array }
type 'a list = Nil_ | Cons_ of 'a * 'a list
type 'a option = None | Some of 'a
type 'a ref = { mutable contents : 'a }

(* The thunk is null once the value is there. *)
type 'a lazy_t = { mutable _thunk : unit -> 'a; mutable _value : 'a }

(* [_expand k] takes the format's arguments, and then gives [k] a function that writes them. *)
type ('a, 'b, 'c, 'd) format4 = { _source : string; _expand : ((('b, 'c) _sink -> unit) -> 'd) -> 'a }

(* [_scan] reads the values of a format of Scanf, and then passes them to a receiver. *)
and ('input, 'receiver, 'result) scan_format = { _scan : 'input -> 'receiver -> 'result }

(* Where the pieces of a format go. The printer of a [%a] or [%t] is given [_channel], and what it
   returns goes to [_splice]. *)
and ('b, 'c) _sink = {
  _channel : 'b;
  _text : string -> unit;
  _converted : string -> unit;
  _flush : unit -> unit;
  _splice : 'c -> unit;
}

type ('a, 'b, 'c) format = ('a, 'b, 'c, 'c) format4
type ('a, 'b, 'c, 'd, 'e, 'f) format6 = ('a, 'b, 'c, 'f) format4
type nativeint = int64
type floatarray = float array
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
