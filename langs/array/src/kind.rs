//! Element types as values, so that the loops are written once and not for each `T`.

use std::any::TypeId;
use std::marker::PhantomData;
use std::rc::Rc;

use ilx::host::Value;
use ilx::{BinaryOp, FuncId, Scalar};
use ilx_kernel::{
    Dyn, Exp, Func, Slice, Ty, Var, if_else, lambda, local_slice, param, select, var,
};
use ilx_opencl::{Layout, RawBuffer};

use crate::memory::Memory;
use crate::{Element, Error, element};

pub type Kind = &'static dyn ElementType;

type Arm<'a> = &'a dyn Fn() -> Dyn;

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

/// Reads and writes an array inside a kernel.
#[derive(Clone)]
pub struct Table<V> {
    get: Rc<dyn Fn(Exp<i64>) -> V>,
    set: Rc<dyn Fn(Exp<i64>, V)>,
}

impl<V> Table<V> {
    pub fn new(get: impl Fn(Exp<i64>) -> V + 'static, set: impl Fn(Exp<i64>, V) + 'static) -> Self {
        Table { get: Rc::new(get), set: Rc::new(set) }
    }

    pub fn get(&self, index: Exp<i64>) -> V {
        (self.get)(index)
    }

    pub fn set(&self, index: Exp<i64>, value: V) {
        (self.set)(index, value);
    }
}

impl Table<Vec<Dyn>> {
    pub fn side_by_side(readers: Vec<Table<Dyn>>) -> Self {
        let writers = readers.clone();
        Table::new(
            move |i| readers.iter().map(|table| table.get(i)).collect(),
            move |i, row: Vec<Dyn>| writers.iter().zip(row).for_each(|(table, x)| table.set(i, x)),
        )
    }
}

/// Each method does for this type what the kernel language or [`Memory`] does under that name.
pub trait ElementType: Send + Sync {
    fn name(&self) -> &'static str;
    fn id(&self) -> TypeId;
    /// The bytes of an element in a buffer.
    fn size(&self) -> usize;
    fn layout(&self) -> Layout;

    fn buffer_param(&self, name: &str) -> Dyn;
    fn len(&self, buffer: Dyn) -> Exp<i64>;
    fn load(&self, buffer: Dyn, index: Exp<i64>) -> Dyn;
    fn store(&self, buffer: Dyn, index: Exp<i64>, value: Dyn);
    fn var(&self, name: &str, initial: Dyn) -> Variable;
    fn local(&self, name: &str, len: u32) -> Table<Dyn>;
    fn select(&self, condition: Exp<bool>, then: Dyn, otherwise: Dyn) -> Dyn;
    fn if_else(&self, condition: Exp<bool>, then: Arm, otherwise: Arm) -> Dyn;
    fn call(&self, function: FuncId, args: &[Dyn]) -> Dyn;
    /// A delayed array: the ILX pair of `shape` and a closure from an index to an element.
    fn delay(&self, name: &str, shape: &[Exp<i64>], element: &dyn Fn(&[Exp<i64>]) -> Dyn) -> Dyn;
    /// Applies the closure of a delayed array.
    fn element(&self, delayed: Dyn, index: &[Exp<i64>]) -> Dyn;
    fn scalars(&self, value: Dyn) -> Vec<Dyn>;
    /// # Safety
    ///
    /// As for [`Exp::from_scalars`].
    unsafe fn of_scalars(&self, scalars: &[Dyn]) -> Dyn;

    fn allocate(&self, len: usize, colour: Option<usize>) -> Result<Memory<'static>, Error>;
    fn to_values(&self, memory: &Memory) -> Vec<Value>;
    fn of_values(&self, values: &[Value]) -> Result<Memory<'static>, Error>;
    fn upload(&self, memory: &Memory, buffer: &RawBuffer) -> Result<(), Error>;
    fn download(&self, buffer: &RawBuffer) -> Result<Memory<'static>, Error>;
}

/// What is done one scalar at a time, to a type that holds no union.
impl dyn ElementType {
    pub fn scalar_types(&self) -> Option<Vec<Scalar>> {
        element::scalars(&self.layout())
    }

    fn types(&self) -> Vec<Scalar> {
        self.scalar_types().expect("it holds no union")
    }

    /// The bits of all its scalars.
    pub fn bits(&self) -> Option<u32> {
        Some(self.scalar_types()?.into_iter().map(element::bits).sum())
    }

    pub fn pack(&self, value: Dyn) -> Exp<u64> {
        element::pack(&self.types(), &self.scalars(value))
    }

    pub fn unpack(&self, word: Exp<u64>) -> Dyn {
        // SAFETY: each word has been packed from an element, or is a sum of ones without a `char`.
        unsafe { self.of_scalars(&element::unpack(&self.types(), word)) }
    }

    pub fn neutral(&self, operators: &[BinaryOp]) -> Dyn {
        let scalars = self.types().into_iter().zip(operators);
        let scalars: Vec<_> = scalars.map(|(ty, &op)| element::neutral(ty, op)).collect();
        // SAFETY: no plain operator gives a `char`, so this type holds none.
        unsafe { self.of_scalars(&scalars) }
    }

    /// A private array, with each scalar in an array of its own so that vectors can hold them.
    pub fn columns(&'static self, len: u32) -> Table<Dyn> {
        let columns = self.types().into_iter().map(|ty| element::column(ty, len));
        let reader = Table::side_by_side(columns.collect());
        let writer = reader.clone();
        // SAFETY: the columns hold zeros, or the scalars of whole elements.
        let get = move |i| unsafe { self.of_scalars(&reader.get(i)) };
        Table::new(get, move |i, x| writer.set(i, self.scalars(x)))
    }
}

/// Evaluates `$body` with `$Index` as the type of an index of rank `$rank`. Ranks share types, since
/// Rust compiles `$body` for each, and for each element type.
macro_rules! at_rank {
    ($rank:expr, $Index:ident => $body:expr) => {
        at_rank!($rank, $Index, $body;
            0..=1, i64; 2, (i64, i64); 3, (i64, i64, i64); 4..=7, (i64, i64, i64, i64, i64, i64, i64))
    };
    ($rank:expr, $Index:ident, $body:expr; $($n:pat, $ty:ty);*) => {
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

/// The types that hold an index as one value, with zeros after its coordinates.
pub trait Index: Ty + Sized {
    fn join(coordinates: &[Exp<i64>]) -> Exp<Self>;
    fn coordinates(index: Exp<Self>, rank: usize) -> Vec<Exp<i64>>;
}

impl Index for i64 {
    fn join(coordinates: &[Exp<i64>]) -> Exp<i64> {
        coordinates.first().copied().unwrap_or(0.into())
    }

    fn coordinates(index: Exp<i64>, rank: usize) -> Vec<Exp<i64>> {
        vec![index; rank]
    }
}

macro_rules! tuple_indices {
    ($($ty:ty: [$($axis:tt)*];)*) => {$(
        impl Index for $ty {
            fn join(coordinates: &[Exp<i64>]) -> Exp<Self> {
                ($(i64::join(coordinates.get($axis..).unwrap_or_default()),)*).into()
            }

            fn coordinates(index: Exp<Self>, rank: usize) -> Vec<Exp<i64>> {
                let fields = index.split();
                [$(fields.$axis),*][..rank].to_vec()
            }
        }
    )*};
}

tuple_indices! {
    (i64, i64): [0 1];
    (i64, i64, i64): [0 1 2];
    (i64, i64, i64, i64, i64, i64, i64): [0 1 2 3 4 5 6];
}

impl<T: Element> ElementType for PhantomData<T> {
    fn name(&self) -> &'static str {
        std::any::type_name::<T>()
    }

    fn id(&self) -> TypeId {
        TypeId::of::<T>()
    }

    fn size(&self) -> usize {
        T::EXTENT.size()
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

    fn select(&self, condition: Exp<bool>, then: Dyn, otherwise: Dyn) -> Dyn {
        select::<T>(condition, typed::<T>(then), typed::<T>(otherwise)).erase()
    }

    fn if_else(&self, condition: Exp<bool>, then: Arm, otherwise: Arm) -> Dyn {
        if_else::<T, _, _>(condition, || typed::<T>(then()), || typed::<T>(otherwise())).erase()
    }

    fn call(&self, function: FuncId, args: &[Dyn]) -> Dyn {
        ilx_kernel::call::<T>(function, args).erase()
    }

    fn delay(&self, name: &str, shape: &[Exp<i64>], element: &dyn Fn(&[Exp<i64>]) -> Dyn) -> Dyn {
        at_rank!(shape.len(), I => {
            let closure = lambda::<I, T, _>(|index| typed::<T>(element(&I::coordinates(index, shape.len()))));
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

    fn scalars(&self, value: Dyn) -> Vec<Dyn> {
        typed::<T>(value).scalars().expect("it holds no union")
    }

    unsafe fn of_scalars(&self, scalars: &[Dyn]) -> Dyn {
        // SAFETY: the caller's promise.
        unsafe { Exp::<T>::from_scalars(scalars) }.expect("they are its scalars").erase()
    }

    fn allocate(&self, len: usize, colour: Option<usize>) -> Result<Memory<'static>, Error> {
        Memory::allocate::<T>(len, colour)
    }

    fn to_values(&self, memory: &Memory) -> Vec<Value> {
        let layout = T::layout();
        let mut bytes = vec![0; self.size()];
        let value = |element: &T| {
            element.encode(&mut bytes);
            element::read(&layout, &bytes)
        };
        memory.elements::<T>().iter().map(value).collect()
    }

    fn of_values(&self, values: &[Value]) -> Result<Memory<'static>, Error> {
        let layout = T::layout();
        let mut bytes = vec![0; self.size()];
        let element = |value| {
            element::write(&layout, value, &mut bytes);
            T::decode(&bytes).expect("the module was verified")
        };
        Memory::from_vec(values.iter().map(element).collect())
    }

    fn upload(&self, memory: &Memory, buffer: &RawBuffer) -> Result<(), Error> {
        Ok(buffer.clone().typed::<T>()?.write(0, &memory.elements::<T>())?)
    }

    fn download(&self, buffer: &RawBuffer) -> Result<Memory<'static>, Error> {
        Memory::from_vec(buffer.clone().typed::<T>()?.to_vec()?)
    }
}
