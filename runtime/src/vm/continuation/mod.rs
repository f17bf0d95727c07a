//! One-shot delimited continuations, by copying frames out of the stack and lazily back in.
//!
//! `handle` and `resume` push a [`Prompt`], and run on above it. `suspend` finds the prompt for its
//! tag and calls that handler's `suspended` *in place*, on top of the suspending frames, behind a
//! second record that masks them:
//!
//! ```text
//! | resumer | prompt | suspending frames | mask | suspended |
//! ```
//!
//! The method then does one of four things, as late as the optimiser can arrange.
//!
//! | it | the masked frames | its own frame |
//! |---|---|---|
//! | *replies*, with a tail `resume` | go on | is popped, with the mask |
//! | *forwards*: suspends, only to reply with what comes of that | stay, and the mask takes the next target | is dropped |
//! | *captures* | are [frozen](freeze) into a [`Chunk`] on the heap | moves down to where the prompt was |
//! | *abandons* | are dropped | likewise |
//!
//! `resume` thaws only the innermost few frames. The others wait in their prompt until a return or a
//! throw reaches it, so the cost of a switch does not depend on the depth of what is suspended.
//!
//! A frame can move because nothing points into it but its callee's link and the chain of handlers.
//! Compiled code keeps no address of its frame across a call, and a variable whose address is taken
//! lives on the heap.

mod chunk;
mod freeze;
mod prompt;
mod thaw;

pub use chunk::Chunk;
pub(super) use freeze::Chunks;
use ilx::host::TrapKind;
pub(crate) use prompt::{Caller, Link, Prompt};
pub(crate) use thaw::{reinstate, thaw, thaw_to_throw};

use super::context::Context;
use super::machine::Machine;
use super::memory::{read, write};
use super::services::Outcome;

/// A `resume` that needs no more stack than this is covered by its caller's test.
pub(crate) const UNTESTED_BYTES: usize = 64 << 10;

/// The two ends of what a `suspended` may capture.
#[derive(Clone, Copy)]
struct Records {
    mask: *mut Prompt,
    target: *mut Prompt,
}

impl Records {
    /// # Safety
    /// The innermost record is a mask.
    #[inline(always)]
    unsafe fn innermost(context: &Context) -> Records {
        // SAFETY: the caller's promise.
        Records { mask: context.prompt, target: unsafe { (*context.prompt).target } }
    }
}

/// Freezes the frames that the innermost mask hides, and moves the caller's frame down over them.
///
/// # Safety
/// The caller is the `suspended` that runs behind that mask.
pub(crate) unsafe extern "C" fn capture(_: usize, _: usize, mut machine: Machine) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe {
        let context = &mut *machine.0;
        let records = Records::innermost(context);
        let is_small = records.mask as usize - context.exit_frame <= SMALL;
        if is_small && let Some(continuation) = freeze::freeze_small(records, context) {
            replace_prompt(records, context);
            return Outcome::of(Ok(continuation), &mut machine);
        }
        capture_any(machine)
    }
}

/// # Safety
/// As for [`capture`].
#[inline(never)]
unsafe extern "C" fn capture_any(mut machine: Machine) -> Outcome {
    // SAFETY: the caller's promise.
    Outcome::allocating(&mut machine, |machine| unsafe {
        let continuation = freeze::freeze((*machine.0).prompt, machine.state());
        let continuation = continuation.map_err(|_| machine.trap(TrapKind::OutOfMemory))?;
        replace_prompt(Records::innermost(&*machine.0), &mut *machine.0);
        Ok(continuation)
    })
}

/// As [`capture`], but drops those frames.
///
/// # Safety
/// As for that.
pub(crate) unsafe extern "C" fn abandon(_: usize, _: usize, mut machine: Machine) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { replace_prompt(Records::innermost(&*machine.0), &mut *machine.0) };
    Outcome::of(Ok(0), &mut machine)
}

/// Moves the frames of a `suspended` and of its stub, so that it is as if the prompt had ended in a
/// tail call of it. It was entered with the prompt's saved registers, so those are right already.
///
/// # Safety
/// As for [`capture`].
#[inline(always)]
unsafe fn replace_prompt(Records { mask, target }: Records, context: &mut Context) {
    // SAFETY: the mask and its target are on the stack, and the two frames lie just above the mask.
    unsafe {
        // It was pushed a word at a time, and a wider load would wait for that.
        let Link { frame, return_address } = &(*target).caller.link;
        let [frame, return_address] =
            [frame, return_address].map(|word| std::ptr::read_volatile(word));
        context.prompt = (*target).caller.prompt;
        context.handler = (*target).outer_handler;

        let from = context.exit_frame;
        let distance = target.add(1) as usize - mask as usize;
        let own = read(from) + distance;
        copy_below(mask as usize, mask as usize + distance, mask as usize - from);
        write(from + distance, own);
        (own as *mut Link).write(Link { frame, return_address });
        context.exit_frame = from + distance;
    }
}

/// Lets the stack reach down to `pointer`, or else is an overflow.
pub(crate) extern "C" fn reach_down(pointer: usize, _: usize, mut machine: Machine) -> Outcome {
    Outcome::allocating(&mut machine, |machine| {
        let has_room = machine.state().roots.stack.make_room(pointer);
        if has_room { Ok(0) } else { Err(machine.trap(TrapKind::StackOverflow)) }
    })
}

/// Frames are copied in whole blocks, so a copy may read and write up to this much below them.
const BLOCK: usize = 64;
/// The most that is copied without a call.
const SMALL: usize = 6 * BLOCK;

/// Copies `bytes`, which is not 0, from just below `from` to just below `to`.
///
/// # Safety
/// Both ranges are valid, with the rest of their lowest [`BLOCK`]. If they overlap, `to` is higher
/// by a block or more.
#[inline(always)]
unsafe fn copy_below(from: usize, to: usize, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if bytes > SMALL {
            return ((to - bytes) as *mut u8).copy_from((from - bytes) as *const u8, bytes);
        }
        for done in (BLOCK..=SMALL).step_by(BLOCK) {
            ((to - done) as *mut u8).copy_from_nonoverlapping((from - done) as *const u8, BLOCK);
            if done >= bytes {
                return;
            }
        }
    }
}
