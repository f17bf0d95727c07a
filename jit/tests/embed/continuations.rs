//! Continuations beside what a host does: waiting, fuel, traps, calling back and keeping values.

use std::pin::pin;
use std::sync::LazyLock;

use ilx_jit::{Imports, Instance, Limits, Options, Program, Store, TrapKind, TypedImports, Value};

use crate::futures::{block_on, pause, poll_times};
use crate::{compile_text, trap};

/// `Dive` yields from `depth` frames down, and again on the way up from each.
const GUEST: &str = "
    import fn wait(x: i64): i64
    import fn bridge(x: i64): i64
    union Step { Done [sum: i64], More [item: i64, rest: cont<i64, i64>] }

    fn ask(x: i64): i64 { ldarg x; suspend i64 : i64 alone; ret; alone: ldc i64 -1; ret }
    fn dive(depth: i64): i64 {
      local kept: array<i64>
      ldarg depth; switch [bottom]
      ldc i64 2; ldarg depth; newarr i64; stloc kept
      ldarg depth; ldc i64 1; sub; call dive; call ask
      ldloc kept; ldc i64 1; ldelem; add; ret
    bottom: ldc i64 100; ldc i64 0; call ask; div; ret
    }
    class Dive [depth: i64] { virtual fn run(): i64 { ldarg self; ldfld Dive::depth; tail call dive } }
    class Keeps [] {
      virtual fn returned(sum: i64): Step { ldarg sum; newdata Step::Done; ret }
      virtual fn suspended(item: i64, rest: cont<i64, i64>): Step { ldarg item; ldarg rest; newdata Step::More; ret }
    }
    fn start(depth: i64): Step { ldarg depth; newobj Dive; newobj Keeps; tail handle Dive Keeps }
    fn rest(depth: i64): cont<i64, i64> { ldarg depth; call start; lddata Step::More::rest; ret }
    // Replies with `first`, and then with each item that it is given.
    fn drain(rest: cont<i64, i64>, first: i64): i64 {
      local step: Step
    again:
      ldarg rest; ldarg first; newobj Keeps; resume Keeps spent; stloc step
      ldloc step; isdata Step::Done; brtrue done
      ldloc step; lddata Step::More::rest; starg rest
      ldloc step; lddata Step::More::item; starg first; br again
    done: ldloc step; lddata Step::Done::sum; ret
    spent: ldc i64 -2; ret
    }
    fn divide(by: i64): i64 { ldc i64 20; call rest; ldarg by; call drain; ldc i64 1; add; ret }
    fn drop_many(count: i64): i64 {
    again:
      ldc i64 5; call rest; pop
      ldarg count; ldc i64 1; sub; dup; starg count; ldc i64 0; cgt; brtrue again
      ldarg count; ret
    }

    // It waits with the computation still beneath it, and with it on the heap.
    class Waits [] {
      virtual fn returned(sum: i64): i64 { ldarg sum; call wait; ret }
      virtual fn suspended(item: i64, rest: cont<i64, i64>): i64 {
        ldarg item; call wait; ldc i64 1; add; starg item
        ldarg item; ldc i64 1; and; switch [keep]
        ldarg rest; ldarg item; ldarg self; tail resume Waits spent
      keep: ldarg rest; ldarg item; ldarg self; resume Waits spent; call wait; ret
      spent: trap
      }
    }
    class Inside [] { virtual fn run(): i64 { ldc i64 3; call dive; call wait; ret } }
    fn waiting(x: i64): i64 { newobj Inside; newobj Waits; tail handle Inside Waits }

    class Echo [] {
      virtual fn returned(sum: i64): i64 { ldarg sum; ret }
      virtual fn suspended(item: i64, rest: cont<i64, i64>): i64 {
        ldarg rest; ldarg item; ldarg self; tail resume Echo spent
      spent: trap
      }
    }
    class Endless [] { virtual fn run(): i64 { again: ldc i64 1; call ask; pop; br again } }
    fn echoes(x: i64): i64 { newobj Endless; newobj Echo; tail handle Endless Echo }
    fn switches(x: i64): i64 {
      newobj Endless; newobj Keeps; handle Endless Keeps; lddata Step::More::rest; ldarg x; tail call drain
    }
    class Bridged [] { virtual fn run(): i64 { ldc i64 7; call bridge; ldc i64 20; call ask; add; ret } }
    fn bridged(x: i64): i64 { newobj Bridged; newobj Echo; tail handle Bridged Echo }";

static PROGRAM: LazyLock<Program> =
    LazyLock::new(|| compile_text(GUEST, Options::default().fuel(true).collect_always(true)));

fn instance(program: &Program, limits: Limits) -> Instance<()> {
    let mut imports = Imports::<()>::default();
    imports.define_async("wait", |store, (x,): (i64,)| {
        Box::pin(async move {
            pause().await;
            store.collect();
            Ok(x)
        })
    });
    imports.define_typed("bridge", |store, (x,): (i64,)| Ok(store.call("ask", &[x.into()])?));
    Instance::with_limits(program, imports, (), limits).unwrap()
}

fn call(store: &mut Store<()>, name: &str, x: i64) -> Result<i64, ilx_jit::RunError> {
    store.program().function(name)?.call(store, (x,))
}

/// What `dive` adds up on its way back from 20 frames.
const SUM: i64 = 20 * 21 / 2;

#[test]
fn a_call_waits_inside_computations_and_handlers_and_can_be_dropped_there() {
    let mut instance = instance(&PROGRAM, Limits::default().yield_every(3));
    let polls = (1..).find(|&polls| {
        let args = [Value::I64(0)];
        let ended = poll_times(pin!(instance.call_async("waiting", &args)), polls).is_some();
        assert_eq!(block_on(instance.call_async("waiting", &args)).unwrap(), Value::I64(109));
        assert_eq!(call(&mut instance, "ask", 5).unwrap(), -1, "a handler was left behind");
        ended
    });
    assert!(polls.unwrap() > 6);
}

#[test]
fn fuel_ends_endless_suspending_and_is_spent_alike() {
    let mut instance = instance(&PROGRAM, Limits::default());
    for name in ["echoes", "switches"] {
        instance.set_fuel(1000).unwrap();
        assert_eq!(trap(call(&mut instance, name, 0)), TrapKind::OutOfFuel, "{name}");
    }
    let left = [(); 2].map(|()| {
        instance.set_fuel(100_000).unwrap();
        assert_eq!(call(&mut instance, "divide", 4).unwrap(), 25 + SUM + 1);
        instance.fuel()
    });
    assert_eq!(left[0], left[1]);
}

#[test]
fn a_backtrace_has_the_frames_that_are_still_frozen() {
    let program = compile_text(GUEST, Options::default().optimise(false));
    let error = call(&mut instance(&program, Limits::default()), "divide", 0).unwrap_err();
    let trap = error.trap().unwrap();
    let functions: Vec<_> = trap.backtrace.iter().map(|frame| &*frame.function).collect();
    assert_eq!(trap.kind, TrapKind::DivideByZero);
    assert_eq!(functions, [&["dive"; 21][..], &["drain", "divide"]].concat());
}

#[test]
fn no_suspension_crosses_a_frame_of_the_host() {
    assert_eq!(call(&mut instance(&PROGRAM, Limits::default()), "bridged", 0).unwrap(), -1 + 20);
}

#[test]
fn the_host_keeps_a_continuation_for_a_later_call() {
    let mut instance = instance(&PROGRAM, Limits::default());
    let rest = instance.call("rest", &[Value::I64(20)]).unwrap();
    instance.collect();
    let args = [rest, Value::I64(50)];
    assert_eq!(instance.call("drain", &args).unwrap(), Value::I64(2 + SUM));
    assert_eq!(instance.call("drain", &args).unwrap(), Value::I64(-2));
}

#[test]
fn a_dropped_continuation_is_freed() {
    let program = compile_text(GUEST, Options::default());
    let mut instance = instance(&program, Limits::default().heap_bytes(1 << 20));
    assert_eq!(call(&mut instance, "drop_many", 20_000).unwrap(), 0);
}

/// Each computation looks at the buffer before it suspends, so the optimiser would like to believe that
/// the length is the same afterwards.
const BORROWERS: &str = "
    static rest: cont<unit, i64>
    class Keeps [] {
      virtual fn returned(result: i64): i64 { ldarg result; ret }
      virtual fn suspended(item: unit, k: cont<unit, i64>): i64 { ldarg k; stsfld rest; ldc i64 -1; ret }
    }
    fn pause(): unit { ldunit; suspend unit : unit alone; ret; alone: trap }
    fn go_on(x: i64): i64 { ldsfld rest; ldunit; newobj Keeps; tail resume Keeps spent; spent: trap }

    class Writer [b: buffer<i64>] { virtual fn run(): i64 {
      local b: buffer<i64>
      ldarg self; ldfld Writer::b; stloc b
      ldloc b; ldc i64 0; ldc i64 1; stelem; call pause; pop
      ldloc b; ldc i64 0; ldc i64 2; stelem; ldc i64 0; ret
    } }
    fn write(b: buffer<i64>): i64 { ldarg b; newobj Writer; newobj Keeps; tail handle Writer Keeps }

    class Reader [b: buffer.constant<i64>] { virtual fn run(): i64 {
      local b: buffer.constant<i64>
      ldarg self; ldfld Reader::b; stloc b
      ldloc b; ldc i64 0; ldelem; pop; call pause; pop
      ldloc b; ldc i64 0; ldelem; ret
    } }
    fn read(b: buffer.constant<i64>): i64 { ldarg b; newobj Reader; newobj Keeps; tail handle Reader Keeps }

    class Measurer [b: buffer<i64>] { virtual fn run(): i64 {
      local b: buffer<i64>
      ldarg self; ldfld Measurer::b; stloc b
      ldloc b; ldlen; ldc i64 10; mul; call pause; pop; ldloc b; ldlen; add; ret
    } }
    fn measure(b: buffer<i64>): i64 { ldarg b; newobj Measurer; newobj Keeps; tail handle Measurer Keeps }";

#[test]
fn a_loan_ends_for_the_frames_that_a_continuation_keeps() {
    let program = compile_text(BORROWERS, Options::default());
    let mut instance = Instance::with_data(&program, Imports::default(), ()).unwrap();
    let mut memory = [0i64; 3];

    let write = program.function::<(&mut [i64],), i64>("write").unwrap();
    assert_eq!(write.call(&mut instance, (&mut memory,)).unwrap(), -1);
    let resumed = call(&mut instance, "go_on", 0);
    assert_eq!(*std::hint::black_box(&memory), [1, 0, 0]);
    assert_eq!(trap(resumed), TrapKind::IndexOutOfRange);

    let read = program.function::<(&[i64],), i64>("read").unwrap();
    assert_eq!(read.call(&mut instance, (&memory,)).unwrap(), -1);
    assert_eq!(trap(call(&mut instance, "go_on", 0)), TrapKind::IndexOutOfRange);

    let measure = program.function::<(&mut [i64],), i64>("measure").unwrap();
    assert_eq!(measure.call(&mut instance, (&mut memory,)).unwrap(), -1);
    assert_eq!(call(&mut instance, "go_on", 0).unwrap(), 30);
}

#[test]
fn a_loan_ends_for_code_that_was_compiled_before_any_continuation() {
    let first = "
        replaceable fn between(): unit { ldunit; ret }
        open class Task [b: buffer<i64>] { virtual fn run(): i64 {
          local b: buffer<i64>
          ldarg self; ldfld Task::b; stloc b
          ldloc b; ldc i64 0; ldc i64 1; stelem; call between; pop
          ldloc b; ldc i64 0; ldc i64 2; stelem; ldc i64 0; ret
        } }";
    let second = "
        fn between(): unit { tail call pause }
        fn start(b: buffer<i64>): i64 { ldarg b; newobj Task; newobj Keeps; tail handle Task Keeps }";
    let program = compile_text(first, Options::default().live(true));
    let mut instance = Instance::with_data(&program, Imports::default(), ()).unwrap();
    for text in [BORROWERS, second] {
        let module = instance.scope().unwrap().parse("added.ilx", text).unwrap();
        instance.add(&module.verify().unwrap()).unwrap();
    }
    let mut memory = [0i64];
    let start = instance.program().function::<(&mut [i64],), i64>("start").unwrap();
    assert_eq!(start.call(&mut instance, (&mut memory,)).unwrap(), -1);
    assert_eq!(trap(call(&mut instance, "go_on", 0)), TrapKind::IndexOutOfRange);
    assert_eq!(memory, [1]);
}
