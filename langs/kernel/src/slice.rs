//! Arrays in a device's four kinds of memory.

use std::marker::PhantomData;

use ilx::{Literal, Type};

use crate::trace::{self, Place, Root, emit};
use crate::ty::Declarer;
use crate::{Data, Exp, Integer, Primitive, Ty, Var};

/// Where a slice lives.
pub mod space {
    mod sealed {
        pub trait Sealed {
            const SPACE: ilx::Space;
        }
    }

    /// One of the four spaces.
    pub trait Space: sealed::Sealed + 'static {}

    /// A space that a kernel can write.
    pub trait Writable: Space {}

    /// A space that several work-items can write, and so has atomics.
    pub trait Shared: Writable {}

    macro_rules! spaces {
        ($($(#[$doc:meta])* $name:ident: $($class:ident)*;)*) => {$(
            $(#[$doc])*
            #[derive(Debug)]
            pub enum $name {}

            impl Space for $name {}

            impl sealed::Sealed for $name {
                const SPACE: ilx::Space = ilx::Space::$name;
            }

            $(impl $class for $name {})*
        )*};
    }

    spaces! {
        /// In a buffer that the host lends.
        Global: Writable Shared;
        /// With one work-group.
        Local: Writable Shared;
        /// With one work-item.
        Private: Writable;
        /// In the kernel's own text.
        Constant:;
    }
}

/// The type of an array of `T` in the space `S`: ILX's `buffer<T>`.
#[derive(Debug)]
pub struct Slice<T, S = space::Global>(PhantomData<(T, S)>);

/// A [`Buffer`](crate::Buffer), as a kernel sees it.
pub type Global<T> = Exp<Slice<T>>;
/// An array that a work-group shares, from [`local_slice`].
pub type Local<T> = Exp<Slice<T, space::Local>>;
/// An array of one work-item, from [`private_slice`].
pub type Private<T> = Exp<Slice<T, space::Private>>;
/// A table, from [`constant_slice`].
pub type Constant<T> = Exp<Slice<T, space::Constant>>;

impl<T: Data, S: space::Space> Ty for Slice<T, S> {
    fn declare(types: &mut Declarer) -> Type {
        let element = types.of::<T>();
        types.builder.buffer_type(S::SPACE, element)
    }
}

/// What can index a slice: an integer of any type, constant or not.
pub trait Index {
    /// The index as an `i64`.
    fn index(self) -> Exp<i64>;
}

impl<T: Integer> Index for Exp<T> {
    #[track_caller]
    fn index(self) -> Exp<i64> {
        self.cast()
    }
}

macro_rules! constant_indices {
    ($($rust:ty)*) => {$(
        impl Index for $rust {
            fn index(self) -> Exp<i64> {
                (self as i64).into()
            }
        }
    )*};
}

constant_indices!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

impl<T: Data, S: space::Space> Exp<Slice<T, S>> {
    /// How many elements it has.
    #[track_caller]
    pub fn len(self) -> Exp<i64> {
        emit([self.atom], |b, [slice]| b.length(slice))
    }

    /// `self[index]`. Like every use of an element, it traps if there is no such element.
    #[track_caller]
    pub fn get(self, index: impl Index) -> Exp<T> {
        emit([self.atom, index.index().atom], |b, [slice, index]| b.element(slice, index))
    }
}

impl<T: Data, S: space::Writable> Exp<Slice<T, S>> {
    /// `self[index] = value`
    #[track_caller]
    pub fn set(self, index: impl Index, value: impl Into<Exp<T>>) {
        self.at(index).set(value);
    }

    /// `&mut self[index]`. The index is checked when the reference is used.
    #[track_caller]
    pub fn at(self, index: impl Index) -> Var<T, S> {
        let root = Root::Element { slice: self.atom, index: index.index().atom };
        Var::new(trace::with(|trace| trace.add_place(Place { root, path: Vec::new() })))
    }
}

/// A new array that the work-group shares, with zero in every byte.
#[track_caller]
pub fn local_slice<T: Data>(len: u32) -> Local<T> {
    new_slice(len)
}

/// A new variable that the work-group shares, with zero in every byte.
#[track_caller]
pub fn local_var<T: Data>(name: &str) -> Var<T, space::Local> {
    local_slice(1).named(name).at(0)
}

/// A new array of this work-item's own, with zero in every byte.
#[track_caller]
pub fn private_slice<T: Data>(len: u32) -> Private<T> {
    new_slice(len)
}

/// A table of constants.
#[track_caller]
pub fn constant_slice<T: Primitive>(values: &[T]) -> Constant<T> {
    let values: Vec<Literal> = values.iter().map(|&value| value.into()).collect();
    emit([], |b, []| b.const_buffer(T::SCALAR, &values))
}

#[track_caller]
fn new_slice<T: Data, S: space::Space>(len: u32) -> Exp<Slice<T, S>> {
    let element = trace::with(|trace| trace.ty::<T>());
    emit([], |b, []| b.new_buffer(S::SPACE, element, len))
}
