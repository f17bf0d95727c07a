//! Everything that the parser and the verifier can object to.

use crate::Name;

/// One broken rule. Types are held as text, since only a message needs them.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("{0}")]
    Other(String),
    #[error("too {what}: the limit is {limit}")]
    Limit { what: &'static str, limit: usize },
    #[error("{what} `{name}` is declared twice")]
    Duplicate { what: &'static str, name: Name },
    #[error("`{0}` can only extend a class")]
    BadBase(Name),
    #[error("`{0}` inherits from itself")]
    InheritanceCycle(Name),
    #[error("`override fn {0}` has no virtual or abstract method to replace")]
    NothingToOverride(Name),
    #[error("only a class, or a closure without binders, can have the method `{0}`")]
    BadOwner(Name),
}

impl Problem {
    /// Objects if `count` is past `limit`. `what` completes "too …".
    pub(crate) fn unless_within(
        count: usize,
        limit: usize,
        what: &'static str,
    ) -> Result<(), Problem> {
        if count <= limit { Ok(()) } else { Err(Problem::Limit { what, limit }) }
    }
}
