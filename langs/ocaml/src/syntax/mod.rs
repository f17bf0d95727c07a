//! From source text to a syntax tree.

mod tree;

pub use tree::*;

/// Why a text is not a program of the subset.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    pub message: String,
    pub span: Span,
}

/// Runs one step of a recursive walk, on a new piece of stack if this one is nearly used up.
pub fn with_stack<R>(step: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(128 << 10, 2 << 20, step)
}
