//! The major collector's bitmap: which old words are live, and where that puts each object.

use std::collections::TryReserveError;
use std::ops::Range;

use crate::region::Origin;
use crate::vm::memory::{WORD, read};
use crate::vm::object::{Header, Ref};

const BITS: usize = u64::BITS as usize;

/// The marker's work list always has an entry for this many bytes of the old space,
const BYTES_PER_SURE_ENTRY: usize = 512;
/// and grows to about one for this many, if the system allows.
const BYTES_PER_ENTRY: usize = 64;

/// An old space of up to this capacity keeps no tables between collections, where they would cost an
/// idle instance mappings. They fit in what the runtime always leaves the host.
const UNRESERVED_BYTES: usize = 32 << 20;

/// What marking tells of its progress. `()` listens to nothing, and so costs nothing.
pub(super) trait Listener {
    /// `object` is about to be marked, and its header read.
    ///
    /// # Safety
    /// It is an old object.
    unsafe fn reach(&mut self, _object: Ref) {}
}

impl Listener for () {}

/// A bit for each word of the old space, and the collector's other tables. They are
/// [reserved](LiveWords::reserve) as the space grows, so a collection cannot be refused memory.
#[derive(Default)]
pub(super) struct LiveWords {
    pub space: Range<usize>,
    /// It ends in at least one clear bit.
    bits: Vec<u64>,
    /// For each entry of `bits`, where its first live word goes.
    starts: Vec<usize>,
    /// Objects that are yet to be marked.
    pending: Vec<Ref>,
    /// Whether some were left out of `pending`.
    has_overflowed: bool,
}

impl LiveWords {
    /// Makes room for an old space of this capacity.
    pub fn reserve(&mut self, capacity: usize) -> Result<(), TryReserveError> {
        if capacity <= UNRESERVED_BYTES {
            return Ok(());
        }
        let entries = Self::entries(capacity);
        self.bits.try_reserve_exact(entries.saturating_sub(self.bits.len()))?;
        self.starts.try_reserve_exact(entries)?;
        self.pending.try_reserve_exact(capacity / BYTES_PER_SURE_ENTRY)
    }

    /// Forgets the marks, and keeps only the room for an old space of this capacity.
    pub fn finish(&mut self, capacity: usize) {
        if capacity <= UNRESERVED_BYTES {
            *self = LiveWords::default();
        }
        self.bits.clear();
        self.bits.shrink_to(Self::entries(capacity));
        self.starts.clear();
        self.starts.shrink_to(Self::entries(capacity));
        self.pending.shrink_to(capacity / BYTES_PER_SURE_ENTRY);
    }

    fn entries(bytes: usize) -> usize {
        bytes / WORD / BITS + 1
    }

    pub fn start(&mut self, space: Range<usize>) {
        self.bits.resize(Self::entries(space.len()), 0);
        self.pending.reserve(1 + space.len() / BYTES_PER_SURE_ENTRY);
        self.space = space;
    }

    /// Lays the marked objects out from `top` on.
    pub fn plan_moves(&mut self, mut top: usize) {
        self.starts.extend(self.bits.iter().map(|bits| {
            let start = top;
            top += bits.count_ones() as usize * WORD;
            start
        }));
    }

    #[inline(always)]
    fn push(&mut self, object: Ref) {
        if self.pending.len() < self.pending.capacity() || self.grow_pending() {
            self.pending.push(object);
        }
    }

    #[cold]
    fn grow_pending(&mut self) -> bool {
        let count = self.pending.len();
        let has_grown = !self.has_overflowed
            && count < self.space.len() / BYTES_PER_ENTRY
            && self.pending.try_reserve_exact(count).is_ok();
        self.has_overflowed |= !has_grown;
        has_grown
    }

    /// The size of the marked objects.
    pub fn bytes(&self) -> usize {
        self.bits.iter().map(|bits| bits.count_ones() as usize * WORD).sum()
    }

    /// The index and bit of the word at `address`.
    #[inline(always)]
    fn locate(&self, address: usize) -> (usize, usize) {
        let word = (address - self.space.start) / WORD;
        (word / BITS, word % BITS)
    }

    fn address(&self, index: usize, bit: u32) -> usize {
        self.space.start + (index * BITS + bit as usize) * WORD
    }

    #[inline(always)]
    pub fn is_unmarked(&self, object: Ref) -> bool {
        self.space.contains(&object) && {
            let (index, bit) = self.locate(object);
            self.bits[index] >> bit & 1 == 0
        }
    }

    /// # Safety
    /// `root` is null or a live object.
    #[inline]
    pub unsafe fn mark_from(&mut self, root: Ref, origin: Origin, listener: &mut impl Listener) {
        self.push(root);
        while let Some(object) = self.pending.pop() {
            if !self.is_unmarked(object) {
                continue;
            }
            // SAFETY: what a live object refers to is live.
            unsafe {
                listener.reach(object);
                let descriptor = Header::of(object).descriptor(origin);
                self.mark_words(object, descriptor.size_of(object) / WORD);
                let first = self.pending.len();
                descriptor.for_each_reference(object, |slot| {
                    if self.is_unmarked(read(slot)) {
                        self.push(read(slot));
                    }
                });
                // The first slot first, which is the order that promotion laid them out in.
                self.pending[first..].reverse();
            }
        }
    }

    /// Marks what did not fit on the work list, which is always the child of a marked object. Says
    /// whether there was any.
    pub fn mark_overflow(&mut self, origin: Origin, listener: &mut impl Listener) -> bool {
        if !std::mem::take(&mut self.has_overflowed) {
            return false;
        }
        let mut next = self.space.start;
        while let Some(object) = self.next_marked(next) {
            // SAFETY: the first marked word after an object starts another, whose children are live.
            unsafe {
                let descriptor = Header::of(object).descriptor(origin);
                descriptor.for_each_reference(object, |slot| {
                    self.mark_from(read(slot), origin, listener)
                });
                next = object + descriptor.size_of(object);
            }
        }
        true
    }

    #[inline(always)]
    fn mark_words(&mut self, object: Ref, mut count: usize) {
        let (mut index, mut bit) = self.locate(object);
        while bit + count >= BITS {
            self.bits[index] |= u64::MAX << bit;
            (index, count, bit) = (index + 1, count - (BITS - bit), 0);
        }
        self.bits[index] |= ((1 << count) - 1) << bit;
    }

    #[inline(always)]
    pub fn next_marked(&self, from: usize) -> Option<Ref> {
        let (mut index, bit) = self.locate(from);
        let mut bits = self.bits[index] & u64::MAX << bit;
        while bits == 0 {
            index += 1;
            bits = *self.bits.get(index)?;
        }
        Some(self.address(index, bits.trailing_zeros()))
    }
}

/// Where each marked object will go.
pub(super) struct Moves<'a> {
    pub live: &'a LiveWords,
    /// From the first dead word on; or everything, if the space has moved.
    pub moving: Range<usize>,
}

impl Moves<'_> {
    pub fn new(live: &LiveWords, start: usize) -> Moves<'_> {
        let gap = live.bits.iter().position(|&bits| bits != u64::MAX).expect("it ends in a gap");
        let first_dead = live.address(gap, live.bits[gap].trailing_ones());
        let moving =
            if start == live.space.start { first_dead..live.space.end } else { live.space.clone() };
        Moves { live, moving }
    }

    #[inline(always)]
    pub fn destination(&self, object: Ref) -> Ref {
        if !self.moving.contains(&object) {
            return object;
        }
        let (index, bit) = self.live.locate(object);
        let before = self.live.bits[index] & ((1 << bit) - 1);
        self.live.starts[index] + before.count_ones() as usize * WORD
    }
}
