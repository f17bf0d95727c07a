//! Copies masked frames to the heap.
//!
//! A continuation is nearly always one chunk. But records must all be back on the stack once it is
//! resumed, so a large one with records inside is *split* into a chunk for each, and one for each
//! stretch of frames between them. Those are made from the outermost in. So each points only to older
//! ones, and the stack stays whole for the collections that come in between.

use std::ptr::null_mut;

use super::{Caller, Chunk, Link, Prompt, Records, SMALL};
use crate::image::Settings;
use crate::vm::context::{Context, NURSERY_BITS};
use crate::vm::heap::OutOfMemory;
use crate::vm::machine::State;
use crate::vm::object::Ref;
use crate::vm::roots::Roots;
use crate::vm::stack::Stack;

/// How much is copied at a time, in bytes.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    /// What `resume` thaws. The next `suspend` is likely to copy it back.
    pub first_piece: usize,
    /// Each piece that is returned to is twice the last, up to this.
    pub largest_piece: usize,
    /// The most that a continuation with records can hold without being split.
    unsplit: usize,
}

/// What an instance keeps for its continuations.
pub(crate) struct Chunks {
    pub(super) sizes: Sizes,
    /// The latest of those that have been made since the last collection.
    pub(super) unmapped: *mut Chunk,
    is_stress_test: bool,
}

impl Chunks {
    pub fn new(settings: &Settings) -> Chunks {
        let sizes =
            |first_piece, largest_piece, unsplit| Sizes { first_piece, largest_piece, unsplit };
        let sizes = match settings {
            Settings { collect_always: true, .. } => sizes(0, 0, 0),
            // A debugger sees only the stack. This much is safe to thaw without a test of it.
            Settings { is_debugged: true, .. } => sizes(32 << 10, 32 << 10, 32 << 10),
            _ => sizes(160, 1536, 2048),
        };
        Chunks { sizes, unmapped: null_mut(), is_stress_test: settings.collect_always }
    }

    /// Must come before each collection.
    pub fn map(&mut self, stack: &mut Stack) {
        while !self.unmapped.is_null() {
            // SAFETY: no collection has come since each was made, of frames from that stack.
            unsafe {
                let earlier = *Chunk::earlier(self.unmapped);
                Chunk::map(std::mem::replace(&mut self.unmapped, earlier), stack);
            }
        }
    }

    /// # Safety
    /// It has just been filled, in the nursery.
    #[inline(always)]
    unsafe fn add(&mut self, chunk: *mut Chunk) {
        // SAFETY: the caller's promise.
        unsafe { *Chunk::earlier(chunk) = std::mem::replace(&mut self.unmapped, chunk) };
    }
}

/// As [`freeze`], if the frames are few enough to be thawed at once, and nothing else is in the way.
///
/// # Safety
/// `mask` is the innermost record.
#[inline(always)]
pub(super) unsafe fn freeze_small(
    Records { mask, target }: Records,
    context: &mut Context,
) -> Option<Ref> {
    // SAFETY: its target is on the stack, with whole frames between them. The nursery is tested as
    // compiled code does.
    unsafe {
        let Roots { stack, chunks, .. } = &mut (*context.state).roots;
        let caller = &raw mut (*mask).caller;
        let bytes = target as usize - caller as usize;
        if bytes > SMALL || chunks.is_stress_test || stack.may_have_marks(Prompt::frame(target)) {
            return None;
        }
        let chunk = (context.young - Chunk::size_for(bytes)) as *mut Chunk;
        if chunk as usize & NURSERY_BITS == 0 {
            return None;
        }
        context.young = chunk as usize;
        Chunk::fill(chunk, (*target).tag, caller, bytes);
        (*chunk).next = (*target).rest;
        (*chunk).stack_bytes = (*chunk).piece + Chunk::ROOM as u32;
        chunks.add(chunk);
        Some(chunk as Ref)
    }
}

/// The continuation of the frames that `mask` hides.
///
/// # Safety
/// `mask` is the innermost record.
#[inline(always)]
pub(super) unsafe fn freeze(mask: *mut Prompt, state: &mut State) -> Result<Ref, OutOfMemory> {
    let chunks = &mut state.roots.chunks;
    if chunks.is_stress_test {
        // It takes each way in turn.
        chunks.sizes.unsplit ^= 2048;
    }
    // SAFETY: each record out to the mask's target is on the stack, with whole frames between them.
    // Each chunk is whole before the next allocation.
    unsafe {
        let target = (*mask).target;
        let mut inner = Vec::new();
        let mut record = (*mask).caller.prompt;
        while record != target && target as usize - mask as usize > chunks.sizes.unsplit {
            inner.try_reserve(1).map_err(|_| OutOfMemory)?;
            inner.push(record);
            record = (*record).caller.prompt;
        }
        let mut freezer = Freezer { state, target, next: null_mut(), outer: null_mut() };
        let mut enclosing = target;
        for &record in inner.iter().rev() {
            freezer.next = (*enclosing).rest;
            if record.add(1) != enclosing {
                freezer.next = freezer.frames(record, enclosing)?;
            }
            freezer.outer = freezer.record(record)?;
            enclosing = record;
        }
        freezer.next = (*enclosing).rest;
        let continuation = freezer.frames(mask, enclosing)?;
        (*continuation).outer = freezer.outer;
        let records = Chunk::ROOM + inner.len() * size_of::<Prompt>();
        (*continuation).stack_bytes = (*continuation).piece + records as u32;
        Ok(continuation as Ref)
    }
}

struct Freezer<'a> {
    state: &'a mut State,
    /// The prompt that the continuation reaches to.
    target: *mut Prompt,
    /// What the next chunk is to refer to.
    next: *mut Chunk,
    outer: *mut Chunk,
}

impl Freezer<'_> {
    /// A chunk of all that lies between two records.
    ///
    /// # Safety
    /// They are on the stack, the `inner` first.
    #[inline(always)]
    unsafe fn frames(
        &mut self,
        inner: *mut Prompt,
        outer: *mut Prompt,
    ) -> Result<*mut Chunk, OutOfMemory> {
        // SAFETY: the caller's promise.
        unsafe {
            let caller = &raw mut (*inner).caller;
            let bytes = outer as usize - caller as usize;
            let chunk = self.allocate(Chunk::size_for(bytes))?;
            let State { heap, roots, .. } = self.state;
            if roots.stack.may_have_marks(Prompt::frame(self.target)) {
                roots.stack.unmark(Prompt::frame(self.target));
            }
            Chunk::fill(chunk, (*self.target).tag, caller, bytes);
            (*chunk).next = self.next;
            if (*caller).prompt == outer {
                Chunk::cut(chunk, roots.chunks.sizes.first_piece, &mut roots.stack);
            }
            if heap.is_young(chunk as Ref) {
                roots.chunks.add(chunk);
            } else {
                Chunk::map(chunk, &mut roots.stack);
            }
            Ok(chunk)
        }
    }

    /// A chunk that has one [frozen](Prompt::frozen) record in place of frames.
    ///
    /// # Safety
    /// `record` is on the stack.
    unsafe fn record(&mut self, record: *mut Prompt) -> Result<*mut Chunk, OutOfMemory> {
        // SAFETY: the caller's promise. Above any record is at least the frame of a stub.
        unsafe {
            let bytes = size_of::<Caller>() + size_of::<Prompt>();
            let chunk = self.allocate(Chunk::size_for(bytes))?;
            Chunk::fill(chunk, (*self.target).tag, record.cast::<Caller>().sub(1), bytes);
            (*Chunk::caller(chunk)).link = Link { frame: 0, return_address: 0 };
            Chunk::caller(chunk).add(1).cast::<Prompt>().write(Prompt::frozen(record));
            Chunk::marks(chunk).fill(0);
            Chunk::mark(chunk, &raw const (*record).object as usize);
            ((*chunk).next, (*chunk).outer) = (self.next, self.outer);
            Ok(chunk)
        }
    }

    /// Memory for a chunk. If it is old, so is everything that it will refer to.
    #[inline(always)]
    fn allocate(&mut self, size: usize) -> Result<*mut Chunk, OutOfMemory> {
        let memory = self.state.heap.allocate_quickly(size);
        memory.map_or_else(|| self.allocate_slowly(size), |memory| Ok(memory as *mut Chunk))
    }

    #[cold]
    fn allocate_slowly(&mut self, size: usize) -> Result<*mut Chunk, OutOfMemory> {
        let State { heap, roots, .. } = self.state;
        let first = roots.host.scratch.len();
        roots.host.scratch.extend([self.next as Ref, self.outer as Ref]);
        let promoted = if heap.is_large(size) { heap.promote_all(false, roots) } else { Ok(()) };
        let memory = promoted.and_then(|()| heap.allocate(size, roots));
        [self.next, self.outer] = [0, 1].map(|at| roots.host.scratch[first + at] as *mut Chunk);
        roots.host.scratch.truncate(first);
        Ok(memory? as *mut Chunk)
    }
}
