//! Tests the base case of a recursion at the call site, where it costs no call and no frame.
//!
//! The function becomes a guard, small enough to inline everywhere, which handles the base case and
//! calls a new function for the rest. A small function is first inlined into itself.

use super::lists_in_place;
use super::simplify::simplify_replacing;
use super::tidy::tidy;
use crate::functions::Origin;
use crate::optimiser::Optimiser;
use crate::ssa::*;

/// The most instructions in the test, and in the base case.
const MAX_GUARD: usize = 6;
/// The size that a function may reach by being inlined into itself.
const MAX_UNROLLED: usize = 100;

pub fn peel_recursion(optimiser: &mut Optimiser, id: Func, func: &mut Function) -> bool {
    let self_calls = func.calls().filter(|(_, call)| call.callee == Callee::Direct(id)).count();
    if self_calls == 0
        || matches!(optimiser.functions.entries[id].origin, Origin::Derived(_))
        || !func.blocks.keys().all(|block| func.is_copyable(block))
        || lists_in_place::sites(optimiser.catalog, id, func).count() == self_calls
    {
        return false;
    }
    let Some(base) = base_case(func) else { return false };
    let rest_id = optimiser.derive(id, func);

    let mut guard = func.clone();
    let call =
        Call { callee: Callee::Direct(rest_id), args: guard.params().into(), then: Then::Return };
    redirect(&mut guard, 1 - base, Exit::Call(call));

    let mut rest = func.clone();
    redirect(&mut rest, base, Exit::Impossible);
    if func.size() * (1 + self_calls) <= MAX_UNROLLED {
        simplify_replacing(optimiser, rest_id, &mut rest, Some((id, func)));
    }
    simplify_replacing(optimiser, rest_id, &mut rest, Some((id, &guard)));
    optimiser.install(rest_id, rest);
    *func = guard;
    true
}

/// Which way the entry branches to a quick return.
fn base_case(func: &Function) -> Option<usize> {
    let entry = &func.blocks[Function::ENTRY];
    let Exit::Branch(_, targets) = &entry.exit else { return None };
    // The rest computes these again.
    let is_repeatable = |&inst: &Value| func.values[inst].op.effect() <= Effect::Guarded;
    if entry.insts.len() > MAX_GUARD || !entry.insts.iter().all(is_repeatable) {
        return None;
    }
    targets.iter().position(|target| {
        let (mut block, mut cost) = (&func.blocks[target.block], 0);
        loop {
            cost += 1 + block.insts.len();
            match &block.exit {
                Exit::Jump(next) if cost < MAX_GUARD => block = &func.blocks[next.block],
                exit => return cost <= MAX_GUARD && matches!(exit, Exit::Return(_)),
            }
        }
    })
}

/// Makes one way of the entry's branch end in `exit`.
fn redirect(func: &mut Function, index: usize, exit: Exit) {
    let block = func.add_block();
    func.set_exit(block, exit, func.blocks[Function::ENTRY].position);
    *func.target_mut(Edge { from: Function::ENTRY, index }) = Target::to(block);
    tidy(func);
}

#[test]
fn only_the_guard_remains() {
    let text = "
        union List { Nil, Cons [head: i64, tail: List] }
        fn f(list: List): i64 {
          ldarg list; isdata List::Nil; brtrue empty
          ldarg list; lddata List::Cons::tail; call f; ldc i64 1; add; ret
        empty: ldc i64 0; ret
        }";
    insta::assert_snapshot!(super::testing::before_and_after(text, &["simplify"], &["peel recursion"]), @"
    f -> (i64) {
    b0(v0: ref):
      v2 = ceq(v0, null)
      branch v2, b1(), b2()
    b1():
      return(0)
    b2():
      v4 = load Cons.1(v0)
      call f(v4) then b3
    b3(v5: i64):
      v7 = add(v5, 1)
      return(v7)
    }

    becomes

    f -> (i64) {
    b0(v0: ref):
      v2 = ceq(v0, null)
      branch v2, b1(), b2()
    b1():
      return(0)
    b2():
      tail call f(v0)
    }
    ");
}
