//! Structs and unions, in registers or boxed as their [`Form`] says.

use ilx::Type;

use super::Builder;
use super::packed::Packed;
use crate::catalog::ShapeKey;
use crate::ssa::*;
use crate::world::Form;

impl Builder<'_> {
    pub(super) fn zero(&mut self, ty: Type) -> Values {
        let zero = self.catalog.zero(ty);
        self.constants(&zero)
    }

    /// A struct, or an object of a class.
    pub(super) fn new_object(&mut self, ty: Type, slots: Values) -> Values {
        match self.catalog.repr(ty).form {
            Form::Struct { boxed: Some(shape), .. } | Form::Reference(Some(shape)) => {
                [self.allocate(shape, &slots)][..].into()
            }
            _ => slots,
        }
    }

    /// A field of a struct, or of an object of a class.
    pub(super) fn field(&mut self, ty: Type, value: &[Value], field: u32) -> Values {
        match &self.catalog.repr(ty).form {
            Form::Struct { fields, boxed: None } => value[self.slot_range(fields, field)].into(),
            &Form::Struct { boxed: Some(shape), .. } => self.load_field(shape, value[0], field),
            _ => {
                let shape = self.checked_shape(ty, value[0]);
                self.load_field(shape, value[0], field)
            }
        }
    }

    /// Where one of `fields` lies among the slots of them all.
    pub(super) fn slot_range(&mut self, fields: &[Type], field: u32) -> std::ops::Range<usize> {
        let start = self.catalog.slots_of_all(&fields[..field as usize]).len();
        start..start + self.catalog.slots(fields[field as usize]).len()
    }

    pub(super) fn new_case(&mut self, ty: Type, case: u32, slots: &[Value]) -> Values {
        match &self.catalog.repr(ty).form {
            Form::FlatUnion { cases } => {
                let mut union = self.zero(ty);
                union[0] = self.func.literal(case);
                for (&slot, &value) in cases[case as usize].slots.iter().zip(slots) {
                    union[slot as usize] = value;
                }
                union
            }
            Form::PackedUnion { cases } => self.pack(cases[case as usize].payload, case, slots),
            Form::BoxedUnion { zero, .. } if *zero == Some(case) => self.zero(ty),
            Form::BoxedUnion { cases, .. } => {
                [self.allocate(cases[case as usize].shape, slots)][..].into()
            }
            _ => unreachable!("only a union has cases"),
        }
    }

    /// A field of a union that is known to be of `case`.
    pub(super) fn case_field(
        &mut self,
        ty: Type,
        union: &[Value],
        case: u32,
        field: u32,
    ) -> Values {
        match &self.catalog.repr(ty).form {
            Form::FlatUnion { cases } => {
                let case = &cases[case as usize];
                let slots = &case.slots[self.slot_range(&case.fields, field)];
                slots.iter().map(|&slot| union[slot as usize]).collect()
            }
            Form::PackedUnion { cases } => {
                self.packed_field(Packed::new(cases, union), case, field)
            }
            Form::BoxedUnion { cases, .. } => {
                self.load_field(cases[case as usize].shape, union[0], field)
            }
            _ => unreachable!("only a union has cases"),
        }
    }

    /// Writes a `mut` field of a union that is known to be of `case`.
    pub(super) fn store_case_field(
        &mut self,
        ty: Type,
        union: Value,
        case: u32,
        field: u32,
        value: &[Value],
    ) {
        let shape = self.catalog.shape(ShapeKey::Case(ty, case));
        self.store_field(shape, union, field, value);
    }

    /// Traps if `union` is the null union.
    fn check_has_case(&mut self, ty: Type, union: &[Value]) {
        if self.catalog.repr(ty).can_be_null {
            let null = self.catalog.zero(ty)[0];
            let is_null = self.is(union[0], null);
            self.trap_if(is_null, true, Trap::NullReference);
        }
    }

    pub(super) fn is_case(&mut self, ty: Type, union: &[Value], case: u32) -> Value {
        if let Form::PackedUnion { cases } = &self.catalog.repr(ty).form {
            return self.is_packed_case(Packed::new(cases, union), case);
        }
        self.check_has_case(ty, union);
        match self.catalog.repr(ty).form {
            Form::BoxedUnion { zero, .. } if zero == Some(case) => self.is(union[0], Const::Null),
            Form::BoxedUnion { zero: Some(_), .. } => {
                self.test_unless_null(union[0], false, |this| this.has_tag(ty, union[0], case))
            }
            Form::BoxedUnion { .. } => self.has_tag(ty, union[0], case),
            _ => self.is_literal(union[0], case),
        }
    }

    /// Traps unless `union` is of `case`, which has fields.
    pub(super) fn check_case(&mut self, ty: Type, union: &[Value], case: u32) {
        if let Form::PackedUnion { cases } = &self.catalog.repr(ty).form {
            return self.check_packed_case(Packed::new(cases, union), case);
        }
        let is_case = if let Form::BoxedUnion { zero: Some(_), .. } = self.catalog.repr(ty).form {
            let is_zero = self.is(union[0], Const::Null);
            self.trap_if(is_zero, true, Trap::InvalidCast);
            self.has_tag(ty, union[0], case)
        } else {
            self.is_case(ty, union, case)
        };
        self.trap_if(is_case, false, Trap::InvalidCast);
    }

    /// The tag of a boxed union that is not null. A list needs no load for it.
    fn tag(&mut self, ty: Type, union: Value) -> Value {
        match self.catalog.repr(ty).form {
            Form::BoxedUnion { ref cases, zero: None } if cases.len() == 1 => {
                self.func.literal(0u32)
            }
            Form::BoxedUnion { ref cases, zero: Some(zero) } if cases.len() == 2 => {
                self.func.literal(1 - zero)
            }
            _ => {
                let op = self.bytes_of_short_tag(ty).map_or(Op::Tag, Op::ShortTag);
                self.op(op, &[union], Ty::TAG)
            }
        }
    }

    /// The number of the case of `union`, or for the null union the number of cases.
    pub(super) fn case_number(&mut self, ty: Type, union: &[Value]) -> Value {
        if let Form::PackedUnion { cases } = &self.catalog.repr(ty).form {
            return self.packed_case_number(Packed::new(cases, union));
        }
        let Form::BoxedUnion { ref cases, zero } = self.catalog.repr(ty).form else {
            return union[0];
        };
        let if_null = self.func.literal(zero.unwrap_or(cases.len() as u32));
        let is_null = self.is(union[0], Const::Null);
        let arms = self.branch(is_null);
        self.merge(&arms, &[Ty::TAG], |this, arm| {
            [if arm == 0 { if_null } else { this.tag(ty, union[0]) }][..].into()
        })[0]
    }

    fn has_tag(&mut self, ty: Type, union: Value, case: u32) -> Value {
        let tag = self.tag(ty, union);
        self.is_literal(tag, case)
    }

    /// Ends the block by going to `blocks[case]`. The null union goes to `if_null`, or else traps.
    pub(super) fn switch_on_case(
        &mut self,
        ty: Type,
        union: &[Value],
        blocks: &[Block],
        if_null: Option<Block>,
    ) {
        if let Form::PackedUnion { cases } = &self.catalog.repr(ty).form {
            return self.switch_on_packed(Packed::new(cases, union), blocks, if_null);
        }
        if if_null.is_none() {
            self.check_has_case(ty, union);
        }
        let impossible = self.func.add_block();
        let mut blocks: Vec<Block> = blocks.iter().copied().chain([impossible]).collect();
        let tag = if let Form::BoxedUnion { zero, .. } = self.catalog.repr(ty).form {
            let zero = zero.map(|zero| std::mem::replace(&mut blocks[zero as usize], impossible));
            if let Some(on_null) = zero.or(if_null) {
                let (is_null, next) = (self.is(union[0], Const::Null), self.func.add_block());
                self.exit(Exit::Branch(is_null, [on_null, next].map(Target::to)));
                self.block = next;
            }
            self.tag(ty, union[0])
        } else {
            *blocks.last_mut().expect("there is a default") = if_null.unwrap_or(impossible);
            union[0]
        };
        self.exit(Exit::Switch(tag, blocks.into_iter().map(Target::to).collect()));
    }
}
