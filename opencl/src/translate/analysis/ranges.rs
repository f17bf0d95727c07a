//! An interval for each integer.
//!
//! C leaves signed overflow undefined, so ILX's wrapping arithmetic must go through unsigned types
//! unless it is known not to wrap. Knowing so gives `i + 1` where the C would otherwise be hard to
//! read, and for the driver hard to optimise. It also shows that some checks cannot fail.

use cranelift_entity::SecondaryMap;
use ilx::{BinaryOp, CompareOp, Literal, Scalar, UnaryOp, WorkItem};
use ilx_lower::ssa::{Block, Cfg, Exit, Function, Op, Ty, Value};

use super::Buffers;
use crate::buffer::MAX_LENGTH;
use crate::grid::{MAX_GROUP, MAX_ITEMS};
use crate::translate::Kernel;

/// The integers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    /// Every value of an integer type.
    pub fn whole(scalar: Scalar) -> Interval {
        let count = 1i128 << (8 * scalar.size());
        let low = if scalar.is_signed() { -count / 2 } else { 0 };
        Interval { low, high: low + count - 1 }
    }

    fn of(literal: Literal) -> Interval {
        let bits = literal.bits();
        let value =
            if literal.scalar().is_signed() { i128::from(bits as i64) } else { bits.into() };
        Interval { low: value, high: value }
    }

    pub fn has(self, value: i128) -> bool {
        (self.low..=self.high).contains(&value)
    }

    fn within(self, other: Interval) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    fn hull(self, other: Interval) -> Interval {
        Interval { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The results of `op`, without wrapping.
    fn apply(self, op: BinaryOp, other: Interval, width: u32) -> Option<Interval> {
        let (a, b) = (self, other);
        let corners = |f: fn(i128, i128) -> Option<i128>| {
            let all = [f(a.low, b.low)?, f(a.low, b.high)?, f(a.high, b.low)?, f(a.high, b.high)?];
            Some(Interval { low: *all.iter().min()?, high: *all.iter().max()? })
        };
        let is_amount = b.within(Interval { low: 0, high: i128::from(width) - 1 });
        match op {
            BinaryOp::Add => corners(i128::checked_add),
            BinaryOp::Sub => corners(i128::checked_sub),
            BinaryOp::Mul => corners(i128::checked_mul),
            BinaryOp::Min => corners(|a, b| Some(a.min(b))),
            BinaryOp::Max => corners(|a, b| Some(a.max(b))),
            BinaryOp::Div if !b.has(0) => corners(i128::checked_div),
            BinaryOp::Shl if is_amount && a.low >= 0 => corners(|a, n| a.checked_mul(1 << n)),
            BinaryOp::Shr if is_amount => corners(|a, n| Some(a >> n)),
            BinaryOp::Rem if a.low >= 0 && b.low >= 0 => {
                Some(Interval { low: 0, high: a.high.min(b.high - 1).max(0) })
            }
            BinaryOp::And => {
                let high =
                    [a, b].iter().filter(|side| side.low >= 0).map(|side| side.high).min()?;
                Some(Interval { low: 0, high })
            }
            _ => None,
        }
    }
}

/// What a branch shows of a value, in the blocks that one of its sides dominates.
#[derive(Clone)]
struct Guard {
    /// Those blocks, as [`Cfg::subtree`] numbers them.
    region: std::ops::Range<u32>,
    interval: Interval,
    /// A value that it is less than.
    below: Option<Value>,
}

/// A value's guards are searched at each use, so it keeps only the last few.
const GUARDS_PER_VALUE: usize = 8;

/// How often counters are guessed again before giving up on them all.
const ROUNDS: usize = 4;

#[derive(Default)]
pub struct Ranges {
    intervals: SecondaryMap<Value, Option<Interval>>,
    guards: SecondaryMap<Value, Vec<Guard>>,
    /// Whether an arithmetic instruction never wraps.
    exact: SecondaryMap<Value, bool>,
    numbers: SecondaryMap<Block, u32>,
}

impl Ranges {
    /// Guesses that each variable of a loop never goes below its first value, and then checks the
    /// guesses against what the loop passes back. A guess that survives holds by induction.
    pub fn new(kernel: &Kernel, buffers: &Buffers) -> Ranges {
        let Kernel { func, cfg, loops, .. } = kernel;
        let mut may_fall = SecondaryMap::new();
        for _ in 0..ROUNDS {
            let ranges = Ranges::assuming(func, cfg, buffers, &may_fall);
            let mut all_hold = true;
            for header in loops.all.values().map(|data| data.header) {
                for &edge in cfg.edges_in(header) {
                    for (&param, &arg) in
                        func.blocks[header].params.iter().zip(func.edge_args(edge))
                    {
                        if ranges.intervals[param]
                            .is_some_and(|guess| !ranges.at(func, arg, edge.from).within(guess))
                        {
                            (may_fall[param], all_hold) = (true, false);
                        }
                    }
                }
            }
            if all_hold {
                return ranges;
            }
        }
        Ranges::assuming(func, cfg, buffers, &SecondaryMap::with_default(true))
    }

    /// The interval of an integer, where `block` uses it.
    pub fn at(&self, func: &Function, value: Value, block: Block) -> Interval {
        if let Some(literal) = func.as_literal(value) {
            return Interval::of(literal);
        }
        let Ty::Scalar(scalar) = func.ty(value) else { unreachable!("only integers have ranges") };
        let known = self.intervals[value].unwrap_or(Interval::whole(scalar));
        self.guards_at(value, block).fold(known, |known, guard| {
            let (low, high) =
                (known.low.max(guard.interval.low), known.high.min(guard.interval.high));
            if low <= high { Interval { low, high } } else { known }
        })
    }

    pub fn never_wraps(&self, inst: Value) -> bool {
        self.exact[inst]
    }

    /// Whether the `TrapIf` instruction `check`, in `block`, can fail.
    pub fn may_trap(&self, func: &Function, check: Value, block: Block) -> bool {
        let Op::TrapIf(failing, _) = func.values[check].op else { return false };
        let test = &func.values[func.values[check].args[0]];
        let range = |operand: usize| self.at(func, test.args[operand], block);
        match (test.op, failing) {
            (Op::Below, false) => {
                let is_guarded = || {
                    self.guards_at(test.args[0], block)
                        .any(|guard| guard.below == Some(test.args[1]))
                };
                !(range(0).low >= 0 && (range(0).high < range(1).low || is_guarded()))
            }
            (Op::Compare(CompareOp::Eq), true) | (Op::Compare(CompareOp::Ne), false)
                if integer(func, test.args[0]).is_some() =>
            {
                range(0).low <= range(1).high && range(1).low <= range(0).high
            }
            _ => true,
        }
    }

    fn guards_at(&self, value: Value, block: Block) -> impl Iterator<Item = &Guard> {
        self.guards[value].iter().filter(move |guard| guard.region.contains(&self.numbers[block]))
    }

    fn assuming(
        func: &Function,
        cfg: &Cfg,
        buffers: &Buffers,
        may_fall: &SecondaryMap<Value, bool>,
    ) -> Ranges {
        let mut ranges = Ranges::default();
        for &block in &cfg.order {
            ranges.numbers[block] = cfg.subtree(block).start;
            if let [edge] = cfg.edges_in(block)
                && let Exit::Branch(condition, _) = func.blocks[edge.from].exit
            {
                ranges.learn(func, cfg, block, condition, edge.index == 0);
            }
            for (place, &param) in func.blocks[block].params.iter().enumerate() {
                let Some(scalar) = integer(func, param) else { continue };
                let entering = cfg.edges_in(block).iter().filter(|e| !cfg.goes_back(e.from, block));
                let passed = entering.filter_map(|&edge| {
                    Some(ranges.at(func, *func.edge_args(edge).get(place)?, edge.from))
                });
                let first = passed.reduce(Interval::hull);
                ranges.intervals[param] = match cfg.is_loop_header(block) {
                    false => first,
                    true if may_fall[param] => None,
                    true => {
                        first.map(|first| Interval { low: first.low, ..Interval::whole(scalar) })
                    }
                };
            }
            for &inst in &func.blocks[block].insts {
                let Some(scalar) = integer(func, inst) else { continue };
                let result = ranges.result(func, buffers, inst, block, scalar);
                ranges.intervals[inst] = result.filter(|all| all.within(Interval::whole(scalar)));
                ranges.exact[inst] = ranges.intervals[inst].is_some();
            }
        }
        ranges
    }

    fn result(
        &self,
        func: &Function,
        buffers: &Buffers,
        inst: Value,
        block: Block,
        scalar: Scalar,
    ) -> Option<Interval> {
        let inst = &func.values[inst];
        let operand = |index: usize| self.at(func, inst.args[index], block);
        let from = |low: i128, high: u64| Some(Interval { low, high: high.into() });
        let width = 8 * scalar.size();
        match inst.op {
            Op::Binary(op) => operand(0).apply(op, operand(1), width),
            Op::Unary(UnaryOp::Neg) => Interval::default().apply(BinaryOp::Sub, operand(0), width),
            Op::Select => Some(operand(1).hull(operand(2))),
            Op::Convert if func.ty(inst.args[0]) == Ty::BOOL => from(0, 1),
            Op::Convert if integer(func, inst.args[0]).is_some() => Some(operand(0)),
            Op::Length => match buffers.sources(inst.args[0]).find(|o| o.value == inst.args[0]) {
                Some(origin) if origin.length.is_some() => {
                    origin.length.and_then(|length| from(length.into(), length.into()))
                }
                _ => from(0, MAX_LENGTH),
            },
            Op::WorkItem(WorkItem::LocalId, _) => from(0, MAX_GROUP - 1),
            Op::WorkItem(WorkItem::LocalSize, _) => from(1, MAX_GROUP),
            Op::WorkItem(WorkItem::GlobalId | WorkItem::GroupId, _) => from(0, MAX_ITEMS - 1),
            Op::WorkItem(WorkItem::GlobalSize | WorkItem::GroupCount, _) => from(1, MAX_ITEMS),
            _ => None,
        }
    }

    /// Records that `condition` is `holds` in all that `block` dominates.
    fn learn(&mut self, func: &Function, cfg: &Cfg, block: Block, condition: Value, holds: bool) {
        let mut known = vec![(condition, holds)];
        for _ in 0..GUARDS_PER_VALUE {
            let Some((condition, holds)) = known.pop() else { return };
            let test = &func.values[condition];
            let (is_strict, is_rising) = match (test.op, holds) {
                (Op::Unary(UnaryOp::Not), _) => {
                    known.push((test.args[0], !holds));
                    continue;
                }
                (Op::Binary(BinaryOp::And), true) | (Op::Binary(BinaryOp::Or), false) => {
                    known.extend(test.args.iter().map(|&part| (part, holds)));
                    continue;
                }
                (Op::Compare(CompareOp::Lt), _) => (holds, holds),
                (Op::Compare(CompareOp::Le), _) => (!holds, holds),
                (Op::Compare(CompareOp::Gt), _) => (holds, !holds),
                (Op::Compare(CompareOp::Ge), _) => (!holds, !holds),
                _ => continue,
            };
            let Some(scalar) = integer(func, test.args[0]) else { continue };
            let (small, large) =
                (test.args[usize::from(!is_rising)], test.args[usize::from(is_rising)]);
            let (gap, whole) = (i128::from(is_strict), Interval::whole(scalar));
            let at_most = Interval { high: self.at(func, large, block).high - gap, ..whole };
            let at_least = Interval { low: self.at(func, small, block).low + gap, ..whole };
            let below = is_strict.then_some(large);
            for (value, interval, below) in [(small, at_most, below), (large, at_least, None)] {
                let guards = &mut self.guards[value];
                if guards.len() == GUARDS_PER_VALUE {
                    guards.remove(0);
                }
                guards.push(Guard { region: cfg.subtree(block), interval, below });
            }
        }
    }
}

fn integer(func: &Function, value: Value) -> Option<Scalar> {
    match func.ty(value) {
        Ty::Scalar(scalar) if scalar.is_integer() => Some(scalar),
        _ => None,
    }
}
