(* The first [_count] of [_items] are the elements. The rest are zero, and so keep nothing alive. *)
type 'a t = { mutable _count : int; mutable _items : 'a array }

(* The errors stand apart, so that what checks for them is small enough to inline. *)
let _outside caller i { _count = count; _items } =
  if i < 0 || (caller = "get" && i >= Array.length _items) then invalid_arg "index out of bounds"
  else if count = 0 then Printf.ksprintf invalid_arg "Dynarray.%s: index %d out of bounds (empty dynarray)" caller i
  else Printf.ksprintf invalid_arg "Dynarray.%s: index %d out of bounds (0..%d)" caller i (count - 1)

let _changed caller before after =
  invalid_arg (Printf.sprintf "Dynarray.%s: a length change from %d to %d occurred during iteration" caller before after)

let _check_size caller what n = if n < 0 then invalid_arg (Printf.sprintf "Dynarray.%s: negative %s %d requested" caller what n)
let _check_index caller a i = if i < 0 || i >= a._count then _outside caller i a
let _check_count caller a before = if a._count <> before then _changed caller before a._count

let _own items = { _count = Array.length items; _items = items }
let create () = _own [||]
let make n x = _check_size "make" "length" n; _own (Array.make n x)
let init n f = _check_size "init" "length" n; _own (Array.init n f)
let length a = a._count
let is_empty a = a._count = 0
let get a i = _check_index "get" a i; Array.unsafe_get a._items i
let set a i x = _check_index "set" a i; Array.unsafe_set a._items i x
let find_last a = if is_empty a then None else Some a._items.(a._count - 1)
let get_last a = if is_empty a then invalid_arg "Dynarray.get_last: empty array" else a._items.(a._count - 1)
let to_array a = Array.sub a._items 0 a._count
let to_list a = List.init a._count (Array.get a._items)
let of_array items = _own (Array.copy items)
let of_list list = _own (Array.of_list list)
let copy a = _own (to_array a)

(* Capacity *)

let capacity a = Array.length a._items

let set_capacity a n =
  _check_size "set_capacity" "capacity" n;
  if n <> capacity a then begin
    let items = Array.make n (Array._zero ()) in
    a._count <- Int.min a._count n;
    Array.blit a._items 0 items 0 a._count;
    a._items <- items
  end

(* A small array doubles, and a large one grows by half, so [capacity] gives OCaml's numbers. *)
let ensure_capacity a n =
  _check_size "ensure_capacity" "capacity" n;
  if n > Sys.max_array_length then
    invalid_arg (Printf.sprintf "Dynarray.ensure_capacity: cannot grow to requested length %d (max_array_length is %d)" n Sys.max_array_length);
  let old = capacity a in
  if n > old then set_capacity a (Int.max (Int.max n 8) (if old <= 512 then 2 * old else old + (old / 2)))

let ensure_extra_capacity a n = ensure_capacity a (a._count + n)
let fit_capacity a = set_capacity a a._count
let reset a = set_capacity a 0

(* Removing *)

let truncate a n =
  _check_size "truncate" "length" n;
  if n < a._count then (Array.fill a._items n (a._count - n) (Array._zero ()); a._count <- n)

let clear a = truncate a 0

let pop_last a =
  if is_empty a then raise Not_found;
  let last = a._count - 1 in
  let x = a._items.(last) in
  a._items.(last) <- Array._zero ();
  a._count <- last;
  x

let pop_last_opt a = if is_empty a then None else Some (pop_last a)
let remove_last a = ignore (pop_last_opt a)

(* Iterating, during which the length may not change *)

(* The first result of [f] that is not [None]. *)
let _search caller f a =
  let count = a._count in
  let rec from i =
    if i = count || i >= a._count then None
    else match f i (Array.unsafe_get a._items i) with None -> from (i + 1) | found -> found
  in
  let found = from 0 in
  _check_count caller a count;
  found

let _iteri caller f a = ignore (_search caller (fun i x -> (f i x : unit); None) a : unit option)
let _exists caller test a = Option.is_some (_search caller (fun _ x -> if test x then Some () else None) a)
let iteri f a = _iteri "iteri" f a
let iter f a = _iteri "iter" (fun _ x -> f x) a
let exists test a = _exists "exists" test a
let for_all test a = not (_exists "for_all" (fun x -> not (test x)) a)
let mem x a = _exists "mem" (fun y -> compare y x = 0) a
let memq x a = _exists "memq" (fun y -> y == x) a
let find_opt test a = _search "find_opt" (fun _ x -> if test x then Some x else None) a
let find_index test a = _search "find_index" (fun i x -> if test x then Some i else None) a
let find_map f a = _search "find_map" (fun _ x -> f x) a
let find_mapi f a = _search "find_mapi" f a

let _mapi caller f a =
  let images = Array._blank a._count in
  _iteri caller (fun i x -> images.(i) <- f i x) a;
  _own images

let mapi f a = _mapi "mapi" f a
let map f a = _mapi "map" (fun _ x -> f x) a

let fold_left f acc a =
  let acc = ref acc in
  _iteri "fold_left" (fun _ x -> acc := f !acc x) a;
  !acc

let fold_right f a acc =
  let acc = ref acc in
  let count = a._count in
  for i = count - 1 downto 0 do if i < a._count then acc := f a._items.(i) !acc done;
  _check_count "fold_right" a count;
  !acc

(* The first result of [f] on two elements at one index that is not [None]. *)
let _search2 caller f a b =
  let count = b._count in
  let found = _search caller (fun i x -> _check_count caller b count; f x b._items.(i)) a in
  _check_count caller b count;
  found

let equal same a b = a._count = b._count && _search2 "equal" (fun x y -> if same x y then None else Some ()) a b = None

let compare order a b =
  if a._count <> b._count then a._count - b._count
  else Option.value (_search2 "compare" (fun x y -> match order x y with 0 -> None | c -> Some c) a b) ~default:0

(* Adding *)

let add_last a x =
  if a._count = capacity a then ensure_extra_capacity a 1;
  Array.unsafe_set a._items a._count x;
  a._count <- a._count + 1

let append_iter a iter items : unit = iter (fun x -> add_last a x) items
let append_list a list = append_iter a List.iter list
let append_seq a seq = append_iter a Seq.iter seq

let _place items start a at count =
  ensure_capacity a (at + count);
  Array.blit items start a._items at count;
  a._count <- Int.max a._count (at + count)

let append_array a items = _place items 0 a a._count (Array.length items)
let append a b = let count = b._count in _place b._items 0 a a._count count; _check_count "append" b count

let blit ~src ~src_pos ~dst ~dst_pos ~len =
  let refuse side start a =
    invalid_arg (Printf.sprintf "Dynarray.blit: invalid %s region (%d..%d) in %s dynarray of length %d" side start (start + len) side a._count)
  in
  if len < 0 then invalid_arg (Printf.sprintf "Dynarray.blit: invalid blit length (%d)" len);
  if not (Array._within src._count src_pos len) then refuse "source" src_pos src;
  if dst_pos < 0 || dst_pos > dst._count then refuse "target" dst_pos dst;
  _place src._items src_pos dst dst_pos len

let _filter_map caller f a =
  let kept = create () in
  _iteri caller (fun _ x -> Option.iter (add_last kept) (f x)) a;
  kept

let filter_map f a = _filter_map "filter_map" f a
let filter keep a = _filter_map "filter" (fun x -> if keep x then Some x else None) a

(* Sequences *)

let of_seq seq = let a = create () in append_seq a seq; a

let _walk caller a first step =
  let count = a._count in
  Seq.unfold (fun i -> _check_count caller a count; if i >= 0 && i < count then Some (a._items.(i), i + step) else None) first

let to_seq a = _walk "to_seq" a 0 1
let to_seq_rev a = _walk "to_seq_rev" a (a._count - 1) (-1)
let to_seq_reentrant a = Seq.unfold (fun i -> if i < a._count then Some (a._items.(i), i + 1) else None) 0

let to_seq_rev_reentrant a =
  Seq.unfold (fun i -> match Int.min i (a._count - 1) with -1 -> None | i -> Some (a._items.(i), i - 1)) (a._count - 1)
