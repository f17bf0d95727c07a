//! The system calls for memory that Linux and macOS share. Every range is of whole pages.

use std::io;
use std::ops::Range;

use super::{Access, system};

const PRIVATE: i32 = libc::MAP_PRIVATE | libc::MAP_ANON | system::MAP_FLAGS;

/// The size of a page, in bytes. It is 4, 16 or 64 KiB, and only the running system knows which.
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

/// The address of new pages, which is usually `hint` if that is free.
pub(super) fn map(hint: usize, size: usize, access: Access) -> io::Result<usize> {
    // SAFETY: without `MAP_FIXED` the address is a hint, and no existing page changes.
    address(unsafe { libc::mmap(hint as _, size, protection(access), PRIVATE, -1, 0) })
}

/// Puts new pages in place of these, in one step, so no other thread can take the addresses.
///
/// # Safety
/// Nothing needs the contents of the pages, or an access that they lose.
pub(super) unsafe fn replace(pages: Range<usize>, access: Access) -> io::Result<()> {
    let flags = PRIVATE | libc::MAP_FIXED;
    // SAFETY: the caller's promise.
    address(unsafe { libc::mmap(pages.start as _, pages.len(), protection(access), flags, -1, 0) })
        .map(drop)
}

/// # Safety
/// Nothing needs an access that the pages lose.
pub(super) unsafe fn protect(pages: Range<usize>, access: Access) -> io::Result<()> {
    // SAFETY: the caller's promise.
    status(unsafe { libc::mprotect(pages.start as _, pages.len(), protection(access)) })
}

/// # Safety
/// Nothing uses the pages.
pub(super) unsafe fn unmap(pages: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(pages.start as _, pages.len()) };
}

fn protection(access: Access) -> i32 {
    match access {
        Access::None => libc::PROT_NONE,
        Access::Write => libc::PROT_READ | libc::PROT_WRITE,
        Access::Execute => libc::PROT_READ | libc::PROT_EXEC,
    }
}

pub(super) fn address(result: *mut libc::c_void) -> io::Result<usize> {
    if result == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(result as usize) }
}

pub(super) fn status(result: i32) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
