//! What Linux adds to POSIX. Every range is of whole pages.

use std::io;
use std::ops::Range;

use super::posix::{address, page_size, status};

/// Sets no swap aside for a mapping, most of which is never touched.
pub(super) const MAP_FLAGS: i32 = libc::MAP_NORESERVE;

/// Grows `pages` to `size` without copying them, and gives their new address.
///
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

/// Frees the memory of `pages` at once, and leaves their mapping as it is.
///
/// # Safety
/// Nothing needs their contents.
pub(super) unsafe fn discard(pages: Range<usize>) -> io::Result<()> {
    // SAFETY: the caller's promise.
    status(unsafe { libc::madvise(pages.start as _, pages.len(), libc::MADV_DONTNEED) })
}

pub(super) fn use_huge_pages(pages: Range<usize>, is_wanted: bool) {
    // Over pages of 16 or 64 KiB, a huge one has 32 or 512 MiB, which is too much to waste.
    let is_wanted = is_wanted && page_size() == 4 << 10;
    let advice = if is_wanted { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
    // SAFETY: this advice changes no contents.
    unsafe { libc::madvise(pages.start as _, pages.len(), advice) };
}

/// Lets every thread run the code that this one has written in `pages`.
///
/// x86-64 keeps its instruction fetches coherent with stores.
#[cfg(target_arch = "x86_64")]
pub(super) fn publish_code(_pages: Range<usize>) -> io::Result<()> {
    Ok(())
}

/// Lets every thread run the code that this one has written in `pages`, which are readable.
///
/// Arm fetches instructions through a cache that stores do not update, and a core may hold some that
/// it fetched earlier. So this first brings the caches into step, which reaches all cores, and then
/// has the kernel make each core that is running this process fetch afresh.
#[cfg(target_arch = "aarch64")]
pub(super) fn publish_code(pages: Range<usize>) -> io::Result<()> {
    unsafe extern "C" {
        /// From the C compiler's library, which Rust's own needs too.
        fn __clear_cache(start: *mut libc::c_char, end: *mut libc::c_char);
    }
    // SAFETY: the pages are mapped, and it changes no contents.
    unsafe { __clear_cache(pages.start as _, pages.end as _) };

    // SAFETY: a barrier touches no memory.
    let barrier =
        |kind: i32| status(unsafe { libc::syscall(libc::SYS_membarrier, kind, 0) } as i32);
    let fetch_afresh = || barrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
    fetch_afresh()
        // A process must ask for it once.
        .or_else(|_| {
            barrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE)?;
            fetch_afresh()
        })
        // Before Linux 4.16 there is only this, which waits until each core has been in the kernel.
        .or_else(|_| barrier(libc::MEMBARRIER_CMD_GLOBAL))
}
