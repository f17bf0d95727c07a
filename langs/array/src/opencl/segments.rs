//! `fold_segments` by work-groups. Each item folds one segment, in order, so neighbours would read
//! far apart. Instead the group computes all its segments' elements side by side, a *chunk* at a
//! time, and each item takes its own from local memory.

use ilx_kernel::{
    Exp, barrier, for_range, for_step, group_id, if_else, local_id, param, select, when,
};

use super::reduce::{Layout, TABLE_BYTES};
use crate::fuse::Fusion;
use crate::graph::{NodeId, Op, Reduction};
use crate::inspect::Conduct;
use crate::kind::typed;
use crate::plan::Plan;

/// The most elements of a chunk that an item computes.
const SHARE: i64 = 8;
/// If a group's segments are longer than this on average, so few are in one chunk that most items
/// would idle. Each then reads its own.
const LONG_SEGMENT: i64 = 128;
/// The most [weight](Plan::weight) that is worth copying for each element of an item's share.
const MOST_WEIGHT: usize = 2000;

/// An operand of `pass` that folds segments, and an item's share of its chunks.
pub fn find(plan: &Plan, pass: NodeId, group: u32) -> Option<(NodeId, i64)> {
    let nodes = &plan.graph.nodes;
    let folds =
        |&id: &NodeId| plan.computes(pass, id) && matches!(nodes[id].op, Op::Segments { .. });
    let id = plan.operands(pass, &[pass], |_| false).into_iter().find(folds)?;
    let fitting = TABLE_BYTES / nodes[id].kind.size().max(1) / group as usize;
    (fitting > 0 && plan.weight(pass, id) <= MOST_WEIGHT).then_some((id, SHARE.min(fitting as i64)))
}

/// Computes the kernel's array, of which `id` is the operand that [`find`] gave.
pub fn store(fusion: &Fusion, id: NodeId, Layout { group, share, unrolls }: Layout) {
    let (out, len) = (fusion.kind.buffer_param("out"), param::<i64>("len"));
    let node = &fusion.plan.graph.nodes[id];
    let Op::Segments { reduction: Reduction { ref seed, ref combine }, site } = node.op else {
        unreachable!("it folds segments")
    };
    let [source, offsets] = [0, 1].map(|it| fusion.array(node.sources[it]));
    let unrolls = unrolls && fusion.conduct() != Conduct::Loops;
    let (group, local) = (i64::from(group), local_id(0));
    let chunk = group * share;
    let staged = node.kind.local("staged", chunk as u32);

    let leader = group_id(0) * group;
    let own = leader + local;
    let [start, end] = fusion.segment(&source, &offsets, own.min(len - 1), site);
    let start = select::<i64>(own.lt(len), start, end);
    // Past here no offset of the group falls, so its segments make up the range `first..last`.
    barrier();
    let [first, last] = [leader, len.min(leader + group)].map(|it| typed::<i64>(offsets.at(&[it])));
    let is_staged = (last - first).le(LONG_SEGMENT * group);

    let total = node.kind.var("total", fusion.call(node.kind, seed, &[]));
    let add = |x| total.set(fusion.call(node.kind, combine, &[total.get(), x]));
    let chunks = select::<i64>(is_staged, (last - first + (chunk - 1)) / chunk, 0);
    for_range(0, chunks, |number: Exp<i64>| {
        let base = first + number * chunk;
        let count = (last - base).min(chunk);
        let one_by_one =
            || for_step(local, count, group, |i| staged.set(i, source.at(&[base + i])));
        let together = || {
            let places = Vec::from_iter((0..share).map(|step| local + step * group));
            let values = Vec::from_iter(places.iter().map(|&i| source.at(&[base + i])));
            places.into_iter().zip(values).for_each(|(i, x)| staged.set(i, x));
        };
        match unrolls {
            true => _ = if_else(count.eq(chunk), together, one_by_one),
            false => one_by_one(),
        }
        barrier();
        let [from, to] = [start, end].map(|it| (it - base).max(0).min(chunk).cast::<i32>());
        for_range(from, to, |i: Exp<i32>| add(staged.get(i.cast())));
        barrier();
    });
    when(!is_staged, || for_range(start, end, |i| add(source.at(&[i]))));

    when(own.lt(len), || {
        let operands = fusion.plan.operands(fusion.id, &[fusion.id], |_| false).into_iter();
        let element = |it| if it == id { total.get() } else { fusion.array(it).at(&[own]) };
        let elements = Vec::from_iter(operands.map(|it| (it, element(it))));
        fusion.kind.store(out, own, fusion.of_operands(fusion.id, &elements));
    });
}
