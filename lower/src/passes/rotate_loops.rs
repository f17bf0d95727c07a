//! Loop rotation: the test at the top of a loop is copied to each edge that leads there, so an
//! iteration takes one branch and not a branch and a jump.
//!
//! A loop that is marked for the vectoriser keeps its form.

use crate::analysis::{LoopData, Loops};
use crate::budgets::loops::{LATCH, ROTATED};
use crate::ssa::*;

pub fn rotate_loops(func: &mut Function) -> bool {
    if !func.has_loop() || func.insts().any(|(_, inst)| inst.op == Op::Independent) {
        return false;
    }
    let cfg = Cfg::new(func);
    let loops = Loops::new(&cfg);
    let mut edges = Vec::new();
    for (this, &LoopData { header, .. }) in &loops.all {
        // Leaving to throw or trap is no reason to rotate.
        let can_leave = |block: Block| {
            let leaves = |target: &Target| {
                !loops.contains(this, target.block) && !is_failure(func, target.block)
            };
            matches!(&func.blocks[block].exit, Exit::Branch(_, targets) if targets.iter().any(leaves))
        };
        // A test that only the steps of counters follow is at the bottom already. If it is the
        // header's, those steps are the whole body, and rotation would still save their jump.
        let follows_test = |latch: Block| {
            let steps = if cfg.idom(latch) == Some(header) { 0 } else { LATCH };
            func.inst_count(latch) <= steps && cfg.idom(latch).is_some_and(can_leave)
        };
        let is_rotated =
            cfg.predecessors(header).filter(|&from| cfg.goes_back(from, header)).all(follows_test);
        let growth = (func.inst_count(header) + 1) * cfg.edges_in(header).len();
        if can_leave(header) && !is_rotated && growth <= ROTATED && func.is_copyable(header) {
            edges.extend(cfg.edges_in(header).iter().map(|&edge| (edge, header)));
        }
    }
    func.give_own_copies(&edges);
    !edges.is_empty()
}

fn is_failure(func: &Function, block: Block) -> bool {
    match &func.blocks[block].exit {
        Exit::Call(Call { then: Then::Next(next), .. }) => {
            matches!(func.blocks[*next].exit, Exit::Impossible | Exit::Trap(Trap::Recheck(_)))
        }
        exit => matches!(exit, Exit::Throw(_) | Exit::Trap(_) | Exit::Impossible),
    }
}
