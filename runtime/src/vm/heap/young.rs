//! The young generation's part of the window, and how large it should be.
//!
//! The nursery comes first, and then two survivor spaces, all committed together. Before a collection
//! that may double the nursery, the survivor spaces move up out of its way.

use std::io;
use std::ops::Range;

use crate::image::Settings;
use crate::os::{self, HUGE_PAGE};
use crate::vm::context::{Context, FAR_STATICS, NURSERY, in_window};
use crate::vm::memory::WORD;
use crate::vm::object::Ref;
use crate::vm::window::{Window, is_crowded};

/// Half of a typical L2 cache, which leaves room for what the program reads.
const MIN_NURSERY: usize = 512 << 10;
const MAX_NURSERY: usize = 32 << 20;
/// How large the nursery may grow however little is old.
const FREE_NURSERY: usize = 8 << 20;
/// How much of the nursery an idle instance may have used, and not think of giving it back.
const IDLE_NURSERY: usize = 8 << 10;

const _: () = assert!(NURSERY + 2 * MAX_NURSERY <= FAR_STATICS);

pub(super) struct YoungSpace {
    window: Window,
    /// The room for the nursery, and for both survivor spaces together. It is a power of two.
    extent: usize,
    /// Where the allocation pointer started.
    nursery_top: usize,
    /// The size that the nursery should have.
    nursery_size: usize,
    /// The sizes that it may have.
    nursery_bounds: (usize, usize),
    /// How many collections in a row found next to nothing alive.
    quiet_collections: u32,
    /// Whether it has chosen to keep pages that it could spare.
    has_kept_pages: bool,
    /// The objects that have survived one collection.
    pub survivors: Range<usize>,
}

impl YoungSpace {
    pub fn new(settings: &Settings) -> io::Result<YoungSpace> {
        let largest = (settings.heap_limit / 4).clamp(1 << 10, MAX_NURSERY) / WORD * WORD;
        let nursery_bounds = match settings.nursery_size {
            Some(size) => (size.min(largest), size.min(largest)),
            None => (MIN_NURSERY.min(largest), largest),
        };
        let extent = nursery_bounds.0.max(2 * WORD).next_power_of_two();
        let window = Window::new(NURSERY + 2 * extent)?;
        let survivors = window.start() + NURSERY + extent;
        let mut space = YoungSpace {
            window,
            extent,
            nursery_top: 0,
            nursery_size: nursery_bounds.0,
            nursery_bounds,
            quiet_collections: 0,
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
        self.nursery_size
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
        let nursery = self.largest_nursery(old_size).max(self.nursery_size);
        (nursery + nursery / 2).max(self.capacity())
    }

    /// The empty survivor space, or as much of it as suits the nursery's size. What overflows is
    /// promoted at once: so much surviving is a sign of long lives.
    pub fn empty_survivor_space(&self) -> Range<usize> {
        let first = self.nursery_start() + self.extent;
        let start = if self.survivors.start == first { first + self.extent / 2 } else { first };
        start..start + self.nursery_size / 2
    }

    /// Makes room for a nursery of `size` bytes, from the next collection on.
    pub fn extend(&mut self, size: usize) -> io::Result<()> {
        if size > self.extent {
            let extent = size.next_power_of_two();
            os::check_room(2 * (extent - self.extent))?;
            let start = self.nursery_start();
            self.window.commit(start..start + 2 * extent)?;
            self.window.use_huge_pages(self.window.range(), self.nursery_size > HUGE_PAGE);
            self.extent = extent;
        }
        Ok(())
    }

    /// Comes before a collection. If the system refuses, the nursery only stays as it is.
    pub fn prepare_to_double(&mut self) {
        if 2 * self.nursery_size <= self.nursery_bounds.1 {
            _ = self.extend(2 * self.nursery_size);
        }
    }

    /// A small nursery stays in the cache, and a large one lets more objects die before they are
    /// copied. The share that `survived` decides. The old space has `old_size` bytes of objects.
    pub fn adapt(&mut self, survived: usize, old_size: usize) {
        let size = self.nursery_size;
        let room = self.survivors.start - self.nursery_start();
        self.quiet_collections = if survived < size / 256 { self.quiet_collections + 1 } else { 0 };
        if survived > size / 32 && 2 * size <= self.largest_nursery(old_size).min(room) {
            self.nursery_size *= 2;
            self.window.use_huge_pages(self.window.range(), self.nursery_size > HUGE_PAGE);
        } else if self.quiet_collections >= 8 && size / 2 >= self.nursery_bounds.0 {
            self.quiet_collections = 0;
            self.nursery_size /= 2;
        }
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

    /// Keeps the nursery from growing again, because memory is short.
    pub fn stop_growing(&mut self) {
        self.nursery_bounds.1 = self.nursery_size;
    }

    fn largest_nursery(&self, old_size: usize) -> usize {
        self.nursery_bounds.1.min(FREE_NURSERY.max(old_size / 2))
    }

    /// Starts an empty nursery of at least `needed` bytes, for which it has been
    /// [extended](Self::extend).
    pub fn refill(&mut self, needed: usize) {
        let size = needed.max(self.nursery_size / WORD * WORD);
        self.start_at(self.nursery_start() + size);
    }

    /// Starts an empty nursery with what the last one left unused.
    pub fn keep_remainder(&mut self) {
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
        if std::mem::replace(&mut self.nursery_size, self.nursery_bounds.0) > HUGE_PAGE {
            self.window.use_huge_pages(self.window.range(), false);
        }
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
