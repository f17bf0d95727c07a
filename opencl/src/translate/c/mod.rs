//! The part of OpenCL C that kernels are written in.

mod declare;
mod expr;
mod names;
mod one_barrier;
mod print;

pub use expr::Expr;
pub use names::{Names, is_identifier};
pub use one_barrier::body_with_one_barrier;
pub use print::body;

use cranelift_entity::{PrimaryMap, entity_impl};
use ilx::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var(u32);
entity_impl!(Var);

pub struct Variable {
    pub name: String,
    /// Its type, ready to have the name appended; none if it is declared outside the body.
    pub ty: Option<String>,
}

pub type Variables = PrimaryMap<Var, Variable>;

/// A place to jump to: a word for its name, and a number that tells it from others of that word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub &'static str, pub usize);

impl Label {
    /// The word for a label that a barrier follows at once.
    pub const BEFORE_BARRIER: &str = "together";
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assign(pub Var, pub Expr);

#[derive(Clone, Debug, PartialEq)]
pub enum Stmt {
    Assign(Assign),
    /// A store to memory.
    Store(Expr, Expr),
    Do(Expr),
    /// A line that mentions no variable which needs declaring.
    Text(String),
    /// `if`, any number of `else if`s, and `else`.
    If(Vec<(Expr, Vec<Stmt>)>, Vec<Stmt>),
    Loop {
        start: Option<Assign>,
        condition: Option<Expr>,
        step: Option<Assign>,
        body: Vec<Stmt>,
    },
    Label(Label),
    Goto(Label),
    Barrier,
    Break,
    Continue,
    Return,
}

impl Stmt {
    pub fn when(condition: Expr, then: Vec<Stmt>) -> Stmt {
        Stmt::If(vec![(condition, then)], Vec::new())
    }

    /// The lists of statements directly inside it.
    pub fn lists(&self) -> Vec<&[Stmt]> {
        match self {
            Stmt::If(arms, otherwise) => {
                arms.iter().map(|(_, arm)| &arm[..]).chain([&otherwise[..]]).collect()
            }
            Stmt::Loop { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }
}

/// Whether a statement of `list`, or one inside it, passes `test`.
pub fn any_statement(list: &[Stmt], enter_loops: bool, test: &impl Fn(&Stmt) -> bool) -> bool {
    list.iter().any(|statement| {
        test(statement)
            || (enter_loops || !matches!(statement, Stmt::Loop { .. }))
                && statement
                    .lists()
                    .into_iter()
                    .any(|inner| any_statement(inner, enter_loops, test))
    })
}

/// The C type of a scalar in a variable.
pub fn scalar_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Bool => "bool",
        Scalar::I8 => "char",
        Scalar::I16 => "short",
        Scalar::I32 => "int",
        Scalar::I64 => "long",
        Scalar::U8 => "uchar",
        Scalar::U16 => "ushort",
        Scalar::U32 => "uint",
        Scalar::U64 => "ulong",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
    }
}

/// The C type of a scalar in a buffer or a kernel's parameter. OpenCL fixes no size for `bool`.
pub fn stored_type(scalar: Scalar) -> &'static str {
    scalar_type(if scalar == Scalar::Bool { Scalar::U8 } else { scalar })
}
