type 'a t = 'a lazy_t

exception Undefined = Runtime.Undefined

external force : 'a t -> 'a = "%force"
external force_val : 'a t -> 'a = "%force"
external _zero : unit -> 'a = "%zero"
external _is_null : (unit -> 'a) -> bool = "%isnull"

let from_fun f = lazy (f ())
let from_val x = { _thunk = _zero (); _value = x }
let is_val l = _is_null l._thunk
let map f l = lazy (f (force l))
let map_val f l = if is_val l then from_val (f (force l)) else map f l
