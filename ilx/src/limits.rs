//! The bounds on what ILX accepts. Each is far above real use, and exceeding one is an ordinary
//! error. Below them, time and memory grow in step with the input. A later version may raise them.

use crate::Name;

/// The size of a source file, in bytes.
pub const FILE_BYTES: usize = 64 << 20;

/// How deeply the constructors of a type nest. Each `->` and `forall` is a level.
pub const TYPE_DEPTH: usize = 2_000;

/// The size of a type, in nodes. Equal parts are shared and count once.
pub const TYPE_NODES: usize = 20_000;

/// The distinct types of a module, counting the parts of each and those that checking it derives.
pub const MODULE_TYPES: usize = 2_000_000;

/// How deeply the expressions of a source language nest.
pub const EXPRESSION_DEPTH: usize = 10_000;

/// How deeply `try` blocks nest.
pub const TRY_DEPTH: usize = 1_000;

/// The binders of a closure, the parameters of a function, the type variables of a declaration,
/// and the steps of an application.
pub const BINDERS: usize = 1_000;

/// The captures of a closure, or the fields of any other type, with those of its bases.
pub const FIELDS: usize = 65_535;

/// The cases of a union.
pub const CASES: usize = 65_535;

/// How many classes are above a class.
pub const INHERITANCE_DEPTH: usize = 20_000;

/// The instances of functions that compiling one program makes.
pub const INSTANCES: usize = 1_000_000;

/// How often a running program stops to compile instances that were not made ahead, as those of a
/// polymorphic recursion are not. Their type arguments are also bound by [`TYPE_DEPTH`].
pub const LAZY_COMPILATIONS: usize = 10_000;

/// The instances of any one generic function that those stops make. A polymorphic recursion needs
/// one or a few for each level; one that branches at every level is stopped here.
pub const LAZY_INSTANCES: usize = 5_000;

/// How deeply the structs and unions of a buffer's element nest.
pub const FLAT_DEPTH: usize = 64;

/// The scalars, structs and unions in a buffer's element.
pub const FLAT_PARTS: usize = 4_096;

/// The elements of a buffer that `newbuf` or `ldbuf` makes.
pub const BUFFER_LENGTH: usize = 1 << 24;

/// The steps that the verifier may take for each instruction, on average. Only loops that widen
/// the types on a deep stack again and again come near it.
pub const VERIFIER_STEPS: usize = 32;

/// The expressions in the trees of an [`expr::Builder`](crate::expr::Builder), counting a shared
/// one at each use.
pub const EXPRESSION_NODES: usize = 20_000_000;

/// The variables and type variables that all the closures of those trees capture.
pub const EXPRESSION_CAPTURES: usize = 10_000_000;

/// The limit that compiling a verified program ran into.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Exceeded {
    /// [`INSTANCES`]
    #[error("the program needs more than {INSTANCES} instances of its functions")]
    Instances,
    /// [`LAZY_COMPILATIONS`]
    #[error("the program compiles more than {LAZY_COMPILATIONS} times on first use")]
    LazyCompilations,
    /// [`LAZY_INSTANCES`], for the function of this name.
    #[error("`{0}` needs more than {LAZY_INSTANCES} instances on first use")]
    LazyInstances(Name),
    /// [`TYPE_DEPTH`], by the type arguments of an instance.
    #[error("an instance's type is nested too deeply: the limit is {TYPE_DEPTH}")]
    TypeDepth,
    /// What the back end can make of one function, which has this name.
    #[error("the function `{0}` is too large to compile")]
    FunctionSize(Name),
    /// The room for statics, which is this many words.
    #[error("the statics take more than {0} words")]
    Statics(usize),
    /// The room for machine code.
    #[error("the program's machine code is larger than 1 GiB")]
    Code,
    /// The reach of the processor's calls, in MiB, which bounds what is compiled in one go.
    #[error("the machine code is larger than the {0} MiB that this processor's calls can span")]
    CodeAtOnce(usize),
    /// The room for constants.
    #[error("the program's constants are larger than 1 GiB")]
    Constants,
}
