//! Folds and scans by work-groups.
//!
//! A row is cut into tiles, and a *team* of items takes each tile. A team is a whole group for long
//! rows and part of one for short rows. The tiles' folds form a shorter row, to which the same is
//! done, until one tile is left. How a row is cut depends on its length alone, so results repeat.

use ilx_kernel::{
    DeviceInfo, Exp, barrier, for_range, global_id, if_else, local_id, param, select, var, when,
    while_loop,
};

use crate::folds::{Folds, Values};
use crate::function::index_at;
use crate::fuse::Fusion;
use crate::graph::{Op, Prefix};
use crate::inspect::Conduct;
use crate::plan::Plan;

/// The most items in a work-group.
const GROUP: usize = 256;
/// The most bytes in a table of local memory. A scan has two, and every device has room for them.
pub const TABLE_BYTES: usize = 16 << 10;
/// What one of those two leaves free, for the flag by which a group learns of a trap.
const FLAG_BYTES: usize = 128;

/// The most loads that an item issues before it waits for one.
const BATCH: i64 = 16;
/// How many totals of a team are combined between two barriers. It must be a power of two.
const RADIX: i64 = 4;

/// The size of all the groups of a program: a power of two, for whose folds and scans a table has
/// an element for each item.
pub fn group_size(plan: &Plan, device: &DeviceInfo) -> u32 {
    let reductions = plan.passes().filter(|(_, node)| node.op.reduction().is_some());
    let fitting = reductions.map(|(id, _)| (TABLE_BYTES - FLAG_BYTES) / plan.element_bytes(id));
    1 << fitting.fold(GROUP.min(device.max_group_size()), usize::min).max(1).ilog2()
}

/// What is fixed about a kernel's teams when it is defined.
#[derive(Clone, Copy)]
pub struct Layout {
    pub group: u32,
    /// How many elements of a tile each item takes.
    pub share: i64,
    /// Whether the device needs many loads in flight to reach its bandwidth, as a GPU does.
    pub unrolls: bool,
}

/// How rows of one length are cut.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub width: i64,
    /// The tiles in a row. An empty row has one, for its seed.
    pub parts: i64,
    /// The logarithm of a team's size.
    pub shift: i64,
    pub share: i64,
}

impl Tiling {
    pub fn new(width: i64, share: i64, group: u32) -> Tiling {
        let wanted = (width as u64).div_ceil(share.min(16) as u64).min(group.into());
        let shift = wanted.next_power_of_two().ilog2().into();
        Tiling { width, shift, share, parts: (width - 1).max(0) / (share << shift) + 1 }
    }
}

/// The share of a scan, whose tile must fit in local memory. Odd numbers spread over its banks.
pub fn scan_share(element_bytes: usize, group: u32) -> i64 {
    let fitting = (TABLE_BYTES / element_bytes) as i64 / i64::from(group);
    (fitting.clamp(1, 15) - 1) | 1
}

/// Where a kernel gets its rows.
#[derive(Clone, Copy)]
pub enum Level {
    /// From the operation's source.
    Source,
    /// From a buffer of the folds of tiles.
    Tiles,
}

/// An item's place in the work.
struct Team {
    /// Its number in the team, the team's size, and its number in the group.
    member: Exp<i64>,
    size: Exp<i64>,
    local: Exp<i64>,
    shift: Exp<i64>,
    layout: Layout,
    /// The tile's number among those of all rows, and whether there is such a tile.
    tile: Exp<i64>,
    exists: Exp<bool>,
    /// Whether the tile is its whole row.
    is_whole: Exp<bool>,
    /// The offset of the tile's first element, and how many it has.
    start: Exp<i64>,
    len: Exp<i64>,
    element: Box<dyn Fn(Exp<i64>) -> Values>,
}

impl Team {
    /// Declares the last of a kernel's own parameters.
    fn new(folds: &Folds, level: Level, mut layout: Layout) -> Team {
        let [rows, width, parts, shift] = ["rows", "width", "parts", "shift"].map(param::<i64>);
        let (size, tile) = (1_i64 << shift, global_id(0) >> shift);
        let (row, exists) = (tile / parts, tile.lt(rows * parts));
        let first = (tile - row * parts) * (layout.share << shift);
        let start = row * width + first;
        let len = select(exists, (width - first).min(layout.share << shift), 0);

        let element: Box<dyn Fn(Exp<i64>) -> Values> = match (level, folds.fusion.node.kept_axes())
        {
            (Level::Tiles, _) => {
                let tiles = folds.buffers("tiles");
                Box::new(move |i| tiles.get(start + i))
            }
            (Level::Source, 0) => {
                let source = folds.traverse();
                Box::new(move |i| source.at(start + i, &index_at(start + i, &source.domain)))
            }
            (Level::Source, kept) => {
                let sources = folds.sources();
                let outer = index_at(row, &sources.shape()[..kept]);
                Box::new(move |i| sources.at(&[&outer[..], &[first + i]].concat()))
            }
        };
        layout.unrolls &= folds.fusion.conduct() == Conduct::Straight;
        let (member, local, is_whole) = (global_id(0) & (size - 1), local_id(0), parts.eq(1));
        Team { member, size, local, shift, layout, tile, exists, is_whole, start, len, element }
    }

    /// Runs `take` on every `size`th place from this item's own, so that neighbours read together,
    /// and on what `get` gives there.
    fn for_each_interleaved(
        &self,
        get: impl Fn(Exp<i64>) -> Values,
        take: impl Fn(Exp<i64>, Values),
    ) {
        let one_by_one = || {
            let count = (self.len - self.member + self.size - 1) >> self.shift;
            for_range(0, count, |round: Exp<i64>| {
                let i = (round << self.shift) + self.member;
                take(i, get(i));
            });
        };
        let Layout { group, share, unrolls } = self.layout;
        if !unrolls {
            return one_by_one();
        }
        // A full tile, which most are, has a constant stride and needs no tests.
        let (group, batch) = (i64::from(group), share.min(BATCH));
        let in_batches = || {
            for_range(0, share / batch, |round: Exp<i64>| {
                let first = round * (batch * group) + self.member;
                let places = Vec::from_iter((0..batch).map(|step| first + step * group));
                let values = Vec::from_iter(places.iter().copied().map(&get));
                places.into_iter().zip(values).for_each(|(i, x)| take(i, x));
            });
        };
        if_else(self.len.eq(share * group), in_batches, one_by_one);
    }

    /// Runs `body` on each of this item's run of adjacent elements, but for the first `skipped`.
    fn for_each_of_run(&self, skipped: i64, body: impl Fn(Exp<i64>)) {
        let (first, last) = self.run();
        let one_by_one = || for_range(first + skipped, last, &body);
        let Layout { share, unrolls, .. } = self.layout;
        if !unrolls {
            return one_by_one();
        }
        let unrolled = || (skipped..share).for_each(|step| body(first + step));
        if_else(last.eq(first + share), unrolled, one_by_one);
    }

    fn run(&self) -> (Exp<i64>, Exp<i64>) {
        let first = self.member * self.layout.share;
        (first, (first + self.layout.share).min(self.len))
    }

    /// The fold of this item's run, without the seed unless the run is empty.
    fn fold_run(
        &self,
        folds: &Folds,
        seed: Values,
        element: impl Fn(Exp<i64>) -> Values,
    ) -> Values {
        let ((first, last), total) = (self.run(), folds.var("total", seed));
        when(first.lt(last), || total.set(element(first)));
        self.for_each_of_run(1, |i| folds.add(&total, element(i)));
        total.get()
    }

    /// Runs `body` on each power of [`RADIX`] that is a distance within a team, with a barrier before each.
    fn for_each_distance(&self, body: impl FnOnce(Exp<i64>)) {
        let distance = var::<i64>("distance", 1);
        let step = || {
            barrier();
            body(distance.get());
            distance.update(|distance| distance * RADIX);
        };
        while_loop(|| distance.get().lt(self.size), step);
    }
}

/// Writes the fold of each tile, after the seed if the tile is its whole row.
pub fn fold(fusion: &Fusion, level: Level, layout: Layout) {
    let folds = Folds::new(fusion);
    let out = folds.buffers("out");
    let team = Team::new(&folds, level, layout);
    let (sums, seed) = (folds.local("sums", layout.group), folds.seed());
    let (own, holders) = match folds.neutral() {
        Some(neutral) => {
            let total = folds.var("total", neutral);
            team.for_each_interleaved(&team.element, |_, x| folds.add(&total, x));
            (total.get(), team.len.min(team.size))
        }
        None => {
            let holders = (team.len + (layout.share - 1)) / layout.share;
            (team.fold_run(&folds, seed.clone(), &team.element), holders)
        }
    };
    sums.set(team.local, own);

    // Only neighbours are combined, which keeps the order.
    team.for_each_distance(|distance| {
        when((team.member & (distance * RADIX - 1)).eq(0), || {
            let sum = folds.var("sum", sums.get(team.local));
            for ahead in (1..RADIX).map(|times| distance * times) {
                let add = || folds.add(&sum, sums.get(team.local + ahead));
                when((team.member + ahead).lt(holders), add);
            }
            sums.set(team.local, sum.get());
        });
    });
    when(team.exists & team.member.eq(0), || {
        let total = folds.var("total", seed);
        when(team.len.gt(0), || {
            let sum = || sums.get(team.local);
            if_else(team.is_whole, || folds.add(&total, sum()), || total.set(sum()));
        });
        out.set(team.tile, total.get());
    });
}

/// Scans each tile, from its element of `carries`; or from the seed, giving the total too, if the
/// tile is its whole row. The tile passes through local memory, so both ends are interleaved.
pub fn scan(fusion: &Fusion, level: Level, layout: Layout) {
    let folds = Folds::new(fusion);
    let [out, totals, carries] = ["out", "totals", "carries"].map(|name| folds.buffers(name));
    let team = Team::new(&folds, level, layout);
    let staged = folds.local("staged", layout.group * layout.share as u32);
    let (sums, seed) = (folds.local("sums", layout.group), folds.seed());
    let (base, (first, last)) = ((team.local - team.member) * layout.share, team.run());
    let is_inclusive =
        matches!((level, &fusion.node.op), (Level::Source, Op::Scan(_, Prefix::Inclusive)));

    team.for_each_interleaved(&team.element, |i, x| staged.set(base + i, x));
    barrier();
    let sum = folds.var("sum", team.fold_run(&folds, seed.clone(), |i| staged.get(base + i)));
    sums.set(team.local, sum.get());
    team.for_each_distance(|distance| {
        for behind in (1..RADIX).map(|times| distance * times) {
            when(team.member.ge(behind) & first.lt(last), || {
                sum.set(folds.combine(sums.get(team.local - behind), sum.get()));
            });
        }
        barrier();
        sums.set(team.local, sum.get());
    });
    barrier();

    when(team.exists & (first.lt(last) | team.member.eq(0)), || {
        let total = folds.var("total", seed);
        when(!team.is_whole, || total.set(carries.get(team.tile)));
        when(team.member.gt(0), || folds.add(&total, sums.get(team.local - 1)));
        team.for_each_of_run(0, |i| {
            let before = total.get();
            folds.add(&total, staged.get(base + i));
            staged.set(base + i, if is_inclusive { total.get() } else { before });
        });
        when(team.is_whole & last.eq(team.len), || totals.set(team.tile, total.get()));
    });
    barrier();
    team.for_each_interleaved(|i| staged.get(base + i), |i, x| out.set(team.start + i, x));
}
