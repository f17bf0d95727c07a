//! Operations that choose and arrange elements without computing any.

use super::{Array, ids, index_function, sizes};
use crate::function::{add_sites, axes_of};
use crate::graph::{Coordinate, Op};
use crate::{Element, Exp, Operation, Size};

impl<T: Element, const N: usize> Array<T, N> {
    /// The same elements in the same order, under a shape of the same size.
    #[track_caller]
    pub fn reshape<const M: usize>(self, shape: [impl Into<Size>; M]) -> Array<T, M> {
        let operation = Operation::here("reshape");
        self.derive(operation, Op::Reshape(ids(operation, &sizes(shape)))).cheap()
    }

    /// The same elements in the same order, along one axis.
    #[track_caller]
    pub fn flatten(self) -> Array<T, 1> {
        self.reshape([self.size()])
    }

    /// The array of this `shape` whose element at each index is this one's at `source(index)`.
    #[track_caller]
    pub fn backpermute<const M: usize>(
        self,
        shape: [impl Into<Size>; M],
        source: impl FnOnce([Exp<i64>; M]) -> [Exp<i64>; N],
    ) -> Array<T, M> {
        self.backpermute_as(Operation::here("backpermute"), sizes(shape), source)
    }

    /// The same elements with the axes `A` and `B` exchanged.
    #[track_caller]
    pub fn swap_axes<const A: usize, const B: usize>(self) -> Self {
        const { assert!(A < N && B < N, "the array has no such axis") };
        let mut order: [usize; N] = std::array::from_fn(|axis| axis);
        order.swap(A, B);
        self.reorder(Operation::here("swap_axes"), order)
    }

    /// The same elements in the opposite order along `AXIS`.
    #[track_caller]
    pub fn reverse<const AXIS: usize>(self) -> Self {
        const { assert!(AXIS < N, "the array has no such axis") };
        self.reverse_as(Operation::here("reverse"), AXIS)
    }

    /// The elements from `start` up to but not including `end` along `AXIS`. A range that runs
    /// backwards or leaves the array is an error.
    #[track_caller]
    pub fn range<const AXIS: usize>(self, start: impl Into<Size>, end: impl Into<Size>) -> Self {
        const { assert!(AXIS < N, "the array has no such axis") };
        let operation = Operation::here("range");
        let start = start.into();
        let mut shape = self.shape();
        shape[AXIS] = end.into() - start;
        let mut coordinates = along(N);
        coordinates[AXIS] = Coordinate::From(start.id(operation), AXIS);
        self.view(operation, &shape, coordinates)
    }

    /// These elements and then those of `other`, along `AXIS`. The other extents must agree.
    #[track_caller]
    pub fn concatenate<const AXIS: usize>(self, other: Self) -> Self {
        const { assert!(AXIS < N, "the array has no such axis") };
        let operation = Operation::here("concatenate");
        let sources = vec![self.id(operation), other.id(operation)];
        Array::node(operation, Op::Concatenate { axis: AXIS }, sources)
    }

    pub(super) fn backpermute_as<const M: usize>(
        self,
        operation: Operation,
        shape: [Size; M],
        source: impl FnOnce([Exp<i64>; M]) -> [Exp<i64>; N],
    ) -> Array<T, M> {
        let shape = ids(operation, &shape);
        let mut axes = Vec::new();
        let source_index = index_function(operation, N, |index| {
            let source = source(index);
            axes = axes_of(&source);
            source.to_vec()
        });
        let site = add_sites(operation, self.id(operation), N);
        self.derive(operation, Op::Backpermute { shape, source_index, axes, site })
    }

    pub(super) fn reverse_as(self, operation: Operation, axis: usize) -> Self {
        let mut coordinates = along(N);
        coordinates[axis] = Coordinate::Reversed(axis);
        self.view(operation, &self.shape(), coordinates)
    }

    /// The array whose axes are these of this one.
    pub(super) fn reorder(self, operation: Operation, order: [usize; N]) -> Self {
        let mut coordinates = along(N);
        for (new, old) in order.into_iter().enumerate() {
            coordinates[old] = Coordinate::Axis(new);
        }
        self.view(operation, &order.map(|axis| self.shape()[axis]), coordinates)
    }

    fn view<const M: usize>(
        self,
        operation: Operation,
        shape: &[Size],
        coordinates: Vec<Coordinate>,
    ) -> Array<T, M> {
        self.derive(operation, Op::View { shape: ids(operation, shape), coordinates }).cheap()
    }
}

impl<T: Element> Array<T, 2> {
    /// The matrix whose rows are this one's columns.
    #[track_caller]
    pub fn transpose(self) -> Self {
        self.reorder(Operation::here("transpose"), [1, 0])
    }
}

fn along(rank: usize) -> Vec<Coordinate> {
    (0..rank).map(Coordinate::Axis).collect()
}

/// Defines the views between an array and one with an axis more.
macro_rules! ranks {
    ($($lower:literal $higher:literal)*) => {$(
        impl<T: Element> Array<T, $lower> {
            /// Repeats the array `count` times along a new axis, which has the number `AXIS`.
            #[track_caller]
            pub fn replicate<const AXIS: usize>(self, count: impl Into<Size>) -> Array<T, $higher> {
                const { assert!(AXIS < $higher, "the result has no such axis") };
                let mut shape = self.shape().to_vec();
                shape.insert(AXIS, count.into());
                let mut coordinates = along($higher);
                coordinates.remove(AXIS);
                self.view(Operation::here("replicate"), &shape, coordinates)
            }
        }

        impl<T: Element> Array<T, $higher> {
            /// The elements that have `index` on the axis `AXIS`, without that axis.
            #[track_caller]
            pub fn slice<const AXIS: usize>(self, index: impl Into<Size>) -> Array<T, $lower> {
                const { assert!(AXIS < $higher, "the array has no such axis") };
                let operation = Operation::here("slice");
                let mut shape = self.shape().to_vec();
                shape.remove(AXIS);
                let mut coordinates = along($lower);
                coordinates.insert(AXIS, Coordinate::Fixed(index.into().id(operation)));
                self.view(operation, &shape, coordinates)
            }
        }
    )*};
}

ranks!(0 1  1 2  2 3  3 4  4 5  5 6);
