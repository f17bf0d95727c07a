//! Instantiates erased ILX as monomorphic SSA, and optimises its closures away.
//!
//! This crate serves ILX's own back ends. Nothing in it is a stable interface, but for the three
//! types that `ilx-jit` exports again: [`Pass`], [`PassReport`] and [`PassStats`].
//!
//! Each module uses only those declared before it, which a test checks.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "internal to ILX's back ends")]

// Tables of numbers and names, and what a back end chooses.
mod budgets;
mod graph;
mod pass;

mod options;

// The IR, and the tables that it refers to.
#[doc(hidden)]
pub mod world;

#[doc(hidden)]
pub mod ssa;

// From ILX to SSA.
mod catalog;
mod functions;

mod build;

// The optimiser.
#[doc(hidden)]
pub mod analysis;
mod passes;
mod runner;

mod program;

mod pipeline;

mod lowerer;
mod slice;

#[cfg(test)]
mod testing;

#[doc(hidden)]
pub use catalog::{GlobalKey, Instance, SelectorKey, ShapeKey};
#[doc(hidden)]
pub use lowerer::Lowerer;
#[doc(hidden)]
pub use options::{Diagnostics, Limits, Options, Platform};
pub use pass::Pass;
#[doc(hidden)]
pub use passes::use_ranges_on_device;
pub use runner::{PassReport, PassStats};

/// Runs one step of a recursion whose depth the input decides.
fn deep<R>(step: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(256 << 10, 4 << 20, step)
}
