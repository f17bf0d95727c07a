//! Weak references and the identity hash.
//!
//! A weak reference is null, or else an ephemeron of the runtime: a key, one reference for a value,
//! and a flag. A value of any other form is boxed. A key that cannot have identity never dies, so
//! then it is an ordinary object of two fields.

use ilx::{DeclKind, Type, TypeKind};

use super::Builder;
use crate::catalog::ShapeKey;
use crate::ssa::*;

impl Builder<'_> {
    pub(super) fn can_have_identity(&self, ty: Type) -> bool {
        self.catalog.module.can_have_identity(&self.catalog.types, ty)
    }

    /// The types of the key and the value.
    fn weak_parts(&self, ty: Type) -> (Type, Type) {
        let TypeKind::Weak(key, value) = self.catalog.types[ty] else {
            unreachable!("it is a weak reference")
        };
        (key, value)
    }

    /// `slots` are those of the key and then of the value.
    pub(super) fn new_weak(&mut self, ty: Type, slots: &[Value]) -> Value {
        let (key, value) = self.weak_parts(ty);
        let shape = self.catalog.shape(ShapeKey::Of(ty));
        if !self.can_have_identity(key) {
            return self.allocate(shape, slots);
        }
        let held = match slots[1..] {
            [] => self.func.constant(Const::Null),
            [only] if self.func.ty(only) == Ty::Ref => only,
            ref several => self.boxed(value, several),
        };
        self.op(Op::NewWeak(shape), &[slots[0], held], Ty::Ref)
    }

    /// The key or the value of `weak`. If that is null or has been cleared, goes to `cleared`.
    pub(super) fn load_weak(
        &mut self,
        ty: Type,
        weak: Value,
        part: WeakPart,
        cleared: Block,
    ) -> Values {
        let (key, value) = self.weak_parts(ty);
        let is_null = self.is(weak, Const::Null);
        self.leave_if(is_null, cleared);
        if !self.can_have_identity(key) {
            let shape = self.catalog.shape(ShapeKey::Of(ty));
            return self.load_field(shape, weak, part as u32);
        }
        // The flag is read second, so a collection in between cannot leave a null that seems valid.
        let held = self.op(Op::LoadWeak(part), &[weak], Ty::Ref);
        let is_alive = self.op(Op::LoadWeak(WeakPart::IsAlive), &[weak], Ty::BOOL);
        let is_cleared = self.not(is_alive);
        self.leave_if(is_cleared, cleared);
        match self.catalog.slots(if part == WeakPart::Key { key } else { value })[..] {
            [] => Values::new(),
            [Ty::Ref] => [held][..].into(),
            _ => {
                let shape = self.catalog.shape(ShapeKey::Box(value));
                self.load_field(shape, held, 0)
            }
        }
    }

    fn leave_if(&mut self, condition: Value, target: Block) {
        let next = self.func.add_block();
        self.exit(Exit::Branch(condition, [target, next].map(Target::to)));
        self.block = next;
    }

    pub(super) fn keep_alive(&mut self, slots: &[Value]) {
        for &slot in slots {
            if self.func.ty(slot) == Ty::Ref {
                self.op(Op::KeepAlive, &[slot], Ty::Void);
            }
        }
    }

    pub(super) fn identity_hash(&mut self, ty: Type, slots: &[Value]) -> Value {
        let zero = self.func.literal(0i64);
        if !self.can_have_identity(ty) {
            return zero;
        }
        let op = Op::Hash(self.bytes_of_short_tag(ty).unwrap_or(0));
        let is_null = self.is(slots[0], Const::Null);
        let arms = self.branch(is_null);
        self.merge(&arms, &[Ty::I64], |this, arm| {
            [if arm == 0 { zero } else { this.op(op, slots, Ty::I64) }][..].into()
        })[0]
    }

    /// If `ty` is a union with identity, how much of its header the tag takes from the hash.
    pub(super) fn bytes_of_short_tag(&self, ty: Type) -> Option<u8> {
        const { assert!(ilx::limits::CASES <= 1 << 16) };
        let declaration = &self.catalog.module[self.catalog.types.as_named(ty)?.0];
        let DeclKind::Union(cases) = &declaration.kind else { return None };
        declaration.has_identity.then_some(if cases.len() <= 1 << 8 { 1 } else { 2 })
    }
}
