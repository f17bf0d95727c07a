//! What compiled code runs on: objects, the heap, the stack, and the way in and out.
//!
//! `docs/runtime.md` draws the layouts. Addresses are plain `usize`s here, because compiled code
//! makes most of them and the collector compares them more often than it follows them.

pub(crate) mod context;
pub mod continuation;
mod fuel;
mod heap;
mod idle;
mod interrupt;
mod machine;
mod math;
pub(crate) mod memory;
pub(crate) mod object;
mod origins;
mod roots;
mod routines;
pub(crate) mod sequences;
pub(crate) mod services;
mod sites;
mod stack;
mod stack_memory;
mod statics;
mod suspend;
mod wills;
mod window;

pub use fuel::BYTES_PER_UNIT;
pub(crate) use heap::Cost;
pub use heap::MAX_INLINE_BYTES;
pub(crate) use interrupt::Signal;
pub(crate) use machine::{Entry, HostFunction, Machine, OwnedMachine, Stop};
pub use routines::{Helper, Routine};
pub use stack::Marker;
pub(crate) use suspend::{AsyncCall, AsyncFunction, Waiting};
