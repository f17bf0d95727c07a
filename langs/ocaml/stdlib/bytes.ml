type t = bytes

external length : bytes -> int = "%length"
external get : bytes -> int -> char = "%get"
external set : bytes -> int -> char -> unit = "%set"
external unsafe_get : bytes -> int -> char = "%unsafe_get"
external unsafe_set : bytes -> int -> char -> unit = "%unsafe_set"
external _make : int -> char -> bytes = "%make"
external _substring : bytes -> int -> int -> string = "%slice"
external _slice : bytes -> int -> int -> bytes = "%slice"
external _of_substring : string -> int -> int -> bytes = "%slice"
external _concat : bytes -> bytes -> bytes = "%concat"
external _copy : bytes -> int -> bytes -> int -> int -> unit = "%copy"
external _copy_string : bytes -> int -> string -> int -> int -> unit = "%copy"
external _fill : bytes -> int -> int -> char -> unit = "%fill"

let make n c = if n < 0 || n > (1 lsl 57) - 9 then invalid_arg "Bytes.create" else _make n c
let create n = make n '\000'
let empty = create 0

let init n f =
  let b = create n in
  for i = 0 to n - 1 do unsafe_set b i (f i) done;
  b

let to_string b = _substring b 0 (length b)
let of_string s = _of_substring s 0 (String.length s)
let unsafe_to_string = to_string
let unsafe_of_string = of_string
let copy b = _slice b 0 (length b)

let _check_sub size start count =
  if not (Array._within size start count) then invalid_arg "String.sub / Bytes.sub"

let sub b start count = _check_sub (length b) start count; _slice b start count
let sub_string b start count = _check_sub (length b) start count; _substring b start count

let unsafe_fill b start count c = _fill b start count c

let fill b start count c =
  if Array._within (length b) start count then unsafe_fill b start count c
  else invalid_arg "String.fill / Bytes.fill"

let unsafe_blit source start target at count = _copy target at source start count
let unsafe_blit_string source start target at count = _copy_string target at source start count

let blit source start target at count =
  if Array._within (length source) start count && Array._within (length target) at count then
    unsafe_blit source start target at count
  else invalid_arg "Bytes.blit"

let blit_string source start target at count =
  if Array._within (String.length source) start count && Array._within (length target) at count then
    unsafe_blit_string source start target at count
  else invalid_arg "String.blit / Bytes.blit_string"

let extend b left right =
  let plus m n = if (m + n) lxor m land ((m + n) lxor n) < 0 then invalid_arg "Bytes.extend" else m + n in
  let extended = create (plus (plus (length b) left) right) in
  let kept = if left <= -length b || right <= -length b then 0 else length b + Int.min left 0 + Int.min right 0 in
  if kept > 0 then _copy extended (Int.max left 0) b (Int.max (-left) 0) kept;
  extended

let concat separator parts = String._concatenate length (fun b target at count -> _copy target at b 0 count) separator parts
let cat a b = _concat a b

let iteri (f : _ -> _ -> unit) b = for i = 0 to length b - 1 do f i (unsafe_get b i) done
let iter f b = iteri (fun _ c -> f c) b
let mapi f b = init (length b) (fun i -> f i (unsafe_get b i))
let map f b = mapi (fun _ c -> f c) b

let fold_left f acc b =
  let rec from i acc = if i < length b then from (i + 1) (f acc (unsafe_get b i)) else acc in
  from 0 acc

let fold_right f b acc =
  let rec from i acc = if i >= 0 then from (i - 1) (f (unsafe_get b i) acc) else acc in
  from (length b - 1) acc

let exists test b =
  let rec from i = i < length b && (test (unsafe_get b i) || from (i + 1)) in
  from 0

let for_all test b = not (exists (fun c -> not (test c)) b)

let _forward caller b start c = String._search_forward caller (length b) (fun i -> unsafe_get b i = c) start
let _back caller b start c = String._search_back caller (length b) (fun i -> unsafe_get b i = c) start
let index_from_opt b start c = _forward "String.index_from_opt / Bytes.index_from_opt" b start c
let index_from b start c = String._found (_forward "String.index_from / Bytes.index_from" b start c)
let rindex_from_opt b start c = _back "String.rindex_from_opt / Bytes.rindex_from_opt" b start c
let rindex_from b start c = String._found (_back "String.rindex_from / Bytes.rindex_from" b start c)
let index b c = index_from b 0 c
let index_opt b c = index_from_opt b 0 c
let rindex b c = rindex_from b (length b - 1) c
let rindex_opt b c = rindex_from_opt b (length b - 1) c
let contains b c = exists (fun d -> d = c) b

let contains_from b start c = _forward "String.contains_from / Bytes.contains_from" b start c <> None

let rcontains_from b start c =
  let caller = "String.rcontains_from / Bytes.rcontains_from" in
  if start < 0 then invalid_arg caller else _back caller b start c <> None

let _as_string f b = of_string (f (to_string b))
let trim b = _as_string String.trim b
let escaped b = _as_string String.escaped b
let uppercase_ascii b = map Char.uppercase_ascii b
let lowercase_ascii b = map Char.lowercase_ascii b
let capitalize_ascii b = _as_string String.capitalize_ascii b
let uncapitalize_ascii b = _as_string String.uncapitalize_ascii b

let _occurs_at at part b =
  let rec from i = i = length part || (unsafe_get part i = unsafe_get b (at + i) && from (i + 1)) in
  length part <= length b && from 0

let starts_with ~prefix b = _occurs_at 0 prefix b
let ends_with ~suffix b = _occurs_at (length b - length suffix) suffix b
let split_on_char separator b = List.map of_string (String.split_on_char separator (to_string b))

let to_seq b = Seq.init (length b) (fun i -> unsafe_get b i)
let to_seqi b = Seq.init (length b) (fun i -> (i, unsafe_get b i))
let of_seq seq = of_string (String.of_seq seq)

(* Binary integers *)

let get_uint8 b i = Char.code (get b i)
let get_int8 b i = (get_uint8 b i lsl 55) asr 55
let get_uint16_le b i = get_uint8 b i lor (get_uint8 b (i + 1) lsl 8)
let get_uint16_be b i = (get_uint8 b i lsl 8) lor get_uint8 b (i + 1)
let get_int16_le b i = (get_uint16_le b i lsl 47) asr 47
let get_int16_be b i = (get_uint16_be b i lsl 47) asr 47

(* Sets [size] bytes, or none if they do not fit. [shift] says which bits of [n] each one takes. *)
let _set_integer size shift b at n =
  if not (Array._within (length b) at size) then invalid_arg "index out of bounds";
  for i = 0 to size - 1 do unsafe_set b (at + i) (Char.unsafe_chr (Int64.to_int (Int64.shift_right n (shift i)))) done

let _get_int64 shift b at =
  let byte i = Int64.shift_left (Int64.of_int (get_uint8 b (at + i))) (shift i) in
  let rec from i n = if i = 8 then n else from (i + 1) (Int64.logor n (byte i)) in
  from 0 0L

let get_int32_le b at = Int32.of_int (get_uint16_le b at lor (get_uint16_le b (at + 2) lsl 16))
let get_int32_be b at = Int32.of_int ((get_uint16_be b at lsl 16) lor get_uint16_be b (at + 2))
let get_int64_le b at = _get_int64 (fun i -> 8 * i) b at
let get_int64_be b at = _get_int64 (fun i -> 56 - 8 * i) b at
let set_uint8 b at n = set b at (Char.unsafe_chr n)
let set_uint16_le b at n = _set_integer 2 (fun i -> 8 * i) b at (Int64.of_int n)
let set_uint16_be b at n = _set_integer 2 (fun i -> 8 - 8 * i) b at (Int64.of_int n)
let set_int32_le b at n = _set_integer 4 (fun i -> 8 * i) b at (Int64.of_int32 n)
let set_int32_be b at n = _set_integer 4 (fun i -> 24 - 8 * i) b at (Int64.of_int32 n)
let set_int64_le b at n = _set_integer 8 (fun i -> 8 * i) b at n
let set_int64_be b at n = _set_integer 8 (fun i -> 56 - 8 * i) b at n
let set_int8 = set_uint8
let set_int16_le = set_uint16_le
let set_int16_be = set_uint16_be

let get_utf_8_uchar b at = Uchar._decode_utf_8 (length b) (get_uint8 b) at
let is_valid_utf_8 b = String.is_valid_utf_8 (to_string b)

external equal : bytes -> bytes -> bool = "%equal"
external compare : bytes -> bytes -> int = "%compare"

let get_uint16_ne = get_uint16_le
let get_int16_ne = get_int16_le
let get_int32_ne = get_int32_le
let get_int64_ne = get_int64_le
let set_uint16_ne = set_uint16_le
let set_int16_ne = set_int16_le
let set_int32_ne = set_int32_le
let set_int64_ne = set_int64_le
let get_utf_16le_uchar b at = Uchar._decode_utf_16 (length b) (get_uint16_le b) at
let is_valid_utf_16le b = Uchar._is_valid_text (length b) (get_utf_16le_uchar b)
let get_utf_16be_uchar b at = Uchar._decode_utf_16 (length b) (get_uint16_be b) at
let is_valid_utf_16be b = Uchar._is_valid_text (length b) (get_utf_16be_uchar b)
let unsafe_escape b = let text = escaped b in if length text = length b then b else text

(* Writes a character of [size] bytes if it fits, and gives how many were written. *)
let _set_encoded encode set size b at u = if at + size - 1 >= length b then 0 else (encode (fun offset n -> set b (at + offset) n) u; size)

let set_utf_8_uchar b at u =
  match Uchar.utf_8_byte_length u with
  | 1 -> set b at (Uchar.unsafe_to_char u); 1
  | size -> _set_encoded Uchar._encode_utf_8 set_uint8 size b at u

let _set_utf_16 set b at u = ignore (get b at); _set_encoded Uchar._encode_utf_16 set (Uchar.utf_16_byte_length u) b at u
let set_utf_16le_uchar b at u = _set_utf_16 set_uint16_le b at u
let set_utf_16be_uchar b at u = _set_utf_16 set_uint16_be b at u
