//! Makes a loop that stands for a recursion end as that would.
//!
//! A runaway recursion overflows the stack within a second or so, and as a loop it would spin for
//! ever or fill the heap. So such a loop counts its rounds, and traps after as many as the stack
//! could hold frames. No recursion that works without the optimiser gets that far.

use ilx::{BinaryOp, CompareOp};

use crate::options::Limits;
use crate::ssa::*;

/// A frame holds at least a return address and a frame pointer.
const SMALLEST_FRAME: usize = 16;

/// The deepest that any recursion can get.
pub fn most_rounds(limits: Limits) -> usize {
    limits.stack / SMALLEST_FRAME
}

/// What the loop's counter starts as.
pub fn all_rounds(func: &mut Function, limits: Limits) -> Value {
    func.literal(most_rounds(limits) as i64)
}

/// Takes one of the rounds that are `left`, at the end of `block`, and gives those left after it.
pub fn take_round(func: &mut Function, block: Block, left: Value) -> Value {
    let position = func.blocks[block].position;
    let [zero, minus_one] = [0i64, -1].map(|number| func.literal(number));
    let left = func.append(block, Op::Binary(BinaryOp::Add), &[left, minus_one], Ty::I64, position);
    let is_over = func.append(block, Op::Compare(CompareOp::Lt), &[left, zero], Ty::BOOL, position);
    let check = Op::TrapIf { when: true, trap: Trap::StackOverflow };
    func.append(block, check, &[is_over], Ty::Void, position);
    left
}
