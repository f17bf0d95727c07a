//! `Obj.magic` from one declared type to another, by which a program keeps a value where its types
//! do not allow, such as a header in the first element of an array of children.
//!
//! A variant of one constructor that is the target of such a cast gets a second, which holds the
//! *disguised* value as `Obj.repr` gives it. Only the reverse cast gives that back, and a pattern traps on it.

use ilx::expr::Expr;
use ilx::{Type, TypeKind};
use rustc_hash::FxHashSet;

use super::Translator;
use super::types::stands_for;
use crate::typed::{Definition, Expr as Typed, ExprKind, Program};
use crate::types::{DeclId, Node, Shape, Ty, Types};

/// The name of the added case, which no constructor can have.
pub const DISGUISE: &str = "disguise";

/// The types that need the second constructor.
pub fn disguises(program: &Program) -> FxHashSet<DeclId> {
    let types = &program.types;
    let definitions = program.groups.iter().flatten().chain(&program.definitions);
    let parts = definitions.flat_map(Definition::values).flat_map(Typed::descendants);
    let target = |part: &Typed| {
        let (ExprKind::Primitive(primitive), &Node::Arrow(_, from, to)) =
            (&part.kind, types.node(part.ty))
        else {
            return None;
        };
        (&*primitive.name == "%magic").then_some(())?;
        let [from, to] = [declaration(types, from)?, declaration(types, to)?];
        let has_one_case =
            matches!(&types.decls[to].shape, Shape::Variant(cases) if cases.len() == 1);
        (from != to && has_one_case && types.decls[to].params.is_empty()).then_some(to)
    };
    parts.filter_map(target).collect()
}

/// The variant or record type that `ty` stands for.
fn declaration(types: &Types, mut ty: Ty) -> Option<DeclId> {
    loop {
        let Node::Named(id, _) = *types.node(ty) else { return None };
        match stands_for(&types.decls[id]) {
            Some(inner) => ty = inner,
            None => return (!types.decls[id].parts().is_empty()).then_some(id),
        }
    }
}

impl Translator<'_> {
    /// `Obj.obj` at a type that has the second constructor.
    pub(super) fn put_on_disguise(&self, ty: Type, boxed: Expr) -> Expr {
        let b = self.b;
        b.if_(b.is_instance(ty, boxed), b.unbox(ty, boxed), b.variant(ty, 1, &[boxed]))
    }

    /// `Obj.repr` at such a type.
    pub(super) fn take_off_disguise(&self, value: Expr) -> Expr {
        let b = self.b;
        b.if_(b.is_case(value, 1), b.case_field(value, 1, 0), b.box_(value))
    }

    /// Whether `ty` has the second constructor, and so is a union.
    pub(super) fn can_disguise(&self, ty: Type) -> bool {
        matches!(self.b.kind(ty), TypeKind::Named(id, _) if self.types.disguising.contains(&id))
    }
}
