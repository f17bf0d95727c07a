//! Words in memory.

pub(crate) use crate::arch::prefetch;

/// The size of a reference and of a slot, in bytes.
pub const WORD: usize = 8;

/// How many bytes ahead a pass over the heap prefetches.
pub(crate) const READ_AHEAD: usize = 1 << 10;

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
