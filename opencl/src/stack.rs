//! The stack on which a CPU driver runs a work-group.
//!
//! PoCL compiles a group to one function, with loops over the items between barriers. That
//! function's frame has each item's private arrays, the variables of its loops, and the values that it
//! keeps across barriers. PoCL 3.1 neither reports the frame's size nor checks it, and its threads have the
//! system's default stack, which follows `ulimit -s`. So the size of a group is bounded here.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};

use opencl3::command_queue::{CommandQueue, enqueue_native_kernel};
use opencl3::event::Event;

use crate::source::Needs;

/// A driver may compile, or even run a kernel, on the caller's stack, which may be nearly used.
pub const FOR_DRIVER: usize = 64 << 20;

/// What is assumed of a driver that cannot be asked.
const UNKNOWN: u64 = 1 << 20;

/// Kept back for the driver's own frames, its library, and the registers that a group spills.
const RESERVE: u64 = 64 << 10;

/// The stack that an item takes, at most, in bytes.
pub fn per_item(needs: &Needs) -> u64 {
    needs.private_bytes + needs.context_bytes
}

/// The stack that a group may take on the CPU device of `queue`, in bytes.
pub fn per_group(queue: &CommandQueue) -> u64 {
    let stack = stacker::grow(FOR_DRIVER, || measure(queue)).unwrap_or(UNKNOWN);
    (stack - stack / 16).saturating_sub(RESERVE)
}

/// Runs a function of ours where the driver runs kernels, to see how much stack is left there.
fn measure(queue: &CommandQueue) -> Option<u64> {
    unsafe extern "C" fn report(args: *mut c_void) {
        // SAFETY: the driver passes its copy of the arguments below, which `measure` outlives.
        let found = unsafe { args.cast::<&AtomicUsize>().read_unaligned() };
        found.store(stacker::remaining_stack().unwrap_or(0), Ordering::Release);
    }
    let found = AtomicUsize::new(0);
    let mut args = &found;
    // SAFETY: the arguments are one reference, and hold no memory object. Nothing returns from here
    // while the command may yet run.
    let event = unsafe {
        enqueue_native_kernel(
            queue.get(),
            Some(report),
            (&raw mut args).cast(),
            size_of::<&AtomicUsize>(),
            0,
            std::ptr::null(),
            std::ptr::null(),
            0,
            std::ptr::null(),
        )
    };
    Event::new(event.ok()?).wait().ok()?;
    Some(found.load(Ordering::Acquire) as u64).filter(|&bytes| bytes > 0)
}
