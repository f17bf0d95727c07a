//! How typed values reach an engine. This is for the two engines, and for `#[derive(Guest)]`.
//!
//! A Rust type describes itself to a [`Sink`], or builds itself from a [`Source`], much as with serde.
//! The engine checks each step against the guest's type, so a wrong implementation gets an error.
//! Scalars have a shorter way, as a [`Word`].

mod budget;
mod declaration;
mod fit;
mod leaf;

use std::any::Any;
use std::marker::PhantomData;

pub use budget::{CopyBudget, MAX_VALUE_COMPOUNDS, MAX_VALUE_DEPTH};
pub use declaration::{Arrangement, Case, Declaration, Derived, Fields, derived};
pub(crate) use fit::ModuleSchema;
pub use fit::{GuestCase, GuestRecord, Outline, Schema, explain_misfit, fits};
pub use leaf::{Body, Import, Leaf, SharedLeaf};
pub(super) use leaf::{Dynamic, Typed};

pub use super::object::Owned;
use super::{FromGuest, Handle, Result, RunError, ToGuest, Value};
use crate::{Literal, Scalar};

/// The most structs and unions that a Rust type may nest when it is read. Dropping it recurses.
pub const MAX_DEPTH: usize = 10_000;

/// Writes the parts of a value.
pub type WriteParts<'f, 'a> = &'f mut dyn FnMut(&mut dyn Sink<'a>) -> Result<()>;
/// Reads the parts of a value, given its case or its length.
pub type ReadParts<'f> = &'f mut dyn FnMut(usize, &mut dyn Source) -> Result<()>;

/// Takes values of the types that the guest expects, one with each call. A loan lasts for `'a`.
pub trait Sink<'a> {
    fn value(&mut self, value: &Value) -> Result<()>;
    fn str(&mut self, bytes: &[u8]) -> Result<()>;
    /// A `str` or an `array<u8>`.
    fn bytes(&mut self, bytes: &[u8]) -> Result<()>;
    /// Calls `element` for each.
    fn array(&mut self, length: usize, element: WriteParts<'_, 'a>) -> Result<()>;
    /// A struct of `count` fields, in the guest's order.
    fn tuple(&mut self, count: usize, fields: WriteParts<'_, 'a>) -> Result<()>;
    /// The case and the fields are in the order of `declaration`.
    fn case(
        &mut self,
        declaration: &'static Declaration,
        case: usize,
        fields: WriteParts<'_, 'a>,
    ) -> Result<()>;
    fn host(&mut self, owned: Owned) -> Result<()>;
    fn lend(&mut self, loan: Loan<'a>) -> Result<()>;
    /// Something that only one engine knows, by its Rust type.
    fn native(&mut self, native: Box<dyn Any>) -> Result<()>;
}

/// Gives the guest's values, one with each call.
pub trait Source {
    fn value(&mut self) -> Result<Value>;
    fn handle(&mut self) -> Result<Handle>;
    fn unit(&mut self) -> Result<()>;
    fn scalar(&mut self, scalar: Scalar) -> Result<u64>;
    /// A `str` or an `array<u8>`.
    fn bytes(&mut self) -> Result<Vec<u8>>;
    /// Calls `element` for each, with the array's length.
    fn array(&mut self, element: ReadParts<'_>) -> Result<()>;
    /// A struct of `count` fields, in the guest's order.
    fn tuple(&mut self, count: usize, fields: ReadParts<'_>) -> Result<()>;
    /// The case and the fields are in the order of `declaration`.
    fn case(&mut self, declaration: &'static Declaration, fields: ReadParts<'_>) -> Result<()>;
    fn host(&mut self) -> Result<&Owned>;
}

/// Writes a case whose fields `write` moves in.
pub fn write_case<'a>(
    sink: &mut dyn Sink<'a>,
    declaration: &'static Declaration,
    case: usize,
    write: impl FnOnce(&mut dyn Sink<'a>) -> Result<()>,
) -> Result<()> {
    sink.case(declaration, case, &mut once(write))
}

/// What `read` makes of a case and its fields.
pub fn read_case<T>(
    source: &mut dyn Source,
    declaration: &'static Declaration,
    read: impl FnMut(usize, &mut dyn Source) -> Result<T>,
) -> Result<T> {
    capture(read, |parts| source.case(declaration, parts))
}

pub(super) fn once<'a>(
    write: impl FnOnce(&mut dyn Sink<'a>) -> Result<()>,
) -> impl FnMut(&mut dyn Sink<'a>) -> Result<()> {
    let mut write = Some(write);
    move |sink| write.take().expect("an engine asks for the fields once")(sink)
}

/// What `read` gives when `open` calls it.
pub(super) fn capture<T>(
    mut read: impl FnMut(usize, &mut dyn Source) -> Result<T>,
    open: impl FnOnce(ReadParts<'_>) -> Result<()>,
) -> Result<T> {
    let mut value = None;
    open(&mut |case, fields| read(case, fields).map(|read| value = Some(read)))?;
    Ok(value.expect("an engine offers the fields"))
}

/// The error for an implementation that takes or gives the wrong number of values.
#[cold]
pub fn miscounted() -> RunError {
    RunError::Mismatch("a Rust type does not have the parts that it declares".into())
}

/// The error for a value past [`MAX_DEPTH`].
#[cold]
pub fn too_deep() -> RunError {
    RunError::Mismatch(format!("the value is cyclic, or nested more than {MAX_DEPTH} deep"))
}

/// A type whose values are at most one machine word, which needs no [`Sink`] or [`Source`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// It takes no word.
    Unit,
    Scalar(Scalar),
}

impl Word {
    /// The bits of `value`, which are valid for its [`WORD`](super::GuestType::WORD).
    #[inline(always)]
    pub fn of<T: ToGuest>(value: &T) -> u64 {
        match T::WORD {
            Some(Word::Scalar(scalar)) => Literal::from_bits(scalar, value.to_word()).bits(),
            _ => 0,
        }
    }

    /// Takes a `T`, which has a [`WORD`](super::GuestType::WORD), off the front of `words`.
    #[inline(always)]
    pub fn take<T: FromGuest>(words: &mut &[u64]) -> T {
        let word = match T::WORD {
            Some(Word::Unit) => 0,
            _ => *words.split_off_first().expect("each scalar has a word"),
        };
        T::from_word(word).expect("a type that is a word is made from one")
    }
}

/// A slice that is borrowed for `'a`.
#[derive(Debug)]
pub struct Loan<'a> {
    memory: *const u8,
    length: usize,
    access: Access,
    borrow: PhantomData<&'a mut [u8]>,
}

/// What the borrower of a slice of some scalar may do.
#[derive(Clone, Copy, Debug)]
pub enum Access {
    Read(Scalar),
    Write(Scalar),
    /// Any bits of this scalar's width may be read and written.
    Atomic(Scalar),
}

impl Loan<'_> {
    /// The caller ties the lifetime to the slice's.
    pub(super) fn new(memory: *const u8, length: usize, access: Access) -> Self {
        Loan { memory, length, access, borrow: PhantomData }
    }

    /// The address and the number of the elements, and what may be done with them.
    pub fn into_parts(self) -> (*const u8, usize, Access) {
        (self.memory, self.length, self.access)
    }
}
