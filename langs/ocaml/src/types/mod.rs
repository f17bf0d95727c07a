//! OCaml's types, as a graph that unification changes in place.
//!
//! Each variable has the level of the `let` that made it, and a `let` generalises those deeper than
//! itself (Rémy, "Extension of ML type system with a sorted equational theory on types", 1992).
//! A type's tree can be exponentially larger than its graph, so every walk visits a node once.

mod display;
mod unify;
mod variance;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::display::Printer;
pub use self::unify::Mismatch;
pub use self::variance::Variance;
use crate::syntax::{Label, Symbol};
use crate::table::{Id, Table};

pub type Ty = Id<Node>;
pub type DeclId = Id<Decl>;

/// How many `let`s and other binders of types enclose a point.
pub type Level = u32;

/// The level of a scheme's parameters.
pub const GENERIC: Level = Level::MAX;

#[derive(Clone, Debug)]
pub enum Node {
    /// Not yet known.
    Unknown(Level),
    /// Found to be another type.
    Link(Ty),
    /// Equal to itself alone: a scheme's parameter, or a `(type t)` in its scope.
    Rigid(Level, Option<Symbol>),
    /// The parameter of an optional argument is an `option`.
    Arrow(Label, Ty, Ty),
    Tuple(Rc<[Ty]>),
    Named(DeclId, Rc<[Ty]>),
    /// The type of a polymorphic field. It is instantiated before it is ever unified.
    Forall(Rc<[Ty]>, Ty),
}

impl Node {
    pub fn children(&self) -> impl Iterator<Item = Ty> + '_ {
        let (list, rest): (&[Ty], _) = match *self {
            Node::Unknown(_) | Node::Rigid(..) => (&[], [None, None]),
            Node::Link(ty) | Node::Forall(_, ty) => (&[], [Some(ty), None]),
            Node::Arrow(_, param, result) => (&[], [Some(param), Some(result)]),
            Node::Tuple(ref parts) | Node::Named(_, ref parts) => (parts, [None, None]),
        };
        list.iter().copied().chain(rest.into_iter().flatten())
    }
}

/// A type in which `params` stand for any types.
#[derive(Clone, Debug)]
pub struct Scheme {
    pub params: Rc<[Ty]>,
    pub body: Ty,
}

/// A declared type.
#[derive(Debug)]
pub struct Decl {
    pub name: Symbol,
    pub params: Rc<[Ty]>,
    pub shape: Shape,
    /// The type that it is another name for.
    pub manifest: Option<Ty>,
    /// The manifest that a signature hides from the checker, but not from translation.
    pub hidden: Option<Ty>,
    /// How it varies with each parameter.
    pub variance: Vec<Variance>,
    /// Whether it is `[@@unboxed]`, so that OCaml holds its one part in place of it.
    pub is_unboxed: bool,
    /// The first declaration of its `type .. and ..`.
    pub group: DeclId,
    /// It may not appear in the type of anything at a lower level.
    pub level: Level,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Abstract,
    Variant(Rc<[Constructor]>),
    Record(Rc<[Field]>),
}

#[derive(Clone, Debug)]
pub struct Constructor {
    pub name: Symbol,
    /// An inline record is one argument, of a record type that has no name in scope.
    pub args: Rc<[Ty]>,
}

/// A constructor that is declared apart from its type.
#[derive(Debug)]
pub struct Extension {
    pub decl: DeclId,
    pub constructor: Constructor,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Symbol,
    pub mutable: bool,
    pub ty: Ty,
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
    List,
    Option,
    Ref,
    Lazy,
    Obj,
    File,
    Format,
}

impl Builtin {
    pub fn decl(self) -> DeclId {
        DeclId::new(self as usize)
    }

    pub fn of(decl: DeclId) -> Option<Builtin> {
        use Builtin::*;
        let all = [
            Int, Int32, Int64, Float, Char, String, Bool, Unit, Exn, Array, Weak, Bytes, List,
            Option, Ref, Lazy, Obj, File, Format,
        ];
        all.get(decl.index()).copied()
    }
}

/// Every type and type declaration of a compilation.
#[derive(Default)]
pub struct Types {
    nodes: Table<Node>,
    pub decls: Table<Decl>,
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

    /// Hides from the checker what a type of a signature was found to stand for.
    pub fn conceal(&mut self, decl: DeclId) {
        let decl = &mut self.decls[decl];
        decl.hidden = decl.manifest.take();
    }

    /// `ty` with the abbreviation at its head replaced, if it has one.
    pub fn expand_once(&mut self, ty: Ty) -> Option<Ty> {
        let Node::Named(decl, args) = self.node(ty) else { return None };
        let Decl { manifest, params, .. } = &self.decls[*decl];
        let (manifest, params, args) = ((*manifest)?, params.clone(), args.clone());
        Some(self.substitute(manifest, &params, &args))
    }

    /// The outermost constructor of `ty`, seen through abbreviations. A variant or record that
    /// repeats another's definition is not seen through.
    pub fn head(&mut self, mut ty: Ty) -> Node {
        for _ in 0..crate::limits::TYPE_SIZE {
            let is_defined = matches!(self.node(ty), Node::Named(decl, _)
                if !matches!(self.decls[*decl].shape, Shape::Abstract));
            match if is_defined { None } else { self.expand_once(ty) } {
                Some(expanded) => ty = expanded,
                None => break,
            }
        }
        self.node(ty).clone()
    }

    /// Replaces `params` in `ty` by `args`, sharing what does not change.
    pub fn substitute(&mut self, ty: Ty, params: &[Ty], args: &[Ty]) -> Ty {
        if params.is_empty() {
            return ty;
        }
        self.copy(ty, &mut params.iter().copied().zip(args.iter().copied()).collect())
    }

    pub fn substitute_all(&mut self, types: &[Ty], params: &[Ty], args: &[Ty]) -> Rc<[Ty]> {
        if params.is_empty() {
            return types.into();
        }
        let mut copies = params.iter().copied().zip(args.iter().copied()).collect();
        types.iter().map(|&ty| self.copy(ty, &mut copies)).collect()
    }

    fn copy(&mut self, ty: Ty, copies: &mut FxHashMap<Ty, Ty>) -> Ty {
        let ty = self.find(ty);
        if let Some(&copy) = copies.get(&ty) {
            return copy;
        }
        if self.nodes[ty].children().next().is_none() {
            return ty;
        }
        let (node, mut changed) = (self.nodes[ty].clone(), false);
        let mut child = |old: Ty| {
            let new = self.copy(old, copies);
            changed |= new != self.find(old);
            new
        };
        let node = match node {
            Node::Arrow(label, param, result) => Node::Arrow(label, child(param), child(result)),
            Node::Tuple(parts) => Node::Tuple(parts.iter().map(|&part| child(part)).collect()),
            Node::Named(decl, args) => Node::Named(decl, args.iter().map(|&a| child(a)).collect()),
            Node::Forall(params, body) => Node::Forall(params, child(body)),
            Node::Unknown(_) | Node::Link(_) | Node::Rigid(..) => node,
        };
        let copy = if changed { self.add(node) } else { ty };
        copies.insert(ty, copy);
        copy
    }

    /// The unknown and rigid variables of `types`, left to right, each once.
    pub fn variables(&self, types: &[Ty]) -> Vec<Ty> {
        let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
        let mut pending: Vec<Ty> = types.iter().rev().copied().collect();
        while let Some(ty) = pending.pop() {
            let ty = self.find(ty);
            match &self.nodes[ty] {
                _ if !seen.insert(ty) => {}
                Node::Unknown(_) | Node::Rigid(..) => found.push(ty),
                node => {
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
        matches!(self.nodes[var], Node::Unknown(own) if own > level)
    }

    /// Makes parameters of the variables in `types` that are deeper than `level`.
    pub fn generalise(&mut self, types: &[Ty], level: Level) -> Vec<Ty> {
        let mut params = self.variables(types);
        params.retain(|&var| self.is_deeper(var, level));
        for &param in &params {
            self.nodes[param] = Node::Rigid(GENERIC, None);
        }
        params
    }
}

impl Decl {
    /// The types of its fields, or of all its constructors' arguments.
    pub fn parts(&self) -> Vec<Ty> {
        match &self.shape {
            Shape::Abstract => Vec::new(),
            Shape::Variant(cases) => cases.iter().flat_map(|c| c.args.iter().copied()).collect(),
            Shape::Record(fields) => fields.iter().map(|field| field.ty).collect(),
        }
    }

    /// Whether it is named after a constructor, as no other type can be.
    pub fn is_inline_record(&self) -> bool {
        self.name.rsplit('.').next().is_some_and(|name| name.starts_with(char::is_uppercase))
    }

    pub fn has_mutable_field(&self) -> bool {
        matches!(&self.shape, Shape::Record(fields) if fields.iter().any(|field| field.mutable))
    }
}
