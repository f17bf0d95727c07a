//! Linux's system calls for memory. Every range is of whole pages.

use std::io;
use std::ops::Range;

use super::Access;

/// The size of a page, in bytes.
pub fn page_size() -> usize {
    // SAFETY: it only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Whether even reserved addresses count against a limit, as under `ulimit -v`.
pub fn are_addresses_limited() -> bool {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: it writes only `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    limit.rlim_cur != libc::RLIM_INFINITY
}

/// The address of new pages, which is `hint` if that is free.
pub(super) fn map(hint: usize, size: usize, access: Access) -> io::Result<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: without `MAP_FIXED` the address is a hint, and no existing page changes.
    address(unsafe { libc::mmap(hint as _, size, protection(access), flags, -1, 0) })
}

/// # Safety
/// The pages are one mapping, and nothing uses the addresses that it loses.
pub(super) unsafe fn remap(pages: Range<usize>, size: usize) -> io::Result<usize> {
    // SAFETY: the caller's promise.
    address(unsafe { libc::mremap(pages.start as _, pages.len(), size, libc::MREMAP_MAYMOVE) })
}

/// Moves `pages` to `target`, in place of what is there.
///
/// # Safety
/// The pages are one mapping, and nothing uses the addresses of either place.
pub(super) unsafe fn relocate(pages: Range<usize>, target: usize) -> io::Result<usize> {
    let (size, flags) = (pages.len(), libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
    // SAFETY: the caller's promise.
    address(unsafe { libc::mremap(pages.start as _, size, size, flags, target) })
}

/// # Safety
/// Nothing needs an access that the pages lose.
pub(super) unsafe fn protect(pages: Range<usize>, access: Access) -> io::Result<()> {
    // SAFETY: the caller's promise.
    let status = unsafe { libc::mprotect(pages.start as _, pages.len(), protection(access)) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// # Safety
/// Nothing uses the pages.
pub(super) unsafe fn unmap(pages: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(pages.start as _, pages.len()) };
}

/// # Safety
/// Nothing uses the pages.
pub(super) unsafe fn decommit(pages: Range<usize>) -> io::Result<()> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED;
    // SAFETY: the caller's promise.
    address(unsafe { libc::mmap(pages.start as _, pages.len(), libc::PROT_NONE, flags, -1, 0) })
        .map(drop)
}

/// # Safety
/// Nothing needs the contents of the pages.
pub(super) unsafe fn release(pages: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { libc::madvise(pages.start as _, pages.len(), libc::MADV_DONTNEED) };
}

pub(super) fn use_huge_pages(pages: Range<usize>, is_wanted: bool) {
    let advice = if is_wanted { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
    // SAFETY: this advice changes no contents.
    unsafe { libc::madvise(pages.start as _, pages.len(), advice) };
}

fn protection(access: Access) -> i32 {
    match access {
        Access::None => libc::PROT_NONE,
        Access::Write => libc::PROT_READ | libc::PROT_WRITE,
        Access::Execute => libc::PROT_READ | libc::PROT_EXEC,
    }
}

fn address(result: *mut libc::c_void) -> io::Result<usize> {
    if result == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(result as usize) }
}
