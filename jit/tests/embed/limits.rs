//! What one instance may use: memory, fuel and time.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use ilx_jit::ilx::interpret::Interpreter;
use ilx_jit::{
    Imports, Instance, Limits, Options, Program, RunError, Token, TrapKind, TypedImports, Value,
};

use crate::{compile_text, mismatch, module, trap};

const GUEST: &str = "
    import fn hook(x: i64): i64
    union List { Nil, Cons [head: i64, tail: List] }
    closure Again [] (x: i64) : i64 { ldarg self; ldarg x; tail callfunc (i64) : i64 }

    fn id(x: i64): i64 { ldarg x; ret }
    fn count(n: i64): i64 { again: ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue again; ldarg n; ret }
    fn spin(x: i64): i64 { again: br again }
    fn ping(x: i64): i64 { ldarg x; tail call pong }
    fn pong(x: i64): i64 { ldarg x; tail call ping }
    fn apply(x: i64): i64 { newclo Again; ldarg x; tail callfunc (i64) : i64 }
    fn rethrow(x: i64): i64 { again: try caught { ldarg x; box i64; throw } caught: pop; br again }
    fn fib(n: i64): i64 {
      ldarg n; ldc i64 2; clt; brtrue small
      ldarg n; ldc i64 1; sub; call fib; ldarg n; ldc i64 2; sub; call fib; add; ret
    small: ldarg n; ret
    }
    fn deep(n: i64): i64 {
      ldarg n; ldc i64 0; ceq; brtrue done
      ldarg n; ldc i64 1; sub; call deep; call hook; ret
    done: ldarg n; ret
    }
    fn list(n: i64): i64 {
      local list: List
    build:
      ldarg n; ldloc list; newdata List::Cons; stloc list
      ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue build
    walk:
      ldarg n; ldc i64 1; add; starg n
      ldloc list; lddata List::Cons::tail; dup; stloc list; isdata List::Cons; brtrue walk
      ldarg n; ret
    }
    static kept: array<i64>
    fn allocate(n: i64): i64 { ldarg n; ldc i64 0; newarr i64; stsfld kept; ldc i64 5; call count; ret }
    fn wipe(n: i64): i64 {
      local bytes: array<u8>
      ldc i64 16000; ldc u8 0; newarr u8; stloc bytes
    again:
      ldloc bytes; ldc i64 0; ldc i64 16000; ldarg n; conv u8; fillarr
      ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue again
      ldloc bytes; ldc i64 0; ldelem; conv i64; ret
    }
    fn outer(x: i64): i64 { ldarg x; call inner; ldc i64 1; add; ret }
    fn inner(x: i64): i64 { ldarg x; call hook; ldc i64 1; add; ret }";

static PROGRAM: LazyLock<Program> =
    LazyLock::new(|| compile_text(GUEST, Options::default().fuel(true).interruptible(true)));

fn imports() -> Imports<()> {
    let mut imports = Imports::default();
    imports.define_leaf("hook", |_, (x,): (i64,)| Ok(x));
    imports
}

fn limited(limits: Limits) -> Instance<()> {
    Instance::with_limits(&*PROGRAM, imports(), (), limits).unwrap()
}

fn call(store: &mut ilx_jit::Store<()>, name: &str, x: i64) -> Result<i64, RunError> {
    PROGRAM.function(name)?.call(store, (x,))
}

fn spent(instance: &mut Instance<()>, name: &str, x: i64) -> u64 {
    instance.set_fuel(1 << 40).unwrap();
    call(instance, name, x).unwrap();
    (1 << 40) - instance.fuel().unwrap()
}

#[test]
fn each_instance_has_its_own_heap_and_stack() {
    let mut small = limited(Limits::default().heap_bytes(1 << 20).stack_bytes(64 << 10));
    let mut large = limited(Limits::default());
    for (name, kind) in [("list", TrapKind::OutOfMemory), ("deep", TrapKind::StackOverflow)] {
        assert_eq!(trap(call(&mut small, name, 200_000)), kind);
        call(&mut large, name, 200_000).unwrap();
        call(&mut small, name, 1000).unwrap();
    }
}

#[test]
fn a_limit_that_the_program_cannot_keep_is_refused() {
    let program = compile_text(GUEST, Options::default().heap_limit(1000).entry_points(["id"]));
    let refusal =
        |limits| Instance::with_limits(&program, imports(), (), limits).unwrap_err().to_string();
    assert_eq!(
        refusal(Limits::default().heap_bytes(1001)),
        "a heap of 1001 bytes is above the program's `heap_limit` of 1000"
    );
    let no_fuel = "the program was not compiled with `Options::fuel`";
    assert_eq!(refusal(Limits::default().fuel(5)), no_fuel);
    let mut instance = Instance::with_data(&program, imports(), ()).unwrap();
    assert_eq!(mismatch(instance.set_fuel(5)), no_fuel);
    assert_eq!(instance.fuel(), None);
    assert!(mismatch(instance.until(&Token::new())).contains("interruptible"));
}

#[test]
fn fuel_ends_each_kind_of_endless_run() {
    let mut instance = limited(Limits::default().fuel(10_000));
    for name in ["spin", "ping", "apply", "rethrow", "fib"] {
        assert_eq!(trap(call(&mut instance, name, 80)), TrapKind::OutOfFuel, "{name}");
        assert_eq!(instance.fuel(), Some(0));
        instance.set_fuel(10_000).unwrap();
    }
    assert_eq!(call(&mut instance, "fib", 10).unwrap(), 55);
}

#[test]
fn fuel_is_spent_alike_whatever_the_collector_does() {
    let mut roomy = limited(Limits::default());
    let mut cramped = limited(Limits::default().heap_bytes(400 << 10).yield_every(7));
    for (name, x) in [("list", 10_000), ("fib", 15), ("allocate", 20_000), ("deep", 100)] {
        let needed = spent(&mut roomy, name, x);
        assert_eq!([spent(&mut cramped, name, x), spent(&mut roomy, name, x)], [needed; 2]);
        cramped.set_fuel(needed - 1).unwrap();
        assert_eq!(trap(call(&mut cramped, name, x)), TrapKind::OutOfFuel);
        cramped.set_fuel(needed).unwrap();
        call(&mut cramped, name, x).unwrap();
    }
    assert!(spent(&mut roomy, "allocate", 20_000) >= 10_000);
    assert!(spent(&mut roomy, "wipe", 100) >= 100_000);
}

#[test]
fn a_token_stops_its_own_call_and_no_later_one() {
    let mut instance = limited(Limits::default());
    let late = Token::new();
    assert_eq!(call(&mut instance.until(&late).unwrap(), "count", 10).unwrap(), 0);
    late.cancel();
    assert_eq!(call(&mut instance, "id", 1).unwrap(), 1);
    assert_eq!(call(&mut instance, "count", 10).unwrap(), 0);

    let token = Token::new();
    let watchdog = token.clone();
    std::thread::spawn(move || watchdog.cancel());
    let error = call(&mut instance.until(&token).unwrap(), "spin", 0).unwrap_err();
    assert_eq!(error.trap().unwrap().reason.as_deref(), Some("its token was cancelled"));
    assert_eq!(call(&mut instance, "count", 10).unwrap(), 0);
}

#[test]
fn a_deadline_stops_a_call_and_a_far_one_does_not() {
    let mut instance = limited(Limits::default());
    let far = Token::after(Duration::from_secs(3600));
    let mut store = instance.until(&far).unwrap();
    for timeout in [0, 10].map(Duration::from_millis) {
        let start = Instant::now();
        assert_eq!(
            trap(call(&mut store.until(&Token::after(timeout)).unwrap(), "spin", 0)),
            TrapKind::Interrupted
        );
        assert!(start.elapsed() >= timeout);
        assert_eq!(call(&mut store, "count", 10).unwrap(), 0);
    }
}

#[test]
fn an_import_that_ignores_a_token_does_not_escape_it() {
    let token = Token::new();
    let mut imports = Imports::<Token>::default();
    imports.define_typed("hook", |store, (x,): (i64,)| {
        store.data().cancel();
        assert_eq!(trap(store.call("spin", &[x.into()])), TrapKind::Interrupted);
        assert_eq!(trap(store.call("spin", &[x.into()])), TrapKind::Interrupted);
        Ok(x)
    });
    let mut instance = Instance::with_data(&*PROGRAM, imports, token.clone()).unwrap();
    instance.until(&token).unwrap().call("inner", &[1i64.into()]).unwrap();
    assert_eq!(instance.call("count", &[5i64.into()]).unwrap(), Value::I64(0));
}

/// Functions without a loop or a call, each with one instruction whose work has no bound but the heap.
const STRAIGHT: &str = "
    import fn hook(x: i64): i64
    static bytes: array<u8>
    static text: str
    fn prepare(): unit {
      ldc i64 16000; ldc u8 1; newarr u8; dup; stsfld bytes; ldc i64 0; ldc i64 16000; newstr; stsfld text; ldunit; ret
    }
    fn make(): unit { ldc i64 16000; ldc u8 1; newarr u8; stsfld bytes; ldunit; ret }
    fn fill(): unit { ldsfld bytes; ldc i64 0; ldc i64 16000; ldc u8 2; fillarr; ldunit; ret }
    fn copy(): unit { ldsfld bytes; ldc i64 0; ldsfld text; ldc i64 0; ldc i64 16000; copyarr; ldunit; ret }
    fn cut(): unit { ldsfld bytes; ldc i64 0; ldc i64 16000; slice; stsfld bytes; ldunit; ret }
    fn order(): i64 { ldsfld text; ldstr \"a\"; cmpstr; ret }
    static scratch: buffer.private<u8>
    fn zero(): unit { newbuf private u8 16000; stsfld scratch; ldunit; ret }
    fn sweep(): unit { collect; ldunit; ret }
    fn twice(): i64 { ldc i64 1; call hook; call hook; ret }";

#[test]
fn straight_code_does_no_bulk_work_past_its_fuel_or_its_token() {
    let program = compile_text(STRAIGHT, Options::default().fuel(true).interruptible(true));
    let mut instance = Instance::with_data(&program, imports(), ()).unwrap();
    instance.call("prepare", &[]).unwrap();
    let cancelled = Token::new();
    cancelled.cancel();
    for name in ["make", "fill", "copy", "cut", "order", "zero", "sweep"] {
        instance.set_fuel(500).unwrap();
        assert_eq!(trap(instance.call(name, &[])), TrapKind::OutOfFuel, "{name}");
        instance.set_fuel(50_000).unwrap();
        instance.call(name, &[]).unwrap();
        let stopped = instance.until(&cancelled).unwrap().call(name, &[]);
        assert_eq!(trap(stopped), TrapKind::Interrupted, "{name}");
    }
}

#[test]
fn no_import_is_called_once_a_token_is_cancelled() {
    let program = compile_text(STRAIGHT, Options::default().interruptible(true));
    let token = Token::new();
    let mut imports = Imports::<(Token, u32)>::default();
    imports.define_leaf("hook", |(token, calls), (x,): (i64,)| {
        token.cancel();
        *calls += 1;
        Ok(x)
    });
    let mut instance = Instance::with_data(&program, imports, (token.clone(), 0)).unwrap();
    assert_eq!(trap(instance.until(&token).unwrap().call("twice", &[])), TrapKind::Interrupted);
    assert_eq!(instance.data().1, 1);
}

#[test]
fn a_host_error_has_the_backtrace_of_the_guest() {
    let imports = || {
        let mut imports = Imports::new();
        imports.define_leaf("hook", |_, (_,): (i64,)| Err::<i64, _>(std::fmt::Error.into()));
        imports
    };
    let compiled = Instance::new(&*PROGRAM, imports()).unwrap().call("outer", &[1i64.into()]);
    let interpreted =
        Interpreter::new(&module(GUEST), imports()).unwrap().call("outer", &[1i64.into()]);
    for error in [compiled.unwrap_err(), interpreted.unwrap_err()] {
        assert!(error.downcast_ref::<std::fmt::Error>().is_some());
        assert_eq!(error.to_string(), std::fmt::Error.to_string());
        let text = format!("{error:#}");
        let lines: Vec<_> =
            text.lines().skip(1).map(|line| line.split(" at ").next().unwrap()).collect();
        assert_eq!(lines, ["  in inner", "  in outer"]);
    }
}
