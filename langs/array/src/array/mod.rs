//! The operations on arrays.

mod folds;
mod moves;
mod random;
mod views;
mod zips;

use std::fmt;
use std::marker::PhantomData;

use ilx_kernel::{Exp, Slice, param, trap};

pub use self::moves::Target;
pub use self::random::{Random, random};
pub use self::zips::Operand;
use crate::function::{self, Capture, Function, add_sites, capture, check_index, offset_of};
use crate::graph::{self, Handle, Node, NodeId, Op, Outside, Shapes, SizeId};
use crate::kind::{Index, at_rank, kind};
use crate::{Element, Error, Operation, Size};

/// An array of `T` with `N` axes, from 0 to 6, that a [`Program`](crate::Program) will compute.
///
/// It is a handle, so Rust's `let` shares it: however often it is used, its elements are computed
/// once. Elements are in row-major order. An element that nothing needs may never be computed, and
/// then its errors are not reported.
///
/// Arithmetic and logical operators work element by element, with any [`Operand`] on their right.
///
/// # Panics
///
/// Operations panic outside [`Program::new`](crate::Program::new).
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
        let operation = Operation::here("fill");
        let shape = ids(operation, &sizes(shape));
        let element = constant::<T>(operation, value);
        Array::node(operation, Op::Generate { shape, element }, Vec::new()).cheap()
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
        self.get_as(Operation::here("get"), index.map(Into::into))
    }

    #[track_caller]
    fn get_as(self, operation: Operation, index: [Exp<i64>; N]) -> Exp<T> {
        let array = self.id(operation);
        if !function::is_open(operation) {
            return trap();
        } else if N == 0 {
            return capture(Capture::The(array));
        }
        function::note_read(&index);
        let elements = capture::<Slice<T>>(Capture::Elements(array));
        operation.blamed(|| {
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

    pub(crate) fn node(operation: Operation, op: Op, sources: Vec<NodeId>) -> Self {
        const { assert!(N <= 6, "an array has at most six axes") };
        const { assert!(T::EXTENT.size() > 0, "an element takes some room") };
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
        let shape = ids(operation, &shape);
        let element = function::trace(operation, N, || element(index_params()).into());
        Array::node(operation, Op::Generate { shape, element }, Vec::new())
    }

    #[track_caller]
    fn map_as<U: Element, R: Into<Exp<U>>>(
        self,
        operation: Operation,
        f: impl FnOnce(Exp<T>) -> R,
    ) -> Array<U, N> {
        let f = function::trace(operation, 1, || f(param("x")).into());
        self.derive(operation, Op::Map(f, Shapes::Equal))
    }
}

impl Array<i64, 1> {
    /// The numbers from 0 up to but not including `count`.
    #[track_caller]
    pub fn iota(count: impl Into<Size>) -> Self {
        Self::generate_as(Operation::here("iota"), [count.into()], |[i]| i).cheap()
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
        self.get_as(Operation::here("the"), [])
    }
}

/// A scalar can stand for its element, in a scalar function or as a seed.
impl<T: Element> From<Scalar<T>> for Exp<T> {
    #[track_caller]
    fn from(scalar: Scalar<T>) -> Exp<T> {
        scalar.the()
    }
}

fn sizes<const N: usize>(shape: [impl Into<Size>; N]) -> [Size; N] {
    shape.map(Into::into)
}

fn ids(operation: Operation, shape: &[Size]) -> Vec<SizeId> {
    shape.iter().map(|size| size.id(operation)).collect()
}

fn index_params<const N: usize>() -> [Exp<i64>; N] {
    let index = std::array::from_fn(|axis| param(["i", "j", "k", "l", "m", "n"][axis]));
    function::note_index(&index);
    index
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
