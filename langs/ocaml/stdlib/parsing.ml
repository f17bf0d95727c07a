(* The LALR(1) automaton that runs the tables of ocamlyacc, with yacc's recovery from errors. *)

open Lexing

exception Parse_error
exception YYexit of Obj.t

(* A symbol on the stack, and the state that it led to. *)
type _symbol = { _state : int; _value : Obj.t; _start : position; _stop : position }

(* The stack, which a parser that an action calls goes on with. While an action runs, its right-hand
   side is the [_rule_length] symbols up to [_last], and its result will go to [_top]. *)
type parser_env = { mutable _stack : _symbol array; mutable _top : int; mutable _last : int; mutable _rule_length : int }

(* Each string of numbers is as in [Lexing.lex_tables]. [sindex] and [rindex] give a state's rows of
   shifts and reductions in [table], and [gindex] gives a nonterminal's row of next states. [check]
   holds the column of each entry. *)
type parse_tables = {
  actions : (parser_env -> Obj.t) array;
  transl_const : int array;
  transl_block : int array;
  lhs : string;
  len : string;
  defred : string;
  dgoto : string;
  sindex : string;
  rindex : string;
  gindex : string;
  tablesize : int;
  table : string;
  check : string;
  error_function : string -> unit;
  names_const : string;
  names_block : string;
}

let _nothing = { _state = 0; _value = Obj.repr 0; _start = dummy_pos; _stop = dummy_pos }
let _env = { _stack = Array.make 100 _nothing; _top = 0; _last = 0; _rule_length = 0 }

let _set_top at symbol =
  if at + 1 >= Array.length _env._stack then _env._stack <- Array.append _env._stack (Array.make (at + 1) _nothing);
  _env._stack.(at) <- symbol;
  _env._top <- at

let clear_parser () = Array.map_inplace (fun symbol -> { symbol with _value = _nothing._value }) _env._stack

(* What actions can ask *)

let peek_val env depth = Obj.obj env._stack.(env._last - depth)._value
let _rhs n = _env._stack.(_env._last - _env._rule_length + n)
let rhs_start_pos n = (_rhs n)._start
let rhs_end_pos n = (_rhs n)._stop
let symbol_end_pos () = rhs_end_pos _env._rule_length

(* Symbols that matched nothing do not count. *)
let symbol_start_pos () =
  let rec from n =
    if n > _env._rule_length then symbol_end_pos ()
    else if rhs_start_pos n = rhs_end_pos n then from (n + 1)
    else rhs_start_pos n
  in
  from 1

let rhs_start n = (rhs_start_pos n).pos_cnum
let rhs_end n = (rhs_end_pos n).pos_cnum
let symbol_start () = (symbol_start_pos ()).pos_cnum
let symbol_end () = (symbol_end_pos ()).pos_cnum
let parse_error (_ : string) = ()

(* Tokens. The tables know each by a terminal's number. *)

let _end_terminal = 0
let _error_terminal = 256
let _no_terminal = -1
let _terminal tables case = if case >= 0 then tables.transl_const.(case) else tables.transl_block.(lnot case)

(* Whether a token of this case was the lookahead when a parser last failed. *)
let _was_lookahead = ref (fun (_ : int) -> false)
let is_current_lookahead token = !_was_lookahead (Obj._case token)

(* Tracing, which costs nothing to compile in a program that never turns it on *)

type _event =
  | Read_ of parse_tables * int * Obj.t
  | Shift_ of int
  | Reduce_ of int
  | Recover_
  | Discard_state_
  | Give_up_
  | Discard_token_

let _tracer : (int -> _event -> unit) option ref = ref None

let _show_token tables case value =
  let name names n = List.nth (String.split_on_char '\000' names) n in
  if case >= 0 then name tables.names_const case
  else
    let shown =
      if Obj._holds value 0 then string_of_int (Obj.obj value)
      else if Obj._holds value "" then Obj.obj value
      else if Obj._holds value 0. then Printf.sprintf "%g" (Obj.obj value)
      else "_"
    in
    name tables.names_block (lnot case) ^ "(" ^ shown ^ ")"

let _print_event state = function
  | Read_ (tables, case, value) -> Printf.eprintf "State %d: read token %s\n%!" state (_show_token tables case value)
  | Shift_ next -> Printf.eprintf "State %d: shift to state %d\n%!" state next
  | Reduce_ rule -> Printf.eprintf "State %d: reduce by rule %d\n%!" state rule
  | Recover_ -> Printf.eprintf "Recovering in state %d\n%!" state
  | Discard_state_ -> Printf.eprintf "Discarding state %d\n%!" state
  | Give_up_ -> prerr_endline "No more states to discard"
  | Discard_token_ -> prerr_endline "Discarding last token read"

let set_trace is_on =
  let was_on = Option.is_some !_tracer in
  _tracer := if is_on then Some _print_event else None;
  was_on

(* The automaton *)

(* One call of a parser. [_token] is the last that was read, and [_lookahead] its terminal until it is
   shifted. After an error, no other is reported until [_quiet] more tokens have been shifted. *)
type _run = { _bottom : int; mutable _lookahead : int; mutable _token : _symbol; mutable _quiet : int }

let _quiet_tokens = 3

(* The entry of [table] in the row that [rows] gives for [row], or -1 if it has none at [column]. *)
let _find tables rows row column =
  let base = _entry rows row in
  let at = base + column in
  if base <> 0 && at >= 0 && at <= tables.tablesize && _entry tables.check at = column then _entry tables.table at else -1

(* Ends only by an exception, which is [YYexit] if the input is accepted. *)
let _drive tables run read =
  let trace state event = match !_tracer with Some print -> print state (event ()) | None -> () in
  let rec enter state =
    match _entry tables.defred state with
    | 0 ->
        if run._lookahead = _no_terminal then begin
          let case = read () in
          run._lookahead <- _terminal tables case;
          trace state (fun () -> Read_ (tables, case, run._token._value))
        end;
        choose state
    | rule -> reduce state rule
  and choose state =
    let next = _find tables tables.sindex state run._lookahead in
    if next >= 0 then begin
      run._lookahead <- _no_terminal;
      if run._quiet > 0 then run._quiet <- run._quiet - 1;
      shift state next
    end
    else
      match _find tables tables.rindex state run._lookahead with
      | -1 ->
          if run._quiet = 0 then tables.error_function "syntax error";
          recover state
      | rule -> reduce state rule
  and shift state next =
    trace state (fun () -> Shift_ next);
    _set_top (_env._top + 1) { run._token with _state = next };
    enter next
  and reduce state rule =
    trace state (fun () -> Reduce_ rule);
    let last = _env._top and length = _entry tables.len rule in
    let first = last - length + 1 in
    let nonterminal = _entry tables.lhs rule in
    let next =
      match _find tables tables.gindex nonterminal _env._stack.(first - 1)._state with
      | -1 -> _entry tables.dgoto nonterminal
      | next -> next
    in
    _env._last <- last;
    _env._rule_length <- length;
    _env._top <- first;
    match tables.actions.(rule) _env with
    | value ->
        let stop = _env._stack.(last)._stop in
        let start = if length = 0 then stop else _env._stack.(first)._start in
        _set_top first { _state = next; _value = value; _start = start; _stop = stop };
        enter next
    | exception Parse_error -> recover next
  (* Goes back to a state that can shift [error]. If that has just been done, it skips a token instead. *)
  and recover state =
    if run._quiet < _quiet_tokens then (run._quiet <- _quiet_tokens; unwind state)
    else if run._lookahead = _end_terminal then raise Parse_error
    else begin
      trace state (fun () -> Discard_token_);
      run._lookahead <- _no_terminal;
      enter state
    end
  and unwind failed =
    let state = _env._stack.(_env._top)._state in
    match _find tables tables.sindex state _error_terminal with
    | -1 ->
        trace state (fun () -> Discard_state_);
        if _env._top <= run._bottom then (trace state (fun () -> Give_up_); raise Parse_error);
        _env._top <- _env._top - 1;
        unwind failed
    | next -> trace state (fun () -> Recover_); shift failed next
  in
  enter 0

(* [start] is a terminal that stands before the input, and chooses among the start symbols. *)
let yyparse tables start lexer input =
  let top = _env._top and last = _env._last in
  let before = { _nothing with _stop = input.lex_curr_p } in
  let run = { _bottom = top + 1; _lookahead = start; _token = before; _quiet = 0 } in
  let read () =
    let token = lexer input in
    run._token <- { _state = 0; _value = Obj._payload token; _start = input.lex_start_p; _stop = input.lex_curr_p };
    Obj._case token
  in
  try _drive tables run read
  with e -> (
    _env._top <- top;
    _env._last <- last;
    match e with
    | YYexit result -> Obj.obj result
    | _ ->
        let lookahead = run._lookahead in
        _was_lookahead := (fun case -> _terminal tables case = lookahead);
        raise e)
