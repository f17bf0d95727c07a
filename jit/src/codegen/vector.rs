//! The vectoriser's operations.

use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData};
use ilx_lower::ssa::{Value, VectorOp};

use super::abi::clif_type;
use super::translate::Translator;

impl Translator<'_> {
    pub fn vector(&mut self, inst: Value, op: VectorOp) -> Option<ir::Value> {
        let data = &self.ssa.values[inst];
        let (operands, args) = (&data.args[..], self.values(&data.args));
        let unaligned = MemFlagsData::new().with_notrap();
        Some(match op {
            VectorOp::Splat => self.cursor.ins().splat(clif_type(data.ty), args[0]),
            VectorOp::Insert(lane) => self.cursor.ins().insertlane(args[0], args[1], lane),
            VectorOp::Extract(lane) => self.cursor.ins().extractlane(args[0], lane),
            VectorOp::Load(part) => {
                let (address, start) = self.buffer_element(inst, &args, part.stride);
                let offset = start as i32 + part.offset as i32;
                self.cursor.ins().load(clif_type(data.ty), unaligned, address, offset)
            }
            VectorOp::Store(part) => {
                let (address, start) = self.buffer_element(inst, &args, part.stride);
                self.cursor.ins().store(
                    unaligned,
                    args[2],
                    address,
                    start as i32 + part.offset as i32,
                );
                return None;
            }
            VectorOp::Unary(op) => self.unary(op, operands[0]),
            VectorOp::Binary(op) => self.binary(op, operands[0], operands[1]),
            VectorOp::Compare(op) => self.compare(op, operands[0], operands[1]),
            VectorOp::Select => {
                let mask = self.bitcast(args[0], clif_type(data.ty));
                self.cursor.ins().bitselect(mask, args[1], args[2])
            }
            VectorOp::Convert if self.scalar(inst).is_float() => {
                self.cursor.ins().fcvt_from_sint(clif_type(data.ty), args[0])
            }
            VectorOp::Convert => self.cursor.ins().fcvt_to_sint_sat(clif_type(data.ty), args[0]),
            VectorOp::Bitcast => self.bitcast(args[0], clif_type(data.ty)),
        })
    }
}
