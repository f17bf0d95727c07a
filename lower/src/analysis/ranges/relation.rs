//! What the outcome of a test says of two integers.

use ilx::{BinaryOp, CompareOp, UnaryOp};
use smallvec::{SmallVec, smallvec};

use crate::budgets::ranges::CONJUNCTS;
use crate::ssa::{Function, Op, Value};

/// How the first of two integers stands to the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    Unequal,
    /// `first + gap <= second`, with a gap of 0 or 1. For [`Op::Below`] that is so of the two when
    /// they are read as unsigned.
    Ordered {
        gap: u8,
        as_unsigned: bool,
    },
}

impl Relation {
    /// What is known of the integers `operands` when the test `op` has given `outcome`.
    pub fn of<T>(op: Op, [a, b]: [T; 2], outcome: bool) -> Option<(Relation, [T; 2])> {
        let (is_strict, operands) = match op {
            Op::Compare(equality @ (CompareOp::Eq | CompareOp::Ne)) => {
                let are_equal = outcome == (equality == CompareOp::Eq);
                return Some((if are_equal { Relation::Equal } else { Relation::Unequal }, [a, b]));
            }
            Op::Below | Op::Compare(CompareOp::Lt) => (true, [a, b]),
            Op::Compare(CompareOp::Le) => (false, [a, b]),
            Op::Compare(CompareOp::Gt) => (true, [b, a]),
            Op::Compare(CompareOp::Ge) => (false, [b, a]),
            _ => return None,
        };
        // The opposite of `a < b` is `b <= a`.
        let [a, b] = operands;
        let gap = u8::from(is_strict == outcome);
        let relation = Relation::Ordered { gap, as_unsigned: op == Op::Below };
        Some((relation, if outcome { [a, b] } else { [b, a] }))
    }

    /// What is known of integers when the `bool` `condition` is `outcome`.
    pub(super) fn implied_by(
        func: &Function,
        condition: Value,
        outcome: bool,
    ) -> SmallVec<[(Relation, [Value; 2]); 1]> {
        let mut relations = SmallVec::new();
        let mut known: SmallVec<[_; 4]> = smallvec![(condition, outcome)];
        for _ in 0..CONJUNCTS {
            let Some((condition, outcome)) = known.pop() else { break };
            let test = &func.values[condition];
            match (test.op, &test.args[..], outcome) {
                (Op::Unary(UnaryOp::Not), &[inner], _) => known.push((inner, !outcome)),
                (Op::Binary(BinaryOp::And), &[a, b], true)
                | (Op::Binary(BinaryOp::Or), &[a, b], false) => {
                    known.extend([(a, outcome), (b, outcome)]);
                }
                (op, &[a, b], _) if func.ty(a).as_integer().is_some() => {
                    relations.extend(Relation::of(op, [a, b], outcome));
                }
                _ => {}
            }
        }
        relations
    }
}
