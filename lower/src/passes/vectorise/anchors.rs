//! Indices that differ by a small constant, as those of a stencil do, share one register.

use ilx::BinaryOp;
use rustc_hash::FxHashMap;

use super::steps::Lanes::Counting;
use super::steps::Steps;
use crate::budgets::loops::ANCHOR_REACH;
use crate::budgets::ranges::SUM_DEPTH;
use crate::ssa::{Function, Op, Value, Values};

/// For the start of a counting index: that of another, its *anchor*, and how far past it it lies.
pub type Anchors = FxHashMap<Value, (Value, u32)>;

pub fn anchors(func: &Function, steps: &Steps) -> Anchors {
    let loads = steps.order.iter().map(|&index| &steps.all[index]).filter(|step| step.is_load());
    let starts = loads.filter_map(|load| match load.args[1] {
        Counting(start) => {
            let mut terms = Values::new();
            let constant = split(func, start, SUM_DEPTH, &mut terms);
            terms.sort_unstable();
            Some((terms, constant, start))
        }
        _ => None,
    });
    let mut starts: Vec<_> = starts.collect();
    starts.sort_unstable();
    let mut anchors = Anchors::default();
    for like in starts.chunk_by(|a, b| a.0 == b.0) {
        let (_, least, anchor) = like[0];
        for &(_, constant, start) in like {
            let distance = constant.abs_diff(least);
            if distance <= ANCHOR_REACH {
                anchors.insert(start, (anchor, distance as u32));
            }
        }
    }
    anchors
}

/// Writes `value` as the sum of `terms` and of the constant that this gives, wrapping.
fn split(func: &Function, value: Value, depth: u32, terms: &mut Values) -> i64 {
    let constant = |value| func.as_literal(value).map(|literal| literal.bits() as i64);
    let data = &func.values[value];
    match (data.op, &data.args[..]) {
        _ if let Some(constant) = constant(value) => constant,
        (Op::Binary(BinaryOp::Add), &[a, b]) if depth > 0 => {
            split(func, a, depth - 1, terms).wrapping_add(split(func, b, depth - 1, terms))
        }
        (Op::Binary(BinaryOp::Sub), &[a, b]) if let (1.., Some(b)) = (depth, constant(b)) => {
            split(func, a, depth - 1, terms).wrapping_sub(b)
        }
        _ => {
            terms.push(value);
            0
        }
    }
}
