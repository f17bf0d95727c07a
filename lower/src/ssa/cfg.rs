//! The control-flow graph: a function's [`Edges`] with its dominator tree.

use std::ops::{Deref, Range};

use cranelift_entity::SecondaryMap;

use super::{Block, Edge, Edges, Function};

#[derive(Clone, Default)]
struct Node {
    idom: Option<Block>,
    /// The block's subtree of the dominator tree, as a range of preorder numbers.
    first: u32,
    size: u32,
}

/// Dominators follow the forward edges alone, which is exact when control flow is reducible.
pub struct Cfg {
    edges: Edges,
    nodes: SecondaryMap<Block, Node>,
}

impl Deref for Cfg {
    type Target = Edges;

    fn deref(&self) -> &Edges {
        &self.edges
    }
}

impl Cfg {
    pub fn new(func: &Function) -> Cfg {
        let mut cfg = Cfg { edges: Edges::new(func), nodes: SecondaryMap::new() };
        cfg.nodes.resize(func.blocks.len());
        for &block in &cfg.edges.order {
            // Latest first: in a ladder of early exits, that climbs the tree only once.
            let sources = cfg.predecessors(block).rev().filter(|&p| !cfg.goes_back(p, block));
            cfg.nodes[block].idom = sources.reduce(|a, b| cfg.common_dominator(a, b));
        }
        for &block in cfg.edges.order.iter().rev() {
            cfg.nodes[block].size += 1;
            if let Some(idom) = cfg.nodes[block].idom {
                cfg.nodes[idom].size += cfg.nodes[block].size;
                // For now, how far its subtree starts before the end of its parent's.
                cfg.nodes[block].first = cfg.nodes[idom].size;
            }
        }
        for &block in &cfg.edges.order {
            if let Some(idom) = cfg.nodes[block].idom {
                cfg.nodes[block].first = cfg.subtree(idom).end - cfg.nodes[block].first;
            }
        }
        cfg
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
    pub fn subtree(&self, block: Block) -> Range<u32> {
        let node = &self.nodes[block];
        node.first..node.first + node.size
    }

    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.goes_back(a, b) { &mut a } else { &mut b };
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
