//! Closures of the guest in Rust's hands, and Rust's in the guest's.

use std::cell::Cell;
use std::rc::Rc;

use ilx_jit::erase::Mode;
use ilx_jit::{Func, Handle, Options, TrapKind, Value, ValueType};

use crate::{PROGRAM, compile, hooked, instance, mismatch, trap};

type IntFunc = Func<(i64,), i64>;

#[test]
fn a_guest_closure_takes_its_arguments_together_or_apart() {
    let mut instance = instance();
    let adder = PROGRAM.function::<(i64,), Func<(i64, i64), i64>>("adder").unwrap();
    let whole = adder.call(&mut instance, (100,)).unwrap();
    let curried = PROGRAM.function::<(i64,), Func<(i64,), IntFunc>>("adder").unwrap();
    let partial = curried.call(&mut instance, (200,)).unwrap().call(&mut instance, (20,)).unwrap();
    instance.collect();
    assert_eq!(whole.call(&mut instance, (10, 1)).unwrap(), 109);
    assert_eq!(partial.call(&mut instance, (2,)).unwrap(), 218);
    let twice = PROGRAM.function::<(IntFunc, i64), i64>("twice").unwrap();
    assert_eq!(twice.call(&mut instance, (partial, 2)).unwrap(), 2);
}

#[test]
fn a_handle_is_applied_to_values() {
    let mut instance = instance();
    let Ok(Value::Handle(add)) = instance.call("adder", &[5i64.into()]) else { panic!() };
    let numbers = [3i64, 2, 1].map(Value::from);
    assert_eq!(instance.apply(&add, &numbers[..2]).unwrap(), Value::I64(6));
    assert_eq!(
        mismatch(instance.apply(&add, &numbers)),
        "expected a function to take argument 3, found `i64`"
    );
    assert_eq!(mismatch(instance.apply(&add, &[])), "a closure needs an argument");
    assert_eq!(mismatch(instance.apply(&add, &[true.into()])), "expected `i64`, found bool");
    let typed: Func<(i64, i64), i64> = instance.read(&add).unwrap();
    assert_eq!(typed.call(&mut instance, (1, 1)).unwrap(), 5);
    assert_eq!(trap(instance.call("twice", &[Value::Null, 1i64.into()])), TrapKind::NullReference);
}

#[test]
fn a_mismatch_spells_function_types_with_arrows() {
    assert_eq!(
        mismatch(PROGRAM.function::<(i64,), IntFunc>("adder")),
        "the result of `adder`: expected `i64 -> i64 -> i64`, found `i64 -> i64`"
    );
}

#[test]
fn a_rust_closure_has_state_and_calls_back() {
    let mut instance = instance();
    let twice = PROGRAM.function::<(IntFunc, i64), i64>("twice").unwrap();
    let calls = Rc::new(Cell::new(0));
    let counted = Rc::clone(&calls);
    let increment = Func::new(move |_, (x,): (i64,)| {
        counted.set(counted.get() + 1);
        Ok(x + 1)
    });
    let inner = twice.clone();
    let add_two = Func::new(move |store, (x,)| Ok(inner.call(store, (increment.clone(), x))?));
    assert_eq!(twice.call(&mut instance, (add_two.clone(), 10)).unwrap(), 14);
    assert_eq!(add_two.call(&mut instance, (0,)).unwrap(), 2);
    assert_eq!(calls.get(), 6);
}

#[test]
fn a_rust_closure_is_curried() {
    let mut instance = instance();
    let share = PROGRAM.function::<(Func<_, _>,), String>("share").unwrap();
    let join = Func::new(|_, (a, n, z): (String, i64, String)| Ok(format!("({a}{n}{z})")));
    assert_eq!(share.call(&mut instance, (join,)).unwrap(), "(a1(a2z))");
    let force = PROGRAM.function::<(Func<(), &str>,), String>("force").unwrap();
    assert_eq!(force.call(&mut instance, (Func::new(|_, ()| Ok("late")),)).unwrap(), "late");
}

#[test]
fn a_rust_closure_takes_any_number_of_arguments_at_once() {
    let mut instance = instance();
    let ty = (0..7).fold(ValueType::I64, |result, _| ValueType::func(ValueType::I64, result));
    let number = Func::new(|_, (a, b, c, d, e, f, g): (i64, i64, i64, i64, i64, i64, i64)| {
        Ok([a, b, c, d, e, f, g].into_iter().fold(0, |number, digit| 10 * number + digit))
    });
    let number = instance.root(&ty, number).unwrap();
    let digits = [1i64, 2, 3, 4, 5, 6, 7].map(Value::from);
    for at_once in 1..=7 {
        let result =
            digits.chunks(at_once).fold(Value::Handle(number.clone()), |function, args| {
                instance.apply(function.as_handle().unwrap(), args).unwrap()
            });
        assert_eq!(result, Value::I64(1234567));
    }
}

#[test]
fn a_rust_closure_lives_as_long_as_the_guest_holds_it() {
    let mut instance = instance();
    let remember = PROGRAM.function::<(IntFunc,), ()>("remember").unwrap();
    let witness = Rc::new(1);
    let closure = || {
        let held = Rc::clone(&witness);
        Func::new(move |_, _| Ok(*held))
    };
    for _ in 0..3 {
        remember.call(&mut instance, (closure(),)).unwrap();
    }
    instance.collect();
    assert_eq!(Rc::strong_count(&witness), 2);
    drop(instance);
    assert_eq!(Rc::strong_count(&witness), 1);
}

#[test]
fn a_handle_is_refused_by_another_instance() {
    let (mut mine, mut other) = (instance(), instance());
    let counter = PROGRAM.function::<(&str,), Handle>("counter").unwrap();
    let count = PROGRAM.function::<(Handle,), i64>("count").unwrap();
    let handle = counter.call(&mut mine, ("sheep",)).unwrap();
    assert_eq!(
        mismatch(count.call(&mut other, (handle.clone(),))),
        "the handle is another instance's"
    );
    assert_eq!(mismatch(other.read::<Value>(&handle)), "the handle is another instance's");
    let add: Func<(i64, i64), i64> =
        PROGRAM.function("adder").unwrap().call(&mut mine, (1i64,)).unwrap();
    for _ in 0..2 {
        assert_eq!(mismatch(add.call(&mut other, (2, 0))), "the handle is another instance's");
        assert_eq!(add.call(&mut mine, (2, 0)).unwrap(), 3);
    }
    for expected in 1..=3 {
        mine.collect();
        assert_eq!(count.call(&mut mine, (handle.clone(),)).unwrap(), expected);
    }
    let wrong = mine.call("twice", &[Value::Handle(handle.clone()), 1i64.into()]);
    assert!(mismatch(wrong).ends_with("found a handle of another type"));
    drop(mine);
    assert_eq!(mismatch(instance().read_object(&handle)), "the handle is another instance's");
}

#[test]
fn a_rust_closure_comes_back_as_the_guests() {
    let mut instance = instance();
    let ty = ValueType::func(ValueType::Str, ValueType::func(ValueType::I64, ValueType::Str));
    let repeat = Func::new(|_, (text, count): (String, i64)| Ok(text.repeat(count as usize)));
    let handle = instance.root(&ty, repeat).unwrap();
    assert_eq!(instance.apply(&handle, &["ab".into(), 2i64.into()]).unwrap(), "abab".into());
    let partial = instance.apply(&handle, &["c".into()]).unwrap();
    drop(handle);
    instance.collect();
    assert_eq!(instance.apply(partial.as_handle().unwrap(), &[3i64.into()]).unwrap(), "ccc".into());
}

#[test]
fn closures_cross_however_the_program_was_compiled() {
    for options in [Options::default().mode(Mode::Pointers), Options::default().optimise(false)] {
        let program = compile(options.entry_points(["adder", "share"]).collect_always(true));
        let mut instance = hooked(&program, |_, x| Ok(x));
        let adder = program.function::<(i64,), Func<(i64, i64), i64>>("adder").unwrap();
        assert_eq!(
            adder.call(&mut instance, (100,)).unwrap().call(&mut instance, (10, 1)).unwrap(),
            109
        );
        let share = program.function::<(Func<_, _>,), String>("share").unwrap();
        let join = Func::new(|_, (a, n, z): (String, i64, String)| Ok(format!("{a}{n}{z}")));
        assert_eq!(share.call(&mut instance, (join,)).unwrap(), "a1a2z");
        assert_eq!(
            mismatch(instance.call("tally", &[1i64.into()])),
            "`tally` is not an entry point"
        );
    }
}
