//! How linking and running fail.

use std::error::Error;
use std::fmt;
use std::ops::Deref;

use super::wire::explain_misfit;
use super::{Handle, Signature};
use crate::limits::Exceeded;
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
    Host(HostFailure),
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

    /// Where the guest was when it trapped or an import failed, innermost frame first.
    pub fn backtrace(&self) -> &[Frame] {
        match self {
            RunError::Trap(trap) => &trap.backtrace,
            RunError::Host(failure) => &failure.backtrace,
            RunError::Mismatch(_) => &[],
        }
    }

    /// A [`RunError::Host`] with no backtrace.
    pub fn host(error: impl Into<HostError>) -> RunError {
        RunError::Host(error.into().into())
    }

    /// What an import means by `error`. One that it passes on from a call of its own stays as it is.
    #[doc(hidden)]
    pub fn of_import(error: HostError) -> RunError {
        error.downcast().map_or_else(RunError::host, |error| *error)
    }

    /// Gives a host's error the `backtrace` of the guest, unless it has one from a call further in.
    #[doc(hidden)]
    pub fn traced(mut self, backtrace: impl FnOnce() -> Vec<Frame>) -> RunError {
        if let RunError::Host(failure) = &mut self
            && failure.backtrace.is_empty()
        {
            failure.backtrace = backtrace();
        }
        self
    }

    /// Says where a mismatch was found.
    #[doc(hidden)]
    #[cold]
    pub fn within(self, place: impl fmt::Display) -> RunError {
        match self {
            RunError::Mismatch(message) => RunError::Mismatch(format!("{place}: {message}")),
            other => other,
        }
    }
}

/// The error that an import gave, and where the guest had called it. It dereferences to the error,
/// and prints as that does; with `{:#}`, the backtrace follows.
#[derive(Debug)]
#[non_exhaustive]
pub struct HostFailure {
    /// What the import gave.
    pub error: HostError,
    /// As a [trap's](Trap::backtrace).
    pub backtrace: Vec<Frame>,
}

impl HostFailure {
    /// The error, if it is an `E`.
    pub fn downcast<E: Error + 'static>(self) -> Result<Box<E>, HostFailure> {
        self.error.downcast().map_err(|error| HostFailure { error, backtrace: self.backtrace })
    }
}

impl From<HostError> for HostFailure {
    fn from(error: HostError) -> HostFailure {
        HostFailure { error, backtrace: Vec::new() }
    }
}

impl Deref for HostFailure {
    type Target = dyn Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.error
    }
}

impl fmt::Display for HostFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)?;
        if f.alternate() { write_backtrace(f, &self.backtrace) } else { Ok(()) }
    }
}

impl Error for HostFailure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.error.source()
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
    /// What the kind leaves unsaid, such as why a function could not be compiled on first use.
    pub reason: Option<Name>,
    exceeded: Option<Box<Exceeded>>,
}

impl Trap {
    /// The most frames that a backtrace holds.
    #[doc(hidden)]
    pub const MAX_FRAMES: usize = 32;

    /// A trap without an exception or a reason.
    #[doc(hidden)]
    pub fn new(kind: TrapKind, backtrace: Vec<Frame>) -> Trap {
        Trap { kind, backtrace, exception: None, reason: None, exceeded: None }
    }

    /// The limit that stopped a function from being compiled on first use, if that is the reason.
    pub fn exceeded(&self) -> Option<&Exceeded> {
        self.exceeded.as_deref()
    }

    /// The same trap, because of `limit`.
    #[doc(hidden)]
    pub fn exceeding(self, limit: Exceeded) -> Trap {
        Trap { exceeded: Some(Box::new(limit)), ..self }
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "trap: {}", self.kind)?;
        if let Some(reason) = &self.reason {
            write!(f, "\n  because {reason}")?;
        }
        write_backtrace(f, &self.backtrace)
    }
}

fn write_backtrace(f: &mut fmt::Formatter<'_>, backtrace: &[Frame]) -> fmt::Result {
    for run in backtrace.chunk_by(Frame::eq) {
        write!(f, "\n  in {}", run[0])?;
        if run.len() > 1 {
            write!(f, " ({} frames)", run.len())?;
        }
    }
    if backtrace.len() == Trap::MAX_FRAMES {
        write!(f, "\n  (a backtrace stops at {} frames)", Trap::MAX_FRAMES)?;
    }
    Ok(())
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
    /// The host stopped the call.
    Interrupted,
    /// What the optimiser assumed was false, in a program that was compiled to check that. This is
    /// a fault in ILX, and the first frame of the backtrace names the pass.
    FailedRecheck,
    /// The instance spent all its [fuel](super::Limits::fuel).
    OutOfFuel,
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
        Self::OutOfFuel,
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
            Self::OutOfFuel => "out of fuel",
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
    /// What is wrong, unless it is that the host has no import of that name.
    fault: Option<Name>,
    /// The file that declares the import.
    pub source_name: Name,
    /// Where in that file.
    pub span: Span,
}

impl LinkError {
    /// The error for an import that the host lacks.
    #[doc(hidden)]
    pub fn new(name: Name, source_name: Name, span: Span) -> LinkError {
        LinkError { name, fault: None, source_name, span }
    }

    /// The same, where the host has the import as `offered`, which does not fit for `reason`.
    #[doc(hidden)]
    pub fn misfit(self, offered: &Signature, reason: Option<String>) -> LinkError {
        let fault = format!("the host has `{}` under another signature: `{offered}`", self.name);
        let fault = explain_misfit(fault, reason);
        LinkError { fault: Some(fault.into()), ..self }
    }

    /// The same, where the host has an import that the interpreter cannot run.
    pub(super) fn needs_compiled_code(self) -> LinkError {
        let name = &self.name;
        let fault =
            format!("the host has `{name}` for compiled code alone: offer it with `define_leaf`");
        LinkError { fault: Some(fault.into()), ..self }
    }

    /// Whether the host has no import of this name at all.
    pub fn is_missing(&self) -> bool {
        self.fault.is_none()
    }

    /// The error for a module that has an `extern` declaration, which no host can supply.
    pub(crate) fn undefined(name: Name, error: &crate::Error) -> LinkError {
        let missing = LinkError::new(name, error.file().into(), error.span());
        LinkError { fault: Some(error.message().into()), ..missing }
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> String {
        let name = &self.name;
        match &self.fault {
            Some(fault) => fault.to_string(),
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

impl From<LinkError> for crate::Error {
    fn from(error: LinkError) -> crate::Error {
        crate::Error::new(error.source_name.clone(), error.span, error.message())
            .with_kind(crate::ErrorKind::Link)
    }
}

#[test]
fn a_recursion_takes_one_line_of_a_backtrace() {
    let mut frames = vec![Frame::new("deep", None); Trap::MAX_FRAMES];
    frames[0] = Frame::new("leaf", None);
    assert_eq!(
        Trap::new(TrapKind::StackOverflow, frames).to_string(),
        "trap: stack overflow\n  in leaf\n  in deep (31 frames)\n  (a backtrace stops at 32 frames)"
    );
}
