//! Lending Rust's memory to the guest as a buffer, for one call.

use std::borrow::Cow;
use std::marker::PhantomData;

use ilx::host::wire::{self, Access};
use ilx::host::{Element, RunError, Value};
use ilx::{Scalar, Space};

use super::Result;
use super::writer::Writer;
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
    /// Unless the lender has vouched for any.
    access: Option<Access>,
    borrow: PhantomData<&'a mut [u8]>,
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
        Arg::loan(memory, length, None)
    }

    fn loan(memory: *const u8, length: usize, access: Option<Access>) -> Arg<'a> {
        Arg(Source::Loan(Loan { memory, length, access, borrow: PhantomData }))
    }

    #[inline]
    pub(super) fn write<'w>(self, writer: &mut Writer<'w>, ty: Type) -> Result<()>
    where
        'a: 'w,
    {
        match &self.0 {
            Source::Value(value) => writer.value(ty, value),
            Source::Loan(loan) => loan.write(writer, ty),
        }
    }
}

impl Loan<'_> {
    fn write(&self, writer: &mut Writer, ty: Type) -> Result<()> {
        let header = match writer.machine.layout(ty)?.kind {
            Kind::Buffer { space: space @ (Space::Global | Space::Constant), element, lent }
                if self.allows(space, element.as_scalar()) =>
            {
                lent
            }
            _ => return Err(writer.misfit(ty, &self.describe())),
        };
        if !writer.may_lend {
            return Err(RunError::Mismatch(
                "a slice can only be lent as an argument of a call that is not async".into(),
            ));
        }
        let buffer = writer.allocate(header, 0)?;
        writer.loans.push(writer.machine.roots().insert(buffer));
        // SAFETY: a lent buffer has these two words. The writer empties it before the borrow ends.
        unsafe {
            write(buffer + LENGTH, self.length);
            write(buffer + MEMORY, self.memory as usize);
        }
        writer.reference(buffer);
        Ok(())
    }

    fn allows(&self, space: Space, element: Option<Scalar>) -> bool {
        let Some(access) = self.access else { return true };
        match access {
            Access::Read(own) => space == Space::Constant && element == Some(own),
            Access::Write(own) => element == Some(own),
            Access::Atomic(own) => {
                space == Space::Global
                    && element.is_some_and(|element| element.size() == own.size())
            }
        }
    }

    fn describe(&self) -> String {
        let Some(access) = self.access else { return "a buffer".into() };
        match access {
            Access::Read(own) => format!("a read-only slice of {}", own.name()),
            Access::Write(own) => format!("a slice of {}", own.name()),
            Access::Atomic(own) => format!("a slice of atomic {}", own.name()),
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

impl<'a> Arg<'a> {
    pub(super) fn lent(slice: impl Into<wire::Loan<'a>>) -> Arg<'a> {
        let (memory, length, access) = slice.into().into_parts();
        Arg::loan(memory, length, Some(access))
    }
}

impl<'a, T> From<&'a [T]> for Arg<'a>
where
    &'a [T]: Into<wire::Loan<'a>>,
{
    fn from(slice: &'a [T]) -> Arg<'a> {
        Arg::lent(slice)
    }
}

impl<'a, T: Element> From<&'a mut [T]> for Arg<'a> {
    fn from(slice: &'a mut [T]) -> Arg<'a> {
        Arg::lent(slice)
    }
}
