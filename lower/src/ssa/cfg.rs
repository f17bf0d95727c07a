//! Order, predecessors and dominators of a function's blocks.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::{Block, Function};

/// The edge to successor number `index` of `from`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: Block,
    pub index: usize,
}

#[derive(Clone, Default)]
struct Node {
    /// One more than the block's place in `order`; 0 if it is unreachable.
    rank: u32,
    /// By the rank of their source, so back edges come last.
    edges_in: SmallVec<[Edge; 2]>,
    idom: Option<Block>,
    /// The block's subtree of the dominator tree, as a range of preorder numbers.
    first: u32,
    size: u32,
}

/// Dominators follow the forward edges alone, which is exact when control flow is reducible.
pub struct Cfg {
    /// The reachable blocks in reverse postorder.
    pub order: Vec<Block>,
    nodes: SecondaryMap<Block, Node>,
}

impl Cfg {
    pub fn new(func: &Function) -> Cfg {
        let mut cfg = Cfg { order: reverse_postorder(func), nodes: SecondaryMap::new() };
        cfg.nodes.resize(func.blocks.len());
        for (rank, &from) in cfg.order.iter().enumerate() {
            cfg.nodes[from].rank = rank as u32 + 1;
            for (index, to) in func.blocks[from].exit.successors().enumerate() {
                cfg.nodes[to].edges_in.push(Edge { from, index });
            }
        }
        for &block in &cfg.order {
            // Latest first: in a ladder of early exits, that climbs the tree only once.
            let sources = cfg.predecessors(block).rev().filter(|&p| !cfg.goes_back(p, block));
            cfg.nodes[block].idom = sources.reduce(|a, b| cfg.common_dominator(a, b));
        }
        for &block in cfg.order.iter().rev() {
            cfg.nodes[block].size += 1;
            if let Some(idom) = cfg.nodes[block].idom {
                cfg.nodes[idom].size += cfg.nodes[block].size;
                // For now, how far its subtree starts before the end of its parent's.
                cfg.nodes[block].first = cfg.nodes[idom].size;
            }
        }
        for &block in &cfg.order {
            if let Some(idom) = cfg.nodes[block].idom {
                cfg.nodes[block].first = cfg.subtree(idom).end - cfg.nodes[block].first;
            }
        }
        cfg
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.nodes[block].rank != 0
    }

    /// The block's place in `order`.
    pub fn rank(&self, block: Block) -> usize {
        self.nodes[block].rank as usize - 1
    }

    /// The edges from reachable blocks to `block`; back edges come last.
    pub fn edges_in(&self, block: Block) -> &[Edge] {
        &self.nodes[block].edges_in
    }

    pub fn predecessors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + '_ {
        self.edges_in(block).iter().map(|edge| edge.from)
    }

    /// Whether the edge `from -> to` closes a loop.
    pub fn goes_back(&self, from: Block, to: Block) -> bool {
        self.nodes[from].rank >= self.nodes[to].rank
    }

    pub fn is_loop_header(&self, block: Block) -> bool {
        self.predecessors(block).next_back().is_some_and(|from| self.goes_back(from, block))
    }

    pub fn idom(&self, block: Block) -> Option<Block> {
        self.nodes[block].idom
    }

    /// Whether every path to `b` passes through `a`. A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.subtree(a).contains(&self.nodes[b].first)
    }

    /// The preorder numbers of the blocks that `block` dominates; the first is its own. Siblings
    /// are numbered in `order`, so only a back edge leads to a lower number.
    pub fn subtree(&self, block: Block) -> std::ops::Range<u32> {
        let node = &self.nodes[block];
        node.first..node.first + node.size
    }

    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.nodes[a].rank > self.nodes[b].rank { &mut a } else { &mut b };
            *later = self.nodes[*later].idom.expect("the entry dominates every block");
        }
        a
    }

    /// The edges that go back to a block that does not dominate their source. There are none
    /// exactly when control flow is reducible.
    pub fn irreducible_edges(&self) -> impl Iterator<Item = (Edge, Block)> + '_ {
        let edges =
            self.order.iter().flat_map(|&to| self.edges_in(to).iter().map(move |&e| (e, to)));
        edges.filter(|&(e, to)| self.goes_back(e.from, to) && !self.dominates(to, e.from))
    }
}

/// The reachable blocks, each before its successors except along back edges.
fn reverse_postorder(func: &Function) -> Vec<Block> {
    let mut seen = vec![false; func.blocks.len()];
    let mut order = Vec::with_capacity(func.blocks.len());
    let mut stack = vec![(Function::ENTRY, false)];
    while let Some((block, is_finished)) = stack.pop() {
        if is_finished {
            order.push(block);
        } else if !std::mem::replace(&mut seen[block.index()], true) {
            stack.push((block, true));
            let successors = func.blocks[block].exit.successors();
            stack.extend(successors.filter(|next| !seen[next.index()]).map(|next| (next, false)));
        }
    }
    order.reverse();
    order
}
