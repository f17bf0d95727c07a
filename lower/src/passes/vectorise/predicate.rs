//! The *setup* code, which runs once before a wide loop.
//!
//! It computes what does not change from round to round, and the *safe count*: the number of rounds
//! in which some of the loop's tests go the way that continues it. That is loop predication. The
//! checks that it meets are those that the analysis of ranges could not decide, so it decides them
//! when the loop runs.

use ilx::{BinaryOp, CompareOp};

use super::steps::Lanes::{self, Counting, Uniform};
use crate::analysis::ranges::Relation;
use crate::ssa::{Block, Exit, Function, Op, Target, Ty, Value};
use crate::world::Position;

pub struct Setup {
    /// Its last block, which has no exit yet.
    pub ready: Block,
    pub safe: Value,
    /// The comparisons `safe >= WIDTH` on the way there, whose second operand is still to be set.
    pub tests_of_count: Vec<Value>,
    pub position: Position,
    /// The safe count when it was last tested.
    tested: Value,
    /// Where to go when too few rounds are safe.
    narrow: Target,
}

impl Setup {
    pub fn new(func: &mut Function, ready: Block, narrow: Target, position: Position) -> Setup {
        let safe = func.literal(i64::MAX);
        Setup { ready, safe, tests_of_count: Vec::new(), position, tested: safe, narrow }
    }

    /// Limits the safe count to rounds in which the test `op` gives `wanted`, if it can.
    pub fn predicate(
        &mut self,
        func: &mut Function,
        op: Op,
        operands: [Lanes; 2],
        wanted: bool,
    ) -> Option<()> {
        // A count that is less than a bound is also at most that.
        let (count, bound, above) = match Relation::of(op, operands, wanted)? {
            (Relation::Ordered { .. } | Relation::Unequal, [Counting(count), Uniform(bound)])
            | (Relation::Unequal, [Uniform(bound), Counting(count)]) => (count, bound, None),
            (Relation::Ordered { gap, .. }, [Uniform(bound), Counting(count)]) => {
                (count, bound, Some(if gap == 0 { CompareOp::Ge } else { CompareOp::Gt }))
            }
            _ => return None,
        };
        let is_unequal = matches!(op, Op::Compare(CompareOp::Eq | CompareOp::Ne));
        let is_unsigned = op == Op::Below || func.ty(count) != Ty::I64;
        if func.ty(count).as_integer()?.size() != 8 || (is_unsigned && above.is_some()) {
            return None;
        }
        let [count, bound] = [count, bound].map(|value| match func.ty(value) {
            Ty::I64 => value,
            _ => self.emit(func, Op::Convert, &[value], Ty::I64),
        });
        let zero = func.literal(0_i64);
        if let Some(above) = above {
            let holds = self.emit(func, Op::Compare(above), &[count, bound], Ty::BOOL);
            self.keep_if(func, holds, true);
            self.keep_within(func, count, None, None);
        } else if is_unequal {
            // A count that has passed the bound stays unequal to it until it wraps.
            let is_past = self.emit(func, Op::Compare(CompareOp::Gt), &[count, bound], Ty::BOOL);
            let most = func.literal(i64::MAX);
            let bound = self.emit(func, Op::Select, &[is_past, most, bound], Ty::I64);
            self.keep_within(func, count, Some(zero), Some(bound));
        } else {
            self.keep_within(func, count, is_unsigned.then_some(zero), Some(bound));
        }
        Some(())
    }

    /// Limits the safe count to rounds in which `low <= count < high`, and `count` has not wrapped.
    pub fn keep_within(
        &mut self,
        func: &mut Function,
        count: Value,
        low: Option<Value>,
        high: Option<Value>,
    ) {
        if let Some(low) = low {
            let holds = self.emit(func, Op::Compare(CompareOp::Ge), &[count, low], Ty::BOOL);
            self.keep_if(func, holds, true);
        }
        // A difference too large for an `i64` is negative, and so leaves no safe round.
        let (start, end) = match high {
            Some(high) => (count, self.integer(func, BinaryOp::Max, high, count)),
            None => {
                let zero = func.literal(0_i64);
                (self.integer(func, BinaryOp::Max, count, zero), func.literal(i64::MAX))
            }
        };
        let rounds = self.integer(func, BinaryOp::Sub, end, start);
        self.safe = self.integer(func, BinaryOp::Min, self.safe, rounds);
    }

    /// Leaves no round safe unless `condition` is `wanted`.
    pub fn keep_if(&mut self, func: &mut Function, condition: Value, wanted: bool) {
        let none = func.literal(0_i64);
        let args = if wanted { [condition, self.safe, none] } else { [condition, none, self.safe] };
        self.safe = self.emit(func, Op::Select, &args, Ty::I64);
    }

    /// Goes on only if enough rounds are safe for a wide loop.
    pub fn test_safe_count(&mut self, func: &mut Function) {
        let safe = self.safe;
        if std::mem::replace(&mut self.tested, safe) != safe {
            let test = self.emit(func, Op::Compare(CompareOp::Ge), &[safe, safe], Ty::BOOL);
            let next = func.add_block();
            let exit = Exit::Branch(test, [Target::to(next), self.narrow.clone()]);
            func.set_exit(self.ready, exit, self.position);
            self.tests_of_count.push(test);
            self.ready = next;
        }
    }

    fn integer(&self, func: &mut Function, op: BinaryOp, a: Value, b: Value) -> Value {
        self.emit(func, Op::Binary(op), &[a, b], Ty::I64)
    }

    pub fn emit(&self, func: &mut Function, op: Op, args: &[Value], ty: Ty) -> Value {
        func.append(self.ready, op, args, ty, self.position)
    }
}
