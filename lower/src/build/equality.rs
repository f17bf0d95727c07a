//! Comparisons, and `ceq` at every type.

use ilx::{BinaryOp, CompareOp, Scalar, Type};

use super::Builder;
use crate::functions::Origin;
use crate::ssa::*;
use crate::world::Form;

impl Builder<'_> {
    pub(super) fn compare(&mut self, op: CompareOp, ty: Type, a: &[Value], b: &[Value]) -> Value {
        if ty.as_scalar().is_some() {
            return self.op(Op::Compare(op), &[a[0], b[0]], Ty::BOOL);
        }
        let equal = self.equal(ty, a, b);
        if op == CompareOp::Eq { equal } else { self.not(equal) }
    }

    fn equal(&mut self, ty: Type, a: &[Value], b: &[Value]) -> Value {
        match self.catalog.repr(ty).form {
            _ if ty == Type::STR => self.op(Op::StrEqual, &[a[0], b[0]], Ty::BOOL),
            Form::Struct { boxed: None, .. } => crate::deep(|| self.equal_fields(ty, a, b)),
            Form::Struct { boxed: Some(shape), .. }
                if !self.catalog.world.shapes[shape].has_identity =>
            {
                let callee = Callee::Direct(self.functions.request(
                    self.catalog,
                    Origin::Equal(ty),
                    Some(self.id),
                ));
                let next = self.func.add_block();
                self.exit(Exit::Call(Call {
                    callee,
                    args: [a[0], b[0]][..].into(),
                    then: Then::Next(next),
                }));
                self.block = next;
                self.func.add_param(next, Ty::BOOL)
            }
            // Unused slots are zero, so unions with the same bits have the same contents.
            Form::FlatUnion { .. } => self.all(a.len(), |this, slot| {
                let bits = [a[slot], b[slot]].map(|value| this.bits(value));
                this.op(Op::Compare(CompareOp::Eq), &bits, Ty::BOOL)
            }),
            _ => self.all(a.len(), |this, _| {
                this.op(Op::Compare(CompareOp::Eq), &[a[0], b[0]], Ty::BOOL)
            }),
        }
    }

    pub(super) fn equal_fields(&mut self, ty: Type, a: &[Value], b: &[Value]) -> Value {
        let fields = self.catalog.field_types(ty);
        self.all(fields.len(), |this, field| {
            let [a, b] = [a, b].map(|value| this.field(ty, value, field as u32));
            this.equal(fields[field], &a, &b)
        })
    }

    fn all(&mut self, count: usize, mut test: impl FnMut(&mut Self, usize) -> Value) -> Value {
        let tests: Values = (0..count).map(|index| test(self, index)).collect();
        let all =
            tests.into_iter().reduce(|a, b| self.op(Op::Binary(BinaryOp::And), &[a, b], Ty::BOOL));
        all.unwrap_or_else(|| self.func.literal(true))
    }

    fn bits(&mut self, value: Value) -> Value {
        match self.func.ty(value) {
            Ty::Scalar(Scalar::F32) => self.op(Op::Bitcast, &[value], Ty::Scalar(Scalar::U32)),
            Ty::Scalar(Scalar::F64) => self.op(Op::Bitcast, &[value], Ty::Scalar(Scalar::U64)),
            _ => value,
        }
    }
}
