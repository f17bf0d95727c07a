//! Folds and scans by work-groups.
//!
//! A row is cut into tiles, and a *team* of items takes each tile. A team is a whole group for long
//! rows and part of one for short rows. The tiles' folds form a shorter row, to which the same is
//! done, until one tile is left. How a row is cut depends on its length alone, so results repeat.

use ilx_kernel::{
    DeviceInfo, Dyn, Exp, barrier, for_range, global_id, if_else, local_id, param, select, var,
    when, while_loop,
};

use crate::function::index_at;
use crate::fuse::Fusion;
use crate::graph::Op;
use crate::kind::Kind;
use crate::plan::Plan;

/// The most items in a work-group.
const GROUP: usize = 256;
/// The most bytes in a table of local memory. A scan has two, and every device has room for them.
const TABLE_BYTES: usize = 16 << 10;

/// The size of all the groups of a program: a power of two, for whose folds and scans a table has
/// an element for each item.
pub fn group_size(plan: &Plan, device: &DeviceInfo) -> u32 {
    let reductions = plan.passes().filter(|(_, node)| matches!(node.op, Op::Fold(_) | Op::Scan(_)));
    let fitting = reductions.map(|(_, node)| table_len(node.kind));
    1 << fitting.fold(GROUP.min(device.max_group_size()), usize::min).max(1).ilog2()
}

fn table_len(kind: Kind) -> usize {
    TABLE_BYTES / kind.layout().extent().size()
}

/// How rows of one length are cut.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub width: i64,
    /// The tiles in a row. An empty row has one, for its seed.
    pub parts: i64,
    /// The logarithm of a team's size.
    pub shift: i64,
    /// How many elements of a tile each item takes.
    pub share: i64,
}

impl Tiling {
    pub fn new(width: i64, share: i64, group: u32) -> Tiling {
        let wanted = (width as u64).div_ceil(share.min(4) as u64).min(group.into());
        let shift = wanted.next_power_of_two().ilog2().into();
        Tiling { width, shift, share, parts: (width - 1).max(0) / (share << shift) + 1 }
    }
}

/// The share of a scan, whose tile must fit in local memory. Odd numbers spread over its banks.
pub fn scan_share(kind: Kind, group: u32) -> i64 {
    let fitting = table_len(kind) as i64 / i64::from(group);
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
    share: Exp<i64>,
    /// The tile's number among those of all rows, and whether there is such a tile.
    tile: Exp<i64>,
    exists: Exp<bool>,
    /// Whether the tile is its whole row.
    is_whole: Exp<bool>,
    /// The offset of the tile's first element, and how many it has.
    start: Exp<i64>,
    len: Exp<i64>,
    element: Box<dyn Fn(Exp<i64>) -> Dyn>,
}

impl Team {
    /// Declares the last of a kernel's own parameters.
    fn new(fusion: &Fusion, level: Level) -> Team {
        let [rows, width, parts, shift, share] =
            ["rows", "width", "parts", "shift", "share"].map(param::<i64>);
        let (size, tile) = (1_i64 << shift, global_id(0) >> shift);
        let (row, exists) = (tile / parts, tile.lt(rows * parts));
        let first = (tile - row * parts) * (share << shift);
        let (kind, start) = (fusion.kind, row * width + first);
        let len = select(exists, (width - first).min(share << shift), 0);

        let element: Box<dyn Fn(Exp<i64>) -> Dyn> = match level {
            Level::Tiles => {
                let tiles = kind.buffer_param("tiles");
                Box::new(move |i| kind.load(tiles, start + i))
            }
            Level::Source => {
                let source = fusion.array(fusion.node.sources[0]);
                let (outer, inner) = source.shape.split_at(fusion.node.kept_axes());
                let (outer, inner) = (index_at(row, outer), inner.to_vec());
                Box::new(move |i| source.at(&[&outer[..], &index_at(first + i, &inner)].concat()))
            }
        };
        let (member, local, is_whole) = (global_id(0) & (size - 1), local_id(0), parts.eq(1));
        Team { member, size, local, shift, share, tile, exists, is_whole, start, len, element }
    }

    /// Runs `body` on every `size`th element from this item's own, so that neighbours read together.
    fn for_each_interleaved(&self, body: impl FnOnce(Exp<i64>)) {
        let count = (self.len - self.member + self.size - 1) >> self.shift;
        for_range(0, count, |round: Exp<i64>| body((round << self.shift) + self.member));
    }

    /// This item's run of adjacent elements.
    fn run(&self) -> (Exp<i64>, Exp<i64>) {
        let first = self.member * self.share;
        (first, (first + self.share).min(self.len))
    }

    /// The fold of this item's run, without the seed unless the run is empty.
    fn fold_run(&self, fusion: &Fusion, seed: Dyn, element: impl Fn(Exp<i64>) -> Dyn) -> Dyn {
        let ((first, last), total) = (self.run(), fusion.kind.var("total", seed));
        for_range(first, last, |i| {
            let x = element(i);
            if_else(i.eq(first), || total.set(x), || fusion.add(&total, x));
        });
        total.get()
    }

    /// Runs `body` on the distances 1, 2, 4 and so on within a team, with a barrier before each.
    fn for_each_distance(&self, body: impl FnOnce(Exp<i64>)) {
        let distance = var::<i64>("distance", 1);
        let step = || {
            barrier();
            body(distance.get());
            distance.update(|distance| distance * 2);
        };
        while_loop(|| distance.get().lt(self.size), step);
    }
}

/// Writes the fold of each tile, after the seed if the tile is its whole row.
pub fn fold(fusion: &Fusion, level: Level, group: u32) {
    let (kind, out) = (fusion.kind, fusion.kind.buffer_param("out"));
    let team = Team::new(fusion, level);
    let (sums, seed) = (kind.local("sums", group), fusion.seed());
    let (own, holders) = match fusion.neutral() {
        Some(neutral) => {
            let total = kind.var("total", neutral);
            team.for_each_interleaved(|i| fusion.add(&total, (team.element)(i)));
            (total.get(), team.len.min(team.size))
        }
        None => {
            (team.fold_run(fusion, seed, &team.element), (team.len + team.share - 1) / team.share)
        }
    };
    sums.set(team.local, own);

    // Only neighbours are paired, which keeps the order.
    team.for_each_distance(|distance| {
        when(
            (team.member & (distance * 2 - 1)).eq(0) & (team.member + distance).lt(holders),
            || {
                let pair = fusion.combine(sums.get(team.local), sums.get(team.local + distance));
                sums.set(team.local, pair);
            },
        );
    });
    when(team.exists & team.member.eq(0), || {
        let total = kind.var("total", seed);
        when(team.len.gt(0), || {
            let sum = sums.get(team.local);
            if_else(team.is_whole, || fusion.add(&total, sum), || total.set(sum));
        });
        kind.store(out, team.tile, total.get());
    });
}

/// Scans each tile, from its element of `carries`; or from the seed, giving the total too, if the
/// tile is its whole row. The tile passes through local memory, so both ends are interleaved.
pub fn scan(fusion: &Fusion, level: Level, group: u32) {
    let kind = fusion.kind;
    let [out, totals, carries] = ["out", "totals", "carries"].map(|name| kind.buffer_param(name));
    let team = Team::new(fusion, level);
    let staged = kind.local("staged", group * scan_share(kind, group) as u32);
    let (sums, seed) = (kind.local("sums", group), fusion.seed());
    let (base, (first, last)) = ((team.local - team.member) * team.share, team.run());

    team.for_each_interleaved(|i| staged.set(base + i, (team.element)(i)));
    barrier();
    let sum = kind.var("sum", team.fold_run(fusion, seed, |i| staged.get(base + i)));
    sums.set(team.local, sum.get());
    team.for_each_distance(|distance| {
        when(team.member.ge(distance) & first.lt(last), || {
            sum.set(fusion.combine(sums.get(team.local - distance), sum.get()));
        });
        barrier();
        sums.set(team.local, sum.get());
    });
    barrier();

    when(team.exists & (first.lt(last) | team.member.eq(0)), || {
        let total = kind.var("total", seed);
        when(!team.is_whole, || total.set(kind.load(carries, team.tile)));
        when(team.member.gt(0), || fusion.add(&total, sums.get(team.local - 1)));
        for_range(first, last, |i: Exp<i64>| {
            let x = staged.get(base + i);
            staged.set(base + i, total.get());
            fusion.add(&total, x);
        });
        when(team.is_whole & last.eq(team.len), || kind.store(totals, team.tile, total.get()));
    });
    barrier();
    team.for_each_interleaved(|i| kind.store(out, team.start + i, staged.get(base + i)));
}
