//! Turns one branch of a tree recursion into a loop: `return f(a) + f(b)` adds `f(a)` to a running
//! total and goes round again with `b`. Integer `+`, `*` and the bit operations wrap, so they may be
//! regrouped.
//!
//! A function with one recursive call is left alone, so that a runaway recursion still overflows
//! the stack where its author expects it to.

use ilx::{BinaryOp, Literal};

use crate::ssa::*;

/// A self call in `block` whose result `next` only combines with `other` and returns.
struct Site {
    block: Block,
    next: Block,
    op: BinaryOp,
    other: Value,
}

pub fn accumulate(id: Func, func: &mut Function) -> bool {
    let [ty @ Ty::Scalar(scalar)] = func.results[..] else { return false };
    let self_calls = || func.calls().filter(|(_, call)| call.callee == Callee::Direct(id));
    if !scalar.is_integer()
        || self_calls().count() < 2
        || func.calls().any(|(_, call)| call.then == Then::Return)
    {
        return false;
    }
    let mut sites: Vec<Site> =
        self_calls().filter_map(|(block, call)| site(func, block, call)).collect();
    let Some(op) = sites.first().map(|site| site.op) else { return false };
    let cfg = Cfg::new(func);
    let follows_another = |site: &Site| {
        self_calls().any(|(block, _)| block != site.block && cfg.dominates(block, site.block))
    };
    sites.retain(|site| site.op == op && follows_another(site));
    if sites.is_empty() {
        return false;
    }

    let header = func.split_entry();
    let total = func.add_param(header, ty);
    let neutral = match op {
        BinaryOp::Mul => 1,
        BinaryOp::And => !0,
        _ => 0,
    };
    let neutral = func.literal(Literal::from_bits(scalar, neutral));
    func.target_mut(Edge { from: Function::ENTRY, index: 0 }).args.push(neutral);
    let combine = |func: &mut Function, block: Block, value| {
        func.append(block, Op::Binary(op), &[total, value], ty, func.blocks[block].position)
    };
    for Site { block, next, other, .. } in sites {
        let mut insts = std::mem::take(&mut func.blocks[next]).insts;
        insts.pop();
        func.blocks[block].insts.extend(insts);
        let mut args = Values::from_slice(func.blocks[block].exit.operands());
        args.push(combine(func, block, other));
        func.blocks[block].exit = Exit::Jump(Target { block: header, args });
    }
    for block in func.blocks.keys() {
        if let Exit::Return(values) = &func.blocks[block].exit {
            let result = combine(func, block, values[0]);
            func.blocks[block].exit = Exit::Return([result][..].into());
        }
    }
    true
}

fn site(func: &Function, block: Block, call: &Call) -> Option<Site> {
    use BinaryOp::*;
    let Then::Next(next) = call.then else { return None };
    let BlockData { params, insts, .. } = &func.blocks[next];
    let last = *insts.last().filter(|last| func.returned_by(next) == Some(&[**last][..]))?;
    let ValueData { op: Op::Binary(op @ (Add | Mul | And | Or | Xor)), ref args, .. } =
        func.values[last]
    else {
        return None;
    };
    let other = args[1 - args.iter().position(|&arg| arg == params[0])?];
    let is_used_once = func.block_uses(next).filter(|&value| value == params[0]).count() == 1;
    let can_come_first = insts.iter().all(|&inst| func.values[inst].op.effect() <= Effect::Guarded);
    (is_used_once && can_come_first).then_some(Site { block, next, op, other })
}

#[test]
fn the_second_call_of_a_count_becomes_a_jump() {
    let text = "
        union Tree { Leaf, Node [left: Tree, right: Tree] }
        fn f(tree: Tree): i64 {
          ldarg tree; isdata Tree::Leaf; brtrue leaf
          ldarg tree; lddata Tree::Node::left; call f
          ldarg tree; lddata Tree::Node::right; call f
          add; ret
        leaf: ldc i64 1; ret
        }";
    insta::assert_snapshot!(super::testing::before_and_after(text, &["simplify"], &["accumulate"]), @"
    f -> (i64) {
    b0(v0: ref):
      v2 = ceq(v0, null)
      branch v2, b1(), b2()
    b1():
      return(1)
    b2():
      v4 = load Node.0(v0)
      call f(v4) then b3
    b3(v5: i64):
      v6 = load Node.1(v0)
      call f(v6) then b4
    b4(v7: i64):
      v8 = add(v5, v7)
      return(v8)
    }

    becomes

    f -> (i64) {
    b0(v0: ref):
      jump b1(v0, 0)
    b1(v2: ref, v3: i64):
      v5 = ceq(v2, null)
      branch v5, b2(), b3()
    b2():
      v7 = add(v3, 1)
      return(v7)
    b3():
      v8 = load Node.0(v2)
      call f(v8) then b4
    b4(v9: i64):
      v10 = load Node.1(v2)
      v11 = add(v3, v9)
      jump b1(v10, v11)
    }
    ");
}
