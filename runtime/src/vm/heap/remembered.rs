//! The remembered set: every slot outside the young objects that holds a young reference.
//!
//! It may list a slot twice, or one that no longer qualifies. The barrier appends to it through
//! the context. When it fills up it drops repeats. If it still needs more than its share of memory,
//! or more than the system gives, it *overflows*: it forgets its slots, and the next minor collection
//! looks at all of them.

use crate::vm::context::Context;
use crate::vm::memory::WORD;

/// Small, since every instance has it.
const FIRST_CAPACITY: usize = 16;
/// Up to this many slots, repeats cost the collector less than sorting would.
const UNSORTED: usize = 1 << 17;
/// Beyond those, it holds one slot for this many words of the old space. So a scan of the whole space
/// costs a constant for each store that led to it.
const OLD_WORDS_PER_SLOT: usize = 8;

pub(crate) struct Remembered {
    /// Its length is stale: the context has the true end.
    slots: Slots,
    context: *mut Context,
}

/// The set, while compiled code does not run. The list always has room for one more.
#[derive(Default)]
pub(super) struct Slots {
    pub list: Vec<usize>,
    pub has_overflowed: bool,
    /// The capacity past which it does not grow.
    most: usize,
}

impl Remembered {
    pub(super) fn new(context: *mut Context) -> Remembered {
        let mut remembered = Remembered { slots: Slots::default(), context };
        remembered.put(Slots { list: Vec::with_capacity(FIRST_CAPACITY), ..Slots::default() });
        remembered
    }

    /// Compiled code must not run until the slots are [put](Self::put) back. `old_size` is that of
    /// the old space.
    pub(super) fn take(&mut self, old_size: usize) -> Slots {
        // SAFETY: the context outlives the heap, and the barrier has written every entry up to the
        // address that it holds, which is within the capacity.
        unsafe {
            let bytes = (*self.context).remembered_next - self.slots.list.as_ptr() as usize;
            self.slots.list.set_len(bytes / WORD);
        }
        let mut slots = std::mem::take(&mut self.slots);
        slots.most = 2 * UNSORTED + old_size / WORD / OLD_WORDS_PER_SLOT;
        slots.keep_room();
        slots
    }

    /// Frees all but the room for `spare` more slots.
    pub(super) fn shrink(&mut self, spare: usize) {
        let mut slots = self.take(usize::MAX);
        slots.list.shrink_to(slots.list.len() + spare.max(FIRST_CAPACITY));
        self.put(slots);
    }

    pub(super) fn capacity(&self) -> usize {
        self.slots.list.capacity()
    }

    pub(super) fn put(&mut self, mut slots: Slots) {
        let free = slots.list.spare_capacity_mut().as_mut_ptr_range();
        // SAFETY: the context outlives the heap.
        unsafe {
            (*self.context).remembered_next = free.start as usize;
            (*self.context).remembered_end = free.end as usize;
        }
        self.slots = slots;
    }
}

impl Slots {
    #[inline]
    pub fn push(&mut self, slot: usize) {
        self.list.push(slot);
        self.keep_room();
    }

    #[inline]
    fn keep_room(&mut self) {
        if self.list.len() == self.list.capacity() {
            self.make_room();
        }
    }

    /// Leaves at least half of the list free.
    #[cold]
    fn make_room(&mut self) {
        if self.list.len() >= UNSORTED && !self.has_overflowed {
            self.list.sort_unstable();
            self.list.dedup();
        }
        let count = self.list.len();
        if self.has_overflowed
            || 2 * count > self.most
            || self.list.try_reserve_exact(count).is_err()
        {
            self.has_overflowed = true;
            self.list.clear();
        }
    }
}
