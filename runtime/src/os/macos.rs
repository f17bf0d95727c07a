//! macOS on Apple silicon. This follows Apple's documentation and the source of its kernel, and has
//! not been run on a Mac. So it asks for no more than POSIX wherever that will do, and
//! `jit/tests/systems` runs what is then left on Linux.
//!
//! Code is written and then made executable with `mprotect`, as Wasmtime's is. `MAP_JIT` is for pages
//! that are writable and executable at once, which ILX never has.

use std::io::{self, ErrorKind};
use std::ops::Range;

/// macOS never sets swap aside for a mapping.
pub(super) const MAP_FLAGS: i32 = 0;

/// There is no `mremap`.
pub(super) unsafe fn remap(_pages: Range<usize>, _size: usize) -> io::Result<usize> {
    Err(ErrorKind::Unsupported.into())
}

/// As for [`remap`].
pub(super) unsafe fn relocate(_pages: Range<usize>, _target: usize) -> io::Result<usize> {
    Err(ErrorKind::Unsupported.into())
}

/// `MADV_DONTNEED` and `MADV_FREE` only make pages the first to go when memory is short, and
/// `MADV_FREE_REUSABLE` needs a second call before they are used again.
pub(super) unsafe fn discard(_pages: Range<usize>) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

/// There are none.
pub(super) fn use_huge_pages(_pages: Range<usize>, _is_wanted: bool) {}

/// Lets every thread run the code that this one has written in `pages`. This call is all that Apple's
/// "Porting just-in-time compilers to Apple silicon" asks for.
pub(super) fn publish_code(pages: Range<usize>) -> io::Result<()> {
    unsafe extern "C" {
        fn sys_icache_invalidate(start: *mut libc::c_void, size: usize);
    }
    // SAFETY: the pages are mapped, and it changes no contents.
    unsafe { sys_icache_invalidate(pages.start as _, pages.len()) };
    Ok(())
}
