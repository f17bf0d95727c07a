//! Proves that the items of a launch cannot race, for the kernels where that is plain to see.

use ilx::{BinaryOp, Space, WorkItem};
use ilx_lower::ssa::{Block, Function, Op, Value};

use super::{Buffers, Ranges, is_barrier};
use crate::source::Isolation;
use crate::translate::Kernel;

/// The elements `own * width ..= own * width + width - 1`, where `own` is an item's place in a grid
/// of this many dimensions. No two items of such a grid share any.
#[derive(Clone, Copy, PartialEq)]
struct Share {
    dimensions: usize,
    width: u64,
}

/// So that an index into a share cannot wrap.
const MAX_WIDTH: u64 = 1 << 14;

pub fn prove(kernel: &Kernel, buffers: &Buffers, ranges: &Ranges) -> Isolation {
    let Kernel { func, cfg, loops, .. } = kernel;
    let mut isolation = Isolation::default();
    let mut report = |safe_dimensions: usize, inst: Value, reason: String| {
        for hazard in &mut isolation.hazards[safe_dimensions..] {
            hazard.get_or_insert_with(|| kernel.finding(func.values[inst].position, &reason));
        }
    };
    for &block in &cfg.order {
        for &inst in &func.blocks[block].insts {
            if is_barrier(func.values[inst].op, loops.innermost(block).is_some()) {
                report(0, inst, "the items of a group wait for each other here".into());
            }
        }
    }
    for origin in buffers.origins.iter().filter(|o| o.is_written && o.kind.space != Space::Private)
    {
        let is_atomic =
            |&(inst, _): &(Value, Block)| matches!(func.values[inst].op, Op::Atomic(..));
        if origin.accesses.iter().all(is_atomic) {
            continue;
        }
        let name = origin.name.as_ref().map_or("a buffer".into(), |name| format!("`{name}`"));
        let mut first = None;
        for &(inst, _) in &origin.accesses {
            let share = share(func, ranges, inst);
            let safe = share.filter(|&share| *first.get_or_insert(share) == share);
            let reason =
                format!("items may race: {name} is written, and here used at an index that");
            match safe {
                Some(Share { dimensions, .. }) => {
                    report(dimensions, inst, reason + " leaves out a dimension of the grid");
                }
                None => report(0, inst, reason + " is not plainly the item's own"),
            }
        }
    }
    isolation
}

/// The share that the index of `access` is in: it is `own`, `own * width` or `own * width + offset`.
fn share(func: &Function, ranges: &Ranges, access: Value) -> Option<Share> {
    let index = func.values[access].args[1];
    let scaled = |value: Value| {
        let by_constant = |op| {
            let mut factors = operands(func, value, op);
            factors.find_map(|(own, by)| Some((own, func.as_literal(by)?.bits())))
        };
        let shifted = || by_constant(BinaryOp::Shl).map(|(own, by)| (own, 1 << (by % 64)));
        let (own, width) = by_constant(BinaryOp::Mul).or_else(shifted).unwrap_or((value, 1));
        let dimensions = place_in_grid(func, own, 0)?;
        (1..=MAX_WIDTH).contains(&width).then_some(Share { dimensions, width })
    };
    let with_offset = |(start, offset)| {
        let (share, offset) = (scaled(start)?, ranges.at(func, offset, ranges.before(access)));
        (offset.low >= 0 && offset.high < share.width.into()).then_some(share)
    };
    scaled(index).or_else(|| operands(func, index, BinaryOp::Add).find_map(with_offset))
}

/// If `value` is an item's place along `dimension` and those after it, up to some last one: the
/// number of dimensions up to that last.
fn place_in_grid(func: &Function, value: Value, dimension: u8) -> Option<usize> {
    let is = |value: Value, question| func.values[value].op == Op::WorkItem(question, dimension);
    if is(value, WorkItem::GlobalId) {
        return Some(usize::from(dimension) + 1);
    }
    let (rows, _) =
        operands(func, value, BinaryOp::Add).find(|&(_, id)| is(id, WorkItem::GlobalId))?;
    let mut factors = operands(func, rows, BinaryOp::Mul);
    let (row, _) = factors.find(|&(_, size)| is(size, WorkItem::GlobalSize))?;
    place_in_grid(func, row, dimension + 1)
}

/// The operands of `value` if it is made by `op`, both ways round if that commutes.
fn operands(func: &Function, value: Value, op: BinaryOp) -> impl Iterator<Item = (Value, Value)> {
    let inst = &func.values[value];
    let pair = (inst.op == Op::Binary(op)).then(|| (inst.args[0], inst.args[1]));
    pair.into_iter().chain(pair.filter(|_| op != BinaryOp::Shl).map(|(a, b)| (b, a)))
}

#[cfg(test)]
mod tests {
    /// In how many dimensions a kernel with this body may be launched safely.
    fn safe_dimensions(body: &str) -> usize {
        let body = body
            .replace("X", "workitem global_id 0")
            .replace("Y", "workitem global_id 1")
            .replace("WIDTH", "workitem global_size 0")
            .replace("STORE", "ldc i32 1; stelem");
        let text =
            format!("fn k(a: buffer<i32>, b: buffer<i32>, n: i64): unit {{ {body}; ldunit; ret }}");
        let module = ilx::parse("test.ilx", &text).unwrap().verify().unwrap();
        let source = crate::translate(&module, "k", &Default::default()).unwrap();
        source.isolation.hazards.iter().take_while(|hazard| hazard.is_none()).count()
    }

    #[test]
    fn only_indices_that_no_two_items_share_are_safe() {
        let cases = [
            (1, "ldarg a; X; ldarg b; ldarg n; ldelem; stelem"),
            (
                1,
                "ldarg a; X; ldc i64 3; mul; ldc i64 2; add; STORE; ldarg a; X; ldc i64 3; mul; STORE",
            ),
            (2, "ldarg a; Y; WIDTH; mul; X; add; STORE"),
            (3, "ldarg a; ldarg n; ldc i32 1; atomic add; pop"),
            (3, "newbuf private i32 4; ldarg n; STORE"),
            (0, "ldarg a; Y; STORE"),
            (0, "ldarg a; Y; ldarg n; mul; X; add; STORE"),
            (0, "ldarg a; X; conv u8; conv i64; STORE"),
            (
                0,
                "ldarg a; X; ldc i64 3; mul; ldc i64 3; add; STORE; ldarg a; X; ldc i64 3; mul; STORE",
            ),
            (0, "ldarg a; X; STORE; ldarg a; X; ldc i64 2; mul; STORE"),
            (
                0,
                "ldarg b; X; ldarg a; ldarg n; ldelem; stelem; ldarg a; ldarg n; ldc i32 1; atomic add; pop",
            ),
            (
                0,
                "ldarg a; X; ldarg n; clt; brtrue L; pop; ldarg b; L: X; ldarg b; ldarg n; ldelem; stelem",
            ),
            (0, "newbuf local i32 4; ldarg n; STORE"),
            (0, "barrier"),
        ];
        for (expected, body) in cases {
            assert_eq!(safe_dimensions(body), expected, "{body}");
        }
    }
}
