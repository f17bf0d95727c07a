type t = { mutable _bytes : bytes; mutable _length : int }

let create capacity = { _bytes = Bytes.create (max 1 capacity); _length = 0 }
let length buffer = buffer._length
let contents buffer = Bytes._substring buffer._bytes 0 buffer._length
let to_bytes buffer = Bytes.sub buffer._bytes 0 buffer._length
let clear buffer = buffer._length <- 0
let reset buffer = clear buffer; buffer._bytes <- Bytes.create 16

let sub buffer start count =
  if Array._within buffer._length start count then Bytes._substring buffer._bytes start count
  else invalid_arg "Buffer.sub"

let blit buffer start target at count =
  if Array._within buffer._length start count && Array._within (Bytes.length target) at count then
    Bytes.unsafe_blit buffer._bytes start target at count
  else invalid_arg "Buffer.blit"

let nth buffer i = if i >= 0 && i < buffer._length then Bytes.get buffer._bytes i else invalid_arg "Buffer.nth"
let truncate buffer n = if n >= 0 && n <= buffer._length then buffer._length <- n else invalid_arg "Buffer.truncate"

let _grow buffer needed =
  let larger = Bytes.create (max needed (2 * Bytes.length buffer._bytes)) in
  Bytes.unsafe_blit buffer._bytes 0 larger 0 buffer._length;
  buffer._bytes <- larger

(* Makes the contents [count] bytes longer, and gives the place of the first new one. *)
let _extend buffer count =
  let at = buffer._length in
  if at + count > Bytes.length buffer._bytes then _grow buffer (at + count);
  buffer._length <- at + count;
  at

let add_char buffer c = let at = _extend buffer 1 in Bytes.unsafe_set buffer._bytes at c

let _add_part buffer s start count =
  let at = _extend buffer count in
  Bytes.unsafe_blit_string s start buffer._bytes at count

let add_string buffer s = _add_part buffer s 0 (String.length s)

let add_substring buffer s start count =
  if Array._within (String.length s) start count then _add_part buffer s start count
  else invalid_arg "Buffer.add_substring"

let add_subbytes buffer b start count =
  if not (Array._within (Bytes.length b) start count) then invalid_arg "Buffer.add_subbytes";
  let at = _extend buffer count in
  Bytes.unsafe_blit b start buffer._bytes at count

let add_bytes buffer b = add_subbytes buffer b 0 (Bytes.length b)
let add_buffer buffer other = add_subbytes buffer other._bytes 0 other._length

let add_channel buffer channel count =
  if count < 0 || count > Sys.max_string_length then invalid_arg "Buffer.add_channel";
  if not (In_channel._add_to buffer channel count) then raise End_of_file

let output_buffer channel buffer = output_string channel (contents buffer)

let _add_binary size set buffer n = let at = _extend buffer size in set buffer._bytes at n
let add_uint8 buffer n = add_char buffer (Char.unsafe_chr n)
let add_uint16_le buffer n = _add_binary 2 Bytes.set_uint16_le buffer n
let add_uint16_be buffer n = _add_binary 2 Bytes.set_uint16_be buffer n
let add_int32_le buffer n = _add_binary 4 Bytes.set_int32_le buffer n
let add_int32_be buffer n = _add_binary 4 Bytes.set_int32_be buffer n
let add_int64_le buffer n = _add_binary 8 Bytes.set_int64_le buffer n
let add_int64_be buffer n = _add_binary 8 Bytes.set_int64_be buffer n
let add_int8 = add_uint8
let add_int16_le = add_uint16_le
let add_int16_be = add_uint16_be
let add_uint16_ne = add_uint16_le
let add_int16_ne = add_int16_le
let add_int32_ne = add_int32_le
let add_int64_ne = add_int64_le
let add_utf_8_uchar buffer u = Uchar._encode_utf_8 (fun _ n -> add_uint8 buffer n) u
let add_utf_16le_uchar buffer u = Uchar._encode_utf_16 (fun _ n -> add_uint16_le buffer n) u
let add_utf_16be_uchar buffer u = Uchar._encode_utf_16 (fun _ n -> add_uint16_be buffer n) u

let to_seqi buffer = Seq.unfold (fun i -> if i < buffer._length then Some ((i, nth buffer i), i + 1) else None) 0
let to_seq buffer = Seq.map snd (to_seqi buffer)
let add_seq buffer seq = Seq.iter (add_char buffer) seq
let of_seq seq = let buffer = create 32 in add_seq buffer seq; buffer

(* The name of a variable that starts at [at], and the place after it. *)
let _variable text at =
  let length = String.length text in
  let rec bracketed closing depth i =
    if i = length then None
    else if text.[i] = closing && depth = 0 then Some (String.sub text (at + 1) (i - at - 1), i + 1)
    else bracketed closing (if text.[i] = text.[at] then depth + 1 else if text.[i] = closing then depth - 1 else depth) (i + 1)
  in
  let rec word i =
    match if i < length then text.[i] else ' ' with
    | 'a' .. 'z' | 'A' .. 'Z' | '0' .. '9' | '_' -> word (i + 1)
    | _ -> if i = at then None else Some (String.sub text at (i - at), i)
  in
  match if at < length then text.[at] else ' ' with
  | '(' -> bracketed ')' 0 (at + 1)
  | '{' -> bracketed '}' 0 (at + 1)
  | _ -> word at

let add_substitute buffer value_of text =
  let rec from at =
    if at < String.length text then
      match text.[at] with
      | '\\' when at + 1 < String.length text && text.[at + 1] = '$' -> add_char buffer '$'; from (at + 2)
      | c -> (
          match if c = '$' then _variable text (at + 1) else None with
          | Some (name, next) -> add_string buffer (value_of name); from next
          | None -> add_char buffer c; from (at + 1))
  in
  from 0
