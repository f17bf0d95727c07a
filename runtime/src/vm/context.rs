//! The part of an instance that compiled code reaches.
//!
//! Each instance has one aligned *window* of addresses:
//!
//! ```text
//! | context, statics | nursery, filled downwards | survivors | reserved ... | more statics |
//! 0                  64 KiB                                                 112 MiB        128 MiB
//! ```
//!
//! The allocation pointer lives in a register and always points into the window, so it answers
//! three questions without a load: masked, it is the context; an object is young if it agrees with
//! it in the high bits; and the nursery is full when its [`NURSERY_BITS`] are all clear.
//!
//! What is in use is one committed run at the start, so a window takes two of the system's mappings.
//! Only a program with thousands of statics needs the far end.

use std::ops::Range;

use super::continuation::Prompt;
use super::interrupt::Signal;
use super::machine::State;
use super::memory::WORD;
use super::stack::Marker;

pub const WINDOW: usize = 128 << 20;
/// The offset of the nursery's lowest address.
pub const NURSERY: usize = 64 << 10;
/// An address in the window is below the nursery if it has none of these.
pub const NURSERY_BITS: usize = WINDOW - NURSERY;
/// The offset of the statics that do not fit before the nursery.
pub(super) const FAR_STATICS: usize = WINDOW - MAX_STATICS * WORD;
const NEAR_STATIC_COUNT: usize = (NURSERY - size_of::<Context>()) / WORD;

/// The most words that hold globals and the code of lazily compiled functions.
pub const MAX_STATICS: usize = 1 << 21;

/// The most results of one function that can pass through memory.
pub const MAX_EXTRA_RESULTS: usize = 1 << 10;

/// The offset of the static with this index.
pub fn static_offset(index: usize) -> usize {
    let first = if index < NEAR_STATIC_COUNT { size_of::<Context>() } else { FAR_STATICS };
    first + index * WORD
}

/// The offsets of those of these statics that are at the far end, if any are.
pub(super) fn far_statics(indices: Range<usize>) -> Option<Range<usize>> {
    let first = indices.start.max(NEAR_STATIC_COUNT);
    (first < indices.end).then(|| static_offset(first)..static_offset(indices.end))
}

/// Whether `address` is in the same window as `inside`.
#[inline(always)]
pub(crate) fn in_window(address: usize, inside: usize) -> bool {
    address ^ inside < WINDOW
}

#[repr(C)]
pub struct Context {
    /// The allocation pointer, while Rust runs.
    pub(crate) young: usize,
    /// Once that is below this, the heap has pages that an [idle](super::idle) instance could spare.
    pub(crate) idle_mark: usize,
    /// The frame of the stub through which compiled code last left; 0 if none is running.
    pub(crate) exit_frame: usize,
    /// The stack pointer at which the innermost call from the host has its return address.
    pub(crate) entry: usize,
    /// The innermost [`Handler`] of that call, or 0.
    pub handler: usize,
    /// The innermost record of a continuation, of this call or an outer one, or null.
    pub(crate) prompt: *mut Prompt,
    /// The outermost of those whose handler may be younger than the frames above it, or 0.
    pub(crate) changed_prompt: usize,
    /// The lowest stack pointer that needs no more memory.
    pub(crate) stack_limit: usize,
    /// The free part of the remembered set's buffer, which is never empty.
    pub(crate) remembered_next: usize,
    pub(crate) remembered_end: usize,
    /// The end of the stack's markers.
    pub markers_end: *const Marker,
    /// The return address into a marked frame. Only a debugger reads this.
    pub marked_return: usize,
    pub interrupt: *const Signal,
    /// What is left of the current slice of fuel.
    pub fuel: i64,
    pub(crate) state: *mut State,
    /// The results that do not fit in registers, between a return and its caller's next step.
    pub extra_results: [[u64; 2]; MAX_EXTRA_RESULTS],
}

/// What a frame links to the context for as long as a call inside a `try` lasts.
#[repr(C)]
pub struct Handler {
    pub outer: usize,
    pub code: usize,
    /// With [`Handler::GUARD`] and [`Handler::WANTS_ORIGIN`] added, where they apply.
    pub frame_pointer: usize,
    pub stack_pointer: usize,
}

impl Handler {
    /// Marks the handler of a guarded call, whose code may get one of the two words below in place
    /// of an exception. No object is at those addresses.
    pub const GUARD: usize = 1;
    pub const STACK_OVERFLOW: usize = 1;
    pub const OUT_OF_MEMORY: usize = 2;

    /// Marks a handler that may rethrow. A throw to it records the frames that it leaves.
    pub const WANTS_ORIGIN: usize = 2;
    /// Marks what is only the start of a [`Prompt`].
    pub(crate) const PROMPT: usize = 4;
    pub(crate) const FLAGS: usize = Handler::GUARD | Handler::WANTS_ORIGIN | Handler::PROMPT;
}
