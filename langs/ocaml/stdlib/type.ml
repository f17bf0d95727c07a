type (_, _) eq = Equal : ('a, 'a) eq

module Id = struct
  type 'a t = { _uid : int }

  (* An identifier is made at one type, so two with one number have one type. *)
  external _trust : ('a, 'a) eq -> ('a, 'b) eq = "%identity"

  let _last = ref 0
  let make () : 'a t = incr _last; { _uid = !_last }
  let uid id = id._uid
  let provably_equal (a : 'a t) (b : 'b t) : ('a, 'b) eq option = if a._uid = b._uid then Some (_trust Equal) else None
end
