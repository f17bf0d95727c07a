//! The typed program that inference hands to translation.
//!
//! Modules, labels, format strings and names are gone: functors are expanded, arguments stand in
//! the order of their parameters, and each variable is an id. Operands are in source order.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::limits::with_stack;
use crate::source::{FileId, Place};
use crate::syntax::{Constant, Direction, Span, Symbol};
use crate::table::{Id, Table};
use crate::types::{DeclId, Equation, Scheme, Ty, Types};

pub type VarId = Id<Variable>;
pub type ExceptionId = Id<Exception>;
pub type GroupId = Id<Vec<Definition>>;

/// What is raised when the stack runs out, and when the heap does.
pub const EXHAUSTION: [&str; 2] = ["Stack_overflow", "Out_of_memory"];

#[derive(Default)]
pub struct Program {
    pub types: Types,
    pub variables: Table<Variable>,
    pub exceptions: Table<Exception>,
    /// See [`Definition::Library`].
    pub groups: Table<Vec<Definition>>,
    /// What runs, in order.
    pub definitions: Vec<Definition>,
    /// The library functions that translation may call, by name.
    pub support: FxHashMap<&'static str, VarId>,
    /// The exceptions of `stdlib/builtin.ml`, by name.
    pub builtin_exceptions: FxHashMap<Symbol, ExceptionId>,
    /// The exceptions of run-time modules. Each has a function that builds it from a tuple of its
    /// arguments, and one that gives an `option` of that tuple.
    pub reflected_exceptions: FxHashMap<ExceptionId, [VarId; 2]>,
    /// The type that the abstract types of first-class modules stand for, and the types that it holds.
    pub boxed: Option<DeclId>,
    pub witnesses: Vec<Ty>,

    /// The functions marked `[@tail_mod_cons]`.
    pub tail_mod_cons: Vec<Marked>,
    /// Where one of them is named but `ocamlopt` does not see its mark, so that the call is ordinary.
    pub unmarked_uses: FxHashSet<(FileId, Span)>,
    /// The members of a `let rec` that are not functions.
    pub recursive_data: FxHashSet<VarId>,
    /// Those of them that hold a member which is not yet built.
    pub cyclic: FxHashSet<VarId>,
    /// The types of the members that a branch holds before they are built. What a branch makes cannot
    /// be filled in later, so these must be.
    pub knots: Vec<Ty>,
    /// Whether `==` or `!=` is used anywhere, or a weak pointer, which also tells copies apart.
    pub compares_physically: bool,
    /// Whether it may ask for the backtrace of an uncaught exception.
    pub records_backtraces: bool,
    /// Whether a handler outside the library can match `Stack_overflow` or `Out_of_memory`.
    pub catches_exhaustion: bool,
}

impl Program {
    /// A new monomorphic variable.
    pub fn add_variable(&mut self, name: impl Into<Symbol>, ty: Ty) -> VarId {
        let scheme = self.types.monomorphic(ty);
        self.variables.add(Variable { name: name.into(), scheme, instances: Vec::new() })
    }

    /// A use of a monomorphic variable.
    pub fn use_variable(&self, var: VarId, place: Place) -> Expr {
        let ty = self.variables[var].scheme.body;
        Expr { kind: ExprKind::Variable(var, Rc::default()), ty, place }
    }

    /// Whether `pattern`, of a handler, can match `Stack_overflow` or `Out_of_memory`.
    pub fn matches_exhaustion(&self, pattern: &Pattern) -> bool {
        match pattern.kind {
            PatternKind::Any => true,
            PatternKind::Refine(..) => false,
            PatternKind::Construct(Tag::Exception(id), _) => {
                EXHAUSTION.iter().any(|&name| self.builtin_exceptions[name] == id)
            }
            _ => pattern.children().iter().any(|own| self.matches_exhaustion(own)),
        }
    }

    /// The type arguments of a use of `var`. Those that it lacks are its group's own.
    pub fn type_arguments(&self, var: VarId, given: &[Ty]) -> Vec<Ty> {
        let implied = self.variables[var].scheme.params.get(given.len()..).unwrap_or_default();
        [given, implied].concat()
    }
}

/// A function marked `[@tail_mod_cons]`.
pub struct Marked {
    pub var: VarId,
    pub params: Vec<VarId>,
    pub result: Ty,
    /// Whether it is in a structure that is outside every function and functor.
    pub is_global: bool,
}

pub struct Variable {
    /// Qualified by its modules, for backtraces.
    pub name: Symbol,
    pub scheme: Scheme,
    /// The type arguments of each of its uses, if it is polymorphic.
    pub instances: Vec<Rc<[Ty]>>,
}

/// A constructor of `exn` or of another extensible type.
#[derive(Clone)]
pub struct Exception {
    /// As OCaml prints it.
    pub name: Symbol,
    pub args: Rc<[Ty]>,
    /// Whether it is declared in an expression, each run of which makes a different exception.
    pub is_local: bool,
    /// What it is ordered and hashed by, unless it is local.
    pub number: i32,
}

#[derive(Clone, Debug)]
pub enum Definition {
    /// `let x = e`, which may be polymorphic.
    Value(VarId, Expr),
    /// `let pattern = e`, which is not. A failure to match is reported at the place.
    Pattern(Pattern, Expr, Place),
    Recursive(Vec<(VarId, Expr)>),
    /// The point where a local exception is made.
    Exception(ExceptionId),
    /// The values of the library, or of an application of one of its functors, that turned out to
    /// be used, each after those that it needs.
    Library(GroupId),
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Ty,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Constant(Constant),
    /// Inside its own `let rec`, a variable lacks the type arguments that were generalised later.
    Variable(VarId, Rc<[Ty]>),
    Primitive(Primitive),
    Function(Vec<VarId>, Box<Expr>),
    Apply(Box<Expr>, Vec<Expr>),
    Let(Vec<Definition>, Box<Expr>),
    /// A tuple, or a record with its fields in the order of their declaration.
    Product(Vec<Expr>),
    /// The same for a record with a mutable field.
    MutableRecord(Vec<Expr>),
    /// A `with` that keeps many fields. Any other is a new record that reads each one.
    Update(Box<Update>),
    /// With the type arguments of a polymorphic field.
    Field(Box<Expr>, u32, Rc<[Ty]>),
    SetField(Box<Expr>, u32, Box<Expr>),
    /// The value of a polymorphic field, over the parameters of its own `Forall` type.
    Polymorphic(Box<Expr>),
    /// A value at a type that differs from its own only where one of them is [`Program::boxed`], or
    /// where they have two declarations of one variant or record.
    Convert(Box<Expr>),
    /// A first-class module, whose one field is this value, converted in the same way.
    Pack(Box<Expr>),
    Construct(Tag, Vec<Expr>),
    List(Vec<Expr>, Option<Box<Expr>>),
    Array(Vec<Expr>),
    Lazy(Box<Expr>),
    /// `try e with ..` is a match with `handlers` and no `cases`.
    Match {
        scrutinee: Box<Expr>,
        cases: Vec<Case>,
        handlers: Vec<Case>,
    },
    If(Box<[Expr; 3]>),
    Sequence(Vec<Expr>),
    While(Box<[Expr; 2]>),
    /// The first index, the last, and the body.
    For(VarId, Direction, Box<[Expr; 3]>),
    /// Raises `Assert_failure`.
    AssertFailure,
}

#[derive(Clone, Debug)]
pub struct Update {
    /// A variable that holds the old record.
    pub base: Expr,
    /// The new values, in the order of their places.
    pub fields: Vec<(u32, Expr)>,
    /// Whether the record has a mutable field.
    pub is_mutable: bool,
}

/// An `external`.
#[derive(Clone, Debug)]
pub struct Primitive {
    /// An inline operation if it starts with `%`, else a host import.
    pub name: Symbol,
    pub arity: usize,
}

/// Which constructor made a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    /// Its place in its type's declaration, and how many that declares.
    Variant {
        index: u32,
        count: u32,
    },
    Exception(ExceptionId),
    /// The tag of a polymorphic variant, by its hash.
    Polymorphic(i32),
    /// Not a constructor of the program's: it makes a `Shape::Existential` of its record, whose type
    /// says what the hidden types are. It is never in a pattern.
    Hide,
}

impl Tag {
    pub const NIL: Tag = Tag::Variant { index: 0, count: 2 };
    pub const CONS: Tag = Tag::Variant { index: 1, count: 2 };
    pub const NONE: Tag = Tag::NIL;
    pub const SOME: Tag = Tag::CONS;
}

#[derive(Clone, Debug)]
pub struct Case {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub ty: Ty,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    Any,
    /// `pattern as x`. The variable's type may be more general than the pattern's: in
    /// `Error _ as e`, it is any `result` with the same type of error.
    Bind(VarId, Box<Pattern>),
    Constant(Constant),
    Range(u8, u8),
    /// A tuple or a record, with a pattern for each field.
    Product(Vec<Pattern>),
    Construct(Tag, Vec<Pattern>),
    /// A constructor that tells something about types. If it has existentials, its one part is the
    /// record of its arguments.
    Refine(Tag, Vec<Pattern>, Rc<Refinement>),
    /// A polymorphic variant's tag. An enclosing `as` may see its argument at another type.
    Tag {
        name: Symbol,
        hash: i32,
        arg: Option<Box<Pattern>>,
        aliased: Option<Ty>,
    },
    /// The value of a polymorphic field, at these type arguments.
    Instance(Rc<[Ty]>, Box<Pattern>),
    /// Binds an `int` variable to this number, which tells afterwards which alternative matched.
    Mark(VarId, i64, Box<Pattern>),
    Array(Vec<Pattern>),
    Lazy(Box<Pattern>),
    /// Every alternative binds the same variables. An annotated pattern is one alternative.
    Or(Vec<Pattern>),
}

/// What is known once a value has matched a constructor of a GADT.
#[derive(Debug)]
pub struct Refinement {
    /// What each of the constructor's existentials is.
    pub witnesses: Rc<[Ty]>,
    /// Those of them that nothing determines, which are new rigid types.
    pub skolems: Vec<Ty>,
    pub equations: Vec<Equation>,
}

impl Pattern {
    pub fn any(ty: Ty) -> Pattern {
        Pattern { kind: PatternKind::Any, ty }
    }

    pub fn variable(var: VarId, ty: Ty) -> Pattern {
        Pattern { kind: PatternKind::Bind(var, Box::new(Pattern::any(ty))), ty }
    }

    /// The variable that it is, if it is no more than that.
    pub fn as_variable(&self) -> Option<VarId> {
        match &self.kind {
            PatternKind::Bind(var, inner) if matches!(inner.kind, PatternKind::Any) => Some(*var),
            PatternKind::Or(alternatives) if alternatives.len() == 1 => {
                alternatives[0].as_variable()
            }
            _ => None,
        }
    }

    pub fn children(&self) -> &[Pattern] {
        use PatternKind::*;
        match &self.kind {
            Any | Constant(_) | Range(..) | Tag { arg: None, .. } => &[],
            Bind(_, inner)
            | Lazy(inner)
            | Tag { arg: Some(inner), .. }
            | Instance(_, inner)
            | Mark(.., inner) => std::slice::from_ref(inner),
            Product(parts)
            | Construct(_, parts)
            | Refine(_, parts, _)
            | Array(parts)
            | Or(parts) => parts,
        }
    }

    pub fn children_mut(&mut self) -> &mut [Pattern] {
        use PatternKind::*;
        match &mut self.kind {
            Any | Constant(_) | Range(..) | Tag { arg: None, .. } => &mut [],
            Bind(_, inner)
            | Lazy(inner)
            | Tag { arg: Some(inner), .. }
            | Instance(_, inner)
            | Mark(.., inner) => std::slice::from_mut(inner),
            Product(parts)
            | Construct(_, parts)
            | Refine(_, parts, _)
            | Array(parts)
            | Or(parts) => parts,
        }
    }

    /// The pattern and all those inside it.
    pub fn descendants(&self) -> impl Iterator<Item = &Pattern> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|next| pending.extend(next.children())))
    }

    /// What is known wherever it has matched, in the order in which that is learnt.
    pub fn refinements<'p>(&'p self, found: &mut Vec<&'p Refinement>) {
        match &self.kind {
            PatternKind::Or(alternatives) if alternatives.len() > 1 => return,
            PatternKind::Refine(.., refinement) => found.push(refinement),
            _ => {}
        }
        self.children().iter().for_each(|child| child.refinements(found));
    }

    /// Whether matching it tells something about types.
    pub fn refines(&self) -> bool {
        matches!(self.kind, PatternKind::Refine(..)) || self.children().iter().any(Pattern::refines)
    }

    /// Appends the variables that it binds.
    pub fn variables(&self, found: &mut Vec<VarId>) {
        match &self.kind {
            PatternKind::Or(alternatives) => return alternatives[0].variables(found),
            PatternKind::Bind(var, _) | PatternKind::Mark(var, ..) => found.push(*var),
            _ => {}
        }
        self.children().iter().for_each(|child| child.variables(found));
    }
}

impl Definition {
    pub fn pattern(&self) -> Option<&Pattern> {
        if let Definition::Pattern(pattern, ..) = self { Some(pattern) } else { None }
    }

    pub fn values(&self) -> Vec<&Expr> {
        match self {
            Definition::Value(_, value) | Definition::Pattern(_, value, _) => vec![value],
            Definition::Recursive(group) => group.iter().map(|(_, value)| value).collect(),
            Definition::Exception(_) | Definition::Library(_) => Vec::new(),
        }
    }

    pub fn values_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Definition::Value(_, value) | Definition::Pattern(_, value, _) => vec![value],
            Definition::Recursive(group) => group.iter_mut().map(|(_, value)| value).collect(),
            Definition::Exception(_) | Definition::Library(_) => Vec::new(),
        }
    }
}

/// A copy binds the same variables as the original, so neither may be put inside the other.
impl Clone for Expr {
    fn clone(&self) -> Expr {
        Expr { kind: with_stack(|| self.kind.clone()), ..*self }
    }
}

impl Expr {
    /// Moves the expression out, leaving a placeholder of the same type.
    pub fn take(&mut self) -> Expr {
        Expr { kind: std::mem::replace(&mut self.kind, ExprKind::AssertFailure), ..*self }
    }

    /// The expression and all those inside it.
    pub fn descendants(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|next| pending.extend(next.children())))
    }

    /// The patterns of its own cases or definitions.
    pub fn patterns(&self) -> Vec<&Pattern> {
        match &self.kind {
            ExprKind::Let(definitions, _) => {
                definitions.iter().filter_map(Definition::pattern).collect()
            }
            ExprKind::Match { cases, handlers, .. } => {
                cases.iter().chain(handlers).map(|case| &case.pattern).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn size(&self) -> usize {
        self.descendants().count()
    }

    pub fn is_function(&self) -> bool {
        matches!(self.kind, ExprKind::Function(..))
    }

    /// Whether it only puts functions and immutable data together, so that it may run at each use.
    pub fn is_inert(&self) -> bool {
        use ExprKind::*;
        let is_plain = match &self.kind {
            Function(..) | Polymorphic(_) => return true,
            Constant(_) | Variable(..) | Primitive(_) => true,
            Product(_) | Construct(..) | List(..) | Lazy(_) | Pack(_) => true,
            Array(items) => items.is_empty(),
            Let(definitions, _) => definitions
                .iter()
                .all(|d| matches!(d, Definition::Value(..) | Definition::Recursive(_))),
            _ => false,
        };
        is_plain && self.children().into_iter().all(Expr::is_inert)
    }

    pub fn is_raise(&self) -> bool {
        match &self.kind {
            ExprKind::Apply(function, _) => {
                matches!(&function.kind, ExprKind::Primitive(own) if &*own.name == "%raise")
            }
            kind => matches!(kind, ExprKind::AssertFailure),
        }
    }

    pub fn children(&self) -> Vec<&Expr> {
        use ExprKind::*;
        match &self.kind {
            Constant(_) | Variable(..) | Primitive(_) | AssertFailure => Vec::new(),
            Function(_, inner) | Field(inner, ..) | Polymorphic(inner) | Lazy(inner) => vec![inner],
            Convert(inner) | Pack(inner) => vec![inner],
            Apply(function, args) => std::iter::once(&**function).chain(args).collect(),
            Let(definitions, body) => {
                definitions.iter().flat_map(Definition::values).chain([&**body]).collect()
            }
            Product(parts)
            | MutableRecord(parts)
            | Construct(_, parts)
            | Array(parts)
            | Sequence(parts) => parts.iter().collect(),
            Update(update) => {
                std::iter::once(&update.base).chain(update.fields.iter().map(|it| &it.1)).collect()
            }
            SetField(record, _, value) => vec![record, value],
            List(items, tail) => items.iter().chain(tail.as_deref()).collect(),
            Match { scrutinee, cases, handlers } => {
                let arms = cases.iter().chain(handlers);
                let parts = arms.flat_map(|case| case.guard.iter().chain([&case.body]));
                std::iter::once(&**scrutinee).chain(parts).collect()
            }
            If(parts) | For(_, _, parts) => parts.iter().collect(),
            While(parts) => parts.iter().collect(),
        }
    }

    pub fn children_mut(&mut self) -> Vec<&mut Expr> {
        use ExprKind::*;
        match &mut self.kind {
            Constant(_) | Variable(..) | Primitive(_) | AssertFailure => Vec::new(),
            Function(_, inner) | Field(inner, ..) | Polymorphic(inner) | Lazy(inner) => vec![inner],
            Convert(inner) | Pack(inner) => vec![inner],
            Apply(function, args) => std::iter::once(&mut **function).chain(args).collect(),
            Let(definitions, body) => definitions
                .iter_mut()
                .flat_map(Definition::values_mut)
                .chain([&mut **body])
                .collect(),
            Product(parts)
            | MutableRecord(parts)
            | Construct(_, parts)
            | Array(parts)
            | Sequence(parts) => parts.iter_mut().collect(),
            Update(update) => {
                let values = update.fields.iter_mut().map(|it| &mut it.1);
                std::iter::once(&mut update.base).chain(values).collect()
            }
            SetField(record, _, value) => vec![record, value],
            List(items, tail) => items.iter_mut().chain(tail.as_deref_mut()).collect(),
            Match { scrutinee, cases, handlers } => {
                let arms = cases.iter_mut().chain(handlers);
                let parts = arms.flat_map(|case| case.guard.iter_mut().chain([&mut case.body]));
                std::iter::once(&mut **scrutinee).chain(parts).collect()
            }
            If(parts) | For(_, _, parts) => parts.iter_mut().collect(),
            While(parts) => parts.iter_mut().collect(),
        }
    }
}
