//! The young generation's part of the window.
//!
//! The nursery comes first, and then two survivor spaces, all committed together. Before a collection
//! that may double the nursery, the survivor spaces move up out of its way.

use std::io;
use std::ops::Range;

use super::sizing::{MAX_NURSERY, Sizing, Survival};
use crate::image::Settings;
use crate::os::{self, HUGE_PAGE};
use crate::vm::context::{Context, FAR_STATICS, NURSERY, in_window};
use crate::vm::memory::WORD;
use crate::vm::object::Ref;
use crate::vm::window::{Window, is_crowded};

/// How much of the nursery an idle instance may have used, and not think of giving it back.
const IDLE_NURSERY: usize = 8 << 10;

const _: () = assert!(NURSERY + 2 * MAX_NURSERY <= FAR_STATICS);

pub(super) struct YoungSpace {
    window: Window,
    /// The room for the nursery, and for both survivor spaces together. It is a power of two.
    extent: usize,
    /// Where the allocation pointer started.
    nursery_top: usize,
    /// The room that the last collection had to leave in the nursery.
    needed: usize,
    pub sizing: Sizing,
    /// The most that has been used of the nursery, and of a survivor space, since they were released.
    touched_nursery: usize,
    touched_survivors: usize,
    has_huge_pages: bool,
    /// Whether it has chosen to keep pages that it could spare.
    has_kept_pages: bool,
    /// The objects that have survived one collection.
    pub survivors: Range<usize>,
}

impl YoungSpace {
    pub fn new(settings: &Settings) -> io::Result<YoungSpace> {
        let sizing = Sizing::new(settings);
        let extent = sizing.nursery.max(2 * WORD).next_power_of_two();
        let window = Window::new(NURSERY + 2 * extent)?;
        let survivors = window.start() + NURSERY + extent;
        let mut space = YoungSpace {
            window,
            extent,
            nursery_top: 0,
            needed: 0,
            sizing,
            touched_nursery: 0,
            touched_survivors: 0,
            has_huge_pages: false,
            has_kept_pages: false,
            survivors: survivors..survivors,
        };
        space.refill(0);
        space.mark_as_idle();
        Ok(space)
    }

    pub fn window(&mut self) -> &mut Window {
        &mut self.window
    }

    #[inline(always)]
    pub fn context(&self) -> *mut Context {
        self.window.start() as *mut Context
    }

    pub fn contains(&self, object: Ref) -> bool {
        in_window(object, self.window.start())
    }

    #[inline(always)]
    pub fn nursery_size(&self) -> usize {
        self.sizing.nursery
    }

    /// The objects that were made since the last collection.
    pub fn nursery_used(&self) -> Range<usize> {
        self.pointer()..self.nursery_top
    }

    #[inline(always)]
    pub fn nursery_free(&self) -> usize {
        self.pointer() - self.nursery_start()
    }

    /// Memory for an object, for which the nursery has room.
    #[inline(always)]
    pub fn allocate(&mut self, size: usize) -> Ref {
        self.set_pointer(self.pointer() - size);
        self.pointer()
    }

    /// The most that the next collection can promote.
    pub fn capacity(&self) -> usize {
        self.nursery_top - self.nursery_start() + self.survivors.len()
    }

    /// The most that one collection is expected to promote while the old space has this size.
    pub fn capacity_beside(&self, old_size: usize) -> usize {
        let nursery = self.sizing.largest_beside(old_size).max(self.sizing.nursery);
        (nursery + nursery / 2).max(self.capacity())
    }

    /// As much of the empty survivor space as the next collection should use.
    pub fn empty_survivor_space(&self) -> Range<usize> {
        let first = self.nursery_start() + self.extent;
        let start = if self.survivors.start == first { first + self.extent / 2 } else { first };
        start..start + self.sizing.survivor_room()
    }

    /// Makes room for a nursery of `size` bytes, from the next collection on.
    pub fn extend(&mut self, size: usize) -> io::Result<()> {
        if size > self.extent {
            let extent = size.next_power_of_two();
            os::check_room(2 * (extent - self.extent))?;
            let start = self.nursery_start();
            self.window.commit(start..start + 2 * extent)?;
            self.window.use_huge_pages(self.window.range(), self.has_huge_pages);
            self.extent = extent;
        }
        Ok(())
    }

    /// Comes before a collection. If the system refuses, the nursery only stays as it is.
    pub fn prepare_to_double(&mut self) {
        if self.sizing.may_double() {
            _ = self.extend(2 * self.sizing.nursery);
        }
    }

    /// Follows a minor collection.
    pub fn adapt(&mut self, survival: &Survival) {
        self.touched_survivors = self.touched_survivors.max(self.survivors.len());
        self.sizing.adapt(survival, self.survivors.start - self.nursery_start());
    }

    /// At most how much memory it holds.
    pub fn resident(&self) -> usize {
        self.touched_nursery + 2 * self.touched_survivors
    }

    /// Makes it small enough to hold no more than `bytes`, and gives back the pages that its size
    /// leaves unused. The nursery is empty.
    pub fn trim(&mut self, bytes: usize) {
        self.sizing.halve_to(bytes / 2);
        let size = self.needed.max(self.sizing.nursery);
        if self.touched_nursery <= size {
            return;
        }
        self.refill(self.needed);
        // SAFETY: the survivors are the only young objects.
        unsafe {
            self.window.release(self.nursery_top..self.survivors.start);
            self.window.release(self.survivors.end..self.nursery_start() + 2 * self.extent);
        }
        self.touched_nursery = size;
        self.touched_survivors = self.survivors.len();
    }

    /// Follows a collection that emptied `former_survivors`. If the survivor spaces have moved up
    /// since they were copied, this gives back what the nursery has not taken over of the old ones.
    pub fn release_behind(&self, former_survivors: &Range<usize>) {
        let unused = self.nursery_top..self.nursery_start() + self.extent;
        if former_survivors.start < unused.end {
            // SAFETY: nothing lies between the nursery and the survivor spaces.
            unsafe { self.window.release(unused) };
        }
    }

    /// Starts an empty nursery of at least `needed` bytes, for which it has been
    /// [extended](Self::extend).
    pub fn refill(&mut self, needed: usize) {
        let size = needed.max(self.sizing.nursery / WORD * WORD);
        self.needed = needed;
        self.touched_nursery = self.touched_nursery.max(size);
        if self.has_huge_pages != (self.sizing.nursery > HUGE_PAGE) {
            self.has_huge_pages = !self.has_huge_pages;
            self.window.use_huge_pages(self.window.range(), self.has_huge_pages);
        }
        self.start_at(self.nursery_start() + size);
    }

    /// Starts an empty nursery with what the last one left unused, which is at least `needed` bytes.
    pub fn keep_remainder(&mut self, needed: usize) {
        self.needed = needed;
        self.nursery_top = self.pointer();
    }

    /// Leaves no room in the empty nursery, so that the next allocation collects.
    pub fn close(&mut self) {
        self.start_at(self.nursery_start());
    }

    pub fn note_pages_to_spare(&mut self) {
        self.set_idle_mark(usize::MAX);
    }

    pub fn keep_pages(&mut self) {
        self.set_idle_mark(0);
        self.has_kept_pages = true;
    }

    /// Goes back to the smallest nursery, and gives back all the pages. There is no young object.
    pub fn shrink(&mut self) {
        debug_assert!(self.survivors.is_empty() && self.nursery_used().is_empty());
        self.sizing.halve_to(0);
        (self.touched_nursery, self.touched_survivors) = (0, 0);
        self.refill(0);
        self.release_all();
        self.mark_as_idle();
    }

    fn release_all(&mut self) {
        let start = self.nursery_start();
        // SAFETY: both callers know that no young object is needed.
        unsafe { self.window.release(start..start + 2 * self.extent) };
    }

    fn mark_as_idle(&mut self) {
        self.set_idle_mark(self.pointer().saturating_sub(IDLE_NURSERY));
        self.has_kept_pages = false;
    }

    fn set_idle_mark(&mut self, mark: usize) {
        // SAFETY: the context is at the start of the window.
        unsafe { (*self.context()).idle_mark = mark };
    }

    fn start_at(&mut self, top: usize) {
        self.note_pages_to_spare();
        self.nursery_top = top;
        self.set_pointer(top);
    }

    #[inline(always)]
    fn nursery_start(&self) -> usize {
        self.window.start() + NURSERY
    }

    #[inline(always)]
    fn pointer(&self) -> usize {
        // SAFETY: the context is at the start of the window.
        unsafe { (*self.context()).young }
    }

    #[inline(always)]
    fn set_pointer(&mut self, pointer: usize) {
        // SAFETY: the context is at the start of the window.
        unsafe { (*self.context()).young = pointer };
    }
}

/// The window may go to another instance, which would hold its pages without knowing of them.
impl Drop for YoungSpace {
    fn drop(&mut self) {
        // SAFETY: the context is at the start of the window.
        let has_pages_to_spare = unsafe { (*self.context()).has_pages_to_spare() };
        if is_crowded() && (self.has_kept_pages || has_pages_to_spare) {
            self.release_all();
        }
    }
}
