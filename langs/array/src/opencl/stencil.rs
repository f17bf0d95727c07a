//! Stencils of several axes. An item computes a few elements of one column, which have most of
//! their neighbours in common, and so the driver loads each of those once.

use ilx_kernel::{Exp, for_range, global_id, if_else, param};

use crate::function::{index_at, offset_of};
use crate::fuse::Fusion;
use crate::graph::{NodeId, Op};
use crate::plan::Plan;

/// The lines in a *band*, of which an item takes one column.
const LINES: i64 = 8;
/// Shorter lines would not fill a GPU's loads, and in fewer lines most bands would be at an edge.
const LEAST_SIDE: i64 = 32;
/// A smaller array is better spread over more items.
const LEAST_ITEMS: i64 = 1 << 14;
/// The most [weight](Plan::weight) that is worth copying for each line.
const MOST_WEIGHT: usize = 2000;

fn is_stencil(plan: &Plan, pass: NodeId, id: NodeId) -> bool {
    plan.computes(pass, id) && matches!(plan.graph.nodes[id].op, Op::Stencil { .. })
}

/// Whether [`store`] can compute `pass`.
pub fn suits(plan: &Plan, pass: NodeId) -> bool {
    plan.graph.nodes[pass].rank > 1
        && plan.weight(pass, pass) <= MOST_WEIGHT
        && plan.operands(pass, &[pass], |_| false).iter().any(|&id| is_stencil(plan, pass, id))
}

/// The items, and the bands in each plane, if bands suit a result of this shape.
pub fn cut(shape: &[i64]) -> Option<[i64; 2]> {
    let [ref planes @ .., height, width] = *shape else { return None };
    let bands = (height as u64).div_ceil(LINES as u64) as i64;
    let items = planes.iter().product::<i64>() * bands * width;
    (height.min(width) >= LEAST_SIDE && items >= LEAST_ITEMS).then_some([items, bands])
}

pub fn store(fusion: &Fusion) {
    let Fusion { plan, id: pass, kind, .. } = *fusion;
    let (out, bands) = (kind.buffer_param("out"), param::<i64>("bands"));
    let shape = fusion.shape(pass);
    let axis = shape.len() - 2;
    let operands = plan.operands(pass, &[pass], |_| false);
    let stencils =
        Vec::from_iter(operands.iter().copied().filter(|&it| is_stencil(plan, pass, it)));
    let offsets = stencils.iter().flat_map(|&id| plan.neighbours(id)).map(|it| it[axis]);
    let (above, below) = offsets.fold((0, 0), |(low, high), it| (it.min(low), it.max(high)));
    // A stencil is read through its source.
    let arrays = Vec::from_iter(operands.iter().map(|&id| match stencils.contains(&id) {
        true => fusion.array(plan.graph.nodes[id].sources[0]),
        false => fusion.array(id),
    }));

    let place = index_at(global_id(0), &[&shape[..axis], &[bands, shape[axis + 1]]].concat());
    let first = place[axis] * LINES;
    let element = |line: Exp<i64>, inside| {
        let index = [&place[..axis], &[line, place[axis + 1]]].concat();
        let elements =
            operands.iter().zip(&arrays).map(|(&id, array)| match stencils.contains(&id) {
                true => (id, fusion.stencil(id, array, &index, inside)),
                false => (id, array.at(&index)),
            });
        (offset_of(&index, &shape), fusion.of_operands(pass, &Vec::from_iter(elements)))
    };
    let together = || {
        let elements = Vec::from_iter((0..LINES).map(|step| element(first + step, Some(axis))));
        elements.into_iter().for_each(|(offset, element)| kind.store(out, offset, element));
    };
    let one_by_one = || {
        for_range(first, shape[axis].min(first + LINES), |line| {
            let (offset, element) = element(line, None);
            kind.store(out, offset, element);
        });
    };
    // No operand has fewer lines than the result, so this keeps each neighbour inside its source.
    let is_inside = (first + above).ge(0) & (shape[axis] - first - LINES).ge(below);
    if_else(is_inside, together, one_by_one);
}
