//! An interval for each integer.
//!
//! C leaves signed overflow undefined, so ILX's wrapping arithmetic must go through unsigned types
//! unless it is known not to wrap. Knowing so gives `i + 1` where the C would otherwise be hard to
//! read, and for the driver hard to optimise. It also shows that some checks cannot fail.

use cranelift_entity::SecondaryMap;
use ilx::{BinaryOp, CompareOp, Literal, Scalar, UnaryOp, WorkItem};
use ilx_lower::ssa::{Block, Cfg, Exit, Function, Op, Ty, Value};

use crate::buffer::MAX_LENGTH;
use crate::grid::{MAX_GROUP, MAX_ITEMS};
use crate::translate::Options;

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
            BinaryOp::Or | BinaryOp::Xor if a.low >= 0 && b.low >= 0 => {
                let bits = i128::BITS - (a.high | b.high).leading_zeros();
                Some(Interval { low: 0, high: (1 << bits) - 1 })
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

/// How often the guesses about loops are revised before a bolder kind of guess is given up.
const ROUNDS: usize = 4;

/// Which ways a variable of a loop may leave its first value.
#[derive(Clone, Copy, Default)]
struct Drift {
    falls: bool,
    rises: bool,
}

#[derive(Default)]
pub struct Ranges {
    intervals: SecondaryMap<Value, Option<Interval>>,
    guards: SecondaryMap<Value, Vec<Guard>>,
    /// Whether an arithmetic instruction never wraps.
    exact: SecondaryMap<Value, bool>,
    numbers: SecondaryMap<Block, u32>,
}

impl Ranges {
    /// Guesses that each variable of a loop never goes below its first value, nor above it, and
    /// drops the guesses that what the loop passes back refutes. Those left hold by induction.
    pub fn new(func: &Function, cfg: &Cfg, options: &Options) -> Ranges {
        let settle = |rises| {
            let mut drifts = SecondaryMap::with_default(Drift { falls: false, rises });
            (0..ROUNDS).find_map(|_| {
                let ranges = Ranges::assuming(func, cfg, options, &drifts);
                ranges.confirm(func, cfg, &mut drifts).then_some(ranges)
            })
        };
        settle(false).or_else(|| settle(true)).unwrap_or_else(|| {
            let anywhere = SecondaryMap::with_default(Drift { falls: true, rises: true });
            Ranges::assuming(func, cfg, options, &anywhere)
        })
    }

    /// Whether every loop keeps its variables in their intervals. Notes the ways they stray.
    fn confirm(&self, func: &Function, cfg: &Cfg, drifts: &mut SecondaryMap<Value, Drift>) -> bool {
        let mut all_hold = true;
        for &header in cfg.order.iter().filter(|&&block| cfg.is_loop_header(block)) {
            for &edge in cfg.edges_in(header) {
                for (&param, &arg) in func.blocks[header].params.iter().zip(func.edge_args(edge)) {
                    let Some(guess) = self.intervals[param] else { continue };
                    let passed = self.at(func, arg, edge.from);
                    drifts[param].falls |= passed.low < guess.low;
                    drifts[param].rises |= passed.high > guess.high;
                    all_hold &= passed.within(guess);
                }
            }
        }
        all_hold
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
        match (test.op, failing) {
            (Op::Below, false) => {
                let operands = [test.args[0], test.args[1]];
                self.at(func, operands[0], block).low < 0
                    || self.compare(func, CompareOp::Lt, operands, block) != Some(true)
            }
            (Op::Compare(op), _) => {
                self.compare(func, op, [test.args[0], test.args[1]], block) != Some(!failing)
            }
            _ => true,
        }
    }

    /// What comparing `a` with `b` gives in `block`, if they are integers and that is always one
    /// thing.
    pub fn compare(
        &self,
        func: &Function,
        op: CompareOp,
        [a, b]: [Value; 2],
        block: Block,
    ) -> Option<bool> {
        integer(func, a)?;
        let (low, high) =
            (self.least_excess(func, a, b, block), -self.least_excess(func, b, a, block));
        let (always, never) = match op {
            CompareOp::Lt => (high < 0, low >= 0),
            CompareOp::Le => (high <= 0, low > 0),
            CompareOp::Gt => (low > 0, high <= 0),
            CompareOp::Ge => (low >= 0, high < 0),
            CompareOp::Eq => (low == 0 && high == 0, low > 0 || high < 0),
            CompareOp::Ne => (low > 0 || high < 0, low == 0 && high == 0),
        };
        // Both hold only in code that never runs.
        (always != never).then_some(always)
    }

    /// A lower bound on `a - b`.
    fn least_excess(&self, func: &Function, a: Value, b: Value, block: Block) -> i128 {
        // What `sum` adds to `part`, without wrapping.
        let added = |sum: Value, part: Value| {
            let data = &func.values[sum];
            let place = data.args.iter().position(|&arg| arg == part)?;
            (data.op == Op::Binary(BinaryOp::Add) && self.exact[sum])
                .then(|| self.at(func, data.args[1 - place], block))
        };
        let known = [
            added(a, b).map(|step| step.low),
            added(b, a).map(|step| -step.high),
            self.guards_at(b, block).any(|guard| guard.below == Some(a)).then_some(1),
        ];
        let apart = self.at(func, a, block).low - self.at(func, b, block).high;
        known.into_iter().flatten().fold(apart, i128::max)
    }

    fn guards_at(&self, value: Value, block: Block) -> impl Iterator<Item = &Guard> {
        self.guards[value].iter().filter(move |guard| guard.region.contains(&self.numbers[block]))
    }

    fn assuming(
        func: &Function,
        cfg: &Cfg,
        options: &Options,
        drifts: &SecondaryMap<Value, Drift>,
    ) -> Ranges {
        let mut ranges = Ranges::default();
        for &block in &cfg.order {
            ranges.numbers[block] = cfg.subtree(block).start;
            let entering = || cfg.edges_in(block).iter().filter(|e| !cfg.goes_back(e.from, block));
            if let [edge] = entering().collect::<Vec<_>>()[..]
                && let Exit::Branch(condition, _) = func.blocks[edge.from].exit
            {
                ranges.learn(func, cfg, block, condition, edge.index == 0);
            }
            for (place, &param) in func.blocks[block].params.iter().enumerate() {
                let Some(scalar) = integer(func, param) else { continue };
                let passed = entering().filter_map(|&edge| {
                    Some(ranges.at(func, *func.edge_args(edge).get(place)?, edge.from))
                });
                let (Drift { falls, rises }, whole) = (drifts[param], Interval::whole(scalar));
                let is_header = cfg.is_loop_header(block);
                ranges.intervals[param] = passed.reduce(Interval::hull).map(|first| Interval {
                    low: if is_header && falls { whole.low } else { first.low },
                    high: if is_header && rises { whole.high } else { first.high },
                });
            }
            for &inst in &func.blocks[block].insts {
                let Some(scalar) = integer(func, inst) else { continue };
                let result = ranges.result(func, options, inst, block, scalar);
                ranges.intervals[inst] = result.filter(|all| all.within(Interval::whole(scalar)));
                ranges.exact[inst] = ranges.intervals[inst].is_some();
            }
        }
        ranges
    }

    fn result(
        &self,
        func: &Function,
        options: &Options,
        inst: Value,
        block: Block,
        scalar: Scalar,
    ) -> Option<Interval> {
        let inst = &func.values[inst];
        let operand = |index: usize| self.at(func, inst.args[index], block);
        let from = |low: i128, high: u64| Some(Interval { low, high: high.into() });
        let side = |dimension: u8| options.group.map(|group| group[usize::from(dimension)] as u64);
        let width = 8 * scalar.size();
        match inst.op {
            Op::Binary(op) => operand(0).apply(op, operand(1), width),
            Op::Unary(UnaryOp::Neg) => Interval::default().apply(BinaryOp::Sub, operand(0), width),
            Op::Select => Some(operand(1).hull(operand(2))),
            Op::Convert if func.ty(inst.args[0]) == Ty::BOOL => from(0, 1),
            Op::Convert if integer(func, inst.args[0]).is_some() => Some(operand(0)),
            Op::Length => from(0, MAX_LENGTH),
            Op::WorkItem(WorkItem::LocalId, d) => from(0, side(d).unwrap_or(MAX_GROUP) - 1),
            Op::WorkItem(WorkItem::LocalSize, d) => match side(d) {
                Some(side) => from(side.into(), side),
                None => from(1, MAX_GROUP),
            },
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
