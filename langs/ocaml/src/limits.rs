//! Bounds past which a program is refused. `docs/limits.md` lists them.

/// How deeply constructors may nest in a type.
pub const TYPE_DEPTH: usize = 500;

/// How deeply patterns, type expressions, modules and module types may nest.
pub const NESTING: usize = 500;

/// How many distinct parts one type may have.
pub const TYPE_SIZE: usize = 50_000;

/// How many items and expressions may be copies, in all. Copies are made by applying a functor,
/// naming a signature, including a module, and sharing a case between a value and an exception.
/// ocamlgraph, with its `Pack`, makes 295,000.
pub const EXPANSION: usize = 1_000_000;

/// How many files may be in a chain in which each needs the next.
pub const FILE_DEPTH: usize = 2_000;

/// How many fields a record may have, or parts a tuple.
pub const FIELDS: usize = 1_000;

/// How many items a list may have, as a pattern or around a call by `[@tail_mod_cons]`.
pub const LIST_PATTERN: usize = 1_000;

/// How many tests a match may compile to, for each node of its patterns.
pub const MATCH_GROWTH: usize = 10;

/// The stack that is left for a walk with small frames, which is enough at the bounds on nesting.
pub const STACK_BYTES: usize = 32 << 20;

/// Runs one step of a walk with large frames, on a new piece of stack if this one runs low.
pub fn with_stack<R>(step: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, step)
}
