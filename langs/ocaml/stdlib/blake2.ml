(* BLAKE2b without a key, as RFC 7693 defines it. *)

let _initial =
  [| 0x6A09E667F3BCC908L; 0xBB67AE8584CAA73BL; 0x3C6EF372FE94F82BL; 0xA54FF53A5F1D36F1L;
     0x510E527FADE682D1L; 0x9B05688C2B3E6C1FL; 0x1F83D9ABFB41BD6BL; 0x5BE0CD19137E2179L |]

(* The order in which each round takes the words of a block, a hexadecimal digit for each. *)
let _schedule =
  [| 0x0123456789ABCDEFL; 0xEA489FD61C02B753L; 0xB8C052FDAE367194L; 0x7931DCBE265A40F8L; 0x905724AFE1BC683DL;
     0x2C6A0B834D75FE19L; 0xC51FED4A0763928BL; 0xDB7EC13950F4862AL; 0x6FE9B308C2D714A5L; 0xA2847615FB9E3CD0L |]

let _block_bytes = 128

let _compress state block ~count ~is_last =
  let open Int64 in
  let v = Array.append state _initial in
  v.(12) <- logxor v.(12) (of_int count);
  if is_last then v.(14) <- lognot v.(14);
  let stir sum addend extra target bits =
    v.(sum) <- add (add v.(sum) v.(addend)) extra;
    let x = logxor v.(target) v.(sum) in
    v.(target) <- logor (shift_right_logical x bits) (shift_left x (64 - bits))
  in
  for round = 0 to 11 do
    let word i = Bytes.get_int64_le block (8 * (to_int (shift_right _schedule.(round mod 10) (60 - (4 * i))) land 15)) in
    (* The four columns, and then the four diagonals. *)
    for i = 0 to 7 do
      let at row = (4 * row) + ((i + (row * (i / 4))) land 3) in
      let a = at 0 and b = at 1 and c = at 2 and d = at 3 in
      stir a b (word (2 * i)) d 32;
      stir c d 0L b 24;
      stir a b (word ((2 * i) + 1)) d 16;
      stir c d 0L b 63
    done
  done;
  Array.mapi_inplace (fun i h -> logxor h (logxor v.(i) v.(i + 8))) state

let digest size text =
  let state = Array.copy _initial and block = Bytes.create _block_bytes in
  state.(0) <- Int64.logxor state.(0) (Int64.of_int (0x0101_0000 lor size));
  let rec from start =
    let count = Int.min (String.length text) (start + _block_bytes) in
    let is_last = count = String.length text in
    Bytes.fill block 0 _block_bytes '\000';
    Bytes.blit_string text start block 0 (count - start);
    _compress state block ~count ~is_last;
    if not is_last then from count
  in
  from 0;
  Array.iteri (fun i word -> Bytes.set_int64_le block (8 * i) word) state;
  Bytes.sub_string block 0 size
