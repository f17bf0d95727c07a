//! The arena of expressions, and everything else that a builder remembers.

use std::ops::Index;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::members::Positions;
use super::names::Names;
use super::{Error, Expr, Method, Target, Var};
use crate::problem::Problem;
use crate::{
    ErrorKind, FileSpan, FuncId, FunctionKind, Instr, Location, Module, Name, Type, TypeId,
};

pub(super) type Operands = SmallVec<[Expr; 4]>;

#[derive(Clone)]
pub(super) enum Node {
    Get(Var),
    Set(Var, Expr),
    /// An instruction after its operands. Its types still hold the user's type variables.
    Op(Instr, Operands),
    /// An instruction that gives a value or else branches, its operands, and what gives the value
    /// then. Its label means nothing yet.
    Partial(Instr, Operands, Expr),
    /// An expression seen at another type, at no cost.
    Typed(Expr),
    Let(Var, Expr, Expr),
    LetRec(Box<[(Var, Expr)]>, Expr),
    Seq(Operands),
    /// Binders, result type and body.
    Lambda(Box<[Bind]>, Type, Expr),
    /// A top-level function as a value.
    Func(FuncId),
    Apply(Expr, Box<[Arg]>),
    Object(Box<Object>),
    If(Expr, Expr, Expr),
    /// The arms are sorted by key.
    Switch(Expr, Box<[(i64, Expr)]>, Expr),
    Case(Expr, Box<[Branch]>, Option<Expr>),
    Block {
        target: Target,
        handler: Expr,
        body: Expr,
    },
    Loop(Target, Operands, Expr),
    Jump(Target, Operands),
    Try {
        body: Expr,
        thrown: Var,
        handler: Expr,
    },
    Guard {
        /// Stands for the `fn` that `body` becomes.
        function: Var,
        body: Expr,
        exceptions: [Expr; 2],
    },
}

/// One thing that a lambda takes.
#[derive(Clone, Copy)]
pub(super) enum Bind {
    Type(Type),
    Value(Var),
}

/// One thing that a function is applied to.
#[derive(Clone, Copy)]
pub(super) enum Arg {
    Type(Type),
    /// The argument, and the type of the parameter that it meets.
    Value(Expr, Type),
}

impl Arg {
    /// The types that `args` are, if they all are types.
    pub fn types(args: &[Arg]) -> Option<Box<[Type]>> {
        args.iter().map(|&arg| if let Arg::Type(ty) = arg { Some(ty) } else { None }).collect()
    }

    pub fn value(self) -> Option<Expr> {
        match self {
            Arg::Type(_) => None,
            Arg::Value(expr, _) => Some(expr),
        }
    }
}

#[derive(Clone)]
pub(super) struct Object {
    pub this: Var,
    pub base_fields: Operands,
    /// Each with its result type.
    pub methods: Box<[(Method, Type)]>,
    pub initialiser: Option<Expr>,
}

impl Node {
    /// Visits the expressions that run as part of this one, then those that it only closes over.
    pub fn for_each_child(&self, mut inline: impl FnMut(Expr), mut closed: impl FnMut(Expr)) {
        match self {
            Node::Get(_) | Node::Func(_) => {}
            Node::Set(_, a) | Node::Typed(a) => inline(*a),
            Node::Op(_, list) | Node::Seq(list) | Node::Jump(_, list) => {
                list.iter().copied().for_each(inline)
            }
            Node::Let(_, a, b)
            | Node::Block { handler: a, body: b, .. }
            | Node::Try { body: a, handler: b, .. } => [*a, *b].into_iter().for_each(inline),
            Node::LetRec(group, body) => group.iter().map(|f| f.1).chain([*body]).for_each(inline),
            Node::Lambda(_, _, body) => closed(*body),
            Node::Guard { body, exceptions, .. } => {
                exceptions.iter().copied().chain([*body]).for_each(inline)
            }
            Node::Apply(f, args) => {
                args.iter().filter_map(|arg| arg.value()).chain([*f]).for_each(inline)
            }
            Node::Object(object) => {
                object.base_fields.iter().copied().chain(object.initialiser).for_each(inline);
                object.methods.iter().for_each(|(method, _)| closed(method.body));
            }
            Node::If(a, b, c) => [*a, *b, *c].into_iter().for_each(inline),
            Node::Switch(a, arms, b) => arms.iter().map(|a| a.1).chain([*a, *b]).for_each(inline),
            Node::Case(a, arms, b) => {
                arms.iter().map(|arm| arm.body).chain([*a]).chain(*b).for_each(inline)
            }
            Node::Loop(_, list, body) | Node::Partial(_, list, body) => {
                list.iter().copied().chain([*body]).for_each(inline)
            }
        }
    }
}

/// An [`Arm`](super::Arm) whose case has been looked up.
#[derive(Clone)]
pub(super) struct Branch {
    pub case: u32,
    pub fields: Box<[Var]>,
    pub body: Expr,
}

/// An index into [`Tree::spans`].
pub(super) type Position = Option<u32>;

#[derive(Clone)]
pub(super) struct NodeData {
    pub node: Node,
    /// `None` if it never gives a value.
    pub ty: Option<Type>,
    pub at: Position,
    /// How many nodes it has, counting a shared one at each use.
    pub size: u32,
    /// Whether it holds a `try` or a jump, which cannot start with operands waiting on the stack.
    pub needs_empty_stack: bool,
}

#[derive(Clone)]
pub(super) struct VarData {
    pub name: Name,
    pub ty: Type,
    pub is_mutable: bool,
    pub is_assigned: bool,
}

#[derive(Clone)]
pub(super) struct TargetData {
    pub name: Name,
    pub params: Box<[Var]>,
}

/// A top-level function or a method, in the user's terms.
#[derive(Clone)]
pub(super) struct Definition {
    /// A method's come after its class's.
    pub generics: Box<[Type]>,
    pub this: Option<Var>,
    pub params: Box<[Var]>,
    pub result: Type,
    pub body: Option<Expr>,
    pub at: Position,
}

/// Why an expression could not be typed.
pub(super) enum Fault {
    Mistake(ErrorKind, String),
    /// An operand whose type is needed never gives a value.
    Diverges,
}

pub(super) type Checked<T> = Result<T, Fault>;

/// Leaves the enclosing function with a mistake unless the condition holds. Its kind is `Type`,
/// unless another comes before the message.
macro_rules! require {
    ($condition:expr, $kind:ident, $($message:tt)*) => {
        if !$condition {
            return Err($crate::expr::tree::mistake!($kind, $($message)*));
        }
    };
    ($condition:expr, $($message:tt)*) => {
        require!($condition, Type, $($message)*)
    };
}

/// A mistake of this [`ErrorKind`].
macro_rules! mistake {
    ($kind:ident, $($message:tt)*) => {
        $crate::expr::tree::Fault::Mistake($crate::ErrorKind::$kind, format!($($message)*))
    };
}
pub(super) use {mistake, require};

#[derive(Clone)]
pub(super) struct Tree {
    pub module: Module,
    /// What it has taken from a scope, if it has one.
    pub externs: Option<crate::link::Externs>,
    pub nodes: Vec<NodeData>,
    pub vars: Vec<VarData>,
    pub targets: Vec<TargetData>,
    /// The name of each type variable. The user's `Var(n)` is the n-th that was made; only the
    /// module's declarations number theirs by position.
    pub type_vars: Vec<Name>,
    pub free_type_vars: FxHashMap<Type, Arc<[Type]>>,
    /// The element type and the elements that each array literal was made from, for `let rec`.
    pub array_literals: FxHashMap<Expr, (Type, Operands)>,
    pub closures_with_identity: FxHashSet<Expr>,
    pub class_names: FxHashMap<Expr, Name>,
    pub positions: Positions,

    pub definitions: IndexMap<FuncId, Definition, FxBuildHasher>,
    /// The type variables that each type was declared with.
    pub type_generics: FxHashMap<TypeId, Box<[Type]>>,
    pub undefined_types: FxHashMap<TypeId, Position>,
    pub methods: FxHashMap<TypeId, FxHashMap<Name, FuncId>>,
    pub imports: FxHashMap<Name, FuncId>,
    pub tuples: FxHashMap<usize, TypeId>,
    pub type_names: Names,
    pub function_names: Names,
    pub static_names: Names,

    spans: Vec<FileSpan>,
    pub here: Position,
    mistakes: Vec<crate::Error>,
}

impl Tree {
    pub fn new(module: Module) -> Tree {
        let mut methods = FxHashMap::<_, FxHashMap<_, _>>::default();
        let mut imports = FxHashMap::default();
        let mut functions = Vec::new();
        for id in module.function_ids() {
            let name = module[id].name.clone();
            if module[id].kind == FunctionKind::Import {
                imports.insert(name.clone(), id);
            }
            match module[id].owner() {
                Some(owner) => drop(methods.entry(owner).or_default().insert(name, id)),
                None => functions.push(name),
            }
        }
        Tree {
            nodes: Vec::new(),
            vars: Vec::new(),
            targets: Vec::new(),
            type_vars: Vec::new(),
            free_type_vars: FxHashMap::default(),
            array_literals: FxHashMap::default(),
            closures_with_identity: FxHashSet::default(),
            class_names: FxHashMap::default(),
            positions: Positions::default(),
            definitions: IndexMap::default(),
            type_generics: FxHashMap::default(),
            undefined_types: FxHashMap::default(),
            methods,
            imports,
            tuples: FxHashMap::default(),
            type_names: Names::without(module.type_ids().map(|id| module[id].name.clone())),
            function_names: Names::without(functions),
            static_names: Names::without(module.static_ids().map(|id| module[id].name.clone())),
            spans: Vec::new(),
            here: None,
            mistakes: Vec::new(),
            externs: None,
            module,
        }
    }

    pub fn add(&mut self, node: Node, ty: Option<Type>) -> Expr {
        let mut size = 1u32;
        let mut closed_size = 0u32;
        let mut needs_empty_stack =
            matches!(node, Node::Try { .. } | Node::Guard { .. } | Node::Jump(..));
        node.for_each_child(
            |child| {
                size = size.saturating_add(self[child].size);
                needs_empty_stack |= self[child].needs_empty_stack;
            },
            |child| closed_size = closed_size.saturating_add(self[child].size),
        );
        let size = size.saturating_add(closed_size);
        self.nodes.push(NodeData { node, ty, at: self.here, size, needs_empty_stack });
        Expr(self.nodes.len() as u32 - 1)
    }

    pub fn add_var(&mut self, name: Name, ty: Type, is_mutable: bool) -> Var {
        let var = Var { index: self.vars.len() as u32, read: Expr(self.nodes.len() as u32) };
        self.vars.push(VarData { name, ty, is_mutable, is_assigned: false });
        // Every use shares this node, so it takes the position of whatever is around it.
        let node = Node::Get(var);
        self.nodes.push(NodeData {
            node,
            ty: Some(ty),
            at: None,
            size: 1,
            needs_empty_stack: false,
        });
        var
    }

    pub fn move_to(&mut self, file: Name, line: u32, column: u32) {
        let span = FileSpan { file: self.module.add_file(file), line, column };
        if self.spans.last() != Some(&span) {
            self.spans.push(span);
        }
        self.here = Some(self.spans.len() as u32 - 1);
    }

    pub fn location(&self, at: Position) -> Option<Location> {
        self.module.locate(self.span(at))
    }

    pub fn span(&self, at: Position) -> FileSpan {
        at.map(|index| self.spans[index as usize]).unwrap_or_default()
    }

    pub fn report(&mut self, at: Position, kind: ErrorKind, message: String) {
        self.mistakes.push(self.module.error(self.span(at), Problem::Other(kind, message)));
    }

    pub fn has_mistakes(&self) -> bool {
        !self.mistakes.is_empty()
    }

    /// The value, or else nothing, with any mistake noted at the current position.
    pub fn recover<T>(&mut self, checked: Checked<T>) -> Option<T> {
        match checked {
            Ok(value) => return Some(value),
            Err(Fault::Mistake(kind, message)) => self.report(self.here, kind, message),
            Err(Fault::Diverges) => {}
        }
        None
    }

    pub fn take_mistakes(&mut self) -> Result<(), Error> {
        let mistakes = std::mem::take(&mut self.mistakes);
        if mistakes.is_empty() { Ok(()) } else { Err(Error { mistakes }) }
    }
}

impl Index<Expr> for Tree {
    type Output = NodeData;

    fn index(&self, expr: Expr) -> &NodeData {
        &self.nodes[expr.0 as usize]
    }
}

impl Index<Var> for Tree {
    type Output = VarData;

    fn index(&self, var: Var) -> &VarData {
        &self.vars[var.index as usize]
    }
}

impl Index<Target> for Tree {
    type Output = TargetData;

    fn index(&self, target: Target) -> &TargetData {
        &self.targets[target.0 as usize]
    }
}

/// Directly nested lambdas, seen as one.
pub(super) struct Lambda {
    pub binders: Vec<Bind>,
    pub result: Type,
    pub body: Expr,
}

impl Lambda {
    /// `expr` as a lambda, if it is one.
    pub fn of(expr: Expr, nodes: &[NodeData], vars: &[VarData]) -> Option<Lambda> {
        let mut merged =
            Lambda { binders: Vec::new(), result: nodes[expr.0 as usize].ty?, body: expr };
        while let NodeData { node: Node::Lambda(binders, result, body), ty, .. } =
            &nodes[merged.body.0 as usize]
            && *ty == Some(merged.result)
        {
            merged.binders.extend_from_slice(binders);
            (merged.result, merged.body) = (*result, *body);
            // An inner lambda shares an assigned parameter between its runs, which a closure's
            // parameters, fresh on each run, would not.
            let is_assigned = |bind: &Bind| match bind {
                Bind::Type(_) => false,
                Bind::Value(var) => vars[var.index as usize].is_assigned,
            };
            if binders.iter().any(is_assigned) {
                break;
            }
        }
        (!merged.binders.is_empty()).then_some(merged)
    }
}
