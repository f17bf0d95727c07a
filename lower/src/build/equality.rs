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
        let is_flat =
            self.catalog.flat.of(&self.catalog.module, &mut self.catalog.types, ty).is_some();
        let repr = self.catalog.repr(ty);
        match repr.form {
            // A buffer gives back a copy, with new objects for any parts that are boxed.
            Form::FlatUnion { .. } | Form::PackedUnion { .. } | Form::BoxedUnion { .. }
                if is_flat && repr.slots.contains(&Ty::Ref) =>
            {
                self.same_bits(ty, a, b)
            }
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
                self.exit(Exit::Call(Call::new(callee, [a[0], b[0]][..].into(), Then::Next(next))));
                self.block = next;
                self.func.add_param(next, Ty::BOOL)
            }
            // Unused slots are zero, so unions with the same bits have the same contents.
            Form::FlatUnion { .. } | Form::PackedUnion { .. } => self.same_slots(a, b),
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

    /// Whether two values of a type that a buffer can hold have the same contents, bit for bit.
    fn same_bits(&mut self, ty: Type, a: &[Value], b: &[Value]) -> Value {
        let repr = self.catalog.repr(ty);
        if !repr.slots.contains(&Ty::Ref) {
            return self.same_slots(a, b);
        }
        if let Form::Struct { fields, .. } = &repr.form {
            return self.all(fields.len(), |this, field| {
                let [a, b] = [a, b].map(|value| this.field(ty, value, field as u32));
                this.same_bits(fields[field], &a, &b)
            });
        }
        let cases = [a, b].map(|union| self.case_number(ty, union));
        let is_same_case = self.op(Op::Compare(CompareOp::Eq), &cases, Ty::BOOL);
        let [same_case, other_case] = self.branch(is_same_case);
        self.block = same_case;
        // The last is for the null union.
        let count = repr.case_count();
        let mut arms: Vec<Block> = (0..=count).map(|_| self.func.add_block()).collect();
        self.exit(Exit::Switch(cases[0], arms.iter().copied().map(Target::to).collect()));
        arms.push(other_case);
        self.merge(&arms, &[Ty::BOOL], |this, case| {
            if case >= count {
                return [this.func.literal(case == count)][..].into();
            }
            let fields = repr.case_fields(case as u32);
            let is_same = this.all(fields.len(), |this, field| {
                let [a, b] =
                    [a, b].map(|union| this.case_field(ty, union, case as u32, field as u32));
                this.same_bits(fields[field], &a, &b)
            });
            [is_same][..].into()
        })[0]
    }

    fn same_slots(&mut self, a: &[Value], b: &[Value]) -> Value {
        self.all(a.len(), |this, slot| {
            let bits = [a[slot], b[slot]].map(|value| this.bits(value));
            this.op(Op::Compare(CompareOp::Eq), &bits, Ty::BOOL)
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
