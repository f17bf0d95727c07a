//! The arrays that go into a run and come out of it.

use std::sync::Arc;

use ilx_opencl::RawBuffer;
use ndarray::{ArrayBase, ArrayView, Data, Dim, Dimension};

use crate::graph::{NodeId, Op};
use crate::kind::Kind;
use crate::memory::Memory;
use crate::run::Shaped;
use crate::{Array, DeviceArray, Element, Error, Operation, Scalar};

/// What a program takes or gives: an [`Array`], `()`, or a tuple of these.
pub trait Arrays: Copy {
    /// The same on the host, with an `ndarray` array for each [`Array`].
    type Host;
    /// The same on a device, with a [`DeviceArray`] for each [`Array`].
    type Device;

    #[doc(hidden)]
    fn declare(operation: Operation, op: fn() -> Op) -> Self;
    #[doc(hidden)]
    fn list(self, operation: Operation, nodes: &mut Vec<NodeId>);
    #[doc(hidden)]
    fn on_host(results: &mut dyn Iterator<Item = Shaped<Arc<Memory>>>) -> Self::Host;
    #[doc(hidden)]
    fn on_device(results: &mut dyn Iterator<Item = Shaped<RawBuffer>>) -> Self::Device;
    #[doc(hidden)]
    fn download(results: &Self::Device) -> Result<Self::Host, Error>;
}

/// What a run accepts for the parameter `A`.
///
/// | parameter | argument |
/// |---|---|
/// | `Array<T, N>` | an `ndarray` view, or a reference to an `ndarray` array or [`DeviceArray`] |
/// | `Array<T, 1>` | also `&[T]`, `&[T; LEN]` or `&Vec<T>` |
/// | `Scalar<T>` | also a `T` |
/// | a tuple | a tuple of arguments |
///
/// The CPU reads a contiguous, row-major array in place, unless its elements hold an enum or
/// have fields that Rust has reordered. Each back end copies an array that is in the other's memory.
pub trait Input<A> {
    #[doc(hidden)]
    fn lend<'a>(&'a self, inputs: &mut Vec<Shaped<Given<'a>>>) -> Result<(), Error>;
}

pub enum Given<'a> {
    Host(Memory<'a>),
    Device(RawBuffer),
}

impl<'a> Given<'a> {
    pub fn into_host(self, kind: Kind) -> Result<Memory<'a>, Error> {
        match self {
            Given::Host(memory) => Ok(memory),
            Given::Device(buffer) => kind.download(&buffer),
        }
    }
}

impl<T: Element, const N: usize> Arrays for Array<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    type Host = ndarray::Array<T, Dim<[usize; N]>>;
    type Device = DeviceArray<T, N>;

    fn declare(operation: Operation, op: fn() -> Op) -> Self {
        Array::node(operation, op(), Vec::new())
    }

    fn list(self, operation: Operation, nodes: &mut Vec<NodeId>) {
        nodes.push(self.id(operation));
    }

    fn on_host(results: &mut dyn Iterator<Item = Shaped<Arc<Memory>>>) -> Self::Host {
        let Shaped { shape, elements } = results.next().expect("a result for each array");
        let copy = |shared: Arc<Memory>| shared.elements().into_owned();
        shaped(&shape, Arc::try_unwrap(elements).map_or_else(copy, Memory::into_vec))
    }

    fn on_device(results: &mut dyn Iterator<Item = Shaped<RawBuffer>>) -> Self::Device {
        DeviceArray::from_parts(results.next().expect("a result for each array"))
    }

    fn download(results: &Self::Device) -> Result<Self::Host, Error> {
        results.to_host()
    }
}

pub fn shaped<T, D: Dimension>(shape: &[i64], elements: Vec<T>) -> ndarray::Array<T, D> {
    let mut dimension = D::zeros(shape.len());
    shape.iter().enumerate().for_each(|(axis, &extent)| dimension[axis] = extent as usize);
    ndarray::Array::from_shape_vec(dimension, elements).expect("the shape was checked")
}

fn on_host<'a>(shape: &[usize], memory: Memory<'a>) -> Shaped<Given<'a>> {
    Shaped {
        shape: shape.iter().map(|&extent| extent as i64).collect(),
        elements: Given::Host(memory),
    }
}

fn of_ndarray<'a, T: Element, D: Dimension>(
    view: ArrayView<'a, T, D>,
) -> Result<Shaped<Given<'a>>, Error> {
    let memory = match view.to_slice() {
        Some(elements) => Memory::borrow(elements)?,
        None => {
            // A broadcast view can be far larger than any memory.
            let (mut elements, len) = (Vec::new(), view.len());
            let element = std::any::type_name::<T>();
            elements.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { len, element })?;
            view.iter().for_each(|&element| elements.push(element));
            Memory::from_vec(elements)?
        }
    };
    Ok(on_host(view.shape(), memory))
}

/// Implements [`Input`] from a way to describe `$this`.
macro_rules! inputs {
    ($([$($generics:tt)*] $given:ty => $param:ty $(where $bounded:ty: $bound:path)?, |$this:ident| $lent:expr;)*) => {$(
        impl<T: Element, $($generics)*> Input<$param> for $given $(where $bounded: $bound)? {
            fn lend<'a>(&'a self, inputs: &mut Vec<Shaped<Given<'a>>>) -> Result<(), Error> {
                let $this = self;
                inputs.push($lent);
                Ok(())
            }
        }
    )*};
}

inputs! {
    [S: Data<Elem = T>, const N: usize] &ArrayBase<S, Dim<[usize; N]>, T> => Array<T, N>
        where Dim<[usize; N]>: Dimension, |array| of_ndarray(array.view())?;
    [const N: usize] ArrayView<'_, T, Dim<[usize; N]>> => Array<T, N>
        where Dim<[usize; N]>: Dimension, |view| of_ndarray(view.view())?;
    [const N: usize] &DeviceArray<T, N> => Array<T, N>, |array| array.given();
    [] &[T] => Array<T, 1>, |slice| on_host(&[slice.len()], Memory::borrow(slice)?);
    [] &Vec<T> => Array<T, 1>, |vec| on_host(&[vec.len()], Memory::borrow(vec)?);
    [const LEN: usize] &[T; LEN] => Array<T, 1>, |array| on_host(&[LEN], Memory::borrow(*array)?);
    [] T => Scalar<T>, |value| on_host(&[], Memory::borrow(std::slice::from_ref(value))?);
}

macro_rules! tuples {
    ($(($($index:tt $A:ident $Given:ident),*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple has no fields")]
        impl<$($A: Arrays),*> Arrays for ($($A,)*) {
            type Host = ($($A::Host,)*);
            type Device = ($($A::Device,)*);

            fn declare(operation: Operation, op: fn() -> Op) -> Self {
                ($($A::declare(operation, op),)*)
            }

            fn list(self, operation: Operation, nodes: &mut Vec<NodeId>) {
                $(self.$index.list(operation, nodes);)*
            }

            fn on_host(results: &mut dyn Iterator<Item = Shaped<Arc<Memory>>>) -> Self::Host {
                ($($A::on_host(results),)*)
            }

            fn on_device(results: &mut dyn Iterator<Item = Shaped<RawBuffer>>) -> Self::Device {
                ($($A::on_device(results),)*)
            }

            fn download(results: &Self::Device) -> Result<Self::Host, Error> {
                Ok(($($A::download(&results.$index)?,)*))
            }
        }

        #[allow(unused_variables, reason = "the empty tuple has no fields")]
        impl<$($A, $Given: Input<$A>),*> Input<($($A,)*)> for ($($Given,)*) {
            fn lend<'a>(&'a self, inputs: &mut Vec<Shaped<Given<'a>>>) -> Result<(), Error> {
                $(self.$index.lend(inputs)?;)*
                Ok(())
            }
        }
    )*};
}

tuples! {
    ()
    (0 A S, 1 B T)
    (0 A S, 1 B T, 2 C U)
    (0 A S, 1 B T, 2 C U, 3 D V)
    (0 A S, 1 B T, 2 C U, 3 D V, 4 E W)
    (0 A S, 1 B T, 2 C U, 3 D V, 4 E W, 5 F X)
}
