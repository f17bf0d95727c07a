//! Makes control flow reducible, so that no pass or back end meets a loop with two entrances.
//!
//! Few compilers emit such a loop, so the cure is the simplest one: every backward edge of the
//! function goes through one switch at its start, which is then the only loop header.

use crate::ssa::*;
use crate::world::Position;

/// Assumes that only `variables` carry values along backward edges, and that the entry jumps to
/// `start`.
pub(super) fn make_reducible(func: &mut Function, variables: &mut Variables, start: Block) {
    let cfg = Cfg::new(func);
    if cfg.irreducible_edges().next().is_none() {
        return;
    }
    let (switch, state) = (func.add_block(), variables.declare(Ty::TAG));
    func.blocks[Function::ENTRY].exit = Exit::Jump(Target::to(switch));
    let mut targets = vec![Target::to(start)];
    for &header in cfg.order.iter().filter(|&&block| cfg.is_loop_header(block)) {
        let setter = func.add_block();
        variables.write(setter, state, func.literal(targets.len() as u32));
        func.blocks[setter].exit = Exit::Jump(Target::to(switch));
        for &edge in cfg.edges_in(header).iter().filter(|edge| cfg.goes_back(edge.from, header)) {
            func.target_mut(edge).block = setter;
        }
        targets.push(Target::to(header));
    }
    let state = variables.read(func, switch, state);
    func.set_exit(switch, Exit::Switch(state, targets), Position::default());
}
