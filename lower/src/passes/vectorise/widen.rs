//! Writes the steps of a round for many rounds at once.
//!
//! A group has at least as many rounds as fill a vector with the loop's narrowest type, so a wider
//! type takes several vectors. A step is done once for each round if it has no vector form, or if
//! only scalars are wanted of it.

use ilx::{BinaryOp, CompareOp, Scalar, UnaryOp};

use super::anchors::{Anchors, anchors};
use super::convert::converts;
use super::enter;
use super::group::{Group, Invariants, Widened};
use super::round::Round;
use super::steps::Lanes::{self, Computed, Counting};
use super::steps::Spread::{Apart, Consecutive, Same};
use super::steps::{Action, Step, Steps};
use crate::analysis::ranges::Relation;
use crate::budgets::loops::{
    CARRIED_VECTORS, LOADED_VECTORS, NESTED_WIDTH, UNROLL_FACTOR, UNROLLED,
};
use crate::ssa::{Block, BufferPart, Exit, Function, Op, Target, Ty, Value, Values, VectorOp};

/// The body of a wide loop, from `header`, which takes `done`, to `latch`, which has no exit yet.
pub struct WideLoop {
    pub header: Block,
    pub done: Value,
    pub latch: Block,
    /// How many rounds it does, and in how many instructions.
    pub width: u32,
    pub cost: usize,
}

/// One or two loops, the wider first. Their side exits go to `narrow`.
pub fn widen(func: &mut Function, round: &Round, narrow: Block) -> Option<Vec<WideLoop>> {
    let steps = &round.steps;
    let is_wanted = wanted_as_vectors(func, steps);
    let types = steps.order.iter().filter_map(|&index| match &steps.all[index] {
        step if step.is_store() => steps.ty(func, step.args[2]).as_scalar(),
        step if step.is_load() => {
            step.ty.as_scalar().filter(|_| steps.spread(Computed(index)) == Apart)
        }
        step => step.ty.as_scalar().filter(|&it| is_wanted[index] && it != Scalar::Bool),
    });
    let operands = steps.order.iter().filter(|&&index| is_wanted[index]);
    let operands = operands.flat_map(|&index| &steps.all[index].args);
    let operands = operands.filter_map(|&arg| steps.ty(func, arg).as_scalar());
    let types = types.chain(operands.filter(|&it| it != Scalar::Bool));
    // A `bool` becomes an `f64` by way of four `i32`s.
    let least = types.map(Ty::lanes).max()?.max(Ty::lanes(Scalar::I32));

    let carried = steps.order.iter().filter(|&&index| {
        steps.all[index].action == Action::Carried && steps.spread(Computed(index)) == Apart
    });
    let carried: u32 =
        carried.filter_map(|&it| steps.all[it].ty.as_scalar()).map(Scalar::size).sum();

    let anchors = &anchors(func, steps);
    let mut invariants = Invariants::default();
    let mut write = |rounds: u32| {
        let header = func.add_block();
        let done = func.add_param(header, Ty::I64);
        let group = Group {
            func,
            round,
            invariants: &mut invariants,
            block: header,
            cost: 0,
            position: round.setup.position,
            done,
            rounds,
            results: vec![Widened::default(); steps.all.len()],
        };
        let mut writer = Writer {
            group,
            anchors,
            is_wanted: &is_wanted,
            narrow,
            side_exit: None,
            open: Vec::new(),
        };
        writer.write_steps();
        let Group { block: latch, cost, .. } = writer.group;
        WideLoop { header, done, latch, width: rounds, cost }
    };
    let single = write(least);
    let rounds = match (16 * CARRIED_VECTORS).checked_div(carried) {
        // An inner loop waits on its own variables, so it needs several vectors of them side by side.
        Some(fitting) => fitting.min(NESTED_WIDTH),
        // All the loads come before the stores, which spares them a wait whenever the processor
        // takes two addresses for one. So they must all fit in registers.
        None => {
            let loads = steps.order.iter().filter(|&&index| steps.all[index].is_load()).count();
            let factor = (UNROLLED / single.cost).min(LOADED_VECTORS / loads.max(1));
            least * factor.min(UNROLL_FACTOR) as u32
        }
    };
    let rounds = 1 << rounds.max(least).ilog2();
    Some(if rounds > least { vec![write(rounds), single] } else { vec![single] })
}

/// For each step, whether its lanes are apart and some user would take them as vectors.
fn wanted_as_vectors(func: &Function, steps: &Steps) -> Vec<bool> {
    let mut is_wanted = vec![false; steps.all.len()];
    let extracts = is_worth_extracting(func, steps);
    for &index in steps.order.iter().rev() {
        let step = &steps.all[index];
        is_wanted[index] |= step.action == Action::Carried;
        is_wanted[index] &= steps.spread(Computed(index)) == Apart;
        let args = match step.action {
            Action::Enter | Action::Repeat(_) => &step.args[..],
            Action::ComputeIf(_) => &step.args[step.args.len() - 1..],
            Action::Compute(Op::StoreBuffer(part)) => {
                let stored = steps.ty(func, step.args[2]);
                if extracts || is_dense(steps, step, part, stored) { &step.args[2..] } else { &[] }
            }
            Action::Compute(op) if is_wanted[index] && has_vector_form(func, steps, op, step) => {
                &step.args
            }
            _ => &[],
        };
        for arg in args {
            if let Computed(arg) = *arg {
                is_wanted[arg] = true;
            }
        }
    }
    is_wanted
}

/// Whether a round computes so much that vectors pay, even if each lane must be loaded or stored
/// by itself, as the fields of a struct are.
fn is_worth_extracting(func: &Function, steps: &Steps) -> bool {
    let mut balance = 0;
    for &index in steps.order.iter().filter(|&&index| steps.spread(Computed(index)) == Apart) {
        let step = &steps.all[index];
        let is_long = step.ty.as_integer().is_some_and(|scalar| scalar.size() == 8);
        match step.action {
            Action::Compute(Op::LoadBuffer(part) | Op::StoreBuffer(part)) => {
                let ty = step.args.get(2).map_or(step.ty, |&stored| steps.ty(func, stored));
                balance -= if is_dense(steps, step, part, ty) { 0 } else { 3 };
            }
            Action::Compute(op) if !is_long && has_vector_form(func, steps, op, step) => {
                balance += 1
            }
            _ => {}
        }
    }
    balance > 0
}

/// Whether a load or store is of adjacent scalars.
fn is_dense(steps: &Steps, step: &Step, part: BufferPart, ty: Ty) -> bool {
    steps.spread(step.args[1]) == Consecutive
        && ty.as_scalar().is_some_and(|scalar| scalar.size() == part.stride)
}

fn has_vector_form(func: &Function, steps: &Steps, op: Op, step: &Step) -> bool {
    use BinaryOp::{And, Div, Mul, MulHigh, Or, Rem, Rotl, Rotr, Shl, Shr, Xor};
    let operand = step.args.last().and_then(|&arg| steps.ty(func, arg).as_scalar());
    let (Some(operand), Some(result)) = (operand, step.ty.as_scalar()) else { return false };
    match op {
        Op::Convert => converts(operand, result),
        Op::Select | Op::Bitcast | Op::Unary(UnaryOp::Not) | Op::Binary(And | Or | Xor) => true,
        _ if operand == Scalar::Bool => false,
        Op::Unary(UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcnt) => false,
        Op::Binary(MulHigh | Rotl | Rotr) => false,
        Op::Binary(Div | Rem) => result.is_float(),
        // Two 64-bit products take eight instructions in a vector, and two outside one.
        Op::Binary(Mul) => result.is_float() || matches!(result.size(), 2 | 4),
        Op::Binary(Shl | Shr) => steps.spread(step.args[1]) == Same,
        Op::Unary(_) | Op::Binary(_) | Op::Compare(_) => true,
        _ => false,
    }
}

struct Writer<'a> {
    group: Group<'a>,
    anchors: &'a Anchors,
    is_wanted: &'a [bool],
    narrow: Block,
    /// The block that leaves this group's first round to the old body.
    side_exit: Option<Block>,
    open: Vec<InnerLoop>,
}

struct InnerLoop {
    header: Block,
    /// The block after it, and the results that are there, once its test has been written.
    after: Option<(Block, Vec<Widened>)>,
}

impl Writer<'_> {
    fn write_steps(&mut self) {
        let steps = &self.group.round.steps;
        for &index in &steps.order {
            let step = &steps.all[index];
            self.group.position = step.position;
            match step.action {
                Action::Compute(op) => self.group.results[index] = self.compute(index, op, step),
                Action::ComputeIf(op) => self.group.results[index] = self.compute_if(op, step),
                Action::Require(wanted) => self.require(step.args[0], wanted),
                Action::Enter => self.enter_loop(index, step),
                Action::Carried => {}
                Action::While(wanted) => {
                    let after = self.group.func.add_block();
                    let condition = self.group.first(step.args[0]);
                    self.leave_unless(condition, wanted, Target::to(after));
                    let inner = self.open.last_mut().expect("a test is inside its loop");
                    inner.after = Some((after, self.group.results.clone()));
                }
                Action::Repeat(entered) => {
                    let inner = self.open.pop().expect("loops nest");
                    let args = self.variables(entered, step).concat().into();
                    self.exit(Exit::Jump(Target { block: inner.header, args }));
                    (self.group.block, self.group.results) = inner.after.expect("it has a test");
                }
            }
        }
    }

    fn compute(&mut self, index: usize, op: Op, step: &Step) -> Widened {
        let group = &mut self.group;
        let steps = &group.round.steps;
        match (group.spread(Computed(index)), op) {
            (Consecutive, Op::Binary(clamp @ (BinaryOp::Min | BinaryOp::Max))) => {
                let place = usize::from(group.spread(step.args[0]) == Same);
                let [count, bound] = [place, 1 - place].map(|it| group.first(step.args[it]));
                self.keep_within(count, bound, clamp == BinaryOp::Min);
                return Widened::of_first(count);
            }
            (Same | Consecutive, _) => {
                let args: Values = step.args.iter().map(|&arg| group.first(arg)).collect();
                return Widened::of_first(group.emit(op, &args, step.ty));
            }
            (Apart, Op::LoadBuffer(part) | Op::StoreBuffer(part))
                if group.spread(step.args[1]) == Consecutive =>
            {
                return self.access(step, part, self.is_wanted[index]);
            }
            (Apart, _) => {}
        }
        // Moving 64-bit integers into vectors costs more than the vectors save.
        let is_long = step.ty.as_integer().is_some_and(|scalar| scalar.size() == 8);
        let is_in_scalars = |&arg: &Lanes| group.spread(arg) == Apart && group.held(arg).is_none();
        if self.is_wanted[index]
            && has_vector_form(group.func, steps, op, step)
            && !(is_long && step.args.iter().any(is_in_scalars))
        {
            return Widened::of_vectors(self.in_vectors(op, step));
        }
        let args: Vec<_> = step.args.iter().map(|&arg| group.scalars(arg)).collect();
        Widened::of_scalars(group.each(op, &args, step.ty))
    }

    fn in_vectors(&mut self, op: Op, step: &Step) -> Values {
        let group = &mut self.group;
        let mut result = step.ty.as_scalar().expect("it has a vector form");
        let mut operands = group.scalar(step.args[step.args.len() - 1]);
        if op == Op::Convert {
            return group.convert(step.args[0], result);
        } else if operands == Scalar::Bool {
            let mask = step.args.iter().find_map(|&arg| group.held(arg));
            operands = mask.map_or(Scalar::I32, |masks| group.lane(masks[0]));
        }
        if result == Scalar::Bool {
            result = Ty::mask_lane(operands);
        }
        let args = step.args.iter().enumerate().map(|(place, &arg)| match (op, place) {
            (Op::Binary(BinaryOp::Shl | BinaryOp::Shr), 1) => group.scalars(arg),
            (Op::Select, 0) => group.vectors(arg, Ty::mask_lane(result)),
            _ => group.vectors(arg, operands),
        });
        let args: Vec<_> = args.collect();
        let op = match op {
            Op::Unary(op) => VectorOp::Unary(op),
            Op::Binary(op) => VectorOp::Binary(op),
            Op::Compare(op) => VectorOp::Compare(op),
            Op::Select => VectorOp::Select,
            Op::Bitcast => VectorOp::Bitcast,
            _ => unreachable!("it has a vector form"),
        };
        group.each(Op::Vector(op), &args, Ty::Vector(result))
    }

    /// A load or store at consecutive indices.
    fn access(&mut self, step: &Step, part: BufferPart, is_wanted: bool) -> Widened {
        let group = &mut self.group;
        let memory = group.first(step.args[0]);
        let (index, distance) = match step.args[1] {
            Counting(start) if let Some(&(anchor, distance)) = self.anchors.get(&start) => {
                (group.first(Counting(anchor)), distance)
            }
            index => (group.first(index), 0),
        };
        let stored = step.args.get(2).copied();
        let ty = stored.map_or(step.ty, |stored| Ty::Scalar(group.scalar(stored)));
        let scalar = ty.as_scalar().expect("a buffer holds scalars");
        let in_vectors = is_dense(&group.round.steps, step, part, ty)
            && stored.map_or(is_wanted, |it| group.spread(it) != Apart || group.held(it).is_some());
        let lane = if scalar == Scalar::Bool { Scalar::I8 } else { scalar };
        let values = stored.map(|stored| match scalar {
            _ if !in_vectors => group.scalars(stored),
            Scalar::Bool => group.convert(stored, lane),
            _ => group.vectors(stored, lane),
        });
        let per_access = if in_vectors { Ty::lanes(lane) } else { 1 };
        let accesses = (0..group.rounds / per_access).map(|number| {
            let offset = part.offset + (distance + number * per_access) * part.stride;
            let part = BufferPart { offset, ..part };
            let (op, ty) = match (in_vectors, values.is_some()) {
                (true, false) => (Op::Vector(VectorOp::Load(part)), Ty::Vector(lane)),
                (true, true) => (Op::Vector(VectorOp::Store(part)), Ty::Void),
                (false, false) => (Op::LoadBuffer(part), step.ty),
                (false, true) => (Op::StoreBuffer(part), Ty::Void),
            };
            let value = values.as_ref().map(|values| values[number as usize]);
            group.emit(op, &[memory, index].into_iter().chain(value).collect::<Values>(), ty)
        });
        let mut results: Values = accesses.collect();
        if in_vectors && step.ty == Ty::BOOL {
            let zero = group.integer(lane, 0);
            let zeros = Values::from_elem(group.invariant(Some(zero), lane), results.len());
            let is_true = Op::Vector(VectorOp::Compare(CompareOp::Ne));
            results = group.each(is_true, &[results, zeros], Ty::Vector(lane));
        }
        if in_vectors { Widened::of_vectors(results) } else { Widened::of_scalars(results) }
    }

    /// Calls the library for every lane, unless none needs it. The results are then left as the
    /// first operands, which no selection takes.
    fn compute_if(&mut self, op: Op, step: &Step) -> Widened {
        let (&needed, operands) = step.args.split_last().expect("it has a condition");
        let group = &mut self.group;
        if step.args.iter().all(|&arg| group.spread(arg) == Same) {
            let args: Values = operands.iter().map(|&arg| group.first(arg)).collect();
            return Widened::of_first(group.emit(op, &args, step.ty));
        }
        let lane = group.scalar(operands[0]);
        let masks = group.vectors(needed, Ty::mask_lane(lane));
        let or = |a, b| group.vector(VectorOp::Binary(BinaryOp::Or), &[a, b], Ty::mask_lane(lane));
        let mask = masks.into_iter().reduce(or).expect("a group has a vector");
        let any = group.emit(Op::Vector(VectorOp::Any), &[mask], Ty::BOOL);
        let unused = group.vectors(operands[0], lane);
        let join = group.func.add_block();
        let params = group.func.add_params(join, &group.func.tys(&unused));
        self.leave_unless(any, true, Target { block: join, args: unused });

        let group = &mut self.group;
        let (before, cost) = (group.results.clone(), group.cost);
        let args: Vec<_> = operands.iter().map(|&arg| group.scalars(arg)).collect();
        let results = group.each(op, &args, step.ty);
        let args =
            results.chunks(Ty::lanes(lane) as usize).map(|it| group.pack(it, lane)).collect();
        self.exit(Exit::Jump(Target { block: join, args }));
        (self.group.block, self.group.results, self.group.cost) = (join, before, cost);
        Widened::of_vectors(params)
    }

    fn require(&mut self, condition: Lanes, wanted: bool) {
        let group = &mut self.group;
        if let Computed(step) = condition
            && let Step { action: Action::Compute(op), args, .. } = &group.round.steps.all[step]
            && let Some((Relation::Ordered { gap: 1, as_unsigned }, [count, bound])) =
                args[..].try_into().ok().and_then(|args| Relation::of(*op, args, wanted))
            && (group.spread(count), group.spread(bound)) == (Consecutive, Same)
        {
            let [count, bound] = [count, bound].map(|it| match group.first(it) {
                it if as_unsigned => group.emit(Op::Convert, &[it], Ty::Scalar(Scalar::U64)),
                it => it,
            });
            return self.keep_within(count, bound, true);
        }
        let mut conditions = group.scalars(condition);
        conditions.dedup();
        conditions.into_iter().for_each(|condition| self.side_exit_unless(condition, wanted));
    }

    /// Takes the side exit unless the consecutive integers from `first` on are all below `bound`,
    /// or if it is not an upper bound, all at least that.
    fn keep_within(&mut self, first: Value, mut bound: Value, is_upper: bool) {
        let group = &mut self.group;
        let ty = group.func.ty(first);
        let scalar = ty.as_scalar().expect("only integers are consecutive");
        let least = u64::from(scalar.is_signed()) << (8 * scalar.size() - 1);
        if !is_upper {
            let holds = group.emit(Op::Compare(CompareOp::Ge), &[first, bound], Ty::BOOL);
            bound = group.integer(scalar, !least);
            self.side_exit_unless(holds, true);
        }
        // The bound is lowered to leave room for the other lanes, but never so far that it wraps.
        let group = &mut self.group;
        let others = u64::from(group.rounds - 1);
        let [floor, others] = [least + others, others].map(|bits| group.integer(scalar, bits));
        let bound = group.emit(Op::Binary(BinaryOp::Max), &[bound, floor], ty);
        let bound = group.emit(Op::Binary(BinaryOp::Sub), &[bound, others], ty);
        let holds = group.emit(Op::Compare(CompareOp::Lt), &[first, bound], Ty::BOOL);
        self.side_exit_unless(holds, true);
    }

    fn side_exit_unless(&mut self, condition: Value, wanted: bool) {
        let group = &mut self.group;
        let side_exit = *self.side_exit.get_or_insert_with(|| {
            let here = std::mem::replace(&mut group.block, group.func.add_block());
            let counter = group.first(Counting(group.round.start));
            let exit = Exit::Jump(enter(self.narrow, counter));
            group.func.set_exit(group.block, exit, group.position);
            std::mem::replace(&mut group.block, here)
        });
        self.leave_unless(condition, wanted, Target::to(side_exit));
    }

    fn leave_unless(&mut self, condition: Value, wanted: bool, out: Target) {
        let next = self.group.func.add_block();
        let targets = if wanted { [Target::to(next), out] } else { [out, Target::to(next)] };
        self.exit(Exit::Branch(condition, targets));
        self.group.block = next;
    }

    fn enter_loop(&mut self, entered: usize, step: &Step) {
        let variables = self.variables(entered, step);
        let group = &mut self.group;
        let header = group.func.add_block();
        for (variable, initial) in (entered + 1..).zip(&variables) {
            let params = group.func.add_params(header, &group.func.tys(initial));
            group.results[variable] = match group.spread(Computed(variable)) {
                Apart => Widened::of_vectors(params),
                Same | Consecutive => Widened::of_first(params[0]),
            };
        }
        self.exit(Exit::Jump(Target { block: header, args: variables.concat().into() }));
        self.group.block = header;
        self.open.push(InnerLoop { header, after: None });
    }

    /// The operands of `step`, in the forms of the variables of the loop that starts at `entered`.
    fn variables(&mut self, entered: usize, step: &Step) -> Vec<Vec<Value>> {
        let group = &mut self.group;
        let variable = |(variable, &arg)| match group.spread(Computed(variable)) {
            Apart if group.scalar(arg) == Scalar::Bool => group.vectors(arg, Scalar::I32).to_vec(),
            Apart => group.vectors(arg, group.scalar(arg)).to_vec(),
            Same | Consecutive => vec![group.first(arg)],
        };
        (entered + 1..).zip(&step.args).map(variable).collect()
    }

    fn exit(&mut self, exit: Exit) {
        self.group.func.set_exit(self.group.block, exit, self.group.position);
    }
}
