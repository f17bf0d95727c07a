//! The order of a function's blocks, and the edges into each.

use cranelift_entity::EntityRef;

use super::{Block, Function};

/// The edge to successor number `index` of `from`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: Block,
    pub index: usize,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// One more than the block's place in `order`; 0 if it is unreachable.
    rank: u32,
    /// Where the edges into it start and end in `Edges::all`.
    start: u32,
    end: u32,
}

pub struct Edges {
    /// The reachable blocks in reverse postorder.
    pub order: Vec<Block>,
    nodes: Vec<Node>,
    all: Vec<Edge>,
}

impl Edges {
    pub fn new(func: &Function) -> Edges {
        let mut nodes = vec![Node::default(); func.blocks.len()];
        // A depth-first search, which also counts in `end` the edges into each block.
        let mut order = Vec::with_capacity(func.blocks.len());
        let mut stack = Vec::with_capacity(func.blocks.len());
        stack.push((Function::ENTRY, false));
        while let Some((block, is_finished)) = stack.pop() {
            if is_finished {
                order.push(block);
            } else if std::mem::replace(&mut nodes[block.index()].rank, 1) == 0 {
                stack.push((block, true));
                func.blocks[block].exit.successors().for_each(|next| {
                    nodes[next.index()].end += 1;
                    if nodes[next.index()].rank == 0 {
                        stack.push((next, false));
                    }
                });
            }
        }
        order.reverse();

        let mut count = 0;
        for (&block, rank) in order.iter().zip(1..) {
            let incoming = nodes[block.index()].end;
            nodes[block.index()] = Node { rank, start: count, end: count };
            count += incoming;
        }
        let mut all = vec![Edge { from: Function::ENTRY, index: 0 }; count as usize];
        for &from in &order {
            func.blocks[from].exit.successors().enumerate().for_each(|(index, to)| {
                let end = &mut nodes[to.index()].end;
                all[*end as usize] = Edge { from, index };
                *end += 1;
            });
        }
        Edges { order, nodes, all }
    }

    /// A block that has been added since is unreachable.
    fn node(&self, block: Block) -> Node {
        self.nodes.get(block.index()).copied().unwrap_or_default()
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.node(block).rank != 0
    }

    /// The block's place in `order`.
    pub fn rank(&self, block: Block) -> usize {
        self.node(block).rank as usize - 1
    }

    /// The edges from reachable blocks to `block`, by the rank of their source. So back edges come
    /// last.
    pub fn edges_in(&self, block: Block) -> &[Edge] {
        let Node { start, end, .. } = self.node(block);
        &self.all[start as usize..end as usize]
    }

    pub fn predecessors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + '_ {
        self.edges_in(block).iter().map(|edge| edge.from)
    }

    /// Whether the edge `from -> to` closes a loop.
    pub fn goes_back(&self, from: Block, to: Block) -> bool {
        self.node(from).rank >= self.node(to).rank
    }

    pub fn is_loop_header(&self, block: Block) -> bool {
        self.predecessors(block).next_back().is_some_and(|from| self.goes_back(from, block))
    }
}
