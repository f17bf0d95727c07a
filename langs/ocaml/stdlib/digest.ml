module type S = sig
  type t = string
  val hash_length : int
  val compare : t -> t -> int
  val equal : t -> t -> bool
  val string : string -> t
  val bytes : bytes -> t
  val substring : string -> int -> int -> t
  val subbytes : bytes -> int -> int -> t
  val channel : in_channel -> int -> t
  val file : string -> t
  val output : out_channel -> t -> unit
  val input : in_channel -> t
  val to_hex : t -> string
  val of_hex : string -> t
end

module Make_ (Hash : sig val hash_length : int val string : string -> string end) = struct
  type t = string

  let hash_length = Hash.hash_length
  let string = Hash.string
  let compare = String.compare
  let equal = String.equal
  let bytes b = string (Bytes.to_string b)

  let substring s start count =
    if Array._within (String.length s) start count then string (String.sub s start count) else invalid_arg "Digest.substring"

  let subbytes b start count =
    if Array._within (Bytes.length b) start count then string (Bytes.sub_string b start count) else invalid_arg "Digest.subbytes"

  let channel source count =
    let buffer = Buffer.create 64 in
    if In_channel._add_to buffer source (if count < 0 then max_int else count) || count < 0 then string (Buffer.contents buffer)
    else raise End_of_file

  let file path = In_channel.with_open_bin path (fun source -> channel source (-1))
  let output = output_string
  let input source = really_input_string source hash_length

  let to_hex digest =
    if String.length digest <> hash_length then invalid_arg "Digest.to_hex";
    String.init (2 * hash_length) (fun i -> "0123456789abcdef".[(Char.code digest.[i / 2] lsr (4 - (4 * (i land 1)))) land 15])

  let of_hex text =
    let digit i = match Char._digit text.[i] with 16 -> invalid_arg "Digest.of_hex" | n -> n in
    if String.length text <> 2 * hash_length then invalid_arg "Digest.of_hex";
    String.init hash_length (fun i -> Char.unsafe_chr ((16 * digit (2 * i)) + digit ((2 * i) + 1)))
end

module MD5 = Make_ (struct let hash_length = 16 external string : string -> string = "digest" end)
module BLAKE128 = Make_ (struct let hash_length = 16 let string s = Blake2.digest hash_length s end)
module BLAKE256 = Make_ (struct let hash_length = 32 let string s = Blake2.digest hash_length s end)
module BLAKE512 = Make_ (struct let hash_length = 64 let string s = Blake2.digest hash_length s end)

type t = string

let compare = MD5.compare
let equal = MD5.equal
let string = MD5.string
let bytes = MD5.bytes
let substring = MD5.substring
let subbytes = MD5.subbytes
let channel = MD5.channel
let file = MD5.file
let output = MD5.output
let input = MD5.input
let to_hex = MD5.to_hex
let of_hex text = if String.length text = 32 then MD5.of_hex text else invalid_arg "Digest.from_hex"
let from_hex = of_hex
