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
