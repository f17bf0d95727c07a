//! Arithmetic, comparison and conversion. Nothing here can raise a signal.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, InstructionData, MemFlagsData, types};
use ilx::{BinaryOp, CompareOp, MathOp, Scalar, UnaryOp};
use ilx_lower::ssa::{Const, Op, Ty, Value};
use ilx_runtime::abi::Routine;

use super::abi::{CHECKED, scalar_type};
use super::translate::Translator;

impl Translator<'_> {
    /// The type of `value`; an address counts as unsigned.
    pub fn scalar(&self, value: Value) -> Scalar {
        match self.ssa.ty(value) {
            Ty::Scalar(scalar) | Ty::Vector(scalar) => scalar,
            _ => Scalar::U64,
        }
    }

    /// A `bool` that is true when `value` is `wanted`. It is a comparison if `value` is one, so that
    /// Cranelift fuses it with the branch.
    pub fn condition(&mut self, mut value: Value, mut wanted: bool) -> ir::Value {
        while let data @ ilx_lower::ssa::ValueData { op: Op::Unary(UnaryOp::Not), .. } =
            &self.ssa.values[value]
        {
            (value, wanted) = (data.args[0], !wanted);
        }
        let condition = self.value(value);
        let dfg = &self.cursor.func.dfg;
        match dfg.value_def(condition).inst().map(|inst| dfg.insts[inst]) {
            _ if wanted => condition,
            Some(InstructionData::IntCompare { cond, args: [a, b], .. }) => {
                self.cursor.ins().icmp(cond.complement(), a, b)
            }
            Some(InstructionData::FloatCompare { cond, args: [a, b], .. }) => {
                self.cursor.ins().fcmp(cond.complement(), a, b)
            }
            _ => self.cursor.ins().icmp_imm_s(IntCC::Equal, condition, 0),
        }
    }

    pub fn unary(&mut self, op: UnaryOp, a: Value) -> ir::Value {
        let scalar = self.scalar(a);
        if scalar == Scalar::Bool {
            return self.condition(a, false);
        }
        let a = self.value(a);
        let ins = self.cursor.ins();
        match op {
            UnaryOp::Neg if scalar.is_float() => ins.fneg(a),
            UnaryOp::Neg => ins.ineg(a),
            UnaryOp::Abs if scalar.is_float() => ins.fabs(a),
            UnaryOp::Abs if scalar.is_signed() => ins.iabs(a),
            UnaryOp::Abs => a,
            UnaryOp::Not => ins.bnot(a),
            UnaryOp::Sqrt => ins.sqrt(a),
            UnaryOp::Floor => ins.floor(a),
            UnaryOp::Ceil => ins.ceil(a),
            UnaryOp::Trunc => ins.trunc(a),
            UnaryOp::Nearest => ins.nearest(a),
            UnaryOp::Clz => ins.clz(a),
            UnaryOp::Ctz => ins.ctz(a),
            UnaryOp::Popcnt => ins.popcnt(a),
        }
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> ir::Value {
        let (scalar, constant) = (self.scalar(a), self.ssa.as_const(b));
        let (a, b) = (self.value(a), self.value(b));
        let (is_float, is_signed) = (scalar.is_float(), scalar.is_signed());
        let ins = self.cursor.ins();
        match op {
            BinaryOp::Add if is_float => ins.fadd(a, b),
            BinaryOp::Sub if is_float => ins.fsub(a, b),
            BinaryOp::Mul if is_float => ins.fmul(a, b),
            BinaryOp::Div if is_float => ins.fdiv(a, b),
            BinaryOp::Min if is_float => ins.fmin(a, b),
            BinaryOp::Max if is_float => ins.fmax(a, b),
            BinaryOp::Add => ins.iadd(a, b),
            BinaryOp::Sub => ins.isub(a, b),
            BinaryOp::Mul => ins.imul(a, b),
            BinaryOp::Div if is_signed => match constant {
                Some(Const::Scalar(divisor)) if divisor.bits() != u64::MAX => ins.sdiv(a, b),
                _ => self.signed_quotient(scalar_type(scalar), a, b),
            },
            BinaryOp::Div => ins.udiv(a, b),
            BinaryOp::Rem if is_signed => ins.srem(a, b),
            BinaryOp::Rem => ins.urem(a, b),
            BinaryOp::Min if is_signed => ins.smin(a, b),
            BinaryOp::Min => ins.umin(a, b),
            BinaryOp::Max if is_signed => ins.smax(a, b),
            BinaryOp::Max => ins.umax(a, b),
            BinaryOp::And => ins.band(a, b),
            BinaryOp::Or => ins.bor(a, b),
            BinaryOp::Xor => ins.bxor(a, b),
            BinaryOp::Shl => ins.ishl(a, b),
            BinaryOp::Shr if is_signed => ins.sshr(a, b),
            BinaryOp::Shr => ins.ushr(a, b),
            BinaryOp::MulHigh if is_signed => ins.smulhi(a, b),
            BinaryOp::MulHigh => ins.umulhi(a, b),
            BinaryOp::Rotl => ins.rotl(a, b),
            BinaryOp::Rotr => ins.rotr(a, b),
        }
    }

    /// Cranelift faults on `MIN / -1`, so `a / -1` is computed as `-a / 1`.
    fn signed_quotient(&mut self, ty: ir::Type, a: ir::Value, b: ir::Value) -> ir::Value {
        let (minus_one, one) = (self.integer(ty, -1), self.integer(ty, 1));
        let negates = self.cursor.ins().icmp(IntCC::Equal, b, minus_one);
        let negated = self.cursor.ins().ineg(a);
        let a = self.cursor.ins().select(negates, negated, a);
        let b = self.cursor.ins().select(negates, one, b);
        self.cursor.ins().sdiv(a, b)
    }

    pub fn compare(&mut self, op: CompareOp, a: Value, b: Value) -> ir::Value {
        let (float, signed) = match op {
            CompareOp::Eq => (FloatCC::Equal, IntCC::Equal),
            CompareOp::Ne => (FloatCC::NotEqual, IntCC::NotEqual),
            CompareOp::Lt => (FloatCC::LessThan, IntCC::SignedLessThan),
            CompareOp::Le => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
            CompareOp::Gt => (FloatCC::GreaterThan, IntCC::SignedGreaterThan),
            CompareOp::Ge => (FloatCC::GreaterThanOrEqual, IntCC::SignedGreaterThanOrEqual),
        };
        let (scalar, a, b) = (self.scalar(a), self.value(a), self.value(b));
        match scalar {
            _ if scalar.is_float() => self.cursor.ins().fcmp(float, a, b),
            _ if scalar.is_signed() => self.cursor.ins().icmp(signed, a, b),
            _ => self.cursor.ins().icmp(signed.unsigned(), a, b),
        }
    }

    pub fn below(&mut self, a: Value, b: Value) -> ir::Value {
        let (a, b) = (self.value(a), self.value(b));
        self.cursor.ins().icmp(IntCC::UnsignedLessThan, a, b)
    }

    pub fn convert(&mut self, value: Value, to: Scalar) -> ir::Value {
        let (from, ty, value) = (self.scalar(value), scalar_type(to), self.value(value));
        match (from.is_float(), to.is_float()) {
            (true, true) if from == to => value,
            (true, true) if to == Scalar::F64 => self.cursor.ins().fpromote(ty, value),
            (true, true) => self.cursor.ins().fdemote(ty, value),
            (false, true) if from == Scalar::U64 => self.cursor.ins().fcvt_from_uint(ty, value),
            (false, true) => {
                let wide = self.resize(value, from, types::I64);
                self.cursor.ins().fcvt_from_sint(ty, wide)
            }
            (true, false) if to.size() < 4 => {
                let (least, most) = ty.bounds(to.is_signed());
                let least = self.integer(types::I32, least as i64);
                let most = self.integer(types::I32, most as i64);
                let wide = self.cursor.ins().fcvt_to_sint_sat(types::I32, value);
                let wide = self.cursor.ins().smax(wide, least);
                let wide = self.cursor.ins().smin(wide, most);
                self.cursor.ins().ireduce(ty, wide)
            }
            (true, false) if to.is_signed() => self.cursor.ins().fcvt_to_sint_sat(ty, value),
            (true, false) => self.cursor.ins().fcvt_to_uint_sat(ty, value),
            (false, false) => self.resize(value, from, ty),
        }
    }

    fn resize(&mut self, value: ir::Value, from: Scalar, to: ir::Type) -> ir::Value {
        match from.size().cmp(&to.bytes()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.cursor.ins().ireduce(to, value),
            _ if from.is_signed() => self.cursor.ins().sextend(to, value),
            _ => self.cursor.ins().uextend(to, value),
        }
    }

    pub fn bitcast(&mut self, value: ir::Value, to: ir::Type) -> ir::Value {
        match self.cursor.func.dfg.value_type(value) == to {
            true => value,
            false => self.cursor.ins().bitcast(to, MemFlagsData::new(), value),
        }
    }

    /// Takes `value` through the frame. Cranelift neither drops the store nor sees through an atomic
    /// load, which is a plain move on x86-64 and an `ldar` on aarch64.
    pub fn opaque(&mut self, value: Value) -> ir::Value {
        let (value, word) = (self.value(value), self.operand_area(1));
        let ty = self.cursor.func.dfg.value_type(value);
        self.cursor.ins().store(CHECKED, value, word, 0);
        let bits = self.cursor.ins().atomic_load(ty.as_int(), CHECKED, word);
        self.bitcast(bits, ty)
    }

    pub fn math(&mut self, op: MathOp, args: &[Value]) -> ir::Value {
        let (scalar, args) = (self.scalar(args[0]), self.values(args));
        self.call_c(Routine::math(op, scalar), &args, scalar_type(scalar))
    }
}
