//! Arithmetic that branches on overflow, as one instruction and a jump on its flag.
//!
//! SSA has the test and the arithmetic apart, and they are put together at the branch. Cranelift
//! then copies the flag to a register and tests that: `add; seto; test; jne`. It has no way to say
//! `add; jo`, so on x86-64 its machine code is [patched](crate::target::Processor::jump_on_flag).

use cranelift_codegen::ir::{self, InstBuilder};
use ilx::CheckedOp;
use ilx_lower::ssa::{Block, Exit, Function, Op, Target, Value};

use super::translate::Translator;

/// The test for overflow that `block` branches on, if it has one.
pub(super) fn overflow_test(func: &Function, block: Block) -> Option<(CheckedOp, Value)> {
    let Exit::Branch(test, _) = func.blocks[block].exit else { return None };
    let Op::Overflows(op) = func.values[test].op else { return None };
    Some((op, test))
}

impl Translator<'_> {
    /// The wrapped result of `op` on the operands of `test`, and whether it overflowed.
    pub fn checked(&mut self, op: CheckedOp, test: Value) -> (ir::Value, ir::Value) {
        let operands = &self.ssa.values[test].args;
        let is_signed = self.scalar(operands[0]).is_signed();
        let (a, b) = (self.value(operands[0]), self.value(operands[1]));
        let ins = self.cursor.ins();
        match (op, is_signed) {
            (CheckedOp::Add, true) => ins.sadd_overflow(a, b),
            (CheckedOp::Add, false) => ins.uadd_overflow(a, b),
            (CheckedOp::Sub, true) => ins.ssub_overflow(a, b),
            (CheckedOp::Sub, false) => ins.usub_overflow(a, b),
            (CheckedOp::Mul, true) => ins.smul_overflow(a, b),
            (CheckedOp::Mul, false) => ins.umul_overflow(a, b),
        }
    }

    /// Makes `test` again just before its branch, so that nothing else uses or disturbs the flag.
    /// Cranelift drops the first if that leaves it unused.
    pub fn branch_on_overflow(&mut self, op: CheckedOp, test: Value, targets: &[Target; 2]) {
        let (result, overflows) = self.checked(op, test);
        let [taken, next] = targets.each_ref().map(|target| self.edge_to(target));
        let arithmetic = self.cursor.func.dfg.value_def(result).unwrap_inst();
        let branch = self.cursor.ins().brif(overflows, taken, &[], next, &[]);
        self.frame.add_flag_test(self.cursor.func, [arithmetic, branch], self.position);

        let fits = targets[1].block;
        let is_result = |&&inst: &&Value| {
            let data = &self.ssa.values[inst];
            data.op == Op::Binary(op.wrapping()) && data.args == self.ssa.values[test].args
        };
        if self.cfg.edges_in(fits).len() == 1
            && let Some(&inst) = self.ssa.blocks[fits].insts.iter().find(is_result)
        {
            self.define(inst, result);
            self.computed_early.insert(inst);
        }
    }
}
