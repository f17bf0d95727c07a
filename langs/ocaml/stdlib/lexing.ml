(* Lexer buffers, and the automaton that runs the tables of ocamllex. *)

type position = { pos_fname : string; pos_lnum : int; pos_bol : int; pos_cnum : int }

let dummy_pos = { pos_fname = ""; pos_lnum = 0; pos_bol = 0; pos_cnum = -1 }

type lexbuf = {
  refill_buff : lexbuf -> unit;
  mutable lex_buffer : bytes;
  mutable lex_buffer_len : int;
  mutable lex_abs_pos : int;
  mutable lex_start_pos : int;
  mutable lex_curr_pos : int;
  mutable lex_last_pos : int;
  mutable lex_last_action : int;
  mutable lex_eof_reached : bool;
  mutable lex_mem : int array;
  mutable lex_start_p : position;
  mutable lex_curr_p : position;
}

let _origin pos_fname = { pos_fname; pos_lnum = 1; pos_bol = 0; pos_cnum = 0 }

let _create with_positions refill_buff lex_buffer =
  let start = if with_positions then _origin "" else dummy_pos in
  { refill_buff; lex_buffer; lex_buffer_len = 0; lex_abs_pos = 0; lex_start_pos = 0; lex_curr_pos = 0; lex_last_pos = 0;
    lex_last_action = 0; lex_eof_reached = false; lex_mem = [||]; lex_start_p = start; lex_curr_p = start }

let from_string ?(with_positions = true) text =
  let input = _create with_positions (fun input -> input.lex_eof_reached <- true) (Bytes.of_string text) in
  input.lex_buffer_len <- String.length text;
  input.lex_eof_reached <- true;
  input

(* Drops what precedes the present lexeme, and doubles the buffer if [count] more bytes would still not fit. *)
let _make_room input count =
  let old = input.lex_buffer and dropped = input.lex_start_pos in
  let kept = input.lex_buffer_len - dropped in
  if kept + count > Bytes.length old then input.lex_buffer <- Bytes.create (Int.max (kept + count) (2 * Bytes.length old));
  Bytes.blit old dropped input.lex_buffer 0 kept;
  input.lex_buffer_len <- kept;
  input.lex_abs_pos <- input.lex_abs_pos + dropped;
  input.lex_start_pos <- 0;
  input.lex_curr_pos <- input.lex_curr_pos - dropped;
  input.lex_last_pos <- input.lex_last_pos - dropped;
  Array.map_inplace (fun mark -> if mark < 0 then mark else mark - dropped) input.lex_mem

(* [read] is asked for as many bytes at a time as in OCaml, which shows in what is left of a channel. *)
let from_function ?(with_positions = true) read =
  let block = Bytes.create 512 in
  let refill input =
    let count = read block (Bytes.length block) in
    if count <= 0 then input.lex_eof_reached <- true
    else begin
      if input.lex_buffer_len + count > Bytes.length input.lex_buffer then _make_room input count;
      Bytes.blit block 0 input.lex_buffer input.lex_buffer_len count;
      input.lex_buffer_len <- input.lex_buffer_len + count
    end
  in
  _create with_positions refill (Bytes.create 1024)

let from_channel ?with_positions channel = from_function ?with_positions (fun block count -> input channel block 0 count)
let with_positions input = input.lex_curr_p != dummy_pos
let set_filename input pos_fname = input.lex_curr_p <- { input.lex_curr_p with pos_fname }

let set_position input position =
  input.lex_curr_p <- { position with pos_fname = input.lex_curr_p.pos_fname };
  input.lex_abs_pos <- position.pos_cnum

let new_line input =
  let here = input.lex_curr_p in
  if with_positions input then input.lex_curr_p <- { here with pos_lnum = here.pos_lnum + 1; pos_bol = here.pos_cnum }

let flush_input input =
  input.lex_curr_pos <- 0;
  input.lex_abs_pos <- 0;
  input.lex_buffer_len <- 0;
  if with_positions input then input.lex_curr_p <- _origin input.lex_curr_p.pos_fname

let sub_lexeme input start stop = Bytes.sub_string input.lex_buffer start (stop - start)
let sub_lexeme_opt input start stop = if start < 0 then None else Some (sub_lexeme input start stop)
let sub_lexeme_char input at = Bytes.get input.lex_buffer at
let sub_lexeme_char_opt input at = if at < 0 then None else Some (sub_lexeme_char input at)
let lexeme input = sub_lexeme input input.lex_start_pos input.lex_curr_pos
let lexeme_char input i = sub_lexeme_char input (input.lex_start_pos + i)
let lexeme_start_p input = input.lex_start_p
let lexeme_end_p input = input.lex_curr_p
let lexeme_start input = input.lex_start_p.pos_cnum
let lexeme_end input = input.lex_curr_p.pos_cnum

(* The automaton *)

(* Each string but the last is an array of 16-bit numbers. The transitions of all states share one
   array, in which a state's row starts at its [base], and [check] says whose each entry is (Tarjan
   and Yao, "Storing a sparse table", 1979). A negative [base] is the action of a state that has no
   row, and [backtrk] is the action of a state that accepts but may go on. The [_code] tables have the
   same form, and give places in [lex_code]. *)
type lex_tables = {
  lex_base : string;
  lex_backtrk : string;
  lex_default : string;
  lex_trans : string;
  lex_check : string;
  lex_base_code : string;
  lex_backtrk_code : string;
  lex_default_code : string;
  lex_trans_code : string;
  lex_check_code : string;
  lex_code : string;
}

let _entry table i =
  let byte at = Char.code (String.unsafe_get table at) in
  ((byte (2 * i) lor (byte ((2 * i) + 1) lsl 8)) lxor 0x8000) - 0x8000

(* The pseudo-character that follows the last. *)
let _end_of_input = 256

(* Runs the moves at [at], which record where each [as] starts and ends. A move is a target cell and a
   source cell, of which 255 stands for [fresh]. A target of 255 ends the moves. *)
let rec _move code cells fresh at =
  let target = Char.code code.[at] in
  if target <> 255 then begin
    let source = Char.code code.[at + 1] in
    cells.(target) <- (if source = 255 then fresh else cells.(source));
    _move code cells fresh (at + 2)
  end

let _mark_action tables input codes state = _move tables.lex_code input.lex_mem (-1) (_entry codes state land 0xFFFF)

let _mark_step tables input state c at =
  let index = _entry tables.lex_base_code state + c in
  let is_own = _entry tables.lex_check_code index = state in
  let moves = (if is_own then _entry tables.lex_trans_code index else _entry tables.lex_default_code state) land 0xFFFF in
  if moves > 0 then _move tables.lex_code input.lex_mem at moves

let _accept input at action =
  input.lex_curr_pos <- at;
  if action < 0 then failwith "lexing: empty token";
  if with_positions input then begin
    input.lex_start_p <- input.lex_curr_p;
    input.lex_curr_p <- { input.lex_curr_p with pos_cnum = input.lex_abs_pos + at }
  end;
  action

(* Gives the action of the longest match. If the buffer runs out first it gives [lnot] of its state,
   with which the lexer calls again after a refill. *)
let _run ~marks tables entry input =
  if entry >= 0 then begin
    input.lex_start_pos <- input.lex_curr_pos;
    input.lex_last_pos <- input.lex_curr_pos;
    input.lex_last_action <- -1
  end;
  let buffer = input.lex_buffer and length = input.lex_buffer_len in
  let rec enter state at =
    let base = _entry tables.lex_base state in
    if base < 0 then begin
      if marks then _mark_action tables input tables.lex_base_code state;
      _accept input at (lnot base)
    end
    else begin
      let action = _entry tables.lex_backtrk state in
      if action >= 0 then begin
        if marks then _mark_action tables input tables.lex_backtrk_code state;
        input.lex_last_pos <- at;
        input.lex_last_action <- action
      end;
      if at < length then leave state base (Char.code (Bytes.get buffer at)) (at + 1)
      else if input.lex_eof_reached then leave state base _end_of_input at
      else (input.lex_curr_pos <- at; lnot state)
    end
  and leave state base c at =
    let is_own = _entry tables.lex_check (base + c) = state in
    let next = if is_own then _entry tables.lex_trans (base + c) else _entry tables.lex_default state in
    if next < 0 then _accept input input.lex_last_pos input.lex_last_action
    else begin
      if marks then _mark_step tables input state c at;
      (* A terminal may have more to give after an end that a rule has taken. *)
      if c = _end_of_input then input.lex_eof_reached <- false;
      enter next at
    end
  in
  enter (if entry >= 0 then entry else lnot entry) input.lex_curr_pos

let engine tables entry input = _run ~marks:false tables entry input
let new_engine tables entry input = _run ~marks:true tables entry input
