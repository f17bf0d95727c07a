//! Interval arithmetic on true integers. Wrapping is the caller's concern: a result that fits its
//! type is one that did not wrap.

use ilx::{BinaryOp, Literal, Scalar, UnaryOp};

/// The integers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub const fn new(low: i128, high: i128) -> Interval {
        Interval { low, high }
    }

    /// Every value of an integer type.
    pub fn whole(scalar: Scalar) -> Interval {
        let count = 1i128 << (8 * scalar.size());
        let low = if scalar.is_signed() { -count / 2 } else { 0 };
        Interval::new(low, low + count - 1)
    }

    /// The one number that an integer literal stands for.
    pub fn of(literal: Literal) -> Interval {
        let bits = literal.bits();
        let number = if literal.scalar().is_signed() { (bits as i64).into() } else { bits.into() };
        Interval::new(number, number)
    }

    pub fn has(self, number: i128) -> bool {
        (self.low..=self.high).contains(&number)
    }

    pub fn is_within(self, other: Interval) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    /// Its number, if it has only one.
    pub fn single(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub(super) fn hull(self, other: Interval) -> Interval {
        Interval::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The numbers in both, if there are any.
    pub(super) fn meet(self, other: Interval) -> Option<Interval> {
        let both = Interval::new(self.low.max(other.low), self.high.min(other.high));
        (both.low <= both.high).then_some(both)
    }

    /// Holds every result of `op` on a `scalar` from this interval.
    pub(super) fn unary(self, op: UnaryOp, scalar: Scalar) -> Option<Interval> {
        let Interval { low, high } = self;
        let all_ones = if scalar.is_signed() { -1 } else { Interval::whole(scalar).high };
        let width = i128::from(8 * scalar.size());
        let bits = |natural: i128| i128::from(i128::BITS - natural.leading_zeros());
        match op {
            UnaryOp::Neg => Some(Interval::new(-high, -low)),
            UnaryOp::Abs => Some(Interval::new(low.max(-high).max(0), high.max(-low))),
            UnaryOp::Not => Some(Interval::new(all_ones - high, all_ones - low)),
            UnaryOp::Clz if low >= 0 => Some(Interval::new(width - bits(high), width - bits(low))),
            UnaryOp::Popcnt if low >= 0 => Some(Interval::new(0, bits(high))),
            UnaryOp::Clz | UnaryOp::Ctz if !self.has(0) => Some(Interval::new(0, width - 1)),
            UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcnt => Some(Interval::new(0, width)),
            _ => None,
        }
    }

    /// Holds every result of `op` on `scalar`s from the two intervals, but for a divisor of zero.
    pub(super) fn binary(self, op: BinaryOp, b: Interval, scalar: Scalar) -> Option<Interval> {
        let a = self;
        // A shift's count is taken modulo the width.
        let counts = Interval::new(0, i128::from(8 * scalar.size()) - 1);
        let count = if b.is_within(counts) { b } else { counts };
        match op {
            BinaryOp::Add => Some(Interval::new(a.low + b.low, a.high + b.high)),
            BinaryOp::Sub => Some(Interval::new(a.low - b.high, a.high - b.low)),
            BinaryOp::Min => Some(Interval::new(a.low.min(b.low), a.high.min(b.high))),
            BinaryOp::Max => Some(Interval::new(a.low.max(b.low), a.high.max(b.high))),
            BinaryOp::Mul => a.corners(b, i128::checked_mul),
            BinaryOp::MulHigh => {
                a.corners(b, |a, b| Some(a.checked_mul(b)? >> (8 * scalar.size())))
            }
            BinaryOp::Shl => a.corners(count, |a, count| a.checked_mul(1 << count)),
            BinaryOp::Shr => a.corners(count, |a, count| Some(a >> count)),
            BinaryOp::Div if b.low >= 0 => {
                a.corners(Interval::new(b.low.max(1), b.high), i128::checked_div)
            }
            BinaryOp::Div if b.high < 0 => a.corners(b, i128::checked_div),
            // A remainder has the sign of the dividend, and is smaller than the divisor.
            BinaryOp::Rem => {
                let most = (b.high.max(-b.low) - 1).max(0);
                Some(Interval::new(a.low.clamp(-most, 0), a.high.clamp(0, most)))
            }
            BinaryOp::And => {
                let masks = [a, b].into_iter().filter(|mask| mask.low >= 0);
                Some(Interval::new(0, masks.map(|mask| mask.high).min()?))
            }
            BinaryOp::Or | BinaryOp::Xor if a.low >= 0 && b.low >= 0 => {
                let bits = i128::BITS - (a.high | b.high).leading_zeros();
                Some(Interval::new(0, (1 << bits) - 1))
            }
            _ => None,
        }
    }

    /// The results of a function that is monotonic in each operand while the other stays fixed.
    fn corners(self, b: Interval, f: impl Fn(i128, i128) -> Option<i128>) -> Option<Interval> {
        let a = self;
        let corners = [f(a.low, b.low)?, f(a.low, b.high)?, f(a.high, b.low)?, f(a.high, b.high)?];
        Some(Interval::new(*corners.iter().min()?, *corners.iter().max()?))
    }
}
