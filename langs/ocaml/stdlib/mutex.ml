(* A program has one thread, so a mutex that is locked is locked by that. *)

type t = { mutable _is_locked : bool }

let create () = { _is_locked = false }
let try_lock mutex = (not mutex._is_locked) && (mutex._is_locked <- true; true)
let lock mutex = if not (try_lock mutex) then raise (Sys_error "Mutex.lock: Resource deadlock avoided")

let unlock mutex =
  if mutex._is_locked then mutex._is_locked <- false else raise (Sys_error "Mutex.unlock: Operation not permitted")

let protect mutex work =
  lock mutex;
  match work () with
  | result -> unlock mutex; result
  | exception e -> unlock mutex; raise e
