//! The part of a major collection that finds and frees a fork's dead modules.

use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use super::fork::{Compiling, Fork};
use super::{Freed, Marker};
use crate::image::{Answer, Request, TypeKind};
use crate::region::Origin;
use crate::vm::object::Descriptor;
use crate::{Program, Region};

/// Is told of each address in the program's region that the heap or the stack holds.
pub(crate) struct CodeTracer<'a> {
    program: &'a Program,
    fork: &'a Fork,
    region: MutexGuard<'a, Region>,
    compiling: MutexGuard<'a, Compiling>,
    origin: Origin,
    /// The addresses of all the code and data.
    addresses: std::ops::Range<usize>,
    /// Whether any frame is alive, on the stack or in a continuation.
    has_frames: bool,
    /// Some of the offsets that have been marked. Most objects have one of a few descriptors.
    recent: [i32; CodeTracer::RECENT],
}

/// A collection never waits for a compilation, which another thread may have asked for.
fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

impl<'a> CodeTracer<'a> {
    const RECENT: usize = 128;

    /// Starts to trace the code of `program`, unless none of it can be freed just now.
    pub fn new(program: &'a Program, has_frames: bool) -> Option<CodeTracer<'a>> {
        let fork = program.as_fork()?;
        let region = try_lock(program.region_lock())?;
        let mut compiling = try_lock(fork.compiler.as_ref()?)?;
        if compiling.linker.module_count() == 0
            || compiling.stalled.is_some()
            || !fork.added().unstarted.is_empty()
        {
            return None;
        }
        let marker = compiling.linker.marker()?;
        marker.start();
        for (request, answer) in &program.index().answers {
            let holders = match answer {
                Answer::Callable(it) => Arc::strong_count(it),
                Answer::Layout(it) => Arc::strong_count(it),
                Answer::Class(it) => Arc::strong_count(it),
                _ => 1,
            };
            if holders > 1 {
                marker.hold(request);
            }
        }
        let origin = region.origin();
        let addresses = origin.code(region.used().start)..origin.code(region.used().end);
        let recent = [0; CodeTracer::RECENT];
        Some(CodeTracer { program, fork, region, compiling, origin, addresses, has_frames, recent })
    }

    /// Notes the descriptor of a live object.
    #[inline]
    pub fn reach_descriptor(&mut self, descriptor: &Descriptor) {
        self.has_frames |= descriptor.holds_frames;
        self.reach(std::ptr::from_ref(descriptor) as usize);
    }

    /// Notes a return address, or a reference to anything.
    #[inline]
    pub fn reach(&mut self, address: usize) {
        if !self.addresses.contains(&address) {
            return;
        }
        let offset = self.origin.code_offset(address);
        let recent = &mut self.recent[(offset as usize >> 3) % CodeTracer::RECENT];
        if !self.fork.inherited.contains(&offset) && std::mem::replace(recent, offset) != offset {
            marker(&mut self.compiling).mark(offset);
        }
    }

    /// The indices of the statics that have become roots since the last time.
    pub fn new_roots(&mut self) -> Vec<u32> {
        let mut roots = Vec::new();
        marker(&mut self.compiling).follow(&mut roots);
        roots
    }

    /// Frees the code and data that were not reached. The statics are left to the caller.
    ///
    /// # Safety
    /// It has been told of every address, and has no new roots.
    pub unsafe fn sweep(mut self) -> Freed {
        let marker = marker(&mut self.compiling);
        let freed = marker.sweep(self.has_frames);
        if freed.modules > 0 {
            let index = &mut *self.program.index();
            let has_type = |ty| marker.is_alive(&Request::Type(TypeKind::Array(ty)));
            index.types.retain(|&ty, _| has_type(ty));
            index.answers.retain(|request, answer| {
                marker.is_alive(request) && !matches!(*answer, Answer::Type(ty) if !has_type(ty))
            });
        }
        let mut added = self.fork.added();
        // SAFETY: the caller's promise, and the linker's.
        unsafe {
            freed.words.iter().for_each(|&offset| self.region.clear_word(offset));
            for (extent, free) in &freed.data {
                self.region.release_data(extent.clone(), free.clone());
            }
            for start in &freed.code {
                let (_, size) = added.code.remove(start).expect("the unit was added");
                self.region.free_code(*start, size);
            }
        }
        freed
    }
}

fn marker(compiling: &mut Compiling) -> &mut dyn Marker {
    compiling.linker.marker().expect("it had one when the trace began")
}
