//! Turns self tail calls into loops: `f(n) = .. f(n - 1)` becomes a jump to the start of `f`.
//!
//! Mutual tail calls become loops too, once one function has been inlined into the other.

use crate::ssa::*;

pub fn loop_self_tail_calls(id: Func, func: &mut Function) -> bool {
    let is_self_tail = |call: &Call| call.callee == Callee::Direct(id) && call.then == Then::Return;
    if !func.calls().any(|(_, call)| is_self_tail(call)) {
        return false;
    }
    let header = func.split_entry();
    for block in func.blocks.values_mut() {
        if let Exit::Call(call) = &mut block.exit
            && is_self_tail(call)
        {
            block.exit = Exit::Jump(Target { block: header, args: std::mem::take(&mut call.args) });
        }
    }
    true
}

#[test]
fn a_countdown_becomes_a_loop() {
    let text = "
        fn f(n: i64): i64 {
          ldarg n; ldc i64 0; ceq; brtrue done
          ldarg n; ldc i64 1; sub; tail call f
        done: ldc i64 7; ret
        }";
    insta::assert_snapshot!(super::testing::before_and_after(text, &["simplify"], &["self tail calls"]), @"
    f -> (i64) {
    b0(v0: i64):
      v2 = ceq(v0, 0)
      branch v2, b1(), b2()
    b1():
      return(7)
    b2():
      v5 = add(v0, -1)
      tail call f(v5)
    }

    becomes

    f -> (i64) {
    b0(v0: i64):
      jump b1(v0)
    b1(v1: i64):
      v3 = ceq(v1, 0)
      branch v3, b2(), b3()
    b2():
      return(7)
    b3():
      v6 = add(v1, -1)
      jump b1(v6)
    }
    ");
}
