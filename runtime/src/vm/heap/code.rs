//! Marking in an instance that has been given modules, whose code and statics can die too.
//!
//! A static is a root only once its module is known to be alive. So a module that keeps one of its
//! own closures in a static does not keep itself.

use rustc_hash::FxHashSet;

use super::Heap;
use super::ephemerons::{Ready, Tracer};
use super::marker::Listener;
use super::marks::LiveWords;
use crate::live::CodeTracer;
use crate::region::Origin;
use crate::vm::context::static_offset;
use crate::vm::memory::{read, write};
use crate::vm::object::{Header, Ref, WeakSlot};
use crate::vm::roots::Roots;

/// As [`major::mark`](super::major::mark), and then frees the modules that were not reached.
pub(super) fn mark(heap: &mut Heap, live: &mut LiveWords, roots: &mut Roots, code: CodeTracer) {
    let origin = heap.origin;
    let window = heap.context() as usize;
    live.start(heap.old.objects());
    let mut marker = Marker { live, code, origin };
    roots.stack.frames().for_each(|frame| marker.code.reach(frame.site.return_address));
    // SAFETY: `compact` sweeps the ephemerons. A root holds null or a live object, and the survivors
    // are whole objects, one after another.
    let freed = unsafe {
        let mut ready = Ready::with(&heap.watched.ephemerons.entries);
        roots.stack.for_each_root(|root| marker.trace(root, &mut ready));
        roots.host.for_each(|root| marker.trace(root, &mut ready));
        let mut survivor = heap.young.survivors.start;
        while survivor < heap.young.survivors.end {
            let descriptor = Header::of(survivor).descriptor(origin);
            marker.code.reach_descriptor(descriptor);
            descriptor.for_each_reference(survivor, |slot| marker.trace(slot, &mut ready));
            survivor += descriptor.size_of(survivor);
        }
        loop {
            ready.trace_values(&mut marker);
            let Marker { live, code, .. } = &mut marker;
            if live.mark_overflow(origin, &mut Watcher { ready: &mut ready, code, origin }) {
                continue;
            }
            let mut statics = marker.code.new_roots();
            if statics.is_empty() {
                heap.watched.ephemerons.entries.iter().for_each(|&it| marker.reach_constants(it));
                statics = marker.code.new_roots();
            }
            if statics.is_empty() {
                break marker.code.sweep();
            }
            for index in statics {
                marker.trace(window + static_offset(index as usize), &mut ready);
            }
        }
    };

    if !freed.code.is_empty() {
        let fork = roots.fork.as_ref().and_then(|program| program.as_fork());
        let fork = fork.expect("only a fork has a tracer");
        roots.stack.forget_code(|address| {
            let offset = origin.code_offset(address);
            offset < 0 && origin.code(offset) == address && !fork.has_code_at(offset)
        });
    }
    if !freed.statics.is_empty() {
        let address = |&index: &u32| window + static_offset(index as usize);
        let dead: FxHashSet<usize> = freed.statics.iter().map(address).collect();
        // SAFETY: those statics have been started, and no code that is left knows of them.
        dead.iter().for_each(|&slot| unsafe { write(slot, 0) });
        roots.statics.retain(|slot| !dead.contains(slot));
        let mut remembered = heap.remembered.take(heap.old.size);
        remembered.list.retain(|slot| !dead.contains(slot));
        heap.remembered.put(remembered);
    }
}

struct Marker<'a, 'p> {
    live: &'a mut LiveWords,
    code: CodeTracer<'p>,
    origin: Origin,
}

impl Marker<'_, '_> {
    /// A constant key never dies, so an ephemeron that is alive must keep it.
    ///
    /// # Safety
    /// It was an ephemeron when this collection began.
    unsafe fn reach_constants(&mut self, ephemeron: Ref) {
        if !self.live.is_unmarked(ephemeron) {
            // SAFETY: the caller's promise.
            self.code.reach(unsafe { read(ephemeron + WeakSlot::Key.offset()) });
        }
    }
}

impl Tracer for Marker<'_, '_> {
    unsafe fn reached(&self, object: Ref) -> Option<Ref> {
        (!self.live.is_unmarked(object)).then_some(object)
    }

    unsafe fn trace(&mut self, slot: usize, ready: &mut Ready) {
        let Marker { live, code, origin } = self;
        // SAFETY: the caller's promise.
        unsafe {
            code.reach(read(slot));
            live.mark_from(read(slot), *origin, &mut Watcher { ready, code, origin: *origin });
        }
    }
}

/// Tells the code's tracer what each marked object refers to.
struct Watcher<'a, 'p> {
    ready: &'a mut Ready,
    code: &'a mut CodeTracer<'p>,
    origin: Origin,
}

impl Listener for Watcher<'_, '_> {
    #[inline]
    unsafe fn reach(&mut self, object: Ref) {
        // SAFETY: it is an old object, which has its header once it has been woken.
        unsafe {
            self.ready.wake(object);
            let descriptor = Header::of(object).descriptor(self.origin);
            self.code.reach_descriptor(descriptor);
            descriptor.for_each_reference(object, |slot| self.code.reach(read(slot)));
        }
    }
}
