//! Moves an allocation into the one arm of a branch that uses it, so that other paths skip it.
//!
//! It goes no further than the last such arm, and never into a loop: its slots would only stay
//! live for longer. Loads from immutable objects follow it, unless that crosses a call, which
//! would keep their whole object alive.

use cranelift_entity::SecondaryMap;

use crate::analysis::Loops;
use crate::budgets::branches::SINK_DISTANCE;
use crate::ssa::*;

pub fn sink(func: &mut Function) -> bool {
    let can_sink = |value: Value| {
        matches!(func.values[value].op, Op::New(_) | Op::Load { is_mutable: false, .. })
    };
    let branches = func.blocks.values().any(|block| block.exit.targets().len() > 1);
    if !branches || !func.insts().any(|(inst, _)| can_sink(inst)) {
        return false;
    }
    let cfg = Cfg::new(func);
    let loops = Loops::new(&cfg);
    // For each value, a block that dominates the uses seen so far.
    let mut needed_in = SecondaryMap::<Value, Option<Block>>::new();
    let mut arrivals = SecondaryMap::<Block, Vec<Value>>::new();
    let homes = func.defining_blocks();
    let note = |needed_in: &mut SecondaryMap<_, Option<Block>>, value: Value, block| {
        if can_sink(value) {
            let above = std::iter::successors(needed_in[value].or(Some(block)), |&it| cfg.idom(it));
            let common = above.take(SINK_DISTANCE).find(|&it| cfg.dominates(it, block));
            needed_in[value] = common.or(Some(homes[value]));
        }
    };
    let mut is_moved = cranelift_entity::EntitySet::new();
    for &block in cfg.order.iter().rev() {
        func.blocks[block].exit.uses().for_each(|value| note(&mut needed_in, value, block));
        for &inst in func.blocks[block].insts.iter().rev() {
            let path = std::iter::successors(needed_in[inst], |&it| cfg.idom(it))
                .take_while(|&it| it != block);
            let path: smallvec::SmallVec<[Block; 8]> = path.take(SINK_DISTANCE).collect();
            let is_arm = |it: Block| matches!(cfg.edges_in(it), [edge] if func.blocks[edge.from].exit.targets().len() > 1);
            let is_new = matches!(func.values[inst].op, Op::New(_));
            let on_the_way = path.iter().rev().copied().take_while(|&it| is_new || is_arm(it));
            let is_outside_loops =
                |&it: &Block| loops.innermost(it).is_none_or(|inner| loops.contains(inner, block));
            let destination = on_the_way.filter(|&it| is_arm(it)).filter(is_outside_loops).last();
            let destination = destination.filter(|_| path.len() < SINK_DISTANCE).inspect(|&it| {
                arrivals[it].push(inst);
                is_moved.insert(inst);
            });
            for &arg in &func.values[inst].args {
                note(&mut needed_in, arg, destination.unwrap_or(block));
            }
        }
    }
    if is_moved.is_empty() {
        return false;
    }
    for (block, data) in &mut func.blocks {
        data.insts.retain(|&inst| !is_moved.contains(inst));
        data.insts.splice(..0, arrivals[block].iter().rev().copied());
    }
    true
}
