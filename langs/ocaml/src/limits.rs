//! Bounds past which a program is refused. `docs/ocaml.md` lists them.

/// How deeply constructors may nest in a type.
pub const TYPE_DEPTH: usize = 500;

/// How many distinct parts one type may have.
pub const TYPE_SIZE: usize = 50_000;

/// How many items and expressions functor applications may expand to, in all.
pub const EXPANSION: usize = 1_000_000;

/// How many items a list pattern may have.
pub const LIST_PATTERN: usize = 1_000;

/// How many tests a match may compile to, for each node of its patterns.
pub const MATCH_GROWTH: usize = 10;

/// The stack that the front end reserves, which is enough for the parser's bound on nesting.
pub const STACK_BYTES: usize = 1 << 30;
