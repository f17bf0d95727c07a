//! Strings and arrays that the host uses where they are. Nothing moves them while it borrows the store.

use ilx::host::wire::Word;
use ilx::host::{Element, Handle, HostData, RunError};

use super::types::unexpected;
use super::{Result, Store};
use crate::image::{Type, TypeKind};
use crate::vm::memory::read;
use crate::vm::object::{ELEMENTS, LENGTH, Ref};

/// Borrowing.
impl<T: HostData> Store<T> {
    /// The `str` that a handle holds, without a copy. It is an error if that is not UTF-8.
    pub fn str(&self, handle: &Handle) -> Result<&str> {
        str::from_utf8(self.slice(handle)?).map_err(|error| {
            let offset = error.valid_up_to();
            RunError::Mismatch(format!(
                "the `str` is not UTF-8 at byte {offset}: borrow it as a slice"
            ))
        })
    }

    /// The elements of the array of scalars that a handle holds, or the bytes of its `str`, without
    /// a copy.
    pub fn slice<E: Element>(&self, handle: &Handle) -> Result<&[E]> {
        // SAFETY: they are live, and only a use of the store that is exclusive moves or changes them.
        self.elements(handle, true).map(|elements| unsafe { &*elements })
    }

    /// As [`Store::slice`], to change an array.
    pub fn slice_mut<E: Element>(&mut self, handle: &Handle) -> Result<&mut [E]> {
        // SAFETY: as above. An array that has elements is never a constant of the program.
        self.elements(handle, false).map(|elements| unsafe { &mut *elements })
    }

    fn elements<E: Element>(&self, handle: &Handle, may_be_str: bool) -> Result<*mut [E]> {
        let root = self.shared().root_of(handle)?;
        let Some(Word::Scalar(scalar)) = E::WORD else { unreachable!("an element is a scalar") };
        let element = match self.program().type_kind(root.ty) {
            TypeKind::Array(element) => Some(element),
            TypeKind::Str if may_be_str => Some(Type::U8),
            _ => None,
        };
        if element != Some(Type::scalar(scalar)) {
            return Err(unexpected(
                self.program(),
                &format!("`array<{}>`", scalar.name()),
                root.ty,
            ));
        }
        let array = self.shared().slots_of(root)[0] as Ref;
        // SAFETY: neither an array nor a string is ever null.
        let length = unsafe { read(array + LENGTH) };
        Ok(std::ptr::slice_from_raw_parts_mut((array + ELEMENTS) as *mut E, length))
    }
}
