type ('a, 'e) t = ('a, 'e) result = Ok of 'a | Error of 'e

let ok x = Ok x
let error e = Error e
let value r ~default = match r with Ok x -> x | Error _ -> default
let get_ok = function Ok x -> x | Error _ -> invalid_arg "result is Error _"
let get_error = function Error e -> e | Ok _ -> invalid_arg "result is Ok _"
let bind r f = match r with Ok x -> f x | Error _ as e -> e
let join r = bind r (fun inner -> inner)
let map f = function Ok x -> Ok (f x) | Error _ as e -> e
let map_error f = function Ok _ as ok -> ok | Error e -> Error (f e)
let fold ~ok ~error = function Ok x -> ok x | Error e -> error e
let iter f = function Ok x -> f x | Error _ -> ()
let iter_error f = function Ok _ -> () | Error e -> f e
let is_ok = function Ok _ -> true | Error _ -> false
let is_error r = not (is_ok r)

let equal ~ok ~error a b =
  match (a, b) with Ok x, Ok y -> ok x y | Error x, Error y -> error x y | _ -> false

let compare ~ok ~error a b =
  match (a, b) with
  | Ok x, Ok y -> ok x y
  | Error x, Error y -> error x y
  | _ -> if is_ok a then -1 else 1

let to_option = function Ok x -> Some x | Error _ -> None
let to_list r = Option.to_list (to_option r)
let to_seq r = Option.to_seq (to_option r)
