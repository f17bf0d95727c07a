//! Removes the bounds tests that a loop's own conditions imply.
//!
//! For each test a small search tries to prove `0 <= index < length` from the branches that
//! dominate it, and by induction over the edges into a loop, in the manner of ABCD (Bodík, Gupta and
//! Sarkar, 2000). Inequalities are over true integers, so a sum counts only where it cannot wrap.

use cranelift_entity::SecondaryMap;
use ilx::{BinaryOp, CompareOp};
use rustc_hash::FxHashMap;

use crate::ssa::*;

/// The steps of search for one test, and the branches on one value that are looked at in each.
const FUEL: u32 = 120;
const BRANCHES: usize = 16;

pub fn remove_bounds_tests(func: &mut Function) -> bool {
    if !func.has_loop() || !func.insts().any(|(_, inst)| inst.op == Op::Below) {
        return false;
    }
    let (zero, truth) = (func.literal(0i64), func.literal(true));
    let (cfg, homes) = (Cfg::new(func), func.defining_blocks());
    let mut facts = FxHashMap::<Value, Vec<(Block, Fact)>>::default();
    for (arm, fact) in cfg.order.iter().filter_map(|&arm| Some((arm, fact(func, &cfg, arm)?))) {
        let (Fact::Ordered(Claim { low: a, high: b, .. }) | Fact::Unequal(a, b)) = fact;
        let base = sum(func, b).map(|(base, _)| base);
        for value in [a, b].into_iter().chain(base).filter(|&value| func.as_const(value).is_none())
        {
            facts.entry(value).or_default().push((arm, fact));
        }
    }
    let (cfg, homes, facts) = (&cfg, &homes, &facts);
    let mut prover =
        Prover { func, cfg, homes, facts, zero, length: zero, assumed: Vec::new(), fuel: 0 };
    let (mut aliases, mut changed) = (Aliases::default(), false);
    for (test, inst) in func.insts().filter(|(_, inst)| inst.op == Op::Below) {
        let (index, length, block) = (inst.args[0], inst.args[1], homes[test]);
        (prover.fuel, prover.length) = (FUEL, length);
        if prover.prove(Claim { low: index, high: length, gap: 1 }, block)
            && prover.prove(Claim { low: zero, high: index, gap: 0 }, block)
        {
            aliases.set(test, truth);
            changed = true;
        }
    }
    func.replace_uses(&mut aliases);
    changed
}

/// `low + gap <= high`
#[derive(Clone, Copy)]
struct Claim {
    low: Value,
    high: Value,
    gap: i128,
}

/// What a branch has shown of two values.
#[derive(Clone, Copy)]
enum Fact {
    Ordered(Claim),
    Unequal(Value, Value),
}

/// `value` as another plus a constant.
fn sum(func: &Function, value: Value) -> Option<(Value, i128)> {
    let ValueData { op: Op::Binary(BinaryOp::Add), args, .. } = &func.values[value] else {
        return None;
    };
    Some((args[0], i128::from(func.as_literal(args[1])?.bits() as i64)))
}

/// What the branch that leads to `arm` has shown.
fn fact(func: &Function, cfg: &Cfg, arm: Block) -> Option<Fact> {
    let &[Edge { from, index }] = cfg.edges_in(arm) else { return None };
    let Exit::Branch(condition, _) = func.blocks[from].exit else { return None };
    let test = &func.values[condition];
    let &[a, b] = &test.args[..] else { return None };
    match (test.op, index == 0) {
        _ if func.ty(a) != Ty::I64 => None,
        (Op::Compare(CompareOp::Lt), true) => {
            Some(Fact::Ordered(Claim { low: a, high: b, gap: 1 }))
        }
        (Op::Compare(CompareOp::Lt), false) => {
            Some(Fact::Ordered(Claim { low: b, high: a, gap: 0 }))
        }
        (Op::Compare(CompareOp::Eq), false) => Some(Fact::Unequal(a, b)),
        _ => None,
    }
}

struct Prover<'a> {
    func: &'a Function,
    cfg: &'a Cfg,
    homes: &'a SecondaryMap<Value, Block>,
    /// What is known of each value, with the block from which it holds, in the order of the blocks.
    facts: &'a FxHashMap<Value, Vec<(Block, Fact)>>,
    zero: Value,
    /// The length in the test. An index that is below it can be stepped up to it without wrapping.
    length: Value,
    /// The hypotheses of the inductions under way.
    assumed: Vec<Claim>,
    fuel: u32,
}

impl Prover<'_> {
    fn prove(&mut self, claim: Claim, block: Block) -> bool {
        let Claim { low, high, gap } = claim;
        let Some(fuel) = self.fuel.checked_sub(1) else { return false };
        self.fuel = fuel;
        let least = self.number(high).or((self.func.values[high].op == Op::Length).then_some(0));
        if low == high || self.number(low).is_some() && self.number(high).is_some() {
            return self.number(low).unwrap_or(0) + gap <= self.number(high).unwrap_or(0);
        }
        self.number(low).zip(least).is_some_and(|(low, least)| low + gap <= least)
            || self.assumed.iter().any(|it| (it.low, it.high) == (low, high) && it.gap >= gap)
            || self.by_facts(claim, block)
            || self.by_sums(claim, block)
            || self.by_induction(claim, low)
            || self.by_induction(claim, high)
    }

    fn number(&self, value: Value) -> Option<i128> {
        self.func.as_literal(value).map(|literal| i128::from(literal.bits() as i64))
    }

    fn by_facts(&mut self, claim: Claim, block: Block) -> bool {
        let Claim { low, high, gap } = claim;
        let (cfg, facts) = (self.cfg, self.facts);
        let about = |value| {
            let all = facts.get(&value).map_or(&[][..], Vec::as_slice);
            all[..all.partition_point(|it| cfg.rank(it.0) <= cfg.rank(block))]
                .iter()
                .rev()
                .take(BRANCHES)
        };
        let holding = about(low).chain(about(high)).filter(|it| cfg.dominates(it.0, block));
        holding.map(|&(arm, fact)| (cfg.edges_in(arm)[0].from, fact)).any(|(before, fact)| {
            match fact {
                Fact::Ordered(it) if it.low == low => {
                    self.prove(Claim { low: it.high, high, gap: gap - it.gap }, before)
                }
                Fact::Ordered(it) if it.high == high && self.number(high).is_none() => {
                    self.prove(Claim { low, high: it.low, gap: gap - it.gap }, before)
                }
                // A counter that has not passed its limit, and is not at it, is short of it.
                Fact::Unequal(counter, limit) if counter == low => {
                    self.prove(Claim { low: limit, high, gap: gap - 1 }, before)
                        && self.prove(Claim { low, high: limit, gap: 0 }, before)
                }
                Fact::Unequal(counter, limit) if counter == high => {
                    self.prove(Claim { low, high: limit, gap: gap - 1 }, before)
                        && self.prove(Claim { low: limit, high, gap: 0 }, before)
                }
                _ => false,
            }
        })
    }

    fn by_sums(&mut self, Claim { low, high, gap }: Claim, block: Block) -> bool {
        let (lower, higher) = (sum(self.func, low), sum(self.func, high));
        // Wrapping makes a larger sum smaller, and a smaller one larger.
        lower.is_some_and(|(base, step)| {
            self.prove(Claim { low: base, high, gap: gap + step }, block)
                && (step > 0 || self.prove(Claim { low: self.zero, high: base, gap: 0 }, block))
        }) || higher.is_some_and(|(base, step)| {
            self.prove(Claim { low, high: base, gap: gap - step }, block)
                && (step < 0
                    || self.prove(Claim { low: base, high: self.length, gap: step }, block))
        })
    }

    /// Proves `claim` of each value that the parameter `param`, one of its sides, can get.
    fn by_induction(&mut self, claim: Claim, param: Value) -> bool {
        let (block, other) =
            (self.homes[param], if param == claim.low { claim.high } else { claim.low });
        let Some(index) = self.func.blocks[block].params.iter().position(|&it| it == param) else {
            return false;
        };
        let is_fixed = self.homes[other] != block && self.cfg.dominates(self.homes[other], block);
        let is_under_way =
            self.assumed.iter().any(|it| (it.low, it.high) == (claim.low, claim.high));
        if !is_fixed || is_under_way {
            return false;
        }
        self.assumed.push(claim);
        let holds = self.cfg.edges_in(block).iter().all(|&edge| {
            let Some(&arg) = self.func.edge_args(edge).get(index) else { return false };
            let claim = if param == claim.low {
                Claim { low: arg, ..claim }
            } else {
                Claim { high: arg, ..claim }
            };
            self.prove(claim, edge.from)
        });
        self.assumed.pop();
        holds
    }
}

#[test]
fn a_counted_loop_stays_inside_its_array() {
    let text = "
        fn f(items: array<i64>): unit {
          local i: i64
        top: ldloc i; ldarg items; ldlen; cge; brtrue done
          ldarg items; ldloc i; ldloc i; stelem
          ldloc i; ldc i64 1; add; stloc i; br top
        done: ldunit; ret
        }";
    insta::assert_snapshot!(super::testing::before_and_after(text, &["simplify"], &["bounds"]), @"
    f -> () {
    b0(v0: ref):
      jump b1(0)
    b1(v2: i64):
      v3 = length(v0)
      v4 = clt(v2, v3)
      branch v4, b2(), b3()
    b2():
      v5 = below(v2, v3)
      trap IndexOutOfRange unless(v5)
      store element.0(v0, v2, v2)
      v9 = add(v2, 1)
      jump b1(v9)
    b3():
      return()
    }

    becomes

    f -> () {
    b0(v0: ref):
      jump b1(0)
    b1(v2: i64):
      v3 = length(v0)
      v4 = clt(v2, v3)
      branch v4, b2(), b3()
    b2():
      store element.0(v0, v2, v2)
      v7 = add(v2, 1)
      jump b1(v7)
    b3():
      return()
    }
    ");
}
