//! The old generation's memory: one mapping, about as large as it needs to be.
//!
//! It reserves nothing beyond that. So when it grows it may have to move, which it does during a
//! major collection, by updating every reference. The first time, it moves to where it has no
//! neighbours, so that a large one seldom has to.

use std::io;
use std::ops::Range;

use super::marks::LiveWords;
use crate::os::{self, Access, HUGE_PAGE, Mapping};
use crate::vm::object::Ref;

#[derive(Default)]
pub(super) struct OldSpace {
    /// Empty until something is promoted.
    mapping: Mapping,
    /// The objects fill this many bytes at its start.
    pub size: usize,
    /// No page beyond this many bytes is resident.
    touched: usize,
    has_huge_pages: bool,
    is_remote: bool,
}

impl OldSpace {
    pub fn objects(&self) -> Range<usize> {
        self.mapping.start()..self.mapping.start() + self.size
    }

    pub fn capacity(&self) -> usize {
        self.mapping.size()
    }

    pub fn resident(&self) -> usize {
        self.touched
    }

    pub fn free(&self) -> usize {
        self.capacity() - self.size
    }

    /// Memory for objects, for which there is room.
    pub fn allocate(&mut self, size: usize) -> Ref {
        assert!(size <= self.free(), "the heap keeps room in the old space");
        self.size += size;
        self.touched = self.touched.max(self.size);
        if self.size > HUGE_PAGE && !self.has_huge_pages {
            self.has_huge_pages = true;
            self.mapping.use_huge_pages(self.mapping.range(), true);
        }
        self.objects().end - size
    }

    /// Makes the capacity at least `wanted`; or, if the system refuses, as near as it allows, but no
    /// less than `least`. `marks` grows to suit.
    ///
    /// # Safety
    /// The caller updates every reference to the objects, which may move.
    pub unsafe fn grow(
        &mut self,
        least: usize,
        mut wanted: usize,
        marks: &mut LiveWords,
    ) -> io::Result<()> {
        loop {
            // SAFETY: the caller's promise.
            match unsafe { self.grow_to(wanted.next_multiple_of(HUGE_PAGE), marks) } {
                Err(_) if wanted > least => {
                    let extra = (wanted - least) / 2;
                    wanted = least + extra / HUGE_PAGE * HUGE_PAGE;
                }
                result => return result,
            }
        }
    }

    /// # Safety
    /// As for [`OldSpace::grow`].
    unsafe fn grow_to(&mut self, capacity: usize, marks: &mut LiveWords) -> io::Result<()> {
        if capacity <= self.capacity() {
            return Ok(());
        }
        // An eighth more covers the collector's tables.
        os::check_room(capacity - self.capacity() + capacity / 8)?;
        marks.reserve(capacity).map_err(|_| io::ErrorKind::OutOfMemory)?;
        if self.capacity() == 0 {
            self.mapping = Mapping::new(capacity, Access::Write)?;
            self.mapping.use_huge_pages(self.mapping.range(), false);
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe {
            // If the system refuses, the space only stays among its neighbours.
            if !std::mem::replace(&mut self.is_remote, true) {
                _ = self.mapping.move_away(self.size);
            }
            self.mapping.resize(capacity, self.size)
        }
    }

    /// Gives back every page that holds no object, and the addresses too if none does.
    pub fn release_unused(&mut self) {
        if self.size == 0 {
            *self = OldSpace::default();
        } else {
            // SAFETY: no object is there.
            unsafe { self.mapping.release(self.objects().end..self.mapping.end()) };
            self.touched = self.size;
        }
    }

    /// Gives back the addresses beyond `capacity` that hold no object.
    pub fn shrink(&mut self, capacity: usize) {
        let capacity = capacity.max(self.size).next_multiple_of(HUGE_PAGE);
        if capacity < self.capacity() {
            // SAFETY: no object is there, and a mapping that shrinks stays where it is. If the
            // system refuses, the space is only larger than it need be.
            _ = unsafe { self.mapping.resize(capacity, self.size) };
            self.touched = self.touched.min(self.capacity());
        }
    }

    /// Gives back the huge pages beyond `resident` bytes that hold no object.
    pub fn release_beyond(&mut self, resident: usize) {
        let kept = resident.max(self.size).next_multiple_of(HUGE_PAGE);
        if kept < self.touched {
            // SAFETY: no object is there.
            unsafe { self.mapping.release(self.mapping.start() + kept..self.mapping.end()) };
            self.touched = kept;
        }
    }
}
