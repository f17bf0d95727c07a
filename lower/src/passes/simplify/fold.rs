//! Constant folding and algebra on scalars.
//!
//! Each comparison gets one spelling (`ceq`, `clt`, or `cle` for floats, under at most one `not`),
//! so that a test and its opposite share what is known of them. Floats are never reordered.

use ilx::interpret::scalar;
use ilx::{BinaryOp, CheckedOp, CompareOp, Literal, Scalar, UnaryOp};

use super::Simplifier;
use crate::budgets::simplify::CASE_DEPTH;
use crate::ssa::*;

impl Simplifier<'_> {
    /// The value of an operation that depends on its operands alone.
    pub(super) fn fold(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        let literals: Option<smallvec::SmallVec<[Literal; 3]>> =
            args.iter().map(|&arg| self.out.as_literal(arg)).collect();
        if let Some(literal) = literals.and_then(|literals| evaluate(op, &literals, ty)) {
            return self.out.literal(literal);
        }
        let simpler = match (op, args, ty) {
            (Op::Unary(UnaryOp::Not), &[a], _) => match self.definition(a) {
                (Op::Unary(UnaryOp::Not), &[inner]) => Some(self.known(inner)),
                _ => None,
            },
            (Op::Binary(op), &[a, b], Ty::Scalar(scalar)) => self.binary(op, a, b, scalar),
            (Op::Overflows(op), &[a, b], _) => self.overflows(op, a, b),
            (Op::Compare(op), &[a, b], _) => self.compare(op, a, b),
            (Op::Convert | Op::Bitcast, &[a], Ty::Scalar(to)) => self.convert(op, a, to),
            (Op::Select, &[condition, a, b], _) => match self.out.as_literal(condition) {
                Some(literal) => Some(if literal.bits() != 0 { a } else { b }),
                None => (a == b).then_some(a),
            },
            _ => None,
        };
        simpler.unwrap_or_else(|| self.emit_once(op, args, ty))
    }

    fn not(&mut self, a: Value) -> Value {
        self.fold(Op::Unary(UnaryOp::Not), &[a], Ty::BOOL)
    }

    fn test(&mut self, op: CompareOp, a: Value, b: Value) -> Value {
        self.fold(Op::Compare(op), &[a, b], Ty::BOOL)
    }

    fn with_literal(&mut self, op: BinaryOp, a: Value, literal: Literal) -> Value {
        let b = self.out.literal(literal);
        self.fold(Op::Binary(op), &[a, b], Ty::Scalar(literal.scalar()))
    }

    /// `value` as an operand, and the constant that `op` combines it with.
    fn split(&self, op: BinaryOp, value: Value) -> Option<(Value, Literal)> {
        match self.definition(value) {
            (Op::Binary(found), &[a, b]) if found == op => Some((a, self.out.as_literal(b)?)),
            _ => None,
        }
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value, scalar: Scalar) -> Option<Value> {
        use BinaryOp::*;
        let is_associative = matches!(op, Add | Mul | And | Or | Xor);
        if scalar.is_float() {
            // Dividing by a power of two gives exactly what multiplying by its inverse does.
            let divisor = f64::from_bits(self.out.as_literal(b)?.bits());
            let is_exact =
                divisor.to_bits() << 12 == 0 && divisor.is_normal() && divisor.recip().is_normal();
            return (op == Div && scalar == Scalar::F64 && is_exact)
                .then(|| self.with_literal(Mul, a, divisor.recip().into()));
        }
        if is_associative && self.out.as_literal(a).is_some() {
            return Some(self.fold(Op::Binary(op), &[b, a], Ty::Scalar(scalar)));
        }
        let number = |bits| Literal::from_bits(scalar, bits);
        let Some(literal) = self.out.as_literal(b) else {
            return match op {
                Mul => {
                    self.scaled_product(a, b, scalar).or_else(|| self.scaled_product(b, a, scalar))
                }
                Sub | Xor if a == b => Some(self.out.literal(number(0))),
                And | Or | Min | Max if a == b => Some(a),
                _ => None,
            };
        };
        let (is_zero, is_one, is_ones) =
            (literal == number(0), literal == number(1), literal == number(!0));
        match op {
            Add | Sub | Or | Xor | Shl | Shr | Rotl | Rotr if is_zero => Some(a),
            Mul | MulHigh | And if is_zero => Some(b),
            Mul | Div if is_one => Some(a),
            Shl => self.cleared_low_bits(a, literal),
            And if is_ones => Some(a),
            Or if is_ones => Some(b),
            Sub if scalar.is_signed() => {
                Some(self.with_literal(Add, a, number(literal.bits().wrapping_neg())))
            }
            _ if is_associative => {
                let (inner, other) = self.split(op, a)?;
                Some(self.with_literal(op, inner, scalar::binary(op, other, literal)?))
            }
            _ => None,
        }
    }

    /// The test is spelt as [`Self::binary`] spells the arithmetic, so that the two keep the same
    /// operands and a back end can make one instruction of them.
    fn overflows(&mut self, op: CheckedOp, a: Value, b: Value) -> Option<Value> {
        if op != CheckedOp::Sub && self.out.as_literal(a).is_some() {
            return Some(self.fold(Op::Overflows(op), &[b, a], Ty::BOOL));
        }
        let literal = self.out.as_literal(b)?;
        match (op, literal.bits()) {
            (_, 0) | (CheckedOp::Mul, 1) => Some(self.out.literal(false)),
            // No unsigned number but zero has a negation that fits, and the least signed has none.
            (CheckedOp::Sub, _) => {
                let zero = Literal::from_bits(literal.scalar(), 0);
                let negated = self.out.literal(scalar::checked(op, zero, literal)?);
                Some(self.fold(Op::Overflows(CheckedOp::Add), &[a, negated], Ty::BOOL))
            }
            _ => None,
        }
    }

    /// `(x >> count) << count` is `x` without its low bits.
    fn cleared_low_bits(&mut self, shifted: Value, count: Literal) -> Option<Value> {
        let (x, _) = self.split(BinaryOp::Shr, shifted).filter(|&(_, other)| other == count)?;
        let mask = scalar::binary(BinaryOp::Shl, Literal::from_bits(count.scalar(), !0), count)?;
        Some(self.with_literal(BinaryOp::And, x, mask))
    }

    /// `(x >> count) * (y << count)` is `x` without its low bits, times `y`. Such a product comes of
    /// integers that are held scaled, and the mask does not wait for `y` as its shift would.
    fn scaled_product(&mut self, a: Value, b: Value, scalar: Scalar) -> Option<Value> {
        let (y, count) = self.split(BinaryOp::Shl, b)?;
        let x = self.cleared_low_bits(a, count)?;
        Some(self.fold(Op::Binary(BinaryOp::Mul), &[x, y], Ty::Scalar(scalar)))
    }

    fn convert(&mut self, op: Op, a: Value, to: Scalar) -> Option<Value> {
        let Ty::Scalar(from) = self.out.ty(a) else { return None };
        match self.definition(a) {
            _ if from == to => Some(a),
            (Op::Bitcast, &[inner]) if op == Op::Bitcast => {
                Some(self.fold(op, &[inner], Ty::Scalar(to)))
            }
            _ if from.is_float() || to.is_float() => None,
            _ if op == Op::Bitcast => Some(self.fold(Op::Convert, &[a], Ty::Scalar(to))),
            // Only the low bits of the first conversion survive the second.
            (Op::Convert, &[inner]) if to.size() <= from.size() && !self.is_float(inner) => {
                Some(self.fold(Op::Convert, &[inner], Ty::Scalar(to)))
            }
            _ => None,
        }
    }

    pub(super) fn is_float(&self, value: Value) -> bool {
        matches!(self.out.ty(value), Ty::Scalar(scalar) if scalar.is_float())
    }

    fn compare(&mut self, op: CompareOp, a: Value, b: Value) -> Option<Value> {
        use CompareOp::*;
        let is_float = self.is_float(a);
        let negated = match op {
            Gt => return Some(self.test(Lt, b, a)),
            Ge => return Some(self.test(Le, b, a)),
            Eq if self.out.as_const(a).is_some() && self.out.as_const(b).is_none() => {
                return Some(self.test(Eq, b, a));
            }
            Ne => self.test(Eq, a, b),
            _ if is_float => return None,
            Le => self.test(Lt, b, a),
            _ if a == b => return Some(self.out.literal(op == Eq)),
            _ if self.out.ty(a) == Ty::Ref => {
                return self.are_distinct(a, b).then(|| self.out.literal(false));
            }
            _ => return self.compare_integers(op, a, b),
        };
        Some(self.not(negated))
    }

    fn are_distinct(&self, a: Value, b: Value) -> bool {
        let is_made = |value: Value| matches!(self.out.values[value].op, Op::New(_) | Op::Const(_));
        is_made(a) && is_made(b)
            || self.out.as_const(b) == Some(Const::Null) && self.shape_of(a).is_some()
    }

    /// `op` is `Eq` or `Lt`.
    fn compare_integers(&mut self, op: CompareOp, a: Value, b: Value) -> Option<Value> {
        if let Some(test) = self.compare_by_cases(op, a, b) {
            return Some(test);
        }
        if op == CompareOp::Eq {
            // Whether a power of two divides a number is in its low bits, whatever its sign.
            if let Some((dividend, divisor)) = self.split(BinaryOp::Rem, a)
                && divisor.bits().is_power_of_two()
                && self.out.as_literal(b).is_some_and(|literal| literal.bits() == 0)
            {
                let mask = Literal::from_bits(divisor.scalar(), divisor.bits() - 1);
                let low_bits = self.with_literal(BinaryOp::And, dividend, mask);
                return Some(self.test(op, low_bits, b));
            }
            let ((inner, offset), literal) =
                (self.split(BinaryOp::Add, a)?, self.out.as_literal(b)?);
            let rest = self.out.literal(scalar::binary(BinaryOp::Sub, literal, offset)?);
            return Some(self.test(op, inner, rest));
        }
        // An unsigned comparison of two `i64`s is a front end's own bounds test.
        let mut signed = |value| match self.definition(value) {
            _ if self.out.ty(value) != Ty::Scalar(Scalar::U64) => None,
            (Op::Convert, &[inner]) if self.out.ty(inner) == Ty::I64 => Some(inner),
            (Op::Const(Const::Scalar(literal)), _) => Some(self.out.literal(literal.bits() as i64)),
            _ => None,
        };
        let args = [signed(a)?, signed(b)?];
        Some(self.fold(Op::Below, &args, Ty::BOOL))
    }

    /// Compares a constant with a number that is made of at most two tests, such as the result of a
    /// three-way comparison, by trying each outcome of those tests.
    fn compare_by_cases(&mut self, op: CompareOp, a: Value, b: Value) -> Option<Value> {
        self.out.as_literal(a).or(self.out.as_literal(b))?;
        let mut tests = Values::new();
        let mut outcome = |case: usize| {
            let [a, b] =
                [a, b].map(|value| self.value_in_case(value, case, &mut tests, CASE_DEPTH));
            Some(scalar::compare(op, a?, b?))
        };
        let [neither, first, second, both] = [outcome(0)?, outcome(1)?, outcome(2)?, outcome(3)?];
        let (p, q) = (*tests.first()?, *tests.last()?);
        let are_opposed = matches!(
            (self.definition(p), self.definition(q)),
            ((Op::Compare(CompareOp::Lt), &[a, b]), (Op::Compare(CompareOp::Lt), &[c, d])) if (a, b) == (d, c)
        );
        let differs = match (first != neither, second != neither, both != neither) {
            (false, false, in_both) if !in_both || are_opposed => self.out.literal(false),
            (true, false, in_both) if in_both || are_opposed => p,
            (false, true, in_both) if in_both || are_opposed => q,
            (true, true, _) if are_opposed && !self.is_float(self.definition(p).1[0]) => {
                let operands = self.definition(p).1;
                self.test(CompareOp::Ne, operands[0], operands[1])
            }
            _ => return None,
        };
        Some(if neither { self.not(differs) } else { differs })
    }

    /// The value when each of `tests`, which this adds to, has the outcome that `case` has as a bit.
    fn value_in_case(
        &self,
        value: Value,
        case: usize,
        tests: &mut Values,
        depth: u32,
    ) -> Option<Literal> {
        let ValueData { op, args, ty, .. } = &self.out.values[value];
        match op {
            Op::Const(Const::Scalar(literal)) => Some(*literal),
            _ if *ty == Ty::BOOL => {
                if !tests.contains(&value) {
                    tests.push(value);
                }
                let index =
                    tests.iter().position(|&test| test == value).filter(|&index| index < 2)?;
                Some((case >> index & 1 == 1).into())
            }
            Op::Convert
            | Op::Binary(BinaryOp::Sub | BinaryOp::Add | BinaryOp::Shl)
            | Op::Unary(_)
            | Op::Select
                if depth > 0 =>
            {
                let operand = |&arg| self.value_in_case(arg, case, tests, depth - 1);
                evaluate(
                    *op,
                    &args.iter().map(operand).collect::<Option<smallvec::SmallVec<[_; 3]>>>()?,
                    *ty,
                )
            }
            _ => None,
        }
    }
}

/// The result of `op` on constants, if it is an operation on scalars and does not divide by zero.
fn evaluate(op: Op, args: &[Literal], ty: Ty) -> Option<Literal> {
    let Ty::Scalar(scalar) = ty else { return None };
    match (op, args) {
        (Op::Unary(op), &[a]) => Some(scalar::unary(op, a)),
        (Op::Binary(op), &[a, b]) => scalar::binary(op, a, b),
        (Op::Compare(op), &[a, b]) => Some(scalar::compare(op, a, b).into()),
        (Op::Overflows(op), &[a, b]) => Some(scalar::checked(op, a, b).is_none().into()),
        (Op::Below, &[a, b]) => Some((a.bits() < b.bits()).into()),
        (Op::Convert, &[a]) => Some(scalar::convert(a, scalar)),
        (Op::Bitcast, &[a]) => Some(Literal::from_bits(scalar, a.bits())),
        (Op::Select, &[condition, a, b]) => Some(if condition.bits() != 0 { a } else { b }),
        _ => None,
    }
}
