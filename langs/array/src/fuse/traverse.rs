//! Fused arrays for a loop that visits every element in order.
//!
//! Such a loop knows each element's offset, which is all that a stored array, a map or a `reshape`
//! needs. So their axes collapse into one, however short the rows are. The first operation that
//! needs an index gives the loop its *domain*, the shape whose rows it follows. One that lies under
//! another `reshape` than that finds its index by division.

use ilx_kernel::{Dyn, Exp};

use super::{Delayed, Fusion};
use crate::function::{Capture, index_at};
use crate::graph::{NodeId, Op, Shapes};

/// Some arrays of one shape.
pub struct Traversal {
    /// It has no axes if no index is needed.
    pub domain: Vec<Exp<i64>>,
    /// Each takes an offset, and then the index in the domain.
    arrays: Vec<Delayed>,
}

impl Traversal {
    pub fn at(&self, offset: Exp<i64>, index: &[Exp<i64>]) -> Vec<Dyn> {
        self.arrays.iter().map(|array| array.at(&[&[offset], index].concat())).collect()
    }

    /// The element of the first array, for a loop that does not follow the domain.
    pub fn element(&self, offset: Exp<i64>) -> Dyn {
        self.at(offset, &index_at(offset, &self.domain))[0]
    }
}

/// How a traversal reaches the elements of one array.
enum Part {
    Stored(NodeId),
    /// A map of these, or with none a `fill`.
    Map(NodeId, Vec<Part>),
    /// By its index. It is under this `reshape`, if any.
    Indexed(NodeId, Delayed, Option<NodeId>),
}

impl Fusion<'_> {
    pub fn traverse(&self, arrays: &[NodeId]) -> Traversal {
        self.traverse_parts(arrays.iter().map(|&id| self.part(id, None)).collect())
    }

    /// What the node's result starts as: its elements, or the defaults of a `permute`.
    pub fn initial(&self) -> Traversal {
        match self.node.op {
            Op::Permute { .. } => self.traverse(&self.node.sources[..1]),
            _ => self.traverse_parts(vec![self.computed_part(self.id, None)]),
        }
    }

    fn traverse_parts(&self, parts: Vec<Part>) -> Traversal {
        let (domain, under) = parts.iter().find_map(Part::domain).unwrap_or_default();
        let arrays = parts.iter().map(|part| self.delay_part(part, &domain, under)).collect();
        Traversal { domain, arrays }
    }

    fn part(&self, id: NodeId, under: Option<NodeId>) -> Part {
        if self.plan.is_stored(id) { Part::Stored(id) } else { self.computed_part(id, under) }
    }

    fn computed_part(&self, id: NodeId, under: Option<NodeId>) -> Part {
        let node = &self.plan.graph.nodes[id];
        match &node.op {
            Op::Reshape(_) => self.part(node.sources[0], Some(id)),
            Op::Generate { element, .. } if element.arity == 0 => Part::Map(id, Vec::new()),
            Op::Map(_, shapes)
                if node.rank < 2 || [*shapes, self.shapes].contains(&Shapes::Equal) =>
            {
                Part::Map(id, node.sources.iter().map(|&it| self.part(it, under)).collect())
            }
            _ => Part::Indexed(id, self.definition(id), under),
        }
    }

    fn delay_part(&self, part: &Part, domain: &[Exp<i64>], followed: Option<NodeId>) -> Delayed {
        // Nothing reads the first extent, which stands for the offset.
        let shape = [&[0.into()], domain].concat();
        match *part {
            Part::Stored(id) => {
                let buffer = self.capture(&Capture::Elements(id));
                self.delay(id, shape, |place, _| {
                    self.plan.graph.nodes[id].kind.load(buffer, place[0])
                })
            }
            Part::Map(id, ref parts) => {
                let node = &self.plan.graph.nodes[id];
                let sources = parts.iter().map(|part| self.delay_part(part, domain, followed));
                let sources: Vec<_> = sources.collect();
                self.delay(id, shape, |place, _| {
                    let args: Vec<_> = sources.iter().map(|source| source.at(place)).collect();
                    self.call(node.kind, node.op.functions()[0], &args)
                })
            }
            Part::Indexed(id, ref array, under) => self.delay(id, shape, |place, _| {
                if array.shape.len() > 1 && under == followed {
                    array.at(&place[1..])
                } else {
                    array.at(&index_at(place[0], &array.shape))
                }
            }),
        }
    }
}

impl Part {
    fn domain(&self) -> Option<(Vec<Exp<i64>>, Option<NodeId>)> {
        match self {
            Part::Stored(_) => None,
            Part::Map(_, parts) => parts.iter().find_map(Part::domain),
            Part::Indexed(_, array, under) => {
                (array.shape.len() > 1).then(|| (array.shape.clone(), *under))
            }
        }
    }
}
