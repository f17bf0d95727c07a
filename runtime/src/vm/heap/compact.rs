//! Slides the marked objects together, in place.
//!
//! There is a mark for each live word, so an object's new address is a count of the marks before it
//! (Kermany and Petrank's Compressor). That needs no second space and keeps objects in order, so the
//! long-lived ones settle at the bottom.
//!
//! There they form a *dense prefix*, which stays where it is. Its few dead words become *holes*, and
//! its objects are not even read, unless their card says that they may refer to what moves.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::marks::LiveWords;
use super::watch::Verdicts;
use super::{HOLE, Heap, major};
use crate::region::Origin;
use crate::vm::context::in_window;
use crate::vm::memory::{READ_AHEAD, WORD, prefetch, read, write};
use crate::vm::object::{Header, Ref};
use crate::vm::roots::Roots;

/// A dead word may stay, if that saves moving this many live ones.
const WORDS_PER_HOLE: isize = 8;
/// About how many bytes are updated and then moved, so that they are still in the cache.
const BLOCK: usize = 4 << 10;

/// The space may have moved since it was marked, in which case references and marks still have its
/// former addresses.
pub(super) fn compact(heap: &mut Heap, live: &mut LiveWords, allow_holes: bool, roots: &mut Roots) {
    let moves = Moves::plan(heap, live, allow_holes);
    // SAFETY: a root holds null or a live object, and each is visited once.
    major::for_each_root(heap, roots, |root| unsafe { moves.update(root) });
    heap.watched.sweep(&moves);

    let mut remembered = heap.remembered.take(heap.old.size);
    remembered.list.retain(|&slot| !moves.live.is_unmarked(slot));
    remembered.list.iter_mut().for_each(|slot| *slot = moves.destination(*slot));
    heap.remembered.put(remembered);

    // SAFETY: nothing is left that knows of a dead object.
    let top = unsafe {
        moves.make_holes(heap);
        moves.update_prefix(heap);
        moves.slide(heap.origin)
    };
    heap.old.size = top - heap.old.objects().start;
}

/// Where each marked word will go.
struct Moves<'a> {
    live: &'a LiveWords,
    /// All that follows the dense prefix.
    moving: Range<usize>,
    /// How far the whole space has moved since it was marked. If it has, the prefix is empty.
    displacement: usize,
    window: usize,
}

impl Moves<'_> {
    fn plan<'a>(heap: &Heap, live: &'a mut LiveWords, allow_holes: bool) -> Moves<'a> {
        let displacement = heap.old.objects().start.wrapping_sub(live.space.start);
        let first =
            if displacement == 0 { prefix_end(live, allow_holes) } else { live.space.start };
        let index = live.locate(first).0;
        let mut top = live.address(index, 0).wrapping_add(displacement);
        live.starts.extend(live.bits[index..].iter().map(|bits| {
            let start = top;
            top += bits.count_ones() as usize * WORD;
            start
        }));
        Moves { moving: first..live.space.end, live, displacement, window: heap.context() as usize }
    }

    #[inline(always)]
    fn destination(&self, address: usize) -> usize {
        if !self.moving.contains(&address) {
            return address;
        }
        let LiveWords { bits, starts, .. } = self.live;
        let (index, bit) = self.live.locate(address);
        let before = bits[index] & ((1 << bit) - 1);
        starts[index - (bits.len() - starts.len())] + before.count_ones() as usize * WORD
    }

    /// # Safety
    /// `slot` holds null or a live object, under its former address.
    #[inline(always)]
    unsafe fn update(&self, slot: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.moving.contains(&read(slot)) {
                write(slot, self.destination(read(slot)));
            }
        }
    }

    /// # Safety
    /// Nothing reads a dead object again.
    unsafe fn make_holes(&self, heap: &Heap) {
        let end = self.moving.start;
        let mut dead = self.live.space.start;
        let stretches = self.live.stretches(dead).take_while(|stretch| stretch.start < end);
        for stretch in stretches.chain(std::iter::once(end..end)) {
            if dead < stretch.start {
                heap.poison(dead..stretch.start);
                // SAFETY: the caller's promise.
                unsafe { write(dead, stretch.start - dead + HOLE) };
            }
            dead = stretch.end;
        }
    }

    /// # Safety
    /// The prefix has its holes, and has not been updated.
    unsafe fn update_prefix(&self, heap: &Heap) {
        let mut end = self.moving.start;
        let length = end - self.live.space.start;
        for card in self.live.cards.iter().rev().filter(|card| card.first < self.moving.start) {
            if card.reach >= length {
                // SAFETY: a card's first run starts with an object, and the caller's promise.
                unsafe { heap.for_each_reference_in(card.first..end, |slot| self.update(slot)) };
            }
            end = card.first;
        }
    }

    /// Updates and moves all that follows the prefix, and gives the new end of the objects.
    ///
    /// # Safety
    /// Nothing reads an object at its former address again.
    #[inline(never)]
    unsafe fn slide(&self, origin: Origin) -> usize {
        let (first, moving_bytes) = (self.moving.start, self.moving.len());
        let mut top = first.wrapping_add(self.displacement);
        for stretch in self.live.stretches(first) {
            // Most references stay within a stretch, which moves as one.
            let shift = top.wrapping_sub(stretch.start);
            let length = stretch.end - stretch.start;
            // SAFETY: it is given the slots of live objects, once each.
            let update = |slot| unsafe {
                let target = read(slot);
                let is_near = target.wrapping_sub(stretch.start) < length;
                let far = select_unpredictable(is_near, usize::MAX, target.wrapping_sub(first));
                if far < moving_bytes {
                    write(slot, self.destination(target));
                } else {
                    write(slot, target.wrapping_add(select_unpredictable(is_near, shift, 0)));
                }
            };
            let mut object = stretch.start.wrapping_add(self.displacement);
            let end = object + length;
            while object < end {
                let block = object;
                // SAFETY: a stretch is whole objects. Only those before the block have moved, and
                // they moved down, so it is intact.
                unsafe {
                    while object < end.min(block + BLOCK) {
                        prefetch(object + READ_AHEAD);
                        let descriptor = Header::of(object).descriptor(origin);
                        descriptor.for_each_reference(object, update);
                        object += descriptor.size_of(object);
                    }
                    if top != block {
                        (top as *mut u8).copy_from(block as *const u8, object - block);
                    }
                }
                top += object - block;
            }
        }
        top
    }
}

/// The end of the prefix that it pays best to leave in place. It is the first dead word that some
/// entry of the bitmap has.
fn prefix_end(live: &LiveWords, allow_holes: bool) -> usize {
    let (mut best, mut best_gain) = (live.space.start, -1);
    // Of leaving in place all the words of the entries so far.
    let mut gain = 0;
    let mut unseen = (live.bytes / WORD) as isize;
    for (index, &bits) in live.bits.iter().enumerate() {
        let dense = bits.trailing_ones();
        if bits != u64::MAX && gain + dense as isize > best_gain {
            (best, best_gain) = (live.address(index, dense), gain + dense as isize);
        }
        let count = bits.count_ones() as isize;
        gain += count - WORDS_PER_HOLE * (u64::BITS as isize - count);
        unseen -= count;
        if bits != u64::MAX && (!allow_holes || gain + unseen <= best_gain) {
            break;
        }
    }
    best
}

impl Verdicts for Moves<'_> {
    const IS_MAJOR: bool = true;

    unsafe fn survivor(&self, object: Ref) -> Option<Ref> {
        (!self.live.is_unmarked(object)).then(|| self.destination(object))
    }

    fn contents(&self, from: Ref, _: Ref) -> usize {
        if self.is_young(from) { from } else { from.wrapping_add(self.displacement) }
    }

    fn is_young(&self, object: Ref) -> bool {
        in_window(object, self.window)
    }
}
