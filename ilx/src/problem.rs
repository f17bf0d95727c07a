//! Everything that the parser and the verifier can object to.

use crate::{ErrorKind, Name};

/// One broken rule. Types are held as text, since only a message needs them.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("{1}")]
    Other(ErrorKind, String),
    #[error("{what}: the limit is {limit}")]
    Limit { what: &'static str, limit: usize },

    // Text.
    #[error("expected {expected}, found {found}")]
    Syntax { expected: String, found: String },
    #[error("this `{{` is never closed")]
    Unclosed,
    #[error(
        "`{0}` is not a valid escape; those are \\n \\r \\t \\0 \\\\ \\\" \\xHH and \\u{{H..}}"
    )]
    BadEscape(String),
    #[error("{0}")]
    BadDigits(&'static str),
    #[error("`{literal}` does not fit in `{ty}`")]
    DoesNotFit { literal: String, ty: &'static str },
    #[error("locals come before the first instruction")]
    LateLocal,
    #[error("the abbreviation `{0}` is recursive")]
    RecursiveAbbreviation(Name),

    // Names.
    #[error("there is no {what} `{name}`")]
    Unknown { what: &'static str, name: Name },
    #[error("`{owner}` has no {what} `{name}`")]
    UnknownMember { owner: Name, what: &'static str, name: Name },
    #[error("the {what} `{name}` is declared twice")]
    Duplicate { what: &'static str, name: Name },
    #[error("`{name}` cannot name a {what}")]
    Reserved { what: &'static str, name: Name },
    #[error("`{0}` begins with `ilx.`, as only the prelude's names may")]
    PreludeName(Name),
    #[error("only an erased module may use the prelude, and this one has {0}")]
    PreludeBeforeErasure(&'static str),
    #[error("an entry of the prelude was changed")]
    PreludeChanged,
    #[error("this refers to {0} that does not exist here")]
    Dangling(&'static str),
    #[error("{0}")]
    Rule(&'static str),

    // Types and declarations.
    #[error("`{name}` takes {expected} type argument{}, found {found}", if *.expected == 1 { "" } else { "s" })]
    TypeArity { name: Name, expected: usize, found: usize },
    #[error("`&T` can only be the whole type of a parameter of a `fn` or method")]
    MisplacedAddress,
    #[error(
        "a buffer holds scalars, and small structs and unions of them without `identity`; found `{0}`"
    )]
    NotFlat(String),
    #[error("the declared type `{0}` hides the built-in type that is used here")]
    Hidden(&'static str),
    #[error("`{0}` can only extend a class")]
    BadBase(Name),
    #[error("`{0}` inherits from itself")]
    InheritanceCycle(Name),
    #[error("the struct `{0}` contains itself")]
    StructCycle(Name),
    #[error("`{0}` cannot be `mut`, because structs, and unions without `identity`, are immutable")]
    MutableValue(Name),
    #[error("`{name}` {fault}")]
    Malformed { name: Name, fault: &'static str },
    #[error("only a class, or a closure without binders, can have the method `{0}`")]
    BadOwner(Name),
    #[error("`{0}` overrides no virtual or abstract method")]
    NothingToOverride(Name),
    #[error("`{class}` is not an abstract class, but leaves the method `{method}` abstract")]
    AbstractLeft { class: Name, method: Name },
    #[error("expected `{name}` to have the signature `{expected}`, found `{found}`")]
    Signature { name: Name, expected: String, found: String },
    #[error(
        "expected a type constructor applied to the case's type variables in order, found `{0}`"
    )]
    BadPattern(String),
    #[error("`{generic}` already has a case for `{pattern}`")]
    DuplicateCase { generic: Name, pattern: String },

    // Linking.
    #[error("no earlier module declares the {what} `{name}`")]
    Undefined { what: &'static str, name: Name },
    #[error("the {what} `{name}` is already declared at {first}")]
    Clash { what: &'static str, name: Name, first: String },
    #[error("`{name}` does not match its declaration at {place}: {fault}")]
    Mismatch { name: Name, place: String, fault: String },
    #[error("`{class}` cannot extend `{base}`, which another module declares without `open`")]
    NotOpen { class: Name, base: Name },

    // Control.
    #[error("control runs off the end of the body")]
    RunsOffEnd,
    #[error("`try` and its `}}` are not balanced")]
    UnbalancedTry,
    #[error("`{0}` is inside a `try`, which can only be entered from its top")]
    BranchIntoTry(Name),
    #[error("the handler `{0}` is inside its own `try`")]
    HandlerInsideTry(Name),
    #[error("a tail call cannot be inside a `try`")]
    TailInTry,
    #[error("`callguard` must be inside a `try`")]
    GuardOutsideTry,
    #[error("paths meet at `{label}` with the stacks {first} and {second}")]
    Join { label: Name, first: String, second: String },

    // Instructions.
    #[error("`{instr}` expects {expected}, found {found}")]
    Operand { instr: &'static str, expected: String, found: String },
    #[error("`{instr}` leaves {stack} on the stack")]
    Leftovers { instr: &'static str, stack: String },
    #[error("`{instr}` needs `{field}` to be `mut`")]
    NotMutable { instr: &'static str, field: Name },
    #[error("`self` cannot be stored to or addressed")]
    SelfIsFixed,
}

impl Problem {
    pub(crate) fn kind(&self) -> ErrorKind {
        use Problem::*;
        match self {
            Other(kind, _) => *kind,
            Limit { .. } => ErrorKind::Limit,
            Syntax { .. } | Unclosed | LateLocal => ErrorKind::Syntax,
            BadEscape(_) | BadDigits(_) | DoesNotFit { .. } => ErrorKind::Syntax,
            Unknown { .. } | UnknownMember { .. } | Dangling(_) => ErrorKind::UnknownName,
            Duplicate { .. } | DuplicateCase { .. } => ErrorKind::DuplicateName,
            TypeArity { .. } | MisplacedAddress | NotFlat(_) | Signature { .. } => ErrorKind::Type,
            Join { .. } | Operand { .. } | Leftovers { .. } => ErrorKind::Type,
            NotMutable { .. } | SelfIsFixed => ErrorKind::Immutable,
            RunsOffEnd | UnbalancedTry | BranchIntoTry(_) | HandlerInsideTry(_) | TailInTry
            | GuardOutsideTry => ErrorKind::ControlFlow,
            RecursiveAbbreviation(_) | Reserved { .. } | Hidden(_) | Rule(_) => {
                ErrorKind::Declaration
            }
            PreludeName(_) | PreludeBeforeErasure(_) | PreludeChanged => ErrorKind::Declaration,
            BadBase(_) | InheritanceCycle(_) | StructCycle(_) | MutableValue(_) => {
                ErrorKind::Declaration
            }
            Malformed { .. } | BadOwner(_) | NothingToOverride(_) | AbstractLeft { .. } => {
                ErrorKind::Declaration
            }
            BadPattern(_) => ErrorKind::Declaration,
            Undefined { .. } | Clash { .. } | Mismatch { .. } | NotOpen { .. } => ErrorKind::Link,
        }
    }

    /// Objects that there is `what` if `count` is past `limit`.
    pub(crate) fn limit(count: usize, limit: usize, what: &'static str) -> Result<(), Problem> {
        if count <= limit { Ok(()) } else { Err(Problem::Limit { what, limit }) }
    }

    /// Objects unless `name` is given as many type arguments as it takes.
    pub(crate) fn arity(name: &str, expected: usize, found: usize) -> Result<(), Problem> {
        let problem = || Problem::TypeArity { name: name.into(), expected, found };
        if expected == found { Ok(()) } else { Err(problem()) }
    }
}
