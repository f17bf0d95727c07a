//! What [`Builder::finish`](super::Builder::finish) reports.

use std::fmt;

use crate::Location;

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

    /// The rules about whole declarations are left to the verifier. Its spans have no file, which
    /// is recovered from the positions that the builder was given: the last that fits, since a
    /// compiler builds its library before its user's program.
    pub(super) fn from_verifier(error: crate::Error, locations: &[Location]) -> Error {
        let span = error.span();
        let location =
            locations.iter().rfind(|at| (at.line, at.column) == (span.line, span.column));
        let located = location.map(|at| crate::Error::new(at.file.clone(), span, error.message()));
        Error { mistakes: vec![located.unwrap_or(error)] }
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
