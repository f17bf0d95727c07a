//! What [`Builder::finish`](super::Builder::finish) reports.

use std::fmt;

/// The mistakes in a builder's trees. It displays one on each line.
#[derive(Clone, Debug)]
pub struct Error {
    pub(super) mistakes: Vec<crate::Error>,
}

impl Error {
    /// The mistakes in the order they were found; there is at least one. Each has the position
    /// that [`Builder::at`](super::Builder::at) gave to the offending part.
    pub fn mistakes(&self) -> &[crate::Error] {
        &self.mistakes
    }
}

impl From<Error> for crate::Error {
    /// The first mistake.
    fn from(mut error: Error) -> crate::Error {
        error.mistakes.swap_remove(0)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<_> = self.mistakes.iter().map(ToString::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Error {}
