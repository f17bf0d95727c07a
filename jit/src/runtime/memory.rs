//! Address space from the operating system, and words in it.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;

/// The size of a reference and of a slot, in bytes.
pub(crate) const WORD: usize = 8;
pub(crate) const PAGE: usize = 4 << 10;
pub(crate) const HUGE_PAGE: usize = 2 << 20;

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

/// Zeroed, writable pages that cost nothing until they are touched.
pub(crate) struct Mapping(Range<usize>);

impl Mapping {
    /// Pages whose addresses fit in 31 bits, and so in an instruction.
    pub fn low(size: usize) -> io::Result<Mapping> {
        Mapping::map(0, size, libc::MAP_32BIT)
    }

    /// Pages that start `offset` bytes past a multiple of `alignment`.
    ///
    /// Asking for random free addresses wastes no address space, which a host may have limited.
    pub fn aligned(size: usize, alignment: usize, offset: usize) -> io::Result<Mapping> {
        const VACANT: Range<usize> = 1 << 40..1 << 46;
        let random = RandomState::new();
        for attempt in 0..1000 {
            let anywhere = VACANT.start + random.hash_one(attempt) as usize % VACANT.len();
            let mapping = Mapping::map(anywhere.next_multiple_of(alignment) + offset, size, 0)?;
            if mapping.0.start % alignment == offset {
                return Ok(mapping);
            }
        }
        Err(io::ErrorKind::OutOfMemory.into())
    }

    /// As [`Mapping::aligned`], with `fixed` bytes and up to `wanted` more: fewer if addresses are
    /// scarce, and at most `1 / share` of what a limit on them leaves beyond the host's own needs.
    pub fn at_most(
        (fixed, wanted): (usize, usize),
        share: usize,
        (alignment, offset): (usize, usize),
    ) -> io::Result<Mapping> {
        const HOST: usize = 512 << 20;
        const LEAST: usize = 16 << 20;
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: it writes only `limit`.
        unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
        let available = (limit.rlim_cur as usize).saturating_sub(HOST).min(1 << 44);
        let mut size = wanted.min(LEAST.max(available / share));
        loop {
            match Mapping::aligned(fixed + size, alignment, offset) {
                Err(_) if size > LEAST => size /= 2,
                result => return result,
            }
        }
    }

    fn map(hint: usize, size: usize, flags: i32) -> io::Result<Mapping> {
        let size = size.next_multiple_of(PAGE);
        let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: without `MAP_FIXED` the address is a hint, and no existing page changes.
        let start = unsafe { libc::mmap(hint as _, size, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Mapping(start as usize..start as usize + size))
    }

    #[inline]
    pub fn start(&self) -> usize {
        self.0.start
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn end(&self) -> usize {
        self.0.end
    }

    /// Makes the first page fault when touched.
    pub fn guard_first_page(&self) -> io::Result<()> {
        // SAFETY: the page is this mapping's, and losing access to it cannot corrupt anything.
        match unsafe { libc::mprotect(self.start() as _, PAGE, libc::PROT_NONE) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Asks for huge pages from now on. It is advice, so a refusal is no error.
    pub fn prefer_huge_pages(&self, range: Range<usize>) {
        // SAFETY: this advice changes no contents.
        unsafe { self.advise(range, libc::MADV_HUGEPAGE) }
    }

    /// Gives the whole pages of `range` back.
    ///
    /// # Safety
    /// Nothing needs their contents.
    pub unsafe fn release(&self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { self.advise(range, libc::MADV_DONTNEED) }
    }

    /// # Safety
    /// Nothing needs the contents of `range`, if `advice` discards them.
    unsafe fn advise(&self, range: Range<usize>, advice: i32) {
        let start = range.start.max(self.start()).next_multiple_of(PAGE);
        let end = range.end.min(self.end()) / PAGE * PAGE;
        if start < end {
            // SAFETY: the pages are this mapping's; the rest is the caller's promise.
            unsafe { libc::madvise(start as _, end - start, advice) };
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are this mapping's, and addresses in them die with its owner.
        unsafe { libc::munmap(self.start() as _, self.0.len()) };
    }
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
            let chunk = Mapping::low(size.max((4 * PAGE) << self.chunks.len().min(8)))?;
            self.free = chunk.0.clone();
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
