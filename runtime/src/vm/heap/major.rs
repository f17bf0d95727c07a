//! Marks the live old objects and slides them together, in place.
//!
//! Marking sets a bit for each live word, so an object's new address is a count of the bits before
//! it (Kermany and Petrank's Compressor). That needs no second space and keeps objects in order,
//! so the long-lived ones settle at the bottom and stop moving.
//!
//! It runs just after a minor collection, and takes the survivors as roots rather than promote
//! them: a dead old object that refers to one would keep a growing stream alive for ever.

use std::collections::TryReserveError;
use std::ops::Range;

use super::Heap;
use crate::region::Origin;
use crate::vm::memory::{WORD, read, write};
use crate::vm::object::{Header, Ref};
use crate::vm::roots::Roots;

const BITS: usize = u64::BITS as usize;

/// The marker's work list always has an entry for this many bytes of the old space,
const BYTES_PER_SURE_ENTRY: usize = 512;
/// and grows to about one for this many, if the system allows.
const BYTES_PER_ENTRY: usize = 64;

/// An old space of up to this capacity keeps no tables between collections, where they would cost an
/// idle instance mappings. They fit in what the runtime always leaves the host.
const UNRESERVED_BYTES: usize = 32 << 20;

/// Finds the live old objects.
pub(super) fn mark(heap: &Heap, live: &mut LiveWords, roots: &mut Roots) {
    live.start(heap.old.objects());
    // SAFETY: a root holds null or a live object.
    for_each_root(heap, roots, |root| unsafe { live.mark_from(read(root), heap.origin) });

    // What did not fit on the work list is the child of a marked object.
    while std::mem::take(&mut live.has_overflowed) {
        let mut next = live.space.start;
        while let Some(object) = live.next_marked(next) {
            // SAFETY: the first marked word after an object starts another, whose children are live.
            unsafe {
                let descriptor = Header::of(object).descriptor(heap.origin);
                descriptor
                    .for_each_reference(object, |slot| live.mark_from(read(slot), heap.origin));
                next = object + descriptor.size_of(object);
            }
        }
    }
}

/// Slides them to the start of the old space. The space may have moved since they were marked, in
/// which case references and marks still have its former addresses.
pub(super) fn compact(heap: &mut Heap, live: &mut LiveWords, roots: &mut Roots) {
    let start = heap.old.objects().start;
    let displacement = start.wrapping_sub(live.space.start);
    live.plan_moves(start);
    let live = &*live;
    let moves = Moves::new(live, start);
    // SAFETY: a root holds null or a live object, and each is visited once.
    for_each_root(heap, roots, |root| unsafe { write(root, moves.destination(read(root))) });
    roots.host.sweep(|object| (!live.is_unmarked(object)).then(|| moves.destination(object)));

    // Statics stay where they are. The old slots are found again as they move.
    let mut remembered = heap.remembered.take(heap.old.size);
    remembered.list.retain(|slot| !live.space.contains(slot));
    let origin = heap.origin;
    let mut next = live.space.start;
    let mut top = start;
    while let Some(marked) = live.next_marked(next) {
        let object = marked.wrapping_add(displacement);
        // SAFETY: the first marked word after an object starts another. Only objects before it
        // have moved, and they moved down, so it is intact.
        unsafe {
            let descriptor = Header::of(object).descriptor(origin);
            let size = descriptor.size_of(object);
            descriptor.for_each_reference(object, |slot| {
                let target = read(slot);
                if moves.moving.contains(&target) {
                    write(slot, moves.destination(target));
                } else if heap.is_young(target) {
                    remembered.push(slot - object + top);
                }
            });
            if top != object {
                (top as *mut usize).copy_from(object as *const usize, size / WORD);
            }
            next = marked + size;
            top += size;
        }
    }
    heap.remembered.put(remembered);
    heap.old.size = top - start;
}

fn for_each_root(heap: &Heap, roots: &mut Roots, mut visit: impl FnMut(usize)) {
    roots.stack.for_each_root(&mut visit);
    roots.host.for_each(&mut visit);
    roots.statics.iter().copied().for_each(&mut visit);
    // SAFETY: the survivors are whole objects, one after another.
    unsafe { heap.for_each_reference_in(heap.young.survivors.clone(), visit) };
}

/// A bit for each word of the old space, and the collector's other tables. They are
/// [reserved](LiveWords::reserve) as the space grows, so a collection cannot be refused memory.
#[derive(Default)]
pub(super) struct LiveWords {
    space: Range<usize>,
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

    fn start(&mut self, space: Range<usize>) {
        self.bits.resize(Self::entries(space.len()), 0);
        self.pending.reserve(1 + space.len() / BYTES_PER_SURE_ENTRY);
        self.space = space;
    }

    /// Lays the marked objects out from `top` on.
    fn plan_moves(&mut self, mut top: usize) {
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
    fn is_unmarked(&self, object: Ref) -> bool {
        self.space.contains(&object) && {
            let (index, bit) = self.locate(object);
            self.bits[index] >> bit & 1 == 0
        }
    }

    /// # Safety
    /// `root` is null or a live object.
    #[inline]
    unsafe fn mark_from(&mut self, root: Ref, origin: Origin) {
        self.push(root);
        while let Some(object) = self.pending.pop() {
            if !self.is_unmarked(object) {
                continue;
            }
            // SAFETY: what a live object refers to is live.
            unsafe {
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
    fn next_marked(&self, from: usize) -> Option<Ref> {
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
struct Moves<'a> {
    live: &'a LiveWords,
    /// From the first dead word on; or everything, if the space has moved.
    moving: Range<usize>,
}

impl Moves<'_> {
    fn new(live: &LiveWords, start: usize) -> Moves<'_> {
        let gap = live.bits.iter().position(|&bits| bits != u64::MAX).expect("it ends in a gap");
        let first_dead = live.address(gap, live.bits[gap].trailing_ones());
        let moving =
            if start == live.space.start { first_dead..live.space.end } else { live.space.clone() };
        Moves { live, moving }
    }

    #[inline(always)]
    fn destination(&self, object: Ref) -> Ref {
        if !self.moving.contains(&object) {
            return object;
        }
        let (index, bit) = self.live.locate(object);
        let before = self.live.bits[index] & ((1 << bit) - 1);
        self.live.starts[index] + before.count_ones() as usize * WORD
    }
}
