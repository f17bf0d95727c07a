//! Proves linear inequalities on demand, in the manner of ABCD (Bodík, Gupta and Sarkar, 2000).
//!
//! A goal says that a [`Linear`] sum is not negative at a point. If the intervals do not show that,
//! the value in it that was defined last is eliminated by each bound on it in turn: a test that has
//! passed, its own definition, or its interval. If it is a block parameter, the goal may instead be
//! proved of what each edge passes, which for a loop is an induction on its rounds.
//!
//! For example, `i >> 1 < n` after the test `i < 2 * n`. The goal is `n - q - 1`, where `q` is the
//! shift. Its definition gives `i - 2 * q`, which leaves `2 * n - i - 1`, and that is the test.

use ilx::{BinaryOp, CheckedOp};
use smallvec::SmallVec;

use super::{Interval, Linear, Point, Ranges, Relation, whole};
use crate::budgets::ranges::{PROOF_DEPTH, QUICK_PROOF, SUM_DEPTH, THOROUGH_PROOF};
use crate::ssa::{Block, Function, Op, Value};

/// How hard to search for a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    Quick,
    Thorough,
}

/// What a passed test says of a sum.
#[derive(Clone)]
pub(super) enum Fact {
    NotNegative(Linear),
    /// With the point of the test.
    NotZero(Linear, Point),
}

/// An inequality that holds if `provided`, another, does at its point.
struct Bound {
    holds: Linear,
    provided: Option<(Linear, Point)>,
}

type Bounds = SmallVec<[Bound; 4]>;

impl Ranges {
    /// What `test`, an instruction, always gives at `point`, if it compares integers or asks
    /// whether they overflow.
    pub fn decide(
        &self,
        func: &Function,
        test: Value,
        point: Point,
        effort: Effort,
    ) -> Option<bool> {
        let data = &func.values[test];
        let &[a, b] = &data.args[..] else { return None };
        func.ty(a).as_integer()?;
        if let Op::Overflows(op) = data.op {
            return self.never_overflows(func, op, [a, b], point).then_some(false);
        }
        [true, false].into_iter().find(|&outcome| {
            Relation::of(data.op, [a, b], outcome).is_some_and(|(relation, operands)| {
                self.relates(func, relation, operands, point, effort)
            })
        })
    }

    fn never_overflows(
        &self,
        func: &Function,
        op: CheckedOp,
        [a, b]: [Value; 2],
        point: Point,
    ) -> bool {
        let scalar = func.ty(a).as_integer().expect("only integers overflow");
        let whole = Interval::whole(scalar);
        let result = self.at(func, a, point).binary(op.wrapping(), self.at(func, b, point), scalar);
        let sum = || match op {
            CheckedOp::Add => self.as_sum(func, a).plus(1, &self.as_sum(func, b)),
            CheckedOp::Sub => self.difference(func, a, b),
            CheckedOp::Mul => None,
        };
        result.is_some_and(|result| result.is_within(whole))
            || sum().is_some_and(|sum| self.fits(func, &sum, whole, point))
    }

    fn relates(
        &self,
        func: &Function,
        relation: Relation,
        [a, b]: [Value; 2],
        point: Point,
        effort: Effort,
    ) -> bool {
        let is_ordered = |a, b, gap: u8| {
            // Writing a value as a sum forgets what its own interval says.
            self.at(func, a, point).high + i128::from(gap) <= self.at(func, b, point).low
                || self.difference(func, b, a).is_some_and(|excess| {
                    self.proves(func, &excess.offset(-i128::from(gap)), point, effort)
                })
        };
        match relation {
            Relation::Equal => is_ordered(a, b, 0) && is_ordered(b, a, 0),
            Relation::Unequal => is_ordered(a, b, 1) || is_ordered(b, a, 1),
            Relation::Ordered { gap, as_unsigned } => {
                is_ordered(a, b, gap) && (!as_unsigned || self.is_natural(func, a, point, effort))
            }
        }
    }

    /// Whether the integer `value` is never negative at `point`.
    pub fn is_natural(&self, func: &Function, value: Value, point: Point, effort: Effort) -> bool {
        self.at(func, value, point).low >= 0
            || self.proves(func, &self.as_sum(func, value), point, effort)
    }

    /// Whether `sum` always lies in `interval` at `point`.
    pub(crate) fn fits(
        &self,
        func: &Function,
        sum: &Linear,
        interval: Interval,
        point: Point,
    ) -> bool {
        let excess = sum.clone().offset(-interval.low);
        let shortfall = Linear::number(interval.high).plus(-1, sum);
        let proves = |goal: Linear| self.proves(func, &goal, point, Effort::Thorough);
        shortfall.is_some_and(proves) && proves(excess)
    }

    fn proves(&self, func: &Function, goal: &Linear, point: Point, effort: Effort) -> bool {
        let fuel = match effort {
            Effort::Quick => QUICK_PROOF,
            Effort::Thorough => THOROUGH_PROOF,
        };
        Search { ranges: self, func, fuel, depth: 0, hypotheses: Vec::new() }.prove(goal, point)
    }

    /// `value`, seen through the instructions that never wrap.
    fn as_sum(&self, func: &Function, value: Value) -> Linear {
        self.expand(func, value, SUM_DEPTH)
    }

    fn expand(&self, func: &Function, value: Value, depth: u32) -> Linear {
        let definition = || Linear::definition(func, value, |it| self.expand(func, it, depth - 1));
        let sum = (depth > 0 && self.never_wraps(value)).then(definition).flatten();
        sum.unwrap_or_else(|| Linear::value(func, value))
    }

    fn difference(&self, func: &Function, a: Value, b: Value) -> Option<Linear> {
        self.as_sum(func, a).plus(-1, &self.as_sum(func, b))
    }

    /// Files each passed test under the values of its sum.
    pub(super) fn index_facts(&mut self, func: &Function) {
        for test in std::mem::take(&mut self.intervals.tests) {
            let [a, b] = test.operands;
            let mut facts = SmallVec::<[Option<Fact>; 2]>::new();
            let excess = self.difference(func, b, a);
            match test.relation {
                Relation::Unequal => facts.push(excess.map(|it| Fact::NotZero(it, test.before))),
                Relation::Equal => {
                    facts.extend(
                        [excess, self.difference(func, a, b)].map(|it| it.map(Fact::NotNegative)),
                    );
                }
                Relation::Ordered { gap, as_unsigned } => {
                    facts.push(excess.map(|it| Fact::NotNegative(it.offset(-i128::from(gap)))));
                    if as_unsigned {
                        facts.push(Some(Fact::NotNegative(self.as_sum(func, a))));
                    }
                }
            }
            for fact in facts.into_iter().flatten() {
                let (Fact::NotNegative(sum) | Fact::NotZero(sum, _)) = &fact;
                for &(value, _) in &sum.terms {
                    self.facts.entry(value).or_default().push(test.scope.clone(), fact.clone());
                }
            }
        }
    }
}

struct Search<'a> {
    ranges: &'a Ranges,
    func: &'a Function,
    fuel: u32,
    depth: u32,
    /// The goals of the inductions under way. Each is assumed of the earlier rounds of its loop,
    /// and so at every point that the header dominates.
    hypotheses: Vec<(Block, Linear)>,
}

impl Search<'_> {
    fn prove(&mut self, goal: &Linear, point: Point) -> bool {
        let possible = self.interval(goal, point);
        if possible.low >= 0 {
            return true;
        }
        if possible.high < 0 || self.fuel == 0 || self.depth == PROOF_DEPTH {
            return false;
        }
        let values = goal.terms.iter().map(|term| term.0);
        let last = values.max_by_key(|&value| self.ranges.points[value]);
        let last = last.expect("a constant is either negative or not");
        self.fuel -= 1;
        self.depth += 1;
        let holds = self.by_elimination(goal, last, point);
        self.depth -= 1;
        holds
    }

    fn interval(&self, sum: &Linear, point: Point) -> Interval {
        sum.terms.iter().fold(Interval::new(sum.constant, sum.constant), |sum, &(value, by)| {
            let Interval { low, high } = self.ranges.at(self.func, value, point);
            let (least, most) = if by > 0 { (low, high) } else { (high, low) };
            Interval::new(sum.low + by * least, sum.high + by * most)
        })
    }

    fn by_elimination(&mut self, goal: &Linear, value: Value, point: Point) -> bool {
        // With a positive coefficient the goal needs a lower bound, with a negative one an upper.
        let sign = goal.coefficient(value).signum();
        let mut bounds = Bounds::new();
        self.add_facts(&mut bounds, value, sign, point);
        self.add_definition(&mut bounds, value, sign, point);
        let mut rests: SmallVec<[_; 4]> = bounds
            .into_iter()
            .filter_map(|bound| Some((goal.eliminate(value, &bound.holds)?, bound.provided)))
            .collect();
        // One that the intervals settle ends the search, so it should not wait behind a dead end.
        rests.sort_by_cached_key(|(rest, _)| self.interval(rest, point).low < 0);
        let by_bound = rests.into_iter().any(|(rest, provided)| {
            self.prove(&rest, point) && provided.is_none_or(|(side, at)| self.prove(&side, at))
        });
        by_bound || self.by_edges(goal, value) || self.by_interval(goal, value, sign, point)
    }

    fn by_interval(&mut self, goal: &Linear, value: Value, sign: i128, point: Point) -> bool {
        let Interval { low, high } = self.ranges.at(self.func, value, point);
        let worst = Linear::number(if sign > 0 { low } else { high });
        substitute(self.func, goal, [(value, worst)]).is_some_and(|rest| self.prove(&rest, point))
    }

    fn add_facts(&self, bounds: &mut Bounds, value: Value, sign: i128, point: Point) {
        let cfg = &self.ranges.cfg;
        for (header, hypothesis) in &self.hypotheses {
            if Point::start(cfg, *header).scope(cfg, *header).contains(&point) {
                bounds.push(Bound { holds: hypothesis.clone(), provided: None });
            }
        }
        for fact in self.ranges.facts.get(&value).into_iter().flat_map(|facts| facts.at(point)) {
            match fact {
                Fact::NotNegative(sum) => bounds.push(Bound { holds: sum.clone(), provided: None }),
                // A counter that has not passed its limit, and is not at it, is short of it.
                Fact::NotZero(sum, test) => {
                    let toward = sum.times(sign * sum.coefficient(value).signum());
                    bounds.extend(toward.map(|sum| Bound {
                        holds: sum.clone().offset(-1),
                        provided: Some((sum, *test)),
                    }));
                }
            }
        }
    }

    /// Adds the lower bounds that its own instruction puts on `value`, or if `sign` is negative the
    /// upper ones.
    fn add_definition(&self, bounds: &mut Bounds, value: Value, sign: i128, point: Point) {
        let func = self.func;
        let sum_of = |value| self.ranges.as_sum(func, value);
        // `scale * value` is at least, or at most, `limit`.
        let mut add = |scale: i128, limit: Linear, provided: Option<Linear>| {
            let holds = Linear::value(func, value).times(sign * scale);
            let holds = holds.and_then(|scaled| scaled.plus(-sign, &limit));
            let provided = provided.map(|side| (side, point));
            bounds.extend(holds.map(|holds| Bound { holds, provided }));
        };
        let Interval { low: least, high: most } = whole(func, value);
        if let Some(sum) = Linear::definition(func, value, sum_of) {
            // Wrapping lowers only a sum that is too large, and raises only one that is too small.
            let end = if sign > 0 { most } else { least };
            if let Some(fits) = Linear::number(sign * end).plus(-sign, &sum) {
                add(1, sum, (!self.ranges.never_wraps(value)).then_some(fits));
            }
            return;
        }
        let (Op::Binary(op), &[a, b]) = (func.values[value].op, &func.values[value].args[..])
        else {
            return;
        };
        let constant = func.as_literal(b).map(|literal| Interval::of(literal).low);
        let bits = i128::from((most - least + 1).ilog2());
        // A quotient that is rounded down lies within `divisor - 1` below its dividend.
        let rounded_down = |divisor: i128| sum_of(a).offset(if sign > 0 { 1 - divisor } else { 0 });
        match (op, constant) {
            (BinaryOp::Shr, Some(count)) => {
                let divisor = 1 << count.rem_euclid(bits);
                add(divisor, rounded_down(divisor), None);
            }
            (BinaryOp::Div, Some(divisor @ 1..)) => {
                add(divisor, rounded_down(divisor), Some(sum_of(a)));
            }
            (BinaryOp::Rem, _) if sign > 0 => add(1, Linear::number(0), Some(sum_of(a))),
            (BinaryOp::Rem, _) => add(1, sum_of(b).offset(-1), Some(sum_of(b))),
            (BinaryOp::And, _) if sign < 0 => {
                [a, b].into_iter().for_each(|mask| add(1, sum_of(mask), Some(sum_of(mask))));
            }
            (BinaryOp::Min, _) if sign < 0 => {
                [a, b].into_iter().for_each(|it| add(1, sum_of(it), None))
            }
            (BinaryOp::Max, _) if sign > 0 => {
                [a, b].into_iter().for_each(|it| add(1, sum_of(it), None))
            }
            _ => {}
        }
    }

    /// Proves `goal` at the start of the block that has the parameter `param`, edge by edge. Every
    /// other value in it is a parameter there too, or is defined above and so is the same on each.
    fn by_edges(&mut self, goal: &Linear, param: Value) -> bool {
        let (func, ranges) = (self.func, self.ranges);
        let block = ranges.homes[param];
        let edges = ranges.cfg.edges_in(block);
        let is_set_by_edges = func.values[param].op == Op::Param
            && edges.first().is_some_and(|&edge| !func.edge_args(edge).is_empty());
        // The same sum with another constant would only start an endless series of inductions.
        let is_under_way = self.hypotheses.iter().any(|(_, assumed)| assumed.terms == goal.terms);
        if !is_set_by_edges || is_under_way || edges.len() > self.fuel as usize {
            return false;
        }
        self.hypotheses.push((block, goal.clone()));
        let holds = edges.iter().all(|&edge| {
            let pairs = func.blocks[block].params.iter().zip(func.edge_args(edge));
            let passed = pairs
                .filter(|&(&param, _)| goal.coefficient(param) != 0)
                .map(|(&param, &arg)| (param, ranges.as_sum(func, arg)));
            substitute(func, goal, passed)
                .is_some_and(|goal| self.prove(&goal, Point::end(&ranges.cfg, edge.from)))
        });
        self.hypotheses.pop();
        holds
    }
}

/// `sum` with each of some values replaced, all at once.
fn substitute(
    func: &Function,
    sum: &Linear,
    replacements: impl IntoIterator<Item = (Value, Linear)>,
) -> Option<Linear> {
    replacements.into_iter().try_fold(sum.clone(), |result, (value, replacement)| {
        let coefficient = sum.coefficient(value);
        result.plus(-coefficient, &Linear::value(func, value))?.plus(coefficient, &replacement)
    })
}
