//! Decides which arrays are stored. The others fuse into the loops that use them.

use ilx::{BinaryOp, Verified};

use crate::function::Capture;
use crate::graph::{Graph, Node, NodeId, Op, SizeOp};
use crate::{Error, inspect};

/// A longer chain of fused operations is cut by a stored array, which bounds the size of a loop.
const MAX_FUSED_DEPTH: usize = 64;

pub struct Plan {
    pub graph: Graph,
    pub results: Vec<NodeId>,
    pub fates: Vec<Fate>,
    /// For each node, the stored arrays that nothing needs once it is done.
    pub released: Vec<Vec<NodeId>>,
    /// The scalar functions alone.
    pub functions: Verified,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Nothing needs its elements.
    Unused,
    Fused,
    Stored(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Result,
    /// It is an input, or comes from a fold, scan or permutation.
    Nature,
    /// Scalar code or a size reads it.
    Indexed,
    /// Its elements are costly, and each may be used more than once.
    Reused,
    Depth,
}

/// What the later nodes ask of one.
#[derive(Clone, Copy, Default)]
struct Demand {
    /// How often one element may be read.
    reads: usize,
    store: Option<Reason>,
    /// The longest chain of fused users.
    depth: usize,
    /// The last node whose loop reads it.
    until: NodeId,
}

impl Plan {
    pub fn new(graph: Graph, results: Vec<NodeId>, functions: Verified) -> Result<Plan, Error> {
        inspect::refuse_effects(&functions, graph.report.expect("defined first"))?;
        let count = graph.nodes.len();
        let mut demands = vec![Demand::default(); count];
        for size in &graph.sizes {
            if let SizeOp::The(array) = *size {
                demands[array] =
                    Demand { store: Some(Reason::Indexed), until: count, ..demands[array] };
            }
        }
        for &result in &results {
            demands[result] =
                Demand { store: Some(Reason::Result), until: count, ..demands[result] };
        }

        let (mut fates, mut released) = (vec![Fate::Unused; count], vec![Vec::new(); count + 1]);
        for (id, node) in graph.nodes.iter().enumerate().rev() {
            let demand = demands[id];
            fates[id] = fate(node, demand);
            let (reads, depth, until) = match fates[id] {
                Fate::Unused => continue,
                Fate::Fused => (demand.reads, demand.depth + 1, demand.until),
                Fate::Stored(_) => {
                    released[demand.until].push(id);
                    (1, 0, id)
                }
            };
            let rereads = matches!(
                node.op,
                Op::Replicate { .. } | Op::Backpermute { .. } | Op::Stencil { .. } | Op::Scan(_)
            );
            for &source in &node.sources {
                let source = &mut demands[source];
                source.reads = (source.reads + reads + usize::from(rereads)).min(2);
                (source.depth, source.until) = (source.depth.max(depth), source.until.max(until));
            }
            for function in node.op.functions() {
                if functions[function.id].params.len() != function.arity + function.captures.len() {
                    let at = Some(node.operation.location());
                    return Err(Error::NotScalar { what: "parameters of its own", at });
                }
                for capture in &function.captures {
                    if let Capture::Elements(array) | Capture::The(array) = *capture {
                        demands[array].store.get_or_insert(Reason::Indexed);
                        demands[array].until = demands[array].until.max(until);
                    }
                }
            }
        }
        Ok(Plan { graph, results, fates, released, functions })
    }

    pub fn is_stored(&self, id: NodeId) -> bool {
        matches!(self.fates[id], Fate::Stored(_))
    }

    pub fn is_used(&self, id: NodeId) -> bool {
        self.fates[id] != Fate::Unused
    }

    /// The nodes that have loops of their own, in order.
    pub fn passes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        let has_loop = |node: &Node| !matches!(node.op, Op::Input | Op::Total);
        self.graph
            .nodes
            .iter()
            .enumerate()
            .filter(move |&(id, node)| self.is_stored(id) && has_loop(node))
    }

    /// What [`inspect::operators`] finds in the operator of the node `id`.
    pub fn operators(&self, id: NodeId) -> Option<Vec<BinaryOp>> {
        inspect::operators(&self.functions, self.graph.nodes[id].op.combine()?.id)
    }
}

fn fate(node: &Node, demand: Demand) -> Fate {
    match (demand.store, &node.op) {
        (Some(reason), _) => Fate::Stored(reason),
        _ if demand.reads == 0 => Fate::Unused,
        (_, Op::Input | Op::Fold(_) | Op::Scan(_) | Op::Total | Op::Permute { .. }) => {
            Fate::Stored(Reason::Nature)
        }
        _ if demand.reads > 1 && !node.is_cheap => Fate::Stored(Reason::Reused),
        _ if demand.depth >= MAX_FUSED_DEPTH => Fate::Stored(Reason::Depth),
        _ => Fate::Fused,
    }
}
