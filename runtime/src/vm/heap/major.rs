//! Marks the live old objects and slides them together, in place.
//!
//! Marking sets a bit for each live word, so an object's new address is a count of the bits before
//! it (Kermany and Petrank's Compressor). That needs no second space and keeps objects in order,
//! so the long-lived ones settle at the bottom and stop moving.
//!
//! It runs just after a minor collection, and takes the survivors as roots rather than promote
//! them: a dead old object that refers to one would keep a growing stream alive for ever.

use super::Heap;
use super::ephemerons::{Ready, Tracer};
use super::marks::{Listener, LiveWords, Moves};
use super::watch::Verdicts;
use crate::region::Origin;
use crate::vm::context::in_window;
use crate::vm::memory::{WORD, read, write};
use crate::vm::object::{Header, Ref};
use crate::vm::roots::Roots;

/// Finds the live old objects.
pub(super) fn mark(heap: &Heap, live: &mut LiveWords, roots: &mut Roots) {
    let origin = heap.origin;
    live.start(heap.old.objects());
    // SAFETY: a root holds null or a live object.
    for_each_root(heap, roots, |root| unsafe { live.mark_from(read(root), origin, &mut ()) });

    // SAFETY: `compact` sweeps the ephemerons.
    let mut ready = unsafe { Ready::with(&heap.watched.ephemerons.entries) };
    loop {
        // SAFETY: the list was made for this collection.
        unsafe { ready.trace_values(&mut Marker { live, origin }) };
        if !live.mark_overflow(origin, &mut ready) {
            return;
        }
    }
}

impl Listener for Ready {
    #[inline(always)]
    unsafe fn reach(&mut self, object: Ref) {
        // SAFETY: a major collection copies nothing while it marks.
        unsafe { self.wake(object) }
    }
}

/// Marks the values of ephemerons.
struct Marker<'a> {
    live: &'a mut LiveWords,
    origin: Origin,
}

impl Tracer for Marker<'_> {
    unsafe fn reached(&self, object: Ref) -> Option<Ref> {
        (!self.live.is_unmarked(object)).then_some(object)
    }

    unsafe fn trace(&mut self, slot: usize, ready: &mut Ready) {
        // SAFETY: the caller's promise.
        unsafe { self.live.mark_from(read(slot), self.origin, ready) }
    }
}

/// The fate of each object, before any has slid.
struct Plan<'a> {
    moves: &'a Moves<'a>,
    /// How far the whole space has moved since it was marked.
    displacement: usize,
    window: usize,
}

impl Verdicts for Plan<'_> {
    const IS_MAJOR: bool = true;

    unsafe fn survivor(&self, object: Ref) -> Option<Ref> {
        (!self.moves.live.is_unmarked(object)).then(|| self.moves.destination(object))
    }

    fn contents(&self, from: Ref, _: Ref) -> usize {
        if self.is_young(from) { from } else { from.wrapping_add(self.displacement) }
    }

    fn is_young(&self, object: Ref) -> bool {
        in_window(object, self.window)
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
    let window = heap.context() as usize;
    heap.watched.sweep(&Plan { moves: &moves, displacement, window });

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
