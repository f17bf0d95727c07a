//! Element types as values, so that the loops are written once and not for each `T`.

use std::marker::PhantomData;

use ilx::host::Value;
use ilx::{BinaryOp, FuncId};
use ilx_kernel::{Dyn, Exp, Func, Slice, Ty, Var, lambda, local_slice, param, select, var};
use ilx_opencl::{Layout, RawBuffer};

use crate::element::Table;
use crate::memory::Memory;
use crate::{Element, Error};

pub type Kind = &'static dyn ElementType;

pub fn kind<T: Element>() -> Kind {
    &PhantomData::<T>
}

/// Recovers a type that the public API has checked already.
pub fn typed<T: Ty>(value: Dyn) -> Exp<T> {
    value.typed().expect("Rust has checked the types of a program")
}

/// A [`Var`](ilx_kernel::Var) of any element type.
pub type Variable = Box<dyn Assignable>;

pub trait Assignable {
    fn get(&self) -> Dyn;
    fn set(&self, value: Dyn);
}

impl<T: Ty> Assignable for Var<T> {
    fn get(&self) -> Dyn {
        Var::get(*self).erase()
    }

    fn set(&self, value: Dyn) {
        Var::set(*self, typed::<T>(value));
    }
}

/// Each method does for this type what the kernel language or [`Memory`] does under that name.
pub trait ElementType: Send + Sync {
    fn name(&self) -> &'static str;
    fn bits(&self) -> u32;
    fn is_float(&self) -> bool;
    fn layout(&self) -> Layout;

    fn buffer_param(&self, name: &str) -> Dyn;
    fn len(&self, buffer: Dyn) -> Exp<i64>;
    fn load(&self, buffer: Dyn, index: Exp<i64>) -> Dyn;
    fn store(&self, buffer: Dyn, index: Exp<i64>, value: Dyn);
    fn var(&self, name: &str, initial: Dyn) -> Variable;
    fn local(&self, name: &str, len: u32) -> Table<Dyn>;
    fn columns(&self, len: u32) -> Table<Dyn>;
    fn select(&self, condition: Exp<bool>, then: Dyn, otherwise: Dyn) -> Dyn;
    fn call(&self, function: FuncId, args: &[Dyn]) -> Dyn;
    /// A delayed array: the ILX pair of `shape` and a closure from an index to an element.
    fn delay(&self, name: &str, shape: &[Exp<i64>], element: &dyn Fn(&[Exp<i64>]) -> Dyn) -> Dyn;
    /// Applies the closure of a delayed array.
    fn element(&self, delayed: Dyn, index: &[Exp<i64>]) -> Dyn;
    fn pack(&self, value: Dyn) -> Exp<u64>;
    fn unpack(&self, word: Exp<u64>) -> Dyn;
    fn neutral(&self, operators: &[BinaryOp]) -> Dyn;

    fn allocate(&self, len: usize) -> Result<Memory<'static>, Error>;
    fn to_values(&self, memory: &Memory) -> Vec<Value>;
    fn of_values(&self, values: &[Value]) -> Result<Memory<'static>, Error>;
    fn upload(&self, memory: &Memory, buffer: &RawBuffer) -> Result<(), Error>;
    fn download(&self, buffer: &RawBuffer) -> Result<Memory<'static>, Error>;
}

/// Evaluates `$body` with `$Index` as the type of an index of rank `$rank`.
macro_rules! at_rank {
    ($rank:expr, $Index:ident => $body:expr) => {
        at_rank!($rank, $Index, $body;
            0 () 1 i64 2 (i64, i64) 3 (i64, i64, i64) 4 (i64, i64, i64, i64)
            5 (i64, i64, i64, i64, i64) 6 (i64, i64, i64, i64, i64, i64)
            7 (i64, i64, i64, i64, i64, i64, i64))
    };
    ($rank:expr, $Index:ident, $body:expr; $($n:literal $ty:tt)*) => {
        match $rank {
            $($n => {
                type $Index = $ty;
                $body
            })*
            _ => unreachable!("an array has at most six axes"),
        }
    };
}
pub(crate) use at_rank;

/// The types that hold an index as one value.
pub trait Index: Ty + Sized {
    fn join(coordinates: &[Exp<i64>]) -> Exp<Self>;
    fn coordinates(index: Exp<Self>) -> Vec<Exp<i64>>;
}

impl Index for () {
    fn join(_: &[Exp<i64>]) -> Exp<()> {
        ().into()
    }

    fn coordinates(_: Exp<()>) -> Vec<Exp<i64>> {
        Vec::new()
    }
}

impl Index for i64 {
    fn join(coordinates: &[Exp<i64>]) -> Exp<i64> {
        coordinates[0]
    }

    fn coordinates(index: Exp<i64>) -> Vec<Exp<i64>> {
        vec![index]
    }
}

macro_rules! tuple_indices {
    ($($ty:ty: [$($axis:tt)*];)*) => {$(
        impl Index for $ty {
            fn join(coordinates: &[Exp<i64>]) -> Exp<Self> {
                ($(coordinates[$axis],)*).into()
            }

            fn coordinates(index: Exp<Self>) -> Vec<Exp<i64>> {
                let fields = index.split();
                vec![$(fields.$axis),*]
            }
        }
    )*};
}

tuple_indices! {
    (i64, i64): [0 1];
    (i64, i64, i64): [0 1 2];
    (i64, i64, i64, i64): [0 1 2 3];
    (i64, i64, i64, i64, i64): [0 1 2 3 4];
    (i64, i64, i64, i64, i64, i64): [0 1 2 3 4 5];
    (i64, i64, i64, i64, i64, i64, i64): [0 1 2 3 4 5 6];
}

impl<T: Element> ElementType for PhantomData<T> {
    fn name(&self) -> &'static str {
        std::any::type_name::<T>()
    }

    fn bits(&self) -> u32 {
        T::BITS
    }

    fn is_float(&self) -> bool {
        matches!(T::layout(), Layout::Scalar(scalar) if scalar.is_float())
    }

    fn layout(&self) -> Layout {
        T::layout()
    }

    fn buffer_param(&self, name: &str) -> Dyn {
        param::<Slice<T>>(name).erase()
    }

    fn len(&self, buffer: Dyn) -> Exp<i64> {
        typed::<Slice<T>>(buffer).len()
    }

    fn load(&self, buffer: Dyn, index: Exp<i64>) -> Dyn {
        typed::<Slice<T>>(buffer).get(index).erase()
    }

    fn store(&self, buffer: Dyn, index: Exp<i64>, value: Dyn) {
        typed::<Slice<T>>(buffer).set(index, typed::<T>(value));
    }

    fn var(&self, name: &str, initial: Dyn) -> Variable {
        Box::new(var::<T>(name, typed::<T>(initial)))
    }

    fn local(&self, name: &str, len: u32) -> Table<Dyn> {
        let slice = local_slice::<T>(len).named(name);
        Table::new(move |i| slice.get(i).erase(), move |i, x| slice.set(i, typed::<T>(x)))
    }

    fn columns(&self, len: u32) -> Table<Dyn> {
        let reader = T::columns(len);
        let writer = reader.clone();
        Table::new(move |i| reader.get(i).erase(), move |i, x| writer.set(i, typed(x)))
    }

    fn select(&self, condition: Exp<bool>, then: Dyn, otherwise: Dyn) -> Dyn {
        select::<T>(condition, typed::<T>(then), typed::<T>(otherwise)).erase()
    }

    fn call(&self, function: FuncId, args: &[Dyn]) -> Dyn {
        ilx_kernel::call::<T>(function, args).erase()
    }

    fn delay(&self, name: &str, shape: &[Exp<i64>], element: &dyn Fn(&[Exp<i64>]) -> Dyn) -> Dyn {
        at_rank!(shape.len(), I => {
            let closure = lambda::<I, T, _>(|index| typed::<T>(element(&I::coordinates(index))));
            let delayed: Exp<(I, Func<I, T>)> = (I::join(shape), closure.named(name)).into();
            delayed.named(name).erase()
        })
    }

    fn element(&self, delayed: Dyn, index: &[Exp<i64>]) -> Dyn {
        at_rank!(index.len(), I => {
            let (_shape, closure) = typed::<(I, Func<I, T>)>(delayed).split();
            closure.call(I::join(index)).erase()
        })
    }

    fn pack(&self, value: Dyn) -> Exp<u64> {
        T::pack(typed(value))
    }

    fn unpack(&self, word: Exp<u64>) -> Dyn {
        T::unpack(word).erase()
    }

    fn neutral(&self, operators: &[BinaryOp]) -> Dyn {
        T::neutral(&mut operators.iter()).erase()
    }

    fn allocate(&self, len: usize) -> Result<Memory<'static>, Error> {
        Memory::allocate::<T>(len)
    }

    fn to_values(&self, memory: &Memory) -> Vec<Value> {
        memory.elements::<T>().iter().map(|element| element.to_value()).collect()
    }

    fn of_values(&self, values: &[Value]) -> Result<Memory<'static>, Error> {
        let element = |value| T::from_value(value).expect("the module was verified");
        Memory::from_vec(values.iter().map(element).collect())
    }

    fn upload(&self, memory: &Memory, buffer: &RawBuffer) -> Result<(), Error> {
        Ok(buffer.clone().typed::<T>()?.write(0, &memory.elements::<T>())?)
    }

    fn download(&self, buffer: &RawBuffer) -> Result<Memory<'static>, Error> {
        Memory::from_vec(buffer.clone().typed::<T>()?.to_vec()?)
    }
}
