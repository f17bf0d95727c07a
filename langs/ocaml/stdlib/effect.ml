type 'a t = 'a eff = ..

exception Unhandled : 'a t -> exn
exception Continuation_already_resumed

(* OCaml links this module only into a program that needs more of it than [perform], which is a
   primitive there. Without it the runtime makes an exception of its own. *)
let _is_linked = ref false
let _link = _is_linked := true

let _printer =
  Printexc.register_printer (function
    | Unhandled _ when not !_is_linked -> Some "Effect.Unhandled"
    | Unhandled operation -> Some ("Stdlib.Effect.Unhandled(" ^ Printexc.to_string_default (Fiber.box operation) ^ ")")
    | _ -> None)

let perform (type a) (operation : a t) : a =
  Fiber.unbox (Fiber.suspend operation (Fiber.box (Fiber.Reply ([] : a list))) (Unhandled operation))

let _resume rest value handler = Fiber.resume rest (Fiber.box value) handler Continuation_already_resumed
let _resume_raising rest e handler = Fiber.resume_raising rest e handler Continuation_already_resumed

let _pass_on self operation reply rest =
  Fiber.relay operation reply (Unhandled operation) rest self Continuation_already_resumed

(* A handler from an [effc]. [wrap] makes the continuation that it is given. *)
let _handler finish effc wrap =
  Fiber.handler finish (fun self operation reply rest ->
      match Fiber.choose effc operation reply with
      | Some serve -> serve (wrap rest self)
      | None -> _pass_on self operation reply rest)

module Deep = struct
  type nonrec ('a, 'b) continuation = ('a, 'b) continuation
  type ('a, 'b) handler = { retc : 'a -> 'b; exnc : exn -> 'b; effc : 'c. 'c t -> (('c, 'b) continuation -> 'b) option }
  type 'a effect_handler = { effc : 'b. 'b t -> (('b, 'a) continuation -> 'a) option }

  let continue (k : ('a, 'b) continuation) (value : 'a) : 'b = _resume k._rest value k._under
  let discontinue k e = _resume_raising k._rest e k._under
  let discontinue_with_backtrace k e (_ : Printexc.raw_backtrace) = discontinue k e
  let get_callstack (_ : ('a, 'b) continuation) depth = Printexc.get_callstack depth
  let _wrap rest self = { _rest = rest; _under = self }

  let match_with (f : 'c -> 'a) x (handler : ('a, 'b) handler) : 'b =
    let finish outcome = Fiber.finish handler.retc handler.exnc outcome in
    Fiber.handle (fun () -> Fiber.outcome f x) (_handler finish (Fiber.clause handler) _wrap)

  let try_with (f : 'b -> 'a) x (handler : 'a effect_handler) : 'a =
    Fiber.handle (fun () -> Fiber.box (f x)) (_handler (fun result -> Fiber.unbox result) (Fiber.clause handler) _wrap)
end

(* What a [match] or [try] with [effect] cases becomes. [_finish] has the other cases, and is given a
   function that ends as the body did. [_clause] has the effects', and a function that passes one on. *)
type ('a, 'b) _cases = {
  _body : unit -> 'a;
  _finish : (unit -> 'a) -> 'b;
  _clause : 'c. 'c t -> ('c, 'b) continuation -> (unit -> 'b) -> 'b;
}

let _match catches (cases : ('a, 'b) _cases) : 'b =
  let clause self operation reply rest =
    let pass_on () = _pass_on self operation reply rest in
    (Fiber.choose (Fiber.clause cases) operation reply : _ -> (unit -> 'b) -> 'b) (Deep._wrap rest self) pass_on
  in
  let finish outcome = cases._finish (fun () -> Fiber.finish Fun.id raise outcome) in
  let body () = if catches then Fiber.outcome cases._body () else Fiber.box (cases._body ()) in
  Fiber.handle body (Fiber.handler finish clause)

module Shallow = struct
  type ('a, 'b) continuation = { _fiber : ('a * 'b) _fiber }
  type ('a, 'b) handler = { retc : 'a -> 'b; exnc : exn -> 'b; effc : 'c. 'c t -> (('c, 'a) continuation -> 'b) option }
  type _ t += Start_ : 'a t

  let _wrap rest _ = { _fiber = Fiber.retype rest }

  (* The computation suspends at once, to wait for its argument. Before that it can only run out of room. *)
  let fiber (f : 'a -> 'b) : ('a, 'b) continuation =
    let body () = Fiber.outcome (fun () -> f (perform Start_)) () in
    let finish outcome = Fiber.finish (fun () -> assert false) raise outcome in
    Fiber.handle body (Fiber.handler finish (fun self _ _ rest -> _wrap rest self))

  let _under (handler : ('a, 'b) handler) =
    let wrap rest self : (_, 'a) continuation = _wrap rest self in
    _handler (fun outcome -> Fiber.finish handler.retc handler.exnc outcome) (Fiber.clause handler) wrap

  let continue_with (k : ('c, 'a) continuation) (value : 'c) (handler : ('a, 'b) handler) : 'b =
    _resume k._fiber value (_under handler)

  let discontinue_with (k : ('c, 'a) continuation) e (handler : ('a, 'b) handler) : 'b =
    _resume_raising k._fiber e (_under handler)

  let discontinue_with_backtrace k e (_ : Printexc.raw_backtrace) handler = discontinue_with k e handler
  let get_callstack (_ : ('a, 'b) continuation) depth = Printexc.get_callstack depth
end
