(* Uses the library's imports, an exception, an effect and polymorphic recursion, which is compiled as it runs. *)

type _ Effect.t += Word : string -> unit Effect.t
type 'a nested = Flat of 'a | Deeper of ('a * 'a) nested

let rec depth : 'a. 'a nested -> int = function Flat _ -> 0 | Deeper inner -> 1 + depth inner
let rec nest : 'a. int -> 'a -> 'a nested = fun n x -> if n = 0 then Flat x else Deeper (nest (n - 1) (x, x))

let () =
  (match List.iter (fun word -> Effect.perform (Word word)) [ "12"; "twelve" ] with
   | () -> ()
   | effect Word word, k ->
     (try Printf.printf "%4d\n" (int_of_string word) with Failure reason -> print_endline reason);
     Effect.Deep.continue k ());
  Printf.printf "%.3f %S %d\n" (float_of_string "2.5e-1") "a\tb" (depth (nest 12 'x'))
