//! Lending Rust's memory to the guest as a buffer, for one call.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use ilx::host::{RunError, Value, ValueType};
use ilx::{Scalar, Space};

use super::writer::Writer;
use super::{GuestType, Result, ToGuest};
use crate::image::{Kind, Type};
use crate::vm::memory::write;
use crate::vm::object::{LENGTH, MEMORY};

/// An argument of a [`DynamicFunction`](super::DynamicFunction): a [`Value`], or a slice to lend.
///
/// | slice | fits |
/// |---|---|
/// | `&[T]` | `buffer.constant<T>`, which the guest cannot write |
/// | `&mut [T]` | `buffer<T>` |
/// | `&[AtomicU32]` and the like | `buffer<T>` of that integer, or of any number as wide; threads can share it |
///
/// Typed calls take the same slices. When the call ends, in any way, the buffer's length becomes 0,
/// so a guest that kept it can only trap. A slice that is not an argument of a call, such as an
/// import's result, has no call to be lent for, and is an error.
#[derive(Debug)]
pub struct Arg<'a>(Source<'a>);

#[derive(Debug)]
enum Source<'a> {
    Value(Cow<'a, Value>),
    Loan(Loan<'a>),
}

#[derive(Debug)]
struct Loan<'a> {
    memory: *const u8,
    length: usize,
    access: Access,
    borrow: PhantomData<&'a mut [u8]>,
}

#[derive(Clone, Copy, Debug)]
enum Access {
    Read(Scalar),
    Write(Scalar),
    /// Any bits of this scalar's width may be read and written.
    Atomic(Scalar),
    Unchecked,
}

impl<'a> Arg<'a> {
    /// Lends `length` elements at `memory` as whatever `buffer<T>` or `buffer.constant<T>` the
    /// parameter is. This is for elements that are structs or unions, and for threads that share
    /// memory and write different parts of it.
    ///
    /// # Safety
    /// For `'a`, `memory` holds that many valid values of `T`, laid out and aligned as [`ilx::flat`]
    /// says. The guest may read them all, and write them unless the buffer is constant. Nothing
    /// else writes an element that the guest uses, or reads one that it writes, other than
    /// atomically.
    pub unsafe fn from_raw_parts(memory: *mut u8, length: usize) -> Arg<'a> {
        Arg::loan(memory, length, Access::Unchecked)
    }

    fn loan(memory: *const u8, length: usize, access: Access) -> Arg<'a> {
        Arg(Source::Loan(Loan { memory, length, access, borrow: PhantomData }))
    }

    #[inline]
    pub(super) fn write(self, writer: &mut Writer, ty: Type) -> Result<()> {
        match &self.0 {
            Source::Value(value) => writer.value(ty, value),
            Source::Loan(loan) => loan.write(writer, ty),
        }
    }
}

impl Loan<'_> {
    fn write(&self, writer: &mut Writer, ty: Type) -> Result<()> {
        let header = match writer.store.layout(ty)?.kind {
            Kind::Buffer { space: space @ (Space::Global | Space::Constant), element, lent }
                if self.access.allows(space, element.as_scalar()) =>
            {
                lent
            }
            _ => return Err(writer.misfit(ty, &self.access.describe())),
        };
        if !writer.may_lend {
            return Err(RunError::Mismatch(
                "a slice can only be lent as an argument of a call".into(),
            ));
        }
        let buffer = writer.allocate(header, 0)?;
        writer.loans.push(writer.store.machine().roots().insert(buffer));
        // SAFETY: a lent buffer has these two words. The writer empties it before the borrow ends.
        unsafe {
            write(buffer + LENGTH, self.length);
            write(buffer + MEMORY, self.memory as usize);
        }
        writer.reference(buffer);
        Ok(())
    }
}

impl Access {
    fn allows(self, space: Space, element: Option<Scalar>) -> bool {
        match self {
            Access::Read(own) => space == Space::Constant && element == Some(own),
            Access::Write(own) => element == Some(own),
            Access::Atomic(own) => {
                space == Space::Global
                    && element.is_some_and(|element| element.size() == own.size())
            }
            Access::Unchecked => true,
        }
    }

    fn describe(self) -> String {
        match self {
            Access::Read(own) => format!("a read-only slice of {}", own.name()),
            Access::Write(own) => format!("a slice of {}", own.name()),
            Access::Atomic(own) => format!("a slice of atomic {}", own.name()),
            Access::Unchecked => "a buffer".into(),
        }
    }
}

impl From<Value> for Arg<'_> {
    #[inline]
    fn from(value: Value) -> Self {
        Arg(Source::Value(Cow::Owned(value)))
    }
}

impl<'a> From<&'a Value> for Arg<'a> {
    #[inline]
    fn from(value: &'a Value) -> Arg<'a> {
        Arg(Source::Value(Cow::Borrowed(value)))
    }
}

/// `bool` or a number: what a lent slice can hold.
pub trait Element: sealed::Scalar {}

mod sealed {
    pub trait Scalar {
        const SCALAR: ilx::Scalar;
    }
}

macro_rules! elements {
    ($($rust:ident $scalar:ident)*) => {$(
        impl Element for $rust {}

        impl sealed::Scalar for $rust {
            const SCALAR: Scalar = Scalar::$scalar;
        }
    )*};
}

elements!(bool Bool i8 I8 i16 I16 i32 I32 i64 I64 u8 U8 u16 U16 u32 U32 u64 U64 f32 F32 f64 F64);

macro_rules! slices {
    ($(impl<$a:lifetime $(, $T:ident)?> $slice:ty: $pointer:ident, $space:ident, $access:ident($scalar:expr);)*) => {$(
        impl<$a $(, $T: Element)?> From<$slice> for Arg<$a> {
            fn from(slice: $slice) -> Arg<$a> {
                Arg::loan(slice.$pointer().cast(), slice.len(), Access::$access($scalar))
            }
        }

        impl<$a $(, $T: Element)?> GuestType for $slice {
            fn value_type() -> ValueType {
                ValueType::Buffer(Space::$space, Box::new(ValueType::Scalar($scalar)))
            }
        }

        impl<$a $(, $T: Element)?> ToGuest for $slice {
            fn write(self, writer: &mut Writer, ty: Type) -> Result<()> {
                Arg::from(self).write(writer, ty)
            }
        }
    )*};
}

slices! {
    impl<'a, T> &'a [T]: as_ptr, Constant, Read(T::SCALAR);
    impl<'a, T> &'a mut [T]: as_mut_ptr, Global, Write(T::SCALAR);
    impl<'a> &'a [AtomicI32]: as_ptr, Global, Atomic(Scalar::I32);
    impl<'a> &'a [AtomicU32]: as_ptr, Global, Atomic(Scalar::U32);
    impl<'a> &'a [AtomicI64]: as_ptr, Global, Atomic(Scalar::I64);
    impl<'a> &'a [AtomicU64]: as_ptr, Global, Atomic(Scalar::U64);
}
