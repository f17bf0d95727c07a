//! Turns a switch with few cases into comparisons, which predict better than a jump through a table
//! and need no test of the range.

use ilx::{CompareOp, Literal};

use crate::budgets::branches::SWITCH_TESTS;
use crate::ssa::*;

pub fn branch_on_small_switches(func: &mut Function) -> bool {
    let mut changed = skip_empty_arms(func);
    for mut block in func.blocks.keys() {
        let BlockData { exit: Exit::Switch(index, ref targets), position, .. } = func.blocks[block]
        else {
            continue;
        };
        let Ty::Scalar(scalar) = func.ty(index) else { unreachable!("an index is an integer") };
        let mut cases: Vec<(u64, Target)> = (0..).zip(targets.iter().cloned()).collect();
        cases.retain(|(_, target)| !func.is_impossible(target.block));
        // If no index is past the end, the target of the most cases needs no test.
        let is_open = targets.last().is_some_and(|last| !func.is_impossible(last.block));
        let count = |target: &&Target| cases.iter().filter(|case| case.1 == **target).count();
        let candidates =
            cases.iter().map(|case| &case.1).rev().take(if is_open { 1 } else { SWITCH_TESTS + 1 });
        let Some(otherwise) = candidates.rev().max_by_key(count).cloned() else { continue };
        cases.retain(|(_, target)| *target != otherwise);
        if cases.len() > SWITCH_TESTS {
            continue;
        }
        for (case, target) in cases {
            let args = [index, func.literal(Literal::from_bits(scalar, case))];
            let is_case = func.append(block, Op::Compare(CompareOp::Eq), &args, Ty::BOOL, position);
            let next = func.add_block();
            func.set_exit(block, Exit::Branch(is_case, [target, Target::to(next)]), position);
            block = next;
        }
        func.set_exit(block, Exit::Jump(otherwise), position);
        changed = true;
    }
    changed
}

/// Cases with the same target often reach it through empty blocks of their own.
fn skip_empty_arms(func: &mut Function) -> bool {
    let mut changed = false;
    for from in func.blocks.keys() {
        let Exit::Switch(_, targets) = &func.blocks[from].exit else { continue };
        for index in 0..targets.len() {
            changed |= func.skip_empty_block(Edge { from, index });
        }
    }
    changed
}
