//! Uses the bounds that masks, shifts and remainders put on an `i64`. A number that is not negative
//! divides without a correction for its sign, and a small one passes tests of its range.

use ilx::{BinaryOp, CompareOp, Scalar};

use super::Simplifier;
use crate::ssa::*;

/// How many instructions back a bound is looked for.
const DEPTH: u32 = 5;

impl Simplifier<'_, '_> {
    /// `a / divisor` or `a % divisor`, unsigned if that is the same.
    pub(super) fn divide_natural(&mut self, op: BinaryOp, a: Value, divisor: i64) -> Option<Value> {
        // A device's compiler does this itself, and a vector cannot.
        if divisor < 2 || self.optimiser.is_kernel() {
            return None;
        }
        self.greatest(a, DEPTH)?;
        if divisor.count_ones() == 1 {
            return Some(match op {
                BinaryOp::Div => {
                    self.with_literal(BinaryOp::Shr, a, i64::from(divisor.ilog2()).into())
                }
                _ => self.with_literal(BinaryOp::And, a, (divisor - 1).into()),
            });
        }
        let natural = self.fold(Op::Convert, &[a], Ty::Scalar(Scalar::U64));
        let result = self.with_literal(op, natural, (divisor as u64).into());
        Some(self.fold(Op::Convert, &[result], Ty::I64))
    }

    /// The answer to `a < b`, signed or not, if one is a constant beyond the other's range.
    pub(super) fn order_by_range(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let number = |value| self.out.as_literal(value).map(|literal| literal.bits() as i64);
        let is_signed = op == Op::Compare(CompareOp::Lt);
        let holds = match (number(a), number(b)) {
            (_, Some(limit)) if self.greatest(a, DEPTH)? < limit => true,
            (_, Some(..=0)) if is_signed => false,
            (Some(least), None) if self.greatest(b, DEPTH)? <= least => false,
            (Some(..0), None) if is_signed => true,
            _ => return None,
        };
        Some(self.out.literal(holds))
    }

    /// The greatest that `value` can be, if it is a 64-bit integer whose top bit is clear.
    fn greatest(&self, value: Value, depth: u32) -> Option<i64> {
        use BinaryOp::*;
        let Ty::Scalar(scalar @ (Scalar::I64 | Scalar::U64)) = self.out.ty(value) else {
            return None;
        };
        let of = |operand| self.greatest(operand, depth.checked_sub(1)?);
        let positive = |operand| self.out.as_literal(operand).and(of(operand)).filter(|&it| it > 0);
        match self.definition(value) {
            (Op::Const(Const::Scalar(literal)), _) => i64::try_from(literal.bits()).ok(),
            (Op::Length, _) => Some(i64::MAX),
            (Op::Convert, &[a]) => match self.out.ty(a) {
                Ty::Scalar(from @ (Scalar::Bool | Scalar::U8 | Scalar::U16 | Scalar::U32)) => {
                    Some((1 << (8 * from.size())) - 1)
                }
                _ => of(a),
            },
            (Op::Binary(And), &[a, b]) => of(b).or_else(|| of(a)),
            (Op::Binary(Add), &[a, b]) => of(b)?.checked_add(of(a)?),
            (Op::Binary(Mul), &[a, b]) => of(b)?.checked_mul(of(a)?),
            (Op::Binary(Div), &[a, b]) => Some(of(a)? / positive(b)?),
            (Op::Binary(Rem), &[a, b]) => Some(of(a)?.min(positive(b)? - 1)),
            (Op::Binary(Shr), &[a, b]) => {
                let count = positive(b).filter(|&count| count < 64)?;
                let any = (scalar == Scalar::U64).then_some((u64::MAX >> count) as i64);
                of(a).map(|most| most >> count).or(any)
            }
            _ => None,
        }
    }
}

#[test]
fn a_masked_number_divides_by_a_shift() {
    let text = "
        fn f(a: i64): i64 {
          ldarg a; ldc i64 255; and; dup; ldc i64 0; clt; brtrue negative
          ldc i64 8; div; ldc i64 3; rem; ret
        negative: ret
        }";
    insta::assert_snapshot!(crate::passes::testing::before_and_after(text, &[], &["simplify"]), @"
    f -> (i64) {
    b0(v0: i64):
      jump b1()
    b1():
      v2 = and(v0, 255)
      v4 = clt(v2, 0)
      branch v4, b2(), b3()
    b2():
      return(v2)
    b3():
      v6 = ceq(8, 0)
      trap DivideByZero if(v6)
      v8 = div(v2, 8)
      v10 = ceq(3, 0)
      trap DivideByZero if(v10)
      v12 = rem(v8, 3)
      return(v12)
    }

    becomes

    f -> (i64) {
    b0(v0: i64):
      v2 = and(v0, 255)
      v4 = shr(v2, 3)
      v5 = conv u64(v4)
      v7 = rem(v5, 3)
      v8 = conv i64(v7)
      return(v8)
    }
    ");
}
