//! How linking and running fail.

use std::error::Error;
use std::fmt;

use super::{Handle, Signature};
use crate::{Location, Name, Span};

/// The error of an import. Any error converts to it with `?`, and so does a string.
pub type HostError = Box<dyn Error + Send + Sync>;

/// Why a call from the host gave no value. The engine takes further calls after any of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The code trapped.
    #[error(transparent)]
    Trap(#[from] Trap),
    /// An import failed.
    #[error(transparent)]
    Host(HostError),
    /// The host named no such function, or passed or returned a value that does not fit.
    #[error("{0}")]
    Mismatch(String),
}

impl RunError {
    /// The trap that this is, if it is one.
    pub fn trap(&self) -> Option<&Trap> {
        if let RunError::Trap(trap) = self { Some(trap) } else { None }
    }

    /// What was thrown, if this is an uncaught exception.
    pub fn exception(&self) -> Option<&Handle> {
        self.trap()?.exception.as_ref()
    }

    /// The error that an import failed with, if it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        if let RunError::Host(error) = self { error.downcast_ref() } else { None }
    }
}

/// A failure that ILX code cannot catch. It prints as `trap: KIND`, its reason if it has one, and
/// then a line for each frame, or for each run of equal frames.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trap {
    /// What went wrong.
    pub kind: TrapKind,
    /// Up to 32 of the innermost frames, innermost first, less those that tail calls replaced.
    pub backtrace: Vec<Frame>,
    /// The object that was thrown, for [`TrapKind::UncaughtException`].
    pub exception: Option<Handle>,
    /// Why a function could not be compiled on first use, for such a [`TrapKind::OutOfMemory`].
    pub reason: Option<Name>,
}

impl Trap {
    /// The most frames that a backtrace holds.
    #[doc(hidden)]
    pub const MAX_FRAMES: usize = 32;

    /// A trap without an exception or a reason.
    #[doc(hidden)]
    pub fn new(kind: TrapKind, backtrace: Vec<Frame>) -> Trap {
        Trap { kind, backtrace, exception: None, reason: None }
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "trap: {}", self.kind)?;
        if let Some(reason) = &self.reason {
            write!(f, "\n  because {reason}")?;
        }
        for run in self.backtrace.chunk_by(Frame::eq) {
            write!(f, "\n  in {}", run[0])?;
            if run.len() > 1 {
                write!(f, " ({} frames)", run.len())?;
            }
        }
        if self.backtrace.len() == Trap::MAX_FRAMES {
            write!(f, "\n  (a backtrace stops at {} frames)", Trap::MAX_FRAMES)?;
        }
        Ok(())
    }
}

impl Error for Trap {}

/// The kinds of trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TrapKind {
    /// A null was called, thrown, unboxed or taken apart.
    NullReference,
    /// A value was not of the type or case asked for.
    InvalidCast,
    /// An index, length or range did not fit.
    IndexOutOfRange,
    /// An integer was divided by zero.
    DivideByZero,
    /// A `trap` instruction ran.
    Unreachable,
    /// Calls nested past the stack's limit.
    StackOverflow,
    /// The heap could not grow.
    OutOfMemory,
    /// A `throw` met no `try`.
    UncaughtException,
    /// The host stopped the call, or its budget of steps ran out.
    Interrupted,
    /// What the optimiser assumed was false, in a program that was compiled to check that. This is
    /// a fault in ILX, and the first frame of the backtrace names the pass.
    FailedRecheck,
}

impl TrapKind {
    /// Every kind, in the order of declaration.
    #[doc(hidden)]
    pub const ALL: &[TrapKind] = &[
        Self::NullReference,
        Self::InvalidCast,
        Self::IndexOutOfRange,
        Self::DivideByZero,
        Self::Unreachable,
        Self::StackOverflow,
        Self::OutOfMemory,
        Self::UncaughtException,
        Self::Interrupted,
        Self::FailedRecheck,
    ];

    /// The words after `trap: `.
    pub fn name(self) -> &'static str {
        match self {
            Self::NullReference => "null reference",
            Self::InvalidCast => "invalid cast",
            Self::IndexOutOfRange => "index out of range",
            Self::DivideByZero => "divide by zero",
            Self::Unreachable => "unreachable",
            Self::StackOverflow => "stack overflow",
            Self::OutOfMemory => "out of memory",
            Self::UncaughtException => "uncaught exception",
            Self::Interrupted => "interrupted",
            Self::FailedRecheck => "failed recheck",
        }
    }
}

impl fmt::Display for TrapKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One line of a backtrace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The function, `Class::method` or closure, as it was named before erasure.
    pub function: Name,
    /// The `loc` mark in force, or else the instruction's place in ILX text, if it has one.
    pub location: Option<Location>,
}

impl Frame {
    /// A frame from its parts.
    #[doc(hidden)]
    pub fn new(function: impl Into<Name>, location: Option<Location>) -> Frame {
        Frame { function: function.into(), location }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.function)?;
        match &self.location {
            Some(Location { file, line, column }) => write!(f, " at {file}:{line}:{column}"),
            None => Ok(()),
        }
    }
}

/// An import that the host lacks, or has under another signature.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinkError {
    /// The import's name.
    pub name: Name,
    /// The host's signature for it, if it has one.
    pub(super) offered: Option<Box<Signature>>,
    /// The file that declares the import.
    pub source_name: Name,
    /// Where in that file.
    pub span: Span,
}

impl LinkError {
    /// An error from its parts.
    #[doc(hidden)]
    pub fn new(name: Name, offered: Option<Signature>, source_name: Name, span: Span) -> LinkError {
        LinkError { name, offered: offered.map(Box::new), source_name, span }
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> String {
        let name = &self.name;
        match &self.offered {
            Some(offered) => format!("the host has `{name}` under another signature: `{offered}`"),
            None => format!("the host has no import named `{name}`"),
        }
    }
}

impl fmt::Display for LinkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.span != Span::default() {
            write!(f, "{}:{}:{}: ", self.source_name, self.span.line, self.span.column)?;
        }
        f.write_str(&self.message())
    }
}

impl Error for LinkError {}

#[test]
fn a_recursion_takes_one_line_of_a_backtrace() {
    let mut frames = vec![Frame::new("deep", None); Trap::MAX_FRAMES];
    frames[0] = Frame::new("leaf", None);
    assert_eq!(
        Trap::new(TrapKind::StackOverflow, frames).to_string(),
        "trap: stack overflow\n  in leaf\n  in deep (31 frames)\n  (a backtrace stops at 32 frames)"
    );
}
