//! Copies the live young objects: from the nursery to a survivor space, and from there to the old.
//!
//! The copy is depth first, so a list or a tree lands in the order that a program reads it.

use std::ops::Range;

use super::Heap;
use super::ephemerons::{Ready, Tracer};
use super::sizing::Survival;
use super::watch::Verdicts;
use crate::region::Origin;
use crate::vm::context::in_window;
use crate::vm::memory::{WORD, prefetch, read, write};
use crate::vm::object::{Descriptor, Header, Ref};
use crate::vm::roots::Roots;

/// Set in the header of a copied object, whose other bits are the copy's address.
const FORWARDED: usize = 1;

/// How many remembered slots ahead their objects are prefetched.
const LOOKAHEAD: usize = 8;

/// Leaves the survivors at the start of `to`.
pub(super) fn collect(heap: &mut Heap, to: Range<usize>, roots: &mut Roots) -> Survival {
    let mut copier = Copier {
        origin: heap.origin,
        nursery: heap.young.nursery_used().end,
        survivors: to.start..to.start,
        survivors_limit: to.end,
        old_top: heap.old.objects().end,
        aged_copied: 0,
        pending: std::mem::take(&mut heap.pending),
        remembered: Vec::new(),
    };
    let mut remembered = heap.remembered.take(heap.old.size);
    // SAFETY: each address is that of a root or of an old slot, so it holds null or an intact
    // object. The old space has room for everything young.
    unsafe {
        roots.stack.for_each_recent_root(|root| copier.trace_root(root));
        roots.host.for_each(|root| _ = copier.trace_root(root));
        if std::mem::take(&mut remembered.has_overflowed) {
            remembered.list.clear();
            let mut visit = |slot| {
                if copier.trace_root(slot) {
                    remembered.push(slot);
                }
            };
            roots.statics.iter().copied().for_each(&mut visit);
            heap.for_each_reference_in(heap.old.objects(), visit);
        } else {
            copier.trace_remembered(&mut remembered.list);
        }
    }
    // SAFETY: the ephemerons are swept next.
    unsafe { Ready::with(heap.watched.ephemerons.young()).trace_values(&mut copier) };
    heap.watched.sweep(&copier);
    copier.remembered.into_iter().for_each(|slot| remembered.push(slot));
    heap.remembered.put(remembered);
    let aged = std::mem::replace(&mut heap.young.survivors, copier.survivors).len();
    heap.pending = copier.pending;
    let promoted = copier.old_top - heap.old.objects().end;
    heap.old.allocate(promoted);
    heap.stats.bytes_promoted += promoted as u64;
    Survival {
        copied: promoted + heap.young.survivors.len(),
        aged,
        aged_copied: copier.aged_copied,
    }
}

struct Copier {
    origin: Origin,
    /// The top of the nursery. The survivor spaces are above it.
    nursery: usize,
    survivors: Range<usize>,
    survivors_limit: usize,
    old_top: usize,
    /// The size of the objects that it has copied from the other survivor space.
    aged_copied: usize,
    /// Slots of copies that still hold the former address of a young object.
    pending: Vec<usize>,
    /// Slots of promoted objects that refer to survivors.
    remembered: Vec<usize>,
}

impl Copier {
    /// Copies all that `slots` reach, and keeps those that still hold a young object.
    ///
    /// # Safety
    /// Each holds null or a live object.
    unsafe fn trace_remembered(&mut self, slots: &mut Vec<usize>) {
        let mut kept = 0;
        for index in 0..slots.len() {
            let slot = slots[index];
            // SAFETY: the caller's promise.
            unsafe {
                if let Some(&later) = slots.get(index + 2 * LOOKAHEAD) {
                    prefetch(later);
                    prefetch(read(slots[index + LOOKAHEAD]));
                }
                // A slot that was remembered twice has been updated already.
                if !self.survivors.contains(&read(slot)) && self.trace_root(slot) {
                    slots[kept] = slot;
                    kept += 1;
                }
            }
        }
        slots.truncate(kept);
    }

    /// Copies all that `root` reaches, and says whether it still holds a young object.
    ///
    /// # Safety
    /// `root` holds null or a live object.
    #[inline(always)]
    unsafe fn trace_root(&mut self, root: usize) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            let object = read(root);
            if !in_window(object, self.nursery) {
                return false;
            }
            // A root that is visited twice has been updated already.
            if !self.survivors.contains(&object) {
                self.copy_from(root, |_| {});
            }
            in_window(read(root), self.nursery)
        }
    }

    /// `reach` is given each object before its header is read, unless it has been copied.
    ///
    /// # Safety
    /// `root` holds the former address of a young object.
    #[inline(never)]
    unsafe fn copy_from(&mut self, root: usize, mut reach: impl FnMut(Ref)) {
        // The hot state is in locals, where stores into the heap cannot alias it.
        let origin = self.origin;
        let (nursery, limit) = (self.nursery, self.survivors_limit);
        let (mut survivors_top, mut old_top) = (self.survivors.end, self.old_top);
        let mut pending = std::mem::take(&mut self.pending);
        let mut slot = root;
        loop {
            // SAFETY: `slot` holds the former address of a young object, which is intact or
            // forwarded. Its copy goes to memory that nothing else uses. `pending` has room for
            // a slot for each word of a small object, and counts only those that were written.
            let copy = unsafe {
                let object = read(slot);
                let header = read(object);
                let copy = if header & FORWARDED != 0 {
                    header - FORWARDED
                } else {
                    reach(object);
                    let header = read(object);
                    let descriptor = Header(header).descriptor(origin);
                    let words = descriptor.small_words as usize;
                    let size = if words != 0 { words * WORD } else { descriptor.size_of(object) };
                    let copy;
                    if object < nursery && survivors_top + size <= limit {
                        (copy, survivors_top) = (survivors_top, survivors_top + size);
                    } else {
                        (copy, old_top) = (old_top, old_top + size);
                        self.aged_copied += if object < nursery { 0 } else { size };
                    }
                    if words != 0 {
                        pending.reserve(words);
                        let (list, mut count) = (pending.as_mut_ptr(), pending.len());
                        let mask = descriptor.reference_mask;
                        let mut index = words - 1;
                        while index != 0 {
                            let word = read(object + index * WORD);
                            write(copy + index * WORD, word);
                            *list.add(count) = copy + index * WORD;
                            count += (mask >> index) as usize & in_window(word, nursery) as usize;
                            index -= 1;
                        }
                        pending.set_len(count);
                        write(copy, header);
                    } else {
                        pending = copy_large(descriptor, object, copy, pending);
                    }
                    write(object, copy + FORWARDED);
                    copy
                };
                write(slot, copy);
                copy
            };
            if in_window(copy, nursery) & !in_window(slot, nursery) && slot != root {
                self.remembered.push(slot);
            }
            let Some(next) = pending.pop() else { break };
            slot = next;
        }
        (self.survivors.end, self.old_top, self.pending) = (survivors_top, old_top, pending);
    }
}

impl Tracer for Copier {
    unsafe fn reached(&self, object: Ref) -> Option<Ref> {
        if !self.is_young(object) || self.survivors.contains(&object) {
            return Some(object);
        }
        // SAFETY: a young object is intact, or forwarded, until the end of this collection.
        let header = unsafe { read(object) };
        (header & FORWARDED != 0).then_some(header & !FORWARDED)
    }

    unsafe fn trace(&mut self, slot: usize, ready: &mut Ready) {
        // SAFETY: the caller's promise.
        unsafe {
            let object = read(slot);
            if self.is_young(object) && !self.survivors.contains(&object) {
                self.copy_from(slot, |object| ready.wake(object));
            }
        }
    }
}

impl Verdicts for Copier {
    const IS_MAJOR: bool = false;

    unsafe fn survivor(&self, object: Ref) -> Option<Ref> {
        // SAFETY: the caller's promise.
        unsafe { self.reached(object) }
    }

    fn contents(&self, _: Ref, to: Ref) -> usize {
        to
    }

    fn is_young(&self, object: Ref) -> bool {
        in_window(object, self.nursery)
    }
}

/// # Safety
/// `descriptor` describes the young `object`, and `copy` has room for it.
#[inline(never)]
unsafe fn copy_large(
    descriptor: &Descriptor,
    object: Ref,
    copy: Ref,
    mut pending: Vec<usize>,
) -> Vec<usize> {
    // SAFETY: the caller's promise.
    unsafe {
        let words = descriptor.size_of(object) / WORD;
        (copy as *mut usize).copy_from_nonoverlapping(object as *const usize, words);
        let first = pending.len();
        descriptor.for_each_reference(copy, |slot| {
            if in_window(read(slot), object) {
                prefetch(read(slot));
                pending.push(slot);
            }
        });
        pending[first..].reverse();
    }
    pending
}
