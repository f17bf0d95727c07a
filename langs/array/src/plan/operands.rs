//! The *operands* of an array: what its fused maps combine, all at one index. A kernel that has a
//! better way to some of them than one element at a time can still fuse the maps.

use super::Plan;
use crate::function::Capture;
use crate::graph::{NodeId, Op};

impl Plan {
    /// Whether the loop of `pass` computes `id` where it needs it, rather than loading it.
    pub fn computes(&self, pass: NodeId, id: NodeId) -> bool {
        id == pass || !self.is_stored(id)
    }

    /// The operands of `roots` in the loop of `pass`, each once. A map that `is_whole` is one too.
    pub fn operands(
        &self,
        pass: NodeId,
        roots: &[NodeId],
        is_whole: impl Fn(NodeId) -> bool,
    ) -> Vec<NodeId> {
        let (mut found, mut left) = (Vec::new(), roots.to_vec());
        while let Some(id) = left.pop() {
            let node = &self.graph.nodes[id];
            if matches!(node.op, Op::Map(..)) && self.computes(pass, id) && !is_whole(id) {
                left.extend(&node.sources);
            } else if !found.contains(&id) {
                found.push(id);
            }
        }
        found
    }

    /// False only if elements of `id` whose indices differ along `axis` alone are sure to be equal.
    pub fn varies(&self, id: NodeId, axis: usize) -> bool {
        let node = &self.graph.nodes[id];
        match &node.op {
            _ if self.is_stored(id) => true,
            Op::Generate { element, .. } => element.arity > 0,
            Op::Map(..) => node.sources.iter().any(|&source| self.varies(source, axis)),
            Op::View { coordinates, .. } => coordinates
                .iter()
                .enumerate()
                .any(|(inner, it)| it.axis() == Some(axis) && self.varies(node.sources[0], inner)),
            _ => true,
        }
    }

    /// About how many ILX instructions the loop of `pass` has for one element of `id`.
    pub fn weight(&self, pass: NodeId, id: NodeId) -> usize {
        if !self.computes(pass, id) {
            return 1;
        }
        let node = &self.graph.nodes[id];
        let functions = node.op.functions();
        let bodies = functions.iter().filter_map(|it| self.functions[it.id].body.as_ref());
        let own: usize = bodies.map(|body| body.code.len()).sum();
        let sources = node.sources.iter().map(|&source| self.weight(pass, source));
        let reads = self.neighbours(id).count().max(1);
        sources.fold(own + reads, |sum, source| sum.saturating_add(source.saturating_mul(reads)))
    }

    /// The offsets that `id` looks at, if it is a stencil.
    pub fn neighbours(&self, id: NodeId) -> impl Iterator<Item = &[i64]> {
        let captures = self.graph.nodes[id].op.functions().into_iter().flat_map(|it| &it.captures);
        captures.filter_map(|capture| match capture {
            Capture::Neighbour(offsets) => Some(&offsets[..]),
            _ => None,
        })
    }
}
