//! Horizontal fusion: folds over arrays of one shape share a loop, if none needs another's result.

use rustc_hash::FxHashMap;

use super::Plan;
use crate::graph::{NodeId, Op, Shapes, SizeOp};

/// The most bytes of totals in one loop. More would not stay in registers.
const MAX_BYTES: usize = 64;

/// Gives [`Plan::members`]. A fold joins the loop of an earlier one, so it must be ready by then.
pub fn group(plan: &Plan) -> Vec<Vec<NodeId>> {
    let nodes = &plan.graph.nodes;
    let mut members = vec![Vec::new(); nodes.len()];
    // For each node, the last stored array that computing it reads.
    let mut needs: Vec<NodeId> = Vec::new();
    let mut shapes = ShapeClasses::default();
    let mut leaders: Vec<NodeId> = Vec::new();
    for (id, node) in nodes.iter().enumerate() {
        let read = node.sources.iter().copied().chain(node.indexed());
        needs.push(
            read.map(|it| if plan.is_stored(it) { it } else { needs[it] }).max().unwrap_or(0),
        );
        // A shape that depends on elements is not known in time.
        let sizes = &plan.graph.sizes[plan.graph.sizes_before(id)];
        if sizes.iter().any(|size| matches!(size, SizeOp::The(_))) {
            leaders.clear();
        }
        match node.op {
            Op::Jump { .. } | Op::Unless { .. } => {
                leaders.clear();
                shapes = ShapeClasses::default();
            }
            Op::Map(_, Shapes::Intersected) => shapes.intersect(id, &node.sources),
            Op::Map(..) | Op::Stencil { .. } => {
                node.sources.iter().for_each(|&source| shapes.unite(id, source));
            }
            _ => {}
        }
        if !plan.is_stored(id) || matches!(node.op, Op::Input | Op::Total | Op::Variable) {
            continue;
        }
        let is_fold = matches!(node.op, Op::Fold(_));
        let suits = |&leader: &NodeId| {
            let bytes: usize =
                members[leader].iter().map(|&it: &NodeId| nodes[it].kind.size()).sum();
            is_fold
                && needs[id] < leader
                && node.rank == nodes[leader].rank
                && shapes.find(node.sources[0]) == shapes.find(nodes[leader].sources[0])
                && plan.operators(id).is_some() == plan.operators(leader).is_some()
                && bytes + node.kind.size() <= MAX_BYTES
        };
        let leader = leaders.iter().copied().rfind(suits).unwrap_or(id);
        members[leader].push(id);
        if is_fold && leader == id {
            leaders.push(id);
        }
    }
    members
}

/// Which arrays are sure to have one shape, by union and find.
#[derive(Default)]
struct ShapeClasses {
    parents: FxHashMap<NodeId, NodeId>,
    intersections: FxHashMap<Vec<NodeId>, NodeId>,
}

impl ShapeClasses {
    fn find(&self, mut id: NodeId) -> NodeId {
        while let Some(&parent) = self.parents.get(&id) {
            id = parent;
        }
        id
    }

    fn unite(&mut self, a: NodeId, b: NodeId) {
        let [a, b] = [a, b].map(|id| self.find(id));
        if a != b {
            self.parents.insert(a.max(b), a.min(b));
        }
    }

    fn intersect(&mut self, id: NodeId, sources: &[NodeId]) {
        let mut classes: Vec<_> = sources.iter().map(|&source| self.find(source)).collect();
        classes.sort_unstable();
        classes.dedup();
        let same = match classes[..] {
            [only] => only,
            _ => *self.intersections.entry(classes).or_insert(id),
        };
        self.unite(id, same);
    }
}
