//! Operations on the elements that several arrays have at one index.

use std::ops;

use ilx_kernel::{Bits, Exp, Integer, Number, Signed, param};

use super::{Array, Scalar, binary};
use crate::graph::{Op, Shapes};
use crate::{Element, Operation, function};

impl<T: Element, const N: usize> Array<T, N> {
    /// Applies `f` to the two elements at each index. Unequal shapes are an error.
    #[track_caller]
    pub fn map2<U: Element, V: Element, R: Into<Exp<V>>>(
        self,
        other: Array<U, N>,
        f: impl FnOnce(Exp<T>, Exp<U>) -> R,
    ) -> Array<V, N> {
        self.zip_as(Operation::here("map2"), Shapes::Equal, other, f)
    }

    /// Applies `f` to the three elements at each index. Unequal shapes are an error.
    #[track_caller]
    pub fn map3<U: Element, V: Element, W: Element, R: Into<Exp<W>>>(
        self,
        second: Array<U, N>,
        third: Array<V, N>,
        f: impl FnOnce(Exp<T>, Exp<U>, Exp<V>) -> R,
    ) -> Array<W, N> {
        self.zip3_as(Operation::here("map3"), second, third, f)
    }

    /// Pairs the two elements at each index. Unequal shapes are an error.
    #[track_caller]
    pub fn zip_exact<U: Element>(self, other: Array<U, N>) -> Array<(T, U), N> {
        self.zip_as(Operation::here("zip_exact"), Shapes::Equal, other, |a, b| (a, b)).cheap()
    }

    /// The three elements at each index. Unequal shapes are an error.
    #[track_caller]
    pub fn zip3<U: Element, V: Element>(
        self,
        second: Array<U, N>,
        third: Array<V, N>,
    ) -> Array<(T, U, V), N> {
        self.zip3_as(Operation::here("zip3"), second, third, |a, b, c| (a, b, c)).cheap()
    }

    /// As [`map2`](Array::map2), over the indices that both arrays have, whatever their shapes.
    #[track_caller]
    pub fn zip_with<U: Element, V: Element, R: Into<Exp<V>>>(
        self,
        other: Array<U, N>,
        f: impl FnOnce(Exp<T>, Exp<U>) -> R,
    ) -> Array<V, N> {
        self.zip_as(Operation::here("zip_with"), Shapes::Intersected, other, f)
    }

    /// As [`zip_exact`](Array::zip_exact), over the indices that both arrays have.
    #[track_caller]
    pub fn zip<U: Element>(self, other: Array<U, N>) -> Array<(T, U), N> {
        self.zip_as(Operation::here("zip"), Shapes::Intersected, other, |a, b| (a, b)).cheap()
    }

    #[track_caller]
    pub(super) fn zip_as<U: Element, V: Element, R: Into<Exp<V>>>(
        self,
        operation: Operation,
        shapes: Shapes,
        other: Array<U, N>,
        f: impl FnOnce(Exp<T>, Exp<U>) -> R,
    ) -> Array<V, N> {
        let op = Op::Map(binary(operation, f), shapes);
        Array::node(operation, op, vec![self.id(operation), other.id(operation)])
    }

    #[track_caller]
    fn zip3_as<U: Element, V: Element, W: Element, R: Into<Exp<W>>>(
        self,
        operation: Operation,
        second: Array<U, N>,
        third: Array<V, N>,
        f: impl FnOnce(Exp<T>, Exp<U>, Exp<V>) -> R,
    ) -> Array<W, N> {
        let f = function::trace(operation, 3, || f(param("a"), param("b"), param("c")).into());
        let sources = vec![self.id(operation), second.id(operation), third.id(operation)];
        Array::node(operation, Op::Map(f, Shapes::Equal), sources)
    }
}

macro_rules! unzips {
    ($(($($index:tt $T:ident),*))*) => {$(
        impl<$($T: Element,)* const N: usize> Array<($($T,)*), N> {
            /// An array for each field.
            #[track_caller]
            pub fn unzip(self) -> ($(Array<$T, N>,)*) {
                let operation = Operation::here("unzip");
                ($(self.map_as::<$T, _>(operation, |x| x.split().$index).cheap(),)*)
            }
        }
    )*};
}

unzips! {
    (0 A, 1 B)
    (0 A, 1 B, 2 C)
    (0 A, 1 B, 2 C, 3 D)
}

type Operator<T> = fn(Exp<T>, Exp<T>) -> Exp<T>;

/// What can stand on the right of an operator on an `Array<T, N>`: an array of the same shape, or a
/// [`Scalar`] or a `T`, which serves at every index.
pub trait Operand<T, const N: usize> {
    #[doc(hidden)]
    fn after(self, left: Array<T, N>, operation: Operation, f: Operator<T>) -> Array<T, N>;
}

impl<T: Element, const N: usize> Operand<T, N> for Array<T, N> {
    fn after(self, left: Self, operation: Operation, f: Operator<T>) -> Self {
        left.zip_as(operation, Shapes::Equal, self, |a, b| operation.blamed(|| f(a, b)))
    }
}

impl<T: Element, const N: usize> Operand<T, N> for T {
    fn after(self, left: Array<T, N>, operation: Operation, f: Operator<T>) -> Array<T, N> {
        left.map_as(operation, |x| operation.blamed(|| f(x, self.into())))
    }
}

macro_rules! scalar_operands {
    ($($rank:literal)*) => {$(
        impl<T: Element> Operand<T, $rank> for Scalar<T> {
            fn after(
                self,
                left: Array<T, $rank>,
                operation: Operation,
                f: Operator<T>,
            ) -> Array<T, $rank> {
                left.map_as(operation, |x| operation.blamed(|| f(x, self.the())))
            }
        }
    )*};
}

scalar_operands!(1 2 3 4 5 6);

/// Implements operators with an array on the left, and with each of the listed types there.
macro_rules! operators {
    ($class:ident $constants:tt: $($trait:ident $method:ident $symbol:literal)*) => {$(
        impl<T: $class, const N: usize, R: Operand<T, N>> ops::$trait<R> for Array<T, N> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: R) -> Self {
                other.after(self, Operation::here($symbol), |a, b| ops::$trait::$method(a, b))
            }
        }

        operators!(@left $constants $trait $method $symbol);
    )*};
    (@left [$($rust:ty)*] $trait:ident $method:ident $symbol:literal) => {$(
        impl<const N: usize> ops::$trait<Array<$rust, N>> for $rust {
            type Output = Array<$rust, N>;

            #[track_caller]
            fn $method(self, other: Array<$rust, N>) -> Array<$rust, N> {
                self.after(other, Operation::here($symbol), |a, b| ops::$trait::$method(b, a))
            }
        }
    )*};
}

operators! {
    Number [i8 i16 i32 i64 u8 u16 u32 u64 f32 f64]:
    Add add "+"  Sub sub "-"  Mul mul "*"  Div div "/"  Rem rem "%"
}
operators!(Bits []: BitAnd bitand "&"  BitOr bitor "|"  BitXor bitxor "^");
operators!(Integer []: Shl shl "<<"  Shr shr ">>");

impl<T: Signed, const N: usize> ops::Neg for Array<T, N> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.map_as(Operation::here("-"), |x| -x)
    }
}

impl<T: Bits, const N: usize> ops::Not for Array<T, N> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.map_as(Operation::here("!"), |x| !x)
    }
}
