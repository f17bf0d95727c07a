//! Calls that go back and forth between Rust and the guest, and fail on the way.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use ilx_jit::{Func, HostError, Options, RunError, Store, Throw, TrapKind, Value, ValueType};

use crate::{PROGRAM, call, compile, hooked, instance, mismatch, trap};

type Bottom = fn(&mut Store) -> Result<i64, HostError>;

/// Every way for the innermost import to fail.
const FAILURES: [Bottom; 5] = [
    |store| Ok(store.program().function("divide")?.call(store, (1i64, 0i64))?),
    |store| Ok(call(store, "raise", 1)?),
    |store| Err(Throw(store.boxed(&ValueType::I64, 1i64)?).into()),
    |_| Err("refused".into()),
    |_| resume_unwind(Box::new(())),
];

#[test]
fn an_import_recovers_from_a_failure_many_calls_down() {
    for fail in FAILURES {
        let mut instance = hooked(&PROGRAM, move |store, depth| match depth {
            0 => fail(store),
            5 => {
                let below = catch_unwind(AssertUnwindSafe(|| call(store, "holding", 4)));
                assert!(!matches!(below, Ok(Ok(_))));
                store.collect();
                Ok(100)
            }
            _ => Ok(call(store, "holding", depth - 1)?),
        });
        for _ in 0..2 {
            assert_eq!(call(&mut instance, "holding", 9).unwrap(), 100 + 5 + 6 + 7 + 8 + 9);
        }
    }
}

#[test]
fn a_trap_passes_handlers_and_names_the_frames_of_every_call() {
    let mut instance = hooked(&PROGRAM, |store, x| match x {
        0 => FAILURES[0](store),
        _ => Ok(call(store, "through", 0)?),
    });
    let error = call(&mut instance, "catching", 1).unwrap_err();
    let trap = error.trap().unwrap();
    let functions: Vec<_> = trap.backtrace.iter().map(|frame| &*frame.function).collect();
    assert_eq!(
        (trap.kind, functions),
        (TrapKind::DivideByZero, vec!["divide", "through", "catching"])
    );
}

#[test]
fn a_guard_catches_nothing_beyond_an_import() {
    let mut instance = hooked(&PROGRAM, |store, x| match x {
        0 => Ok(call(store, "greedy", -1)?),
        _ => Ok(call(store, "guarding", -1)? * 10),
    });
    assert_eq!(trap(call(&mut instance, "guarding", 0)), TrapKind::OutOfMemory);
    assert_eq!(call(&mut instance, "guarding", 1).unwrap(), -10);
}

#[test]
fn a_panic_drops_what_each_import_owned() {
    let witness = Rc::new(());
    let weak = Rc::downgrade(&witness);
    let mut instance = hooked(&PROGRAM, move |store, depth| {
        let _owned = weak.upgrade();
        assert!(depth > 0, "{} holders", weak.strong_count());
        Ok(call(store, "catching", depth - 1)?)
    });
    let panic = catch_unwind(AssertUnwindSafe(|| call(&mut instance, "holding", 3))).unwrap_err();
    assert_eq!(panic.downcast_ref::<String>().unwrap(), "5 holders");
    assert_eq!(Rc::strong_count(&witness), 1);
    assert_eq!(call(&mut instance, "tally", 2).unwrap(), 2);
}

#[test]
fn a_rust_closure_fails_as_an_import_does() {
    let guarded = PROGRAM.function::<(Func<(i64,), i64>, i64), i64>("guarded").unwrap();
    let mut instance = instance();
    let outcomes = FAILURES.map(|fail| {
        let run = || guarded.call(&mut instance, (Func::new(move |store, _| fail(store)), 0));
        match catch_unwind(AssertUnwindSafe(run)) {
            Ok(Ok(result)) => result.to_string(),
            Ok(Err(RunError::Trap(trap))) => trap.kind.to_string(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "panic".into(),
        }
    });
    assert_eq!(outcomes, ["divide by zero", "-1", "-1", "refused", "panic"]);
}

#[test]
fn an_import_calls_another_instance() {
    let inner = RefCell::new(hooked(&PROGRAM, |_, x| Ok(2 * x)));
    let mut outer = hooked(&PROGRAM, move |_, x| {
        Ok(call(&mut inner.borrow_mut(), if x == 0 { "raise" } else { "holding" }, x)?)
    });
    assert_eq!(call(&mut outer, "holding", 10).unwrap(), 40);
    // What the other instance threw is in its own heap, so this one cannot catch it.
    let error = call(&mut outer, "catching", 0).unwrap_err();
    assert_eq!(
        mismatch(outer.read::<Value>(error.exception().unwrap())),
        "the handle is another instance's"
    );
}

#[test]
fn a_call_back_from_another_stack_is_refused() {
    let mut instance =
        hooked(&PROGRAM, |store, x| Ok(stacker::grow(1 << 20, || call(store, "tally", x))?));
    assert_eq!(trap(call(&mut instance, "through", 1)), TrapKind::StackOverflow);
    assert_eq!(call(&mut instance, "tally", 1).unwrap(), 1);
}

#[test]
fn an_interruption_ends_nested_calls() {
    let entry_points = ["spin", "catching", "tally"];
    let program = compile(Options::default().interruptible(true).entry_points(entry_points));
    let finished = Rc::new(Cell::new(false));
    let seen = Rc::clone(&finished);
    let mut instance = hooked(&program, move |store, x| {
        store.interrupter().unwrap().interrupt();
        let spun = store.call("spin", &[]);
        seen.set(true);
        Ok(spun.map(|_| x)?)
    });
    assert_eq!(trap(call(&mut instance, "catching", 0)), TrapKind::Interrupted);
    assert!(finished.get());
    assert_eq!(call(&mut instance, "tally", 1).unwrap(), 1);
}
