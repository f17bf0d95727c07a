//! Finding and calling functions, failing, limits and threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;
use std::sync::atomic::AtomicU32;

use ilx_jit::{
    Arg, Func, Handle, Imports, Instance, Options, Throw, TrapKind, TypedImports, Value, ValueType,
};

use crate::{PROGRAM, call, compile, hooked, instance, mismatch, trap};

#[test]
fn a_signature_is_checked_when_a_function_is_found() {
    let found = [
        mismatch(PROGRAM.function::<(), ()>("missing")),
        mismatch(PROGRAM.function::<(i64,), i64>("hook")),
        mismatch(PROGRAM.function::<(i64,), i64>("divide")),
        mismatch(PROGRAM.function::<(i64, i32), i64>("divide")),
        mismatch(PROGRAM.function::<(i64, i64), String>("divide")),
        mismatch(PROGRAM.function::<(i64,), i64>("same")),
        mismatch(PROGRAM.dynamic_function("same", &[ValueType::named("Missing")])),
        mismatch(PROGRAM.dynamic_function("same", &[ValueType::Any])),
        mismatch(instance().call("bump", &[Value::Null])),
        mismatch(instance().call("divide", &[1i64.into()])),
        mismatch(instance().call("divide", &[1i64.into(), "two".into()])),
    ];
    let expected = [
        "the module has no function named `missing`",
        "`hook` is not an entry point",
        "`divide` takes 2 arguments, but got 1",
        "argument `b` of `divide`: expected `i64`, found `i32`",
        "the result of `divide`: expected `i64`, found `str`",
        "`same` takes 1 type argument, but got 0",
        "the module has no type `Missing`",
        "`_` is not one type: give a declared name",
        "argument `x` of `bump`: an address cannot cross to or from the host",
        "`divide` takes 2 arguments, but got 1",
        "argument `b` of `divide`: expected `i64`, found str",
    ];
    assert_eq!(found, expected);
}

#[test]
fn an_import_must_be_offered_with_its_signature() {
    let mut imports = Imports::new();
    imports.define_typed("hook", |_, (x,): (f64,)| Ok(x));
    let error = Instance::new(&PROGRAM, imports).unwrap_err().to_string();
    assert!(
        error.ends_with("the host has `hook` under another signature: `(f64): f64`"),
        "{error}"
    );
}

#[test]
fn only_entry_points_of_the_same_program_can_be_called() {
    let closed = compile(Options::default().entry_points(["tally"]));
    let mut other = hooked(&closed, |_, x| Ok(x));
    assert_eq!(call(&mut other, "tally", 2).unwrap(), 2);
    assert_eq!(mismatch(call(&mut other, "raise", 2)), "`raise` is not an entry point");
    let tally = PROGRAM.function::<(i64,), i64>("tally").unwrap();
    assert_eq!(mismatch(tally.call(&mut other, (1,))), "`tally` is another program's");
    let closure = other
        .root(&ValueType::func(ValueType::I64, ValueType::I64), Func::new(|_, (x,): (i64,)| Ok(x)));
    assert!(mismatch(closure).starts_with("no closure or object can cross"));
}

#[test]
fn an_instance_goes_on_after_each_kind_of_failure() {
    let program = compile(Options::default().stack_limit(1 << 20).heap_limit(16 << 20));
    let mut instance = hooked(&program, |store, x| match x {
        -1 => Err(std::fmt::Error.into()),
        -2 => std::panic::resume_unwind(Box::new("payload")),
        -3 => Ok(call(store, "through", -2)?),
        -4 => Ok(call(store, "through", -4)?),
        _ => Ok(x),
    });
    let divide = program.function::<(i64, i64), i64>("divide").unwrap();
    assert_eq!(call(&mut instance, "tally", 5).unwrap(), 5);
    assert_eq!(trap(divide.call(&mut instance, (1, 0))), TrapKind::DivideByZero);
    assert_eq!(trap(call(&mut instance, "recurse", 0)), TrapKind::StackOverflow);
    assert_eq!(trap(call(&mut instance, "through", -4)), TrapKind::StackOverflow);
    assert_eq!(trap(instance.call("bytes", &[(1i64 << 26).into()])), TrapKind::OutOfMemory);
    let too_long = "x".repeat(1 << 26);
    assert_eq!(trap(instance.root(&ValueType::Str, too_long)), TrapKind::OutOfMemory);
    let failed = call(&mut instance, "catching", -1).unwrap_err();
    assert!(failed.downcast_ref::<std::fmt::Error>().is_some());
    let panicked = catch_unwind(AssertUnwindSafe(|| call(&mut instance, "catching", -3)));
    assert_eq!(panicked.unwrap_err().downcast_ref(), Some(&"payload"));
    assert_eq!(call(&mut instance, "through", 1).unwrap(), 2);
    assert_eq!(call(&mut instance, "tally", 1).unwrap(), 6);
}

#[test]
fn a_dropped_handle_frees_its_value() {
    let program = compile(Options::default().heap_limit(32 << 20));
    let bytes = program.function::<(i64,), Handle>("bytes").unwrap();
    let mut instance = hooked(&program, |_, x| Ok(x));
    let first = bytes.call(&mut instance, (20 << 20,)).unwrap();
    assert_eq!(trap(bytes.call(&mut instance, (20 << 20,))), TrapKind::OutOfMemory);
    std::thread::spawn(|| drop(first)).join().unwrap();
    bytes.call(&mut instance, (20 << 20,)).unwrap();
}

#[test]
fn an_uncaught_exception_hands_over_what_was_thrown() {
    let mut instance = instance();
    let mut thrown = |name, args: &[Value]| {
        let error = instance.call(name, args).unwrap_err();
        error.exception().unwrap().clone()
    };
    let (number, counter) = (thrown("raise", &[41i64.into()]), thrown("raise_counter", &[]));
    assert_eq!(instance.read::<i64>(&number).unwrap(), 41);
    assert_eq!(mismatch(instance.read::<f64>(&number)), "expected `f64`, found `i64`");
    let (class, fields) = instance.read_object(&counter).unwrap();
    assert_eq!((&*class, fields), ("Counter", vec!["oops".into(), 3i64.into()]));
}

#[test]
fn an_import_throws_and_calls_back() {
    // A closed world must not assume that imports leave it alone.
    let entry_points = ["catching", "through", "raise", "tally", "around"];
    for program in [&*PROGRAM, &compile(Options::default().entry_points(entry_points))] {
        let mut instance = hooked(program, |store, x| match x {
            0 => Err(Throw(store.boxed(&ValueType::I64, 7i64)?).into()),
            1 => Ok(call(store, "raise", 8)?),
            2 => Ok(call(store, "tally", 10)?),
            3 => Err(Throw(store.root(&ValueType::I64, 7i64)?).into()),
            _ => Ok(call(store, "catching", 1)? * x),
        });
        assert_eq!(call(&mut instance, "catching", 0).unwrap(), -7);
        assert_eq!(call(&mut instance, "catching", 1).unwrap(), -8);
        assert_eq!(call(&mut instance, "around", 2).unwrap(), 11);
        assert_eq!(mismatch(call(&mut instance, "catching", 3)), "only an object can be thrown");
        assert_eq!(call(&mut instance, "through", 10).unwrap(), -79);
        assert_eq!(trap(call(&mut instance, "through", 0)), TrapKind::UncaughtException);
    }
}

#[test]
fn another_thread_interrupts_an_endless_loop() {
    assert!(instance().interrupter().is_none());
    let program = compile(Options::default().interruptible(true).entry_points(["spin", "tally"]));
    let mut instance = hooked(&program, |_, x| Ok(x));
    let interrupter = instance.interrupter().unwrap();
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(20));
        interrupter.interrupt();
    });
    assert_eq!(trap(instance.call("spin", &[])), TrapKind::Interrupted);
    assert_eq!(call(&mut instance, "tally", 1).unwrap(), 1);
}

#[test]
fn eight_instances_run_at_once() {
    let program = compile(Options::default().nursery_size(64 << 10));
    let increment = program.function::<(&[AtomicU32],), u32>("increment").unwrap();
    let (calls, all_inside) = ([AtomicU32::new(0)], std::sync::Arc::new(Barrier::new(8)));
    let run = |thread: i64| {
        let all_inside = all_inside.clone();
        let mut instance = hooked(&program, move |store, x| {
            all_inside.wait();
            // Each thread compiles an instance of its own, and races the others for `apply`.
            let ty = (0..thread).fold(ValueType::I64, |ty, _| ValueType::array(ty));
            store.program().dynamic_function("same", &[ty])?;
            let adder = store.program().function::<(i64,), Func<(i64, i64), i64>>("adder")?;
            let mut sum = 0;
            for i in 0..10_000 {
                sum = adder.call(store, (sum,))?.call(store, (i + x, i))?;
            }
            Ok(call(store, "tally", sum)?)
        });
        assert_eq!(call(&mut instance, "through", thread).unwrap(), 10_000 * thread + 1);
        assert!(instance.stats().minor_collections > 0);
        (0..1000).for_each(|_| _ = increment.clone().call(&mut instance, (&calls,)).unwrap());
    };
    std::thread::scope(|scope| (0..8).for_each(|thread| _ = scope.spawn(move || run(thread))));
    assert_eq!(calls[0].load(std::sync::atomic::Ordering::Relaxed), 8000);
}

#[test]
fn a_buffer_is_lent_for_one_call() {
    let mut instance = instance();
    let scale = PROGRAM.function::<(&[f32], &mut [f32], f32), ()>("scale").unwrap();
    let mut out = [0.0; 3];
    scale.call(&mut instance, (&[1.0, 2.0], &mut out, 1.5)).unwrap();
    assert_eq!(out, [1.5, 3.0, 0.0]);
    assert_eq!(trap(instance.call("peek", &[])), TrapKind::IndexOutOfRange);

    assert_eq!(
        trap(scale.call(&mut instance, (&[1.0; 4], &mut out, 2.0))),
        TrapKind::IndexOutOfRange
    );
    assert_eq!(out, [2.0; 3]);
    assert_eq!(trap(instance.call("peek", &[])), TrapKind::IndexOutOfRange);

    let scale = PROGRAM.dynamic_function("scale", &[]).unwrap();
    let read_only = [Arg::from(&out[..]), Arg::from(&out[..]), Value::F32(1.0).into()];
    assert_eq!(
        mismatch(scale.call(&mut instance, read_only)),
        "argument `to` of `scale`: expected `buffer<f32>`, found a read-only slice of f32"
    );

    let mut points = [[1.0f64, 2.0], [3.0, 4.0]];
    // SAFETY: a `Point` is two `f64`s, and nothing else uses them meanwhile.
    let points = unsafe { Arg::from_raw_parts(points.as_mut_ptr().cast(), 2) };
    let ordinate = PROGRAM.dynamic_function("ordinate", &[]).unwrap();
    assert_eq!(ordinate.call(&mut instance, [points]).unwrap(), Value::F64(4.0));
}

#[test]
fn a_type_argument_cannot_put_references_in_a_buffer() {
    let first = PROGRAM.dynamic_function("first", &[ValueType::Str]).unwrap();
    let forged = mismatch(first.call(&mut instance(), [&mut [1u64][..]]));
    assert!(forged.ends_with("expected `buffer<str>`, found a slice of u64"), "{forged}");
    let first = PROGRAM.generic_function::<(&mut [u8],), u8>("first", &[ValueType::U8]).unwrap();
    assert_eq!(first.call(&mut instance(), (&mut [7],)).unwrap(), 7);
}
