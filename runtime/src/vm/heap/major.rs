//! Finds the live old objects, which are then [compacted](super::compact).
//!
//! This runs just after a minor collection, and takes the survivors as roots rather than promote
//! them: a dead old object that refers to one would keep a growing stream alive for ever.

use super::Heap;
use super::ephemerons::{Ready, Tracer};
use super::marker::Listener;
use super::marks::LiveWords;
use crate::region::Origin;
use crate::vm::memory::read;
use crate::vm::object::Ref;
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

/// Visits the address of each reference into the old space from outside it.
pub(super) fn for_each_root(heap: &Heap, roots: &mut Roots, mut visit: impl FnMut(usize)) {
    roots.stack.for_each_root(&mut visit);
    roots.host.for_each(&mut visit);
    roots.statics.iter().copied().for_each(&mut visit);
    // SAFETY: the survivors are whole objects, one after another.
    unsafe { heap.for_each_reference_in(heap.young.survivors.clone(), visit) };
}
