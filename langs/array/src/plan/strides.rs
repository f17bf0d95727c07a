//! How a fused array reads memory as each coordinate of its index changes. This only chooses the
//! order of loops, so a coordinate that scalar code computes is simply taken not to change.

use super::Plan;
use crate::graph::{Coordinate, NodeId, Op};

/// For each axis of a stored array that is read, the axis of the reader that moves along it.
type Read = Vec<Option<usize>>;

impl Plan {
    /// Whether the folds of the pass `id` read memory more nearly in order by going across their
    /// rows, a few columns at a time, than by going along each.
    pub fn folds_across(&self, id: NodeId) -> bool {
        let reads = self.reads_of_folds(id);
        let jumps = |axis| {
            let strides = |read: &&Read| read.iter().rev().skip(1).any(|&by| by == Some(axis));
            reads.iter().filter(strides).count()
        };
        let folded = self.graph.nodes[id].rank;
        folded > 0 && jumps(folded) > jumps(folded - 1)
    }

    /// Whether results of the pass `id` that differ only along `axis` read some elements in common,
    /// as those of a matrix product do.
    pub fn shares_reads(&self, id: NodeId, axis: usize) -> bool {
        let folded = Some(self.graph.nodes[id].rank);
        let is_shared = |read: &Read| read.contains(&folded) && !read.contains(&Some(axis));
        self.reads_of_folds(id).iter().any(is_shared)
    }

    /// Whether elements of `id` that are neighbours along `axis` read neighbours in memory.
    pub fn reads_along(&self, id: NodeId, axis: usize) -> bool {
        self.reads(id).iter().any(|read| read.last() == Some(&Some(axis)))
    }

    fn reads_of_folds(&self, id: NodeId) -> Vec<Read> {
        self.members[id]
            .iter()
            .flat_map(|&it| self.reads(self.graph.nodes[it].sources[0]))
            .collect()
    }

    fn reads(&self, id: NodeId) -> Vec<Read> {
        let node = &self.graph.nodes[id];
        let of_sources = || node.sources.iter().flat_map(|&source| self.reads(source));
        let through = |axes: &[Option<usize>]| {
            of_sources().map(|read| read.iter().map(|&axis| axes[axis?]).collect()).collect()
        };
        match &node.op {
            _ if self.is_stored(id) => vec![(0..node.rank).map(Some).collect()],
            Op::Generate { element, .. } => element.reads.clone(),
            Op::Backpermute { axes, .. } => through(axes),
            Op::View { coordinates, .. } => {
                through(&Vec::from_iter(coordinates.iter().copied().map(Coordinate::axis)))
            }
            Op::Map(..) | Op::Stencil { .. } | Op::Concatenate { .. } => of_sources().collect(),
            _ => vec![(0..node.rank).map(Some).collect()],
        }
    }
}
