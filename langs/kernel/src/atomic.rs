//! Indivisible updates of global and local memory. Each gives the value that it replaced.

use ilx::AtomicOp;

use crate::space::Shared;
use crate::trace::Root;
use crate::{Exp, Integer, Number, Var, var, while_loop};

/// A number of 32 or 64 bits. Not every device has
/// [atomics on 64](crate::DeviceInfo::has_atomics_64).
pub trait Atomic: Number {}

impl Atomic for i32 {}
impl Atomic for u32 {}
impl Atomic for f32 {}
impl Atomic for i64 {}
impl Atomic for u64 {}
impl Atomic for f64 {}

macro_rules! updates {
    ($($name:ident $effect:literal => $op:ident;)*) => {$(
        #[doc = concat!("Atomically stores ", $effect, ", and gives `old`.")]
        #[track_caller]
        pub fn $name(self, value: impl Into<Exp<T>>) -> Exp<T> {
            self.atomic(AtomicOp::$op, &[value.into()])
        }
    )*};
}

impl<T: Atomic, S: Shared> Var<T, S> {
    updates! {
        atomic_exchange "`value`" => Exchange;
    }

    /// Atomically stores `value` if `old` has the bits of `expected`, and gives `old`.
    #[track_caller]
    pub fn atomic_compare_exchange(
        self,
        expected: impl Into<Exp<T>>,
        value: impl Into<Exp<T>>,
    ) -> Exp<T> {
        self.atomic(AtomicOp::CompareExchange, &[expected.into(), value.into()])
    }

    /// What it holds, read atomically.
    #[track_caller]
    pub fn atomic_get(self) -> Exp<T> {
        self.atomic_compare_exchange(Exp::constant(0), Exp::constant(0))
    }

    /// Atomically stores `change(old)`, and gives `old`. What `change` computes runs again whenever
    /// another item got in first. `atomic_update(|sum| sum + x)` adds floats.
    #[track_caller]
    pub fn atomic_update<R: Into<Exp<T>>>(self, change: impl FnOnce(Exp<T>) -> R) -> Exp<T> {
        let old = var("old", self.atomic_get());
        let lost = || {
            let expected = old.get();
            let found = self.atomic_compare_exchange(expected, change(expected));
            old.set(found);
            found.bitcast::<T::Unsigned>().ne(expected.bitcast::<T::Unsigned>())
        };
        while_loop(lost, || ());
        old.get()
    }

    #[track_caller]
    fn atomic(self, op: AtomicOp, operands: &[Exp<T>]) -> Exp<T> {
        self.access(|trace, place| {
            let Root::Element { slice, index } = place.root else {
                unreachable!("only an element is in a shared space")
            };
            let (slice, index) = (trace.get(slice), trace.get(index));
            let operands: Vec<_> = operands.iter().map(|operand| trace.get(operand.atom)).collect();
            trace.builder.atomic(op, slice, index, &operands)
        })
    }
}

impl<T: Atomic + Integer, S: Shared> Var<T, S> {
    updates! {
        atomic_add "`old + value`" => Add;
        atomic_sub "`old - value`" => Sub;
        atomic_min "`old.min(value)`" => Min;
        atomic_max "`old.max(value)`" => Max;
        atomic_and "`old & value`" => And;
        atomic_or "`old | value`" => Or;
        atomic_xor "`old ^ value`" => Xor;
    }

    /// Atomically stores `old + 1`, and gives `old`.
    #[track_caller]
    pub fn atomic_increment(self) -> Exp<T> {
        self.atomic_add(Exp::constant(1))
    }

    /// Atomically stores `old - 1`, and gives `old`.
    #[track_caller]
    pub fn atomic_decrement(self) -> Exp<T> {
        self.atomic_sub(Exp::constant(1))
    }
}
