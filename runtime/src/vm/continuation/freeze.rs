//! Copies masked frames to the heap.
//!
//! It first decides where to cut them, and then makes the chunks from the outermost in. So each points
//! only to older ones, and the stack stays whole for the collections that come in between.

use std::mem::offset_of;
use std::ptr::null_mut;

use super::{Chunk, Link, Prompt};
use crate::image::Settings;
use crate::vm::context::Handler;
use crate::vm::heap::OutOfMemory;
use crate::vm::machine::{Machine, State, Stop};
use crate::vm::memory::WORD;
use crate::vm::object::Ref;
use crate::vm::stack::Stack;

/// A chunk takes frames until it has this many bytes. Each switch copies the first chunk both ways,
/// and each further one costs a trip through its prompt when it is returned to.
const CHUNK_BYTES: usize = 192;
/// A debugger sees only what is on the stack, so under one a chunk is as large as is safe to thaw
/// without a test of the stack.
const DEBUGGED_CHUNK_BYTES: usize = 64 << 10;
/// The most cuts whose room is kept for the next time.
const KEPT_CUTS: usize = 1 << 10;

/// The part of the stack that one chunk is to hold.
#[derive(Clone, Copy)]
struct Cut {
    start: usize,
    end: usize,
    /// The frame that its first frame called. It is inside if the cut starts in a record.
    callee: usize,
    /// The first handler that is not before `start`.
    handler: usize,
    /// The first record after it.
    enclosing: *mut Prompt,
}

pub(crate) struct Cuts {
    list: Vec<Cut>,
    chunk_bytes: usize,
}

impl Cuts {
    pub fn new(settings: &Settings) -> Cuts {
        let chunk_bytes = match settings {
            // A stress test cuts at every frame.
            Settings { collect_always: true, .. } => 0,
            Settings { is_debugged: true, .. } => DEBUGGED_CHUNK_BYTES,
            _ => CHUNK_BYTES,
        };
        Cuts { list: Vec::new(), chunk_bytes }
    }

    /// Cuts up all that `mask` hides, innermost first, and says how many records that includes.
    ///
    /// # Safety
    /// `mask` is on `stack`.
    #[inline(always)]
    unsafe fn plan(&mut self, stack: &mut Stack, mask: *mut Prompt) -> Result<usize, OutOfMemory> {
        let mut add = |cut| {
            self.list.try_reserve(1).map_err(|_| OutOfMemory)?;
            self.list.push(cut);
            Ok::<(), OutOfMemory>(())
        };
        // SAFETY: so is each record out to its target, with whole frames between them.
        unsafe {
            let (mut record, mut records) = (mask, 0);
            let mut start = mask as usize + offset_of!(Prompt, registers);
            loop {
                let Prompt { caller_handler: handler, outer: enclosing, .. } = *record;
                let mut callee = Prompt::frame(record);
                let mut cut =
                    Cut { start, end: record.add(1) as usize, callee, handler, enclosing };
                let mut is_full = record != mask;
                while cut.end != enclosing as usize {
                    if is_full {
                        add(cut)?;
                        cut = Cut { start: cut.end, callee, ..cut };
                        while cut.handler < cut.start {
                            cut.handler = (*(cut.handler as *const Handler)).outer;
                        }
                    }
                    let frame = stack.caller_of(callee).expect("a prompt is outside it");
                    callee = frame.pointer;
                    cut.end = callee + size_of::<Link>() + frame.site.argument_bytes as usize;
                    debug_assert!(cut.end <= enclosing as usize);
                    is_full = cut.end - cut.start >= self.chunk_bytes;
                }
                add(cut)?;
                if enclosing == (*mask).target {
                    return Ok(records);
                }
                (record, records, start) = (enclosing, records + 1, enclosing as usize);
            }
        }
    }
}

/// The continuation of the frames that the innermost mask hides. The stack stays as it is.
///
/// # Safety
/// The innermost record is a mask.
#[inline(always)]
pub(super) unsafe fn freeze(machine: &mut Machine) -> Result<Ref, Box<Stop>> {
    // SAFETY: the caller's promise.
    let made = unsafe { make_chunks((*machine.0).prompt, machine.state()) };
    let cuts = &mut machine.state().cuts.list;
    cuts.clear();
    if cuts.capacity() > KEPT_CUTS {
        *cuts = Vec::new();
    }
    made.map_err(|OutOfMemory| machine.trap(ilx::host::TrapKind::OutOfMemory))
}

/// # Safety
/// As for [`freeze`], of `mask`.
#[inline(always)]
unsafe fn make_chunks(mask: *mut Prompt, state: &mut State) -> Result<Ref, OutOfMemory> {
    // SAFETY: each cut is a part of the stack, and each chunk is whole before the next allocation.
    unsafe {
        let records = state.cuts.plan(&mut state.roots.stack, mask)?;
        // The latest chunks of frames and of a record.
        let mut links: [*mut Chunk; 2] = [null_mut(); 2];
        while let Some(cut) = state.cuts.list.pop() {
            let size = Chunk::size_for(cut.end - cut.start);
            let memory = match state.heap.allocate_quickly(size) {
                Some(memory) => memory,
                None => allocate_keeping(state, size, &mut links)?,
            };
            let chunk = memory as *mut Chunk;
            Chunk::start(chunk, (*(*mask).target).tag, cut.end - cut.start);
            let is_outermost = cut.end == cut.enclosing as usize;
            (*chunk).next = if is_outermost { (*cut.enclosing).rest } else { links[0] };
            if cut.callee == cut.start + Prompt::FRAME {
                Chunk::frames(chunk).cast::<Prompt>().write(Prompt::frozen(cut.start as *mut _));
                Chunk::mark(chunk, offset_of!(Prompt, object));
            } else {
                copy_frames(&mut state.roots.stack, cut, chunk);
            }
            if cut.callee < cut.start {
                links[0] = chunk;
            } else {
                (*chunk).outer = std::mem::replace(&mut links[1], chunk);
            }
        }
        let continuation = links[1];
        (*continuation).stack_bytes =
            (*continuation).bytes + (records * size_of::<Prompt>()) as u32;
        Ok(continuation as Ref)
    }
}

/// Memory for a chunk, with `links` updated. If it is old, so is everything that it will refer to.
#[cold]
fn allocate_keeping(
    state: &mut State,
    size: usize,
    links: &mut [*mut Chunk; 2],
) -> Result<Ref, OutOfMemory> {
    let State { heap, roots, .. } = state;
    let first = roots.host.scratch.len();
    roots.host.scratch.extend(links.map(|link| link as Ref));
    let promoted = if heap.is_large(size) { heap.promote_all(false, roots) } else { Ok(()) };
    let memory = promoted.and_then(|()| heap.allocate(size, roots));
    for (link, moved) in links.iter_mut().zip(roots.host.scratch.drain(first..)) {
        *link = moved as *mut Chunk;
    }
    memory
}

/// # Safety
/// `cut` is of frames, and `chunk` has been started for it.
#[inline(always)]
unsafe fn copy_frames(stack: &mut Stack, cut: Cut, chunk: *mut Chunk) {
    let Cut { start, end, mut callee, mut handler, .. } = cut;
    let copy_of = move |address: usize| Chunk::frames(chunk).wrapping_add(address - start);
    // SAFETY: the caller's promise. Each address that is copied lies in the cut.
    unsafe {
        Chunk::frames(chunk).copy_from_nonoverlapping(start as *const u8, end - start);

        let mut link = &raw mut (*chunk).innermost;
        if callee >= start {
            link.write(Link { frame: callee - start, return_address: 0 });
            link = copy_of(callee).cast();
        }
        while (*(callee as *const Link)).frame < end {
            let frame = stack.caller_of(callee).expect("a prompt is outside it");
            let return_address = frame.site.return_address;
            link.write(Link { frame: frame.pointer - start, return_address });
            if callee >= start {
                Chunk::mark(chunk, callee + WORD - start);
            }
            frame.site.for_each_root(frame.pointer, |root| Chunk::mark(chunk, root - start));
            callee = frame.pointer;
            link = copy_of(callee).cast();
        }
        (*link).frame = usize::MAX;

        (*chunk).handler = handler - start;
        while handler < end {
            let copy = copy_of(handler).cast::<Handler>();
            (*copy).shift(start.wrapping_neg());
            handler = (*copy).outer;
            (*copy).outer = handler - start;
        }
    }
}
