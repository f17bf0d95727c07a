//! Branches and loops that happen when the kernel runs.

use ilx::expr::Expr;

use crate::trace::{self, close_scope, emit, open_scope, scoped};
use crate::{Exp, Integer, Ty, Var, var};

/// `if condition { then() } else { otherwise() }`, as a statement or for its value.
#[track_caller]
pub fn if_else<T: Ty, A: Into<Exp<T>>, B: Into<Exp<T>>>(
    condition: impl Into<Exp<bool>>,
    then: impl FnOnce() -> A,
    otherwise: impl FnOnce() -> B,
) -> Exp<T> {
    let condition = condition.into();
    let (then, otherwise) = (scoped(then), scoped(otherwise));
    emit([condition.atom], |b, [condition]| b.if_(condition, then, otherwise))
}

/// `if condition { then() }`
#[track_caller]
pub fn when(condition: impl Into<Exp<bool>>, then: impl FnOnce()) {
    if_else(condition, then, || ());
}

/// One of two values that are both computed already.
#[track_caller]
pub fn select<T: Ty>(
    condition: impl Into<Exp<bool>>,
    then: impl Into<Exp<T>>,
    otherwise: impl Into<Exp<T>>,
) -> Exp<T> {
    let (then, otherwise) = (then.into(), otherwise.into());
    if_else(condition, || then, || otherwise)
}

/// A `match` on an integer: `arm(Some(key))` where `value` is one of `keys`, else `arm(None)`.
#[track_caller]
pub fn switch<K: Integer, T: Ty, R: Into<Exp<T>>>(
    value: Exp<K>,
    keys: &[K],
    mut arm: impl FnMut(Option<K>) -> R,
) -> Exp<T> {
    let mut arms = Vec::new();
    for &key in keys {
        arms.push((Into::<ilx::Literal>::into(key).bits() as i64, scoped(|| arm(Some(key)))));
    }
    let otherwise = scoped(|| arm(None));
    emit([value.cast::<i64>().atom], |b, [value]| b.switch(value, &arms, otherwise))
}

/// `while condition() { body() }`
#[track_caller]
pub fn while_loop(condition: impl FnOnce() -> Exp<bool>, body: impl FnOnce()) {
    repeat(scoped(condition), scoped(body));
}

#[track_caller]
fn repeat(condition: Expr, body: Expr) {
    emit::<(), 0>([], |b, []| b.while_(condition, body));
}

/// `for i in start..end { body(i) }`
#[track_caller]
pub fn for_range<T: Integer>(
    start: impl Into<Exp<T>>,
    end: impl Into<Exp<T>>,
    body: impl FnOnce(Exp<T>),
) {
    let (counter, end) = (counter(start.into()), end.into());
    open_scope();
    let goes_on = close_scope(counter.get().lt(end));
    open_scope();
    counter.set(round(counter, body) + Exp::constant(1));
    repeat(goes_on, close_scope(()));
}

/// Runs `body` on `start`, `start + step` and so on, up to but not including `end`; or down to it,
/// if `step` is negative. The counter never wraps. A step of zero traps `unreachable`.
#[track_caller]
pub fn for_step<T: Integer>(
    start: impl Into<Exp<T>>,
    end: impl Into<Exp<T>>,
    step: impl Into<Exp<T>>,
    body: impl FnOnce(Exp<T>),
) {
    let (start, end, step) = (start.into(), end.into(), step.into());
    let zero = Exp::<T>::constant(0);
    // Where the translator can see the step's sign, and that no sum wraps, these choices all go.
    trap_if(step.eq(zero));
    let is_down = if T::SCALAR.is_signed() { step.lt(zero) } else { false.into() };
    let counter = counter(start);
    open_scope();
    let goes_on = close_scope(is_before(counter.get(), end, is_down));
    open_scope();
    let i = round(counter, body);
    let next = i + step;
    counter.set(select(is_before(next, i, is_down), end, next));
    repeat(goes_on, close_scope(()));
}

#[track_caller]
fn is_before<T: Integer>(a: Exp<T>, b: Exp<T>, is_down: Exp<bool>) -> Exp<bool> {
    select(is_down, a.gt(b), a.lt(b))
}

#[track_caller]
fn counter<T: Integer>(start: Exp<T>) -> Var<T> {
    var(["i", "j", "k"][trace::with(|trace| trace.open.loop_depth).min(2)], start)
}

/// Runs `body` on the counter's value, and gives that value.
#[track_caller]
fn round<T: Integer>(counter: Var<T>, body: impl FnOnce(Exp<T>)) -> Exp<T> {
    let i = counter.get();
    trace::with(|trace| trace.open.loop_depth += 1);
    body(i);
    trace::with(|trace| trace.open.loop_depth -= 1);
    i
}

/// Ends the launch with the trap `unreachable`. It fits wherever a `T` is wanted.
#[track_caller]
pub fn trap<T: Ty>() -> Exp<T> {
    emit([], |b, []| b.trap())
}

#[track_caller]
pub(crate) fn trap_if(condition: Exp<bool>) {
    emit::<(), 1>([condition.atom], |b, [condition]| b.if_(condition, b.trap(), b.unit()));
}

/// Promises that no round of the innermost loop around it reads or writes an element of a slice
/// that another round writes, so that a CPU may run several at once. If the promise is broken,
/// what those elements hold is not fixed.
#[track_caller]
pub fn independent() {
    emit::<(), 0>([], |b, []| b.independent());
}
