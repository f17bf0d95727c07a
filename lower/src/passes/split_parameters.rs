//! Gives a function a private copy, its *worker*, that takes only what it uses.
//!
//! A parameter that is merely passed round a recursion is dropped. A closure of known shape that is
//! merely loaded from is replaced by those slots, so that the caller need not allocate it. The
//! worker starts by making the closure again, which the simplifier then removes.

use std::collections::BTreeSet;

use crate::catalog::Catalog;
use crate::ssa::*;
use crate::world::{Position, Shape};

/// Splitting stops at this many parameters: more would be passed in memory.
const MAX_PARAMS: usize = 8;

/// One parameter of a worker, in terms of the original's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Whole(usize),
    Slot(usize, Shape, u32),
}

/// What the worker of `func` should take, unless that is what `func` takes.
pub fn plan(catalog: &Catalog, id: Func, func: &Function) -> Option<Vec<Part>> {
    let params = func.params();
    let mut loaded = vec![BTreeSet::new(); params.len()];
    // A tidy function numbers its parameters in order.
    let index_of = |value: Value| params.binary_search(&value).ok();
    let mut is_needed = vec![false; params.len()];
    for (_, inst) in func.insts() {
        for index in inst.args.iter().filter_map(|&arg| index_of(arg)) {
            match (inst.op, func.values[params[index]].shape) {
                (Op::Load(base, slot, false), Some(shape))
                    if catalog.extends(shape, base) && !catalog.info(shape).has_identity =>
                {
                    loaded[index].insert(slot);
                }
                _ => is_needed[index] = true,
            }
        }
    }
    for block in func.blocks.values() {
        let is_self_call =
            matches!(block.exit, Exit::Call(Call { callee, .. }) if callee == Callee::Direct(id));
        for (place, value) in block.exit.uses().enumerate() {
            if let Some(index) = index_of(value).filter(|&index| !is_self_call || index != place) {
                is_needed[index] = true;
            }
        }
    }

    let mut count = is_needed.iter().filter(|&&needed| needed).count();
    let mut parts = Vec::new();
    for (index, slots) in loaded.into_iter().enumerate() {
        if is_needed[index] {
            parts.push(Part::Whole(index));
        } else if let Some(shape) =
            func.values[params[index]].shape.filter(|_| count + slots.len() <= MAX_PARAMS)
        {
            count += slots.len();
            parts.extend(
                slots.into_iter().map(|slot| Part::Slot(index, catalog.unrefined(shape), slot)),
            );
        } else if !slots.is_empty() {
            count += 1;
            parts.push(Part::Whole(index));
        }
    }
    parts.iter().copied().ne((0..params.len()).map(Part::Whole)).then_some(parts)
}

/// `func`, taking `parts`. What it never reads is filled with zeros.
pub fn worker(catalog: &Catalog, func: &Function, parts: &[Part]) -> Function {
    let mut func = func.clone();
    let body = func.split_entry();
    let old_params = std::mem::take(&mut func.blocks[Function::ENTRY].params);
    let mut args = Values::new();
    let mut parts = parts.iter().peekable();
    for (index, param) in old_params.into_iter().enumerate() {
        if parts.next_if_eq(&&Part::Whole(index)).is_some() {
            func.blocks[Function::ENTRY].params.push(param);
            args.push(param);
        } else if let Some(shape) =
            func.values[param].shape.filter(|&shape| !catalog.info(shape).has_identity)
        {
            let slot_value = |(&ty, slot)| {
                if parts.next_if_eq(&&Part::Slot(index, catalog.unrefined(shape), slot)).is_none() {
                    return func.constant(Const::zero(ty));
                }
                let part = func.add_param(Function::ENTRY, ty);
                func.values[part].shape = catalog.known_slot(shape, slot);
                part
            };
            let slots: Values =
                catalog.world.shapes[shape].slots.iter().zip(0..).map(slot_value).collect();
            args.push(func.append(
                Function::ENTRY,
                Op::New(shape),
                &slots,
                Ty::Ref,
                Position::default(),
            ));
        } else {
            args.push(func.constant(Const::zero(func.ty(param))));
        }
    }
    func.blocks[Function::ENTRY].exit = Exit::Jump(Target { block: body, args });
    func
}

/// Makes each call of `original` in `func` a call of its worker.
pub fn redirect_calls(
    catalog: &Catalog,
    func: &mut Function,
    original: Func,
    worker: Func,
    parts: &[Part],
) {
    let calls = func.calls().filter(|(_, call)| call.callee == Callee::Direct(original));
    for (block, call) in calls.map(|(block, call)| (block, call.clone())).collect::<Vec<_>>() {
        let args = parts.iter().map(|&part| match part {
            Part::Whole(index) => call.args[index],
            Part::Slot(index, shape, slot) => {
                let ty = catalog.world.shapes[shape].slots[slot as usize];
                func.append(
                    block,
                    Op::Load(shape, slot, false),
                    &[call.args[index]],
                    ty,
                    Position::default(),
                )
            }
        });
        let call = Call { callee: Callee::Direct(worker), args: args.collect(), then: call.then };
        func.blocks[block].exit = Exit::Call(call);
    }
}

#[test]
fn a_parameter_that_only_goes_round_is_dropped() {
    let text = "
        fn f(unused: i64, n: i64): i64 {
          ldarg n; ldc i64 0; ceq; brtrue done
          ldarg unused; ldarg n; ldc i64 1; sub; call f; neg; ret
        done: ldc i64 1; ret
        }";
    let listing = super::testing::before_and_after_with(text, &["simplify"], |it, id, func| {
        let parts = plan(it.catalog, id, func).unwrap();
        *func = worker(it.catalog, func, &parts);
        let worker = it.derive(id, func);
        redirect_calls(it.catalog, func, id, worker, &parts);
        super::tidy::tidy(func);
    });
    insta::assert_snapshot!(listing, @"
    f -> (i64) {
    b0(v0: i64, v1: i64):
      v3 = ceq(v1, 0)
      branch v3, b1(), b2()
    b1():
      return(1)
    b2():
      v6 = add(v1, -1)
      call f(v0, v6) then b3
    b3(v7: i64):
      v8 = neg(v7)
      return(v8)
    }

    becomes

    f -> (i64) {
    b0(v0: i64):
      jump b1()
    b1():
      v2 = ceq(v0, 0)
      branch v2, b2(), b3()
    b2():
      return(1)
    b3():
      v5 = add(v0, -1)
      call f(v5) then b4
    b4(v6: i64):
      v7 = neg(v6)
      return(v7)
    }
    ");
}
