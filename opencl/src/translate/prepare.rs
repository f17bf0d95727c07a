//! Reshapes branches so that their C needs fewer `goto`s.

use cranelift_entity::SecondaryMap;
use ilx::{BinaryOp, UnaryOp};
use ilx_lower::ssa::{Block, Cfg, Effect, Exit, Function, Op, Target, Trap, Ty, Value};

use super::analysis::{is_barrier, survivors};

/// Afterwards some blocks are unreachable, and have no instructions.
pub fn branches(func: &mut Function) {
    join_conditions(func);
    separate_traps(func);
}

/// Turns `if a { if b { X } else { Y } } else { Y }` into `if a && b { X } else { Y }`, and its
/// mirror images likewise, wherever `b` is safe to compute early.
fn join_conditions(func: &mut Function) {
    let cfg = Cfg::new(func);
    let mut edges_in = SecondaryMap::<Block, usize>::new();
    cfg.order.iter().for_each(|&block| edges_in[block] = cfg.edges_in(block).len());
    for &block in cfg.order.iter().rev() {
        while let Some(shared) =
            [0, 1].into_iter().find_map(|side| join(func, &edges_in, block, side))
        {
            edges_in[shared] -= 1;
        }
    }
}

/// Joins the branch that ends `block` with one that `side` leads to. Gives the block they shared.
fn join(
    func: &mut Function,
    edges_in: &SecondaryMap<Block, usize>,
    block: Block,
    side: usize,
) -> Option<Block> {
    let Exit::Branch(first, ref outer) = func.blocks[block].exit else { return None };
    let (inner_block, shared) = (outer[side].block, outer[1 - side].clone());
    let inner = &func.blocks[inner_block];
    let Exit::Branch(second, ref targets) = inner.exit else { return None };
    let shared_side = targets.iter().position(|target| *target == shared)?;
    let is_pure = |&inst: &Value| func.values[inst].op.effect() == Effect::Pure;
    if edges_in[inner_block] != 1 || !inner.params.is_empty() || !inner.insts.iter().all(is_pure) {
        return None;
    }
    let onward = targets[1 - shared_side].clone();
    let inner = std::mem::take(&mut func.blocks[inner_block]);
    func.blocks[block].insts.extend(inner.insts);
    let mut append = |op, args: &[Value]| func.append(block, op, args, Ty::BOOL, inner.position);
    let mut holds = |condition, is_true| match is_true {
        true => condition,
        false => append(Op::Unary(UnaryOp::Not), &[condition]),
    };
    let operands = [holds(first, side == 0), holds(second, shared_side == 1)];
    let both = append(Op::Binary(BinaryOp::And), &operands);
    let shared_block = shared.block;
    func.blocks[block].exit = Exit::Branch(both, [onward, shared]);
    Some(shared_block)
}

/// Gives each edge to a block that only traps a copy of that block.
///
/// With barriers, where an item goes when it traps depends on where it left the paths that can
/// still succeed. So code that must end in a trap is then entered from one such place only, and the
/// other edges to it trap at once. That skips only stores, which a failed launch does not promise.
fn separate_traps(func: &mut Function) {
    let cfg = Cfg::new(func);
    let has_barriers = func.insts().any(|(_, inst)| is_barrier(inst.op, true));
    let survives = survivors(func, &cfg, |_, op| is_barrier(op, true));
    let mut left_from = SecondaryMap::<Block, Option<Block>>::new();
    let mut ending = SecondaryMap::<Block, Option<Block>>::new();
    for &block in cfg.order.iter().rev() {
        ending[block] = match &func.blocks[block].exit {
            Exit::Trap(_) | Exit::Impossible => Some(block),
            exit => exit.successors().find_map(|next| ending[next]),
        };
    }
    for &block in cfg.order.iter().filter(|&&block| !survives[block]) {
        let only_traps = ending[block] == Some(block) && func.blocks[block].insts.is_empty();
        for (count, &edge) in cfg.edges_in(block).iter().enumerate() {
            let origin = left_from[edge.from].unwrap_or(edge.from);
            let is_foreign = *left_from[block].get_or_insert(origin) != origin;
            if count > 0 && (only_traps || has_barriers && is_foreign) {
                let (exit, position) = match ending[block].map(|last| &func.blocks[last]) {
                    Some(last) => (last.exit.clone(), last.position),
                    None => (Exit::Trap(Trap::Unreachable), func.blocks[block].position),
                };
                let copy = func.add_block();
                func.set_exit(copy, exit, position);
                *func.target_mut(edge) = Target::to(copy);
            }
        }
    }
}
