//! Ranges of arrays and strings: copying them, filling them, and making new ones of them.

use ilx::{BinaryOp, Type};

use super::Builder;
use crate::catalog::ShapeKey;
use crate::ssa::*;

impl Builder<'_> {
    /// Traps unless `range`, which is a sequence of type `ty`, a start and a count, is valid.
    fn check_range(&mut self, ty: Type, range: &[Value]) {
        let (start, count) = (range[1], range[2]);
        let length = self.length(ty, range[0]);
        let rest = self.op(Op::Binary(BinaryOp::Sub), &[length, start], Ty::I64);
        for (limit, value) in [(length, start), (rest, count)] {
            let is_past = self.op(Op::Below, &[limit, value], Ty::BOOL);
            self.trap_if(is_past, true, Trap::IndexOutOfRange);
        }
    }

    fn new_copy(&mut self, ty: Type, from: Type, ranges: &[Value]) -> Value {
        let [shape, from] = [ty, from].map(|ty| self.catalog.shape(ShapeKey::Of(ty)));
        self.op(Op::NewCopy { shape, from }, ranges, Ty::Ref)
    }

    /// A new `ty` with the elements of a range of a `from`.
    pub(super) fn slice(&mut self, ty: Type, from: Type, range: &[Value]) -> Value {
        self.check_range(from, range);
        self.new_copy(ty, from, range)
    }

    pub(super) fn concat(&mut self, ty: Type, sequences: &[Value]) -> Value {
        let start = self.func.literal(0i64);
        let ranges: Values =
            sequences.iter().flat_map(|&whole| [whole, start, self.length(ty, whole)]).collect();
        self.new_copy(ty, ty, &ranges)
    }

    /// `args` are an array of type `ty`, an index in it, and a range of a `from`.
    pub(super) fn copy_elements(&mut self, ty: Type, from: Type, args: &[Value]) {
        self.check_range(from, &args[2..]);
        self.check_range(ty, &[args[0], args[1], args[4]]);
        let shape = self.catalog.shape(ShapeKey::Of(ty));
        if !self.catalog.world.shapes[shape].slots.is_empty() {
            self.op(Op::CopyElements(shape), args, Ty::Void);
        }
    }

    /// `args` are a range of an array of type `ty`, and the slots of an element.
    pub(super) fn fill_elements(&mut self, ty: Type, args: &[Value]) {
        self.check_range(ty, args);
        let shape = self.catalog.shape(ShapeKey::Of(ty));
        if !self.catalog.world.shapes[shape].slots.is_empty() {
            self.op(Op::FillElements(shape), args, Ty::Void);
        }
    }
}
