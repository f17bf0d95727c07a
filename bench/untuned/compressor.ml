(* Compresses text with LZW and then a Huffman code over the bytes, and expands it again. *)

let table_limit = 4096

let lzw_encode text =
  let table = Hashtbl.create table_limit in
  let codes = ref [] and prefix = ref (Char.code text.[0]) in
  for i = 1 to String.length text - 1 do
    match Hashtbl.find_opt table (!prefix, text.[i]) with
    | Some code -> prefix := code
    | None ->
        let next = 256 + Hashtbl.length table in
        if next < table_limit then Hashtbl.add table (!prefix, text.[i]) next;
        codes := !prefix :: !codes;
        prefix := Char.code text.[i]
  done;
  List.rev (!prefix :: !codes)

let lzw_decode codes =
  let phrases = Array.init table_limit (fun code -> if code < 256 then String.make 1 (Char.chr code) else "") in
  let out = Buffer.create 4096 and next = ref 256 in
  let step previous code =
    let phrase = if code < !next then phrases.(code) else previous ^ String.sub previous 0 1 in
    if previous <> "" && !next < table_limit then begin
      phrases.(!next) <- previous ^ String.sub phrase 0 1;
      incr next
    end;
    Buffer.add_string out phrase;
    phrase
  in
  ignore (List.fold_left step "" codes);
  Buffer.contents out

let bytes_of_codes codes =
  let out = Buffer.create 4096 in
  List.iter (Buffer.add_uint16_be out) codes;
  Buffer.contents out

let codes_of_bytes bytes = List.init (String.length bytes / 2) (fun i -> String.get_uint16_be bytes (2 * i))

type tree = Leaf of char | Branch of tree * tree

(* Trees by weight. The serial number keeps apart those that weigh the same. *)
module Forest = Map.Make (struct
  type t = int * int

  let compare = compare
end)

let huffman_tree text =
  let counts = Array.make 256 0 in
  String.iter (fun c -> counts.(Char.code c) <- counts.(Char.code c) + 1) text;
  let pop forest =
    let ((weight, _) as key), tree = Forest.min_binding forest in
    (weight, tree, Forest.remove key forest)
  in
  let rec merge serial forest =
    let weight, tree, rest = pop forest in
    if Forest.is_empty rest then tree
    else
      let weight', tree', rest = pop rest in
      merge (serial + 1) (Forest.add (weight + weight', serial) (Branch (tree, tree')) rest)
  in
  Array.to_seqi counts
  |> Seq.filter_map (fun (byte, count) -> if count > 0 then Some ((count, byte), Leaf (Char.chr byte)) else None)
  |> Forest.of_seq |> merge 256

module Bit_writer = struct
  type t = { out : Buffer.t; mutable pending : int; mutable count : int }

  let create () = { out = Buffer.create 4096; pending = 0; count = 0 }

  let add writer bit =
    writer.pending <- (writer.pending lsl 1) lor Bool.to_int bit;
    writer.count <- writer.count + 1;
    if writer.count = 8 then begin
      Buffer.add_uint8 writer.out writer.pending;
      writer.pending <- 0;
      writer.count <- 0
    end

  let contents writer =
    while writer.count > 0 do add writer false done;
    Buffer.contents writer.out
end

type archive = { tree : tree; length : int; bits : string }

let huffman_encode text =
  let tree = huffman_tree text and paths = Array.make 256 [] in
  let rec walk path = function
    | Leaf c -> paths.(Char.code c) <- List.rev path
    | Branch (left, right) ->
        walk (false :: path) left;
        walk (true :: path) right
  in
  walk [] tree;
  let writer = Bit_writer.create () in
  String.iter (fun c -> List.iter (Bit_writer.add writer) paths.(Char.code c)) text;
  { tree; length = String.length text; bits = Bit_writer.contents writer }

let huffman_decode { tree; length; bits } =
  let position = ref 0 in
  let rec descend = function
    | Leaf c -> c
    | Branch (left, right) ->
        let bit = Char.code bits.[!position / 8] land (0x80 lsr (!position mod 8)) in
        incr position;
        descend (if bit = 0 then left else right)
  in
  String.init length (fun _ -> descend tree)

let compress text = text |> lzw_encode |> bytes_of_codes |> huffman_encode
let expand archive = archive |> huffman_decode |> codes_of_bytes |> lzw_decode

(* Prose in which, as in a real language, a few words are far more common than the rest. *)
let prose rng length =
  let int = Random.State.int rng in
  let vocabulary = Array.init 300 (fun _ -> String.init (2 + int 7) (fun _ -> "eeettaaoinshrdlucmwy".[int 20])) in
  let out = Buffer.create length in
  while Buffer.length out < length do
    Buffer.add_string out vocabulary.(int (1 + int (1 + int 300)));
    Buffer.add_string out (if int 12 = 0 then ".\n" else " ")
  done;
  Buffer.contents out

let () =
  let files = int_of_string Sys.argv.(1) in
  let rng = Random.State.make [| 1984 |] in
  let packed = ref 0 in
  for file = 1 to files do
    let text = prose rng (8_000 * (1 + ((file - 1) mod 8))) in
    let archive = compress text in
    if expand archive <> text then failwith "the archive is corrupt";
    packed := !packed + String.length archive.bits
  done;
  Printf.printf "%d\n" !packed
