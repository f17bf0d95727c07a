//! How defining, compiling and running a program fail.

use std::fmt;
use std::panic::Location as Caller;

use ilx::Location;
use ilx::host::TrapKind;
use ilx_kernel::DefinitionError;

/// Anything that can go wrong between a program's definition and its results.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An array operation inside a scalar function uses one of that function's values.
    #[error(
        "{0} depends on a value of the scalar function around it, and arrays do not nest; \
         use a loop there, or `replicate` and `fold_last`"
    )]
    Nested(Operation),
    /// An array or size was used outside the program that made it.
    #[error("{0} uses an array or size of another program")]
    OtherProgram(Operation),
    /// Scalar code does what only a whole kernel may, such as a barrier.
    #[error("{}scalar code cannot use {what}", place(at))]
    #[non_exhaustive]
    NotScalar {
        /// What it does.
        what: &'static str,
        /// Where.
        at: Option<Location>,
    },
    /// Scalar code breaks a rule of the kernel language.
    #[error(transparent)]
    Definition(#[from] DefinitionError),
    /// A shape has a negative extent.
    #[error("{operation}: the shape {shape:?} has a negative extent")]
    #[non_exhaustive]
    NegativeExtent {
        /// What made the shape.
        operation: Operation,
        /// The shape.
        shape: Vec<i64>,
    },
    /// A shape has more elements than an `isize` counts.
    #[error("{operation}: the size of the shape {shape:?} overflows")]
    #[non_exhaustive]
    ShapeOverflow {
        /// What made the shape.
        operation: Operation,
        /// The shape.
        shape: Vec<i64>,
    },
    /// Arithmetic on [`Size`](crate::Size)s overflows or divides by zero.
    #[error("{operation} has no result for the sizes {left} and {right}")]
    #[non_exhaustive]
    SizeArithmetic {
        /// The operator.
        operation: Operation,
        /// Its left operand.
        left: i64,
        /// Its right operand.
        right: i64,
    },
    /// `reshape` would change the number of elements.
    #[error("{operation}: the shapes {from:?} and {to:?} differ in size")]
    #[non_exhaustive]
    ShapeMismatch {
        /// The `reshape`.
        operation: Operation,
        /// The shape of its source.
        from: Vec<i64>,
        /// The shape asked for.
        to: Vec<i64>,
    },
    /// An index is negative or past the end.
    #[error("{operation}: the index {index} is outside axis {axis} of the shape {shape:?}")]
    #[non_exhaustive]
    Index {
        /// What used the index.
        operation: Operation,
        /// The coordinate that is out of range.
        index: i64,
        /// Which coordinate it is.
        axis: usize,
        /// The shape of the array.
        shape: Vec<i64>,
    },
    /// Scalar code trapped, as on a division by zero.
    #[error("{}trap: {kind}, in {operation}", place(at))]
    #[non_exhaustive]
    Trap {
        /// The operation that the scalar code belongs to.
        operation: Operation,
        /// What went wrong.
        kind: TrapKind,
        /// Where in scalar code.
        at: Option<Location>,
    },
    /// The host has no room for an array.
    #[error("cannot allocate {len} elements of `{element}`")]
    #[non_exhaustive]
    OutOfMemory {
        /// How many elements.
        len: usize,
        /// Their type.
        element: &'static str,
    },
    /// The CPU's compiler or the interpreter refused the program.
    #[error(transparent)]
    Engine(Box<dyn std::error::Error + Send + Sync>),
    /// OpenCL failed, or the device cannot run the program.
    #[error(transparent)]
    Device(#[from] ilx_kernel::Error),
}

fn place(at: &Option<Location>) -> String {
    at.as_ref().map_or_else(String::new, |at| format!("{}:{}:{}: ", at.file, at.line, at.column))
}

impl Error {
    pub(crate) fn engine(error: impl std::error::Error + Send + Sync + 'static) -> Error {
        Error::Engine(Box::new(error))
    }
}

/// A use of an array operation in Rust source. It prints as `` `map` at FILE:LINE:COLUMN ``.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    name: &'static str,
    caller: &'static Caller<'static>,
}

impl Operation {
    #[track_caller]
    pub(crate) fn here(name: &'static str) -> Operation {
        Operation { name, caller: Caller::caller() }
    }

    /// The name of the method or operator.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Where it was called.
    pub fn location(&self) -> Location {
        let caller = self.caller;
        Location { file: caller.file().into(), line: caller.line(), column: caller.column() }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {}", self.name, self.caller)
    }
}
