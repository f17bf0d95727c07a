//! The remembered set: every slot outside the young objects that holds a young reference.
//!
//! It may list a slot twice, or one that no longer qualifies. The barrier appends to it through
//! the context. When it fills up it drops repeats, so it never outgrows the heap that it describes.

use crate::vm::context::Context;
use crate::vm::memory::WORD;

/// Up to this many slots, repeats cost the collector less than sorting would.
const UNSORTED: usize = 1 << 17;

pub(crate) struct Remembered {
    /// Its length is stale: the context has the true end.
    slots: Vec<usize>,
    context: *mut Context,
}

impl Remembered {
    pub fn new(context: *mut Context) -> Remembered {
        let mut remembered = Remembered { slots: Vec::new(), context };
        remembered.put(Vec::new());
        remembered
    }

    pub fn insert(&mut self, slot: usize) {
        let mut slots = self.take();
        slots.push(slot);
        if slots.len() == slots.capacity() {
            compact(&mut slots);
        }
        self.put(slots);
    }

    /// Called by the barrier once it has filled the buffer.
    pub fn make_room(&mut self) {
        let mut slots = self.take();
        compact(&mut slots);
        self.put(slots);
    }

    /// Compiled code must not run until the slots are [put](Self::put) back.
    pub fn take(&mut self) -> Vec<usize> {
        // SAFETY: the context outlives the heap, and the barrier has written every entry up to the
        // address that it holds, which is within the capacity.
        unsafe {
            let bytes = (*self.context).remembered_next - self.slots.as_ptr() as usize;
            self.slots.set_len(bytes / WORD);
        }
        std::mem::take(&mut self.slots)
    }

    pub fn put(&mut self, mut slots: Vec<usize>) {
        slots.reserve(if slots.capacity() == 0 { 1 << 10 } else { 1 });
        let free = slots.spare_capacity_mut().as_mut_ptr_range();
        // SAFETY: the context outlives the heap.
        unsafe {
            (*self.context).remembered_next = free.start as usize;
            (*self.context).remembered_end = free.end as usize;
        }
        self.slots = slots;
    }
}

/// Leaves at least half of the buffer free.
fn compact(slots: &mut Vec<usize>) {
    if slots.len() >= UNSORTED {
        slots.sort_unstable();
        slots.dedup();
    }
    slots.reserve(slots.len());
}
