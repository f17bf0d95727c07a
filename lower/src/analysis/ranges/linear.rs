//! Linear expressions over SSA values, in true integers.

use ilx::{BinaryOp, UnaryOp};
use smallvec::{SmallVec, smallvec};

use super::Interval;
use crate::budgets::ranges::TERMS;
use crate::ssa::{Function, Op, Value};

/// Coefficients and constants stay below these, so that no sum of terms overflows an `i128`.
const MAX_COEFFICIENT: i128 = 1 << 32;
const MAX_CONSTANT: i128 = 1 << 100;

/// A constant plus multiples of values. As an inequality, it says that this sum is not negative.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linear {
    /// In the order of the values. No coefficient is zero.
    pub terms: SmallVec<[(Value, i128); 2]>,
    pub constant: i128,
}

impl Linear {
    pub fn number(constant: i128) -> Linear {
        Linear { terms: SmallVec::new(), constant }
    }

    /// An integer value as it stands.
    pub fn value(func: &Function, value: Value) -> Linear {
        match func.as_literal(value) {
            Some(literal) => Linear::number(Interval::of(literal).low),
            None => Linear { terms: smallvec![(value, 1)], constant: 0 },
        }
    }

    /// What the integer instruction `inst` gives before it wraps, if that is linear in its
    /// operands, which `operand` writes out.
    pub fn definition(
        func: &Function,
        inst: Value,
        operand: impl Fn(Value) -> Linear,
    ) -> Option<Linear> {
        let data = &func.values[inst];
        let bits = i128::from(8 * data.ty.as_integer()?.size());
        let number = |value| Some(Interval::of(func.as_literal(value)?).low);
        match (data.op, &data.args[..]) {
            (Op::Binary(BinaryOp::Add), &[a, b]) => operand(a).plus(1, &operand(b)),
            (Op::Binary(BinaryOp::Sub), &[a, b]) => operand(a).plus(-1, &operand(b)),
            (Op::Binary(BinaryOp::Mul), &[a, b]) => {
                let factor = number(b)?;
                operand(a).times(factor)
            }
            (Op::Binary(BinaryOp::Shl), &[a, b]) => {
                let count = number(b)?.rem_euclid(bits);
                operand(a).times(1 << count)
            }
            (Op::Unary(UnaryOp::Neg), &[a]) => operand(a).times(-1),
            (Op::Convert, &[a]) => func.ty(a).as_integer().map(|_| operand(a)),
            _ => None,
        }
    }

    pub fn coefficient(&self, value: Value) -> i128 {
        self.terms.iter().find(|term| term.0 == value).map_or(0, |term| term.1)
    }

    pub fn offset(mut self, by: i128) -> Linear {
        self.constant += by;
        self
    }

    pub fn times(&self, factor: i128) -> Option<Linear> {
        Linear::number(0).plus(factor, self)
    }

    /// `self + factor * other`, unless that is too large to work with.
    pub fn plus(mut self, factor: i128, other: &Linear) -> Option<Linear> {
        self.constant = self.constant.checked_add(factor.checked_mul(other.constant)?)?;
        for &(value, coefficient) in &other.terms {
            let added = factor.checked_mul(coefficient)?;
            match self.terms.binary_search_by_key(&value, |term| term.0) {
                Ok(index) => self.terms[index].1 += added,
                Err(index) => self.terms.insert(index, (value, added)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        let is_small = self.terms.len() <= TERMS
            && self.terms.iter().all(|term| term.1.abs() <= MAX_COEFFICIENT)
            && self.constant.abs() <= MAX_CONSTANT;
        is_small.then_some(self)
    }

    /// An inequality without `value` that, together with `fact`, implies this one. There is one if
    /// `value` has the same sign in both: a step of Fourier-Motzkin elimination.
    ///
    /// With coefficients `g` here and `f` there, `f * self - g * fact` has no `value`. If that is
    /// above `-f`, then so is `f * self`, and so `self`, being an integer, is not negative.
    pub fn eliminate(&self, value: Value, fact: &Linear) -> Option<Linear> {
        let g = self.coefficient(value);
        let f = fact.coefficient(value);
        if g.signum() != f.signum() {
            return None;
        }
        let rest = self.times(f.abs())?.plus(-g.abs(), fact)?;
        Some(rest.offset(f.abs() - 1).in_lowest_terms())
    }

    /// The same inequality, with coefficients that have no common factor.
    fn in_lowest_terms(mut self) -> Linear {
        let divisor = self.terms.iter().fold(0, |divisor, term| gcd(divisor, term.1.abs()));
        if divisor > 1 {
            self.terms.iter_mut().for_each(|term| term.1 /= divisor);
            self.constant = self.constant.div_euclid(divisor);
        }
        self
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}
