//! Words in memory.

use std::io;
use std::ops::Range;

use super::os::Mapping;

/// The size of a reference and of a slot, in bytes.
pub(crate) const WORD: usize = 8;

/// # Safety
/// `address` is aligned and readable.
#[inline(always)]
pub(crate) unsafe fn read(address: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { *(address as *const usize) }
}

/// # Safety
/// `address` is aligned and writable, and no Rust reference covers it.
#[inline(always)]
pub(crate) unsafe fn write(address: usize, word: usize) {
    // SAFETY: the caller's promise.
    unsafe { *(address as *mut usize) = word }
}

/// Zeroed memory at low addresses that is freed all at once.
#[derive(Default)]
pub(crate) struct LowArena {
    chunks: Vec<Mapping>,
    free: Range<usize>,
}

impl LowArena {
    /// The address of `size` bytes, aligned to a word.
    pub fn allocate(&mut self, size: usize) -> io::Result<usize> {
        let size = size.next_multiple_of(WORD);
        if size > self.free.len() {
            let chunk = Mapping::low(size.max((16 << 10) << self.chunks.len().min(8)))?;
            self.free = chunk.range();
            self.chunks.push(chunk);
        }
        self.free.start += size;
        Ok(self.free.start - size)
    }

    /// The address of a copy of `items` that `spare` more bytes follow.
    pub fn copy<T: Copy>(&mut self, items: &[T], spare: usize) -> io::Result<usize> {
        const { assert!(align_of::<T>() <= WORD) };
        let address = self.allocate(size_of_val(items) + spare)?;
        if !items.is_empty() {
            // SAFETY: the memory is fresh, aligned and large enough.
            unsafe { items.as_ptr().copy_to_nonoverlapping(address as *mut T, items.len()) };
        }
        Ok(address)
    }
}
