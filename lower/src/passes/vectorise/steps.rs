//! A round as a straight list of steps, and what can be learnt from that list alone.

use ilx::{BinaryOp, Scalar};
use smallvec::SmallVec;

use crate::ssa::{Function, Op, Ty, Value};
use crate::world::Position;

/// A value across the rounds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lanes {
    /// This value of the setup code in every round.
    Uniform(Value),
    /// This integer of the setup code, and one more in each round after, wrapping.
    Counting(Value),
    /// The result of this step.
    Computed(usize),
}

use Lanes::{Computed, Counting, Uniform};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Compute(Op),
    /// A call to the mathematics library that a round needs only if its last operand is true.
    ComputeIf(Op),
    /// A *side exit*: unless its operand is this in every lane, the old body takes over.
    Require(bool),
    /// Starts an inner loop, from these operands. An [`Action::Carried`] follows for each.
    Enter,
    /// A variable of the inner loop.
    Carried,
    /// The inner loop goes on if its operand is this.
    While(bool),
    /// Ends the inner loop that this step started, with the next values of its variables.
    Repeat(usize),
}

/// How a value differs from one lane to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spread {
    Same,
    /// It is an integer that goes up by one, wrapping.
    Consecutive,
    Apart,
}

use Spread::{Apart, Consecutive, Same};

pub struct Step {
    pub action: Action,
    pub args: SmallVec<[Lanes; 3]>,
    pub ty: Ty,
    pub position: Position,
}

impl Step {
    pub fn is_store(&self) -> bool {
        matches!(self.action, Action::Compute(Op::StoreBuffer(_)))
    }

    pub fn is_load(&self) -> bool {
        matches!(self.action, Action::Compute(Op::LoadBuffer(_)))
    }
}

/// The steps of a round that can be widened.
pub struct Steps {
    pub all: Vec<Step>,
    spreads: Vec<Spread>,
    /// Those that are needed, in the order to do them.
    pub order: Vec<usize>,
}

impl Steps {
    pub fn new(all: Vec<Step>) -> Option<Steps> {
        let mut steps = Steps { spreads: Vec::new(), order: live(&all), all };
        steps.find_spreads();
        let can_widen = |&index: &usize| match steps.all[index] {
            Step { action: Action::While(_), ref args, .. } => steps.spread(args[0]) == Same,
            ref step if step.is_store() => {
                steps.spread(step.args[0]) == Same && steps.spread(step.args[1]) != Same
            }
            Step { ty: Ty::Scalar(_) | Ty::Void, .. } => true,
            _ => steps.spreads[index] == Same,
        };
        steps.order.iter().all(can_widen).then_some(())?;
        steps.delay_stores()?;
        Some(steps)
    }

    pub fn spread(&self, lanes: Lanes) -> Spread {
        match lanes {
            Uniform(_) => Same,
            Counting(_) => Consecutive,
            Computed(step) => self.spreads[step],
        }
    }

    pub fn ty(&self, func: &Function, lanes: Lanes) -> Ty {
        match lanes {
            Uniform(value) | Counting(value) => func.ty(value),
            Computed(step) => self.all[step].ty,
        }
    }

    /// Guesses that each variable of an inner loop keeps the spread that it starts with, and tries
    /// again without each guess that proves false.
    fn find_spreads(&mut self) {
        let mut is_apart = vec![false; self.all.len()];
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            self.spreads.clear();
            let mut entered = 0;
            for (index, step) in self.all.iter().enumerate() {
                let spread = match step.action {
                    Action::Compute(op) | Action::ComputeIf(op) => self.spread_of(op, step),
                    Action::Carried if is_apart[index] => Apart,
                    Action::Carried => self.spread(self.all[entered].args[index - entered - 1]),
                    Action::Enter => {
                        entered = index;
                        Same
                    }
                    Action::Repeat(enter) => {
                        for (variable, &next) in (enter + 1..).zip(&step.args) {
                            if ![Apart, self.spread(next)].contains(&self.spreads[variable]) {
                                is_apart[variable] = true;
                                is_settled = false;
                            }
                        }
                        Same
                    }
                    Action::Require(_) | Action::While(_) => Same,
                };
                self.spreads.push(spread);
            }
        }
    }

    fn spread_of(&self, op: Op, step: &Step) -> Spread {
        use BinaryOp::{Add, Max, Min, Sub};
        let args: SmallVec<[Spread; 3]> = step.args.iter().map(|&arg| self.spread(arg)).collect();
        match (op, &args[..]) {
            _ if args.iter().all(|&arg| arg == Same) => Same,
            (Op::Binary(Add | Sub), [Consecutive, Same])
            | (Op::Binary(Add), [Same, Consecutive]) => Consecutive,
            // A clamped index is taken only where the clamp does nothing, by a side exit.
            (Op::Binary(Min | Max), [Consecutive, Same] | [Same, Consecutive])
                if step.ty == Ty::I64 =>
            {
                Consecutive
            }
            (Op::Convert | Op::Bitcast, [Consecutive]) => match step.args[0] {
                Computed(source) if keeps_counting(self.all[source].ty, step.ty) => Consecutive,
                _ => Apart,
            },
            _ => Apart,
        }
    }

    /// The old body does the whole of a round again, so no store may come before a side exit.
    /// Any that does moves to the end, which is sound if it passes no load.
    fn delay_stores(&mut self) -> Option<()> {
        let Some(first) = self.order.iter().position(|&index| self.all[index].is_store()) else {
            return Some(());
        };
        let may_leave = |&index: &usize| match self.all[index].action {
            Action::Require(_) => true,
            Action::Compute(Op::Binary(BinaryOp::Min | BinaryOp::Max)) => {
                self.spreads[index] == Consecutive
            }
            _ => false,
        };
        let rest = &mut self.order[first..];
        if rest.iter().any(may_leave) {
            rest.iter().all(|&index| !self.all[index].is_load()).then_some(())?;
            rest.sort_by_key(|&index| self.all[index].is_store());
        }
        Some(())
    }
}

/// Whether consecutive integers of the type `from` are still consecutive as `to`.
pub fn keeps_counting(from: Ty, to: Ty) -> bool {
    let size = |ty: Ty| ty.as_integer().map(Scalar::size);
    matches!((size(from), size(to)), (Some(from), Some(to)) if to <= from)
}

/// The steps that have an effect, and those that they use.
fn live(steps: &[Step]) -> Vec<usize> {
    let mut is_live = vec![false; steps.len()];
    for (index, step) in steps.iter().enumerate().rev() {
        is_live[index] |= step.ty == Ty::Void || step.action == Action::Carried;
        for arg in &step.args {
            if let Computed(arg) = *arg {
                is_live[arg] |= is_live[index];
            }
        }
    }
    (0..steps.len()).filter(|&index| is_live[index]).collect()
}
