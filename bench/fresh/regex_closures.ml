(* Stresses continuations: regular expressions compiled to closures that backtrack. *)

type regex =
  | Range of char * char
  | Then of regex list
  | Either of regex * regex
  | Repeat of regex
  | Not_before of regex

(* A matcher takes the text, a position, and what to try from the position that it reaches. *)
let rec matcher = function
  | Range (low, high) ->
      fun text at next -> at < String.length text && text.[at] >= low && text.[at] <= high && next (at + 1)
  | Then parts ->
      let chain first rest text at next = first text at (fun at -> rest text at next) in
      List.fold_right chain (List.map matcher parts) (fun _ at next -> next at)
  | Either (a, b) ->
      let a = matcher a and b = matcher b in
      fun text at next -> a text at next || b text at next
  | Repeat body ->
      let body = matcher body in
      let rec loop text at next = body text at (fun after -> after > at && loop text after next) || next at in
      loop
  | Not_before guard ->
      let guard = matcher guard in
      fun text at next -> (not (guard text at (fun _ -> true))) && next at

let word s = Then (List.map (fun c -> Range (c, c)) (List.of_seq (String.to_seq s)))
let some r = Then [ r; Repeat r ]

let patterns =
  [ Then [ some (Range ('a', 'd')); word "e"; Repeat (Either (word "ab", Range ('c', 'f'))); word "a" ];
    Then [ Repeat (Either (Range ('a', 'c'), Then [ Range ('c', 'e'); Range ('a', 'e') ])); word "ff" ];
    Then [ word "b"; Repeat (Then [ Not_before (word "fa"); Range ('a', 'f') ]); word "dd" ] ]

let total_length matches text =
  let total = ref 0 in
  for start = 0 to String.length text - 1 do
    ignore (matches text start (fun stop -> total := !total + stop - start; true))
  done;
  !total

let () =
  let matchers = List.map matcher patterns and state = ref 7 and sum = ref 0 in
  let letter _ = state := ((!state * 75) + 74) mod 65537; Char.chr (97 + (!state mod 6)) in
  for _ = 1 to int_of_string Sys.argv.(1) do
    let text = String.init 500 letter in
    List.iter (fun m -> sum := ((!sum * 33) + total_length m text) land 0xFFFFFF) matchers
  done;
  Printf.printf "%d\n" !sum
