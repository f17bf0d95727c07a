//! The major collector's tables: which old words are live, and where their references lead.

use std::collections::TryReserveError;
use std::ops::Range;

use crate::vm::memory::{WORD, prefetch};
use crate::vm::object::Ref;

pub(super) const BITS: usize = u64::BITS as usize;
/// The bytes of the old space that a [`Card`] stands for.
const CARD: usize = 32 << 10;

/// The marker's work list always has an entry for this many bytes of the old space,
const BYTES_PER_SURE_ENTRY: usize = 512;
/// and room for the references of any small object.
const LEAST_ENTRIES: usize = 2 * BITS;

/// An old space of up to this capacity keeps no tables between collections, where they would cost an
/// idle instance mappings. They fit in what the runtime always leaves the host.
const UNRESERVED_BYTES: usize = 32 << 20;

/// Adjacent objects that the marker reached one after another.
pub(super) struct Run {
    pub start: Ref,
    pub end: Ref,
    /// No old object that they refer to is further than this from the start of the space.
    pub reach: usize,
}

/// Sums up the [`Run`]s that start in one part of the space.
#[derive(Clone, Copy)]
pub(super) struct Card {
    /// The lowest of their starts, or `usize::MAX` if there are none.
    pub first: Ref,
    pub reach: usize,
}

/// A bit for each word of the old space, and the collector's other tables. They are
/// [reserved](LiveWords::reserve) as the space grows, so a collection cannot be refused memory.
#[derive(Default)]
pub(super) struct LiveWords {
    pub space: Range<usize>,
    /// The size of the marked objects.
    pub bytes: usize,
    /// It ends in at least one clear bit.
    pub bits: Vec<u64>,
    pub cards: Vec<Card>,
    /// For each entry of `bits` whose words move, where the first live one goes.
    pub starts: Vec<usize>,
    /// The marker's work list.
    pub pending: Vec<usize>,
    /// Whether that has lost entries.
    pub has_overflowed: bool,
}

impl LiveWords {
    /// Makes room for an old space of this capacity.
    pub fn reserve(&mut self, capacity: usize) -> Result<(), TryReserveError> {
        if capacity <= UNRESERVED_BYTES {
            return Ok(());
        }
        let entries = Self::entries(capacity);
        self.bits.try_reserve_exact(entries.saturating_sub(self.bits.len()))?;
        self.cards.try_reserve_exact((capacity / CARD + 1).saturating_sub(self.cards.len()))?;
        self.starts.try_reserve_exact(entries)?;
        self.pending.try_reserve_exact(capacity / BYTES_PER_SURE_ENTRY)
    }

    /// Forgets the marks, and keeps only the room for an old space of this capacity.
    pub fn finish(&mut self, capacity: usize) {
        fn reset<T>(table: &mut Vec<T>, room: usize) {
            table.clear();
            table.shrink_to(room);
        }
        if capacity <= UNRESERVED_BYTES {
            *self = LiveWords::default();
        }
        reset(&mut self.bits, Self::entries(capacity));
        reset(&mut self.cards, capacity / CARD + 1);
        reset(&mut self.starts, Self::entries(capacity));
        reset(&mut self.pending, capacity / BYTES_PER_SURE_ENTRY);
        self.has_overflowed = false;
    }

    /// The memory that the tables may hold.
    pub fn resident(&self) -> usize {
        (self.bits.capacity() + self.starts.capacity() + self.pending.capacity()) * WORD
            + self.cards.capacity() * size_of::<Card>()
    }

    fn entries(bytes: usize) -> usize {
        bytes / WORD / BITS + 1
    }

    pub fn start(&mut self, space: Range<usize>) {
        self.bits.resize(Self::entries(space.len()), 0);
        self.cards.resize(space.len() / CARD + 1, Card { first: usize::MAX, reach: 0 });
        self.pending.reserve(LEAST_ENTRIES.max(space.len() / BYTES_PER_SURE_ENTRY));
        self.space = space;
        self.bytes = 0;
    }

    /// The index and bit of the word at `address`.
    #[inline(always)]
    pub fn locate(&self, address: usize) -> (usize, usize) {
        let word = (address - self.space.start) / WORD;
        (word / BITS, word % BITS)
    }

    #[inline(always)]
    pub fn address(&self, index: usize, bit: u32) -> usize {
        self.space.start + (index * BITS + bit as usize) * WORD
    }

    /// Whether the word at `address`, which is in the space, is marked.
    #[inline(always)]
    pub fn is_marked(&self, address: usize) -> bool {
        let (index, bit) = self.locate(address);
        self.bits[index] >> bit & 1 != 0
    }

    /// Whether `address` is in the space, and not marked.
    #[inline(always)]
    pub fn is_unmarked(&self, address: usize) -> bool {
        self.space.contains(&address) && !self.is_marked(address)
    }

    /// Starts to load an old object and its mark.
    #[inline(always)]
    pub fn prefetch(&self, object: Ref) {
        prefetch(object);
        prefetch(self.bits.as_ptr().wrapping_add(self.locate(object).0) as usize);
    }

    /// Marks `run`, which is in the space.
    #[inline(always)]
    pub fn mark(&mut self, run: &Run) {
        self.bytes += run.end - run.start;
        let card = &mut self.cards[(run.start - self.space.start) / CARD];
        *card = Card { first: card.first.min(run.start), reach: card.reach.max(run.reach) };

        let mut count = (run.end - run.start) / WORD;
        let (mut index, mut bit) = self.locate(run.start);
        while bit + count >= BITS {
            self.bits[index] |= u64::MAX << bit;
            (index, count, bit) = (index + 1, count - (BITS - bit), 0);
        }
        self.bits[index] |= ((1 << count) - 1) << bit;
    }

    /// The first word from `from` on whose mark is as wanted.
    #[inline(always)]
    fn find(&self, from: usize, is_marked: bool) -> Option<usize> {
        let flip = if is_marked { 0 } else { u64::MAX };
        let (mut index, bit) = self.locate(from);
        let mut bits = (self.bits[index] ^ flip) & u64::MAX << bit;
        while bits == 0 {
            index += 1;
            bits = *self.bits.get(index)? ^ flip;
        }
        Some(self.address(index, bits.trailing_zeros()))
    }

    #[inline(always)]
    pub fn next_marked(&self, from: usize) -> Option<Ref> {
        self.find(from, true)
    }

    /// The stretches of marked words from `from` on, each as long as it can be.
    #[inline(always)]
    pub fn stretches(&self, mut from: usize) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let start = self.find(from, true)?;
            from = self.find(start, false)?;
            Some(start..from)
        })
    }
}
