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
    /// An array or size was used after the loop or arm that made it, and not as its result.
    #[error("{0} uses an array or size from a loop or branch that has ended")]
    OutOfScope(Operation),
    /// An element was read, or an [`Exp`](crate::Exp) computed, where no scalar function is open.
    #[error(
        "{}:{}:{}: scalar code belongs inside a scalar function, such as that of `map` or \
         `Array::unit`",
        at.file, at.line, at.column
    )]
    #[non_exhaustive]
    OutsideScalarFunction {
        /// Where.
        at: Location,
    },
    /// Scalar code calls a function of OpenCL C, and this back end is not a device.
    #[error("{}`{name}` is a function of OpenCL C, which only a device can call", place(at))]
    #[non_exhaustive]
    DeviceOnly {
        /// The function.
        name: String,
        /// Where it is called.
        at: Option<Location>,
    },
    /// A device cannot run the scalar code of an operation, or its driver cannot build it.
    #[error("{}{reason}, in {operation}", place(at))]
    #[non_exhaustive]
    Refused {
        /// The operation.
        operation: Operation,
        /// Why not.
        reason: String,
        /// Where in scalar code.
        at: Option<Location>,
    },
    /// An input is a [`DeviceArray`](crate::DeviceArray) of another device than the program's.
    #[error("input {index} is on another device than the program")]
    #[non_exhaustive]
    OtherDevice {
        /// Which of the arrays, from 0.
        index: usize,
    },
    /// The operator of a fold or scan is not associative, so each back end would differ.
    #[error(
        "{operation}: the operator `f` is not associative: with a = {}, b = {} and c = {}, \
         f(f(a, b), c) is {} and f(a, f(b, c)) is {}; `map` the elements first, so that `f` only \
         has to merge two totals",
        values[0], values[1], values[2], values[3], values[4]
    )]
    #[non_exhaustive]
    NotAssociative {
        /// The fold or scan.
        operation: Operation,
        /// Three adjacent operands, and the result from the left and from the right, as text.
        values: Box<[String; 5]>,
    },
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
    /// Arrays that go together element by element, or are concatenated, have shapes that do not.
    #[error("{operation}: the shapes {left:?} and {right:?} do not match")]
    #[non_exhaustive]
    UnequalShapes {
        /// The operation.
        operation: Operation,
        /// The shape of its first source.
        left: Vec<i64>,
        /// The shape that differs.
        right: Vec<i64>,
    },
    /// A range runs backwards or leaves its array.
    #[error("{operation}: {start}..{end} is not a range of axis {axis} of the shape {shape:?}")]
    #[non_exhaustive]
    Range {
        /// The `range`.
        operation: Operation,
        /// Its first index.
        start: i64,
        /// The index after its last.
        end: i64,
        /// Which axis it is along.
        axis: usize,
        /// The shape of the array.
        shape: Vec<i64>,
    },
    /// An offset of a segment is below the one before it, or outside the array.
    #[error("{operation}: the offset {offset} is out of order, or outside 0..={len}")]
    #[non_exhaustive]
    Offset {
        /// The `fold_segments`.
        operation: Operation,
        /// The offset.
        offset: i64,
        /// The length of the array.
        len: i64,
    },
    /// Two elements of a `scatter` have one target.
    #[error("{operation}: two elements have the target {index:?}; `permute` can combine them")]
    #[non_exhaustive]
    Collision {
        /// The `scatter`.
        operation: Operation,
        /// The first such target.
        index: Vec<i64>,
    },
    /// A `scatter` has too many elements to check for collisions.
    #[error(
        "{operation}: {len} elements are more than the limit of {}; `permute` has none",
        u32::MAX
    )]
    #[non_exhaustive]
    TooManyElements {
        /// The `scatter`.
        operation: Operation,
        /// How many it was given.
        len: i64,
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

    /// Gives the scalar code that `body` records this position, and not one in this crate.
    pub(crate) fn blamed<R>(self, body: impl FnOnce() -> R) -> R {
        ilx_kernel::located(self.location(), body)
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
