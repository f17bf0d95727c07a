//! All that depends on the operating system: address space, and the access that pages allow.
//!
//! To *reserve* addresses is to keep other mappings out of them. It counts against `ulimit -v`
//! alone. To *commit* them is to make them writable, which also counts against `ulimit -d` and
//! strict overcommit. Even then a page takes memory only once it is touched.
//!
//! `posix` has the calls that every system shares. `system` has its shortcuts, each of which may
//! answer [`ErrorKind::Unsupported`], and then the work is done here with `posix` alone.

mod posix;
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(target_os = "macos"), path = "linux.rs")]
mod system;

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::mem::ManuallyDrop;
use std::ops::Range;

pub use posix::{are_addresses_limited, page_size};

/// The size of the pages that [`Mapping::use_huge_pages`] asks for.
pub const HUGE_PAGE: usize = 2 << 20;

/// What may be done with a page. None is ever writable and executable at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Nothing: its addresses are only reserved.
    None,
    /// Reading and writing.
    Write,
    /// Reading and executing.
    Execute,
}

/// Whole pages, which start as zeros and are unmapped when this is dropped.
#[derive(Debug, Default)]
pub struct Mapping(Range<usize>);

impl Mapping {
    /// At least `size` bytes, wherever the system likes.
    pub fn new(size: usize, access: Access) -> io::Result<Mapping> {
        Mapping::near(0, size, access)
    }

    /// Reserves `size` bytes that start at a multiple of `size`, which is a power of two.
    pub fn aligned(size: usize) -> io::Result<Mapping> {
        Mapping::cut_out(size, size, 0)
    }

    /// Reserves `size` bytes that end `offset` bytes past a multiple of `alignment`, far from what
    /// the system places by itself, so that the addresses around them are likely to stay free.
    pub fn remote(size: usize, alignment: usize, offset: usize) -> io::Result<Mapping> {
        // A system ignores a hint that is beyond its addresses, and some have only 39 bits of them.
        const HINT_BITS: [u32; 9] = [46, 44, 41, 38, 39, 37, 36, 35, 34];
        const ATTEMPTS: usize = 1000;
        let random = RandomState::new();
        for (attempt, bits) in HINT_BITS.into_iter().cycle().take(ATTEMPTS).enumerate() {
            let anywhere = (random.hash_one(attempt) as usize | 1 << 63) >> (64 - bits);
            let end = anywhere / alignment * alignment + offset;
            let mapping = Mapping::near(end.saturating_sub(size), size, Access::None)?;
            if mapping.end() == end {
                return Ok(mapping);
            }
        }
        // POSIX does not promise to take any hint.
        Mapping::cut_out(size, alignment, offset)
    }

    /// Reserves `size` bytes that end `offset` bytes past a multiple of `alignment`, by reserving
    /// more wherever the system likes and giving up the rest.
    fn cut_out(size: usize, alignment: usize, offset: usize) -> io::Result<Mapping> {
        let size = size.next_multiple_of(page_size());
        let mut mapping = Mapping::new(size + alignment, Access::None)?;
        // Linux fills the address space downwards, so taking the upper part leaves no gap.
        let end = mapping.end() - (mapping.end() - offset) % alignment;
        let whole = std::mem::replace(&mut mapping.0, end - size..end);
        drop((Mapping(whole.start..end - size), Mapping(end..whole.end)));
        Ok(mapping)
    }

    fn near(hint: usize, size: usize, access: Access) -> io::Result<Mapping> {
        let size = size.next_multiple_of(page_size());
        posix::map(hint, size, access).map(|start| Mapping(start..start + size))
    }

    /// The address of its first byte.
    #[inline]
    pub fn start(&self) -> usize {
        self.0.start
    }

    /// The address after its last byte.
    #[inline]
    pub fn end(&self) -> usize {
        self.0.end
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Reserves whatever more it takes to hold `range`, if those addresses are free.
    pub fn extend(&mut self, range: Range<usize>) -> io::Result<()> {
        let Range { start, end } = whole_pages(range);
        for added in [start..self.start(), self.end()..end] {
            if !added.is_empty() {
                let neighbour = Mapping::near(added.start, added.len(), Access::None)?;
                if neighbour.0 != added {
                    return Err(ErrorKind::AddrInUse.into());
                }
                std::mem::forget(neighbour);
                self.0 = self.start().min(added.start)..self.end().max(added.end);
            }
        }
        Ok(())
    }

    /// Changes the size of a mapping that is all writable. It keeps its first `kept` bytes, which
    /// must fit, but growing may move them.
    ///
    /// # Safety
    /// Nothing uses the addresses that it loses, or needs the rest of its contents.
    pub unsafe fn resize(&mut self, size: usize, kept: usize) -> io::Result<()> {
        let size = size.next_multiple_of(page_size());
        let end = self.start() + size;
        // Shrinking must not move it, as `remap` does under qemu.
        if end <= self.end() {
            drop(Mapping(end..self.end()));
            self.0.end = end;
            return Ok(());
        }
        // SAFETY: the pages are this mapping's; the rest is the caller's promise.
        match unsafe { system::remap(self.range(), size) } {
            Err(error) if error.kind() == ErrorKind::Unsupported => {}
            moved => return moved.map(|start| self.0 = start..start + size),
        }
        let neighbour = Mapping::near(self.end(), end - self.end(), Access::Write)?;
        if neighbour.start() != self.end() {
            drop(neighbour);
            return self.copy_to(Mapping::remote(size, HUGE_PAGE, 0)?, kept);
        }
        std::mem::forget(neighbour);
        self.0.end = end;
        Ok(())
    }

    /// Moves a mapping that is all writable, with its first `kept` bytes, to a
    /// [remote](Self::remote) place where it is likely to grow without moving again.
    ///
    /// # Safety
    /// As for [`Mapping::resize`].
    pub unsafe fn move_away(&mut self, kept: usize) -> io::Result<()> {
        // Even a move that fails may unmap the target, after which another thread could take it.
        let target = ManuallyDrop::new(Mapping::remote(self.size(), HUGE_PAGE, 0)?);
        // SAFETY: the pages are this mapping's and the target's; the rest is the caller's promise.
        match unsafe { system::relocate(self.range(), target.start()) } {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                self.copy_to(ManuallyDrop::into_inner(target), kept)
            }
            moved => moved.map(|_| self.0 = target.range()),
        }
    }

    /// Becomes `target`, with a copy of its own first `kept` bytes. Copying more would give memory to
    /// pages that had none.
    fn copy_to(&mut self, target: Mapping, kept: usize) -> io::Result<()> {
        assert!(kept <= self.size().min(target.size()), "what is kept fits");
        target.commit(target.range())?;
        // SAFETY: both are writable and have that many bytes, and two mappings never overlap.
        unsafe { (target.start() as *mut u8).copy_from_nonoverlapping(self.start() as _, kept) };
        *self = target;
        Ok(())
    }

    /// Makes the pages that hold `range` writable.
    pub fn commit(&self, range: Range<usize>) -> io::Result<()> {
        // SAFETY: they were reserved or writable, or held code that has been freed.
        unsafe { self.protect(range, Access::Write) }
    }

    /// Leaves the pages that hold `range` only reserved.
    ///
    /// # Safety
    /// Nothing uses them.
    pub unsafe fn decommit(&self, range: Range<usize>) -> io::Result<()> {
        // SAFETY: the pages are this mapping's; the rest is the caller's promise.
        unsafe { posix::replace(self.pages(range), Access::None) }
    }

    /// Gives up its addresses below `start`, which is that of one of its pages.
    ///
    /// # Safety
    /// Nothing uses them.
    pub unsafe fn drop_below(&mut self, start: usize) {
        drop(Mapping(self.pages(self.start()..start)));
        self.0.start = start;
    }

    /// Changes what the pages that hold `range` allow. Once they are executable, any thread may run
    /// what this one wrote in them.
    ///
    /// # Safety
    /// Nothing needs an access that they lose.
    pub unsafe fn protect(&self, range: Range<usize>, access: Access) -> io::Result<()> {
        let pages = self.pages(range);
        // Not every system accepts an empty range.
        if pages.is_empty() {
            return Ok(());
        }
        // SAFETY: the pages are this mapping's; the rest is the caller's promise.
        unsafe { posix::protect(pages.clone(), access)? };
        if access == Access::Execute { system::publish_code(pages) } else { Ok(()) }
    }

    /// Says whether `range` should get huge pages from now on, whatever the system's default. They
    /// make a large area faster and a small one waste memory. It is advice, so it cannot fail.
    pub fn use_huge_pages(&self, range: Range<usize>, is_wanted: bool) {
        system::use_huge_pages(self.pages(range), is_wanted);
    }

    /// Gives back the memory of the whole pages in `range`, which are committed. They stay readable,
    /// and those that were writable stay so.
    ///
    /// # Safety
    /// Nothing needs their contents.
    pub unsafe fn release(&self, range: Range<usize>) {
        let page = page_size();
        let inside = range.start.next_multiple_of(page)..range.end / page * page;
        if !inside.is_empty() {
            let pages = self.pages(inside);
            // SAFETY: the pages are this mapping's; the rest is the caller's promise.
            unsafe {
                if system::discard(pages.clone()).is_err_and(|e| e.kind() == ErrorKind::Unsupported)
                {
                    // If macOS refuses, it leaves the old pages there.
                    _ = posix::replace(pages, Access::Write);
                }
            }
        }
    }

    /// All its addresses.
    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }

    fn pages(&self, range: Range<usize>) -> Range<usize> {
        assert!(self.start() <= range.start && range.end <= self.end(), "it is in the mapping");
        whole_pages(range)
    }
}

fn whole_pages(range: Range<usize>) -> Range<usize> {
    let page = page_size();
    range.start / page * page..range.end.next_multiple_of(page)
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            // SAFETY: the pages are this mapping's, and addresses in them die with its owner.
            unsafe { posix::unmap(self.0.clone()) };
        }
    }
}

/// Fails unless the process can commit `size` more bytes and still leave some for Rust, which
/// aborts when an allocation is refused.
pub fn check_room(size: usize) -> io::Result<()> {
    const HOST_BYTES: usize = 32 << 20;
    Mapping::new(size + HOST_BYTES, Access::Write).map(drop)
}
