//! The ranges of integers, at every width and for every back end.
//!
//! It has two parts. This file gives each value an [`Interval`], which branches and passed checks
//! narrow at the points that they dominate. `prove` answers questions that relate several values,
//! such as whether an index is below a length, from those intervals and the same tests.
//!
//! All reasoning is in true integers. An instruction is taken for the sum or product that it looks
//! like only once that is known to fit its type. The intervals never ask the prover, and the prover
//! assumes a claim only of a loop's earlier rounds, so nothing is proved from itself.

mod interval;
mod linear;
mod prove;
mod relation;
mod scope;
#[cfg(test)]
mod tests;

use std::ops::Range;

use cranelift_entity::{EntitySet, SecondaryMap};
use ilx::{BinaryOp, Scalar};
use rustc_hash::FxHashMap;

pub use self::interval::Interval;
pub(crate) use self::linear::Linear;
pub use self::prove::Effort;
pub(crate) use self::relation::Relation;
pub use self::scope::Point;
use self::{prove::Fact, scope::Scoped};
use crate::budgets::ranges::GUESSES;
use crate::ssa::{Block, Cfg, Exit, Function, Op, Ty, Value, ValueData};

/// The lengths of an array whose elements take room. No processor has more addresses than this.
const LENGTHS: Interval = Interval::new(0, 1 << 57);

/// The results of the operations that a back end knows more about, such as a work-item's id.
pub type Known<'a> = &'a dyn Fn(Op) -> Option<Interval>;

/// True of one function, as long as its instructions and edges stay as they are.
pub struct Ranges {
    cfg: Cfg,
    homes: SecondaryMap<Value, Block>,
    /// Just before each instruction; for a parameter, the start of its block.
    points: SecondaryMap<Value, Point>,
    intervals: Intervals,
    facts: FxHashMap<Value, Scoped<Fact>>,
}

/// What one walk over the function finds.
#[derive(Default)]
struct Intervals {
    /// Where there is none, a value may be any of its type.
    anywhere: SecondaryMap<Value, Option<Interval>>,
    narrowed: FxHashMap<Value, Scoped<Interval>>,
    never_wraps: EntitySet<Value>,
    /// Where a test for overflow has shown that an operation on these operands does not wrap.
    checked: FxHashMap<(BinaryOp, [Value; 2]), Scoped<()>>,
    /// In the order of their scopes.
    tests: Vec<PassedTest>,
}

/// What holds after a branch has gone one way, or a check has passed.
struct PassedTest {
    scope: Range<Point>,
    /// Where the test was made.
    before: Point,
    relation: Relation,
    operands: [Value; 2],
}

/// A guess that a loop's parameter never goes below, or above, the values that it starts with.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Guess {
    never_falls: bool,
    never_rises: bool,
}

type Guesses = SecondaryMap<Value, Guess>;

impl Ranges {
    /// Guesses which way each counter of a loop goes, and drops the guesses that its back edges
    /// refute. Once none is refuted, all that are left hold by induction.
    pub fn new(func: &Function, known: Known) -> Ranges {
        let cfg = Cfg::new(func);
        let mut points = SecondaryMap::with_capacity(func.values.len());
        for &block in &cfg.order {
            let mut point = Point::start(&cfg, block);
            func.blocks[block].params.iter().for_each(|&param| points[param] = point);
            for &inst in &func.blocks[block].insts {
                point = point.next();
                points[inst] = point;
            }
        }
        let mut order = cfg.order.clone();
        order.sort_unstable_by_key(|&block| cfg.subtree(block).start);
        let walk = Walk { func, cfg: &cfg, order, points: &points, known };

        let mut guesses = walk.first_guesses();
        let confirmed = (0..GUESSES).find_map(|_| {
            let intervals = walk.assuming(&guesses);
            walk.confirm(&intervals, &mut guesses).then_some(intervals)
        });
        let intervals = confirmed.unwrap_or_else(|| walk.assuming(&Guesses::new()));
        let homes = func.defining_blocks();
        let mut ranges = Ranges { cfg, homes, points, intervals, facts: FxHashMap::default() };
        ranges.index_facts(func);
        ranges
    }

    /// The point just before an instruction.
    pub fn before(&self, inst: Value) -> Point {
        self.points[inst]
    }

    /// The interval of an integer at a point where it is defined.
    pub fn at(&self, func: &Function, value: Value, point: Point) -> Interval {
        self.intervals.at(func, value, point)
    }

    /// Whether the result of an integer instruction is always the true one.
    pub fn never_wraps(&self, inst: Value) -> bool {
        self.intervals.never_wraps.contains(inst)
    }
}

impl Intervals {
    fn at(&self, func: &Function, value: Value, point: Point) -> Interval {
        if let Some(literal) = func.as_literal(value) {
            return Interval::of(literal);
        }
        let narrowed = self.narrowed.get(&value).and_then(|scoped| scoped.at(point).next());
        narrowed.copied().or(self.anywhere[value]).unwrap_or_else(|| whole(func, value))
    }

    /// Whether `inst` is arithmetic that has passed its test for overflow at `point`.
    fn is_checked(&self, inst: &ValueData, point: Point) -> bool {
        let (Op::Binary(op), &[a, b]) = (inst.op, &inst.args[..]) else { return false };
        self.checked.get(&(op, [a, b])).is_some_and(|scoped| scoped.at(point).next().is_some())
    }

    fn learn(&mut self, func: &Function, test: PassedTest) {
        let [a, b] = test.operands.map(|value| self.at(func, value, test.scope.start));
        let narrowed = match test.relation {
            Relation::Equal => [b, a],
            Relation::Unequal => [without(a, b), without(b, a)],
            // Read as unsigned, a negative number is above all others.
            Relation::Ordered { as_unsigned: true, .. } if b.low < 0 => return,
            Relation::Ordered { gap, as_unsigned } => {
                let least = if as_unsigned { a.low.max(0) } else { a.low };
                let gap = i128::from(gap);
                [Interval::new(least, b.high - gap), Interval::new(least + gap, b.high)]
            }
        };
        for ((value, old), new) in test.operands.into_iter().zip([a, b]).zip(narrowed) {
            // If nothing is left, the code never runs, and any interval is as true as another.
            if let Some(both) = old.meet(new).filter(|&both| both != old) {
                self.narrowed.entry(value).or_default().push(test.scope.clone(), both);
            }
        }
        self.tests.push(test);
    }
}

fn whole(func: &Function, value: Value) -> Interval {
    Interval::whole(func.ty(value).as_integer().expect("only an integer has a range"))
}

/// `interval`, less `excluded` if that is a single number at one of its ends.
fn without(interval: Interval, excluded: Interval) -> Interval {
    let is_excluded = |end| i128::from(excluded.single() == Some(end));
    let Interval { low, high } = interval;
    Interval::new(low + is_excluded(low), high - is_excluded(high))
}

struct Walk<'a> {
    func: &'a Function,
    cfg: &'a Cfg,
    /// The blocks in the order of their points, in which only back edges go back.
    order: Vec<Block>,
    points: &'a SecondaryMap<Value, Point>,
    known: Known<'a>,
}

impl Walk<'_> {
    /// Each back edge, as the parameter that it sets, the value that it passes and its source.
    fn passed_back(&self) -> impl Iterator<Item = (Value, Value, Block)> {
        let (func, cfg) = (self.func, self.cfg);
        let headers = cfg.order.iter().filter(|&&block| cfg.is_loop_header(block));
        let passed = headers.flat_map(move |&header| {
            let edges =
                cfg.edges_in(header).iter().filter(move |it| cfg.goes_back(it.from, header));
            edges.flat_map(move |&edge| {
                let pairs = func.blocks[header].params.iter().zip(func.edge_args(edge));
                pairs.map(move |(&param, &arg)| (param, arg, edge.from))
            })
        });
        passed.filter(|&(param, ..)| func.ty(param).as_integer().is_some())
    }

    /// A parameter that is added to is likely to rise, unless a negative constant is added. One
    /// that is subtracted from, halved or divided is likely to fall.
    fn first_guesses(&self) -> Guesses {
        let mut guesses = Guesses::new();
        for (param, arg, _) in self.passed_back() {
            let step = &self.func.values[arg];
            let is_negative =
                |&by: &Value| self.func.as_literal(by).is_some_and(|it| Interval::of(it).low < 0);
            let falls = match step.op {
                Op::Binary(BinaryOp::Add) if step.args.contains(&param) => {
                    step.args.iter().any(is_negative)
                }
                Op::Binary(BinaryOp::Sub | BinaryOp::Shr | BinaryOp::Div)
                    if step.args[0] == param =>
                {
                    true
                }
                _ => continue,
            };
            guesses[param] = Guess { never_falls: !falls, never_rises: falls };
        }
        guesses
    }

    /// Whether every loop keeps its parameters in their intervals. Drops the guesses that fail.
    fn confirm(&self, intervals: &Intervals, guesses: &mut Guesses) -> bool {
        let mut all_hold = true;
        for (param, arg, from) in self.passed_back() {
            let Some(assumed) = intervals.anywhere[param] else { continue };
            let passed = intervals.at(self.func, arg, Point::end(self.cfg, from));
            guesses[param].never_falls &= passed.low >= assumed.low;
            guesses[param].never_rises &= passed.high <= assumed.high;
            all_hold &= passed.is_within(assumed);
        }
        all_hold
    }

    fn assuming(&self, guesses: &Guesses) -> Intervals {
        let mut intervals = Intervals::default();
        for &block in &self.order {
            self.enter(&mut intervals, guesses, block);
            for &inst in &self.func.blocks[block].insts {
                self.instruction(&mut intervals, block, inst);
            }
        }
        intervals
    }

    fn enter(&self, intervals: &mut Intervals, guesses: &Guesses, block: Block) {
        let (func, cfg) = (self.func, self.cfg);
        let edges = cfg.edges_in(block);
        let entries = &edges[..edges.partition_point(|edge| !cfg.goes_back(edge.from, block))];
        for (index, &param) in func.blocks[block].params.iter().enumerate() {
            let Some(scalar) = func.ty(param).as_integer() else { continue };
            // The parameters of the entry, and the results of a call, come by no edge.
            let passed = entries.iter().filter_map(|&edge| {
                let &arg = func.edge_args(edge).get(index)?;
                Some(intervals.at(func, arg, Point::end(cfg, edge.from)))
            });
            let Some(mut interval) = passed.reduce(Interval::hull) else { continue };
            if cfg.is_loop_header(block) && !guesses[param].never_falls {
                interval.low = Interval::whole(scalar).low;
            }
            if cfg.is_loop_header(block) && !guesses[param].never_rises {
                interval.high = Interval::whole(scalar).high;
            }
            intervals.anywhere[param] = Some(interval);
        }
        if let [entry] = entries
            && let Exit::Branch(condition, _) = func.blocks[entry.from].exit
        {
            let scope = Point::start(cfg, block).scope(cfg, block);
            self.learn(intervals, condition, entry.index == 0, Point::end(cfg, entry.from), scope);
        }
    }

    fn learn(
        &self,
        intervals: &mut Intervals,
        condition: Value,
        outcome: bool,
        before: Point,
        scope: Range<Point>,
    ) {
        let test = &self.func.values[condition];
        if let (Op::Overflows(op), &[a, b], false) = (test.op, &test.args[..], outcome) {
            intervals.checked.entry((op.wrapping(), [a, b])).or_default().push(scope.clone(), ());
        }
        for (relation, operands) in Relation::implied_by(self.func, condition, outcome) {
            let test = PassedTest { scope: scope.clone(), before, relation, operands };
            intervals.learn(self.func, test);
        }
    }

    fn instruction(&self, intervals: &mut Intervals, block: Block, inst: Value) {
        let data = &self.func.values[inst];
        let point = self.points[inst];
        let after = point.next().scope(self.cfg, block);
        match (data.op, data.ty.as_integer()) {
            (Op::TrapIf { when, .. }, _) => {
                self.learn(intervals, data.args[0], !when, point, after)
            }
            // An array with elements that take room has been made, so its length is a possible one.
            (Op::NewArray(_), _) if data.args.len() > 1 => {
                let length = data.args[0];
                let possible = intervals.at(self.func, length, point).meet(LENGTHS);
                if let Some(possible) = possible {
                    intervals.narrowed.entry(length).or_default().push(after, possible);
                }
            }
            (_, Some(scalar)) => {
                let whole = Interval::whole(scalar);
                let mut result = self.true_result(intervals, inst, scalar);
                if intervals.is_checked(data, point) {
                    result = result.unwrap_or(whole).meet(whole);
                }
                if let Some(result) = result.filter(|it| it.is_within(whole)) {
                    intervals.anywhere[inst] = Some(result);
                    intervals.never_wraps.insert(inst);
                }
            }
            (_, None) => {}
        }
    }

    /// Holds every result of `inst`, before it is wrapped to its type.
    fn true_result(&self, intervals: &Intervals, inst: Value, scalar: Scalar) -> Option<Interval> {
        let data = &self.func.values[inst];
        let operand = |index: usize| intervals.at(self.func, data.args[index], self.points[inst]);
        (self.known)(data.op).or_else(|| match data.op {
            Op::Unary(op) => operand(0).unary(op, scalar),
            Op::Binary(op) => operand(0).binary(op, operand(1), scalar),
            Op::Select => Some(operand(1).hull(operand(2))),
            Op::Convert if self.func.ty(data.args[0]) == Ty::BOOL => Some(Interval::new(0, 1)),
            Op::Convert => self.func.ty(data.args[0]).as_integer().map(|_| operand(0)),
            Op::StrCompare => Some(Interval::new(-1, 1)),
            Op::Hash(_) => Some(Interval::whole(Scalar::U32)),
            Op::Length { takes_room: true } => Some(LENGTHS),
            Op::Length { takes_room: false } | Op::LentLength => {
                Some(Interval::new(0, i64::MAX.into()))
            }
            _ => None,
        })
    }
}
