//! The operations on arrays.

use std::fmt;
use std::marker::PhantomData;

use ilx_kernel::{Exp, Number, Slice, located, param};

use crate::function::{self, Capture, Function, add_sites, capture, check_index, offset_of};
use crate::graph::{self, Handle, Node, NodeId, Op, Outside, Reduction, SizeId};
use crate::kind::{Index, at_rank, kind};
use crate::{Element, Error, Operation, Size};

/// An array of `T` with `N` axes, from 0 to 6, that a [`Program`](crate::Program) will compute.
///
/// It is a handle, so Rust's `let` shares it: however often it is used, its elements are computed
/// once. Elements are in row-major order. An element that nothing needs may never be computed, and
/// then its errors are not reported.
///
/// # Panics
///
/// Operations panic outside [`Program::new`](crate::Program::new), and those that give an [`Exp`]
/// panic outside a scalar function.
#[must_use = "an array is computed only if a result needs it"]
pub struct Array<T, const N: usize> {
    handle: Handle,
    element: PhantomData<fn() -> T>,
}

/// An array of one element.
pub type Scalar<T> = Array<T, 0>;

/// What a [stencil](Array::stencil) finds past an edge.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Boundary<T> {
    /// The nearest element.
    Clamp,
    /// The elements from the opposite edge.
    Wrap,
    /// This value.
    Constant(T),
}

/// Where [`Array::permute`] sends an element: an index, or `(keep, index)` to drop it unless `keep`.
pub trait Target<const N: usize> {
    #[doc(hidden)]
    fn destination(self) -> Destination<N>;
}

pub struct Destination<const N: usize> {
    keep: Exp<bool>,
    index: [Exp<i64>; N],
}

impl<const N: usize> Target<N> for [Exp<i64>; N] {
    fn destination(self) -> Destination<N> {
        Destination { keep: true.into(), index: self }
    }
}

impl<const N: usize> Target<N> for (Exp<bool>, [Exp<i64>; N]) {
    fn destination(self) -> Destination<N> {
        Destination { keep: self.0, index: self.1 }
    }
}

impl<T, const N: usize> Clone for Array<T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize> Copy for Array<T, N> {}

impl<T, const N: usize> fmt::Debug for Array<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array<{}, {N}>", std::any::type_name::<T>())
    }
}

impl<T: Element, const N: usize> Array<T, N> {
    /// The array whose element at each index is `element(index)`.
    #[track_caller]
    pub fn generate<R: Into<Exp<T>>>(
        shape: [impl Into<Size>; N],
        element: impl FnOnce([Exp<i64>; N]) -> R,
    ) -> Self {
        Self::generate_as(Operation::here("generate"), sizes(shape), element)
    }

    /// The array that has `value` everywhere.
    #[track_caller]
    pub fn fill(shape: [impl Into<Size>; N], value: T) -> Self {
        Self::generate_as(Operation::here("fill"), sizes(shape), |_| value).cheap()
    }

    /// The extent of each axis.
    pub fn shape(self) -> [Size; N] {
        std::array::from_fn(|axis| Size::extent(self.handle, axis))
    }

    /// The number of elements.
    #[track_caller]
    pub fn size(self) -> Size {
        self.shape().into_iter().reduce(|a, b| a * b).unwrap_or(1.into())
    }

    /// In a scalar function, the element at `index`. An index outside the shape is an error.
    #[track_caller]
    pub fn get(self, index: [impl Into<Exp<i64>>; N]) -> Exp<T> {
        let operation = Operation::here("get");
        let (array, index) = (self.id(operation), index.map(Into::into));
        if N == 0 {
            return capture(Capture::The(array));
        }
        let elements = capture::<Slice<T>>(Capture::Elements(array));
        located(operation.location(), || {
            // Checking against the buffer's own length lets the optimiser drop its second check.
            let shape =
                self.shape().map(|extent| if N == 1 { elements.len() } else { extent.get() });
            let report = graph::with(|recording| recording.graph.report).expect("defined first");
            let faults = capture::<Slice<u32>>(Capture::Faults).erase();
            check_index(report, faults, add_sites(operation, array, N), &index, &shape);
            elements.get(offset_of(&index, &shape))
        })
    }

    /// Applies `f` to each element.
    #[track_caller]
    pub fn map<U: Element, R: Into<Exp<U>>>(self, f: impl FnOnce(Exp<T>) -> R) -> Array<U, N> {
        self.map_as(Operation::here("map"), f)
    }

    /// Applies `f` to the two elements at each index that both arrays have.
    #[track_caller]
    pub fn zip_with<U: Element, V: Element, R: Into<Exp<V>>>(
        self,
        other: Array<U, N>,
        f: impl FnOnce(Exp<T>, Exp<U>) -> R,
    ) -> Array<V, N> {
        self.zip_as(Operation::here("zip_with"), other, f)
    }

    /// Pairs the two elements at each index that both arrays have.
    #[track_caller]
    pub fn zip<U: Element>(self, other: Array<U, N>) -> Array<(T, U), N> {
        self.zip_as(Operation::here("zip"), other, |a, b| (a, b)).cheap()
    }

    /// The same elements in the same order, under a shape of the same size.
    #[track_caller]
    pub fn reshape<const M: usize>(self, shape: [impl Into<Size>; M]) -> Array<T, M> {
        let operation = Operation::here("reshape");
        self.derive(operation, Op::Reshape(ids(operation, sizes(shape)))).cheap()
    }

    /// The array of this `shape` whose element at each index is this one's at `source(index)`.
    #[track_caller]
    pub fn backpermute<const M: usize>(
        self,
        shape: [impl Into<Size>; M],
        source: impl FnOnce([Exp<i64>; M]) -> [Exp<i64>; N],
    ) -> Array<T, M> {
        let operation = Operation::here("backpermute");
        let shape = ids(operation, sizes(shape));
        let source_index = index_function(operation, N, |index| source(index).to_vec());
        let site = add_sites(operation, self.id(operation), N);
        self.derive(operation, Op::Backpermute { shape, source_index, site })
    }

    /// Computes each element from those around it. `f` is given a function from an offset to the
    /// element there, and `boundary` says what lies past the edges.
    #[track_caller]
    pub fn stencil<U: Element, R: Into<Exp<U>>>(
        self,
        boundary: Boundary<T>,
        f: impl FnOnce(&dyn Fn([i32; N]) -> Exp<T>) -> R,
    ) -> Array<U, N> {
        let operation = Operation::here("stencil");
        let outside = match boundary {
            Boundary::Clamp => Outside::Clamp,
            Boundary::Wrap => Outside::Wrap,
            Boundary::Constant(value) => Outside::Constant(constant(operation, value)),
        };
        let depth = graph::with(|recording| recording.open.len());
        let at = |offset: [i32; N]| {
            graph::with(|recording| {
                if recording.open.len() != depth + 1 {
                    recording.fail(Error::Nested(operation));
                }
            });
            capture(Capture::Neighbour(offset.map(i64::from).to_vec()))
        };
        let element = function::trace(operation, 0, || f(&at).into());
        self.derive(operation, Op::Stencil { element, outside })
    }

    /// Combines `seed` and all the elements, in order. `combine` must be associative, but need not
    /// commute, and `seed` need not be neutral.
    #[track_caller]
    pub fn fold<R: Into<Exp<T>>>(
        self,
        seed: impl Into<Exp<T>>,
        combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
    ) -> Scalar<T> {
        let operation = Operation::here("fold");
        self.derive(operation, Op::Fold(reduction(operation, seed, combine)))
    }

    /// Sends each element to `target(index)` in a copy of `defaults`, where it becomes
    /// `combine(new, old)`. Elements that collide arrive in any order, each whole.
    ///
    /// ```
    /// # use ilx_array::{*, ndarray::arr1};
    /// let count_digits = Program::new(|digits: Array<i64, 1>| {
    ///     let (ones, none) = (Array::fill(digits.shape(), 1), Array::fill([4], 0));
    ///     ones.permute(|new, old| new + old, none, |i| (digits.get(i).lt(4), [digits.get(i)]))
    /// })?;
    /// assert_eq!(count_digits.cpu()?.run(&[3, 1, 9, 3])?, arr1(&[0, 1, 0, 2]));
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn permute<const M: usize, R: Into<Exp<T>>, To: Target<M>>(
        self,
        combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
        defaults: Array<T, M>,
        target: impl FnOnce([Exp<i64>; N]) -> To,
    ) -> Array<T, M> {
        let operation = Operation::here("permute");
        self.permute_as(operation, Some(binary(operation, combine)), defaults, target)
    }

    pub(crate) fn node(operation: Operation, op: Op, sources: Vec<NodeId>) -> Self {
        const { assert!(N <= 6, "an array has at most six axes") };
        graph::with(|recording| {
            let (kind, sizes_before) = (kind::<T>(), recording.graph.sizes.len());
            let node =
                Node { operation, op, kind, rank: N, sources, is_cheap: false, sizes_before };
            recording.graph.nodes.push(node);
            Array {
                handle: recording.handle(recording.graph.nodes.len() - 1),
                element: PhantomData,
            }
        })
    }

    pub(crate) fn id(self, user: Operation) -> NodeId {
        graph::with(|recording| recording.index(self.handle, user))
    }

    fn derive<U: Element, const M: usize>(self, operation: Operation, op: Op) -> Array<U, M> {
        Array::node(operation, op, vec![self.id(operation)])
    }

    /// Marks the array that has just been made as not worth storing.
    fn cheap(self) -> Self {
        graph::with(|recording| recording.graph.nodes.last_mut().expect("this").is_cheap = true);
        self
    }

    #[track_caller]
    fn generate_as<R: Into<Exp<T>>>(
        operation: Operation,
        shape: [Size; N],
        element: impl FnOnce([Exp<i64>; N]) -> R,
    ) -> Self {
        let shape = ids(operation, shape);
        let element = function::trace(operation, N, || element(index_params()).into());
        Array::node(operation, Op::Generate { shape, element }, Vec::new())
    }

    #[track_caller]
    fn map_as<U: Element, R: Into<Exp<U>>>(
        self,
        operation: Operation,
        f: impl FnOnce(Exp<T>) -> R,
    ) -> Array<U, N> {
        self.derive(operation, Op::Map(function::trace(operation, 1, || f(param("x")).into())))
    }

    #[track_caller]
    fn zip_as<U: Element, V: Element, R: Into<Exp<V>>>(
        self,
        operation: Operation,
        other: Array<U, N>,
        f: impl FnOnce(Exp<T>, Exp<U>) -> R,
    ) -> Array<V, N> {
        let op = Op::Map(binary(operation, f));
        Array::node(operation, op, vec![self.id(operation), other.id(operation)])
    }

    fn permute_as<const M: usize, To: Target<M>>(
        self,
        operation: Operation,
        combine: Option<Function>,
        defaults: Array<T, M>,
        target: impl FnOnce([Exp<i64>; N]) -> To,
    ) -> Array<T, M> {
        let target = index_function(operation, M + 1, |index| {
            let Destination { keep, index } = target(index).destination();
            index.into_iter().chain([keep.cast()]).collect()
        });
        let sources = vec![defaults.id(operation), self.id(operation)];
        let site = add_sites(operation, sources[0], M);
        Array::node(operation, Op::Permute { combine, target, site }, sources)
    }

    #[track_caller]
    fn scan_as<const M: usize, R: Into<Exp<T>>>(
        self,
        operation: Operation,
        seed: impl Into<Exp<T>>,
        combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
    ) -> (Self, Array<T, M>) {
        let scan: Self = self.derive(operation, Op::Scan(reduction(operation, seed, combine)));
        (scan, scan.derive(operation, Op::Total))
    }
}

impl<T: Element + Number, const N: usize> Array<T, N> {
    /// The sum of all the elements.
    #[track_caller]
    pub fn sum(self) -> Scalar<T> {
        self.fold(Exp::constant(0), |a, b| a + b)
    }
}

impl<T: Element> Scalar<T> {
    /// The array of the one element that `value` computes.
    #[track_caller]
    pub fn unit<R: Into<Exp<T>>>(value: impl FnOnce() -> R) -> Self {
        Self::generate_as(Operation::here("unit"), [], |[]| value())
    }

    /// In a scalar function, its element.
    #[track_caller]
    pub fn the(self) -> Exp<T> {
        self.get([0_i64; 0])
    }
}

/// A scalar can stand for its element, in a scalar function or as a seed.
impl<T: Element> From<Scalar<T>> for Exp<T> {
    #[track_caller]
    fn from(scalar: Scalar<T>) -> Exp<T> {
        scalar.the()
    }
}

impl<T: Element> Array<T, 1> {
    /// The elements for which `keep` holds, in order.
    #[track_caller]
    pub fn filter(self, keep: impl FnOnce(Exp<T>) -> Exp<bool>) -> Self {
        let operation = Operation::here("filter");
        let kept: Array<bool, 1> = self.map_as(operation, keep);
        let counts = kept.map_as(operation, |kept| kept.cast::<i64>()).cheap();
        let (places, count): (_, Scalar<i64>) = counts.scan_as(operation, 0, |a, b| a + b);
        let blank = T::decode(&vec![0; T::EXTENT.size()]).expect("every element has a zero");
        let defaults = Self::generate_as(operation, [count.into()], |_| blank);
        self.permute_as(operation, None, defaults, |i| (kept.get(i), [places.get(i)]))
    }
}

/// Defines the operations between an array and one with an axis more.
macro_rules! ranks {
    ($($lower:literal $higher:literal)*) => {$(
        impl<T: Element> Array<T, $lower> {
            /// Repeats the array `count` times along a new axis, which has the number `AXIS`.
            #[track_caller]
            pub fn replicate<const AXIS: usize>(self, count: impl Into<Size>) -> Array<T, $higher> {
                const { assert!(AXIS < $higher, "the result has no such axis") };
                let operation = Operation::here("replicate");
                let count = count.into().id(operation);
                self.derive(operation, Op::Replicate { axis: AXIS, count }).cheap()
            }
        }

        impl<T: Element> Array<T, $higher> {
            /// The elements that have `index` on the axis `AXIS`, without that axis.
            #[track_caller]
            pub fn slice<const AXIS: usize>(self, index: impl Into<Size>) -> Array<T, $lower> {
                const { assert!(AXIS < $higher, "the array has no such axis") };
                let operation = Operation::here("slice");
                let index = index.into().id(operation);
                self.derive(operation, Op::Slice { axis: AXIS, index }).cheap()
            }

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

            /// For each element, the fold of those before it in its row; and the fold of each row.
            #[track_caller]
            pub fn scan<R: Into<Exp<T>>>(
                self,
                seed: impl Into<Exp<T>>,
                combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
            ) -> (Self, Array<T, $lower>) {
                self.scan_as(Operation::here("scan"), seed, combine)
            }
        }
    )*};
}

ranks!(0 1  1 2  2 3  3 4  4 5  5 6);

fn sizes<const N: usize>(shape: [impl Into<Size>; N]) -> [Size; N] {
    shape.map(Into::into)
}

fn ids<const N: usize>(operation: Operation, shape: [Size; N]) -> Vec<SizeId> {
    shape.map(|size| size.id(operation)).to_vec()
}

fn index_params<const N: usize>() -> [Exp<i64>; N] {
    std::array::from_fn(|axis| param(["i", "j", "k", "l", "m", "n"][axis]))
}

/// Traces a function from an index to `count` numbers.
fn index_function<const N: usize>(
    operation: Operation,
    count: usize,
    f: impl FnOnce([Exp<i64>; N]) -> Vec<Exp<i64>>,
) -> Function {
    at_rank!(count, I => function::trace(operation, N, || I::join(&f(index_params()))))
}

#[track_caller]
fn constant<T: Element>(operation: Operation, value: impl Into<Exp<T>>) -> Function {
    function::trace(operation, 0, || value.into())
}

#[track_caller]
fn binary<A: Element, B: Element, C: Element, R: Into<Exp<C>>>(
    operation: Operation,
    f: impl FnOnce(Exp<A>, Exp<B>) -> R,
) -> Function {
    function::trace(operation, 2, || f(param("a"), param("b")).into())
}

#[track_caller]
fn reduction<T: Element, R: Into<Exp<T>>>(
    operation: Operation,
    seed: impl Into<Exp<T>>,
    combine: impl FnOnce(Exp<T>, Exp<T>) -> R,
) -> Reduction {
    Reduction { seed: constant(operation, seed), combine: binary(operation, combine) }
}
