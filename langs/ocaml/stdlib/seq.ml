type 'a t = unit -> 'a node
and 'a node = Nil | Cons of 'a * 'a t

exception Forced_twice

(* Building *)

let empty () = Nil
let cons x rest () = Cons (x, rest)
let return x () = Cons (x, empty)
let rec ints n () = Cons (n, ints (n + 1))
let rec repeat x () = Cons (x, repeat x)
let rec forever f () = let x = f () in Cons (x, forever f)
let rec unfold f state () = match f state with None -> Nil | Some (x, next) -> Cons (x, unfold f next)

let init length f =
  let rec from i () = if i = length then Nil else let x = f i in Cons (x, from (i + 1)) in
  if length < 0 then invalid_arg "Seq.init" else from 0

let iterate f first =
  let rec after x () = let next = f x in Cons (next, after next) in
  cons first (after first)

let rec append a b () = match a () with Nil -> b () | Cons (x, rest) -> Cons (x, append rest b)

let cycle seq () =
  let rec again () = append seq again () in
  match seq () with Nil -> Nil | Cons (x, rest) -> Cons (x, append rest again)

let rec of_dispenser next () = match next () with None -> Nil | Some x -> Cons (x, of_dispenser next)

(* Consuming *)

let is_empty seq = match seq () with Nil -> true | Cons _ -> false
let uncons seq = match seq () with Nil -> None | Cons (x, rest) -> Some (x, rest)
let rec fold_left f acc seq = match seq () with Nil -> acc | Cons (x, rest) -> fold_left f (f acc x) rest
let fold_lefti f acc seq = snd (fold_left (fun (i, acc) x -> (i + 1, f acc i x)) (0, acc) seq)
let iter f seq = fold_left (fun () x -> f x) () seq
let iteri f seq = fold_lefti (fun () i x -> f i x) () seq
let length seq = fold_left (fun n _ -> n + 1) 0 seq
let rec exists test seq = match seq () with Nil -> false | Cons (x, rest) -> test x || exists test rest
let for_all test seq = not (exists (fun x -> not (test x)) seq)

let find_mapi f seq =
  let rec from i seq =
    match seq () with
    | Nil -> None
    | Cons (x, rest) -> ( match f i x with None -> from (i + 1) rest | found -> found)
  in
  from 0 seq

let find_map f seq = find_mapi (fun _ x -> f x) seq
let find test seq = find_map (fun x -> if test x then Some x else None) seq
let find_index test seq = find_mapi (fun i x -> if test x then Some i else None) seq

let to_dispenser seq =
  let remaining = ref seq in
  fun () -> match !remaining () with Nil -> None | Cons (x, rest) -> remaining := rest; Some x

(* Transforming *)

let rec map f seq () = match seq () with Nil -> Nil | Cons (x, rest) -> let y = f x in Cons (y, map f rest)

let mapi f seq =
  let rec from i seq () =
    match seq () with Nil -> Nil | Cons (x, rest) -> let y = f i x in Cons (y, from (i + 1) rest)
  in
  from 0 seq

let rec filter keep seq () =
  match seq () with
  | Nil -> Nil
  | Cons (x, rest) -> if keep x then Cons (x, filter keep rest) else filter keep rest ()

let rec filter_map f seq () =
  match seq () with
  | Nil -> Nil
  | Cons (x, rest) -> ( match f x with None -> filter_map f rest () | Some y -> Cons (y, filter_map f rest))

let scan f first seq =
  let rec after acc seq () =
    match seq () with Nil -> Nil | Cons (x, rest) -> let acc = f acc x in Cons (acc, after acc rest)
  in
  cons first (after first seq)

let take n seq =
  let rec first n seq () =
    if n = 0 then Nil else match seq () with Nil -> Nil | Cons (x, rest) -> Cons (x, first (n - 1) rest)
  in
  if n < 0 then invalid_arg "Seq.take" else first n seq

let drop n seq =
  let rec skip n seq () = match seq () with Cons (_, rest) when n > 0 -> skip (n - 1) rest () | node -> node in
  if n < 0 then invalid_arg "Seq.drop" else if n = 0 then seq else skip n seq

let rec take_while keep seq () =
  match seq () with Cons (x, rest) when keep x -> Cons (x, take_while keep rest) | _ -> Nil

let rec drop_while skip seq () =
  match seq () with Cons (x, rest) when skip x -> drop_while skip rest () | node -> node

let rec group same seq () =
  match seq () with
  | Nil -> Nil
  | Cons (x, rest) -> Cons (cons x (take_while (same x) rest), group same (drop_while (same x) rest))

let rec memoize seq =
  let node = lazy (match seq () with Nil -> Nil | Cons (x, rest) -> Cons (x, memoize rest)) in
  fun () -> Lazy.force node

let rec once seq =
  let forced = ref false in
  fun () ->
    if !forced then raise Forced_twice;
    forced := true;
    match seq () with Nil -> Nil | Cons (x, rest) -> Cons (x, once rest)

let rec flat_map f seq () =
  match seq () with Nil -> Nil | Cons (x, rest) -> append (f x) (flat_map f rest) ()

let concat_map = flat_map
let concat seqs = flat_map (fun seq -> seq) seqs

let rec transpose rows () =
  let split = filter_map uncons rows in
  if is_empty split then Nil else Cons (map fst split, transpose (map snd split))

let unzip pairs = (map fst pairs, map snd pairs)
let split = unzip
let partition test seq = (filter test seq, filter (fun x -> not (test x)) seq)

let partition_map f seq =
  (filter_map (fun x -> Either.find_left (f x)) seq, filter_map (fun x -> Either.find_right (f x)) seq)

(* Two sequences *)

let rec map2 f a b () =
  match a () with
  | Nil -> Nil
  | Cons (x, a) -> ( match b () with Nil -> Nil | Cons (y, b) -> let z = f x y in Cons (z, map2 f a b))

let zip a b = map2 (fun x y -> (x, y)) a b
let fold_left2 f acc a b = fold_left (fun acc (x, y) -> f acc x y) acc (zip a b)
let iter2 f a b = iter (fun (x, y) -> f x y) (zip a b)
let for_all2 test a b = for_all (fun (x, y) -> test x y) (zip a b)
let exists2 test a b = exists (fun (x, y) -> test x y) (zip a b)
let rec interleave a b () = match a () with Nil -> b () | Cons (x, a) -> Cons (x, interleave b a)

let sorted_merge order a b () =
  let rec merge first second =
    match (first, second) with
    | Nil, node | node, Nil -> node
    | Cons (x, a), Cons (y, b) ->
        if order x y <= 0 then Cons (x, fun () -> merge (a ()) second)
        else Cons (y, fun () -> merge first (b ()))
  in
  let first = a () in
  merge first (b ())

let rec compare order a b =
  match (a (), b ()) with
  | Nil, Nil -> 0
  | Nil, _ -> -1
  | _, Nil -> 1
  | Cons (x, a), Cons (y, b) -> let c = order x y in if c <> 0 then c else compare order a b

let equal same a b = compare (fun x y -> if same x y then 0 else 1) a b = 0

(* Goes along the diagonals of the table of pairs, so that either side may be infinite. *)
let map_product f a b =
  let rec diagonals started rows () =
    let started, rows = match rows () with Nil -> (started, empty) | Cons (row, rows) -> (row :: started, rows) in
    match List.split (List.filter_map uncons started) with
    | [], _ -> Nil
    | heads, tails -> append (List.to_seq heads) (diagonals tails rows) ()
  in
  diagonals [] (map (fun x -> map (f x) b) a)

let product a b = map_product (fun x y -> (x, y)) a b
