(* A value in a box, which gives it back only at its own type. See [translate/obj.rs]. *)

type t = obj_

external repr : 'a -> t = "%repr"
external obj : t -> 'a = "%obj"
external magic : 'a -> 'b = "%magic"

(* The number of a constructor without arguments, or [lnot] of the number of one with them. *)
external _case : 'a -> int = "%case"

(* The first argument of a constructor, if it has any. *)
external _payload : 'a -> t = "%payload"

(* Whether the box holds a value of the type of the second operand. *)
external _holds : t -> 'a -> bool = "%holds"

module Extension_constructor = struct
  type t = { _id : int; _name : string }

  let of_val value =
    let e : exn = magic value in
    { _id = Printexc.exn_slot_id e; _name = Printexc.exn_slot_name e }

  let name constructor = constructor._name
  let id constructor = constructor._id
end

external is_int : t -> bool = "%refuse Obj.is_int"
external is_block : t -> bool = "%refuse Obj.is_block"
external tag : t -> int = "%refuse Obj.tag"
external size : t -> int = "%refuse Obj.size"
external reachable_words : t -> int = "%refuse Obj.reachable_words"
external field : t -> int -> t = "%refuse Obj.field"
external set_field : t -> int -> t -> unit = "%refuse Obj.set_field"
external new_block : int -> int -> t = "%refuse Obj.new_block"
external dup : t -> t = "%refuse Obj.dup"
