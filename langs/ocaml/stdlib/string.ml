(* A string that is not made of one or two others is built in a [bytes] and then copied. *)

type t = string

external length : string -> int = "%length"
external get : string -> int -> char = "%get"
external unsafe_get : string -> int -> char = "%unsafe_get"
external _escape : string -> string = "escape"
external _slice : string -> int -> int -> string = "%slice"
external _concat : string -> string -> string = "%concat"

let empty = ""
let make n c = Bytes.to_string (Bytes.make n c)
let init n f = Bytes.to_string (Bytes.init n f)
let of_bytes b = Bytes.to_string b
let to_bytes s = Bytes.of_string s
let blit source start target at count = Bytes.blit_string source start target at count
let sub s start count = Bytes._check_sub (length s) start count; _slice s start count

let cat a b = _concat a b

(* Joins strings or bytes, given their [length] and how to [copy] one. *)
let _concatenate length copy separator = function
  | [] -> Bytes._make 0 '\000'
  | first :: rest ->
      let gap = length separator in
      let whole = Bytes._make (List.fold_left (fun n s -> n + gap + length s) (length first) rest) '\000' in
      let rec place at s rest =
        copy s whole at (length s);
        match rest with
        | [] -> whole
        | next :: rest ->
            let at = at + length s in
            if gap = 1 then copy separator whole at 1 else if gap > 1 then copy separator whole at gap;
            place (at + gap) next rest
      in
      place 0 first rest

let concat separator parts =
  Bytes.to_string (_concatenate length (fun s target at count -> Bytes._copy_string target at s 0 count) separator parts)

(* Iterators *)

let iteri (f : _ -> _ -> unit) s = for i = 0 to length s - 1 do f i (unsafe_get s i) done
let iter f s = iteri (fun _ c -> f c) s
let mapi f s = init (length s) (fun i -> f i (unsafe_get s i))
let map f s = mapi (fun _ c -> f c) s

let fold_left f acc s =
  let rec from i acc = if i < length s then from (i + 1) (f acc (unsafe_get s i)) else acc in
  from 0 acc

let fold_right f s acc =
  let rec from i acc = if i >= 0 then from (i - 1) (f (unsafe_get s i) acc) else acc in
  from (length s - 1) acc

let exists test s =
  let rec from i = i < length s && (test (unsafe_get s i) || from (i + 1)) in
  from 0

let for_all test s = not (exists (fun c -> not (test c)) s)

(* Searching *)

let _search_forward caller size test start =
  let rec from i = if i >= size then None else if test i then Some i else from (i + 1) in
  if start < 0 || start > size then invalid_arg caller else from start

let _search_back caller size test start =
  let rec from i = if i < 0 then None else if test i then Some i else from (i - 1) in
  if start < -1 || start >= size then invalid_arg caller else from start

let _found = function Some x -> x | None -> raise Not_found
let _forward caller s start c = _search_forward caller (length s) (fun i -> unsafe_get s i = c) start
let _back caller s start c = _search_back caller (length s) (fun i -> unsafe_get s i = c) start
let index_from_opt s start c = _forward "String.index_from_opt / Bytes.index_from_opt" s start c
let index_from s start c = _found (_forward "String.index_from / Bytes.index_from" s start c)
let rindex_from_opt s start c = _back "String.rindex_from_opt / Bytes.rindex_from_opt" s start c
let rindex_from s start c = _found (_back "String.rindex_from / Bytes.rindex_from" s start c)
let index s c = index_from s 0 c
let index_opt s c = index_from_opt s 0 c
let rindex s c = rindex_from s (length s - 1) c
let rindex_opt s c = rindex_from_opt s (length s - 1) c
let contains s c = exists (fun d -> d = c) s
let contains_from s start c = _forward "String.contains_from / Bytes.contains_from" s start c <> None

let rcontains_from s start c =
  let caller = "String.rcontains_from / Bytes.rcontains_from" in
  if start < 0 then invalid_arg caller else _back caller s start c <> None

let _occurs_at at part s =
  let rec from i = i = length part || (unsafe_get part i = unsafe_get s (at + i) && from (i + 1)) in
  length part <= length s && from 0

let starts_with ~prefix s = _occurs_at 0 prefix s
let ends_with ~suffix s = _occurs_at (length s - length suffix) suffix s

(* Transforming *)

let split_on_char separator s =
  let rec from start =
    let rec stop i = if i < length s && unsafe_get s i <> separator then stop (i + 1) else i in
    let stop = stop start in
    let piece = _slice s start (stop - start) in
    if stop = length s then [ piece ] else piece :: from (stop + 1)
  in
  from 0

let escaped s = let text = _escape s in if length text = length s then s else text

let trim s =
  let blank i = match unsafe_get s i with ' ' | '\t' | '\n' | '\r' | '\012' -> true | _ -> false in
  let start = ref 0 and stop = ref (length s) in
  while !start < !stop && blank !start do incr start done;
  while !start < !stop && blank (!stop - 1) do decr stop done;
  if !stop - !start = length s then s else sub s !start (!stop - !start)

let uppercase_ascii s = map Char.uppercase_ascii s
let lowercase_ascii s = map Char.lowercase_ascii s
let capitalize_ascii s = mapi (fun i c -> if i = 0 then Char.uppercase_ascii c else c) s
let uncapitalize_ascii s = mapi (fun i c -> if i = 0 then Char.lowercase_ascii c else c) s

let to_seq s = Seq.init (length s) (fun i -> unsafe_get s i)
let to_seqi s = Seq.init (length s) (fun i -> (i, unsafe_get s i))
let of_seq seq = Buffer.contents (Buffer.of_seq seq)

let get_uint8 s i = Char.code (get s i)
let get_int8 s i = (get_uint8 s i lsl 55) asr 55

let _get_integer size read s at =
  if Array._within (length s) at size then read (Bytes.init size (fun i -> unsafe_get s (at + i))) 0
  else invalid_arg "index out of bounds"

let get_uint16_le s at = _get_integer 2 Bytes.get_uint16_le s at
let get_uint16_be s at = _get_integer 2 Bytes.get_uint16_be s at
let get_int16_le s at = _get_integer 2 Bytes.get_int16_le s at
let get_int16_be s at = _get_integer 2 Bytes.get_int16_be s at
let get_int32_le s at = _get_integer 4 Bytes.get_int32_le s at
let get_int32_be s at = _get_integer 4 Bytes.get_int32_be s at
let get_int64_le s at = _get_integer 8 Bytes.get_int64_le s at
let get_int64_be s at = _get_integer 8 Bytes.get_int64_be s at
let get_utf_8_uchar s at = Uchar._decode_utf_8 (length s) (get_uint8 s) at
let is_valid_utf_8 s = Uchar._is_valid_text (length s) (get_utf_8_uchar s)

external equal : string -> string -> bool = "%equal"
external compare : string -> string -> int = "%compare"
external hash : string -> int = "%hash"
external seeded_hash : int -> string -> int = "%seeded_hash"

let get_uint16_ne = get_uint16_le
let get_int16_ne = get_int16_le
let get_int32_ne = get_int32_le
let get_int64_ne = get_int64_le
let get_utf_16le_uchar s at = Uchar._decode_utf_16 (length s) (get_uint16_le s) at
let is_valid_utf_16le s = Uchar._is_valid_text (length s) (get_utf_16le_uchar s)
let get_utf_16be_uchar s at = Uchar._decode_utf_16 (length s) (get_uint16_be s) at
let is_valid_utf_16be s = Uchar._is_valid_text (length s) (get_utf_16be_uchar s)
let unsafe_blit source start target at count = Bytes.unsafe_blit_string source start target at count
