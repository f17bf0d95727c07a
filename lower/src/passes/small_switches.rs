//! Turns a switch with few cases into comparisons, which predict better than a jump through a table
//! and need no test of the range.

use ilx::{CompareOp, Literal};

use crate::ssa::*;

const MAX_TESTS: usize = 3;

pub fn branch_on_small_switches(func: &mut Function) -> bool {
    let mut changed = false;
    for mut block in func.blocks.keys() {
        let BlockData { exit: Exit::Switch(index, ref targets), position, .. } = func.blocks[block] else { continue };
        let Ty::Scalar(scalar) = func.ty(index) else { unreachable!("an index is an integer") };
        let mut cases: Vec<(u64, Target)> = (0..).zip(targets.iter().cloned()).collect();
        cases.retain(|(_, target)| !func.is_impossible(target.block));
        let Some((_, otherwise)) = cases.pop() else { continue };
        cases.retain(|(_, target)| *target != otherwise);
        if cases.len() > MAX_TESTS {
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
