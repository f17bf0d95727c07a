//! Folds in which one item takes whole rows, or long pieces of them, and its neighbours take the
//! next rows. That suits short rows, and those which lie across memory, such as a matrix's columns.

use ilx_kernel::{Exp, global_id, param, when};

use super::kernels::KernelId;
use crate::folds::Folds;
use crate::function::index_at;
use crate::fuse::Fusion;
use crate::inspect::Conduct;

/// A row that is no longer than this is not worth a team.
const SHORT_ROW: i64 = 32;
/// Rows are cut until there are this many items, which fill any device.
const ITEMS: i64 = 1 << 17;
/// The fewest elements in a piece of a row.
const PIECE: i64 = 32;

pub struct Across {
    pub kernel: KernelId,
    /// The results that an item computes, as lines and columns.
    pub tile: [i64; 2],
    /// Whether it reads memory in better order than teams do.
    pub is_preferred: bool,
    pub is_free: bool,
}

/// One launch.
pub struct Cut {
    pub items: i64,
    /// The pieces of each row. If there are several, their folds lack the seed.
    pub parts: i64,
    pub numbers: [i64; 6],
}

impl Across {
    /// For results of this shape, unless teams would do better.
    pub fn cut(&self, shape: &[i64], width: i64) -> Option<Cut> {
        let (&columns, outer) = shape.split_last()?;
        let lines: i64 = outer.iter().product();
        let bands = (lines as u64).div_ceil(self.tile[0] as u64) as i64;
        let strips = (columns as u64).div_ceil(self.tile[1] as u64) as i64;
        let tiles = bands * strips;
        let is_enough = self.is_free || tiles >= ITEMS / 32;
        (width <= SHORT_ROW || (self.is_preferred && is_enough)).then_some(())?;
        let wanted =
            if self.is_free { (ITEMS / tiles.max(1)).min(width / PIECE).max(1) } else { 1 };
        let len = width / wanted + 1;
        let parts = (width - 1).max(0) / len + 1;
        Some(Cut {
            items: tiles * parts,
            parts,
            numbers: [width, len, parts, lines, bands, strips],
        })
    }
}

/// Gives [`Across::tile`]. The results are taken as a matrix of *lines*, whose columns are their
/// last axis. If they share what they read, as in a matrix product, an item takes a block of them.
pub fn fold(fusion: &Fusion) -> [i64; 2] {
    let folds = Folds::new(fusion);
    let out = folds.buffers("out");
    let [width, len, parts, lines, bands, strips] =
        ["width", "len", "parts", "lines", "bands", "strips"].map(param::<i64>);
    let sources = folds.sources();
    let [ref outer @ .., columns, _] = *sources.shape() else { unreachable!("it keeps an axis") };
    let is_shared = |axis| fusion.plan.shares_reads(fusion.id, axis);
    let is_blocked = !outer.is_empty()
        && is_shared(outer.len() - 1)
        && is_shared(outer.len())
        && fusion.conduct() == Conduct::Straight
        && fusion.plan.element_bytes(fusion.id) <= 8;
    let tile = if is_blocked { [8, 4] } else { [1, 1] };

    let (rest, strip) = (global_id(0) / strips, global_id(0) % strips);
    let (part, band) = (rest / bands, rest % bands);
    // The columns of an item lie far apart, so that those of neighbouring items are adjacent.
    let own_lines = Vec::from_iter((0..tile[0]).map(|step| band * tile[0] + step));
    let own_columns = Vec::from_iter((0..tile[1]).map(|step| strip + strips * step));
    let places =
        || own_lines.iter().flat_map(|&line| own_columns.iter().map(move |&it| (line, it)));
    let initial = folds.start(parts.eq(1));
    let row = |(line, column): (Exp<i64>, Exp<i64>)| {
        let index = [index_at(line.min(lines - 1), outer), vec![column.min(columns - 1)]];
        (index.concat(), initial.clone())
    };
    let piece = (part * len, width.min(part * len + len));
    let totals = folds.fold_rows(&sources, places().map(row).collect(), piece);
    for ((line, column), total) in places().zip(totals) {
        let place = (line * columns + column) * parts + part;
        when(line.lt(lines) & column.lt(columns), || out.set(place, total));
    }
    tile
}
