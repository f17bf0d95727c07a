//! The shape of each operation's result, and what it asks of the shapes of its sources.

use super::Run;
use crate::graph::{Coordinate, Node, Op, Shapes, SizeId};
use crate::{Error, Operation};

/// Checks that an array can have this shape.
pub fn check_shape(operation: Operation, shape: &[i64]) -> Result<(), Error> {
    if shape.iter().any(|&extent| extent < 0) {
        return Err(Error::NegativeExtent { operation, shape: shape.to_vec() });
    }
    // An empty axis excuses nothing, since a fold can remove it.
    let times = |size: isize, &extent: &i64| size.checked_mul(extent.max(1).try_into().ok()?);
    match shape.iter().try_fold(1, times) {
        Some(_) => Ok(()),
        None => Err(Error::ShapeOverflow { operation, shape: shape.to_vec() }),
    }
}

impl<A: Clone> Run<'_, A> {
    pub(super) fn shape_of(&mut self, node: &Node) -> Result<Vec<i64>, Error> {
        let operation = node.operation;
        let mut shape = node.sources.first().map(|&id| self.shapes[id].clone()).unwrap_or_default();
        let of_sizes = |sizes: &[SizeId]| Vec::from_iter(sizes.iter().map(|&it| self.sizes[it]));
        let unequal = |right: &[i64]| {
            let left = self.shapes[node.sources[0]].clone();
            Error::UnequalShapes { operation, left, right: right.to_vec() }
        };
        match node.op {
            Op::Input | Op::Variable | Op::Jump { .. } | Op::Unless { .. } => {}
            Op::Stencil { .. } | Op::Scan(..) | Op::Permute { .. } | Op::Order => {}
            Op::Generate { shape: ref sizes, .. }
            | Op::Backpermute { shape: ref sizes, .. }
            | Op::Reshape(ref sizes) => shape = of_sizes(sizes),
            Op::View { shape: ref sizes, ref coordinates } => {
                let source = std::mem::replace(&mut shape, of_sizes(sizes));
                self.check_view(node, coordinates, source, &shape)?;
            }
            Op::Map(_, shapes) => {
                for other in node.sources[1..].iter().map(|&source| &self.shapes[source]) {
                    if *other != shape && shapes == Shapes::Equal {
                        return Err(unequal(other));
                    }
                    self.is_ragged |= *other != shape && node.rank > 1;
                    shape.iter_mut().zip(other).for_each(|(a, &b)| *a = b.min(*a));
                }
            }
            Op::Concatenate { axis } => {
                let other = &self.shapes[node.sources[1]];
                if (0..node.rank).any(|it| it != axis && shape[it] != other[it]) {
                    return Err(unequal(other));
                }
                let (left, right) = (shape[axis], other[axis]);
                let overflow = Error::SizeArithmetic { operation, left, right };
                shape[axis] = left.checked_add(right).ok_or(overflow)?;
            }
            Op::Segments { .. } => shape = vec![(self.len(node.sources[1]) - 1).max(0)],
            Op::Compact { count } => shape = of_sizes(&[count]),
            Op::Fold(_) | Op::Total => shape.truncate(node.rank),
        }

        check_shape(operation, &shape)?;
        if matches!(node.op, Op::Reshape(_)) && self.len(node.sources[0]) != shape.iter().product()
        {
            let from = self.shapes[node.sources[0]].clone();
            return Err(Error::ShapeMismatch { operation, from, to: shape });
        }
        Ok(shape)
    }

    /// Checks that a view of the shape `viewed` stays inside a source of this `shape`.
    fn check_view(
        &self,
        &Node { operation, .. }: &Node,
        coordinates: &[Coordinate],
        shape: Vec<i64>,
        viewed: &[i64],
    ) -> Result<(), Error> {
        for (axis, coordinate) in coordinates.iter().enumerate() {
            match *coordinate {
                Coordinate::Fixed(index) if !(0..shape[axis]).contains(&self.sizes[index]) => {
                    return Err(Error::Index { operation, index: self.sizes[index], axis, shape });
                }
                Coordinate::From(start, along) => {
                    let start = self.sizes[start];
                    let end = start + viewed[along];
                    if start < 0 || end < start || end > shape[axis] {
                        return Err(Error::Range { operation, start, end, axis, shape });
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}
