(* Without finalisers or weak pointers, a program cannot tell whether a collection has run. *)

let minor () = ()
let major () = ()
let full_major () = ()
let compact () = ()
