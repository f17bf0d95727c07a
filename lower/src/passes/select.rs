//! If-conversion: a branch whose arms only choose between a few cheap values becomes `select`s,
//! which cannot be mispredicted.

use ilx::{BinaryOp, UnaryOp};

use crate::budgets::branches::{SELECT_INSTS, SELECTS};
use crate::ssa::*;

pub fn use_selects(func: &mut Function) -> bool {
    let mut changed = false;
    for block in func.blocks.keys().rev() {
        let BlockData { exit: Exit::Branch(condition, ref arms), position, .. } =
            func.blocks[block]
        else {
            continue;
        };
        let arms = [0, 1].map(|arm| &func.blocks[arms[arm].block]);
        let [a, b] = match arms.map(|arm| &arm.exit) {
            [Exit::Jump(a), Exit::Jump(b)] if a.block == b.block => [&a.args, &b.args],
            [Exit::Return(a), Exit::Return(b)] => [a, b],
            _ => continue,
        };
        let insts: Vec<Value> = arms.iter().flat_map(|arm| &arm.insts).copied().collect();
        let chosen = || a.iter().copied().zip(b.iter().copied()).filter(|(x, y)| x != y);
        // x86-64 has no conditional move for floats.
        let is_movable = |(x, _)| {
            func.ty(x) == Ty::Ref || matches!(func.ty(x), Ty::Scalar(scalar) if !scalar.is_float())
        };
        // An overflow is rare, so its branch is never mispredicted.
        if matches!(func.values[condition].op, Op::Overflows(_))
            || !arms.iter().all(|arm| arm.params.is_empty())
            || insts.len() > SELECT_INSTS
            || !insts.iter().all(|&inst| is_cheap(func.values[inst].op))
            || chosen().count() > SELECTS
            || !chosen().all(is_movable)
        {
            continue;
        }
        let mut exit = arms[0].exit.clone();
        let pairs: Vec<_> = a.iter().copied().zip(b.iter().copied()).collect();
        // The arms may have other predecessors, so they stay as they are.
        let mut copies = rustc_hash::FxHashMap::default();
        for inst in insts {
            let copy = func.copy_value(inst);
            func.values[copy]
                .args
                .iter_mut()
                .for_each(|arg| *arg = *copies.get(arg).unwrap_or(arg));
            func.blocks[block].insts.push(copy);
            copies.insert(inst, copy);
        }
        let mut pairs = pairs.into_iter();
        exit.map_uses(|_| {
            let pair: [Value; 2] = pairs.next().expect("both exits use as many values").into();
            let [x, y] = pair.map(|value| *copies.get(&value).unwrap_or(&value));
            match [x, y].map(|value| func.as_literal(value)) {
                _ if x == y => x,
                literals if literals == [Some(true.into()), Some(false.into())] => condition,
                _ => func.append(block, Op::Select, &[condition, x, y], func.ty(x), position),
            }
        });
        func.blocks[block].exit = exit;
        changed = true;
    }
    changed
}

fn is_cheap(op: Op) -> bool {
    use BinaryOp::*;
    matches!(
        op,
        Op::Unary(UnaryOp::Neg | UnaryOp::Not) | Op::Binary(Add | Sub | And | Or | Xor | Shl | Shr)
    )
}
