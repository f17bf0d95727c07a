//! Removes the blocks that other passes leave on edges: an empty block is jumped over, and a block
//! with one predecessor, which jumps to it, joins that predecessor.

use crate::ssa::*;

pub fn straighten(func: &mut Function) -> bool {
    if func.blocks.len() == 1 {
        return false;
    }
    let edges = Edges::new(func);
    let mut aliases = Aliases::default();
    let mut changed = false;
    for &block in &edges.order {
        while let Exit::Jump(target) = &func.blocks[block].exit
            && edges.edges_in(target.block).len() == 1
        {
            let Target { block: next, args } = target.clone();
            let BlockData { params, insts, exit, position } =
                std::mem::take(&mut func.blocks[next]);
            params.into_iter().zip(args).for_each(|(param, arg)| aliases.set(param, arg));
            func.blocks[block].insts.extend(insts);
            func.set_exit(block, exit, position);
            changed = true;
        }
    }
    func.replace_uses(&mut aliases);
    for &from in edges.order.iter().rev() {
        for index in 0..func.blocks[from].exit.targets().len() {
            changed |= func.skip_empty_block(Edge { from, index });
        }
    }
    changed
}
