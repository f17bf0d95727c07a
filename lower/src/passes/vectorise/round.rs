//! Follows one round of a loop, to learn how each value changes from one round to the next.
//!
//! What does not change, or only counts up, is computed once in *setup* code. So is the *safe
//! count*: the number of rounds in which every exit and check goes the way that continues the loop.
//! That is loop predication. The checks that it meets are those that the analysis of ranges could
//! not decide, so it decides them when the loop runs. The rest becomes a straight list of steps,
//! with branches turned into selections.

use ilx::{BinaryOp, CompareOp, Scalar, UnaryOp};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::analysis::ranges::Relation;
use crate::analysis::{Loop, Loops};
use crate::budgets::loops::VECTORISED;
use crate::ssa::{Block, Effect, Exit, Function, Op, Target, Ty, Value, ValueData, Values};
use crate::world::Position;

/// A value across the rounds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lanes {
    /// This value of the setup code in every round.
    Uniform(Value),
    /// This 64-bit integer of the setup code, and one more in each round after.
    Counting(Value),
    /// The result of this step.
    Varying(usize),
}

use Lanes::{Counting, Uniform, Varying};

pub struct Step {
    pub op: Op,
    pub args: SmallVec<[Lanes; 3]>,
    pub ty: Ty,
    pub position: Position,
}

pub struct Round {
    pub steps: Vec<Step>,
    /// The last block of the setup code, which has no exit yet.
    pub ready: Block,
    pub safe: Value,
    /// The comparisons `safe >= WIDTH` on the way there, whose second operand is still to be set.
    pub tests_of_count: Vec<Value>,
}

impl Round {
    /// Writes setup code from `setup` on, which leaves for `narrow` when too few rounds are safe.
    pub fn follow(
        func: &mut Function,
        (loops, id): (&Loops, Loop),
        counter: Value,
        setup: Block,
        narrow: Block,
    ) -> Option<Round> {
        let (header, blocks) = (loops.all[id].header, &loops.all[id].blocks);
        let size: usize = blocks.iter().map(|&block| func.blocks[block].insts.len()).sum();
        if func.ty(counter) != Ty::I64 || size > VECTORISED {
            return None;
        }
        let (safe, position) = (func.literal(i64::MAX), func.blocks[header].position);
        let round = Round { steps: Vec::new(), ready: setup, safe, tests_of_count: Vec::new() };
        let (lanes, edges, tested) = (FxHashMap::default(), Vec::new(), safe);
        let mut walk = Walk { func, loops, id, narrow, position, lanes, edges, round, tested };
        walk.edges.push(Edge { to: header, taken: None, args: smallvec![Counting(counter)] });
        blocks.iter().try_for_each(|&block| walk.block(block))?;
        let again = walk.arrive(header)?;
        walk.test_safe_count();

        let one = walk.func.literal(1_i64);
        let [Counting(next)] = again.args[..] else { return None };
        let ValueData { op, args, .. } = &walk.func.values[next];
        let counts = *op == Op::Binary(BinaryOp::Add) && args[..] == [counter, one];
        (counts && !walk.round.tests_of_count.is_empty()).then_some(walk.round)
    }
}

struct Edge {
    to: Block,
    /// Whether a round takes it. None if every round does.
    taken: Option<Lanes>,
    args: SmallVec<[Lanes; 3]>,
}

struct Walk<'a> {
    func: &'a mut Function,
    loops: &'a Loops,
    id: Loop,
    narrow: Block,
    position: Position,
    lanes: FxHashMap<Value, Lanes>,
    /// The edges from blocks that have been followed to those that have not.
    edges: Vec<Edge>,
    round: Round,
    /// The safe count when it was last tested.
    tested: Value,
}

impl Walk<'_> {
    /// Follows a block, after all that lead to it.
    fn block(&mut self, block: Block) -> Option<()> {
        if self.edges.iter().all(|edge| edge.to != block) {
            return Some(());
        }
        let Edge { taken, args, .. } = self.arrive(block)?;
        let block = self.func.blocks[block].clone();
        self.lanes.extend(block.params.iter().copied().zip(args));
        for &inst in &block.insts {
            let ValueData { op, ref args, ty, position, .. } = self.func.values[inst];
            let args: SmallVec<_> = args.iter().map(|&arg| self.lanes_of(arg)).collect();
            let is_float_division = matches!(ty, Ty::Scalar(scalar) if scalar.is_float())
                && op == Op::Binary(BinaryOp::Div);
            if taken.is_some() && op.effect() != Effect::Pure && !is_float_division {
                return None;
            } else if let Op::TrapIf { when, .. } = op {
                self.require(args[0], !when)?;
            } else {
                let lanes = self.step(Step { op, args, ty, position })?;
                self.lanes.insert(inst, lanes);
            }
        }
        self.leave(&block.exit, taken)
    }

    fn leave(&mut self, exit: &Exit, taken: Option<Lanes>) -> Option<()> {
        let stays = |target: &Target| self.loops.innermost(target.block) == Some(self.id);
        let (condition, yes, no) = match exit {
            Exit::Jump(target) => return self.add_edge(target, taken),
            Exit::Branch(condition, [yes, no]) => (self.lanes_of(*condition), yes, no),
            _ => return None,
        };
        if let Some(known) = self.as_known(condition) {
            return self.add_edge(if known { yes } else { no }, taken);
        }
        if stays(yes) && stays(no) {
            let opposite = self.logic(Op::Unary(UnaryOp::Not), &[condition])?;
            return [(yes, condition), (no, opposite)].into_iter().try_for_each(|(target, way)| {
                let and = Op::Binary(BinaryOp::And);
                let taken = taken.map_or(Some(way), |taken| self.logic(and, &[taken, way]))?;
                self.add_edge(target, Some(taken))
            });
        }
        let wanted = taken.is_none().then(|| stays(yes))?;
        self.require(condition, wanted)?;
        // Most rounds that cannot be wide are the last few, which leave at the first exit.
        if self.round.tests_of_count.is_empty() {
            self.test_safe_count();
        }
        self.add_edge(if wanted { yes } else { no }, None)
    }

    fn add_edge(&mut self, target: &Target, taken: Option<Lanes>) -> Option<()> {
        let args = target.args.iter().map(|&arg| self.lanes_of(arg)).collect();
        self.edges.push(Edge { to: target.block, taken, args });
        (self.loops.innermost(target.block) == Some(self.id)).then_some(())
    }

    /// Merges the edges to `block` into one, whose arguments select among theirs.
    fn arrive(&mut self, block: Block) -> Option<Edge> {
        let mut arriving: Vec<_> = self.edges.extract_if(.., |edge| edge.to == block).collect();
        let (mut merged, tys) = (arriving.pop()?, self.func.tys(&self.func.blocks[block].params));
        for edge in arriving {
            let (taken, position) = (edge.taken?, self.position);
            for ((merged, arg), &ty) in merged.args.iter_mut().zip(edge.args).zip(&tys) {
                let args = smallvec![taken, arg, *merged];
                *merged = self.step(Step { op: Op::Select, args, ty, position })?;
            }
            merged.taken = Some(self.logic(Op::Binary(BinaryOp::Or), &[taken, merged.taken?])?);
        }
        // With no way round this block, every round comes here.
        merged.taken = merged.taken.filter(|_| !self.edges.is_empty());
        Some(merged)
    }

    fn logic(&mut self, op: Op, args: &[Lanes]) -> Option<Lanes> {
        self.step(Step { op, args: args.into(), ty: Ty::BOOL, position: self.position })
    }

    fn as_known(&self, condition: Lanes) -> Option<bool> {
        let Uniform(condition) = condition else { return None };
        Some(self.func.as_literal(condition)?.bits() != 0)
    }

    fn lanes_of(&self, value: Value) -> Lanes {
        self.lanes.get(&value).copied().unwrap_or(Uniform(value))
    }

    fn step(&mut self, step: Step) -> Option<Lanes> {
        use BinaryOp::{Add, Div, Max, Min, Rem, Sub};
        let Step { op, ty, .. } = step;
        let is_long = matches!(ty, Ty::Scalar(Scalar::I64 | Scalar::U64));
        let uniform =
            step.args.iter().map(|&arg| if let Uniform(value) = arg { Some(value) } else { None });
        if let Some(args) = uniform.collect::<Option<Values>>() {
            // No round writes what all of them read. It is safe to read once this round is sure to.
            if op.effect() > Effect::Guarded && !matches!(op, Op::LoadBuffer(_)) {
                return None;
            } else if op.effect() != Effect::Pure {
                self.test_safe_count();
            }
            return Some(Uniform(self.emit(op, &args, ty)));
        }
        Some(match (op, &step.args[..]) {
            (Op::Binary(Add | Sub), &[Counting(a), Uniform(b)])
            | (Op::Binary(Add), &[Uniform(b), Counting(a)]) => Counting(self.emit(op, &[a, b], ty)),
            (Op::Convert | Op::Bitcast, &[Counting(a)]) if is_long => {
                Counting(self.emit(op, &[a], ty))
            }
            // A clamped index is taken only where the clamp does nothing.
            (
                Op::Binary(clamp @ (Min | Max)),
                &[Counting(a), Uniform(b)] | &[Uniform(b), Counting(a)],
            ) if ty == Ty::I64 => {
                self.keep_within(a, (clamp == Max).then_some(b), (clamp == Min).then_some(b));
                Counting(a)
            }
            (
                Op::Compare(equality @ (CompareOp::Eq | CompareOp::Ne)),
                &[Counting(a), Counting(b)],
            ) if a == b => Uniform(self.func.literal(equality == CompareOp::Eq)),
            (Op::Select, &[_, yes, no]) if yes == no => yes,
            (Op::Select, &[condition, yes, no]) if let Some(known) = self.as_known(condition) => {
                if known {
                    yes
                } else {
                    no
                }
            }
            (Op::LoadBuffer(_) | Op::StoreBuffer(_), [Uniform(_), Counting(_), ..]) => {
                self.push(step)
            }
            // Any check of the divisor has been met on the way here.
            (Op::Binary(Div | Rem), _) => self.push(step),
            _ if op.effect() == Effect::Pure && matches!(ty, Ty::Scalar(_)) => self.push(step),
            _ => return None,
        })
    }

    fn push(&mut self, step: Step) -> Lanes {
        self.round.steps.push(step);
        Varying(self.round.steps.len() - 1)
    }

    /// Limits the safe count to rounds in which `condition` is `wanted`.
    fn require(&mut self, condition: Lanes, wanted: bool) -> Option<()> {
        let Step { op, args, .. } = match condition {
            Varying(step) => &self.round.steps[step],
            Uniform(holds) | Counting(holds) => {
                self.keep_if(holds, wanted);
                return Some(());
            }
        };
        let (relation, operands) = match (*op, &args[..], wanted) {
            (Op::Unary(UnaryOp::Not), &[inner], _) => return self.require(inner, !wanted),
            (Op::Binary(BinaryOp::And), &[a, b], true)
            | (Op::Binary(BinaryOp::Or), &[a, b], false) => {
                return self.require(a, wanted).and(self.require(b, wanted));
            }
            (op, &[a, b], _) => Relation::of(op, [a, b], wanted)?,
            _ => return None,
        };
        // A count that is less than a bound is also at most that, and unequal to it.
        let (count, bound, is_less) = match (relation, operands) {
            (Relation::Ordered { .. } | Relation::Unequal, [Counting(count), Uniform(bound)])
            | (Relation::Unequal, [Uniform(bound), Counting(count)]) => (count, bound, true),
            (Relation::Ordered { gap: 0, .. }, [Uniform(bound), Counting(count)]) => {
                (count, bound, false)
            }
            _ => return None,
        };
        let is_unsigned = *op == Op::Below || self.func.ty(count) != Ty::I64;
        let [count, bound] = [count, bound].map(|value| match self.func.ty(value) {
            Ty::I64 => value,
            _ => self.emit(Op::Convert, &[value], Ty::I64),
        });
        let zero = self.func.literal(0_i64);
        match (is_less, is_unsigned) {
            (true, _) => self.keep_within(count, is_unsigned.then_some(zero), Some(bound)),
            (false, false) => self.keep_within(count, Some(bound), None),
            (false, true) => return None,
        }
        Some(())
    }

    /// Limits the safe count to rounds in which `low <= count < high`, and `count` has not wrapped.
    fn keep_within(&mut self, count: Value, low: Option<Value>, high: Option<Value>) {
        if let Some(low) = low {
            let holds = self.emit(Op::Compare(CompareOp::Ge), &[count, low], Ty::BOOL);
            self.keep_if(holds, true);
        }
        // A difference too large for an `i64` is negative, and so leaves no safe round.
        let (start, end) = match high {
            Some(high) => (count, self.integer(BinaryOp::Max, high, count)),
            None => {
                let zero = self.func.literal(0_i64);
                (self.integer(BinaryOp::Max, count, zero), self.func.literal(i64::MAX))
            }
        };
        let rounds = self.integer(BinaryOp::Sub, end, start);
        self.round.safe = self.integer(BinaryOp::Min, self.round.safe, rounds);
    }

    fn keep_if(&mut self, condition: Value, wanted: bool) {
        let (safe, none) = (self.round.safe, self.func.literal(0_i64));
        let args = if wanted { [condition, safe, none] } else { [condition, none, safe] };
        self.round.safe = self.emit(Op::Select, &args, Ty::I64);
    }

    /// Goes on with the setup code only if enough rounds are safe for the wide loop.
    fn test_safe_count(&mut self) {
        let safe = self.round.safe;
        if std::mem::replace(&mut self.tested, safe) != safe {
            let test = self.emit(Op::Compare(CompareOp::Ge), &[safe, safe], Ty::BOOL);
            let next = self.func.add_block();
            let exit = Exit::Branch(test, [next, self.narrow].map(Target::to));
            self.func.set_exit(self.round.ready, exit, self.position);
            self.round.tests_of_count.push(test);
            self.round.ready = next;
        }
    }

    fn integer(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), &[a, b], Ty::I64)
    }

    fn emit(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        self.func.append(self.round.ready, op, args, ty, self.position)
    }
}
