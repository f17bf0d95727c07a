//! Keeps the addresses of a frame out of registers across calls, since a continuation moves frames.
//!
//! Translation computes each where it is used. Cranelift's optimiser then takes them for constants,
//! and shares and hoists them, which this undoes.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self, InstBuilderBase, Opcode};
use smallvec::SmallVec;

pub(super) fn rematerialise(func: &mut ir::Function) {
    let mut cursor = FuncCursor::new(func);
    while cursor.next_block().is_some() {
        while let Some(inst) = cursor.next_inst() {
            recompute_operands(&mut cursor, inst);
        }
    }
}

/// The instruction that gives `value`, if that is an address in the frame or an offset from one.
fn frame_address(dfg: &ir::DataFlowGraph, value: ir::Value) -> Option<ir::Inst> {
    let definition = |value| dfg.value_def(value).inst();
    let is_base = |inst: ir::Inst| {
        let opcode = dfg.insts[inst].opcode();
        matches!(opcode, Opcode::StackAddr | Opcode::GetFramePointer | Opcode::GetStackPointer)
    };
    definition(value).filter(|&inst| match dfg.insts[inst].opcode() {
        Opcode::Iadd => dfg.inst_args(inst).iter().any(|&arg| definition(arg).is_some_and(is_base)),
        _ => is_base(inst),
    })
}

/// Gives `inst` its own copy of each such operand, just before it.
fn recompute_operands(cursor: &mut FuncCursor, inst: ir::Inst) {
    let dfg = &cursor.func.dfg;
    if dfg.inst_values(inst).all(|value| frame_address(dfg, value).is_none()) {
        return;
    }
    let mut operands: SmallVec<[ir::Value; 8]> = dfg.inst_values(inst).collect();
    for operand in &mut operands {
        let dfg = &cursor.func.dfg;
        let Some(original) = frame_address(dfg, *operand) else { continue };
        let (data, ty) = (dfg.insts[original], dfg.ctrl_typevar(original));
        cursor.goto_inst(inst);
        let (copy, dfg) = cursor.ins().build(data, ty);
        *operand = dfg.first_result(copy);
        recompute_operands(cursor, copy);
    }
    cursor.goto_inst(inst);
    cursor.func.dfg.overwrite_inst_values(inst, operands.into_iter());
}
