//! ILX: a typed stack IL with first-class closures, type abstraction and multi-application.
//!
//! A [`Module`] is parsed from text, built from expression trees, or assembled by hand.
//! Verifying it gives the proof that the eraser, the interpreter and the compiler ask for.
//!
//! ```
//! let text = "closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }";
//! let module = ilx::parse("add.ilx", text)?.verify()?;
//! assert!(module.type_named("Add").is_some());
//!
//! let error = ilx::parse("add.ilx", &text.replace("n: i64", "n: f64"))?.verify().unwrap_err();
//! assert!(error.to_string().starts_with("add.ilx:1:57: "));
//! # Ok::<(), ilx::Error>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | compile a language of your own | [`expr`], which finds captures and writes the stack code |
//! | read and print text | [`parse`], and `Display` on a [`Module`] |
//! | use one module from another | a [`Scope`], and [`link()`] |
//! | write or inspect instructions | [`Module`], [`Body`] and [`Instr`] |
//! | write a back end | the queries of [`Verified`], which give operand types, methods and subtyping, and the [`Prelude`] |
//! | run a module without compiling it | [`interpret`], with imports from [`host`] |
//!
//! What this documentation leaves out is shared between ILX's own crates, and may change.

#![forbid(unsafe_code)]

mod context;
mod control;
mod error;
pub mod expr;
#[doc(hidden)]
pub mod flat;
mod hierarchy;
pub mod host;
mod instr;
pub mod interpret;
pub mod limits;
#[doc(hidden)]
#[allow(missing_docs, reason = "what is public here is for the engines")]
pub mod link;
mod linkage;
#[doc(hidden)]
pub mod math;
mod module;
mod names;
mod position;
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

#[doc(hidden)]
pub use control::Role;
pub use error::{Error, ErrorKind};
pub use instr::*;
#[doc(inline)]
pub use link::{Scope, link};
pub use linkage::{Linkage, Symbol};
pub use module::*;
pub use position::{FileId, FileSpan, Span};
pub use prelude::Prelude;
pub use stack::{BodyId, Stack, Stacks};
pub use text::{parse, parse_printed};
pub use types::*;
pub use verified::Verified;

/// A name of any kind. It is plain text: the printer adds backticks where they are needed.
pub type Name = std::sync::Arc<str>;

/// Runs one step of a recursion whose depth the input decides, on a new stack if this one is low.
#[doc(hidden)]
pub fn with_stack<R>(step: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(128 << 10, 4 << 20, step)
}
