//! The loops of the CPU. Each kernel does a range of the work, and threads take different ranges.

use ilx_kernel::{
    Exp, ModuleBuilder, Slice, for_range, if_else, independent, param, var, when, while_loop,
};

use crate::function::index_at;
use crate::fuse::{Fusion, Kernel, kernel};
use crate::graph::{NodeId, Op};
use crate::plan::Plan;

/// Folds and scans cut a row into chunks of this many elements. It does not depend on the number
/// of threads, and so neither does the rounding of floats.
pub const CHUNK: i64 = 1 << 15;

/// When order is free, a chunk is summed into one accumulator for each this many elements.
const ELEMENTS_PER_LANE: i64 = 32;
/// The fewest accumulators, of which there are a multiple: as many bytes as fill a vector.
const LANE_GROUP: i64 = 16;

/// The elements in one round of a scan's loop.
const UNROLLING: i64 = 4;

/// The kernels of one operation.
pub enum Pass {
    Store(Kernel),
    Fold {
        chunks: Kernel,
        rows: Kernel,
    },
    Scan {
        chunks: Kernel,
        rows: Kernel,
        scan: Kernel,
    },
    /// A `permute` without collisions.
    Scatter {
        defaults: Kernel,
        scatter: Kernel,
    },
    /// A `permute` whose order is free. Threads can fill tables of their own, which are merged.
    Tally {
        defaults: Kernel,
        scatter: Kernel,
        clear: Kernel,
        merge: Kernel,
    },
    /// Any `permute`. Threads find every target, and then each fills its own part of the result.
    Route {
        defaults: Kernel,
        route: Kernel,
        deliver: Kernel,
    },
}

pub fn pass(module: &mut ModuleBuilder, plan: &Plan, id: NodeId) -> Pass {
    let mut define = |role, body: fn(&Fusion, Range)| {
        kernel(module, plan, id, role, |fusion| body(fusion, (param("start"), param("end"))))
    };
    match &plan.graph.nodes[id].op {
        Op::Fold(_) => Pass::Fold { chunks: define("fold", chunks), rows: define("finish", rows) },
        Op::Scan(_) => Pass::Scan {
            chunks: define("fold", chunks),
            rows: define("carry", rows),
            scan: define("scan", scan),
        },
        Op::Permute { combine, .. } => {
            let defaults = define("defaults", store);
            match (combine, plan.operators(id)) {
                (None, _) => Pass::Scatter { defaults, scatter: define("scatter", scatter) },
                (_, Some(_)) => Pass::Tally {
                    defaults,
                    scatter: define("scatter", scatter),
                    clear: define("clear", clear),
                    merge: define("merge", merge),
                },
                (_, None) => Pass::Route {
                    defaults,
                    route: define("route", route),
                    deliver: define("deliver", deliver),
                },
            }
        }
        _ => Pass::Store(define("store", store)),
    }
}

type Range = (Exp<i64>, Exp<i64>);

/// Cuts a range of the elements of `shape` at the ends of rows. For each piece, `body` gets the
/// offset of the row, a range along the last axis, and the index at each place in that range.
fn for_each_row(
    shape: &[Exp<i64>],
    (start, end): Range,
    body: impl FnOnce(Exp<i64>, Range, &dyn Fn(Exp<i64>) -> Vec<Exp<i64>>),
) {
    let [.., _, width] = *shape else {
        return body(0.into(), (start, end), &|x| vec![x; shape.len()]);
    };
    let next = var::<i64>("next", start);
    let piece = || {
        let mut outer = index_at(next.get(), shape);
        let first = outer.pop().expect("two axes or more");
        let row = next.get() - first;
        let last = width.min(end - row);
        body(row, (first, last), &|x| [&outer[..], &[x]].concat());
        next.set(row + last);
    };
    while_loop(|| next.get().lt(end), piece);
}

/// Runs `body` on the offset and index of each element in a range.
fn for_each(shape: &[Exp<i64>], range: Range, body: impl FnOnce(Exp<i64>, &[Exp<i64>])) {
    for_each_row(shape, range, |row, (first, last), index| {
        for_range(first, last, |x| body(row + x, &index(x)));
    });
}

/// As [`for_each`], with several elements in each round. It is for a short `body` that depends on
/// the one before, which the vectoriser must leave alone.
fn for_each_unrolled(shape: &[Exp<i64>], range: Range, body: impl Fn(Exp<i64>, &[Exp<i64>])) {
    for_each_row(shape, range, |row, (first, last), index| {
        let (next, end) = (var::<i64>("next", first), last - UNROLLING);
        let round = || {
            let base = next.get();
            (0..UNROLLING).map(|step| base + step).for_each(|x| body(row + x, &index(x)));
            next.set(base + UNROLLING);
        };
        while_loop(|| next.get().le(end), round);
        for_range(next.get(), last, |x| body(row + x, &index(x)));
    });
}

/// Computes a range of the elements of an array, or of the defaults of a `permute`.
fn store(fusion: &Fusion, range: Range) {
    let out = fusion.kind.buffer_param("out");
    let array = fusion.initial();
    for_each(&array.shape, range, |offset, index| {
        independent();
        fusion.kind.store(out, offset, array.at(index));
    });
}

/// Runs `body` on the number, the number within its row and the elements of each chunk in a range.
fn for_each_chunk(
    (start, end): Range,
    (width, parts): (Exp<i64>, Exp<i64>),
    body: impl FnOnce(Exp<i64>, Exp<i64>, Range),
) {
    for_range(start, end, |chunk: Exp<i64>| {
        let row = if_else::<i64, _, _>(parts.eq(1), || chunk, || chunk / parts);
        let part = chunk - row * parts;
        let first = row * width + part * CHUNK;
        body(chunk, part, (first, first + (width - part * CHUNK).min(CHUNK)));
    });
}

/// Folds each chunk. The first of a row, which alone can be empty, starts with the seed.
fn chunks(fusion: &Fusion, range: Range) {
    let (kind, out) = (fusion.kind, fusion.kind.buffer_param("out"));
    let rows = (param("width"), param("parts"));
    let source = fusion.array(fusion.node.sources[0]);
    let most_lanes = (CHUNK / ELEMENTS_PER_LANE) as u32;
    let free = fusion.neutral().map(|neutral| (neutral, kind.columns(most_lanes)));
    for_each_chunk(range, rows, |chunk, part, (first, last)| {
        let total = kind.var("total", fusion.seed());
        let Some((neutral, lanes)) = free else {
            let is_started = var::<bool>("started", part.eq(0));
            for_each(&source.shape, (first, last), |_, index| {
                let x = source.at(index);
                if_else(is_started.get(), || fusion.add(&total, x), || total.set(x));
                is_started.set(true);
            });
            return kind.store(out, chunk, total.get());
        };

        when(part.ne(0), || total.set(neutral));
        let in_order = || {
            for_each(&source.shape, (first, last), |_, index| fusion.add(&total, source.at(index)));
        };
        // ILX never reorders floats, so it is here that one sum becomes many independent ones.
        let in_lanes = || {
            let count = (((last - first) / ELEMENTS_PER_LANE) & -LANE_GROUP).max(LANE_GROUP);
            for_range(0, count, |lane| lanes.set(lane, neutral));
            for_each_row(&source.shape, (first, last), |_, (first, last), index| {
                let next = var::<i64>("next", first);
                let round = || {
                    let base = next.get();
                    for_range(0, count.min(last - base), |lane: Exp<i64>| {
                        independent();
                        let x = source.at(&index(base + lane));
                        lanes.set(lane, fusion.combine(lanes.get(lane), x));
                    });
                    next.set(base + count);
                };
                while_loop(|| next.get().lt(last), round);
            });
            for_range(0, count, |lane| fusion.add(&total, lanes.get(lane)));
        };
        if_else((last - first).lt(8 * LANE_GROUP), in_order, in_lanes);
        kind.store(out, chunk, total.get());
    });
}

/// Replaces the fold of each chunk by that of its row so far, and writes the fold of each row.
fn rows(fusion: &Fusion, (start, end): Range) {
    let kind = fusion.kind;
    let (sums, out) = (kind.buffer_param("sums"), kind.buffer_param("out"));
    let parts = param::<i64>("parts");
    for_range(start, end, |row: Exp<i64>| {
        let total = kind.var("total", kind.load(sums, row * parts));
        for_range(row * parts + 1, (row + 1) * parts, |chunk| {
            fusion.add(&total, kind.load(sums, chunk));
            kind.store(sums, chunk, total.get());
        });
        kind.store(out, row, total.get());
    });
}

/// Scans each chunk from what [`rows`] found before it. Rows of one chunk get their totals here.
fn scan(fusion: &Fusion, range: Range) {
    let kind = fusion.kind;
    let [out, totals, sums] = ["out", "totals", "sums"].map(|name| kind.buffer_param(name));
    let (width, parts) = (param("width"), param::<i64>("parts"));
    let source = fusion.array(fusion.node.sources[0]);
    for_each_chunk(range, (width, parts), |chunk, part, elements| {
        let total = kind.var("total", fusion.seed());
        when(part.ne(0), || total.set(kind.load(sums, chunk - 1)));
        for_each_unrolled(&source.shape, elements, |offset, index| {
            let x = source.at(index);
            kind.store(out, offset, total.get());
            fusion.add(&total, x);
        });
        when(parts.eq(1), || kind.store(totals, chunk, total.get()));
    });
}

/// Sends a range of the source straight into a table.
fn scatter(fusion: &Fusion, range: Range) {
    let (kind, table) = (fusion.kind, fusion.kind.buffer_param("table"));
    let source = fusion.array(fusion.node.sources[1]);
    for_each(&source.shape, range, |_, index| {
        fusion.send(index, |target| {
            let new = source.at(index);
            let value = match fusion.node.op.combine() {
                Some(_) => fusion.combine(new, kind.load(table, target)),
                None => new,
            };
            kind.store(table, target, value);
        });
    });
}

fn clear(fusion: &Fusion, (start, end): Range) {
    let table = fusion.kind.buffer_param("table");
    let neutral = fusion.neutral().expect("the order is free");
    for_range(start, end, |i| fusion.kind.store(table, i, neutral));
}

fn merge(fusion: &Fusion, (start, end): Range) {
    let kind = fusion.kind;
    let (out, table) = (kind.buffer_param("out"), kind.buffer_param("table"));
    for_range(start, end, |i| {
        kind.store(out, i, fusion.combine(kind.load(table, i), kind.load(out, i)))
    });
}

fn route(fusion: &Fusion, range: Range) {
    let (targets, values) = (param::<Slice<i64>>("targets"), fusion.kind.buffer_param("values"));
    let source = fusion.array(fusion.node.sources[1]);
    for_each(&source.shape, range, |offset, index| {
        fusion.route(&source, (offset, index), targets, values);
    });
}

/// Combines, in order, the routed elements whose targets are in a range.
fn deliver(fusion: &Fusion, (start, end): Range) {
    let (kind, out) = (fusion.kind, fusion.kind.buffer_param("out"));
    let (targets, values) = (param::<Slice<i64>>("targets"), kind.buffer_param("values"));
    for_range(0, targets.len(), |i: Exp<i64>| {
        let target = targets.get(i);
        when((target - start).cast::<u64>().lt((end - start).cast::<u64>()), || {
            kind.store(out, target, fusion.combine(kind.load(values, i), kind.load(out, target)));
        });
    });
}
