//! Decides tests of references by the [`Flow`] of a whole program: a null that cannot get there, a
//! shape that must or cannot, and a virtual call that has only one method to choose.
//!
//! The flow is true of exactly the code that it was found in, so nothing is inlined or copied later.

use ilx::CompareOp;
use smallvec::SmallVec;

use crate::optimiser::Flow;
use crate::reach::Methods;
use crate::ssa::*;
use crate::world::Shape;

pub fn decide_tests(flow: &Flow, methods: &Methods, id: Func, func: &mut Function) -> bool {
    let cfg = Cfg::new(func);
    let mut answers = Vec::new();
    let mut direct_calls = Vec::new();
    for (block, data) in &func.blocks {
        let shapes_here = |object| {
            let mut shapes: SmallVec<[Shape; 4]> = flow.possible(id, object).shapes()?.into();
            let ruled_out = failed_tests(func, &cfg, block, object).take(shapes.len());
            ruled_out.for_each(|failed| shapes.retain(|shape| *shape != failed));
            Some(shapes)
        };
        for &inst in &data.insts {
            let answer = match (func.values[inst].op, &func.values[inst].args[..]) {
                (Op::Compare(CompareOp::Eq), &[a, b]) if func.as_const(b) == Some(Const::Null) => {
                    (!flow.possible(id, a).null).then_some(false)
                }
                (Op::HasShape(shape), &[object]) => shapes_here(object)
                    .filter(|shapes| shapes.len() == 1 || !shapes.contains(&shape))
                    .map(|shapes| shapes.contains(&shape)),
                _ => None,
            };
            answers.extend(answer.map(|answer| (inst, answer)));
        }
        if let Exit::Call(Call { callee: Callee::Virtual(selector), args, .. }) = &data.exit {
            let shapes = shapes_here(args[0]).unwrap_or_default();
            let mut callees = shapes.iter().filter_map(|&shape| methods.get(&(shape, *selector)));
            let only = callees.next().filter(|&first| callees.all(|other| other == first));
            direct_calls.extend(only.map(|&method| (block, method)));
        }
    }

    for &(block, method) in &direct_calls {
        if let Exit::Call(call) = &mut func.blocks[block].exit {
            call.callee = Callee::Direct(method);
        }
    }
    let mut aliases = Aliases::default();
    answers.iter().for_each(|&(test, answer)| aliases.set(test, func.literal(answer)));
    func.replace_uses(&mut aliases);
    func.blocks.keys().for_each(|block| drop_decided(func, block));
    !answers.is_empty() || !direct_calls.is_empty()
}

/// The shapes that `object` was just found not to have, on the only way to `block`.
fn failed_tests(
    func: &Function,
    cfg: &Cfg,
    mut block: Block,
    object: Value,
) -> impl Iterator<Item = Shape> {
    std::iter::from_fn(move || {
        let &[Edge { from, index: 1 }] = cfg.edges_in(block) else { return None };
        let Exit::Branch(test, _) = func.blocks[from].exit else { return None };
        let ValueData { op: Op::HasShape(shape), ref args, .. } = func.values[test] else {
            return None;
        };
        block = from;
        (args[0] == object).then_some(shape)
    })
}

fn drop_decided(func: &mut Function, block: Block) {
    let mut insts = std::mem::take(&mut func.blocks[block].insts);
    insts.retain(|&inst| match func.values[inst] {
        ValueData { op: Op::TrapIf(when, _), ref args, .. } => {
            func.as_literal(args[0]) != Some((!when).into())
        }
        _ => true,
    });
    func.blocks[block].insts = insts;
    if let Exit::Branch(condition, targets) = &func.blocks[block].exit
        && let Some(literal) = func.as_literal(*condition)
    {
        func.blocks[block].exit = Exit::Jump(targets[usize::from(literal.bits() == 0)].clone());
    }
}

#[test]
fn a_closure_from_a_field_is_called_without_a_test() {
    let text = "
        class Holder [mut f: i64 -> i64] {}
        static holder: Holder
        closure Add [n: i64] (x: i64) : i64 { ldarg x; ldenv n; add; ret }
        fn set(n: i64): i64 { ldarg n; newclo Add; newobj Holder; stsfld holder; ldarg n; ret }
        fn f(a: i64): i64 {
          ldsfld holder; ldfld Holder::f; ldarg a; tail callfunc (i64) : i64
        }";
    insta::assert_snapshot!(super::testing::open_and_closed(text), @"
    f1:f -> (i64) {
    b0(v0: i64):
      v1 = load global0()
      v3 = ceq(v1, null)
      trap NullReference if(v3)
      v5 = load Holder.0(v1)
      v6 = ceq(v5, null)
      trap NullReference if(v6)
      v8 = has_shape Add(v5)
      branch v8, b1(), b2()
    b1():
      v9 = load Add.0(v5)
      v10 = add(v0, v9)
      return(v10)
    b2():
      tail call virtual Invoke(v5, v0)
    }

    becomes

    f1:f -> (i64) {
    b0(v0: i64):
      v1 = load global0()
      v3 = ceq(v1, null)
      trap NullReference if(v3)
      v5 = load Holder.0(v1)
      v6 = load Add.0(v5)
      v7 = add(v0, v6)
      return(v7)
    }
    ");
}
