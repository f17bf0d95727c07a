//! The generational heap, and when to collect it.
//!
//! Objects start in the nursery. A [`minor`] collection copies the live ones to a survivor space,
//! and promotes those that were there already. A [`major`] collection marks the old space, and
//! [compacts](compact) it. The nursery's size is up to [`sizing`], and [`resident`] gives memory back.
//!
//! A minor collection cannot fail, because the old space always has room for all that is young: it
//! is mapped before the first, and each collection or large allocation restores that room.

mod bulk;
mod code;
mod compact;
mod ephemerons;
mod external;
mod hash;
mod major;
mod marker;
mod marks;
mod minor;
mod old;
mod remembered;
mod resident;
mod shrink;
mod sizing;
mod watch;
mod young;

use std::io;
use std::ops::Range;
use std::time::Instant;

use super::context::{Context, far_statics};
use super::memory::{read, write};
use super::object::{Header, Ref};
use super::roots::Roots;
use crate::RunStats;
use crate::image::Settings;
use crate::live::CodeTracer;
use crate::region::Origin;
pub(crate) use external::Cost;
use marks::LiveWords;
use old::OldSpace;
use remembered::Remembered;
use resident::Schedule;
use watch::Watched;
pub(crate) use watch::Will;
use young::YoungSpace;

/// The most that compiled code allocates with one test of the nursery.
pub const MAX_INLINE_BYTES: usize = 16 << 20;

/// The least that the old space grows by between major collections.
const MIN_OLD_GROWTH: usize = 4 << 20;
/// What a stress test leaves in freed memory. It is no address.
const POISON: u8 = 0xde;

/// Set in the first word of a dead stretch of the old space, whose other bits are its size.
const HOLE: usize = 1;

/// Why the old space is collected.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Allocation,
    /// The program or its host has asked, or a peak is over.
    Reclaiming,
}

/// The heap is at its limit, or the system refused it more memory.
#[derive(Debug)]
pub(crate) struct OutOfMemory;

impl From<io::Error> for OutOfMemory {
    fn from(_: io::Error) -> OutOfMemory {
        OutOfMemory
    }
}

pub(super) struct Heap {
    /// Of the program whose descriptors the objects have.
    pub origin: Origin,
    young: YoungSpace,
    old: OldSpace,
    /// The size of the old space at which it is next collected.
    old_threshold: usize,
    /// The most that may stay live.
    limit: usize,
    remembered: Remembered,
    marks: LiveWords,
    watched: Watched,
    /// The minor collector's work list, kept for its capacity.
    pending: Vec<usize>,
    /// How many objects have been given an identity hash.
    hashed: usize,
    allocated_when_shrunk: u64,
    schedule: Schedule,
    is_stress_test: bool,
    stats: RunStats,
}

impl Heap {
    pub fn new(settings: &Settings, origin: Origin) -> io::Result<Heap> {
        // More than any system maps, and little enough that sums of sizes do not overflow.
        let limit = settings.heap_limit.min(1 << 56);
        let young = YoungSpace::new(settings)?;
        Ok(Heap {
            remembered: Remembered::new(young.context()),
            origin,
            young,
            old: OldSpace::default(),
            marks: LiveWords::default(),
            watched: Watched::default(),
            old_threshold: MIN_OLD_GROWTH.min(limit),
            limit,
            pending: Vec::new(),
            hashed: 0,
            allocated_when_shrunk: 0,
            schedule: Schedule::default(),
            is_stress_test: settings.collect_always,
            stats: RunStats::default(),
        })
    }

    pub fn context(&self) -> *mut Context {
        self.young.context()
    }

    /// Makes the statics with these indices writable.
    pub fn commit_statics(&mut self, indices: Range<usize>) -> Result<(), OutOfMemory> {
        let window = self.young.window();
        let start = window.start();
        if let Some(far) = far_statics(indices) {
            window.commit(start + far.start..start + far.end)?;
        }
        Ok(())
    }

    pub fn stats(&self) -> RunStats {
        let bytes_allocated = self.stats.bytes_allocated + self.young.nursery_used().len() as u64;
        RunStats { bytes_allocated, ..self.stats }
    }

    #[inline(always)]
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The bytes of all its objects, live or dead.
    pub fn size(&self) -> usize {
        self.old.size + self.young.survivors.len() + self.young.nursery_used().len()
    }

    pub fn is_young(&self, object: Ref) -> bool {
        self.young.contains(object)
    }

    /// Whether an object of this size is made in the old space.
    pub fn is_large(&self, size: usize) -> bool {
        size > self.young.nursery_size() / 4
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
        Ok(self.young.allocate(size))
    }

    /// Memory for a young object, if that takes no collection.
    #[inline(always)]
    pub fn allocate_quickly(&mut self, size: usize) -> Option<Ref> {
        let fits = size <= self.young.nursery_free();
        (fits && !self.is_large(size) && !self.is_stress_test).then(|| self.young.allocate(size))
    }

    #[cold]
    fn allocate_old(&mut self, size: usize, roots: &mut Roots) -> Result<Ref, OutOfMemory> {
        if size > self.limit {
            return Err(OutOfMemory);
        }
        self.prepare(roots)?;
        if self.is_stress_test || self.is_major_due(size) {
            self.timed(|heap| {
                heap.collect_young(0, false, roots);
                heap.collect_old(size, Cause::Allocation, roots)
            })?;
        }
        self.stats.bytes_allocated += size as u64;
        self.young.note_pages_to_spare();
        Ok(self.old.allocate(size))
    }

    /// Stores a reference, with the barrier.
    ///
    /// # Safety
    /// `slot` is an initialised reference slot of a live object, and `value` is null or live.
    pub unsafe fn store(&mut self, slot: usize, value: Ref) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_young(value) && !self.is_young(slot) && !self.is_young(read(slot)) {
                let mut slots = self.remembered.take(self.old.size);
                slots.push(slot);
                self.remembered.put(slots);
            }
            write(slot, value);
        }
    }

    /// Called by the barrier once it has filled its buffer.
    pub fn make_room_to_remember(&mut self) {
        let slots = self.remembered.take(self.old.size);
        self.remembered.put(slots);
    }

    /// Visits the address of each slot of `objects` that holds a reference.
    ///
    /// # Safety
    /// They are whole objects and holes, one after another.
    unsafe fn for_each_reference_in(&self, objects: Range<usize>, mut visit: impl FnMut(usize)) {
        let mut object = objects.start;
        while object < objects.end {
            // SAFETY: the caller's promise.
            unsafe {
                let header = Header::of(object);
                if header.0 & HOLE != 0 {
                    object += header.0 - HOLE;
                    continue;
                }
                let descriptor = header.descriptor(self.origin);
                descriptor.for_each_reference(object, &mut visit);
                object += descriptor.size_of(object);
            }
        }
    }

    /// Empties the nursery, leaving room in it for `needed` bytes.
    #[cold]
    pub fn collect(&mut self, needed: usize, roots: &mut Roots) -> Result<(), OutOfMemory> {
        self.prepare(roots)?;
        self.young.extend(needed)?;
        self.timed(|heap| {
            heap.collect_young(needed, false, roots);
            // A stress test collects the old space as often as keeps its cost linear.
            let work = (heap.old.size + roots.stack.depth()) as u64;
            let is_due = heap.is_stress_test
                && heap.stats.minor_collections.is_multiple_of((3 + work / 64).next_power_of_two());
            heap.release_stack_if_due(roots);
            if is_due || heap.is_major_due(0) {
                heap.collect_old(0, Cause::Allocation, roots)?;
            } else if heap.is_peak_over(roots) {
                heap.collect_old(0, Cause::Reclaiming, roots)?;
            }
            Ok(())
        })
    }

    /// Makes every live object old, and with `compact` frees all the others.
    pub fn promote_all(&mut self, compact: bool, roots: &mut Roots) -> Result<(), OutOfMemory> {
        self.prepare(roots)?;
        self.timed(|heap| {
            heap.collect_young(0, true, roots);
            if compact {
                roots.stack.release_unused();
                heap.collect_old(0, Cause::Reclaiming, roots)?;
            } else if heap.is_major_due(0) {
                heap.collect_old(0, Cause::Allocation, roots)?;
            }
            Ok(())
        })
    }

    /// Comes before anything is made old. Maps the old space on first use, since many an instance
    /// never gets that far, and takes back what a caught overflow left of the stack.
    fn prepare(&mut self, roots: &mut Roots) -> Result<(), OutOfMemory> {
        if roots.stack.has_overflowed() {
            roots.stack.trim();
        }
        if self.old.capacity() == 0 {
            let wanted = self.old_threshold + self.young.capacity_beside(self.old_threshold);
            // SAFETY: it has no objects.
            unsafe { self.old.grow(self.young.capacity(), wanted, &mut self.marks)? };
        }
        Ok(())
    }

    /// Whether the old space must be collected before it takes `added` more bytes.
    fn is_major_due(&self, added: usize) -> bool {
        self.old.size + added > self.old_threshold
            || self.old.free() < added + self.young.capacity()
            || self.is_major_due_to_external(added)
    }

    fn is_major_due_to_external(&self, added: usize) -> bool {
        let external = &self.watched.external;
        self.old.size + added + external.bytes() > self.limit
            || external.is_major_due(self.old_threshold.saturating_sub(self.old.size))
    }

    /// Collects, if what the objects own outside the heap calls for that.
    pub fn collect_for_external(&mut self, roots: &mut Roots) -> Result<(), OutOfMemory> {
        let is_due = self.watched.external.is_minor_due(self.young.nursery_size())
            || self.is_major_due_to_external(0);
        if is_due { self.collect(0, roots) } else { Ok(()) }
    }

    fn timed<T>(&mut self, collect: impl FnOnce(&mut Heap) -> T) -> T {
        let start = Instant::now();
        let result = collect(self);
        let pause = start.elapsed();
        self.stats.collection_time += pause;
        self.stats.longest_pause = self.stats.longest_pause.max(pause);
        result
    }

    fn collect_young(&mut self, needed: usize, promote_all: bool, roots: &mut Roots) {
        roots.chunks.map(&mut roots.stack);
        let used = self.young.nursery_used();
        let former_survivors = self.young.survivors.clone();
        self.young.prepare_to_double();
        let mut to = self.young.empty_survivor_space();
        if promote_all {
            to.end = to.start;
        }
        let survival = minor::collect(self, to, roots);
        self.stats.minor_collections += 1;
        self.stats.bytes_allocated += used.len() as u64;
        self.poison(used);
        self.poison(former_survivors.clone());
        self.young.adapt(&survival);
        if self.is_stress_test && self.young.nursery_free() >= needed {
            // It moves on, so that a stale reference finds poison and not a new object.
            self.young.keep_remainder(needed);
        } else {
            self.young.refill(needed);
            self.young.release_behind(&former_survivors);
        }
    }

    /// Follows a minor collection, and leaves the old space room for `needed` bytes.
    fn collect_old(
        &mut self,
        needed: usize,
        cause: Cause,
        roots: &mut Roots,
    ) -> Result<(), OutOfMemory> {
        let size_before = self.old.size;
        let mut marks = std::mem::take(&mut self.marks);
        let fork = roots.fork.clone();
        let has_frames = roots.stack.memory.is_some();
        match fork.as_ref().and_then(|fork| CodeTracer::new(fork, has_frames)) {
            Some(tracer) => code::mark(self, &mut marks, roots, tracer),
            None => major::mark(self, &mut marks, roots),
        }
        let marked = marks.bytes;
        let is_within_limit = marked + needed <= self.limit;
        let live = if is_within_limit { marked + needed } else { marked };

        // A collection that found little to free is a sign that the next would too.
        let was_futile = size_before - marked < live / 8;
        let growth = ((live << u32::from(was_futile)) + roots.stack.depth()).max(MIN_OLD_GROWTH);
        self.old_threshold = (live + growth).min(self.limit);
        let wanted = self.old_threshold.max(live) + self.young.capacity_beside(self.old_threshold);
        let least = live + self.young.capacity();
        // SAFETY: compacting updates every reference.
        let mut grow = |old: &mut OldSpace| unsafe { old.grow(least, wanted, &mut marks) }.is_ok();
        let mut has_room = grow(&mut self.old);
        if self.old.capacity() < wanted && roots.stack.trim() {
            has_room = grow(&mut self.old);
        }
        let is_short = self.old.capacity() < wanted;
        let is_near_limit = self.old_threshold + self.watched.external.bytes() >= self.limit;
        let allow_holes = cause == Cause::Allocation && !is_short && !is_near_limit;
        compact::compact(self, &mut marks, allow_holes, roots);
        self.poison(self.old.objects().end..self.old.objects().start + size_before);
        self.marks = marks;
        self.stats.major_collections += 1;

        let survivors = self.young.survivors.len();
        self.young.sizing.note_major(marked, size_before - marked);
        if is_short {
            self.young.sizing.stop_growing();
        }
        self.give_back(live + survivors, wanted, cause);
        // Only now is it known what the live objects own.
        let charged = marked + needed + self.watched.external.bytes();
        if survivors > 0 && (!has_room || charged + survivors > self.limit) {
            // Survivors counted as live, with all that they refer to. The old space had room for
            // them before the minor collection, and the nursery has stayed empty since.
            self.collect_young(self.young.nursery_free(), true, roots);
            return self.collect_old(needed, cause, roots);
        }
        if charged > self.limit || !has_room {
            // With no nursery, later calls cannot keep more until a collection has found room.
            self.young.close();
            return Err(OutOfMemory);
        }
        Ok(())
    }

    fn poison(&self, freed: Range<usize>) {
        if self.is_stress_test {
            // SAFETY: the range is part of this heap, and a collection has just emptied it.
            unsafe { (freed.start as *mut u8).write_bytes(POISON, freed.len()) };
        }
    }
}
