//! Replaces the results of instructions by what an analysis has shown them to be, and then drops
//! the choices that those settle.

use ilx::{BinaryOp, UnaryOp};

use crate::pass::Pass;
use crate::ssa::*;

/// Asks `simpler` for a value that each instruction always equals. It sees the function unchanged,
/// and may append code to the block, which then ends with that instruction. With `recheck`, the
/// instruction stays for an assertion in the name of that pass. Tells whether anything changed.
pub fn replace_results(
    func: &mut Function,
    recheck: Option<Pass>,
    mut simpler: impl FnMut(&mut Function, Block, Value) -> Option<Value>,
) -> bool {
    let mut aliases = Aliases::default();
    let mut assertions = Vec::new();
    let mut changed = false;
    for block in func.blocks.keys() {
        for inst in std::mem::take(&mut func.blocks[block].insts) {
            func.blocks[block].insts.push(inst);
            let Some(same) = simpler(func, block, inst) else { continue };
            aliases.set(inst, same);
            changed = true;
            if let Some(pass) = recheck {
                let (op, position) = (Op::Assert(Claim::Equal, pass), func.values[inst].position);
                assertions.push((func.append(block, op, &[same, same], Ty::Void, position), inst));
            }
        }
    }
    if changed {
        drop_settled(func, &mut aliases);
    }
    for (assertion, inst) in assertions {
        func.values[assertion].args[0] = inst;
    }
    changed
}

/// Applies `aliases`, and folds the logic, checks and branches whose conditions are then constant.
fn drop_settled(func: &mut Function, aliases: &mut Aliases) {
    for block in func.blocks.keys() {
        for inst in std::mem::take(&mut func.blocks[block].insts) {
            func.values[inst].args.iter_mut().for_each(|arg| *arg = aliases.resolve(*arg));
            let data = &func.values[inst];
            if matches!(data.op, Op::TrapIf { when, .. } if truth(func, data.args[0]) == Some(!when))
            {
                continue;
            }
            if let Some(same) = settled(func, inst).filter(|_| aliases.resolve(inst) == inst) {
                aliases.set(inst, same);
            }
            func.blocks[block].insts.push(inst);
        }
        if let Exit::Branch(condition, targets) = &func.blocks[block].exit
            && let Some(holds) = truth(func, aliases.resolve(*condition))
        {
            func.blocks[block].exit = Exit::Jump(targets[usize::from(!holds)].clone());
        }
    }
    func.replace_uses(aliases);
}

fn settled(func: &mut Function, inst: Value) -> Option<Value> {
    let ValueData { op, args, .. } = &func.values[inst];
    match (*op, &args[..]) {
        (Op::Select, &[condition, a, b]) => Some(if truth(func, condition)? { a } else { b }),
        (Op::Unary(UnaryOp::Not), &[a]) => Some(func.literal(!truth(func, a)?)),
        (Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)), &[a, b]) => {
            [(a, b), (b, a)].into_iter().find_map(|(known, other)| {
                let settles = truth(func, known)? == (op == BinaryOp::Or);
                Some(if settles { known } else { other })
            })
        }
        _ => None,
    }
}

fn truth(func: &Function, value: Value) -> Option<bool> {
    (func.ty(value) == Ty::BOOL).then_some(func.as_literal(value)?.bits() != 0)
}
