//! The generational heap: its spaces, and when to collect and resize them.
//!
//! Objects start in the nursery. A [`minor`] collection copies the live ones to a survivor space,
//! and promotes those that were there already. A [`major`] collection slides the old space together.

mod major;
mod minor;
mod remembered;

use std::io;
use std::ops::Range;
use std::time::Instant;

use super::context::{Context, NURSERY, SURVIVORS, WINDOW, in_window};
use super::memory::{HUGE_PAGE, Mapping, WORD, read, write};
use super::object::Ref;
use super::roots::Roots;
use crate::{Options, RunStats};
use remembered::Remembered;

/// The most that compiled code allocates with one test of the nursery.
pub(crate) const MAX_INLINE_BYTES: usize = 16 << 20;

/// Half of a typical L2 cache, which leaves room for what the program reads.
const MIN_NURSERY: usize = 512 << 10;
const MAX_NURSERY: usize = 32 << 20;
/// How large the nursery may grow however little is old.
const FREE_NURSERY: usize = 8 << 20;
const SURVIVOR_SPACE: usize = (NURSERY - SURVIVORS) / 2;
/// More than the nursery and the survivors together.
const PROMOTION_ROOM: usize = 2 * MAX_NURSERY;
/// The least that the old space grows by between major collections.
const MIN_OLD_GROWTH: usize = 4 << 20;
/// What a stress test leaves in freed memory. It is no address.
const POISON: u8 = 0xde;

#[derive(Debug)]
pub(crate) struct OutOfMemory;

pub(super) struct Heap {
    window: Mapping,
    context: *mut Context,
    /// Where the allocation pointer started.
    nursery_top: usize,
    nursery_size: usize,
    /// The sizes that the nursery may have.
    nursery_bounds: (usize, usize),
    /// How many collections in a row found next to nothing alive.
    quiet_collections: u32,
    /// The objects that have survived one collection.
    survivors: Range<usize>,
    old: Mapping,
    old_top: usize,
    /// The size of the old space at which it is next collected.
    old_threshold: usize,
    /// The most that may stay live. The old space also has room to promote all that is young.
    limit: usize,
    pub remembered: Remembered,
    /// The minor collector's work list, kept for its capacity.
    pending: Vec<usize>,
    is_stress_test: bool,
    stats: RunStats,
}

impl Heap {
    pub fn new(options: &Options) -> io::Result<Heap> {
        let window = Mapping::aligned(WINDOW, WINDOW, 0)?;
        let old = Mapping::at_most((PROMOTION_ROOM, options.heap_limit), 2, (HUGE_PAGE, 0))?;
        let limit = options.heap_limit.min(old.size() - PROMOTION_ROOM);
        old.prefer_huge_pages(old.start() + HUGE_PAGE..old.end());
        let largest = (limit / 4).clamp(1 << 10, MAX_NURSERY);
        let nursery_bounds = match options.nursery_size {
            Some(size) => (size.min(largest), size.min(largest)),
            None => (MIN_NURSERY.min(largest), largest),
        };
        let context = window.start() as *mut Context;
        let survivors = window.start() + SURVIVORS;
        let mut heap = Heap {
            context,
            nursery_top: 0,
            nursery_size: nursery_bounds.0,
            nursery_bounds,
            quiet_collections: 0,
            survivors: survivors..survivors,
            old_top: old.start(),
            old_threshold: MIN_OLD_GROWTH.min(limit),
            limit,
            remembered: Remembered::new(context),
            pending: Vec::new(),
            is_stress_test: options.collect_always,
            stats: RunStats::default(),
            window,
            old,
        };
        heap.reset_nursery(0);
        Ok(heap)
    }

    pub fn context(&self) -> *mut Context {
        self.context
    }

    pub fn stats(&self) -> RunStats {
        let bytes_allocated = self.stats.bytes_allocated + self.nursery_used().len() as u64;
        RunStats { bytes_allocated, ..self.stats }
    }

    pub fn is_young(&self, object: Ref) -> bool {
        in_window(object, self.window.start())
    }

    /// Whether an object of this size is made in the old space.
    pub fn is_large(&self, size: usize) -> bool {
        size > self.nursery_size / 4
    }

    /// Memory for an object, which must be filled in before the next collection. If it is
    /// [large](Self::is_large), young references go into it through [`Heap::store`].
    #[inline]
    pub fn allocate(&mut self, size: usize, roots: &mut Roots) -> Result<Ref, OutOfMemory> {
        if let Some(object) = self.allocate_quickly(size) {
            return Ok(object);
        }
        if self.is_large(size) {
            return self.allocate_old(size, roots);
        }
        self.collect(size, roots)?;
        self.set_young(self.young() - size);
        Ok(self.young())
    }

    /// Memory for a young object, if that takes no collection.
    #[inline(always)]
    pub fn allocate_quickly(&mut self, size: usize) -> Option<Ref> {
        let fits = size <= self.young() - self.nursery_start();
        (fits && !self.is_large(size) && !self.is_stress_test).then(|| {
            self.set_young(self.young() - size);
            self.young()
        })
    }

    #[cold]
    fn allocate_old(&mut self, size: usize, roots: &mut Roots) -> Result<Ref, OutOfMemory> {
        if size > self.limit {
            return Err(OutOfMemory);
        }
        if self.is_stress_test || self.old_size() + size > self.old_threshold {
            self.timed(|heap| {
                heap.collect_young(0, false, roots);
                heap.collect_old(size, roots)
            })?;
        }
        self.stats.bytes_allocated += size as u64;
        self.old_top += size;
        Ok(self.old_top - size)
    }

    /// Stores a reference, with the barrier.
    ///
    /// # Safety
    /// `slot` is an initialised reference slot of a live object, and `value` is null or live.
    pub unsafe fn store(&mut self, slot: usize, value: Ref) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_young(value) && !self.is_young(slot) && !self.is_young(read(slot)) {
                self.remembered.insert(slot);
            }
            write(slot, value);
        }
    }

    /// Empties the nursery, leaving room in it for `needed` bytes.
    #[cold]
    pub fn collect(&mut self, needed: usize, roots: &mut Roots) -> Result<(), OutOfMemory> {
        self.timed(|heap| {
            heap.collect_young(needed, false, roots);
            // A stress test collects the old space as often as keeps its cost linear.
            let work = (heap.old_size() + roots.stack.depth()) as u64;
            let is_due = heap.is_stress_test
                && heap.stats.minor_collections.is_multiple_of((3 + work / 64).next_power_of_two());
            match is_due || heap.old_size() > heap.old_threshold {
                true => heap.collect_old(0, roots),
                false => Ok(()),
            }
        })
    }

    /// Makes every live object old, and with `compact` frees all the others.
    pub fn promote_all(&mut self, compact: bool, roots: &mut Roots) -> Result<(), OutOfMemory> {
        self.timed(|heap| {
            heap.collect_young(0, true, roots);
            match compact || heap.old_size() > heap.old_threshold {
                true => heap.collect_old(0, roots),
                false => Ok(()),
            }
        })
    }

    fn timed<T>(&mut self, collect: impl FnOnce(&mut Heap) -> T) -> T {
        let start = Instant::now();
        let result = collect(self);
        self.stats.collection_time += start.elapsed();
        result
    }

    fn collect_young(&mut self, needed: usize, promote_all: bool, roots: &mut Roots) {
        let (used, old_survivors) = (self.nursery_used(), self.survivors.clone());
        let first = self.window.start() + SURVIVORS;
        let to = if old_survivors.start == first { first + SURVIVOR_SPACE } else { first };
        // What overflows is promoted at once: so much surviving is a sign of long lives.
        let room = if promote_all { 0 } else { self.nursery_size / 2 };
        let old_top = self.old_top;
        minor::collect(self, to..to + room, roots);
        let promoted = self.old_top - old_top;
        self.stats.minor_collections += 1;
        self.stats.bytes_allocated += used.len() as u64;
        self.stats.bytes_promoted += promoted as u64;
        self.poison(used);
        self.poison(old_survivors);
        self.resize_nursery(promoted + self.survivors.len());
        self.reset_nursery(needed);
    }

    /// Follows a minor collection, and leaves the old space room for `needed` bytes.
    fn collect_old(&mut self, needed: usize, roots: &mut Roots) -> Result<(), OutOfMemory> {
        let old_top = self.old_top;
        major::collect(self, roots);
        self.stats.major_collections += 1;
        self.poison(self.old_top..old_top);
        let live = self.old_size() + needed;
        if live + self.survivors.len() > self.limit && !self.survivors.is_empty() {
            // Survivors counted as live, with all that they refer to.
            self.collect_young(self.young() - self.nursery_start(), true, roots);
            return self.collect_old(needed, roots);
        }
        let fits = live <= self.limit;
        let live = if fits { live } else { self.old_size() };
        // A collection that found little to free is a sign that the next would too.
        let was_futile = old_top - self.old_top < live / 8;
        let growth = ((live << u32::from(was_futile)) + roots.stack.depth()).max(MIN_OLD_GROWTH);
        self.old_threshold = (live + growth).min(self.limit);
        let keep = (self.old_threshold + self.nursery_size).max(self.old_size());
        // SAFETY: no object is past `old_top`.
        unsafe { self.old.release((self.old.start() + keep).next_multiple_of(HUGE_PAGE)..old_top) };
        if !fits {
            // With no nursery, later calls cannot keep more until a collection has found room.
            self.nursery_top = self.nursery_start();
            self.set_young(self.nursery_top);
            return Err(OutOfMemory);
        }
        Ok(())
    }

    /// A small nursery stays in the cache, and a large one lets more objects die before they are
    /// copied. The share that survives decides.
    fn resize_nursery(&mut self, survived: usize) {
        let (least, most) = self.nursery_bounds;
        let most = most.min(FREE_NURSERY.max(self.old_size() / 2));
        let size = self.nursery_size;
        self.quiet_collections = if survived < size / 256 { self.quiet_collections + 1 } else { 0 };
        if survived > size / 32 && size * 2 <= most {
            self.nursery_size *= 2;
        } else if self.quiet_collections >= 8 && size / 2 >= least {
            self.quiet_collections = 0;
            self.nursery_size /= 2;
        }
        if self.nursery_size > size {
            let (start, first) = (self.nursery_start(), self.window.start() + SURVIVORS);
            self.window.prefer_huge_pages(start..start + MAX_NURSERY);
            for space in [first, first + SURVIVOR_SPACE] {
                self.window.prefer_huge_pages(space + HUGE_PAGE..space + SURVIVOR_SPACE);
            }
        }
    }

    fn reset_nursery(&mut self, needed: usize) {
        let least = self.nursery_start() + needed;
        // A stress test moves on, so that a stale reference finds poison and not a new object.
        self.nursery_top = match self.is_stress_test && self.young() >= least {
            true => self.young(),
            false => least.max(self.nursery_start() + self.nursery_size / WORD * WORD),
        };
        self.set_young(self.nursery_top);
    }

    fn poison(&self, freed: Range<usize>) {
        if self.is_stress_test {
            // SAFETY: the range is part of this heap, and a collection has just emptied it.
            unsafe { (freed.start as *mut u8).write_bytes(POISON, freed.len()) };
        }
    }

    fn old_size(&self) -> usize {
        self.old_top - self.old.start()
    }

    fn nursery_start(&self) -> usize {
        self.window.start() + NURSERY
    }

    fn nursery_used(&self) -> Range<usize> {
        self.young()..self.nursery_top
    }

    fn young(&self) -> usize {
        // SAFETY: the context is at the start of this heap's window.
        unsafe { (*self.context).young }
    }

    fn set_young(&mut self, young: usize) {
        // SAFETY: the context is at the start of this heap's window.
        unsafe { (*self.context).young = young };
    }
}
