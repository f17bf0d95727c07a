//! The heap's part in giving back the memory of an [idle](crate::vm::idle) instance.

use super::Heap;
use crate::vm::roots::Roots;

/// An old space of this size takes about as long to compact as the rest of shrinking does.
const SMALL_OLD_SPACE: usize = 64 << 10;

impl Heap {
    /// Keeps the pages that it could spare, and does not offer them again until after the next collection.
    pub fn keep_pages(&mut self) {
        self.young.keep_pages();
    }

    /// Whether a major collection would cost little beside what was allocated since the last shrinking.
    pub fn is_worth_compacting(&self) -> bool {
        (self.old.size as u64)
            <= SMALL_OLD_SPACE as u64 + self.stats().bytes_allocated - self.allocated_when_shrunk
    }

    pub fn shrink(&mut self, compact: bool, roots: &mut Roots) {
        // Being over the limit, or refused memory, is for the next allocation to report.
        if self.promote_all(compact, roots).is_err() {
            return self.keep_pages();
        }
        self.allocated_when_shrunk = self.stats.bytes_allocated;
        self.young.shrink();
        self.old.release_unused();
        self.remembered.shrink(0);
        self.pending = Vec::new();
    }
}
