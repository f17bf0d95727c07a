//! Weak references and the identity hash.

use super::tree::{Checked, Node, Tree};
use super::{Builder, Expr};
use crate::{Instr, Label, Type, TypeKind};

/// Weak references. A key is an object, an array, a string, or of a type with
/// [identity](Builder::give_identity).
impl Builder {
    /// `weak<key, value>`. A plain weak reference has the value `unit`.
    pub fn weak_type(&self, key: Type, value: Type) -> Type {
        self.tree.borrow_mut().module.types.intern(TypeKind::Weak(key, value))
    }

    /// Makes a weak reference of type `ty`, which keeps `value` alive as long as `key` is, and `key`
    /// not at all.
    pub fn new_weak(&self, ty: Type, key: Expr, value: Expr) -> Expr {
        self.op(&[key, value], |tree| {
            let parts = tree.weak_parts(ty)?;
            tree.expect_all(&[key, value], &parts, "operand", "newweak")?;
            Ok((Instr::NewWeak(ty), ty))
        })
    }

    /// The key of a weak reference. If that has been cleared, `if_cleared` gives the value.
    pub fn weak_key(&self, weak: Expr, if_cleared: Expr) -> Expr {
        self.weak_part(weak, 0, Instr::LoadKey, if_cleared)
    }

    /// The value of a weak reference. If that has been cleared, `if_cleared` gives the value.
    pub fn weak_value(&self, weak: Expr, if_cleared: Expr) -> Expr {
        self.weak_part(weak, 1, Instr::LoadValue, if_cleared)
    }

    fn weak_part(&self, weak: Expr, part: usize, load: fn(Label) -> Instr, or: Expr) -> Expr {
        self.make(&[weak], |tree| {
            let ty = tree.weak_parts(tree.type_of(weak)?)?[part];
            tree.expect(or, ty, "the value if it is cleared")?;
            Ok((Node::Partial(load(Label::new(0)), [weak][..].into(), or), Some(ty)))
        })
    }

    /// An `i64` that is not negative, and is the same for as long as `value` lives.
    pub fn identity_hash(&self, value: Expr) -> Expr {
        self.op(&[value], |tree| Ok((Instr::IdentityHash(tree.type_of(value)?), Type::I64)))
    }

    /// Keeps `value`, and all that it reaches, alive until here. It gives `unit`.
    pub fn keep_alive(&self, value: Expr) -> Expr {
        self.op(&[value], |_| Ok((Instr::KeepAlive, Type::UNIT)))
    }

    /// Frees all that is dead, clears the weak references to it, and gives `unit`.
    pub fn collect(&self) -> Expr {
        self.op(&[], |_| Ok((Instr::Collect, Type::UNIT)))
    }
}

impl Tree {
    /// The types of the key and the value.
    fn weak_parts(&self, ty: Type) -> Checked<[Type; 2]> {
        match self.module.types[ty] {
            TypeKind::Weak(key, value) => Ok([key, value]),
            _ => Err(self.unexpected("a weak reference", ty)),
        }
    }
}
