//! Makes and examines [packed unions](crate::world::Form::PackedUnion).
//!
//! Each test is a branch of its own. The simplifier learns from those, and jump threading skips
//! them, so a value is not tested twice and one that was just made is not tested at all.

use ilx::{BinaryOp, CompareOp, Scalar, UnaryOp};

use super::Builder;
use crate::ssa::*;
use crate::world::{PackedCase, Payload};

/// A packed union's cases, and the two slots of one of its values.
#[derive(Clone, Copy)]
pub(super) struct Packed<'a> {
    cases: &'a [PackedCase],
    reference: Value,
    bits: Value,
}

impl<'a> Packed<'a> {
    pub fn new(cases: &'a [PackedCase], slots: &[Value]) -> Packed<'a> {
        Packed { cases, reference: slots[0], bits: slots[1] }
    }

    fn can_be_null(self) -> bool {
        self.cases.iter().all(|case| !case.fields.is_empty())
    }
}

impl Builder<'_> {
    /// The value of case number `case` whose fields have these `slots`.
    pub(super) fn pack(&mut self, payload: Payload, case: u32, slots: &[Value]) -> Values {
        let number = self.func.literal(i64::from(case));
        let packed = match payload {
            Payload::Reference => [slots[0], number],
            Payload::Boxed(shape) => [self.allocate(shape, slots), number],
            Payload::Bits { marker, scalar: None } => {
                [self.allocate(marker, &[]), self.func.literal(Payload::NO_BITS)]
            }
            Payload::Bits { marker, scalar: Some(scalar) } => {
                [self.allocate(marker, &[]), self.scalar_to_bits(scalar, slots[0])]
            }
        };
        packed[..].into()
    }

    /// A field of a union that is known to be of `case`.
    pub(super) fn packed_field(&mut self, union: Packed, case: u32, field: u32) -> Values {
        let PackedCase { fields, payload } = &union.cases[case as usize];
        let slot = match *payload {
            Payload::Boxed(shape) => return self.load_field(shape, union.reference, field),
            Payload::Bits { scalar: None, .. } => return Values::new(),
            Payload::Bits { scalar: Some(scalar), .. } => self.scalar_from_bits(scalar, union.bits),
            Payload::Reference => union.reference,
        };
        [slot][self.slot_range(fields, field)].into()
    }

    fn scalar_to_bits(&mut self, scalar: Scalar, value: Value) -> Value {
        if scalar.size() == 8 {
            return self.op(Op::Bitcast, &[value], Ty::I64);
        }
        let unsigned = match scalar {
            Scalar::Bool => value,
            _ => self.op(Op::Bitcast, &[value], unsigned(scalar)),
        };
        let extended = self.op(Op::Convert, &[unsigned], Ty::I64);
        self.op(Op::Unary(UnaryOp::Not), &[extended], Ty::I64)
    }

    fn scalar_from_bits(&mut self, scalar: Scalar, bits: Value) -> Value {
        if scalar == Scalar::Bool {
            let is_false = self.is_literal(bits, Payload::NO_BITS);
            return self.not(is_false);
        }
        let unsigned = if scalar.size() == 8 {
            bits
        } else {
            let extended = self.op(Op::Unary(UnaryOp::Not), &[bits], Ty::I64);
            self.op(Op::Convert, &[extended], unsigned(scalar))
        };
        self.op(Op::Bitcast, &[unsigned], Ty::Scalar(scalar))
    }

    /// Whether the reference is the marker of `case`, if that case has one.
    fn has_marker(&mut self, union: Packed, case: &PackedCase) -> Option<Value> {
        let Payload::Bits { marker, .. } = case.payload else { return None };
        let marker = self.allocate(marker, &[]);
        Some(self.op(Op::Compare(CompareOp::Eq), &[union.reference, marker], Ty::BOOL))
    }

    /// Makes in turn the tests that tell whether `union` is of `case`, and gives each to `require`
    /// with the outcome that it must have.
    fn test_case(&mut self, union: Packed, case: u32, require: impl Fn(&mut Self, Value, bool)) {
        if let Some(test) = self.has_marker(union, &union.cases[case as usize]) {
            return require(self, test, true);
        }
        let test = self.is_literal(union.bits, i64::from(case));
        require(self, test, true);
        // Only a scalar of 64 bits can look like the number of a case.
        for wide in union.cases.iter().filter(|case| case.payload.is_wide()) {
            let test = self.has_marker(union, wide).expect("a scalar has a marker");
            require(self, test, false);
        }
    }

    /// Goes to `other` unless `test` has this outcome, and else goes on in a new block.
    fn leave_unless(&mut self, test: Value, outcome: bool, other: Block) {
        let next = self.func.add_block();
        let blocks = if outcome { [next, other] } else { [other, next] };
        self.exit(Exit::Branch(test, blocks.map(Target::to)));
        self.block = next;
    }

    fn check_is_not_null(&mut self, union: Packed) {
        if union.can_be_null() {
            let tests = [
                self.is(union.reference, Const::Null),
                self.is_literal(union.bits, Payload::NO_BITS),
            ];
            let is_null = self.op(Op::Binary(BinaryOp::And), &tests, Ty::BOOL);
            self.trap_if(is_null, true, Trap::NullReference);
        }
    }

    pub(super) fn is_packed_case(&mut self, union: Packed, case: u32) -> Value {
        let other = self.func.add_block();
        self.test_case(union, case, |this, test, outcome| this.leave_unless(test, outcome, other));
        self.merge(&[self.block, other], &[Ty::BOOL], |this, arm| {
            if arm == 1 {
                this.check_is_not_null(union);
            }
            [this.func.literal(arm == 0)][..].into()
        })[0]
    }

    /// Traps unless `union` is of `case`.
    pub(super) fn check_packed_case(&mut self, union: Packed, case: u32) {
        self.check_is_not_null(union);
        self.test_case(union, case, |this, test, outcome| {
            this.trap_if(test, !outcome, Trap::InvalidCast)
        });
    }

    /// Ends the block by going to `blocks[case]`. The null union goes to `if_null`, or else traps.
    pub(super) fn switch_on_packed(
        &mut self,
        union: Packed,
        blocks: &[Block],
        if_null: Option<Block>,
    ) {
        let arms = || union.cases.iter().zip(blocks.iter().copied());
        for (case, block) in arms().filter(|(case, _)| case.payload.is_wide()) {
            let test = self.has_marker(union, case).expect("a scalar has a marker");
            self.leave_unless(test, false, block);
        }

        // What is left has the number of its case for bits, or else negative bits and a marker.
        let marked = self.func.add_block();
        let numbered =
            arms().map(|(case, block)| if case.payload.is_marked() { marked } else { block });
        self.exit(Exit::Switch(union.bits, numbered.chain([marked]).map(Target::to).collect()));

        self.block = marked;
        if let Some(if_null) = if_null.filter(|_| union.can_be_null()) {
            let is_null = self.is(union.reference, Const::Null);
            self.leave_unless(is_null, false, if_null);
        } else if union.can_be_null() {
            self.check_not_null(union.reference);
        }
        let impossible = self.func.add_block();
        let is_narrow = |case: &PackedCase| case.payload.is_marked() && !case.payload.is_wide();
        let narrow = arms().map(|(case, block)| if is_narrow(case) { block } else { impossible });
        let tag = self.op(Op::Tag, &[union.reference], Ty::TAG);
        self.exit(Exit::Switch(tag, narrow.chain([impossible]).map(Target::to).collect()));
    }

    /// The number of the case of `union`, or for the null union the number of cases.
    pub(super) fn packed_case_number(&mut self, union: Packed) -> Value {
        let count = union.cases.len();
        let blocks: Vec<Block> = (0..=count).map(|_| self.func.add_block()).collect();
        self.switch_on_packed(union, &blocks[..count], Some(blocks[count]));
        self.merge(&blocks, &[Ty::TAG], |this, case| [this.func.literal(case as u32)][..].into())[0]
    }
}

/// The unsigned type that is as wide as `scalar`, which has fewer than 64 bits.
fn unsigned(scalar: Scalar) -> Ty {
    Ty::Scalar([Scalar::U8, Scalar::U16, Scalar::U32][scalar.size().ilog2() as usize])
}
