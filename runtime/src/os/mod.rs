//! All that depends on the operating system: address space, and the access that pages allow.
//!
//! To *reserve* addresses is to keep other mappings out of them. It counts against `ulimit -v`
//! alone. To *commit* them is to make them writable, which also counts against `ulimit -d` and
//! strict overcommit. Even then a page takes memory only once it is touched.

mod linux;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;

use linux as system;
pub use system::{are_addresses_limited, page_size};

/// The size of the pages that [`Mapping::use_huge_pages`] asks for.
pub const HUGE_PAGE: usize = 2 << 20;

/// What may be done with a page.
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
        let mut mapping = Mapping::new(2 * size, Access::None)?;
        // Linux fills the address space downwards, so taking the upper part leaves no gap.
        let start = mapping.end() / size * size - size;
        let whole = std::mem::replace(&mut mapping.0, start..start + size);
        drop((Mapping(whole.start..start), Mapping(start + size..whole.end)));
        Ok(mapping)
    }

    /// Reserves `size` bytes that end `offset` bytes past a multiple of `alignment`, far from what
    /// the system places by itself, so that the addresses around them are likely to stay free.
    pub fn remote(size: usize, alignment: usize, offset: usize) -> io::Result<Mapping> {
        // A system ignores a hint that is beyond its addresses, and some have only 39 bits of them.
        const HINT_BITS: [u32; 7] = [46, 44, 41, 38, 39, 37, 36];
        const ATTEMPTS: usize = 1000;
        let random = RandomState::new();
        for (attempt, bits) in HINT_BITS.into_iter().cycle().take(ATTEMPTS).enumerate() {
            let anywhere = (random.hash_one(attempt) as usize | 1 << 63) >> (64 - bits);
            let end = anywhere / alignment * alignment + offset;
            let mapping = Mapping::near(end - size, size, Access::None)?;
            if mapping.end() == end {
                return Ok(mapping);
            }
        }
        Err(io::ErrorKind::OutOfMemory.into())
    }

    fn near(hint: usize, size: usize, access: Access) -> io::Result<Mapping> {
        let size = size.next_multiple_of(page_size());
        system::map(hint, size, access).map(|start| Mapping(start..start + size))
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
                    return Err(io::ErrorKind::AddrInUse.into());
                }
                std::mem::forget(neighbour);
                self.0 = self.start().min(added.start)..self.end().max(added.end);
            }
        }
        Ok(())
    }

    /// Changes the size of a mapping that is all writable. It keeps its contents, as far as they
    /// fit, but growing may move them.
    ///
    /// # Safety
    /// Nothing uses the addresses that it loses.
    pub unsafe fn resize(&mut self, size: usize) -> io::Result<()> {
        let size = size.next_multiple_of(page_size());
        // SAFETY: the pages are this mapping's; the rest is the caller's promise.
        let start = unsafe { system::remap(self.0.clone(), size)? };
        self.0 = start..start + size;
        Ok(())
    }

    /// Moves a mapping that is all writable, with its contents, to a [remote](Self::remote) place
    /// where it is likely to grow without moving again.
    ///
    /// # Safety
    /// Nothing uses the addresses that it loses.
    pub unsafe fn move_away(&mut self) -> io::Result<()> {
        // Even a move that fails may unmap the target, after which another thread could take it.
        let target = ManuallyDrop::new(Mapping::remote(self.size(), HUGE_PAGE, 0)?);
        // SAFETY: the pages are this mapping's and the target's; the rest is the caller's promise.
        unsafe { system::relocate(self.range(), target.start())? };
        self.0 = target.range();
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
        unsafe { system::decommit(self.pages(range)) }
    }

    /// Gives up its addresses below `start`, which is that of one of its pages.
    ///
    /// # Safety
    /// Nothing uses them.
    pub unsafe fn drop_below(&mut self, start: usize) {
        drop(Mapping(self.pages(self.start()..start)));
        self.0.start = start;
    }

    /// Changes what the pages that hold `range` allow.
    ///
    /// # Safety
    /// Nothing needs an access that they lose.
    pub unsafe fn protect(&self, range: Range<usize>, access: Access) -> io::Result<()> {
        // SAFETY: the pages are this mapping's; the rest is the caller's promise.
        unsafe { system::protect(self.pages(range), access) }
    }

    /// Says whether `range` should get huge pages from now on, whatever the system's default. They
    /// make a large area faster and a small one waste memory. It is advice, so it cannot fail.
    pub fn use_huge_pages(&self, range: Range<usize>, is_wanted: bool) {
        system::use_huge_pages(self.pages(range), is_wanted);
    }

    /// Gives back the memory of the whole pages in `range`. They stay writable.
    ///
    /// # Safety
    /// Nothing needs their contents.
    pub unsafe fn release(&self, range: Range<usize>) {
        let page = page_size();
        let inside = range.start.next_multiple_of(page)..range.end / page * page;
        if !inside.is_empty() {
            // SAFETY: the pages are this mapping's; the rest is the caller's promise.
            unsafe { system::release(self.pages(inside)) };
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
            unsafe { system::unmap(self.0.clone()) };
        }
    }
}

/// Fails unless the process can commit `size` more bytes and still leave some for Rust, which
/// aborts when an allocation is refused.
pub fn check_room(size: usize) -> io::Result<()> {
    const HOST_BYTES: usize = 32 << 20;
    Mapping::new(size + HOST_BYTES, Access::Write).map(drop)
}
