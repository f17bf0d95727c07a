//! The loops of the CPU. Each kernel does a range of the work, and threads take different ranges.

use ilx_kernel::{Exp, Slice, for_range, independent, param, when};

use super::loops::{Range, for_each, for_each_overlapping, for_each_row};
use super::reduce;
use crate::fuse::{Builder, Fusion, Kernel};
use crate::graph::{NodeId, Op};

/// The kernels of one operation.
pub enum Pass {
    Store(Kernel),
    /// It has at least one of `along` and `across`, and `sample` unless its order is free.
    Fold {
        along: Option<Kernel>,
        across: Option<Kernel>,
        rows: Kernel,
        sample: Option<Kernel>,
    },
    Scan {
        along: Kernel,
        rows: Kernel,
        scan: Kernel,
        sample: Option<Kernel>,
    },
    Compact(Kernel),
    Order,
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

/// Adds the function of each kernel to `functions`.
pub fn pass(builder: &mut Builder, id: NodeId, functions: &mut Vec<ilx::FuncId>) -> Pass {
    let plan = builder.plan;
    let mut define = |role, body: fn(&Fusion, Range)| {
        let kernel = builder.kernel(id, role, |it| body(it, (param("start"), param("end"))));
        functions.push(kernel.id);
        kernel
    };
    let node = &plan.graph.nodes[id];
    let is_free = plan.operators(id).is_some();
    match &node.op {
        Op::Fold(_) => Pass::Fold {
            along: (!plan.folds_across(id)).then(|| define("fold", reduce::along)),
            across: (node.rank > 0).then(|| define("across", reduce::across)),
            rows: define("finish", reduce::rows),
            sample: (!is_free).then(|| define("sample", reduce::sample)),
        },
        Op::Scan(..) => Pass::Scan {
            along: define("fold", reduce::along),
            rows: define("carry", reduce::rows),
            scan: define("scan", reduce::scan),
            sample: (!is_free).then(|| define("sample", reduce::sample)),
        },
        Op::Compact { .. } => Pass::Compact(define("compact", |fusion, (start, end)| {
            for_range(start, end, fusion.compactor());
        })),
        Op::Order => Pass::Order,
        Op::Permute { combine, .. } => {
            let defaults = define("defaults", store);
            match (combine, is_free) {
                (None, _) => Pass::Scatter { defaults, scatter: define("scatter", scatter) },
                (_, true) => Pass::Tally {
                    defaults,
                    scatter: define("scatter", scatter),
                    clear: define("clear", clear),
                    merge: define("merge", merge),
                },
                (_, false) => Pass::Route {
                    defaults,
                    route: define("route", route),
                    deliver: define("deliver", deliver),
                },
            }
        }
        _ => Pass::Store(define("store", store)),
    }
}

/// Computes a range of the elements of an array, or of the defaults of a `permute`.
fn store(fusion: &Fusion, range: Range) {
    let out = fusion.kind.buffer_param("out");
    let array = fusion.initial();
    for_each_row(&array.domain, range, |row, range, index| {
        let body = |x| {
            independent();
            fusion.kind.store(out, row + x, array.at(row + x, &index(x))[0]);
        };
        if fusion.kind.size() <= 2 && !array.domain.is_empty() {
            for_each_overlapping(range, fusion.reach.get(), body);
        } else {
            for_range(range.0, range.1, body);
        }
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
    let neutral = fusion.neutral_of(fusion.id).expect("the order is free");
    for_range(start, end, |i| {
        independent();
        fusion.kind.store(table, i, neutral);
    });
}

fn merge(fusion: &Fusion, (start, end): Range) {
    let kind = fusion.kind;
    let (out, table) = (kind.buffer_param("out"), kind.buffer_param("table"));
    for_range(start, end, |i| {
        independent();
        kind.store(out, i, fusion.combine(kind.load(table, i), kind.load(out, i)));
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
