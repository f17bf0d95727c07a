(* The main domain, which is the only one. *)

type 'a t = { _result : 'a }
type id = private int

external spawn : (unit -> 'a) -> 'a t = "%refuse Domain.spawn"
external join : 'a t -> 'a = "%refuse Domain.join"
external get_id : 'a t -> id = "%refuse Domain.get_id"
external _id : int -> id = "%identity"

let self () = _id 0
let self_index () = 0
let is_main_domain () = true
let recommended_domain_count () = 1
let cpu_relax () = ()
let before_first_spawn (_ : unit -> unit) = ()

(* These run before the actions of [Stdlib.at_exit], whose use is what makes a program run any. *)
let at_exit action =
  let earlier = !do_domain_local_at_exit in
  Stdlib.at_exit ignore;
  do_domain_local_at_exit := fun () -> do_domain_local_at_exit := earlier; Fun.protect ~finally:earlier action

module DLS = struct
  type 'a key = { _initial : unit -> 'a; mutable _current : 'a option }

  let new_key ?split_from_parent:(_ : ('a -> 'a) option) (initial : unit -> 'a) = { _initial = initial; _current = None }
  let set key x = key._current <- Some x
  let get key = match key._current with Some x -> x | None -> let x = key._initial () in set key x; x
end
