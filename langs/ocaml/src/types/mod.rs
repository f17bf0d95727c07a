//! OCaml's types, as a graph that unification changes in place.
//!
//! Each variable has the level of the `let` that made it, and a `let` generalises those deeper than
//! itself (Rémy, "Extension of ML type system with a sorted equational theory on types", 1992).
//! A type's tree can be exponentially larger than its graph, so every walk visits a node once.
//! The graph may have cycles, but each passes through a polymorphic variant.

mod copy;
mod decl;
mod display;
mod row;
mod subtype;
mod unify;
mod variance;

use std::rc::Rc;

use rustc_hash::FxHashSet;

pub use self::decl::{Constructor, Decl, Extension, Field, Indexing, Privacy, Shape};
pub use self::display::Printer;
pub use self::row::{Freedom, Row, RowTag};
pub use self::unify::Mismatch;
pub use self::variance::Variance;
use crate::syntax::{Label, Symbol};
use crate::table::{Id, Table};

pub type Ty = Id<Node>;
pub type DeclId = Id<Decl>;

/// How many `let`s and other binders of types enclose a point.
pub type Level = u32;

/// The level of a scheme's parameters. There is room above it, for reading types at that level.
pub const GENERIC: Level = Level::MAX / 2;

#[derive(Clone, Debug)]
pub enum Node {
    /// Not yet known.
    Unknown(Level),
    /// Found to be another type.
    Link(Ty),
    /// Equal to itself alone: a scheme's parameter, a `(type t)` in its scope, or a type that a
    /// constructor hides.
    Rigid(Level, Option<Symbol>),
    /// The parameter of an optional argument is an `option`.
    Arrow(Label, Ty, Ty),
    Tuple(Rc<[Ty]>),
    Named(DeclId, Rc<[Ty]>),
    /// The type of a polymorphic field. It is instantiated before it is ever unified.
    Forall(Rc<[Ty]>, Ty),
    Variant(Rc<Row>),
}

impl Node {
    pub fn children(&self) -> impl Iterator<Item = Ty> + '_ {
        let (list, rest): (&[Ty], _) = match *self {
            Node::Unknown(_) | Node::Rigid(..) | Node::Variant(_) => (&[], [None, None]),
            Node::Link(ty) | Node::Forall(_, ty) => (&[], [Some(ty), None]),
            Node::Arrow(_, param, result) => (&[], [Some(param), Some(result)]),
            Node::Tuple(ref parts) | Node::Named(_, ref parts) => (parts, [None, None]),
        };
        let tags = if let Node::Variant(row) = self { &row.tags[..] } else { &[] };
        let payloads = tags.iter().flat_map(|tag| &tag.args);
        list.iter().chain(payloads).copied().chain(rest.into_iter().flatten())
    }

    /// The level of a variable that unification may still change.
    fn flexible_level(&self) -> Option<Level> {
        match self {
            Node::Unknown(level) => Some(*level),
            Node::Variant(row) => row.flexible_level(),
            _ => None,
        }
    }

    fn is_variable(&self) -> bool {
        match self {
            Node::Unknown(_) | Node::Rigid(..) => true,
            Node::Variant(row) => matches!(row.freedom, Freedom::Flexible(_) | Freedom::Rigid(_)),
            _ => false,
        }
    }
}

/// A type in which `params` stand for any types.
#[derive(Clone, Debug)]
pub struct Scheme {
    pub params: Rc<[Ty]>,
    pub body: Ty,
}

/// The types that the compiler knows, in the order in which `stdlib/builtin.ml` declares them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    Int,
    Int32,
    Int64,
    Float,
    Char,
    String,
    Bool,
    Unit,
    Exn,
    Array,
    Weak,
    Bytes,
    Nativeint,
    List,
    Option,
    Ref,
    Lazy,
    Obj,
    File,
    Effect,
    Fiber,
    Handler,
    Probe,
    Format,
}

impl Builtin {
    pub fn decl(self) -> DeclId {
        DeclId::new(self as usize)
    }

    pub fn of(decl: DeclId) -> Option<Builtin> {
        use Builtin::*;
        let all = [
            Int, Int32, Int64, Float, Char, String, Bool, Unit, Exn, Array, Weak, Bytes, Nativeint,
            List, Option, Ref, Lazy, Obj, File, Effect, Fiber, Handler, Probe, Format,
        ];
        all.get(decl.index()).copied()
    }
}

/// What matching a constructor of a GADT has shown: that a rigid or abstract type is another.
#[derive(Clone, Copy, Debug)]
pub struct Equation {
    pub subject: Ty,
    pub meaning: Ty,
}

/// Every type and type declaration of a compilation.
#[derive(Default)]
pub struct Types {
    nodes: Table<Node>,
    pub decls: Table<Decl>,
    /// Those that hold at the point that is being checked.
    pub equations: Vec<Equation>,
    /// The variables of the top level that were not generalised only because they are pinned.
    pinned: Vec<Ty>,
    /// The empty list of arguments, shared.
    none: Rc<[Ty]>,
}

impl Types {
    pub fn add(&mut self, node: Node) -> Ty {
        self.nodes.add(node)
    }

    pub fn parameter(&mut self) -> Ty {
        self.add(Node::Rigid(GENERIC, None))
    }

    pub fn builtin(&mut self, builtin: Builtin, args: &[Ty]) -> Ty {
        let args = if args.is_empty() { self.none.clone() } else { args.into() };
        self.add(Node::Named(builtin.decl(), args))
    }

    pub fn arrow(&mut self, param: Ty, result: Ty) -> Ty {
        self.add(Node::Arrow(Label::None, param, result))
    }

    pub fn monomorphic(&self, body: Ty) -> Scheme {
        Scheme { params: self.none.clone(), body }
    }

    /// The representative of `ty`, which is not a link.
    pub fn find(&self, mut ty: Ty) -> Ty {
        while let Node::Link(next) = self.nodes[ty] {
            ty = next;
        }
        ty
    }

    pub fn node(&self, ty: Ty) -> &Node {
        &self.nodes[self.find(ty)]
    }

    /// Turns a `(type t)` whose scope has ended into an ordinary variable.
    pub fn release(&mut self, rigid: Ty, level: Level) {
        self.nodes[rigid] = Node::Unknown(level);
    }

    /// `ty` with the abbreviation at its head replaced, if it has one.
    pub fn expand_once(&mut self, ty: Ty) -> Option<Ty> {
        let Node::Named(decl, args) = self.node(ty) else { return None };
        let Decl { manifest, params, .. } = &self.decls[*decl];
        let manifest = (*manifest)?;
        let params = params.clone();
        let args = args.clone();
        Some(self.substitute(manifest, &params, &args))
    }

    /// What an equation says that `ty` is.
    fn equation_for(&self, ty: Ty) -> Option<Ty> {
        let is_about = |subject: Ty| match (self.node(subject), self.node(ty)) {
            (Node::Named(own, _), Node::Named(decl, _)) => own == decl,
            _ => self.find(subject) == self.find(ty),
        };
        self.equations.iter().find(|own| is_about(own.subject)).map(|own| own.meaning)
    }

    /// The outermost constructor of `ty`, seen through abbreviations and equations. A variant or
    /// record that repeats another's definition is not seen through.
    pub fn head(&mut self, ty: Ty) -> Node {
        let ty = self.expand(ty);
        self.nodes[ty].clone()
    }

    /// The type whose node is the [head](Self::head) of `ty`.
    pub fn expand(&mut self, mut ty: Ty) -> Ty {
        for _ in 0..crate::limits::TYPE_SIZE {
            if matches!(self.node(ty), Node::Named(decl, _) if !matches!(self.decls[*decl].shape, Shape::Abstract))
            {
                break;
            }
            match self.expand_once(ty).or_else(|| self.equation_for(ty)) {
                Some(expanded) => ty = expanded,
                None => break,
            }
        }
        self.find(ty)
    }

    /// The variables of `types`, left to right, each once. A row that is not exact is a variable.
    pub fn variables(&self, types: &[Ty]) -> Vec<Ty> {
        let mut seen = FxHashSet::default();
        let mut found = Vec::new();
        let mut pending: Vec<Ty> = types.iter().rev().copied().collect();
        while let Some(ty) = pending.pop() {
            let ty = self.find(ty);
            match &self.nodes[ty] {
                _ if !seen.insert(ty) => {}
                node => {
                    if node.is_variable() {
                        found.push(ty);
                    }
                    if let Node::Forall(bound, _) = node {
                        seen.extend(bound.iter());
                    }
                    let first = pending.len();
                    pending.extend(node.children());
                    pending[first..].reverse();
                }
            }
        }
        found
    }

    /// Whether a `let` at `level` could generalise the variable `var`.
    pub fn is_deeper(&self, var: Ty, level: Level) -> bool {
        self.node(var).flexible_level().is_some_and(|own| own > level)
    }

    /// Makes parameters of the variables in `types` that are deeper than `level`.
    pub fn generalise(&mut self, types: &[Ty], level: Level) -> Vec<Ty> {
        let mut params = self.variables(types);
        params.retain(|&var| self.is_deeper(var, level));
        for &param in &params {
            self.make_rigid(param, GENERIC, None);
        }
        params
    }

    /// Stops unification from changing the variable `var`, and keeps it from leaving `level`.
    pub fn make_rigid(&mut self, var: Ty, level: Level, name: Option<Symbol>) {
        let var = self.find(var);
        match &mut self.nodes[var] {
            Node::Variant(row) => Rc::make_mut(row).freedom = Freedom::Rigid(level),
            node => *node = Node::Rigid(level, name),
        }
    }

    /// The id that the next type will get.
    pub fn next_id(&self) -> Ty {
        self.nodes.next_id()
    }

    /// Makes `ty` another name for `meaning`, whatever it was.
    pub fn redirect(&mut self, ty: Ty, meaning: Ty) {
        self.nodes[ty] = Node::Link(meaning);
    }
}
