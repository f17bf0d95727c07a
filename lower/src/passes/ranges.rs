//! Uses the [`Ranges`] of integers. This is bounds-check elimination, and more of its kind.
//!
//! - A comparison that always goes one way is dropped, with its check or branch. So is a test for
//!   an overflow that cannot happen.
//! - A division of a number that is not negative needs no correction for the sign.
//! - A shift that undoes another is dropped if no bit was lost between them, and so is a mask that
//!   clears nothing. A front end that keeps its integers scaled or narrowed leaves many of those.
//!
//! Each is sound because the analysis has shown that the new value equals the old wherever the old
//! is computed.

use cranelift_entity::EntitySet;
use ilx::{BinaryOp, CompareOp, Literal, Scalar};

use super::replace::replace_results;
use super::straighten;
use crate::analysis::ranges::{Effort, Interval, Known, Linear, Ranges};
use crate::budgets::{ranges::SUM_DEPTH, rounds};
use crate::pass::Pass;
use crate::ssa::*;

pub struct RangeSettings<'a> {
    pub known: Known<'a>,
    /// For a comparison that is not a check.
    pub effort: Effort,
    pub reduces_division: bool,
    pub recheck: bool,
}

pub fn use_ranges(func: &mut Function, settings: &RangeSettings) -> bool {
    if settings.effort == Effort::Quick && !is_promising(func) {
        return false;
    }
    let ranges = Ranges::new(func, settings.known);
    let mut checked = EntitySet::new();
    for (_, check) in func.insts().filter(|(_, inst)| matches!(inst.op, Op::TrapIf { .. })) {
        checked.insert(check.args[0]);
    }
    replace_results(func, settings.recheck.then_some(Pass::Ranges), |func, block, inst| {
        let ValueData { op, ty, .. } = func.values[inst];
        if let Op::Compare(_) | Op::Below | Op::Overflows(_) = op {
            let is_check = op == Op::Below || checked.contains(inst);
            let effort = if is_check { Effort::Thorough } else { settings.effort };
            let answer = ranges.decide(func, inst, ranges.before(inst), effort)?;
            return Some(func.literal(answer));
        }
        let scalar = ty.as_integer().filter(|_| op.effect() <= Effect::Guarded)?;
        Rewrite { func, ranges: &ranges, block, inst, scalar }.simpler(settings)
    })
}

/// For a device's back end, which knows that ids and sizes are small and never negative. With that,
/// a loop that guards against a negative step and a counter that wraps becomes a plain `for`.
pub fn use_ranges_on_device(func: &mut Function, known: Known) {
    // A device's own compiler reduces divisions.
    let settings =
        RangeSettings { known, effort: Effort::Thorough, reduces_division: false, recheck: false };
    for _ in 0..rounds::DEVICE_RANGES {
        if !use_ranges(func, &settings) {
            break;
        }
        tidy(func);
        straighten(func);
        tidy(func);
    }
}

/// Most functions only compare numbers that nothing is known of, and need not be analysed.
fn is_promising(func: &Function) -> bool {
    use BinaryOp::{Add, And, Div, Rem, Shl, Shr, Sub};
    let op_of = |value: Value| func.values[value].op;
    let is_narrowed = |&value: &Value| {
        matches!(
            op_of(value),
            Op::Length { .. } | Op::LentLength | Op::Convert | Op::Binary(And | Shr)
        )
    };
    let mut compared = EntitySet::new();
    func.insts().any(|(_, inst)| match inst.op {
        Op::Below | Op::Overflows(_) | Op::WorkItem(..) => true,
        _ if inst.args.first().is_none_or(|&first| func.ty(first).as_integer().is_none()) => false,
        Op::Binary(Div | Rem) => true,
        Op::Binary(Shr) => matches!(op_of(inst.args[0]), Op::Binary(Shl | Add | Sub)),
        Op::Binary(And) => is_narrowed(&inst.args[0]),
        // The simplifier has dealt with a test that is merely repeated.
        Op::Compare(CompareOp::Eq) => inst.args.iter().any(is_narrowed),
        Op::Compare(_) => {
            let mut variables = inst.args.iter().filter(|&&arg| func.as_const(arg).is_none());
            variables.any(|arg| is_narrowed(arg) || !compared.insert(*arg))
        }
        _ => false,
    })
}

/// The search for a simpler form of one integer instruction.
struct Rewrite<'a> {
    func: &'a mut Function,
    ranges: &'a Ranges,
    block: Block,
    inst: Value,
    scalar: Scalar,
}

impl Rewrite<'_> {
    fn simpler(&mut self, settings: &RangeSettings) -> Option<Value> {
        if let Some(number) = self.range(self.inst).single() {
            return Some(self.number(number));
        }
        let ValueData { op: Op::Binary(op), ref args, .. } = self.func.values[self.inst] else {
            return None;
        };
        let (a, b) = (args[0], Interval::of(self.func.as_literal(args[1])?).low);
        match op {
            BinaryOp::Div | BinaryOp::Rem if settings.reduces_division && b >= 2 => {
                self.divide_natural(op, a, b)
            }
            BinaryOp::Shr => self.unscale(a, b.rem_euclid((8 * self.scalar.size()).into())),
            BinaryOp::And if b > 0 && (b + 1).count_ones() == 1 => {
                self.range(a).is_within(Interval::new(0, b)).then_some(a)
            }
            _ => None,
        }
    }

    fn range(&self, value: Value) -> Interval {
        self.ranges.at(self.func, value, self.ranges.before(self.inst))
    }

    fn divide_natural(&mut self, op: BinaryOp, dividend: Value, divisor: i128) -> Option<Value> {
        let point = self.ranges.before(self.inst);
        if !self.scalar.is_signed()
            || !self.ranges.is_natural(self.func, dividend, point, Effort::Thorough)
        {
            return None;
        }
        if divisor.count_ones() == 1 {
            return Some(match op {
                BinaryOp::Div => self.with_number(BinaryOp::Shr, dividend, divisor.ilog2().into()),
                _ => self.with_number(BinaryOp::And, dividend, divisor - 1),
            });
        }
        let unsigned = [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64]
            [self.scalar.size().ilog2() as usize];
        let dividend = self.append(Op::Convert, &[dividend], unsigned);
        let divisor = self.func.literal(Literal::from_bits(unsigned, divisor as u64));
        let result = self.append(Op::Binary(op), &[dividend, divisor], unsigned);
        Some(self.append(Op::Convert, &[result], self.scalar))
    }

    /// `scaled >> count`, if `scaled` is a sum of values that were shifted left as far. Wrapping on
    /// the way does no harm as long as the whole sum fits.
    fn unscale(&mut self, scaled: Value, count: i128) -> Option<Value> {
        let sum = self.quotient(scaled, count, SUM_DEPTH)?;
        let whole = Interval::whole(self.scalar);
        let fitting = Interval::new(whole.low >> count, whole.high >> count);
        let &(first, _) = sum.terms.iter().find(|term| term.1 == 1)?;
        let is_cheap = sum.terms.len() <= 2 && sum.terms.iter().all(|term| term.1.abs() == 1);
        if !is_cheap || !self.ranges.fits(self.func, &sum, fitting, self.ranges.before(self.inst)) {
            return None;
        }
        let mut result = first;
        for &(value, sign) in sum.terms.iter().filter(|term| term.0 != first) {
            let op = if sign > 0 { BinaryOp::Add } else { BinaryOp::Sub };
            result = self.append(Op::Binary(op), &[result, value], self.scalar);
        }
        Some(if sum.constant == 0 {
            result
        } else {
            self.with_number(BinaryOp::Add, result, sum.constant)
        })
    }

    /// A sum that, shifted left by `count` and wrapped, is `value`.
    fn quotient(&self, value: Value, count: i128, depth: u32) -> Option<Linear> {
        let number = |value| Some(Interval::of(self.func.as_literal(value)?).low);
        if let Some(number) = number(value) {
            return (number % (1 << count) == 0).then(|| Linear::number(number >> count));
        }
        let ValueData { op: Op::Binary(op), ref args, .. } = self.func.values[value] else {
            return None;
        };
        let operand = |index: usize| self.quotient(args[index], count, depth.checked_sub(1)?);
        match op {
            BinaryOp::Shl if number(args[1]) == Some(count) => {
                Some(Linear::value(self.func, args[0]))
            }
            BinaryOp::Add => operand(0)?.plus(1, &operand(1)?),
            BinaryOp::Sub => operand(0)?.plus(-1, &operand(1)?),
            _ => None,
        }
    }

    fn number(&mut self, number: i128) -> Value {
        self.func.literal(Literal::from_bits(self.scalar, number as u64))
    }

    fn with_number(&mut self, op: BinaryOp, a: Value, number: i128) -> Value {
        let b = self.number(number);
        self.append(Op::Binary(op), &[a, b], self.scalar)
    }

    fn append(&mut self, op: Op, args: &[Value], scalar: Scalar) -> Value {
        let position = self.func.values[self.inst].position;
        self.func.append(self.block, op, args, Ty::Scalar(scalar), position)
    }
}
