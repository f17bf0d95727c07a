//! Decides which arrays are stored. The others fuse into the loops that use them.

mod operands;
mod siblings;
mod strides;

use std::ops::RangeInclusive;

use ilx::{BinaryOp, Verified};

use crate::function::Capture;
use crate::graph::{Graph, Node, NodeId, Op, SizeOp};
use crate::{Error, inspect};

/// A longer chain of fused operations is cut by a stored array, which bounds the size of a loop.
const MAX_FUSED_DEPTH: usize = 64;
/// A fused array is written out once for each way that leads to it. Zips that share their sources
/// would double that number at each step, so one with more copies than this is stored.
const MAX_COPIES: usize = 64;

pub struct Plan {
    pub graph: Graph,
    pub results: Vec<NodeId>,
    pub fates: Vec<Fate>,
    /// For each node, the stored arrays that nothing needs once it is done.
    pub released: Vec<Vec<NodeId>>,
    /// For each node, those that its loop computes. That is itself and any folds that it takes
    /// along, or none if it has no loop of its own.
    pub members: Vec<Vec<NodeId>>,
    /// For each node, what [`inspect::operators`] finds in its operator.
    operators: Vec<Option<Vec<BinaryOp>>>,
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
    /// It is an input or a variable, or comes from a fold, scan or permutation.
    Nature,
    /// Scalar code or a size reads it.
    Indexed,
    /// Its elements are costly, and each may be used more than once.
    Reused,
    /// It goes into or out of a loop or a conditional.
    Carried,
    /// Fusing it would make too much code.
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
    /// How often its code would be written out, if it were fused.
    copies: usize,
    /// The last node whose loop reads it.
    until: NodeId,
}

impl Plan {
    pub fn new(graph: Graph, results: Vec<NodeId>, functions: Verified) -> Result<Plan, Error> {
        inspect::refuse_effects(&functions, graph.report.expect("defined first"))?;
        let count = graph.nodes.len();
        let mut demands = vec![Demand::default(); count];
        let mut keep = |array: NodeId, reason| {
            demands[array] = Demand { store: Some(reason), until: count, ..demands[array] };
        };
        for size in &graph.sizes {
            if let SizeOp::The(array) = *size {
                keep(array, Reason::Indexed);
            }
        }
        results.iter().for_each(|&result| keep(result, Reason::Result));

        let loops = loops(&graph);
        // The last node of the outermost loop that goes round `user` but not round `array`.
        let loop_between = |array: NodeId, user: NodeId| {
            let between = loops.iter().filter(|it| it.contains(&user) && !it.contains(&array));
            between.map(|it| *it.end()).max()
        };
        let mut fates = vec![Fate::Unused; count];
        let mut released = vec![Vec::new(); count + 1];
        for (id, node) in graph.nodes.iter().enumerate().rev() {
            let demand = demands[id];
            fates[id] = fate(node, demand);
            let (reads, depth, until) = match fates[id] {
                Fate::Unused if matches!(node.op, Op::Jump { .. }) => (1, 0, id),
                Fate::Unused => continue,
                Fate::Fused => (demand.reads, demand.depth + 1, demand.until),
                Fate::Stored(_) => {
                    released[loop_between(id, demand.until).unwrap_or(demand.until)].push(id);
                    (1, 0, id)
                }
            };
            let copies = if fates[id] == Fate::Fused { demand.copies } else { 1 };
            for &array in &node.sources {
                let rereads = node.rereads() || loop_between(array, id).is_some();
                let source = &mut demands[array];
                source.reads = (source.reads + reads + usize::from(rereads)).min(2);
                source.depth = source.depth.max(depth);
                source.copies += copies;
                source.until = source.until.max(until);
                match node.op {
                    Op::Jump { .. } => _ = source.store.get_or_insert(Reason::Carried),
                    Op::Order => _ = source.store.get_or_insert(Reason::Nature),
                    _ => {}
                }
            }
            for function in node.op.functions() {
                if functions[function.id].params.len() != function.arity + function.captures.len() {
                    let at = Some(node.operation.location());
                    return Err(Error::NotScalar { what: "parameters of its own", at });
                }
            }
            for array in node.indexed() {
                demands[array].store.get_or_insert(Reason::Indexed);
                demands[array].until = demands[array].until.max(until);
            }
        }

        let operators = |node: &Node| inspect::operators(&functions, node.op.combine()?.id);
        let operators = graph.nodes.iter().map(operators).collect();
        let members = Vec::new();
        let mut plan = Plan { graph, results, fates, released, members, operators, functions };
        plan.members = siblings::group(&plan);
        Ok(plan)
    }

    pub fn is_stored(&self, id: NodeId) -> bool {
        matches!(self.fates[id], Fate::Stored(_))
    }

    pub fn is_used(&self, id: NodeId) -> bool {
        self.fates[id] != Fate::Unused
    }

    /// The nodes that have loops of their own, in order.
    pub fn passes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.graph.nodes.iter().enumerate().filter(|&(id, _)| !self.members[id].is_empty())
    }

    /// The operators of the node `id`, if its order is free.
    pub fn operators(&self, id: NodeId) -> Option<&[BinaryOp]> {
        self.operators[id].as_deref()
    }

    /// The bytes in one element of each array that the loop of `id` computes.
    pub fn element_bytes(&self, id: NodeId) -> usize {
        self.members[id].iter().map(|&member| self.graph.nodes[member].kind.size()).sum()
    }
}

impl Node {
    /// The arrays that its scalar code reads.
    pub fn indexed(&self) -> impl Iterator<Item = NodeId> {
        let captures = self.op.functions().into_iter().flat_map(|function| &function.captures);
        captures.filter_map(|capture| match *capture {
            Capture::Elements(array) | Capture::The(array) => Some(array),
            _ => None,
        })
    }

    /// Whether it may read an element of a source more than once.
    fn rereads(&self) -> bool {
        match &self.op {
            Op::View { coordinates, .. } => coordinates.len() < self.rank,
            op => matches!(op, Op::Backpermute { .. } | Op::Stencil { .. } | Op::Scan(..)),
        }
    }
}

/// The nodes of each loop.
fn loops(graph: &Graph) -> Vec<RangeInclusive<NodeId>> {
    let goes_back = |(id, node): (NodeId, &Node)| match node.op {
        Op::Jump { to } if to <= id => Some(to..=id),
        _ => None,
    };
    graph.nodes.iter().enumerate().filter_map(goes_back).collect()
}

fn fate(node: &Node, demand: Demand) -> Fate {
    match (demand.store, &node.op) {
        (Some(reason), _) => Fate::Stored(reason),
        (_, Op::Variable) => Fate::Stored(Reason::Nature),
        _ if demand.reads == 0 => Fate::Unused,
        (_, Op::Input | Op::Fold(_) | Op::Scan(..) | Op::Total)
        | (_, Op::Permute { .. } | Op::Compact { .. } | Op::Order) => Fate::Stored(Reason::Nature),
        _ if demand.reads > 1 && !node.is_cheap => Fate::Stored(Reason::Reused),
        _ if demand.depth >= MAX_FUSED_DEPTH => Fate::Stored(Reason::Depth),
        _ if demand.copies > MAX_COPIES && node.sources.len() > 1 => Fate::Stored(Reason::Depth),
        _ => Fate::Fused,
    }
}
