//! Makes control flow reducible, so that no pass or back end meets a loop with two entrances.
//!
//! Few compilers emit such a loop, so the cure is a simple one: the outermost loop around it gets a
//! switch as its only header, which its entrances and all its backward edges go through. The rest
//! of the function is left as it is.

use rustc_hash::FxHashSet;

use crate::graph;
use crate::ssa::*;
use crate::world::Position;

/// Assumes that only `variables` carry values into a loop, or along a backward edge.
pub(super) fn make_reducible(func: &mut Function, variables: &mut Variables) {
    let cfg = Cfg::new(func);
    let tangled: FxHashSet<Block> = cfg.irreducible_edges().map(|(_, to)| to).collect();
    if tangled.is_empty() {
        return;
    }
    let successors = |&block: &Block| func.blocks[block].exit.successors().map(|to| cfg.rank(to));
    let edges: Vec<Vec<usize>> = cfg.order.iter().map(|from| successors(from).collect()).collect();
    for mut ranks in graph::components(&edges) {
        if ranks.iter().any(|&rank| tangled.contains(&cfg.order[rank])) {
            ranks.sort_unstable();
            add_header(func, variables, &cfg, &ranks);
        }
    }
}

/// `ranks` are the places in `cfg.order` of the loop's blocks, sorted.
fn add_header(func: &mut Function, variables: &mut Variables, cfg: &Cfg, ranks: &[usize]) {
    let (header, state) = (func.add_block(), variables.declare(Ty::TAG));
    let is_outside = |block| ranks.binary_search(&cfg.rank(block)).is_err();
    let mut targets = Vec::new();
    for block in ranks.iter().map(|&rank| cfg.order[rank]) {
        let (entering, mut backward): (Vec<Edge>, Vec<Edge>) =
            cfg.edges_in(block).iter().partition(|edge| is_outside(edge.from));
        backward.retain(|edge| cfg.goes_back(edge.from, block));
        if entering.is_empty() && backward.is_empty() {
            continue;
        }
        // A block that both kinds of edge shared would be a second entrance.
        for edges in [entering, backward].into_iter().filter(|edges| !edges.is_empty()) {
            let setter = func.add_block();
            variables.write(setter, state, func.literal(targets.len() as u32));
            func.blocks[setter].exit = Exit::Jump(Target::to(header));
            edges.into_iter().for_each(|edge| func.target_mut(edge).block = setter);
        }
        targets.push(Target::to(block));
    }
    let state = variables.read(func, header, state);
    func.set_exit(header, Exit::Switch(state, targets), Position::default());
}
