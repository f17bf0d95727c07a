//! How compiling a program or making an instance fails.

use std::io;

use ilx::Name;
use ilx::host::LinkError;

/// Why there is no [`Program`](crate::Program) or [`Instance`](crate::Instance).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options name an entry point that the module lacks.
    #[error("the module has no function named `{0}`")]
    NoSuchFunction(Name),
    /// The program is past a limit of the compiler.
    #[error("{0}")]
    TooLarge(String),
    /// The host lacks an import, or has it under another signature.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The operating system lets this process make no memory executable. The interpreter still works.
    #[error("the system refused to make memory executable: {0}")]
    NotExecutable(#[source] io::Error),
    /// The operating system refused memory, or a file.
    #[error("the system refused a resource: {0}")]
    System(#[from] io::Error),
}

impl From<ilx_lower::Error> for Error {
    fn from(error: ilx_lower::Error) -> Error {
        Error::TooLarge(error.to_string())
    }
}
