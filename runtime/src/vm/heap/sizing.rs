//! How large the nursery should be, and how much of what survives should get a second chance.
//!
//! A small nursery stays in the cache, and a large one lets more objects die before they are copied.
//! So it grows while much survives, unless what survives is *lasting*: it survives the next collection
//! too, and the next major one. Such data has to be copied anyway, so that is best done once, and from
//! the cache.

use crate::image::Settings;
use crate::vm::memory::WORD;

/// About an L2 cache.
const MIN_NURSERY: usize = 512 << 10;
pub(super) const MAX_NURSERY: usize = 32 << 20;
/// How large the nursery may grow however little is live.
const FREE_NURSERY: usize = 8 << 20;
/// How large it is for lasting data: a core's share of an L3 cache.
const CACHED_NURSERY: usize = 2 << 20;
/// While survivors are promoted at once, one collection in this many checks that they still last.
const SAMPLE_PERIOD: u64 = 8;

/// What a minor collection found, in bytes.
pub(super) struct Survival {
    /// All that it copied.
    pub copied: usize,
    /// The survivors of the collection before,
    pub aged: usize,
    /// and those of them that it copied again.
    pub aged_copied: usize,
}

pub(super) struct Sizing {
    /// The size that the nursery should have.
    pub nursery: usize,
    least: usize,
    most: usize,
    /// What the last major collection found live.
    live: usize,
    /// Whether it found that much of what had been promoted was dead.
    was_premature: bool,
    /// For how many collections nearly all survivors have been known to survive again.
    lasting_collections: u64,
    /// How many collections in a row found next to nothing alive.
    quiet_collections: u32,
}

impl Sizing {
    pub fn new(settings: &Settings) -> Sizing {
        let largest = (settings.heap_limit / 4).clamp(1 << 10, MAX_NURSERY) / WORD * WORD;
        let least = settings.nursery_size.unwrap_or(MIN_NURSERY).min(largest);
        Sizing {
            nursery: least,
            least,
            most: settings.nursery_size.map_or(largest, |_| least),
            live: 0,
            was_premature: false,
            lasting_collections: 0,
            quiet_collections: 0,
        }
    }

    /// How much the next collection may copy to a survivor space. What overflows is promoted. There
    /// is always some room, for what the innermost frames are working on.
    pub fn survivor_room(&self) -> usize {
        let is_sample = self.lasting_collections.is_multiple_of(SAMPLE_PERIOD);
        if is_sample || self.was_premature { self.nursery / 2 } else { self.nursery / 32 }
    }

    pub fn may_double(&self) -> bool {
        2 * self.nursery <= self.largest()
    }

    fn largest(&self) -> usize {
        let is_lasting = self.lasting_collections > 0 && !self.was_premature;
        if is_lasting { self.most.min(CACHED_NURSERY) } else { self.largest_beside(self.live) }
    }

    /// The most that it grows to while this many bytes are live.
    pub fn largest_beside(&self, live: usize) -> usize {
        self.most.min(FREE_NURSERY.max(live / 2))
    }

    /// Follows a minor collection. There is `room` for a nursery of that size.
    pub fn adapt(&mut self, survival: &Survival, room: usize) {
        let Survival { copied, aged, aged_copied } = *survival;
        let size = self.nursery;
        let is_lasting = match aged > size / 16 {
            true => aged_copied > aged - aged / 8,
            false => self.lasting_collections > 0 && copied > size / 16,
        };
        self.lasting_collections = if is_lasting { self.lasting_collections + 1 } else { 0 };
        self.quiet_collections = if copied < size / 256 { self.quiet_collections + 1 } else { 0 };
        if copied > size / 32 && self.may_double() && 2 * size <= room {
            self.nursery *= 2;
        } else if self.quiet_collections >= 8 {
            self.quiet_collections = 0;
            self.halve_to(size / 2);
        }
    }

    /// Follows a major collection, which found `live` bytes, and `freed` others.
    pub fn note_major(&mut self, live: usize, freed: usize) {
        self.was_premature = freed > live.saturating_sub(self.live) / 2;
        self.live = live;
    }

    /// Halves the nursery until it is no larger than `size`, or as small as it may be.
    pub fn halve_to(&mut self, size: usize) {
        while self.nursery > size && self.nursery / 2 >= self.least {
            self.nursery /= 2;
        }
    }

    /// Keeps the nursery from growing again, because memory is short.
    pub fn stop_growing(&mut self) {
        self.most = self.nursery;
    }
}
