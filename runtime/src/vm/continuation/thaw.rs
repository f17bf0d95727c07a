//! Copies frozen frames back to the stack, a piece at a time.

use std::ptr::null_mut;

use super::{Caller, Chunk, Chunks, Link, Prompt, SMALL, copy_below};
use crate::vm::context::{Context, Handler};
use crate::vm::machine::Machine;
use crate::vm::roots::Roots;

/// Rebuilds above `prompt` the records that `continuation` holds, thaws its first piece above
/// those, and spends it.
///
/// # Safety
/// It is not spent, `prompt` is the innermost, and the stub has left room for all that.
pub(crate) unsafe extern "C" fn reinstate(
    continuation: *mut Chunk,
    prompt: *mut Prompt,
    context: &mut Context,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = (*continuation).end() - (*continuation).start;
        let is_whole = (*continuation).piece as usize + size_of::<Caller>() == bytes;
        if !is_whole || bytes > SMALL || !(*continuation).outer.is_null() {
            return reinstate_any(continuation, prompt, context);
        }
        (*continuation).stack_bytes = 0;
        thaw_all(continuation, bytes, prompt, context);
    }
}

/// # Safety
/// As for [`reinstate`].
#[inline(never)]
unsafe extern "C" fn reinstate_any(
    continuation: *mut Chunk,
    mut prompt: *mut Prompt,
    context: &mut Context,
) {
    // SAFETY: the caller's promise.
    unsafe {
        if !(*continuation).outer.is_null() {
            prompt = rebuild_records(continuation, prompt);
        }
        (*continuation).stack_bytes = 0;
        thaw_piece(continuation, prompt, context, 0);
    }
}

/// Gives the innermost of the records of a continuation that was split.
///
/// # Safety
/// As for [`reinstate`].
#[cold]
unsafe fn rebuild_records(continuation: *mut Chunk, prompt: *mut Prompt) -> *mut Prompt {
    // SAFETY: the caller's promise. Each of its outer chunks is one frozen record.
    unsafe {
        let Chunk { stack_bytes, piece, .. } = *continuation;
        let innermost = prompt.byte_sub((stack_bytes - piece) as usize - Chunk::ROOM);
        let (mut record, mut rest) = (innermost, null_mut());
        let mut frozen = std::mem::take(&mut (*continuation).outer);
        while !frozen.is_null() {
            record.write((*Chunk::caller(frozen).add(1).cast::<Prompt>()).thawed(record, rest));
            (record, rest, frozen) = (record.add(1), (*frozen).next, (*frozen).outer);
        }
        (*prompt).rest = rest;
        innermost
    }
}

/// Thaws the next piece of what waits in `prompt`.
///
/// # Safety
/// Something does, no frame is above it, and the stub has left [room](Chunk::ROOM) for that piece.
pub(crate) unsafe extern "C" fn thaw(prompt: *mut Prompt, context: &mut Context) {
    // SAFETY: the caller's promise.
    unsafe { thaw_piece((*prompt).rest, prompt, context, 2 * (*(*prompt).rest).piece as usize) }
}

/// As [`thaw`], for a throw of `exception`, which may be the word that a guard gets.
///
/// # Safety
/// As for that.
pub(crate) unsafe extern "C" fn thaw_to_throw(
    prompt: *mut Prompt,
    mut machine: Machine,
    exception: usize,
) {
    // SAFETY: the caller's promise.
    unsafe { thaw(prompt, &mut *machine.0) };
    if matches!(exception, Handler::STACK_OVERFLOW | Handler::OUT_OF_MEMORY) {
        machine.unlink_to_guard();
    }
}

/// Copies the next piece of `chunk` to just above `prompt`, which keeps what follows. A [`Caller`]
/// comes before it, whose record and handler become the innermost. The piece after it is to have
/// about `wanted` bytes.
///
/// # Safety
/// `chunk` has frames left, and that part of the stack is free.
#[inline(always)]
unsafe fn thaw_piece(chunk: *mut Chunk, prompt: *mut Prompt, context: &mut Context, wanted: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        let (start, piece) = ((*chunk).start, (*chunk).piece as usize);
        let bytes = size_of::<Caller>() + piece;
        if piece == (*chunk).bytes() {
            return thaw_all(chunk, bytes, prompt, context);
        }
        let (frozen, caller) = (Chunk::caller(chunk), prompt.byte_sub(bytes).cast::<Caller>());
        copy_below(frozen as usize + bytes, prompt as usize, bytes);
        let distance = (caller as usize).wrapping_sub((*chunk).base.wrapping_add(start));
        let (link, handler) = relocate(caller, prompt, distance);
        (context.prompt, context.handler) = ((*caller).prompt, (*caller).handler);

        let left = frozen.byte_add(piece);
        ((*left).prompt, (*left).handler, (*left).link) = ((*frozen).prompt, handler, link);
        ((*prompt).rest, (*chunk).start) = (chunk, start + piece);
        let Roots { stack, chunks: Chunks { sizes, .. }, .. } = &mut (*context.state).roots;
        Chunk::cut(chunk, wanted.max(sizes.first_piece).min(sizes.largest_piece), stack);
    }
}

/// As [`thaw_piece`], for the last, which has this many bytes with its [`Caller`].
///
/// # Safety
/// As for that.
#[inline(always)]
unsafe fn thaw_all(chunk: *mut Chunk, bytes: usize, prompt: *mut Prompt, context: &mut Context) {
    // SAFETY: the caller's promise.
    unsafe {
        let (end, caller) = ((*chunk).end(), prompt.byte_sub(bytes).cast::<Caller>());
        let distance = (prompt as usize).wrapping_sub((*chunk).base.wrapping_add(end));
        copy_below(chunk as usize + end, prompt as usize, bytes);
        ((*prompt).rest, (*chunk).start) = ((*chunk).next, 0);
        let unmapped = &mut (*context.state).roots.chunks.unmapped;
        if *unmapped == chunk {
            *unmapped = *Chunk::earlier(chunk);
        }
        // A loop resumes at one depth.
        if distance != 0 {
            relocate(caller, prompt, distance);
        }
        (context.prompt, context.handler) = ((*caller).prompt, (*caller).handler);
    }
}

/// Adds `distance`, which may wrap, to each address of the stack in the frames from `caller` to
/// `prompt`, and ends their chains there. Gives the link and the handler that the chains went on to.
///
/// # Safety
/// Those frames have been moved by that distance.
#[inline(always)]
unsafe fn relocate(mut caller: *mut Caller, prompt: *mut Prompt, distance: usize) -> (Link, usize) {
    let moved = |address: usize| address.wrapping_add(distance);
    // SAFETY: the caller's promise. Each address that is below `prompt` once moved is in those frames.
    unsafe {
        let mut link = &raw mut (*caller).link;
        while moved((*link).frame) < prompt as usize {
            (*link).frame = moved((*link).frame);
            link = (*link).frame as *mut Link;
        }
        let beyond = link.replace(Link::to(prompt));
        loop {
            let record = (moved((*caller).prompt as usize) as *mut Prompt).min(prompt);
            (*caller).prompt = record;
            let mut last = &raw mut (*caller).handler;
            while moved(*last) < record as usize {
                *last = moved(*last);
                let handler = *last as *mut Handler;
                (*handler).frame_pointer = moved((*handler).frame_pointer);
                (*handler).stack_pointer = moved((*handler).stack_pointer);
                last = &raw mut (*handler).outer;
            }
            let handler = last.replace(record as usize);
            if record == prompt {
                return (beyond, handler);
            }
            (*record).shift(distance);
            caller = &raw mut (*record).caller;
        }
    }
}
