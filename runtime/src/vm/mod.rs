//! What compiled code runs on: objects, the heap, the stack, and the way in and out.
//!
//! `docs/runtime.md` draws the layouts. Addresses are plain `usize`s here, because compiled code
//! makes most of them and the collector compares them more often than it follows them.

pub(crate) mod context;
mod heap;
mod machine;
#[path = "../../../jit/src/runtime/math.rs"]
pub(crate) mod math;
pub(crate) mod memory;
pub(crate) mod object;
#[path = "../os/mod.rs"]
pub(crate) mod os;
mod roots;
pub(crate) mod services;
pub(crate) mod sites;
mod stack;
mod stack_memory;
#[path = "../arch/x86_64.rs"]
pub(crate) mod x86_64;

pub(crate) use heap::MAX_INLINE_BYTES;
pub(crate) use machine::{Entry, HostFunction, Machine, OwnedMachine, Stop};
