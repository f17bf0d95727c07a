//! Arrays that stay on a device between runs.

use std::fmt;
use std::marker::PhantomData;

use ilx_kernel::Device;
use ilx_opencl::RawBuffer;
use ndarray::{Dim, Dimension};

use super::queue::Buffer;
use crate::exchange::{Given, shaped};
use crate::kind::kind;
use crate::run::{Shaped, check_shape};
use crate::{Array, Element, Error, Input, Operation};

/// An array on an OpenCL device. Clones share its memory, which no program writes.
#[derive(Clone)]
pub struct DeviceArray<T, const N: usize> {
    shape: Vec<i64>,
    elements: Buffer,
    element: PhantomData<T>,
}

impl<T: Element, const N: usize> DeviceArray<T, N> {
    /// Copies `array` to `device`.
    pub fn new(device: &Device, array: impl Input<Array<T, N>>) -> Result<Self, Error> {
        let mut given = Vec::new();
        array.lend(&mut given)?;
        let Shaped { shape, elements } = given.pop().expect("one array");
        let memory = elements.into_host(kind::<T>())?;
        let buffer = RawBuffer::zeroed(device, T::layout(), memory.len())?;
        kind::<T>().upload(&memory, &buffer)?;
        Ok(DeviceArray::from_parts(Shaped { shape, elements: buffer }))
    }

    /// The elements of a kernel's buffer, under a shape of the same size. Nothing is copied, so
    /// it sees what kernels write there later.
    #[track_caller]
    pub fn from_buffer(buffer: &ilx_kernel::Buffer<T>, shape: [usize; N]) -> Result<Self, Error> {
        let operation = Operation::here("from_buffer");
        let to = Vec::from_iter(shape.map(|extent| i64::try_from(extent).unwrap_or(i64::MAX)));
        let from = vec![buffer.len() as i64];
        check_shape(operation, &to)?;
        if to.iter().product::<i64>() != from[0] {
            return Err(Error::ShapeMismatch { operation, from, to });
        }
        Ok(DeviceArray::from_parts(Shaped { shape: to, elements: buffer.raw().clone() }))
    }

    /// Its elements, in row-major order, for a kernel. Nothing is copied, so what a kernel writes
    /// there shows in this array and its clones.
    pub fn to_buffer(&self) -> ilx_kernel::Buffer<T> {
        self.elements.clone().typed().expect("it holds `T`s")
    }

    /// The extent of each axis.
    pub fn shape(&self) -> [usize; N] {
        std::array::from_fn(|axis| self.shape[axis] as usize)
    }

    /// Copies it to the host.
    pub fn to_host(&self) -> Result<ndarray::Array<T, Dim<[usize; N]>>, Error>
    where
        Dim<[usize; N]>: Dimension,
    {
        Ok(shaped(&self.shape, kind::<T>().download(&self.elements)?.into_vec()))
    }

    pub(crate) fn from_parts(Shaped { shape, elements }: Shaped<Buffer>) -> Self {
        DeviceArray { shape, elements, element: PhantomData }
    }

    pub(crate) fn given<'a>(&self) -> Shaped<Given<'a>> {
        Shaped { shape: self.shape.clone(), elements: Given::Device(self.elements.clone()) }
    }
}

impl<T, const N: usize> fmt::Debug for DeviceArray<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?}", self.shape, self.elements)
    }
}
