//! The interpreter's own interface. The conformance suite tests what instructions mean.

use super::*;
use crate::host::{Signature, TrapKind, ValueType};

fn load(text: &str, imports: Imports, limits: Limits) -> Interpreter {
    let module = crate::parse("test.ilx", text).unwrap().verify().unwrap();
    Interpreter::with_limits(&module, imports, limits).unwrap()
}

fn plain(text: &str) -> Interpreter {
    load(text, Imports::new(), Limits::default())
}

fn trap_kind(result: Result<Value, RunError>) -> TrapKind {
    result.unwrap_err().trap().expect("a trap").kind
}

const LIST: &str = "
    union List { Nil, Cons [head: i64, tail: List] }
    fn build(n: i64, tail: List): List {
      ldarg n; ldc i64 0; ceq; brfalse more; ldarg tail; ret
    more:
      ldarg n; ldc i64 1; sub; ldarg n; ldarg tail; newdata List::Cons; tail call build
    }
    fn length(list: List): i64 {
      ldarg list; isdata List::Cons; brtrue more; ldc i64 0; ret
    more:
      ldarg list; lddata List::Cons::tail; call length; ldc i64 1; add; ret
    }";

fn nil() -> Value {
    Value::Union(0, Vec::new())
}

#[test]
fn deep_lists_and_calls_take_no_host_stack() {
    let mut interpreter = plain(LIST);
    let list = interpreter.call("build", &[Value::I64(200_000), nil()]).unwrap();
    let Value::Union(1, fields) = &list else { panic!("expected a cell") };
    assert_eq!(fields[0], Value::I64(1));
    let mut args = [Argument::Value(list)];
    assert_eq!(interpreter.call_with("length", &[], &mut args).unwrap(), Value::I64(200_000));
}

#[test]
fn each_limit_traps_and_leaves_the_interpreter_usable() {
    let limits = Limits::default();
    let long = [Value::I64(900), nil()];
    let list = plain(LIST).call("build", &long).unwrap();
    for (limits, name, args, kind) in [
        (limits.fuel(1000), "build", &long[..], TrapKind::OutOfFuel),
        (limits.heap_bytes(10_000), "build", &long[..], TrapKind::OutOfMemory),
        (limits.stack_bytes(10_000), "length", &[list], TrapKind::StackOverflow),
    ] {
        let mut interpreter = load(LIST, Imports::new(), limits);
        assert_eq!(trap_kind(interpreter.call(name, args)), kind);
        interpreter.set_fuel(1000);
        let short = interpreter.call("build", &[Value::I64(3), nil()]).unwrap();
        assert_eq!(interpreter.call("length", &[short]).unwrap(), Value::I64(3));
    }
}

#[test]
fn a_trap_names_its_frames() {
    let text = "closure Halve [] (x: i64) : i64 { loc \"a.ml\" 7 3; ldc i64 1; ldarg x; div; ret }
fn main(): i64 { newclo Halve; ldc i64 0; callfunc (i64) : i64; ret }";
    assert_eq!(
        plain(text).call("main", &[]).unwrap_err().to_string(),
        "trap: divide by zero\n  in Halve at a.ml:7:3\n  in main at test.ilx:2:43"
    );
}

#[test]
fn closures_cross_as_handles_of_one_interpreter() {
    let text = "closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }
        fn adder(n: i64): object { ldarg n; newclo Add; ret }
        fn apply<T>(f: T -> T, x: T): T { ldarg f; ldarg x; tail callfunc (T) : T }";
    let mut interpreter = plain(text);
    let add = interpreter.call("adder", &[Value::I64(40)]).unwrap();
    let apply = |interpreter: &mut Interpreter, ty, x| {
        let mut args = [add.clone(), x].map(Argument::Value);
        interpreter.call_with("apply", &[ty], &mut args).map_err(|error| error.to_string())
    };
    assert_eq!(apply(&mut interpreter, Type::I64, Value::I64(2)), Ok(Value::I64(42)));
    assert_eq!(
        apply(&mut interpreter, Type::F64, Value::F64(2.0)).unwrap_err(),
        "argument `f` of `apply`: expected `f64 -> f64`, found a handle"
    );
    assert_eq!(
        apply(&mut plain(text), Type::I64, Value::I64(2)).unwrap_err(),
        "argument `f` of `apply`: the handle is another instance's"
    );
}

#[test]
fn imports_are_checked_when_linked_and_when_they_return() {
    let text = "import fn ask(n: i64): i64\nfn main(n: i64): i64 { ldarg n; tail call ask }";
    let module = crate::parse("test.ilx", text).unwrap().verify().unwrap();
    let offer = |result| {
        let mut imports = Imports::new();
        imports.define("ask", Signature::new([ValueType::I64], result), |args| match args {
            [Value::I64(0)] => Err(fmt::Error.into()),
            [Value::I64(1)] => Ok(Value::Unit),
            _ => Ok(args[0].clone()),
        });
        Interpreter::new(&module, imports)
    };
    let refusal = offer(ValueType::F64).unwrap_err();
    assert_eq!(refusal.span.line, 1);
    assert_eq!(refusal.message(), "the host has `ask` under another signature: `(i64): f64`");

    let mut interpreter = offer(ValueType::I64).unwrap();
    let mut ask = |n| interpreter.call("main", &[Value::I64(n)]);
    assert!(ask(0).unwrap_err().downcast_ref::<fmt::Error>().is_some());
    assert_eq!(
        ask(1).unwrap_err().to_string(),
        "the result of import `ask`: expected `i64`, found unit"
    );
    assert_eq!(ask(2).unwrap(), Value::I64(2));
}

#[test]
fn a_lent_buffer_keeps_what_was_stored_before_a_trap() {
    let text = "fn bump(xs: buffer<i32>): i32 {
          ldarg xs; ldc i64 1; ldc i32 5; atomic add; pop
          ldarg xs; ldc i64 2; ldelem; ret
        }
        fn scratch<T>(): i64 { newbuf private T 3; ldlen; ret }";
    let mut interpreter = plain(text);
    let mut xs = [Value::I32(1), Value::I32(2)];
    let result = interpreter.call_with("bump", &[], &mut [Argument::Buffer(&mut xs)]);
    assert_eq!(trap_kind(result), TrapKind::IndexOutOfRange);
    assert_eq!(xs, [Value::I32(1), Value::I32(7)]);
    assert_eq!(interpreter.call_with("scratch", &[Type::U8], &mut []).unwrap(), Value::I64(3));
    let result = interpreter.call_with("scratch", &[Type::STR], &mut []);
    assert_eq!(trap_kind(result), TrapKind::InvalidCast);
}

const RINGS: &str = "
    class Link [n: i64, mut next: Link] {}
    static kept: Link
    fn ring(n: i64): Link {
      local first: Link
      ldarg n; ldzero Link; newobj Link; stloc first
      ldloc first; ldc i64 1; ldloc first; newobj Link; stfld Link::next
      ldloc first; ret
    }
    fn churn(n: i64): i64 {
      ldc i64 30; call ring; stsfld kept
      ldc i64 12; call ring; ldfld Link::next
    again:
      ldarg n; call ring; pop
      ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue again
      ldfld Link::next; ldfld Link::n
      ldsfld kept; ldfld Link::next; ldfld Link::next; ldfld Link::n; add; ret
    }";

#[test]
fn dead_cycles_are_freed_and_live_ones_are_kept() {
    let mut interpreter = load(RINGS, Imports::new(), Limits::default().heap_bytes(10_000));
    assert_eq!(interpreter.call("churn", &[Value::I64(1000)]).unwrap(), Value::I64(42));
}

#[test]
fn a_guard_frees_what_filled_the_heap_and_catches_no_interruption() {
    let text = format!(
        "{LIST} fn main(rounds: i64): i64 {{
         again:
           try caught {{ ldc i64 -1; ldzero List; ldunit; box unit; dup; callguard build; trap }}
         caught:
           pop; ldarg rounds; ldc i64 1; sub; dup; starg rounds; ldc i64 0; cgt; brtrue again
           ldc i64 9; ldzero List; call build; tail call length
         }}"
    );
    let run = |limits| load(&text, Imports::new(), limits).call("main", &[Value::I64(5)]);
    assert_eq!(run(Limits::default().heap_bytes(10_000)).unwrap(), Value::I64(9));
    assert_eq!(trap_kind(run(Limits::default().fuel(1000))), TrapKind::OutOfFuel);
}

#[test]
fn a_copy_that_repeats_what_the_module_shares_is_bounded() {
    let text = "
        import fn take(rows: array<str>): unit
        fn rows(count: i64): array<str> {
          ldarg count
          ldc i64 10000; ldc u8 0; newarr u8; ldc i64 0; ldc i64 10000; newstr
          newarr str; ret
        }
        fn give(count: i64): unit { ldarg count; call rows; tail call take }";
    let mut imports = Imports::new();
    imports.define_leaf("take", |_, (_rows,): (Vec<Vec<u8>>,)| Ok(()));
    let mut interpreter = load(text, imports, Limits::default().heap_bytes(1 << 20));
    for name in ["rows", "give"] {
        let error = interpreter.call(name, &[Value::I64(10_000)]).unwrap_err().to_string();
        assert!(error.contains("would be many times the size of the heap"), "{error}");
        interpreter.call(name, &[Value::I64(100)]).unwrap();
    }
}
