//! The addresses of one program's code and data.
//!
//! ```text
//! ... | code of unit 1 | code of unit 0 | routines | data of unit 0 | data of unit 1 | ...
//!                                       ^ origin
//! ```
//!
//! Everything in an image is named by its offset from the *origin*. Code grows down from there and
//! data up, so however many units there are, they take two of the system's mappings, and reach each
//! other with 32 bits. Machine code needs no relocation. Data does, for the words that hold addresses.
//!
//! Each unit's code has pages of its own. When a fork frees those they lose their memory. On Linux they stay
//! executable until another unit takes them, so they never split the mapping.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use crate::gdb::Registration;
use crate::image::{CodeOffset, Patch, Unit};
use crate::os::{self, Access, HUGE_PAGE, Mapping};
use crate::vm::Routine;
use crate::vm::memory::{WORD, write};
use crate::{Error, FreeList};

/// The most of code, and of data.
const MAX_BYTES: usize = 1 << 30;
/// What is reserved for each from the start. More is usually free, since the region is remote.
const RESERVED_BYTES: usize = 64 << 20;

/// The address that a program's offsets count from.
#[derive(Clone, Copy, Debug)]
pub struct Origin(usize);

impl Origin {
    #[inline(always)]
    pub fn data(self, offset: u32) -> usize {
        self.0 + offset as usize
    }

    /// The constant object at `offset`, or null for 0.
    pub fn object(self, offset: u32) -> usize {
        if offset == 0 { 0 } else { self.data(offset) }
    }

    pub fn code(self, offset: CodeOffset) -> usize {
        self.0.wrapping_add_signed(offset as isize)
    }

    pub fn code_offset(self, address: usize) -> CodeOffset {
        address.wrapping_sub(self.0) as CodeOffset
    }
}

pub struct Region {
    /// First, so that a debugger forgets the code before it is unmapped.
    registrations: BTreeMap<CodeOffset, Registration>,
    /// Freed pages that a debugger knew of. gdb takes its breakpoints out of them only when it next
    /// learns of new code, so they must not be used before that.
    retired_code: Vec<Range<u32>>,
    mapping: Mapping,
    origin: usize,
    /// The size of the code that is executable, in whole pages.
    code_bytes: usize,
    data_bytes: usize,
    /// The addresses of the pages that the next unit's code is being written in.
    placed: Range<usize>,
    /// The pages of freed code, as distances from the lowest address that code could have.
    free_code: FreeList,
    /// The target of its code, if that is not this process's. Such code is never made executable.
    pub(crate) foreign_target: Option<String>,
}

impl Region {
    pub fn new() -> Result<Region, Error> {
        let half = if os::are_addresses_limited() { os::page_size() } else { RESERVED_BYTES };
        let mapping = Mapping::remote(2 * half, HUGE_PAGE, 0)?;
        let origin = mapping.start() + half;
        let mut region = Region {
            registrations: BTreeMap::new(),
            retired_code: Vec::new(),
            mapping,
            origin,
            code_bytes: 0,
            data_bytes: 0,
            placed: 0..0,
            free_code: FreeList::default(),
            foreign_target: None,
        };
        region.commit_data(Routine::table_bytes())?;
        for (routine, address) in Routine::all() {
            // SAFETY: the table has just been committed.
            unsafe { write(origin + routine.offset() as usize, address) };
        }
        region.data_bytes = Routine::table_bytes();
        Ok(region)
    }

    /// One for a program that can only be saved, since it is for another `target`.
    pub fn foreign(target: String) -> Result<Region, Error> {
        Ok(Region { foreign_target: Some(target), ..Region::new()? })
    }

    pub fn origin(&self) -> Origin {
        Origin(self.origin)
    }

    /// The offsets of the code and the data.
    pub(crate) fn used(&self) -> Range<i32> {
        -(self.code_bytes as i32)..self.data_bytes as i32
    }

    /// Where the next unit's code goes, and at least `size` bytes there to write it in. They end
    /// where the code so far starts, unless freed pages will do.
    pub fn place_code(&mut self, size: usize) -> Result<(CodeOffset, &mut [u8]), Error> {
        let size = size.next_multiple_of(os::page_size());
        if self.code_bytes + size > MAX_BYTES {
            return Err(ilx::limits::Exceeded::Code.into());
        }
        let start = match self.free_code.take(size as u32) {
            Some(distance) => self.origin - MAX_BYTES + distance as usize,
            None => self.origin - self.code_bytes - size,
        };
        let end = start + size;
        self.mapping.extend(start..end)?;
        self.mapping.commit(start..end)?;
        self.placed = start..end;
        // SAFETY: the pages are writable, and nothing else refers to them before `add`.
        let bytes = unsafe { std::slice::from_raw_parts_mut(start as *mut u8, size) };
        Ok((self.origin().code_offset(start), bytes))
    }

    /// The size of the pages that were last placed, until their unit is added.
    pub(crate) fn placed_bytes(&self) -> usize {
        self.placed.len()
    }

    /// Frees the `size` bytes of a unit's code.
    ///
    /// # Safety
    /// Nothing will run it again.
    pub(crate) unsafe fn free_code(&mut self, start: CodeOffset, size: usize) {
        let was_registered = self.registrations.remove(&start).is_some();
        let address = self.origin().code(start);
        // SAFETY: the caller's promise.
        unsafe { self.mapping.release(address..address + size) };
        let distance = (MAX_BYTES as i32 + start) as u32;
        let pages = distance..distance + size as u32;
        if was_registered { self.retired_code.push(pages) } else { _ = self.free_code.give(pages) }
    }

    /// Gives back those pages of the data at `extent` that lie wholly in `free`.
    ///
    /// # Safety
    /// Nothing will read `free` before a unit refills it.
    pub(crate) unsafe fn release_data(&self, extent: Range<u32>, free: Range<u32>) {
        let page = os::page_size() as u32;
        let start = free.start.max(extent.start / page * page);
        let end = free.end.min(extent.end.next_multiple_of(page));
        // SAFETY: the caller's promise.
        unsafe { self.mapping.release(self.origin().data(start)..self.origin().data(end)) };
    }

    /// # Safety
    /// The word at `offset` is an entry of a fork's table of methods.
    pub(crate) unsafe fn clear_word(&self, offset: u32) {
        // SAFETY: the caller's promise, and only the thread that collects runs a fork's code.
        unsafe { write(self.origin().data(offset), 0) };
    }

    /// The code of all the units.
    pub(crate) fn code(&self) -> &[u8] {
        let start = self.origin - self.code_bytes;
        // SAFETY: executable pages are readable, and never change.
        unsafe { std::slice::from_raw_parts(start as *const u8, self.code_bytes) }
    }

    /// Makes `units` ready to run. If it fails, those before them are as they were.
    ///
    /// # Safety
    /// They are what the compiler made to follow the units so far, and their code has been
    /// [placed](Self::place_code).
    pub(crate) unsafe fn add(&mut self, units: &[&Unit]) -> Result<(), Error> {
        let data_bytes: usize = units.iter().map(|unit| unit.data.bytes.len()).sum();
        self.commit_data(self.data_bytes + data_bytes)?;
        // A unit that failed may have placed pages too, which the next with code takes over.
        if !self.placed.is_empty()
            && units.iter().any(|unit| self.placed.contains(&self.origin().code(unit.code_start)))
        {
            if self.foreign_target.is_none() {
                // SAFETY: the code has been written.
                let protected =
                    unsafe { self.mapping.protect(self.placed.clone(), Access::Execute) };
                protected.map_err(Error::NotExecutable)?;
            }
            self.code_bytes = self.code_bytes.max(self.origin - self.placed.start);
            self.placed = 0..0;
        }
        for unit in units {
            let bytes = &unit.data.bytes;
            let end = (self.origin + self.data_bytes) as *mut u8;
            // SAFETY: the memory has just been committed, and no code knows of it.
            unsafe { end.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            self.data_bytes += bytes.len();
            for (offset, bytes) in &unit.data.refills {
                assert!(*offset as usize + bytes.len() <= self.data_bytes, "it is in the data");
                let place = self.origin().data(*offset) as *mut u8;
                // SAFETY: what was there has been freed.
                unsafe { place.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            }
            unit.data.patches.iter().for_each(|&patch| self.apply(patch));
            if !unit.debug_info.is_empty() && self.foreign_target.is_none() {
                let code = self.origin().code(unit.code_start);
                let registration = Registration::new(unit.debug_info.clone(), code);
                self.registrations.insert(unit.code_start, registration);
                self.retired_code.drain(..).for_each(|pages| _ = self.free_code.give(pages));
            }
        }
        Ok(())
    }

    fn commit_data(&mut self, size: usize) -> Result<(), Error> {
        if size > MAX_BYTES {
            return Err(ilx::limits::Exceeded::Constants.into());
        }
        let committed = self.data_bytes.next_multiple_of(os::page_size());
        if size > committed {
            let added = self.origin + committed..self.origin + size;
            self.mapping.extend(added.clone())?;
            self.mapping.commit(added)?;
        }
        Ok(())
    }

    /// Other threads may be reading an earlier unit's data. What they find through a patched word
    /// was written before it.
    fn apply(&self, patch: Patch) {
        let place = |at: u32, size: usize| {
            let at = at as usize;
            assert!(at + size <= self.data_bytes && at.is_multiple_of(size), "it is in the data");
            self.origin + at
        };
        match patch {
            Patch::Address { at, target } => {
                // SAFETY: the word is in the data, and aligned.
                let word = unsafe { AtomicUsize::from_ptr(place(at, WORD) as _) };
                word.store(self.origin.wrapping_add_signed(target as isize), Ordering::Release);
            }
            Patch::Offset { at, target } => {
                // SAFETY: as above.
                let word = unsafe { AtomicU32::from_ptr(place(at, size_of::<u32>()) as _) };
                word.store(target, Ordering::Release);
            }
        }
    }
}
