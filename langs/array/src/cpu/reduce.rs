//! Folds and scans on the CPU.
//!
//! A fold goes *along* each row, in chunks, or *across* its rows, with a total for each of many
//! columns. How it is cut depends on the program and the shape, and never on the number of threads,
//! so neither does the rounding of floats.

use ilx_kernel::{Exp, for_range, if_else, independent, param, select, var, when};

use super::loops::{Range, for_each, for_each_piece, for_each_row, for_each_unrolled};
use crate::folds::{Folds, Values};
use crate::function::index_at;
use crate::fuse::Fusion;
use crate::graph::{Op, Prefix};
use crate::inspect::Conduct;

/// The totals that a chunk is summed into when order is free: four vectors of `f32`s.
const LANES: i64 = 16;

/// The most elements in a chunk.
const CHUNK: i64 = 1 << 15;

/// A row is cut into about this many chunks, so that any machine's threads can share it.
const PARTS: i64 = 256;

/// A row that is shorter than this is folded across, as it would not fill the lanes twice.
pub const SHORT_ROW: i64 = 2 * LANES;

/// The results in a tile of a fold across, as lines and columns. Its totals stay in the first-level
/// cache, and so does what the lines of a matrix product share.
pub const TILE: [i64; 2] = [32, 512];

/// How many elements of a row a total takes in before it goes back to memory. Each may come from
/// another stream of addresses, and processors follow about this many.
const DEPTH: i64 = 16;

/// How rows of one length are cut.
#[derive(Clone, Copy)]
pub struct Chunks {
    pub len: i64,
    /// The chunks in a row. An empty row has one, for its seed.
    pub parts: i64,
}

impl Chunks {
    pub fn along(rows: i64, width: i64, conduct: Conduct) -> Chunks {
        let least = match conduct {
            Conduct::Loops if rows * width >= LANES * LANES => LANES,
            Conduct::Loops => 1,
            Conduct::Straight | Conduct::MayTrap => 4096,
        };
        let len = (rows * width / PARTS).clamp(least, CHUNK);
        Chunks::of(if len > LANES { len / LANES * LANES } else { len }, width)
    }

    /// For a fold across whose order is free, and which has this many tiles.
    pub fn across(tiles: i64, width: i64) -> Chunks {
        let parts = (PARTS / 4 / tiles.max(1)).clamp(1, (width / (16 * DEPTH)).max(1));
        Chunks::of(width / parts + 1, width)
    }

    pub fn of(len: i64, width: i64) -> Chunks {
        Chunks { len, parts: (width - 1).max(0) / len + 1 }
    }
}

/// The parameters that say how rows are cut: their width, and the fields of [`Chunks`].
fn chunk_params() -> [Exp<i64>; 3] {
    ["width", "len", "parts"].map(param::<i64>)
}

/// Runs `body` on the number, the number within its row and the elements of each chunk in a range.
fn for_each_chunk(
    (start, end): Range,
    [width, len, parts]: [Exp<i64>; 3],
    body: impl FnOnce(Exp<i64>, Exp<i64>, Range),
) {
    for_range(start, end, |chunk: Exp<i64>| {
        let row = if_else::<i64, _, _>(parts.eq(1), || chunk, || chunk / parts);
        let part = chunk - row * parts;
        let first = row * width + part * len;
        body(chunk, part, (first, first + (width - part * len).min(len)));
    });
}

/// Folds each chunk. The first of a row, which alone can be empty, starts with the seed.
pub fn along(fusion: &Fusion, range: Range) {
    let folds = Folds::new(fusion);
    let out = folds.buffers("out");
    let chunks = chunk_params();
    let source = folds.traverse();
    let free = folds.neutral().map(|neutral| (neutral, folds.columns(LANES as u32)));
    for_each_chunk(range, chunks, |chunk, part, elements| {
        let total = folds.var("total", folds.start(part.eq(0)));
        let Some((neutral, lanes)) = free else {
            let is_started = var::<bool>("started", part.eq(0));
            for_each(&source.domain, elements, |offset, index| {
                let x = source.at(offset, index);
                if_else(is_started.get(), || folds.add(&total, x.clone()), || total.set(x.clone()));
                is_started.set(true);
            });
            return out.set(chunk, total.get());
        };
        for_each_row(&source.domain, elements, |row, (first, last), index| {
            let element = |x: Exp<i64>| source.at(row + x, &index(x));
            let rest = last - ((last - first) & (LANES - 1));
            // ILX never reorders floats, so it is here that one sum becomes many independent ones.
            when(first.lt(rest), || {
                for_range(0, LANES, |lane: Exp<i64>| {
                    independent();
                    let own = folds.var("own", neutral);
                    for_each_piece((first, rest), LANES, |(x, _)| {
                        folds.add(&own, element(x + lane))
                    });
                    lanes.set(lane, own.get());
                });
                let sums: Vec<_> = (0..LANES).map(|lane| lanes.get(lane.into())).collect();
                folds.add(&total, in_pairs(&folds, &sums));
            });
            for_range(rest, last, |x| folds.add(&total, element(x)));
        });
        out.set(chunk, total.get());
    });
}

fn in_pairs(folds: &Folds, values: &[Values]) -> Values {
    match values.split_at(values.len() / 2) {
        ([], only) => only[0].clone(),
        (left, right) => folds.combine(in_pairs(folds, left), in_pairs(folds, right)),
    }
}

/// Folds one chunk of each row in a range of tiles. The results are taken as a matrix of *lines*,
/// whose columns are their last axis, and those of each chunk follow those of the chunk before.
pub fn across(fusion: &Fusion, (start, end): Range) {
    let folds = Folds::new(fusion);
    let out = folds.buffers("out");
    let [width, len, parts] = chunk_params();
    let [lines, strips] = ["lines", "strips"].map(param::<i64>);
    let sources = folds.sources();
    let [ref outer @ .., columns, _] = *sources.shape() else { unreachable!("it keeps an axis") };
    // Two lines at a time halve the loads of a matrix product, if their totals fit in registers.
    let is_paired = !outer.is_empty()
        && fusion.plan.shares_reads(fusion.id, outer.len() - 1)
        && fusion.plan.element_bytes(fusion.id) <= 8;
    let together = if is_paired { 2 } else { 1 };

    for_range(start, end, |task: Exp<i64>| {
        let (tile, part) = (task / parts, task % parts);
        let (top, left) = (tile / strips * TILE[0], tile % strips * TILE[1]);
        let (bottom, right) = (lines.min(top + TILE[0]), columns.min(left + TILE[1]));
        let place = |line: Exp<i64>| (part * lines + line) * columns;
        let initial = folds.start(part.eq(0));
        for_range(top, bottom, |line| {
            let place = place(line);
            for_range(left, right, |column: Exp<i64>| {
                independent();
                out.set(place + column, initial);
            });
        });
        for_each_piece((part * len, width.min(part * len + len)), DEPTH, |depth| {
            for_each_piece((top, bottom), together, |(first, last)| {
                // An odd line is paired with itself.
                let pair = [first, last - 1].map(|line| (place(line), index_at(line, outer)));
                let pair = &pair[..together as usize];
                for_range(left, right, |column: Exp<i64>| {
                    independent();
                    let row = |(place, index): &(Exp<i64>, Vec<_>)| {
                        ([&index[..], &[column]].concat(), out.get(*place + column))
                    };
                    let totals = folds.fold_rows(&sources, pair.iter().map(row).collect(), depth);
                    pair.iter()
                        .zip(totals)
                        .for_each(|(line, total)| out.set(line.0 + column, total));
                });
            });
        });
    });
}

/// Replaces the fold of each chunk by that of its row so far, and writes the fold of each row.
/// The chunks of a row are adjacent if `rows` is 0, and else that far apart.
pub fn rows(fusion: &Fusion, (start, end): Range) {
    let folds = Folds::new(fusion);
    let [sums, out] = ["sums", "out"].map(|name| folds.buffers(name));
    let [parts, rows] = ["parts", "rows"].map(param::<i64>);
    for_range(start, end, |row: Exp<i64>| {
        let first = select::<i64>(rows.eq(0), row * parts, row);
        let total = folds.var("total", sums.get(first));
        for_range(1, parts, |part: Exp<i64>| {
            let chunk = first + part * rows.max(1);
            folds.add(&total, sums.get(chunk));
            sums.set(chunk, total.get());
        });
        out.set(row, total.get());
    });
}

/// Scans each chunk from what [`rows`] found before it. Rows of one chunk get their totals here.
pub fn scan(fusion: &Fusion, range: Range) {
    let folds = Folds::new(fusion);
    let [out, totals, sums] = ["out", "totals", "sums"].map(|name| folds.buffers(name));
    let chunks @ [_, _, parts] = chunk_params();
    let source = folds.traverse();
    let is_inclusive = matches!(fusion.node.op, Op::Scan(_, Prefix::Inclusive));
    for_each_chunk(range, chunks, |chunk, part, elements| {
        let total = folds.var("total", folds.seed());
        when(part.ne(0), || total.set(sums.get(chunk - 1)));
        for_each_unrolled(&source.domain, elements, |offset, index| {
            let before = total.get();
            folds.add(&total, source.at(offset, index));
            out.set(offset, if is_inclusive { total.get() } else { before });
        });
        when(parts.eq(1), || totals.set(chunk, total.get()));
    });
}

pub fn sample(fusion: &Fusion, (start, end): Range) {
    let folds = Folds::new(fusion);
    for_range(start, end, folds.sampler());
}
