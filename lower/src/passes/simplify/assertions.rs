//! Asserts the facts that the simplifier relies on, when the program is compiled to be rechecked.
//!
//! There are two kinds: that a value is a constant here, and that it has a shape. Every test that
//! the simplifier removes, it decides from those and by algebra.

use super::Simplifier;
use crate::pass::Pass;
use crate::ssa::*;

impl Simplifier<'_> {
    pub(super) fn assert(&mut self, claim: Claim, pass: Pass, args: &[Value]) {
        if self.recheck && !self.is_evident(claim, args) {
            self.emit_once(Op::Assert(claim, pass), args, Ty::Void);
        }
    }

    /// Asserts what is known of the shape of each of `values`, which are about to be used.
    pub(super) fn assert_shapes(&mut self, values: &[Value]) {
        if !self.recheck {
            return;
        }
        for &value in values {
            if let Some(shape) = self.shape_of(value) {
                self.assert(Claim::Shape(shape), Pass::Simplify, &[value]);
            }
        }
    }

    /// Whether a claim can be read off the definitions of its operands. Asserting it would keep
    /// alive an object that is never allocated otherwise. The slots of a new object were asserted
    /// as its operands.
    fn is_evident(&self, claim: Claim, args: &[Value]) -> bool {
        let catalog = self.context.catalog();
        let Claim::Shape(claimed) = claim else { return args[0] == args[1] };
        let actual = match self.definition(args[0]).0 {
            Op::New(shape) => shape,
            Op::Const(Const::Object(object)) => catalog.world.objects[object].shape,
            _ => return false,
        };
        catalog.unrefined(actual) == catalog.unrefined(claimed)
    }
}
