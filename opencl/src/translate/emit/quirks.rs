//! Faults of particular drivers, each of which gets a text of its own that steers round them.
//!
//! - PoCL 3.1 miscompiles barriers inside branches; see `c::one_barrier`.
//! - Its library converts floats to integers unguarded. That is undefined once it can see that an
//!   operand is NaN or infinite, and the kernel then skips stores or crashes.
//! - NVIDIA's 580 takes the magnitude of an integer never to be negative, leaves the negation of
//!   the least `short` as 32768, may take the bits of `(float)n` to be `n`, and forgets NaN when
//!   it sees that `fabs(x) >= -1`.
//!
//! The last two are cured by *hiding* a value, so that the driver cannot tell how it was made.

use ilx::{BinaryOp, Scalar, UnaryOp};
use ilx_lower::ssa::{Op, Value};

use super::Emitter;
use crate::source::Driver;
use crate::translate::c::{Expr, scalar_type};

impl Emitter<'_> {
    /// Whether this text is for `driver`. Asking notes that it needs one.
    pub(super) fn steers_round(&mut self, driver: Driver) -> bool {
        if !self.faulty.contains(&driver) {
            self.faulty.push(driver);
        }
        self.driver == Some(driver)
    }

    /// An operand of a function of the driver's library.
    pub(super) fn library_operand(&mut self, operand: Expr, scalar: Scalar) -> Expr {
        match scalar.is_float() && self.steers_round(Driver::Pocl) {
            true => self.hide(operand, scalar),
            false => operand,
        }
    }

    /// An operand of a comparison.
    pub(super) fn compared(&mut self, operand: Expr, scalar: Scalar) -> Expr {
        let is_bound = scalar.is_float() && matches!(operand, Expr::Literal(_));
        match is_bound && self.steers_round(Driver::Nvidia) {
            true => self.hide(operand, scalar),
            false => operand,
        }
    }

    /// The `result` of an arithmetic instruction.
    pub(super) fn arithmetic_result(&mut self, inst: Value, result: Expr) -> Expr {
        let (func, scalar) = (&self.kernel.func, self.scalar(inst));
        let data = &func.values[inst];
        let is_at_risk = match data.op {
            // The driver narrows many forms of negation to 16 bits.
            _ if scalar == Scalar::I16 => true,
            Op::Unary(UnaryOp::Neg | UnaryOp::Abs) => scalar.is_integer(),
            Op::Binary(BinaryOp::Sub) => {
                scalar.is_integer() && func.as_literal(data.args[0]).is_some_and(|a| a.bits() == 0)
            }
            Op::Bitcast => self.scalar(data.args[0]).is_float() && scalar.is_integer(),
            _ => false,
        };
        match is_at_risk
            && !self.facts.ranges.never_wraps(inst)
            && self.steers_round(Driver::Nvidia)
        {
            true => self.hide(result, scalar),
            false => result,
        }
    }

    /// `value`, through a zero that the driver cannot see: every launch has three dimensions.
    fn hide(&mut self, value: Expr, scalar: Scalar) -> Expr {
        const ZERO: &str = "((int)get_work_dim() - 3)";
        let body = match scalar {
            Scalar::F32 => format!("as_float(as_int(x) ^ {ZERO})"),
            Scalar::F64 => format!("as_double(as_long(x) ^ {ZERO})"),
            // With `^`, hiding a value that is made from a hidden one could cancel out.
            _ => format!("x | {ZERO}"),
        };
        let ty = scalar_type(scalar);
        self.helper(format!("hide_{ty}"), ty, &format!("{ty} x"), &body, [value])
    }
}
