//! How making a program or an instance fails.

use std::io;

use ilx::Name;
use ilx::host::LinkError;
use ilx::limits::Exceeded;

use crate::RELEASE;

/// Why there is no [`Program`](crate::Program) or [`Instance`](crate::Instance).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options name an entry point that the module lacks.
    #[error("the module has no function named `{0}`")]
    NoSuchFunction(Name),
    /// The program is past a limit of the compiler.
    #[error(transparent)]
    TooLarge(#[from] Exceeded),
    /// The host lacks an import, or has it under another signature.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The program cannot keep to the limits that an instance was given.
    #[error("{0}")]
    Limits(String),
    /// The module uses something that the program lacks, or declares otherwise.
    #[error(transparent)]
    Module(#[from] ilx::Error),
    /// A module was added to an instance of a program that is not live.
    #[error("the program takes no new modules, since it was not compiled with `Options::live`")]
    NotLive,
    /// The program was compiled for another processor or system, so it can only be saved.
    #[error("the program was compiled for {0}, and cannot run here")]
    OtherTarget(String),
    /// The bytes are no image that can run here.
    #[error(transparent)]
    Image(#[from] ImageError),
    /// The image lacks the code or the type for what was asked, and it was loaded by `ilx-runtime`.
    #[error("the image was saved without {0}, and this host has no compiler")]
    NoCompiler(String),
    /// The operating system lets this process make no memory executable. The interpreter still works.
    #[error("the system refused to make memory executable: {0}")]
    NotExecutable(#[source] io::Error),
    /// The operating system refused memory, or a file.
    #[error("the system refused a resource: {0}")]
    System(#[from] io::Error),
}

/// Why some bytes cannot be loaded as a program.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImageError {
    /// They do not start as an image does.
    #[error("this is not an ILX image")]
    NotAnImage,
    /// They end early.
    #[error("the image is cut short after {0} bytes")]
    Truncated(usize),
    /// They are not what was saved.
    #[error("the image is damaged")]
    Damaged,
    /// A later release saved them, in a format that this one does not know.
    #[error("the image is in format {0}, which ILX {RELEASE} cannot read")]
    Format(u32),
    /// Another release saved them, and there is no compiler here.
    #[error("the image is for ILX {0}, and this is ILX {RELEASE}")]
    Release(String),
    /// They are for another processor or system, and there is no compiler here.
    #[error("the image is for {0}")]
    Target(String),
    /// The code uses instructions that this CPU lacks, and there is no compiler here.
    #[error("the code is for a CPU with {}, which this one lacks", .0.join(", "))]
    Cpu(Vec<String>),
    /// The module that the image holds cannot be compiled again.
    #[error("the image's module cannot be compiled again: {0}")]
    Module(String),
}
