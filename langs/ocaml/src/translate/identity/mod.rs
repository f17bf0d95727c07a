//! Physical equality.
//!
//! ILX is free to unbox, copy and share immutable values unless their type has identity, so only
//! the types that `==` can reach are given it. A value of such a type must then be made exactly as
//! often as OCaml makes it. OCaml makes a constant or a polymorphic value once, where generic code
//! would make one at each use, so these are kept in a *cache* that has one for each type.

mod analysis;

use std::fmt::Write;

use ilx::expr::Expr;
use ilx::{Field, FuncId, Type, TypeKind};
use rustc_hash::{FxHashMap, FxHashSet};

use self::analysis::Compared;
use super::Translator;
use super::polymorphic::Cell;
use super::types::contents;
use crate::typed::{self, ExprKind, Program, VarId};
use crate::types::{Builtin, Node, Shape, Ty};

/// How deeply two types are compared before they are taken to be possibly equal.
const MATCH_DEPTH: u32 = 4;

#[derive(Default)]
pub struct Tables {
    pub compared: Compared,
    /// The function types in `compared`.
    functions: Vec<Type>,
    /// The cache of each polymorphic variable that needs one.
    variables: FxHashMap<VarId, Cell>,
    /// The cache of each constant, by its text.
    constants: FxHashMap<String, Cell>,
    /// The class of a cache's entries, and the function that finds the entry of a type.
    entries: Option<(Type, FuncId)>,
}

impl Tables {
    pub fn new(program: &Program) -> Tables {
        Tables { compared: analysis::compared_types(program), ..Tables::default() }
    }
}

impl<'p> Translator<'p> {
    /// Translates the function types that are compared, with their variables left open.
    pub(super) fn note_compared_functions(&mut self) {
        for ty in self.identity.compared.functions.clone() {
            let variables = self.rigid_variables(&[ty]);
            let generics = self.generics(variables.len());
            let translated = self.with_types(&variables, &generics, |t| t.ty(ty));
            if !self.identity.functions.contains(&translated) {
                self.identity.functions.push(translated);
            }
        }
    }

    /// Gives identity to a lambda or a partial application, if `==` can reach it.
    pub(super) fn closure(&self, code: Expr) -> Expr {
        if self.b.type_of(code).is_some_and(|ty| self.is_compared_function(ty)) {
            return self.b.with_identity(code);
        }
        code
    }

    /// Whether `ty` may be a function type that is compared, or give one when it is applied.
    fn is_compared_function(&self, ty: Type) -> bool {
        !self.identity.functions.is_empty()
            && matches!(self.b.kind(ty), TypeKind::Func(_, result)
                if self.identity.functions.iter().any(|&own| self.may_be_equal(own, ty, MATCH_DEPTH))
                    || self.is_compared_function(result))
    }

    /// Whether some instances of the two types might be equal.
    pub(super) fn may_be_equal(&self, x: Type, y: Type, depth: u32) -> bool {
        if x == y || depth == 0 {
            return true;
        }
        let parts = |x, y| self.may_be_equal(x, y, depth - 1);
        match (self.b.kind(x), self.b.kind(y)) {
            (TypeKind::Func(a, b), TypeKind::Func(c, d)) => parts(a, c) && parts(b, d),
            (TypeKind::Array(a), TypeKind::Array(b)) => parts(a, b),
            (TypeKind::Named(a, xs), TypeKind::Named(b, ys)) => {
                a == b && xs.iter().zip(ys.iter()).all(|(&x, &y)| parts(x, y))
            }
            (TypeKind::Var(_), _) | (_, TypeKind::Var(_)) => true,
            _ => false,
        }
    }

    /// Whether a value of this type may be, or hold, one that has been given identity.
    fn holds_identity(&self, ty: Ty) -> bool {
        let compared = &self.identity.compared;
        if compared.is_empty() {
            return false;
        }
        let types = &self.program.types;
        let mut seen = FxHashSet::default();
        let mut pending = vec![ty];
        while let Some(ty) = pending.pop().map(|ty| types.find(ty)) {
            match *types.node(ty) {
                _ if !seen.insert(ty) => continue,
                Node::Arrow(..) if compared.functions.is_empty() => continue,
                Node::Arrow(..) => return true,
                Node::Variant(_) if compared.variants => return true,
                Node::Tuple(ref parts) if compared.tuples.contains(&parts.len()) => return true,
                Node::Named(id, _) if compared.decls.contains(&id) => return true,
                Node::Named(id, _)
                    if compared.exceptions
                        && (id == Builtin::Exn.decl()
                            || matches!(types.decls[id].shape, Shape::Extensible)) =>
                {
                    return true;
                }
                Node::Named(id, _) => pending.extend(contents(&types.decls[id])),
                _ => {}
            }
            pending.extend(types.node(ty).children());
        }
        false
    }

    fn needs_cache(&self, var: VarId) -> bool {
        self.is_polymorphic(var) && self.holds_identity(self.program.variables[var].scheme.body)
    }

    /// Prepares a top-level variable that is not a function, and so is not a constant in ILX.
    pub(super) fn cache_global(&mut self, var: VarId) {
        if self.needs_cache(var) {
            let cache = self.static_cache();
            self.identity.variables.insert(var, cache);
        }
    }

    fn static_cache(&mut self) -> Cell {
        Cell::Static(self.b.declare_static("instances", self.cache_entries().0))
    }

    /// Builds `scope`, in which `vars` are defined, with caches for those that need them.
    pub(super) fn with_caches(
        &mut self,
        vars: &[VarId],
        scope: impl FnOnce(&mut Self) -> Expr,
    ) -> Expr {
        let b = self.b;
        let mut caches = Vec::new();
        for &var in vars {
            if self.needs_cache(var) {
                let entry = self.cache_entries().0;
                let cache = b.mutable("instances", entry);
                self.identity.variables.insert(var, Cell::Local(cache));
                caches.push((cache, b.zero(entry)));
            }
        }
        caches.into_iter().fold(scope(self), |inner, (cache, empty)| b.let_(cache, empty, inner))
    }

    /// `code`, which makes the instance of `var` at `type_args`, or else the one that was made before.
    pub(super) fn shared_instance(&mut self, var: VarId, type_args: &[Ty], code: Expr) -> Expr {
        let b = self.b;
        let types = &self.program.types;
        let Some(&cache) = self.identity.variables.get(&var) else { return code };
        // The ILX type of a polymorphic variant does not tell its instances apart, so the value is
        // paired with an empty array of each type argument.
        let scheme = &self.program.variables[var].scheme;
        let mentioned = types.variables(&[scheme.body]);
        let mut parts = vec![code];
        for (param, arg) in scheme.params.iter().zip(self.type_arguments(var, type_args)) {
            if mentioned.contains(param) {
                parts.push(b.zero(b.array_type(arg)));
            }
        }
        b.field(self.cached(cache, b.tuple(&parts)), 0)
    }

    /// `code`, which builds `source`. If that is a constant, it is the same as every equal one.
    pub(super) fn shared_constant(&mut self, source: &'p typed::Expr, code: Expr) -> Expr {
        let Some(ty) = self.b.type_of(code).filter(|_| !self.identity.compared.is_empty()) else {
            return code;
        };
        let mut text = String::new();
        let is_constant = match &source.kind {
            ExprKind::Primitive(primitive) => {
                text += &primitive.name;
                self.is_compared_function(ty)
            }
            _ => self.has_identity(ty) && !source.children().is_empty() && spell(source, &mut text),
        };
        if !is_constant {
            return code;
        }
        let cache =
            self.identity.constants.get(&text).copied().unwrap_or_else(|| self.static_cache());
        self.identity.constants.insert(text, cache);
        self.cached(cache, code)
    }

    pub(super) fn has_identity(&self, ty: Type) -> bool {
        matches!(self.b.kind(ty), TypeKind::Named(id, _)
            if self.types.layouts.get(&id).is_some_and(|layout| layout.has_identity))
    }

    /// The value in `cache` that has the type of `code`, which is run if there is none.
    fn cached(&mut self, cache: Cell, code: Expr) -> Expr {
        let b = self.b;
        let Some(ty) = b.type_of(code) else { return code };
        let (entry, find) = self.cache_entries();
        let made = b.bind("instance", code, |made| {
            b.seq(&[cache.store(b, b.construct(entry, &[b.box_(made), cache.load(b)])), made])
        });
        b.bind("found", b.call(find, &[ty], &[cache.load(b)]), |found| {
            b.if_(b.is_null(found), made, b.unbox(ty, found))
        })
    }

    /// A cache is a chain of boxed values, which ends in null.
    fn cache_entries(&mut self) -> (Type, FuncId) {
        let b = self.b;
        *self.identity.entries.get_or_insert_with(|| {
            let id = b.declare_type("instance", &[]);
            let entry = b.named(id, &[]);
            b.define_class(
                id,
                None,
                &[Field::new("value", Type::OBJECT), Field::new("next", entry)],
            );
            let wanted = b.type_var("T");
            let first = b.var("entry", entry);
            let find = b.declare("instance.find", &[wanted], &[first], Type::OBJECT);
            let value = b.field(first.get(), 0);
            let later = b.call(find, &[wanted], &[b.field(first.get(), 1)]);
            let found = b.if_(b.is_instance(wanted, value), value, later);
            b.define(find, b.if_(b.is_null(first.get()), b.zero(Type::OBJECT), found));
            (entry, find)
        })
    }
}

/// Says whether `value` is built from literals alone. If so, appends a text that no other constant
/// of its type has.
fn spell(value: &typed::Expr, text: &mut String) -> bool {
    value.descendants().all(|part| {
        let written = match &part.kind {
            ExprKind::Constant(constant) => write!(text, "{constant:?};"),
            ExprKind::Construct(typed::Tag::Variant { index, .. }, _) => write!(text, "{index};"),
            ExprKind::List(items, tail) => write!(text, "{} {};", items.len(), tail.is_some()),
            ExprKind::Product(_) => Ok(()),
            _ => return false,
        };
        written.is_ok()
    })
}
