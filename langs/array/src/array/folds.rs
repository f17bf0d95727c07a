//! Folds and scans.

use ilx_kernel::{Exp, Number, if_else};

use super::{Array, Scalar, binary, constant};
use crate::function::{Checked, add_checks};
use crate::graph::{Op, Prefix, Reduction, Shapes};
use crate::{Bounded, Element, Operation, greatest, least};

impl<T: Element, const N: usize> Array<T, N> {
    /// Combines `seed` and all the elements, in order. `combine` must be associative, but need not
    /// commute, and `seed` need not be neutral. A run tries that law on a few elements, and fails
    /// with [`Error::NotAssociative`](crate::Error::NotAssociative) if they break it.
    #[track_caller]
    pub fn fold<R: Into<Exp<T>>>(
        self,
        seed: impl Into<Exp<T>>,
        combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
    ) -> Scalar<T> {
        let operation = Operation::here("fold");
        self.derive(operation, Op::Fold(reduction(operation, seed, combine)))
    }

    /// The scan along the last axis, and the fold of each row.
    #[track_caller]
    pub(super) fn scan_as<const M: usize>(
        self,
        operation: Operation,
        prefix: Prefix,
        reduction: Reduction,
    ) -> (Self, Array<T, M>) {
        let scan: Self = self.derive(operation, Op::Scan(reduction, prefix));
        (scan, scan.derive(operation, Op::Total))
    }

    #[track_caller]
    fn fold_by(
        self,
        name: &'static str,
        seed: Exp<T>,
        combine: fn(Exp<T>, Exp<T>) -> Exp<T>,
    ) -> Scalar<T> {
        let operation = Operation::here(name);
        self.derive(operation, Op::Fold(reduction(operation, seed, combine)))
    }
}

impl<T: Number, const N: usize> Array<T, N> {
    /// The sum of all the elements.
    #[track_caller]
    pub fn sum(self) -> Scalar<T> {
        self.fold(Exp::constant(0), |a, b| a + b)
    }

    /// The product of all the elements.
    #[track_caller]
    pub fn product(self) -> Scalar<T> {
        self.fold_by("product", Exp::constant(1), |a, b| a * b)
    }
}

impl<T: Number + Bounded, const N: usize> Array<T, N> {
    /// The greatest element, or [`least`] if there is none. Any NaN gives NaN.
    #[track_caller]
    pub fn maximum(self) -> Scalar<T> {
        self.fold_by("maximum", least(), |a, b| a.max(b))
    }

    /// The least element, or [`greatest`] if there is none. Any NaN gives NaN.
    #[track_caller]
    pub fn minimum(self) -> Scalar<T> {
        self.fold_by("minimum", greatest(), |a, b| a.min(b))
    }
}

impl<const N: usize> Array<bool, N> {
    /// Whether some element is true.
    #[track_caller]
    pub fn any(self) -> Scalar<bool> {
        self.fold_by("any", false.into(), |a, b| a | b)
    }

    /// Whether every element is true.
    #[track_caller]
    pub fn all(self) -> Scalar<bool> {
        self.fold_by("all", true.into(), |a, b| a & b)
    }
}

impl<T: Element> Array<T, 1> {
    /// The fold of each *segment*: the elements from one of `offsets` up to the next. So there is
    /// one result fewer than there are offsets, which must not fall or leave the array.
    ///
    /// Segments are folded side by side, but each in order, so for a few very long ones
    /// [`scan_segments`](Array::scan_segments) is faster.
    #[track_caller]
    pub fn fold_segments<R: Into<Exp<T>>>(
        self,
        offsets: Array<i64, 1>,
        seed: impl Into<Exp<T>>,
        combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
    ) -> Self {
        let operation = Operation::here("fold_segments");
        let reduction = reduction(operation, seed, combine);
        let sources = vec![self.id(operation), offsets.id(operation)];
        let site = add_checks(operation, sources[0], [Checked::Offset]);
        Array::node(operation, Op::Segments { reduction, site }, sources)
    }

    /// As [`scan_inclusive`](Array::scan_inclusive), but starting again from `seed` wherever
    /// `starts` is true.
    #[track_caller]
    pub fn scan_segments<R: Into<Exp<T>>>(
        self,
        starts: Array<bool, 1>,
        seed: impl Into<Exp<T>> + Copy,
        combine: impl Fn(Exp<T>, Exp<T>) -> R,
    ) -> Self {
        let operation = Operation::here("scan_segments");
        let flagged: Array<(bool, T), 1> =
            starts.zip_as(operation, Shapes::Equal, self, |start, x| {
                (start, if_else::<T, _, _>(start, || combine(seed.into(), x), || x))
            });
        let restarting = reduction(operation, (false, seed), |a: Exp<(bool, T)>, b| {
            let ((has_start, a), (starts, b)) = (a.split(), b.split());
            (has_start | starts, if_else::<T, _, _>(starts, || b, || combine(a, b)))
        });
        let (scan, _) = flagged.cheap().scan_as::<0>(operation, Prefix::Inclusive, restarting);
        scan.map_as(operation, |x| x.split().1).cheap()
    }
}

/// Defines the operations that go along one axis of an array, which has an axis more than a result.
macro_rules! ranks {
    ($($lower:literal $higher:literal)*) => {$(
        impl<T: Element> Array<T, $higher> {
            /// Folds each row, along the last axis, as [`fold`](Array::fold) does a whole array.
            #[track_caller]
            pub fn fold_last<R: Into<Exp<T>>>(
                self,
                seed: impl Into<Exp<T>>,
                combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
            ) -> Array<T, $lower> {
                let operation = Operation::here("fold_last");
                self.derive(operation, Op::Fold(reduction(operation, seed, combine)))
            }

            /// As [`fold_last`](Array::fold_last), along `AXIS`.
            #[track_caller]
            pub fn fold_axis<const AXIS: usize>(
                self,
                seed: impl Into<Exp<T>>,
                combine: impl FnOnce(Exp<T>, Exp<T>) -> Exp<T>,
            ) -> Array<T, $lower> {
                const { assert!(AXIS < $higher, "the array has no such axis") };
                let operation = Operation::here("fold_axis");
                let mut order = std::array::from_fn(|axis| axis);
                order[AXIS..].rotate_left(1);
                let turned = self.reorder(operation, order);
                turned.derive(operation, Op::Fold(reduction(operation, seed, combine)))
            }

            /// For each element, the fold of those before it in its row; and the fold of each row.
            #[track_caller]
            pub fn scan<R: Into<Exp<T>>>(
                self,
                seed: impl Into<Exp<T>>,
                combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
            ) -> (Self, Array<T, $lower>) {
                let operation = Operation::here("scan");
                self.scan_as(operation, Prefix::Exclusive, reduction(operation, seed, combine))
            }

            /// For each element, the fold of its row up to and including it.
            #[track_caller]
            pub fn scan_inclusive<R: Into<Exp<T>>>(
                self,
                seed: impl Into<Exp<T>>,
                combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
            ) -> Self {
                let operation = Operation::here("scan_inclusive");
                let reduction = reduction(operation, seed, combine);
                self.scan_as::<$lower>(operation, Prefix::Inclusive, reduction).0
            }

            /// For each element, the fold of those after it in its row; and the fold of each row.
            /// The elements keep their order, and `seed` comes last.
            #[track_caller]
            pub fn scan_right<R: Into<Exp<T>>>(
                self,
                seed: impl Into<Exp<T>>,
                combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
            ) -> (Self, Array<T, $lower>) {
                let operation = Operation::here("scan_right");
                let flipped = reduction(operation, seed, |a, b| combine(b, a));
                let reversed = self.reverse_as(operation, $lower);
                let (scan, totals) = reversed.scan_as(operation, Prefix::Exclusive, flipped);
                (scan.reverse_as(operation, $lower), totals)
            }

            /// For each element, the fold of its row from it on, with `seed` last.
            #[track_caller]
            pub fn scan_right_inclusive<R: Into<Exp<T>>>(
                self,
                seed: impl Into<Exp<T>>,
                combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
            ) -> Self {
                let operation = Operation::here("scan_right_inclusive");
                let flipped = reduction(operation, seed, |a, b| combine(b, a));
                let reversed = self.reverse_as(operation, $lower);
                let (scan, _) = reversed.scan_as::<$lower>(operation, Prefix::Inclusive, flipped);
                scan.reverse_as(operation, $lower)
            }
        }
    )*};
}

ranks!(0 1  1 2  2 3  3 4  4 5  5 6);

#[track_caller]
pub(super) fn reduction<T: Element, R: Into<Exp<T>>>(
    operation: Operation,
    seed: impl Into<Exp<T>>,
    combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
) -> Reduction {
    Reduction { seed: constant(operation, seed), combine: binary(operation, combine) }
}
