//! Keeps track of the free parts of a range of numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Gives out the smallest free range that fits, and joins ranges that come to touch.
#[derive(Clone, Default)]
pub struct FreeList {
    /// The end of each range, by its start.
    ends: BTreeMap<u32, u32>,
    /// The size and the start of each.
    by_size: BTreeSet<(u32, u32)>,
}

impl FreeList {
    /// The start of `size` numbers that were free, if there are any such and `size` is not zero.
    pub fn take(&mut self, size: u32) -> Option<u32> {
        let &(found, start) = self.by_size.range((size, 0)..).next().filter(|_| size > 0)?;
        self.remove(start..start + found);
        if found > size {
            self.insert(start + size..start + found);
        }
        Some(start)
    }

    /// Frees `range`, and gives the whole free range that it is now part of.
    pub fn give(&mut self, mut range: Range<u32>) -> Range<u32> {
        if let Some((&start, &end)) = self.ends.range(..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            range.start = start;
        }
        if let Some(&end) = self.ends.get(&range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range.clone());
        range
    }

    fn insert(&mut self, range: Range<u32>) {
        self.ends.insert(range.start, range.end);
        self.by_size.insert((range.end - range.start, range.start));
    }

    fn remove(&mut self, range: Range<u32>) {
        self.ends.remove(&range.start);
        self.by_size.remove(&(range.end - range.start, range.start));
    }
}

#[test]
fn neighbours_join_and_the_best_fit_is_taken() {
    let mut free = FreeList::default();
    free.give(0..4);
    free.give(20..22);
    free.give(8..12);
    assert_eq!(free.give(4..8), 0..12);
    assert_eq!(
        [2, 13, 5, 7, 1].map(|size| free.take(size)),
        [Some(20), None, Some(0), Some(5), None]
    );
}
