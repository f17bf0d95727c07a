//! Numbers, and the arithmetic on them.
//!
//! An `int` has 63 bits, and `n` is held as the `i64` `2n`. Addition, subtraction, remainder,
//! comparison and the bitwise operations then wrap where OCaml's do at no cost. The rest work on the
//! *plain* value `n`, which is also what an index, a length or an import's operand is.
//!
//! An `int32` is an `i32`. An `int64` is held in a `u64`, so that a generic function can tell it from
//! an `int`. The plain value of both is an `i64`.

use ilx::expr::Expr;
use ilx::{BinaryOp, CompareOp, MathOp, Scalar, Type, UnaryOp};

use super::Translator;

pub const INT: Type = Type::I64;
pub const INT32: Type = Type::I32;
pub const INT64: Type = Type::U64;

/// The type of the plain values of `ty`.
pub fn plain_type(ty: Type) -> Type {
    if matches!(ty, INT32 | INT64) { Type::I64 } else { ty }
}

impl Translator<'_> {
    /// The `int` constant `n`.
    pub(super) fn int(&self, n: i64) -> Expr {
        self.b.lit(n << 1)
    }

    /// A constant of the program, of one of the three integer types. Its value is remembered, so
    /// that it is adjusted here and not when the program runs.
    pub(super) fn integer_constant(&mut self, n: i64, ty: Type) -> Expr {
        let code = match ty {
            INT32 => self.b.lit(n as i32),
            INT64 => self.b.lit(n as u64),
            _ => self.int(n),
        };
        self.integers.insert(code, n);
        code
    }

    /// The plain value of an integer. A value of any other type is its own.
    pub(super) fn plain(&self, value: Expr) -> Expr {
        let b = self.b;
        match (self.integers.get(&value), b.type_of(value)) {
            (Some(&n), _) => b.lit(n),
            (_, Some(INT)) => b.binary(BinaryOp::Shr, value, b.lit(1i64)),
            (_, Some(INT32 | INT64)) => b.convert(Scalar::I64, value),
            _ => value,
        }
    }

    /// The value of type `ty` whose plain value is `plain`, without the bits that do not fit.
    pub(super) fn represent(&self, plain: Expr, ty: Type) -> Expr {
        let b = self.b;
        match ty {
            INT => b.binary(BinaryOp::Shl, plain, b.lit(1i64)),
            INT32 => b.convert(Scalar::I32, plain),
            INT64 => b.convert(Scalar::U64, plain),
            _ => plain,
        }
    }

    /// Converts a number, a `char` or a `bool` to a number or a `char`.
    pub(super) fn convert_number(&self, value: Expr, to: Type) -> Option<Expr> {
        let scalar = plain_type(to).as_scalar()?;
        let b = self.b;
        if b.type_of(value) != Some(Type::F64) || scalar != Scalar::I64 {
            return Some(self.represent(b.convert(scalar, self.plain(value)), to));
        }
        // ILX gives the nearest integer. `ocamlopt` on x86-64 gives the least for any that is out of range.
        let (scalar, least, bits) = match to {
            INT32 => (Scalar::I32, b.lit(i32::MIN), 32),
            _ => (Scalar::I64, b.lit(i64::MIN), 64),
        };
        let converted = b.bind("number", value, |x| {
            let fits = b.compare(CompareOp::Lt, x, b.lit(2f64.powi(bits - 1)));
            b.if_(fits, b.convert(scalar, x), least)
        });
        Some(self.represent(converted, to))
    }

    /// The code of an arithmetic primitive, if `operation` is one.
    pub(super) fn arithmetic(
        &mut self,
        operation: &str,
        operands: &[Expr],
        result: Type,
    ) -> Option<Expr> {
        let b = self.b;
        let scalar = result.as_scalar()?;
        let math = MathOp::ALL.iter().find(|op| scalar.is_float() && op.name() == operation);
        if let Some(&op) = math {
            return Some(b.math(op, operands));
        }
        Some(match (operation, operands) {
            ("conv", &[x]) => self.convert_number(x, result)?,
            ("bitcast", &[x]) => b.bitcast(scalar, x),
            ("not", &[x]) if result == INT => b.binary(BinaryOp::Xor, x, self.int(-1)),
            ("shl" | "shr" | "lsr", &[x, count]) => self.shift(operation, x, count, result),
            (_, &[x]) => {
                let op = *UnaryOp::ALL.iter().find(|op| op.name() == operation)?;
                match result {
                    INT64 => self.represent(b.unary(op, self.plain(x)), result),
                    _ => b.unary(op, x),
                }
            }
            (_, &[x, y]) => match *BinaryOp::ALL.iter().find(|op| op.name() == operation)? {
                op if scalar.is_float() => b.binary(op, x, y),
                op @ (BinaryOp::Div | BinaryOp::Rem) => self.divide(op, x, y, result),
                op => self.integer_binary(op, x, y, result),
            },
            _ => return None,
        })
    }

    fn integer_binary(&self, op: BinaryOp, x: Expr, y: Expr, ty: Type) -> Expr {
        let b = self.b;
        match (op, ty) {
            (BinaryOp::Mul, INT) if self.integers.contains_key(&y) => {
                b.binary(op, x, self.plain(y))
            }
            (BinaryOp::Mul, INT) => b.binary(op, self.plain(x), y),
            // `2x / 2y` is the plain quotient.
            (BinaryOp::Div, INT) => self.represent(b.binary(op, x, y), ty),
            (BinaryOp::Div | BinaryOp::Rem | BinaryOp::Min | BinaryOp::Max, INT64) => {
                self.represent(b.binary(op, self.plain(x), self.plain(y)), ty)
            }
            _ => b.binary(op, x, y),
        }
    }

    /// The divisor must have no effects.
    fn divide(&mut self, op: BinaryOp, x: Expr, y: Expr, ty: Type) -> Expr {
        let b = self.b;
        let result = self.integer_binary(op, x, y, ty);
        if self.integers.get(&y).is_some_and(|&divisor| divisor != 0) {
            return result;
        }
        let zero = self.integer_constant(0, ty);
        b.if_(b.compare(CompareOp::Eq, y, zero), self.raise("Division_by_zero", &[]), result)
    }

    /// As with `ocamlopt`, a count is taken modulo 64 at every type, so an `int32` can be shifted by 32.
    fn shift(&self, operation: &str, x: Expr, count: Expr, ty: Type) -> Expr {
        let b = self.b;
        if let (INT32, Some(&count @ 0..32)) = (ty, self.integers.get(&count)) {
            return match operation {
                "shl" => b.binary(BinaryOp::Shl, x, b.lit(count as i32)),
                "shr" => b.binary(BinaryOp::Shr, x, b.lit(count as i32)),
                _ => {
                    let bits = b.convert(Scalar::U32, x);
                    b.convert(Scalar::I32, b.binary(BinaryOp::Shr, bits, b.lit(count as u32)))
                }
            };
        }
        let count = self.plain(count);
        let bits = match (ty, operation) {
            (INT, _) => x,
            (INT32, "lsr") => b.convert(Scalar::U32, x),
            _ => self.plain(x),
        };
        let shifted = match operation {
            "shl" => b.binary(BinaryOp::Shl, bits, count),
            "shr" => b.binary(BinaryOp::Shr, bits, count),
            _ => {
                let [bits, count] = [bits, count].map(|n| b.convert(Scalar::U64, n));
                b.convert(Scalar::I64, b.binary(BinaryOp::Shr, bits, count))
            }
        };
        match (ty, operation) {
            (INT, "shl") => shifted,
            (INT, _) => b.binary(BinaryOp::And, shifted, self.int(-1)),
            _ => self.represent(shifted, ty),
        }
    }
}
