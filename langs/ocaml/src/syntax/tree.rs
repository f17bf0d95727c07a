//! The syntax tree.
//!
//! The parser removes sugar that means nothing to the type checker. An operator is the application
//! of its name: `a + b`, `!r`, `r := v`, `a && b`, and `- x` and `-. x` as `~-` and `~-.`. Indexing is
//! an application too: `a.(i)` is `Array.get a i`, and `s.[i] <- c` is `Bytes.set s i c`. `let f x = e`
//! binds `f` to a [`ExprKind::Function`], and `let* x = a and* y = b in e` is
//! `( let* )` applied to a [`ExprKind::Combine`] and `fun (x, y) -> e`. The pattern `(module M)` is
//! a variable called `M`, whose scope starts with `let module M = (val M) in`.

use std::rc::Rc;

use rustc_hash::FxHashMap;

#[derive(Debug)]
pub struct File {
    pub items: Vec<Item>,
    /// In the order of the text.
    pub directives: Vec<LineDirective>,
    /// The span of each `(f [@tailcall])`, with false for `[@tailcall false]`.
    pub tail_calls: FxHashMap<Span, bool>,
}

/// `# line "file"`, which says where the line after it came from.
#[derive(Debug)]
pub struct LineDirective {
    pub offset: u32,
    pub line: u32,
    pub file: ilx::Name,
}

/// A range of bytes in the source text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }
}

pub type Symbol = Rc<str>;

/// An identifier or an operator where it was written.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: Symbol,
    pub span: Span,
}

/// A name that may be qualified: `A.B.name`.
#[derive(Clone, Debug)]
pub struct Path {
    /// The application that it starts from, as the path `F(X).A.name` of a type does.
    pub root: Option<Box<ModulePath>>,
    pub modules: Vec<Name>,
    pub name: Name,
}

impl Path {
    pub fn span(&self) -> Span {
        let first = self.modules.first().unwrap_or(&self.name).span;
        self.root.as_ref().map_or(first, |root| root.span()).to(self.name.span)
    }
}

/// A module as a type can mention it: `A.B`, or `F(A)`.
#[derive(Clone, Debug)]
pub enum ModulePath {
    Named(Path),
    Apply(Box<[ModulePath; 2]>),
}

impl ModulePath {
    pub fn span(&self) -> Span {
        match self {
            ModulePath::Named(path) => path.span(),
            ModulePath::Apply(parts) => parts[0].span().to(parts[1].span()),
        }
    }
}

impl From<Name> for Path {
    fn from(name: Name) -> Path {
        Path { root: None, modules: Vec::new(), name }
    }
}

/// A literal, with its sign folded in and its escapes decoded.
#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    Unit,
    Bool(bool),
    Int(i64),
    /// `1l`
    Int32(i32),
    /// `1L`
    Int64(i64),
    /// `1n`
    Nativeint(i64),
    Float(f64),
    Char(u8),
    String(Rc<[u8]>),
}

/// How an argument is passed: `x`, `~name:x` or `?name:x`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    None,
    Named(Symbol),
    Optional(Symbol),
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

/// A chain of operators or of `let`s is as deep as it is long, so dropping one may need more stack.
impl Drop for Expr {
    fn drop(&mut self) {
        let kind = std::mem::replace(&mut self.kind, ExprKind::Constant(Constant::Unit));
        crate::limits::with_stack(|| drop(kind));
    }
}

#[derive(Debug)]
pub enum ExprKind {
    Constant(Constant),
    Variable(Path),
    /// `C` or `C e`. Several arguments are a `Tuple`, and an inline record is a `Record`.
    Construct(Path, Option<Box<Expr>>),
    /// `` `Tag `` or `` `Tag e ``, named without its backquote.
    Tag(Name, Option<Box<Expr>>),
    Tuple(Vec<Expr>),
    /// `[]` and `[a; b]`, or with a tail `a :: b :: tail`.
    List {
        items: Vec<Expr>,
        tail: Option<Box<Expr>>,
    },
    Array(Vec<Expr>),
    /// `{ base with x = e; y }`, with at least one field. Puns are expanded.
    Record {
        base: Option<Box<Expr>>,
        fields: Vec<(Path, Expr)>,
    },
    Field(Box<Expr>, Path),
    SetField(Box<Expr>, Path, Box<Expr>),
    /// At least one argument.
    Apply(Box<Expr>, Vec<Argument>),
    /// An `and*` operator and its two operands, which are evaluated from left to right.
    Combine(Box<[Expr; 3]>),
    /// `fun p q -> body`, with at least one parameter. A result annotation constrains the body.
    Function(Vec<Parameter>, Box<Expr>),
    /// `function | p -> e`, with the span of its keyword.
    Cases(Vec<Case>, Span),
    /// `fun (type t) -> e`. In `fun x (type t) y -> e` it stands between two `Function`s.
    NewType(Name, Box<Expr>),
    Let(Bindings, Box<Expr>),
    /// `let open M in e` and `M.(e)`
    LetOpen(Box<Module>, Box<Expr>),
    LetModule(Name, Box<Module>, Box<Expr>),
    /// `(module m)`. With `: S` it is inside a `Constraint`.
    Pack(Box<Module>),
    LetException(Box<ConstructorDeclaration>, Box<Expr>),
    /// The cases may hold [`PatternKind::Exception`].
    Match(Box<Expr>, Vec<Case>),
    Try(Box<Expr>, Vec<Case>),
    /// A `match` or `try` with cases for effects, as the three functions that `effect` describes.
    /// It `catches` if it has cases for exceptions too.
    Handle {
        functions: Box<[Expr; 3]>,
        catches: bool,
    },
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    /// `a; b; c`, at least two.
    Sequence(Vec<Expr>),
    While {
        condition: Box<Expr>,
        body: Box<Expr>,
    },
    /// The index of `for _ = ..` is named `_`.
    For {
        index: Name,
        first: Box<Expr>,
        direction: Direction,
        last: Box<Expr>,
        body: Box<Expr>,
    },
    Assert(Box<Expr>),
    Lazy(Box<Expr>),
    Constraint(Box<Expr>, Box<Type>),
    /// `(e :> t)`
    Coerce(Box<Expr>, Box<Type>),
    /// The `.` that is the body of a refutation case.
    Unreachable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Up,
    Down,
}

#[derive(Debug)]
pub struct Argument {
    pub label: Label,
    pub value: Expr,
}

/// `p`, `~name:p` or `?name:(p = default)`. Puns are expanded.
#[derive(Debug)]
pub struct Parameter {
    pub label: Label,
    pub pattern: Pattern,
    pub default: Option<Expr>,
    /// What a `Match_failure` points at.
    pub span: Span,
}

#[derive(Debug)]
pub struct Case {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

/// `let rec a = .. and b = ..`
#[derive(Debug)]
pub struct Bindings {
    pub recursive: bool,
    pub bindings: Vec<Binding>,
}

/// `pattern : annotation = value`
#[derive(Debug)]
pub struct Binding {
    pub pattern: Pattern,
    pub annotation: Option<Scheme>,
    pub value: Expr,
    pub tail_mod_cons: bool,
}

#[derive(Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

impl Pattern {
    /// The pattern without the annotations around it.
    pub fn bare(&self) -> &Pattern {
        match &self.kind {
            PatternKind::Constraint(inner, _) => inner.bare(),
            _ => self,
        }
    }

    pub fn is_tuple(&self) -> bool {
        matches!(self.bare().kind, PatternKind::Tuple(_))
    }

    pub fn children(&self) -> Vec<&Pattern> {
        use PatternKind::*;
        match &self.kind {
            Any | Variable(_) | Constant(_) | Range(..) | Tags(_) => Vec::new(),
            Construct(_, arg) | Tag(_, arg) => Vec::from_iter(arg.as_deref()),
            List { items, tail } => items.iter().chain(tail.as_deref()).collect(),
            Tuple(parts) | Array(parts) | Or(parts) => parts.iter().collect(),
            Record(fields) => fields.iter().map(|(_, field)| field).collect(),
            Effect(effect, continuation) => vec![effect, continuation],
            Alias(inner, _)
            | NewTypes(_, inner)
            | Lazy(inner)
            | Exception(inner)
            | Open(_, inner)
            | Constraint(inner, _) => vec![inner],
        }
    }

    /// Whether there is a constructor in it, as OCaml takes `()`, `true` and `[]` to be.
    pub fn has_constructor(&self) -> bool {
        match &self.kind {
            PatternKind::Constant(constant) => {
                matches!(constant, Constant::Unit | Constant::Bool(_))
            }
            PatternKind::Construct(..) | PatternKind::List { .. } => true,
            _ => self.children().into_iter().any(Pattern::has_constructor),
        }
    }
}

#[derive(Debug)]
pub enum PatternKind {
    Any,
    Variable(Name),
    Constant(Constant),
    /// `'a' .. 'z'`, the lower bound first.
    Range(u8, u8),
    /// `C` or `C p`. Several arguments are a `Tuple` or one `Any`.
    Construct(Path, Option<Box<Pattern>>),
    /// `(type a b) p`, as the argument of a constructor, whose existentials it names.
    NewTypes(Vec<Name>, Box<Pattern>),
    /// `` `Tag `` or `` `Tag p ``
    Tag(Name, Option<Box<Pattern>>),
    /// `#t`
    Tags(Path),
    Tuple(Vec<Pattern>),
    /// `[]` and `[a; b]`, or with a tail `a :: b :: tail`.
    List {
        items: Vec<Pattern>,
        tail: Option<Box<Pattern>>,
    },
    Array(Vec<Pattern>),
    /// At least one field. Puns are expanded.
    Record(Vec<(Path, Pattern)>),
    /// At least two alternatives.
    Or(Vec<Pattern>),
    Alias(Box<Pattern>, Name),
    Lazy(Box<Pattern>),
    /// `exception p`. The parser accepts it wherever a pattern may stand.
    Exception(Box<Pattern>),
    /// `effect p, k`, which is left in the tree only where it may not stand.
    Effect(Box<Pattern>, Box<Pattern>),
    /// `M.(p)`
    Open(Path, Box<Pattern>),
    Constraint(Box<Pattern>, Box<Type>),
}

#[derive(Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum TypeKind {
    /// `_`
    Any,
    /// `'a`, named without its quote.
    Variable(Name),
    /// `(a, b) M.t`
    Named(Path, Vec<Type>),
    Tuple(Vec<Type>),
    /// `(module S with type t = a and type M.u = b)`
    Package(Path, Vec<(Path, Type)>),
    /// In `?x:int -> ..` the parameter is `int`, as written.
    Arrow(Label, Box<Type>, Box<Type>),
    /// `t as 'a`
    Alias(Box<Type>, Name),
    /// `M.(t)`
    Open(Path, Box<Type>),
    /// A polymorphic variant.
    Variant(Vec<RowField>, RowBound),
}

#[derive(Debug)]
pub enum RowField {
    /// `` `Tag of a & b ``. It is constant too if it has no `of`, or an `&` straight after that.
    Tag { name: Name, is_constant: bool, args: Vec<Type> },
    /// All the tags of another type.
    Inherit(Type),
}

#[derive(Debug)]
pub enum RowBound {
    /// `[ .. ]`
    Exactly,
    /// `[> .. ]`
    AtLeast,
    /// `[< .. > present ]`
    AtMost(Vec<Name>),
}

/// `'a 'b. body`, or a plain type when there are no variables.
#[derive(Debug)]
pub struct Scheme {
    pub variables: Vec<Name>,
    /// Written `type a b. body`: the variables are type names, in `body` and in the bound value.
    pub locally_abstract: bool,
    pub body: Type,
}

/// `type nonrec a = .. and b = ..`, or else an extension.
#[derive(Debug)]
pub struct TypeDeclarations {
    pub recursive: bool,
    pub declarations: Vec<TypeDeclaration>,
    pub extension: Option<Box<TypeExtension>>,
}

/// `'a path += A | B = M.C`
#[derive(Debug)]
pub struct TypeExtension {
    pub path: Path,
    pub parameters: Vec<Name>,
    /// Each with the constructor that it is another name for, if any.
    pub constructors: Vec<(ConstructorDeclaration, Option<Path>)>,
}

/// What stands in front of a parameter of a declared type: `+`, `-` or `!`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ParameterMarks {
    pub is_covariant: bool,
    pub is_contravariant: bool,
    pub is_injective: bool,
}

/// `('a, _) name = manifest = definition constraint a = b`
#[derive(Debug)]
pub struct TypeDeclaration {
    pub name: Name,
    pub parameters: Vec<Name>,
    pub marks: Vec<ParameterMarks>,
    pub manifest: Option<Type>,
    pub definition: TypeDefinition,
    pub constraints: Vec<[Type; 2]>,
    pub is_private: bool,
    pub is_unboxed: bool,
}

#[derive(Debug)]
pub enum TypeDefinition {
    /// An abbreviation if there is a manifest.
    Abstract,
    Variant(Vec<ConstructorDeclaration>),
    Record(Vec<FieldDeclaration>),
    /// `..`
    Extensible,
}

#[derive(Debug)]
pub struct ConstructorDeclaration {
    /// It may be `[]`, `::`, `()`, `true` or `false`.
    pub name: Name,
    pub payload: Payload,
    /// The `t` of `C : a -> t`.
    pub result: Option<Type>,
}

#[derive(Debug)]
pub enum Payload {
    /// None for `C`, two for `C of a * b`, and one for `C of (a * b)`.
    Positional(Vec<Type>),
    Record(Vec<FieldDeclaration>),
}

#[derive(Debug)]
pub struct FieldDeclaration {
    pub name: Name,
    pub mutable: bool,
    pub scheme: Scheme,
}

/// A part of a file or of a `struct`.
#[derive(Debug)]
pub struct Item {
    pub kind: ItemKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ItemKind {
    Eval(Expr),
    Let(Bindings),
    /// A `let` or `external` of the library.
    Outline(super::Outline),
    /// `external name : ty = "primitive"`
    External {
        name: Name,
        ty: Type,
        primitive: Symbol,
    },
    Types(TypeDeclarations),
    Exception(ConstructorDeclaration),
    /// `exception E = M.F`
    ExceptionAlias(Name, Path),
    /// `module F (X : S) : R = m` is `F` bound to a `Functor` of a `Constraint`.
    Module(Name, Module),
    RecursiveModules(Vec<RecursiveModule>),
    /// It is abstract if it has no definition.
    ModuleType(Name, Option<ModuleType>),
    Open(Module),
    Include(Module),
}

/// `Name : signature = body`, after `module rec` or `and`.
#[derive(Debug)]
pub struct RecursiveModule {
    pub name: Name,
    pub signature: ModuleType,
    pub body: Module,
}

#[derive(Debug)]
pub struct Module {
    pub kind: ModuleKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ModuleKind {
    Path(Path),
    Structure(Vec<Item>),
    /// Without a parameter, `functor () -> m`.
    Functor(Option<Box<FunctorParameter>>, Box<Module>),
    /// Without an argument, `F ()`.
    Apply(Box<Module>, Option<Box<Module>>),
    Constraint(Box<Module>, Box<ModuleType>),
    /// `(val e)`. With `: S` the expression is a `Constraint`.
    Unpack(Box<Expr>),
}

/// `(Name : signature)`. The name may be `_`.
#[derive(Debug)]
pub struct FunctorParameter {
    pub name: Name,
    pub signature: ModuleType,
}

#[derive(Debug)]
pub struct ModuleType {
    pub kind: ModuleTypeKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ModuleTypeKind {
    Path(Path),
    Signature(Vec<Specification>),
    Functor(Option<Box<FunctorParameter>>, Box<ModuleType>),
    With(Box<ModuleType>, Vec<Refinement>),
    /// `module type of m`
    Of(Box<Module>),
}

/// What follows `with` or `and` in a module type.
#[derive(Debug)]
pub struct Refinement {
    pub path: Path,
    pub replacement: Replacement,
    /// Whether it is written with `:=`, which also removes the member.
    pub is_destructive: bool,
    /// Whether it is `with type t = private ..`.
    pub is_private: bool,
}

#[derive(Debug)]
pub enum Replacement {
    /// With the parameters of the type.
    Type(Vec<Name>, Type),
    Module(ModulePath),
    ModuleType(ModuleType),
}

/// A part of a `sig`.
#[derive(Debug)]
pub struct Specification {
    pub kind: SpecificationKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum SpecificationKind {
    Value(Name, Type),
    Types(TypeDeclarations),
    Exception(ConstructorDeclaration),
    Module(Name, ModuleType),
    /// `module M = N`
    Alias(Name, Path),
    RecursiveModules(Vec<(Name, ModuleType)>),
    /// It is abstract if it has no definition.
    ModuleType(Name, Option<ModuleType>),
    /// `type t := u` and its like, which name something for the rest of the signature alone.
    Substitutions(Vec<(Name, Replacement)>),
    Open(ModulePath),
    Include(ModuleType),
}
