//! Weak references and the identity hash.
//!
//! A weak reference is a node whose parts are its key and its value. It counts as a reference to
//! both, and is emptied by the [collector of cycles](super::cycles) once nothing else keeps its key.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::control::Machine;
use super::heap::{Kind, Val};
use crate::host::TrapKind;
use crate::{Label, Type, TypeKind};

impl Machine<'_> {
    pub fn new_weak(&mut self, ty: Type) -> Result<(), TrapKind> {
        let TypeKind::Weak(key, _) = self.module.types[ty] else {
            unreachable!("expected a weak reference")
        };
        let can_be_cleared = self.can_have_identity(key);
        let weak = self.construct(Kind::Weak { can_be_cleared }, 2)?;
        self.state.heap.list_as_knot(weak.node()?);
        self.push(weak);
        Ok(())
    }

    /// `ldkey` for part 0, and `ldvalue` for part 1.
    pub fn load_weak(&mut self, part: usize, cleared: Label) {
        match self.pop().node().ok().and_then(|weak| weak.parts.borrow().get(part).cloned()) {
            Some(found) => self.push(found),
            None => self.jump(cleared),
        }
    }

    pub fn identity_hash(&mut self, ty: Type) {
        let hash = match self.pop() {
            _ if !self.can_have_identity(ty) => 0,
            // Constants with equal bytes are one string.
            Val::Str(text) if text.is_literal => FxBuildHasher.hash_one(&text.bytes) as u32,
            Val::Str(text) => self.state.heap.hash(&text.hash),
            Val::Node(node) => self.state.heap.hash(&node.hash),
            _ => 0,
        };
        self.push(i64::from(hash));
    }

    fn can_have_identity(&mut self, written: Type) -> bool {
        let ty = self.resolve(written);
        self.module.can_have_identity(&self.state.types.table, ty)
    }
}
