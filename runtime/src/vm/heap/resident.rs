//! Gives memory back after a peak.
//!
//! A major collection leaves the heap twice the live data and some slack. But a program that promotes
//! nothing more would never have one. So now and then a *survey* marks for a short while. If it gets
//! to the end, little is live, and a collection is both cheap and worth it.

use super::marker::Listener;
use super::{Cause, Heap, major};
use crate::vm::memory::{WORD, read};
use crate::vm::object::WeakSlot;
use crate::vm::roots::Roots;

/// What the heap may keep beyond twice the live data: enough that a small one reuses its pages.
const SLACK: usize = 18 << 20;
/// What it may keep beyond the live data, when the aim is to give memory back.
const LEAN_SLACK: usize = 8 << 20;
/// How much more it takes for a survey to call for a collection.
const TOLERANCE: usize = 4 << 20;
/// How many entries the minor collector's lists keep room for.
const KEPT_ENTRIES: usize = 32 << 10;

/// The stack's unused pages are given back once this much has been allocated, and again each time
/// that the total has doubled,
const FIRST_STACK_PERIOD: u64 = 128 << 20;
/// or has grown by this much.
const LAST_STACK_PERIOD: u64 = 4 << 30;

/// When memory was last looked for, in bytes allocated.
#[derive(Default)]
pub(super) struct Schedule {
    last_survey: u64,
    surveys: u32,
    last_stack_release: u64,
}

impl Heap {
    /// Ends a major collection, which found `live` bytes. The old space needs no more than `capacity`.
    pub(super) fn give_back(&mut self, live: usize, capacity: usize, cause: Cause) {
        let spare = match cause {
            Cause::Allocation => live + SLACK,
            Cause::Reclaiming => LEAN_SLACK,
        };
        self.young.trim(spare);
        self.remembered.shrink(KEPT_ENTRIES);
        self.pending.shrink_to(KEPT_ENTRIES);
        self.old.shrink(capacity);
        self.marks.finish(self.old.capacity());
        let allowed = (live + spare).saturating_sub(self.resident() - self.old.resident());
        self.old.release_beyond(allowed);
        self.schedule.last_survey = self.stats.bytes_allocated;
    }

    /// At most how much memory the heap holds.
    fn resident(&self) -> usize {
        let lists = (self.remembered.capacity() + self.pending.capacity()) * WORD;
        self.old.resident() + self.young.resident() + self.marks.resident() + lists
    }

    /// Follows a minor collection. Nothing shows how deep the stack has been, and a program that
    /// recurses again pays a fault for each page, so this is rare.
    pub(super) fn release_stack_if_due(&mut self, roots: &mut Roots) {
        let last = &mut self.schedule.last_stack_release;
        if self.stats.bytes_allocated - *last
            >= (*last).clamp(FIRST_STACK_PERIOD, LAST_STACK_PERIOD)
        {
            *last = self.stats.bytes_allocated;
            roots.stack.release_unused();
        }
    }

    /// Follows a minor collection. Whether a survey is due, and shows that the heap is too large.
    ///
    /// One is due each time that the program has allocated the heap's size. It may mark 1/128 of
    /// that, every second one twice as much, every fourth four times, and so on. So all of them
    /// together mark at most 1/32 of what is allocated.
    pub(super) fn is_peak_over(&mut self, roots: &mut Roots) -> bool {
        let resident = self.resident();
        let excess = resident.saturating_sub(SLACK + TOLERANCE);
        if excess == 0 || self.stats.bytes_allocated - self.schedule.last_survey < resident as u64 {
            return false;
        }
        self.schedule.last_survey = self.stats.bytes_allocated;
        self.schedule.surveys = self.schedule.surveys.wrapping_add(1);
        let affordable = (resident / 128) << self.schedule.surveys.trailing_zeros().min(6);
        self.is_live_within(affordable.min(excess / 2), roots)
    }

    /// Whether it is sure that no more than `bytes` are live. It takes time in step with those.
    fn is_live_within(&mut self, bytes: usize, roots: &mut Roots) -> bool {
        let ephemerons = &self.watched.ephemerons.entries;
        let root_bytes = roots.stack.depth() + self.young.survivors.len() + ephemerons.len() * WORD;
        let mut budget = Budget(bytes.checked_sub(root_bytes));
        if budget.0.is_none() {
            return false;
        }
        let mut marks = std::mem::take(&mut self.marks);
        marks.start(self.old.objects());
        // SAFETY: a root holds null or a live object, and so does an ephemeron between collections.
        let mut mark = |slot| unsafe {
            if budget.0.is_some() {
                marks.mark_from(read(slot), self.origin, &mut budget);
            }
        };
        major::for_each_root(self, roots, &mut mark);
        ephemerons.iter().for_each(|ephemeron| mark(ephemeron + WeakSlot::Value.offset()));
        let is_within = budget.0.is_some() && !marks.has_overflowed;
        marks.finish(self.old.capacity());
        self.marks = marks;
        is_within
    }
}

/// How many more bytes a survey may mark, until it has met too many.
struct Budget(Option<usize>);

impl Listener for Budget {
    #[inline(always)]
    fn admit(&mut self, size: usize) -> bool {
        self.0 = self.0.and_then(|left| left.checked_sub(size));
        self.0.is_some()
    }
}
