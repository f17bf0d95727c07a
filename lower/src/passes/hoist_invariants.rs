//! Moves loads and checks that a loop cannot change to just before it.
//!
//! Cranelift hoists arithmetic itself, but no load. Only loops without calls are treated, since a
//! value that lives across a call is kept in memory anyway.

use crate::catalog::Catalog;
use crate::ssa::*;

pub fn hoist_invariants(catalog: &Catalog, func: &mut Function) -> bool {
    if !func.has_loop() {
        return false;
    }
    let cfg = Cfg::new(func);
    let (loops, mut homes) = (Loops::new(&cfg), func.defining_blocks());
    let mut changed = false;
    for (this, data) in loops.all.iter().filter(|(_, data)| data.is_innermost) {
        let mut entries =
            cfg.predecessors(data.header).filter(|&from| !cfg.goes_back(from, data.header));
        let (Some(before), None) = (entries.next(), entries.next()) else { continue };
        let has_call =
            data.blocks.iter().any(|&block| matches!(func.blocks[block].exit, Exit::Call(_)));
        if has_call || !matches!(func.blocks[before].exit, Exit::Jump(_)) {
            continue;
        }
        let insts = data.blocks.iter().flat_map(|&block| &func.blocks[block].insts);
        let writes: Vec<Op> = insts
            .map(|&inst| func.values[inst].op)
            .filter(|op| op.effect() >= Effect::Writes)
            .take(32)
            .collect();
        let is_unwritten =
            |load: Op| writes.len() < 32 && !writes.iter().any(|&write| may_change(write, load));

        let mut past_bounds = Some(data.header);
        for &block in &data.blocks {
            // Whether the first iteration gets here without a test or an effect.
            let mut is_certain = block == data.header;
            // Whether it passes only bounds tests, which never show what type a value has.
            let mut is_typed = past_bounds == Some(block);
            let (mut hoisted, mut insts) =
                (Vec::new(), std::mem::take(&mut func.blocks[block].insts));
            insts.retain(|&inst| {
                let ValueData { op, ref args, .. } = func.values[inst];
                let is_safe = is_certain
                    || match op {
                        Op::Load(base, ..) => func.values[args[0]]
                            .shape
                            .is_some_and(|shape| catalog.extends(shape, base)),
                        // What is known of a static may not hold yet, and then it is still null.
                        Op::LoadGlobal(global) => catalog.world.globals[global].1 != Const::Null,
                        Op::Length | Op::BufferMemory => {
                            is_typed || matches!(func.values[args[0]].op, Op::NewArray(_))
                        }
                        _ => op.effect() == Effect::Pure,
                    };
                let is_invariant =
                    args.iter().all(|&arg| loops.innermost(homes[arg]) != Some(this))
                        && match op {
                            Op::Load(_, _, true) | Op::LoadGlobal(_) => is_unwritten(op),
                            Op::TrapIf(..) => true,
                            _ => op.effect() <= Effect::Guarded,
                        };
                if is_safe && is_invariant {
                    // Its shape may have come from a test that it now precedes.
                    if let (Op::Load(_, slot, _), false) = (op, is_certain) {
                        let object = func.values[args[0]].shape;
                        func.values[inst].shape =
                            object.and_then(|it| catalog.known_slot(it, slot));
                    }
                    homes[inst] = before;
                    hoisted.push(inst);
                    return false;
                }
                is_certain &= op.effect() < Effect::Traps;
                is_typed &= !matches!(op, Op::TrapIf(_, trap) if trap != Trap::IndexOutOfRange);
                true
            });
            changed |= !hoisted.is_empty();
            func.blocks[block].insts = insts;
            func.blocks[before].insts.extend(hoisted);
            if let Exit::Branch(test, [inside, _]) = &func.blocks[block].exit
                && is_typed
                && func.values[*test].op == Op::Below
            {
                past_bounds = Some(inside.block).filter(|&next| cfg.edges_in(next).len() == 1);
            }
        }
    }
    changed
}

fn may_change(write: Op, load: Op) -> bool {
    match (write, load) {
        (Op::Store(_, stored), Op::Load(_, loaded, _)) => stored == loaded,
        (Op::StoreGlobal(stored), Op::LoadGlobal(loaded)) => stored == loaded,
        (Op::StoreAt(_), _) => true,
        _ => false,
    }
}

#[test]
fn a_field_is_checked_and_loaded_once() {
    let text = "
        class Limit [value: i64] {}
        fn f(limit: Limit, n: i64): i64 {
        top: ldarg n; ldc i64 2; mul; dup; starg n
          ldarg limit; ldfld Limit::value; clt; brtrue top
          ldarg n; ret
        }";
    insta::assert_snapshot!(super::testing::before_and_after(text, &["simplify"], &["hoist invariants"]), @"
    f -> (i64) {
    b0(v0: ref, v1: i64):
      jump b1(v1)
    b1(v2: i64):
      v4 = mul(v2, 2)
      v6 = ceq(v0, null)
      trap NullReference if(v6)
      v8 = load Limit.0(v0)
      v9 = clt(v4, v8)
      branch v9, b2(), b3()
    b2():
      jump b1(v4)
    b3():
      return(v4)
    }

    becomes

    f -> (i64) {
    b0(v0: ref, v1: i64):
      v3 = ceq(v0, null)
      trap NullReference if(v3)
      v5 = load Limit.0(v0)
      jump b1(v1)
    b1(v6: i64):
      v8 = mul(v6, 2)
      v9 = clt(v8, v5)
      branch v9, b2(), b3()
    b2():
      jump b1(v8)
    b3():
      return(v8)
    }
    ");
}
