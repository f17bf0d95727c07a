//! Async calls and imports, and what can happen at each point where a call waits.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use ilx_jit::{
    Func, HostError, Imports, Instance, Limits, Options, Program, RunError, Store, Throw, Token,
    TrapKind, TypedImports, Value, ValueType,
};

use crate::{compile_text, mismatch, trap};

/// `run` holds a new array across each kind of wait, and reads it afterwards.
const GUEST: &str = "
    import fn wait(x: i64): i64
    import fn bridge(x: i64): i64
    static calls: i64

    fn run(x: i64): i64 {
      local kept: array<i64>
      ldsfld calls; ldc i64 1; add; stsfld calls
      ldc i64 3; ldarg x; newarr i64; stloc kept
      ldc i64 40; call spin; pop
      ldarg x; call wait
      ldc i64 40; call spin; pop
      ldloc kept; ldc i64 2; ldelem; add; ret
    }
    fn spin(n: i64): array<i64> {
      local last: array<i64>
    again:
      ldc i64 1; ldarg n; newarr i64; stloc last
      ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue again
      ldloc last; ret
    }
    fn catching(x: i64): i64 { try caught { ldarg x; call run; ret } caught: unbox i64; neg; ret }
    fn bridged(x: i64): i64 { ldarg x; call bridge; ldc i64 1; add; ret }
    fn divide(x: i64): i64 { ldc i64 100; ldarg x; call wait; div; ret }
    fn calls(): i64 { ldsfld calls; ret }
    fn waiter(): i64 -> i64 { newclo Waiter; ret }
    closure Waiter [] (x: i64) : i64 { ldarg x; tail call run }
    fn fill(out: buffer<i64>): unit { ldunit; ret }
    fn sum(n: i64): f64 {
      local total: f64
    again:
      ldloc total; ldarg n; conv f64; add; stloc total
      ldarg n; ldc i64 1; sub; dup; starg n; ldc i64 0; cgt; brtrue again
      ldloc total; ret
    }";

static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
    compile_text(GUEST, Options::default().fuel(true).interruptible(true).collect_always(true))
});

type Waited<'a> = Pin<Box<dyn Future<Output = Result<i64, HostError>> + Send + 'a>>;

/// An instance that is `Send`, whose `wait` is `import`, and that yields often.
fn waiting(
    import: impl for<'a> Fn(&'a mut Store<()>, i64) -> Waited<'a> + Send + 'static,
) -> Instance<()> {
    let mut imports = Imports::<()>::default();
    imports.define_async("wait", move |store, (x,)| import(store, x));
    imports.define_typed("bridge", |store, (x,): (i64,)| match x {
        0 => Ok(store.call("run", &[x.into()])?),
        _ => Ok(block_on(store.call_async("run", &[x.into()]))?),
    });
    Instance::with_limits(&*PROGRAM, imports, (), Limits::default().yield_every(100)).unwrap()
}

/// Its import is pending once, collects, and doubles.
fn doubling() -> Instance<()> {
    waiting(|store, x| {
        Box::pin(async move {
            pause().await;
            store.collect();
            Ok(2 * x)
        })
    })
}

/// Its import calls `run` again, down to 0, where it does `bottom`.
fn nesting(bottom: fn(&mut Store<()>) -> Result<i64, HostError>) -> Instance<()> {
    waiting(move |store, x| {
        Box::pin(async move {
            pause().await;
            store.collect();
            let result = if x == 0 { bottom(store)? } else { call(store, "run", x - 1).await? };
            pause().await;
            Ok(result)
        })
    })
}

async fn call(store: &mut Store<()>, name: &str, x: i64) -> Result<i64, RunError> {
    PROGRAM.function(name)?.call_async(store, (x,)).await
}

pub async fn pause() {
    let mut has_paused = false;
    poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

/// An executor of one task, which polls only when it has been woken.
pub fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(std::thread::Thread, AtomicUsize);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.1.fetch_add(1, Ordering::SeqCst);
            self.0.unpark();
        }
    }
    let unpark = Arc::new(Unpark(std::thread::current(), AtomicUsize::new(0)));
    let waker = Waker::from(Arc::clone(&unpark));
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return result;
        }
        while unpark.1.swap(0, Ordering::SeqCst) == 0 {
            std::thread::park();
        }
    }
}

/// Polls up to `count` times, and gives the result if there is one by then.
pub fn poll_times<F: Future>(mut future: Pin<&mut F>, count: usize) -> Option<F::Output> {
    (0..count).find_map(|_| match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => Some(result),
        Poll::Pending => None,
    })
}

/// Has `interfere` try a call with 1 poll, with 2 and so on, until it says that the call ended by
/// itself. After each try the instance must still work, and hold only what it did before.
fn at_each_suspension(mut interfere: impl FnMut(&mut Instance<()>, usize) -> bool) {
    let mut instance = nesting(|_| Ok(100));
    let kept = instance.root(&ValueType::Str, "kept").unwrap();
    let points = (1..).take_while(|&polls| {
        let has_ended = interfere(&mut instance, polls);
        instance.set_fuel(u64::MAX).unwrap();
        instance.collect();
        assert_eq!(block_on(call(&mut instance, "catching", 1)).unwrap(), 101);
        assert_eq!(instance.str(&kept).unwrap(), "kept");
        !has_ended
    });
    // Two calls each wait twice in the import, and yield in both of their loops.
    assert!(points.count() >= 8);
}

#[test]
fn a_call_waits_for_an_import() {
    let mut instance = doubling();
    assert_eq!(block_on(call(&mut instance, "run", 7)).unwrap(), 21);
    assert_eq!(block_on(instance.call_async("run", &[1i64.into()])).unwrap(), Value::I64(3));
    let waiter: Func<(i64,), i64, ()> =
        PROGRAM.function("waiter").unwrap().call(&mut instance, ()).unwrap();
    assert_eq!(block_on(waiter.call_async(&mut instance, (2,))).unwrap(), 6);
    let Ok(Value::Handle(waiter)) = instance.call("waiter", &[]) else { panic!() };
    assert_eq!(block_on(instance.apply_async(&waiter, &[3i64.into()])).unwrap(), Value::I64(9));
}

#[test]
fn a_call_goes_on_on_another_thread_at_each_suspension() {
    let mut instance = nesting(|_| Ok(100));
    let mut future = pin!(call(&mut instance, "run", 2));
    let result = std::iter::repeat_with(|| {
        std::thread::scope(|scope| scope.spawn(|| poll_times(future.as_mut(), 1)).join().unwrap())
    });
    assert_eq!(result.flatten().next().unwrap().unwrap(), 103);
}

#[test]
fn a_future_is_dropped_at_each_suspension() {
    at_each_suspension(|instance, polls| {
        poll_times(pin!(call(instance, "catching", 1)), polls).is_some()
    });
}

#[test]
fn a_future_is_forgotten_at_each_suspension() {
    at_each_suspension(|instance, polls| {
        let store: &mut Store<()> = instance;
        let mut future = Box::pin(call(store, "catching", 1));
        let has_ended = poll_times(future.as_mut(), polls).is_some();
        std::mem::forget(future);
        // With only the store, the forgotten frames are still there.
        store.collect();
        assert_eq!(block_on(call(store, "run", 1)).unwrap(), 101);
        has_ended
    });
}

#[test]
fn a_token_stops_a_call_at_each_suspension() {
    at_each_suspension(|instance, polls| {
        let token = Token::new();
        let mut store = instance.until(&token).unwrap();
        let mut future = pin!(call(&mut store, "catching", 1));
        let has_ended = poll_times(future.as_mut(), polls).is_some();
        token.cancel();
        if !has_ended {
            assert_eq!(trap(poll_times(future, 1).unwrap()), TrapKind::Interrupted);
        }
        has_ended
    });
}

#[test]
fn fuel_runs_out_after_each_suspension() {
    at_each_suspension(|instance, slices| {
        instance.set_fuel(100 * slices as u64).unwrap();
        let result = block_on(call(instance, "catching", 1));
        result.is_ok() || {
            assert_eq!(trap(result), TrapKind::OutOfFuel);
            false
        }
    });
}

#[test]
fn a_task_panics_at_each_suspension() {
    at_each_suspension(|instance, polls| {
        let task = || {
            let mut future = pin!(call(instance, "catching", 1));
            poll_times(future.as_mut(), polls).unwrap_or_else(|| resume_unwind(Box::new(())))
        };
        catch_unwind(AssertUnwindSafe(task)).is_ok()
    });
}

#[test]
fn an_import_fails_in_each_way_at_each_depth() {
    type Bottom = fn(&mut Store<()>) -> Result<i64, HostError>;
    let failures: [(Bottom, &str); 4] = [
        (|store| Err(Throw(store.boxed(&ValueType::I64, 5i64)?).into()), "-5"),
        (|_| Err("refused".into()), "refused"),
        (
            |store| Ok(store.call("spin", &[true.into()]).map(|_| 0)?),
            "argument `n` of `spin`: expected `i64`, found bool",
        ),
        (|_| resume_unwind(Box::new(())), "panic"),
    ];
    for (bottom, expected) in failures {
        let mut instance = nesting(bottom);
        for depth in 0..3 {
            let outcome = match catch_unwind(AssertUnwindSafe(|| {
                block_on(call(&mut instance, "catching", depth))
            })) {
                Ok(Ok(result)) => result.to_string(),
                Ok(Err(error)) => error.to_string(),
                Err(_) => "panic".into(),
            };
            assert_eq!(outcome, expected);
            instance.collect();
        }
        assert_eq!(instance.call("calls", &[]).unwrap(), Value::I64(1 + 2 + 3));
    }
}

#[test]
fn the_guest_traps_after_it_has_waited() {
    let mut instance = doubling();
    assert_eq!(trap(block_on(call(&mut instance, "divide", 0))), TrapKind::DivideByZero);
    assert_eq!(block_on(call(&mut instance, "divide", 5)).unwrap(), 10);
}

#[test]
fn an_import_gives_up_on_a_call_of_its_own() {
    for forgets in [false, true] {
        let mut instance = waiting(move |store, x| {
            Box::pin(async move {
                if x == 0 {
                    return pending().await;
                }
                let mut inner = Box::pin(call(store, "catching", 0));
                assert!(poll_times(inner.as_mut(), 100).is_none());
                if forgets {
                    std::mem::forget(inner)
                } else {
                    drop(inner)
                }
                store.collect();
                Err(Throw(store.boxed(&ValueType::I64, x)?).into())
            })
        });
        assert_eq!(block_on(call(&mut instance, "catching", 4)).unwrap(), -4);
    }
}

#[test]
fn an_instance_is_dropped_with_a_forgotten_call() {
    let witness = Arc::new(());
    let mut imports = Imports::<Arc<()>>::default();
    imports.define_async("wait", |_, (_,): (i64,)| Box::pin(pending::<Result<i64, _>>()));
    imports.define_leaf("bridge", |_, (x,): (i64,)| Ok(x));
    let mut instance = Instance::with_data(&*PROGRAM, imports, Arc::clone(&witness)).unwrap();
    let args = [Value::I64(1)];
    let mut future = Box::pin(instance.call_async("run", &args));
    assert!(poll_times(future.as_mut(), 1).is_none());
    std::mem::forget(future);
    drop(instance);
    assert_eq!(Arc::strong_count(&witness), 1);
}

#[test]
fn no_call_waits_beneath_a_synchronous_one() {
    let mut instance = doubling();
    let refusal = "the import `wait` is async, and the call cannot wait for it";
    let error = instance.call("run", &[1i64.into()]).unwrap_err();
    assert_eq!(error.to_string(), format!("{refusal}: use `call_async`"));
    for calls_back_async in [0, 1] {
        let error = block_on(call(&mut instance, "bridged", calls_back_async)).unwrap_err();
        assert_eq!(error.to_string(), format!("{refusal}: it is beneath a synchronous call"));
        let functions: Vec<_> = error.backtrace().iter().map(|frame| &*frame.function).collect();
        assert_eq!(functions, ["run", "bridged"]);
    }
    assert_eq!(block_on(call(&mut instance, "run", 1)).unwrap(), 3);
}

#[test]
fn no_slice_is_lent_to_an_async_call() {
    let fill = PROGRAM.function::<(&mut [i64],), ()>("fill").unwrap();
    assert_eq!(
        mismatch(block_on(fill.call_async(&mut doubling(), (&mut [1, 2][..],)))),
        "a slice can only be lent as an argument of a call that is not async"
    );
}

#[test]
fn a_deadline_wakes_a_call_that_waits() {
    let mut instance = waiting(|_, _| Box::pin(pending()));
    // The call must have begun to wait by then, even in an emulator.
    let token = Token::after(Duration::from_millis(500));
    let error = block_on(call(&mut instance.until(&token).unwrap(), "run", 1)).unwrap_err();
    assert!(
        error.to_string().starts_with("trap: interrupted\n  because its deadline passed\n  in run")
    );
}

#[test]
fn a_forgotten_scope_stops_no_later_call() {
    let (mut instance, token) = (doubling(), Token::new());
    std::mem::forget(instance.until(&token).unwrap());
    token.cancel();
    assert_eq!(block_on(call(&mut instance, "run", 1)).unwrap(), 3);
}

#[test]
fn yielding_changes_neither_the_result_nor_the_fuel_spent() {
    let sum = PROGRAM.function::<(i64,), f64>("sum").unwrap();
    let mut instance = doubling();
    instance.set_fuel(1_000_000).unwrap();
    assert_eq!(sum.call(&mut instance, (1000,)).unwrap(), 500_500.0);
    let spent = 1_000_000 - instance.fuel().unwrap();
    {
        let mut future = pin!(sum.call_async(&mut instance, (1000,)));
        assert!(poll_times(future.as_mut(), spent as usize / 200).is_none());
        assert_eq!(block_on(future).unwrap(), 500_500.0);
    }
    assert_eq!(instance.fuel().unwrap(), 1_000_000 - 2 * spent);
}

#[test]
fn an_instance_on_one_thread_awaits_what_is_not_send() {
    let polls = Rc::new(Cell::new(0));
    let counted = Rc::clone(&polls);
    let mut imports = Imports::new();
    imports.define_leaf("bridge", |_, (x,): (i64,)| Ok(x));
    imports.define_async("wait", move |_, (x,): (i64,)| {
        let counted = Rc::clone(&counted);
        Box::pin(async move {
            pause().await;
            counted.set(counted.get() + 1);
            Ok(x)
        })
    });
    let mut instance = Instance::new(&*PROGRAM, imports).unwrap();
    assert_eq!(block_on(instance.call_async("run", &[4i64.into()])).unwrap(), Value::I64(8));
    assert_eq!(polls.get(), 1);
}
