//! Follows one round of a loop, to learn how each value changes from one round to the next.
//!
//! What does not change, or only counts up, goes to the [setup code](super::predicate), and so do
//! the tests of such values. The rest becomes a straight list of steps, with branches turned into
//! selections and the other tests into side exits.

use ilx::{BinaryOp, CompareOp, Scalar, UnaryOp};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::enter;
use super::predicate::Setup;
use super::steps::Lanes::{self, Computed, Counting, Uniform};
use super::steps::{Action, Step, Steps, keeps_counting};
use crate::analysis::{Loop, Loops};
use crate::budgets::loops::VECTORISED;
use crate::budgets::ranges::CONJUNCTS;
use crate::ssa::{Block, Effect, Exit, Function, Op, Target, Ty, Value, ValueData, Values};
use crate::world::Position;

/// The loop that is being vectorised.
#[derive(Clone, Copy)]
pub struct Marked<'a> {
    pub loops: &'a Loops,
    pub id: Loop,
    /// All the blocks inside it, in reverse postorder.
    pub blocks: &'a [Block],
}

/// Which way to take each branch on the counter that guards an effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    /// To the first arm that has an effect.
    Busy,
    Idle,
}

pub struct Round {
    /// The first block of the setup code, and its parameter, the counter.
    pub entry: Block,
    pub start: Value,
    pub setup: Setup,
    pub steps: Steps,
    /// Whether it has met a branch that the other [`Version`] would take differently.
    pub has_guessed: bool,
}

impl Round {
    /// Writes setup code that passes the counter on to `fallback` when too few rounds are safe.
    pub fn follow(
        func: &mut Function,
        Marked { loops, id, blocks }: Marked,
        version: Version,
        fallback: Block,
    ) -> Option<Round> {
        let header = loops.all[id].header;
        let entry = func.add_block();
        let start = func.add_param(entry, func.ty(func.blocks[header].params[0]));
        let size: usize = blocks.iter().map(|&block| func.blocks[block].insts.len()).sum();
        if func.ty(start) != Ty::I64 || size > VECTORISED {
            return None;
        }
        let position = func.blocks[header].position;
        let mut walk = Walk {
            setup: Setup::new(func, entry, enter(fallback, start), position),
            func,
            loops,
            blocks,
            marked: id,
            current: id,
            position,
            version,
            has_guessed: false,
            is_sure: true,
            lanes: FxHashMap::default(),
            edges: Vec::new(),
            way_out: None,
            steps: Vec::new(),
        };
        let again = walk.body(smallvec![Counting(start)])?;
        let Walk { mut setup, steps, has_guessed, .. } = walk;
        setup.test_safe_count(func);

        let one = func.literal(1_i64);
        let [Counting(next)] = again[..] else { return None };
        let ValueData { op, args, .. } = &func.values[next];
        let counts = *op == Op::Binary(BinaryOp::Add) && args[..] == [start, one];
        (counts && !setup.tests_of_count.is_empty()).then_some(())?;
        Some(Round { entry, start, setup, steps: Steps::new(steps)?, has_guessed })
    }
}

type Args = SmallVec<[Lanes; 3]>;

struct Edge {
    to: Block,
    /// Whether a round takes it. None if every round does.
    taken: Option<Lanes>,
    args: Args,
}

struct Walk<'a> {
    func: &'a mut Function,
    loops: &'a Loops,
    blocks: &'a [Block],
    marked: Loop,
    /// The loop that is being followed: the marked one, or one inside it.
    current: Loop,
    position: Position,
    version: Version,
    has_guessed: bool,
    /// Whether every safe round gets this far. A side exit or an inner loop ends that.
    is_sure: bool,
    lanes: FxHashMap<Value, Lanes>,
    /// The edges from blocks of the current loop that have been followed to those that have not.
    edges: Vec<Edge>,
    /// The one edge from the current loop to the loop around it.
    way_out: Option<Edge>,
    setup: Setup,
    steps: Vec<Step>,
}

impl Walk<'_> {
    /// Follows the current loop once, and gives the next values of its header's parameters.
    fn body(&mut self, params: Args) -> Option<Args> {
        let header = self.loops.all[self.current].header;
        self.edges.push(Edge { to: header, taken: None, args: params });
        for &block in self.blocks {
            if self.edges.iter().all(|edge| edge.to != block) {
                continue;
            }
            let edge = self.arrive(block)?;
            match self.loops.innermost(block)? {
                inner if inner != self.current => self.inner_loop(inner, edge)?,
                _ => self.block(edge)?,
            }
        }
        Some(self.arrive(header)?.args)
    }

    fn inner_loop(&mut self, inner: Loop, Edge { to, taken, args }: Edge) -> Option<()> {
        taken.is_none().then_some(())?;
        let entered = self.steps.len();
        self.push(Action::Enter, &args, Ty::Void);
        let tys = self.func.tys(&self.func.blocks[to].params);
        let params = tys.iter().map(|&ty| self.push(Action::Carried, &[], ty)).collect();

        let outer = std::mem::replace(&mut self.current, inner);
        let edges = std::mem::take(&mut self.edges);
        let outer_way_out = self.way_out.take();
        self.is_sure = false;
        let again = self.body(params)?;
        self.push(Action::Repeat(entered), &again, Ty::Void);
        let way_out = std::mem::replace(&mut self.way_out, outer_way_out)?;
        self.current = outer;
        self.edges = edges;
        self.add_edge(way_out)
    }

    /// Follows a block, after all that lead to it.
    fn block(&mut self, Edge { to, taken, args }: Edge) -> Option<()> {
        let block = self.func.blocks[to].clone();
        self.lanes.extend(block.params.iter().copied().zip(args));
        for &inst in &block.insts {
            let ValueData { op, ref args, ty, position, .. } = self.func.values[inst];
            let mut args: Args = args.iter().map(|&arg| self.lanes_of(arg)).collect();
            self.position = position;
            let lanes = match (op, taken) {
                (_, Some(_)) if !is_harmless(&self.func.values[inst]) => return None,
                (Op::Math(_), Some(taken)) => {
                    args.push(taken);
                    self.push(Action::ComputeIf(op), &args, ty)
                }
                (Op::TrapIf { when, .. }, _) => {
                    self.require(args[0], !when);
                    continue;
                }
                _ => self.step(op, &args, ty)?,
            };
            self.lanes.insert(inst, lanes);
        }
        self.leave(&block.exit, taken)
    }

    fn leave(&mut self, exit: &Exit, taken: Option<Lanes>) -> Option<()> {
        let (condition, yes, no) = match exit {
            Exit::Jump(target) => return self.add_edge(self.edge(target, taken)),
            Exit::Branch(condition, [yes, no]) => (self.lanes_of(*condition), yes, no),
            _ => return None,
        };
        if let Some(known) = self.as_known(condition) {
            return self.add_edge(self.edge(if known { yes } else { no }, taken));
        }
        let stays = |target: &Target| self.loops.contains(self.current, target.block);
        if stays(yes) && stays(no) {
            if let Some(busy) = [yes, no].iter().position(|arm| self.has_effect(arm.block)) {
                let wanted = (busy == 0) == (self.version == Version::Busy);
                (taken.is_none() && self.follows_counter(condition, CONJUNCTS)).then_some(())?;
                self.has_guessed = true;
                self.require(condition, wanted);
                self.setup.test_safe_count(self.func);
                return self.add_edge(self.edge(if wanted { yes } else { no }, None));
            }
            let opposite = self.step(Op::Unary(UnaryOp::Not), &[condition], Ty::BOOL)?;
            return [(yes, condition), (no, opposite)].into_iter().try_for_each(|(target, way)| {
                let taken = match taken {
                    Some(taken) => self.step(Op::Binary(BinaryOp::And), &[taken, way], Ty::BOOL)?,
                    None => way,
                };
                self.add_edge(self.edge(target, Some(taken)))
            });
        }
        let wanted = taken.is_none().then(|| stays(yes))?;
        let [onward, out] = if wanted { [yes, no] } else { [no, yes] };
        if self.loops.contains(self.marked, out.block) {
            self.push(Action::While(wanted), &[condition], Ty::Void);
            let way_out = self.edge(out, None);
            self.way_out.replace(way_out).is_none().then_some(())?;
        } else {
            self.require(condition, wanted);
            // Most rounds that cannot be wide are the last few, which leave at the first exit.
            if self.setup.tests_of_count.is_empty() {
                self.setup.test_safe_count(self.func);
            }
        }
        self.add_edge(self.edge(onward, None))
    }

    /// Whether only some rounds may run the arm of a branch that starts with `block`.
    fn has_effect(&self, block: Block) -> bool {
        let data = &self.func.blocks[block];
        let edges = self.blocks.iter().flat_map(|&from| self.func.blocks[from].exit.successors());
        let leaves = data.exit.successors().any(|it| !self.loops.contains(self.current, it));
        (leaves || !data.insts.iter().all(|&inst| is_harmless(&self.func.values[inst])))
            && edges.filter(|&to| to == block).count() == 1
    }

    /// Whether the setup code knows all that `condition` depends on.
    fn follows_counter(&self, condition: Lanes, depth: usize) -> bool {
        let Computed(step) = condition else { return true };
        match &self.steps[step] {
            Step { action: Action::Compute(Op::Compare(_) | Op::Below), args, .. } => {
                !args.iter().any(|arg| matches!(arg, Computed(_)))
            }
            Step { action: Action::Compute(Op::Unary(_) | Op::Binary(_)), args, .. }
                if depth > 0 =>
            {
                args.iter().all(|&arg| self.follows_counter(arg, depth - 1))
            }
            _ => false,
        }
    }

    fn edge(&self, target: &Target, taken: Option<Lanes>) -> Edge {
        let args = target.args.iter().map(|&arg| self.lanes_of(arg)).collect();
        Edge { to: target.block, taken, args }
    }

    fn add_edge(&mut self, edge: Edge) -> Option<()> {
        self.loops.contains(self.current, edge.to).then(|| self.edges.push(edge))
    }

    /// Merges the edges to `block` into one, whose arguments select among theirs.
    fn arrive(&mut self, block: Block) -> Option<Edge> {
        let mut arriving: Vec<_> = self.edges.extract_if(.., |edge| edge.to == block).collect();
        let mut merged = arriving.pop()?;
        let tys = self.func.tys(&self.func.blocks[block].params);
        for edge in arriving {
            let taken = edge.taken?;
            for ((merged, arg), &ty) in merged.args.iter_mut().zip(edge.args).zip(&tys) {
                *merged = self.step(Op::Select, &[taken, arg, *merged], ty)?;
            }
            let either = self.step(Op::Binary(BinaryOp::Or), &[taken, merged.taken?], Ty::BOOL)?;
            merged.taken = Some(either);
        }
        // With no way round this block, every round comes here.
        merged.taken = merged.taken.filter(|_| !self.edges.is_empty());
        Some(merged)
    }

    fn as_known(&self, condition: Lanes) -> Option<bool> {
        let Uniform(condition) = condition else { return None };
        Some(self.func.as_literal(condition)?.bits() != 0)
    }

    fn lanes_of(&self, value: Value) -> Lanes {
        self.lanes.get(&value).copied().unwrap_or(Uniform(value))
    }

    fn step(&mut self, op: Op, args: &[Lanes], ty: Ty) -> Option<Lanes> {
        use BinaryOp::{Add, Max, Min, Sub};
        let is_allowed = match op {
            Op::StoreBuffer(_) => self.current == self.marked,
            Op::LoadBuffer(_) | Op::Length { .. } | Op::BufferMemory | Op::Binary(_) => true,
            Op::LentLength => true,
            _ if args.iter().all(|arg| matches!(arg, Uniform(_))) => {
                op.effect() <= Effect::Guarded && ty != Ty::Void
            }
            _ => op.effect() == Effect::Pure,
        };
        is_allowed.then_some(())?;

        let uniform = args.iter().map(|&arg| if let Uniform(it) = arg { Some(it) } else { None });
        if let Some(args) = uniform.collect::<Option<Values>>() {
            // No round writes what all of them read. It is safe to read once this round is sure to.
            let is_sure_read = self.is_sure && ty != Ty::Void;
            if op.effect() == Effect::Pure || is_sure_read {
                if op.effect() != Effect::Pure {
                    self.setup.test_safe_count(self.func);
                }
                return Some(Uniform(self.setup.emit(self.func, op, &args, ty)));
            }
        }
        Some(match (op, args) {
            (Op::Binary(Add | Sub), &[Counting(a), Uniform(b)])
            | (Op::Binary(Add), &[Uniform(b), Counting(a)]) => {
                Counting(self.setup.emit(self.func, op, &[a, b], ty))
            }
            (Op::Convert | Op::Bitcast, &[Counting(a)]) if keeps_counting(self.func.ty(a), ty) => {
                Counting(self.setup.emit(self.func, op, &[a], ty))
            }
            // A clamped index is taken only where the clamp does nothing.
            (
                Op::Binary(clamp @ (Min | Max)),
                &[Counting(a), Uniform(b)] | &[Uniform(b), Counting(a)],
            ) if ty == Ty::Scalar(Scalar::I64) => {
                let (low, high) = if clamp == Max { (Some(b), None) } else { (None, Some(b)) };
                self.setup.keep_within(self.func, a, low, high);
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
            _ => self.push(Action::Compute(op), args, ty),
        })
    }

    fn push(&mut self, action: Action, args: &[Lanes], ty: Ty) -> Lanes {
        self.steps.push(Step { action, args: args.into(), ty, position: self.position });
        Computed(self.steps.len() - 1)
    }

    /// Leaves to the old body each round in which `condition` is not `wanted`.
    fn require(&mut self, condition: Lanes, wanted: bool) {
        let Step { action, args, .. } = match condition {
            Computed(step) => &self.steps[step],
            Uniform(holds) | Counting(holds) => {
                return self.setup.keep_if(self.func, holds, wanted);
            }
        };
        match (*action, &args[..], wanted) {
            (Action::Compute(Op::Unary(UnaryOp::Not)), &[inner], _) => self.require(inner, !wanted),
            (Action::Compute(Op::Binary(BinaryOp::And)), &[a, b], true)
            | (Action::Compute(Op::Binary(BinaryOp::Or)), &[a, b], false) => {
                self.require(a, wanted);
                self.require(b, wanted);
            }
            (Action::Compute(op), &[a, b], _)
                if self.setup.predicate(self.func, op, [a, b], wanted).is_some() => {}
            _ => {
                self.push(Action::Require(wanted), &[condition], Ty::Void);
                self.is_sure = false;
            }
        }
    }
}

/// Whether a round may run an instruction whose result it then ignores.
fn is_harmless(inst: &ValueData) -> bool {
    let is_float = inst.ty.as_scalar().is_some_and(Scalar::is_float);
    inst.op.effect() == Effect::Pure || (is_float && inst.op == Op::Binary(BinaryOp::Div))
}
