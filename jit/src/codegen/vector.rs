//! The vectoriser's operations.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{self, Endianness, InstBuilder, MemFlagsData, types};
use ilx::{BinaryOp, Scalar};
use ilx_lower::ssa::{Ty, Value, VectorOp};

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
            VectorOp::Binary(op @ (BinaryOp::Min | BinaryOp::Max))
                if self.scalar(inst).is_float() && !self.processor.has_float_extremes =>
            {
                self.extreme(op, args[0], args[1])
            }
            VectorOp::Binary(op) => self.binary(op, operands[0], operands[1]),
            VectorOp::Compare(op) => self.compare(op, operands[0], operands[1]),
            VectorOp::Select => {
                let mask = self.bitcast(args[0], clif_type(data.ty));
                self.cursor.ins().bitselect(mask, args[1], args[2])
            }
            VectorOp::Widen(half) => self.widen(args[0], self.scalar(operands[0]), half),
            VectorOp::Narrow => self.narrow([args[0], args[1]], self.scalar(inst)),
            VectorOp::Any => self.cursor.ins().vany_true(args[0]),
            VectorOp::Convert if self.scalar(operands[0]) == Scalar::U32 => {
                self.cursor.ins().fcvt_from_uint(clif_type(data.ty), args[0])
            }
            VectorOp::Convert if self.scalar(inst).is_float() => {
                self.cursor.ins().fcvt_from_sint(clif_type(data.ty), args[0])
            }
            VectorOp::Convert => self.cursor.ins().fcvt_to_sint_sat(clif_type(data.ty), args[0]),
            VectorOp::Bitcast => self.bitcast(args[0], clif_type(data.ty)),
        })
    }

    /// The least or greatest of two floats. x86-64's own instruction gives its second operand
    /// for a NaN or for two zeros, so it is run both ways round. Cranelift's does that too, and
    /// then spends as much again on the bits of a NaN, which ILX leaves open.
    fn extreme(&mut self, op: BinaryOp, a: ir::Value, b: ir::Value) -> ir::Value {
        let ty = self.cursor.func.dfg.value_type(a);
        let [one, other] = [(a, b), (b, a)].map(|(x, y)| {
            let (less, more) = if op == BinaryOp::Min { (x, y) } else { (y, x) };
            let takes_x = self.cursor.ins().fcmp(FloatCC::LessThan, less, more);
            let takes_x = self.bitcast(takes_x, ty);
            self.cursor.ins().bitselect(takes_x, x, y)
        });
        if op == BinaryOp::Min {
            return self.cursor.ins().bor(one, other);
        }
        let greater = self.cursor.ins().band(one, other);
        let nan = self.cursor.ins().fcmp(FloatCC::Unordered, a, b);
        let nan = self.bitcast(nan, ty);
        self.cursor.ins().bor(greater, nan)
    }

    fn widen(&mut self, vector: ir::Value, from: Scalar, half: u8) -> ir::Value {
        match half {
            0 if from.is_float() => self.cursor.ins().fvpromote_low(vector),
            _ if from.is_float() => {
                let high = self.shuffle([vector; 2], |byte| byte | 8, types::F32X4);
                self.cursor.ins().fvpromote_low(high)
            }
            0 if from.is_signed() => self.cursor.ins().swiden_low(vector),
            _ if from.is_signed() => self.cursor.ins().swiden_high(vector),
            0 => self.cursor.ins().uwiden_low(vector),
            _ => self.cursor.ins().uwiden_high(vector),
        }
    }

    fn narrow(&mut self, vectors: [ir::Value; 2], to: Scalar) -> ir::Value {
        let ty = clif_type(Ty::Vector(to));
        // An integer keeps the low half of each lane, and `fvdemote` fills the low half of a vector.
        let (vectors, kept) = match to.is_float() {
            true => (vectors.map(|vector| self.cursor.ins().fvdemote(vector)), 8),
            false => (vectors, to.size() as u8),
        };
        self.shuffle(vectors, |byte| byte / kept * kept + byte, ty)
    }

    /// A vector of `ty`, each of whose bytes is the one that `source` gives of the 32 in `vectors`.
    fn shuffle(
        &mut self,
        vectors: [ir::Value; 2],
        source: impl Fn(u8) -> u8,
        ty: ir::Type,
    ) -> ir::Value {
        let order = MemFlagsData::new().with_endianness(Endianness::Little);
        let [a, b] = vectors.map(|vector| self.cursor.ins().bitcast(types::I8X16, order, vector));
        let sources = self.cursor.func.dfg.immediates.push((0..16).map(source).collect());
        let bytes = self.cursor.ins().shuffle(a, b, sources);
        self.cursor.ins().bitcast(ty, order, bytes)
    }
}
