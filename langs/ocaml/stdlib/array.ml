type 'a t = 'a array

external length : 'a array -> int = "%length"
external get : 'a array -> int -> 'a = "%get"
external set : 'a array -> int -> 'a -> unit = "%set"
external unsafe_get : 'a array -> int -> 'a = "%unsafe_get"
external unsafe_set : 'a array -> int -> 'a -> unit = "%unsafe_set"
external _make : int -> 'a -> 'a array = "%make"
external _slice : 'a array -> int -> int -> 'a array = "%slice"
external _concat : 'a array -> 'a array -> 'a array = "%concat"
external _copy : 'a array -> int -> 'a array -> int -> int -> unit = "%copy"
external _fill : 'a array -> int -> int -> 'a -> unit = "%fill"
external _zero : unit -> 'a = "%zero"

(* An array whose elements must all be set before they are read. *)
let _blank n = _make n (_zero ())

let _check_length caller n = if n < 0 || n >= 1 lsl 54 then invalid_arg caller

(* Whether [count] elements from [start] lie within [size]. *)
let _within size start count = start >= 0 && count >= 0 && start <= size - count

let _init n f =
  let a = _blank n in
  for i = 0 to n - 1 do unsafe_set a i (f i) done;
  a

let make n x = _check_length "Array.make" n; _make n x
let create_float n = _check_length "Float.Array.create" n; _make n 0.
let init n f = _check_length (if n < 0 then "Array.init" else "Array.make") n; _init n f

let make_matrix rows columns x =
  if columns < 0 then invalid_arg "Array.make_matrix";
  _check_length "Array.make" rows;
  _init rows (fun _ -> make columns x)

let init_matrix rows columns f =
  _check_length "Array.init_matrix" columns;
  _check_length "Array.make" rows;
  _init rows (fun i -> _init columns (fun j -> f i j))

let blit source start target at count =
  if _within (length source) start count && _within (length target) at count then _copy target at source start count
  else invalid_arg "Array.blit"

let sub a start count = if _within (length a) start count then _slice a start count else invalid_arg "Array.sub"
let copy a = _slice a 0 (length a)

let concat arrays =
  let whole = _blank (List.fold_left (fun n a -> n + length a) 0 arrays) in
  let place at a = _copy whole at a 0 (length a); at + length a in
  ignore (List.fold_left place 0 arrays);
  whole

let append a b = _concat a b

let fill a start count x =
  if _within (length a) start count then _fill a start count x
  else invalid_arg "Array.fill"

(* Iterators *)

let iteri (f : _ -> _ -> unit) a = for i = 0 to length a - 1 do f i (unsafe_get a i) done
let iter f a = iteri (fun _ x -> f x) a
let mapi f a = _init (length a) (fun i -> f i (unsafe_get a i))
let map f a = _init (length a) (fun i -> f (unsafe_get a i))
let mapi_inplace f a = iteri (fun i x -> unsafe_set a i (f i x)) a
let map_inplace f a = mapi_inplace (fun _ x -> f x) a

let fold_left f acc a =
  let rec from i acc = if i < length a then from (i + 1) (f acc (unsafe_get a i)) else acc in
  from 0 acc

let fold_right f a acc =
  let rec from i acc = if i >= 0 then from (i - 1) (f (unsafe_get a i) acc) else acc in
  from (length a - 1) acc

let fold_left_map f acc a =
  let acc = ref acc in
  let mapped = map (fun x -> let next, y = f !acc x in acc := next; y) a in
  (!acc, mapped)

let to_list a = fold_right (fun x rest -> x :: rest) a []

let of_list list =
  let a = _blank (List.length list) in
  List.iteri (fun i x -> unsafe_set a i x) list;
  a

let _check_same_length message a b = if length a <> length b then invalid_arg message

let iter2 f a b =
  _check_same_length "Array.iter2: arrays must have the same length" a b;
  iteri (fun i x -> f x (unsafe_get b i)) a

let map2 f a b =
  _check_same_length "Array.map2: arrays must have the same length" a b;
  mapi (fun i x -> f x (unsafe_get b i)) a

let split pairs = (map fst pairs, map snd pairs)
let combine a b = _check_same_length "Array.combine" a b; map2 (fun x y -> (x, y)) a b

(* Searching *)

(* The least index that passes [test], or the length. *)
let _first test a =
  let rec from i = if i < length a && not (test i (unsafe_get a i)) then from (i + 1) else i in
  from 0

let exists test a = _first (fun _ x -> test x) a < length a
let for_all test a = not (exists (fun x -> not (test x)) a)
let mem x a = exists (fun y -> compare y x = 0) a
let memq x a = exists (fun y -> y == x) a

let exists2 test a b =
  _check_same_length "Array.exists2" a b;
  _first (fun i x -> test x (unsafe_get b i)) a < length a

let for_all2 test a b =
  _check_same_length "Array.for_all2" a b;
  not (exists2 (fun x y -> not (test x y)) a b)

let find_mapi f a =
  let rec from i =
    if i = length a then None else match f i (unsafe_get a i) with None -> from (i + 1) | found -> found
  in
  from 0

let find_map f a = find_mapi (fun _ x -> f x) a
let find_opt test a = find_map (fun x -> if test x then Some x else None) a
let find_index test a = find_mapi (fun i x -> if test x then Some i else None) a

(* Sorting. Which elements are compared, and when, shows in a program whose order has effects or is
   not quite an order. Both sorts make the comparisons that OCaml's do. *)

let _insertion_sort order a low high =
  for next = low + 1 to high - 1 do
    let x = unsafe_get a next and hole = ref next in
    while !hole > low && order (unsafe_get a (!hole - 1)) x > 0 do
      unsafe_set a !hole (unsafe_get a (!hole - 1));
      decr hole
    done;
    unsafe_set a !hole x
  done

(* Merges the sorted runs from [low] to [middle] and from [middle] to [high] of [source] into the
   same places of [target]. *)
let _merge order source low middle high target =
  let rec from left right at =
    if left = middle then _copy target at source right (high - right)
    else if right = high then _copy target at source left (middle - left)
    else
      let x = unsafe_get source left and y = unsafe_get source right in
      if order x y <= 0 then (unsafe_set target at x; from (left + 1) right (at + 1))
      else (unsafe_set target at y; from left (right + 1) (at + 1))
  in
  from low middle low

(* A merge sort between two arrays that start equal and swap roles at each level. *)
let stable_sort order a =
  let rec sort scratch target low high =
    if high - low <= 5 then _insertion_sort order target low high
    else begin
      let middle = (low + high) lsr 1 in
      sort target scratch middle high;
      sort target scratch low middle;
      _merge order scratch low middle high target
    end
  in
  sort (copy a) a 0 (length a)

let fast_sort = stable_sort

(* Wegener's bottom-up heapsort, on a heap in which a node has three children. It needs no memory.
   Each step moves a hole, and [x] is the element that will fill it. *)
let sort order a =
  let has_child size i = (3 * i) + 1 < size in
  let greatest_child size i =
    let greater best other =
      if other < size && order (unsafe_get a best) (unsafe_get a other) < 0 then other else best
    in
    greater (greater ((3 * i) + 1) ((3 * i) + 2)) ((3 * i) + 3)
  in
  let fill hole source = unsafe_set a hole (unsafe_get a source); source in
  let rec sink size x hole =
    if not (has_child size hole) then hole
    else
      let child = greatest_child size hole in
      if order (unsafe_get a child) x > 0 then sink size x (fill hole child) else hole
  in
  let rec to_bottom size hole =
    if has_child size hole then to_bottom size (fill hole (greatest_child size hole)) else hole
  in
  let rec rise x hole =
    let parent = (hole - 1) / 3 in
    if hole > 0 && order (unsafe_get a parent) x < 0 then rise x (fill hole parent) else hole
  in
  for i = ((length a + 1) / 3) - 1 downto 0 do
    let x = unsafe_get a i in
    unsafe_set a (sink (length a) x i) x
  done;
  for size = length a - 1 downto 1 do
    let x = unsafe_get a size in
    unsafe_set a (rise x (to_bottom size (fill size 0))) x
  done

let _shuffle rand a =
  for i = length a - 1 downto 1 do
    let j = rand (i + 1) in
    let x = unsafe_get a i in
    unsafe_set a i (get a j);
    unsafe_set a j x
  done

let shuffle ~rand a =
  let checked bound =
    let j = rand bound in
    if j >= 0 && j < bound then j
    else
      invalid_arg
        (Printf.sprintf "Array.shuffle: 'rand %d' returned %d, out of expected range [0; %d]" bound j (bound - 1))
  in
  _shuffle checked a

(* Sequences *)

let to_seqi a = Seq.init (length a) (fun i -> (i, unsafe_get a i))
let to_seq a = Seq.init (length a) (fun i -> unsafe_get a i)
let of_seq seq = of_list (List.of_seq seq)
