//! Loop peeling: the first round of a loop is copied before it, so that the other rounds need not
//! repeat its invariant tests and loads, such as those for `m[i]` in a loop over `m[i][j]`.
//!
//! Such a test may throw, so it cannot simply be hoisted past the effects before it. Peeling keeps
//! every effect in its order. The copy of a block that each round passes dominates the loop, so the
//! simplifier then knows how its tests went. This pass only reuses the copy's mutable loads, which is
//! sound where the loop has no call and no write that could change them.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::replace::replace_results;
use crate::analysis::writes::Writes;
use crate::analysis::{Loop, Loops};
use crate::budgets::loops::{PEELED, PEELED_IN_ALL, PEELED_PER_SAVED};
use crate::catalog::Catalog;
use crate::pass::Pass;
use crate::ssa::*;

pub fn peel_loops(catalog: &Catalog, func: &mut Function, recheck: bool) -> bool {
    if !func.has_loop() || func.insts().any(|(_, inst)| inst.op == Op::Independent) {
        return false;
    }
    let cfg = Cfg::new(func);
    let loops = Loops::new(&cfg);
    let search = Search { catalog, cfg: &cfg, loops: &loops, homes: func.defining_blocks() };
    let mut room = PEELED_IN_ALL;
    let mut copies = Vec::new();
    let mut first_loads = FxHashMap::default();
    // Later loops come first, so a copy that leaves for one of them enters its first round.
    for (this, data) in &loops.all {
        let size = data.blocks.iter().map(|&block| func.inst_count(block) + 1).sum::<usize>();
        if size > PEELED.min(room) || !data.blocks.iter().all(|&block| func.is_copyable(block)) {
            continue;
        }
        let Some(found) = search.invariants(func, this) else { continue };
        if found.tests == 0 || (found.tests + found.values.len()) * PEELED_PER_SAVED < size {
            continue;
        }
        room -= size;
        let mut values = FxHashMap::default();
        let blocks = func.copy_blocks(&data.blocks, &mut values);
        let (header, first) = (data.header, blocks[&data.header]);
        for block in &data.blocks {
            func.blocks[blocks[block]]
                .exit
                .map_successors(|to| if to == first { header } else { to });
            let BlockData { params, insts, .. } = &func.blocks[*block];
            copies.extend(params.iter().chain(insts).map(|&value| (value, values[&value])));
        }
        for &edge in cfg.edges_in(header).iter().filter(|it| !cfg.goes_back(it.from, header)) {
            func.target_mut(edge).block = first;
        }
        // No assertion can say that two floats are the same.
        let is_reused = |&value: &Value| {
            let ValueData { op, ty, .. } = func.values[value];
            op.effect() == Effect::Reads
                && !(recheck && ty.as_scalar().is_some_and(|it| it.is_float()))
        };
        first_loads.extend(found.values.into_iter().filter(is_reused).map(|it| (it, values[&it])));
    }
    if copies.is_empty() {
        return false;
    }
    func.repair(copies);
    let recheck = recheck.then_some(Pass::PeelLoops);
    replace_results(func, recheck, |_, _, inst| first_loads.get(&inst).copied());
    true
}

/// What every whole round of a loop does in the same way.
#[derive(Default)]
struct Invariants {
    values: FxHashSet<Value>,
    /// The tests that would leave the loop, or trap.
    tests: usize,
}

struct Search<'a> {
    catalog: &'a Catalog,
    cfg: &'a Cfg,
    loops: &'a Loops,
    homes: SecondaryMap<Value, Block>,
}

impl Search<'_> {
    fn invariants(&self, func: &Function, this: Loop) -> Option<Invariants> {
        let Search { catalog, cfg, loops, homes } = self;
        let data = &loops.all[this];
        let writes = Writes::of(func, data)?;
        let latches = cfg.predecessors(data.header).filter(|&it| cfg.goes_back(it, data.header));
        let last = latches.reduce(|a, b| cfg.common_dominator(a, b))?;
        let mut found = Invariants::default();
        let is_invariant = |found: &Invariants, value: Value| {
            loops.innermost(homes[value]) != Some(this) || found.values.contains(&value)
        };
        // `hoist-invariants` moves a check of the header without a copy, unless an effect comes first.
        let mut is_hoisted = true;
        for &block in data.blocks.iter().filter(|&&block| cfg.dominates(block, last)) {
            for &inst in &func.blocks[block].insts {
                let ValueData { op, ref args, .. } = func.values[inst];
                if !args.iter().all(|&arg| is_invariant(&found, arg)) {
                    is_hoisted &= op.effect() < Effect::Traps;
                } else if let Op::TrapIf { trap, .. } = op {
                    // `decide-tests` drops most tests for null.
                    found.tests += usize::from(!is_hoisted && trap != Trap::NullReference);
                } else if matches!(op, Op::Assert(..)) {
                    continue;
                } else if func.is_repeatable(inst) || writes.spare(catalog, op) {
                    found.values.insert(inst);
                }
            }
            is_hoisted = false;
            if let Exit::Branch(test, targets) = &func.blocks[block].exit {
                let can_leave = targets.iter().any(|it| !loops.contains(this, it.block));
                found.tests += usize::from(can_leave && is_invariant(&found, *test));
            }
        }
        Some(found)
    }
}
