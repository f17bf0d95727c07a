//! Folds that are shaped like a matrix product, whatever their functions: the results form lines and
//! columns, and some operands are the same all along a line, and others all down a column.
//!
//! A group takes a block of results, and an item a *tile* of that, in registers. The group computes
//! each shared operand once, a few steps of the fold at a time, into local memory. Every result is
//! folded in order, so the choice of a tile does not show in it.

use ilx_kernel::{DeviceKind, Dyn, Exp, barrier, for_range, group_id, local_id, param, when};

use super::reduce::TABLE_BYTES;
use crate::folds::Folds;
use crate::function::{index_at, offset_of};
use crate::fuse::{Delayed, Fusion};
use crate::graph::NodeId;
use crate::kind::{Table, Variable};
use crate::plan::Plan;

/// A group is a square of items with this side. It stages as many steps at a time.
const SIDE: i64 = 16;
/// Added to each row of a table, to spread its columns over the banks of local memory.
const PADDING: i64 = 4;
/// The most bytes of totals that an item can keep in registers.
const TILE_BYTES: usize = 256;
/// With fewer results it is better to cut the rows, which makes more work to share out.
const LEAST_RESULTS: i64 = 1 << 17;
/// The most [weight](Plan::weight) that is worth copying for each result of a tile.
const MOST_WEIGHT: usize = 500;

/// The lines and columns of an item's results.
pub type Tile = [i64; 2];

/// The operands of a fold. Each that is shared has the *side* of the tile that it varies along.
fn operands(plan: &Plan, pass: NodeId) -> Vec<(NodeId, Option<usize>)> {
    let folded = plan.graph.nodes[pass].rank;
    let side = |id| match [folded - 2, folded - 1, folded].map(|axis| plan.varies(id, axis)) {
        [_, false, true] => Some(0),
        [false, true, true] => Some(1),
        _ => None,
    };
    let operands = plan.operands(pass, &sources(plan, pass), |id| side(id).is_some());
    operands.into_iter().map(|id| (id, side(id))).collect()
}

fn sources(plan: &Plan, pass: NodeId) -> Vec<NodeId> {
    plan.members[pass].iter().map(|&member| plan.graph.nodes[member].sources[0]).collect()
}

fn pitch(tile: Tile, side: usize) -> i64 {
    SIDE * tile[side] + PADDING
}

/// The tiles with which [`fold`] can compute `pass`, whose scalar code must be straight.
pub fn tiles(plan: &Plan, pass: NodeId, group: u32, device: DeviceKind) -> Vec<Tile> {
    let operands = operands(plan, pass);
    let has_side = |side| operands.iter().any(|operand| operand.1 == Some(side));
    let weights = plan.members[pass].iter().map(|&member| plan.weight(member, member));
    let suits = i64::from(group) == SIDE * SIDE
        && has_side(0)
        && has_side(1)
        && weights.fold(0, usize::saturating_add) <= MOST_WEIGHT;
    let fits = |&tile: &Tile| {
        let staged = operands.iter().filter_map(|&(id, side)| {
            Some((SIDE * pitch(tile, side?)) as usize * plan.graph.nodes[id].kind.size())
        });
        // What is left of two tables is for the driver to align them.
        staged.sum::<usize>() <= TABLE_BYTES * 7 / 4
            && (tile[0] * tile[1]) as usize * plan.element_bytes(pass) <= TILE_BYTES
    };
    // A CPU's driver is slow to build a kernel that holds many totals across a barrier.
    let tiles = if device == DeviceKind::Cpu { vec![[4, 4]] } else { vec![[8, 8], [4, 4], [8, 1]] };
    tiles.into_iter().filter(|tile| suits && fits(tile)).collect()
}

/// One launch.
pub struct Cut {
    pub items: i64,
    /// The blocks down and across each matrix of results.
    pub blocks: [i64; 2],
    /// Its time, in no particular unit.
    pub cost: i64,
}

/// For results of this shape, unless they are few or the blocks would be half empty.
pub fn cut(tile: Tile, shape: &[i64], width: i64, compute_units: u32) -> Option<Cut> {
    let [ref outer @ .., lines, columns] = *shape else { return None };
    let matrices: i64 = outer.iter().product();
    let results = matrices * lines * columns;
    let blocks = [(lines, tile[0]), (columns, tile[1])]
        .map(|(extent, own)| (extent as u64).div_ceil((SIDE * own) as u64) as i64);
    let groups = matrices * blocks[0] * blocks[1];
    let items = groups.checked_mul(SIDE * SIDE)?;
    let is_full = items.checked_mul(tile[0] * tile[1])? / 2 < results;
    // Each step reads an operand for each line and column, which costs about two results.
    let step = tile[0] * tile[1] + 2 * (tile[0] + tile[1]);
    let cost = ((groups as u64).div_ceil(compute_units.max(1).into()) as i64).saturating_mul(step);
    (results >= LEAST_RESULTS && width >= SIDE / 2 && is_full).then_some(Cut {
        items,
        blocks,
        cost,
    })
}

/// A shared operand in local memory, with a row for each step.
struct Staged {
    id: NodeId,
    side: usize,
    array: Delayed,
    table: Table<Dyn>,
    /// The step that this item fills in, and the first of its places there, which are [`SIDE`] apart.
    step: Exp<i64>,
    place: Exp<i64>,
}

/// The rows must not be empty.
pub fn fold(fusion: &Fusion, tile: Tile) {
    let Fusion { plan, id: pass, .. } = *fusion;
    let folds = Folds::new(fusion);
    let out = folds.buffers("out");
    let blocks = ["bands", "strips"].map(param::<i64>);
    let sources = sources(plan, pass);
    let shape = fusion.shape(sources[0]);
    let [ref outer @ .., lines, columns, width] = *shape else { unreachable!("it keeps two axes") };
    let block = index_at(group_id(0), &[outer, &blocks].concat());
    let matrix = &block[..outer.len()];
    let corner = [0, 1].map(|side| block[outer.len() + side] * (SIDE * tile[side]));
    // Past an edge it repeats the last element, and the result is not stored.
    let index = |[line, column]: [Exp<i64>; 2], step: Exp<i64>| {
        let (line, column) = (corner[0] + line, corner[1] + column);
        [matrix, &[line.min(lines - 1), column.min(columns - 1), step.min(width - 1)]].concat()
    };
    let (down, across) = (local_id(0) / SIDE, local_id(0) % SIDE);

    let (mut staged, mut direct) = (Vec::new(), Vec::new());
    for (id, side) in operands(plan, pass) {
        let array = fusion.array(id);
        let Some(side) = side else {
            direct.push((id, array));
            continue;
        };
        let table = plan.graph.nodes[id].kind.local("staged", (SIDE * pitch(tile, side)) as u32);
        let goes_along = plan.reads_along(id, shape.len() - 1);
        let (step, place) = if goes_along { (across, down) } else { (down, across) };
        staged.push(Staged { id, side, array, table, step, place });
    }
    let shares = Vec::from_iter(
        staged.iter().flat_map(|it| (0..tile[it.side]).map(move |n| (it, it.place + n * SIDE))),
    );
    let fetch = |first: Exp<i64>| {
        Vec::from_iter(shares.iter().map(|&(it, place)| {
            let mut places = [0.into(); 2];
            places[it.side] = place;
            it.array.at(&index(places, first + it.step))
        }))
    };

    // An item's lines are adjacent, and its columns apart, so that neighbours store together.
    let own = [
        Vec::from_iter((0..tile[0]).map(|n| down * tile[0] + n)),
        Vec::from_iter((0..tile[1]).map(|n| across + n * SIDE)),
    ];
    let seed = folds.seed();
    let cells = (0..own[0].len()).flat_map(|i| (0..own[1].len()).map(move |j| [i, j]));
    let totals = Vec::from_iter(cells.map(|cell| (cell, folds.var("total", seed.clone()))));
    let places = |cell: [usize; 2]| [own[0][cell[0]], own[1][cell[1]]];

    // The next steps are fetched while these are folded.
    let hold = |(&(it, _), x): (&(&Staged, _), _)| plan.graph.nodes[it.id].kind.var("next", x);
    let next: Vec<Variable> = shares.iter().zip(fetch(0.into())).map(hold).collect();
    for_range(0, (width + (SIDE - 1)) / SIDE, |round: Exp<i64>| {
        let first = round * SIDE;
        barrier();
        for (&(it, place), x) in shares.iter().zip(&next) {
            it.table.set(it.step * pitch(tile, it.side) + place, x.get());
        }
        barrier();
        when((first + SIDE).lt(width), || {
            next.iter().zip(fetch(first + SIDE)).for_each(|(held, x)| held.set(x));
        });
        for_range(0, (width - first).min(SIDE).cast::<i32>(), |step: Exp<i32>| {
            let step = step.cast::<i64>();
            let shared = Vec::from_iter(staged.iter().map(|it| {
                let row = step * pitch(tile, it.side);
                Vec::from_iter(own[it.side].iter().map(|&place| it.table.get(row + place)))
            }));
            for (cell, total) in &totals {
                let shared = staged.iter().zip(&shared).map(|(it, xs)| (it.id, xs[cell[it.side]]));
                let direct =
                    direct.iter().map(|(id, it)| (*id, it.at(&index(places(*cell), first + step))));
                let elements = Vec::from_iter(shared.chain(direct));
                folds.add(
                    total,
                    sources.iter().map(|&it| fusion.of_operands(it, &elements)).collect(),
                );
            }
        });
    });
    for (cell, total) in &totals {
        let [line, column] = [0, 1].map(|side| corner[side] + places(*cell)[side]);
        let offset = offset_of(&[matrix, &[line, column]].concat(), &shape);
        when(line.lt(lines) & column.lt(columns), || out.set(offset, total.get()));
    }
}
