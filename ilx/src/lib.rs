//! ILX: a typed stack IL with first-class closures, type abstraction and multi-application.
//!
//! A [`Module`] is parsed from text, built from expression trees, or assembled by hand.
//! Verifying it gives the proof that the eraser, the interpreter and the compiler ask for.

#![forbid(unsafe_code)]

mod context;
mod error;
pub mod expr;
pub mod flat;
mod hierarchy;
pub mod host;
mod instr;
pub mod interpret;
pub mod limits;
mod module;
mod names;
mod prelude;
mod problem;
mod stack;
mod subtype;
mod table;
mod text;
mod type_size;
mod types;
mod verified;
mod verify;
mod walk;

pub use error::Error;
pub use instr::*;
pub use module::*;
pub use prelude::Prelude;
#[doc(hidden)]
pub use stack::{BodyId, Stack, Stacks};
pub use text::parse;
pub use types::*;
pub use verified::Verified;

/// A name of any kind. It is plain text: the printer adds backticks where they are needed.
pub type Name = std::sync::Arc<str>;

/// Runs one step of a recursion whose depth the input decides, on a new stack if this one is low.
fn with_stack<R>(step: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(64 << 10, 1 << 20, step)
}
