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
//! The method then does one of three things, as late as the optimiser can arrange.
//!
//! | it | the masked frames | its own frame |
//! |---|---|---|
//! | *replies*, with a tail `resume` | go on | is popped, with the mask |
//! | *captures* | are [frozen](freeze) into [`Chunk`]s on the heap | moves down to where the prompt was |
//! | *abandons* | are dropped | likewise |
//!
//! `resume` thaws only the innermost chunk. The others wait in their prompt until a return or a throw
//! reaches it, so the cost of a switch does not depend on the depth of what is suspended.
//!
//! A frame can move because nothing points into it but its callee's link and the chain of handlers.
//! Compiled code keeps no address of its frame across a call, and a variable whose address is taken
//! lives on the heap.

mod chunk;
mod freeze;
mod prompt;

use std::ptr::null_mut;

pub use chunk::Chunk;
pub(crate) use chunk::Link;
pub(super) use freeze::Cuts;
pub(crate) use prompt::Prompt;

use super::context::{Context, Handler};
use super::machine::Machine;
use super::memory::{read, write};
use super::services::Outcome;
use crate::arch;

/// Freezes the frames that the innermost mask hides, and moves the caller's frame down over them.
///
/// # Safety
/// The caller is the `suspended` that runs behind that mask.
pub(crate) unsafe extern "C" fn capture(_: usize, _: usize, mut machine: Machine) -> Outcome {
    // SAFETY: the caller's promise.
    Outcome::allocating(&mut machine, |machine| unsafe {
        let continuation = freeze::freeze(machine)?;
        replace_prompt(&mut *machine.0);
        Ok(continuation)
    })
}

/// As [`capture`], but drops those frames.
///
/// # Safety
/// As for that.
pub(crate) unsafe extern "C" fn abandon(_: usize, _: usize, mut machine: Machine) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { replace_prompt(&mut *machine.0) };
    Outcome::allocating(&mut machine, |_| Ok(0))
}

/// Moves the frames of a `suspended` and of its stub, so that it is as if the prompt had ended in a
/// tail call of it. It was entered with the prompt's saved registers, so those are right already.
///
/// # Safety
/// As for [`capture`].
#[inline(always)]
unsafe fn replace_prompt(context: &mut Context) {
    // SAFETY: the mask and its target are on the stack, and the two frames lie just above the mask.
    unsafe {
        let mask = context.prompt;
        let target = (*mask).target;
        let caller = (*target).link;
        context.prompt = (*target).outer;
        context.handler = (*target).outer_handler;

        let from = context.exit_frame;
        let distance = target.add(1) as usize - mask as usize;
        let own = read(from) + distance;
        ((from + distance) as *mut u8).copy_from(from as *const u8, mask as usize - from);
        write(from + distance, own);
        (own as *mut Link).write(caller);
        context.exit_frame = from + distance;
    }
}

/// Rebuilds above `prompt` the records that `continuation` holds, thaws its first chunk above
/// those, and spends it.
///
/// # Safety
/// It is not spent, `prompt` is the innermost, and the stub has left room for all that.
pub(crate) unsafe extern "C" fn reinstate(
    continuation: *mut Chunk,
    prompt: *mut Prompt,
    context: &mut Context,
) {
    // SAFETY: the caller's promise. Each of its outer chunks is one frozen record.
    unsafe {
        let Chunk { stack_bytes, bytes, outer, .. } = *continuation;
        let innermost = prompt.byte_sub((stack_bytes - bytes) as usize);
        let (mut record, mut frozen, mut rest) = (innermost, outer, null_mut());
        while !frozen.is_null() {
            record.write((*Chunk::frames(frozen).cast::<Prompt>()).thawed(record, rest));
            (record, rest, frozen) = (record.add(1), (*frozen).next, (*frozen).outer);
        }
        (*prompt).rest = rest;
        Chunk::thaw(continuation, innermost, context);
        Chunk::spend(continuation);
    }
}

/// Thaws the next chunk of `prompt`, and gives the link to its innermost frame.
///
/// # Safety
/// It has one, no frame is above it, and the stub has left room for that chunk.
pub(crate) unsafe extern "C" fn thaw(prompt: *mut Prompt, context: &mut Context) -> Link {
    // SAFETY: the caller's promise.
    unsafe { Chunk::thaw((*prompt).rest, prompt, context) }
}

/// As [`thaw`], for a throw of `exception`, which may be the word that a guard gets.
///
/// # Safety
/// As for that.
pub(crate) unsafe extern "C" fn thaw_to_throw(
    prompt: *mut Prompt,
    mut machine: Machine,
    exception: usize,
) -> Link {
    // SAFETY: the caller's promise.
    let link = unsafe { thaw(prompt, &mut *machine.0) };
    if matches!(exception, Handler::STACK_OVERFLOW | Handler::OUT_OF_MEMORY) {
        machine.unlink_to_guard();
    }
    link
}

/// Lets the stack reach down to `pointer`, or else is an overflow.
pub(crate) extern "C" fn reach_down(pointer: usize, _: usize, mut machine: Machine) -> Outcome {
    Outcome::allocating(&mut machine, |machine| {
        let has_room = machine.state().roots.stack.make_room(pointer);
        if has_room { Ok(0) } else { Err(machine.trap(ilx::host::TrapKind::StackOverflow)) }
    })
}

/// The link by which the frame above `prompt` returns to it.
#[inline(always)]
fn link_to(prompt: *mut Prompt) -> Link {
    Link { frame: Prompt::frame(prompt), return_address: arch::prompt_return() }
}
