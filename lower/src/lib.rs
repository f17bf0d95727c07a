//! Instantiates erased ILX as monomorphic SSA, and optimises its closures away.
//!
//! This crate serves ILX's own back ends. Nothing in it is a stable interface.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "internal to ILX's back ends")]

#[doc(hidden)]
pub mod ssa;
mod vector;
#[doc(hidden)]
pub mod world;

mod build;
mod catalog;
mod functions;
mod graph;
mod lowerer;
mod optimiser;
mod passes;
mod reach;

#[doc(hidden)]
pub use lowerer::{Error, Lowerer, Options};
#[doc(hidden)]
pub use passes::clean_up;

/// Runs one step of a recursion whose depth the input decides.
fn deep<R>(step: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(256 << 10, 4 << 20, step)
}
