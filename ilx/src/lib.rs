//! ILX: a typed stack IL with first-class closures, type abstraction and multi-application.
//!
//! A [`Module`] is parsed from text, built from expression trees, or assembled by hand.
//! Verifying it gives the proof that the eraser, the interpreter and the compiler ask for.

#![forbid(unsafe_code)]

pub mod host;
mod instr;
mod module;
mod table;
mod types;

pub use instr::*;
pub use module::*;
pub use types::*;

/// A name of any kind. It is plain text: the printer adds backticks where they are needed.
pub type Name = std::sync::Arc<str>;
