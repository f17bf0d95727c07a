(* Effects on ILX's continuations, which [translate/effect.rs] explains. *)

type box = exn

external box : 'a -> box = "%recast"
external unbox : box -> 'a = "%recast"
external reindex : 'a eff -> 'b eff = "%identity"
external retype : 'a _fiber -> 'b _fiber = "%identity"

(* The clause is given its own handler, the effect, a boxed [reply] and the rest of the computation. *)
external handler : (box -> 'b) -> ('b _handler -> _probe eff -> box -> _probe _fiber -> 'b) -> 'b _handler = "%handler"
external handle : (unit -> box) -> 'b _handler -> 'b = "%handle"

(* Each of these raises its last operand if there is no handler, or the computation has been resumed. *)
external suspend : 'a eff -> box -> exn -> box = "%suspend"
external resume : 'a _fiber -> box -> 'b _handler -> exn -> 'b = "%resume"
external resume_raising : 'a _fiber -> exn -> 'b _handler -> exn -> 'b = "%resume_raising"

(* Suspends, and resumes a computation with what comes of that, be it an exception. *)
external relay : 'a eff -> box -> exn -> 'a _fiber -> 'b _handler -> exn -> 'b = "%relay"

(* The type of an effect's reply. The list is always empty. *)
type reply = Reply : 'a list -> reply

(* The last field of a record, which must be a function of any effect. At [_probe] that is null if it
   needs the type of the reply. A new function round it always would. *)
type 'result clause = { apply : 'a. 'a eff -> 'result }

external clause : 'record -> 'result clause = "%clause"
external is_null : ('a -> 'b) -> bool = "%isnull"

let choose clause operation reply =
  let erased : _probe eff -> _ = clause.apply in
  if not (is_null erased) then erased operation
  else match unbox reply with Reply (type a) (_ : a list) -> clause.apply (reindex operation : a eff)

(* How a computation ends if its handler has a case for exceptions. *)
exception Raised of exn

let outcome f x = match f x with result -> box result | exception e -> Raised e
let finish on_value on_exception = function Raised e -> on_exception e | result -> on_value (unbox result)
