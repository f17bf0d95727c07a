//! Accumulator introduction: turns one branch of a tree recursion into a loop. In place of
//! `return 1 + f(a) + f(b)`, it adds `1 + f(a)` to a running total and goes round again with `b`.
//! On integers `+`, `*`, `min`, `max` and the bit operations may be regrouped, since they wrap.
//!
//! After a few rounds the loop makes the call after all. So a runaway recursion still fills the
//! stack, whichever of its calls it runs away through, and takes only a few times longer to do so.
//!
//! A function with a single chain of calls is left alone. Its frames are what a backtrace shows of
//! a deep recursion, whereas the other branch of a tree still leaves frames.

use ilx::{BinaryOp, CompareOp, Literal, Scalar};
use rustc_hash::FxHashMap;

use crate::analysis::ranges::Interval;
use crate::budgets::recursion::ACCUMULATED;
use crate::ssa::*;

/// A self call in `block`, whose result `next` only combines by `op` with other values and returns.
struct Site {
    block: Block,
    next: Block,
    op: BinaryOp,
    returned: Value,
}

pub fn accumulate(id: Func, func: &mut Function) -> bool {
    let [ty] = func.results[..] else { return false };
    let Some(scalar) = ty.as_integer() else { return false };
    let self_calls = || func.calls().filter(|(_, call)| call.callee == Callee::Direct(id));
    // The total would have to be added after a tail call, which would then be none.
    if self_calls().count() < 2 || func.calls().any(|(_, call)| call.then == Then::Return) {
        return false;
    }
    let cfg = Cfg::new(func);
    let follows_another = |site: &Site| {
        self_calls().any(|(block, _)| block != site.block && cfg.dominates(block, site.block))
    };
    let sites = self_calls().filter_map(|(block, call)| site(func, block, call));
    let mut sites: Vec<Site> = sites.filter(follows_another).collect();
    let Some(op) = sites.first().map(|site| site.op) else { return false };
    sites.retain(|site| site.op == op);

    let header = func.split_entry();
    let [total, rounds] = [ty, Ty::I64].map(|ty| func.add_param(header, ty));
    let neutral = func.literal(neutral(op, scalar));
    let start = [neutral, func.literal(ACCUMULATED)];
    func.target_mut(Edge { from: Function::ENTRY, index: 0 }).args.extend(start);
    let combine = |func: &mut Function, block: Block, value| {
        func.append(block, Op::Binary(op), &[total, value], ty, func.blocks[block].position)
    };
    let [zero, minus_one] = [0i64, -1].map(|number| func.literal(number));
    for Site { block, next, returned, .. } in sites {
        // With the neutral element for the call's result, the code after the call gives all the rest.
        let mut copies = FxHashMap::default();
        let again = func.copy_blocks(&[next], &mut copies)[&next];
        let (deeper, position) = (func.add_block(), func.blocks[block].position);
        let left =
            func.append(block, Op::Binary(BinaryOp::Add), &[rounds, minus_one], Ty::I64, position);
        let has_any =
            func.append(block, Op::Compare(CompareOp::Lt), &[zero, left], Ty::BOOL, position);
        let ways = [Target { block: again, args: [neutral][..].into() }, Target::to(deeper)];
        let call = std::mem::replace(&mut func.blocks[block].exit, Exit::Branch(has_any, ways));

        let mut args = Values::from_slice(call.operands());
        args.extend([combine(func, again, copies[&returned]), left]);
        func.blocks[again].exit = Exit::Jump(Target { block: header, args });
        func.set_exit(deeper, call, position);
    }
    for block in func.blocks.keys() {
        if let Exit::Return(values) = &func.blocks[block].exit {
            let result = combine(func, block, values[0]);
            func.blocks[block].exit = Exit::Return([result][..].into());
        }
    }
    true
}

fn neutral(op: BinaryOp, scalar: Scalar) -> Literal {
    let number = match op {
        BinaryOp::Mul => 1,
        BinaryOp::And => -1,
        BinaryOp::Min => Interval::whole(scalar).high,
        BinaryOp::Max => Interval::whole(scalar).low,
        _ => 0,
    };
    Literal::from_bits(scalar, number as u64)
}

/// Follows the call's result through a chain of one operation, each link used only by the next.
fn site(func: &Function, block: Block, call: &Call) -> Option<Site> {
    use BinaryOp::*;
    let Then::Next(next) = call.then else { return None };
    let &[returned] = func.returned_by(next)? else { return None };
    let BlockData { params, insts, .. } = &func.blocks[next];
    let mut link = params[0];
    let mut chain = None;
    for &inst in insts {
        let ValueData { op, args, .. } = &func.values[inst];
        if op.effect() > Effect::Guarded {
            return None;
        } else if !args.contains(&link) {
            continue;
        }
        let op = match *op {
            Op::Binary(Sub) if args[0] == link => Add,
            Op::Binary(op @ (Add | Mul | And | Or | Xor | Min | Max)) => op,
            _ => return None,
        };
        let is_used_once = func.block_uses(next).filter(|&value| value == link).count() == 1;
        if !is_used_once || *chain.get_or_insert(op) != op {
            return None;
        }
        link = inst;
    }
    (link == returned).then_some(Site { block, next, op: chain?, returned })
}
