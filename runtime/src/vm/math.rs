//! The mathematical functions, which are the same as the interpreter's.

use ilx::math::InverseHyperbolic;
use ilx::{MathOp, Scalar, UnaryOp};

macro_rules! functions {
    ($name:ident $Op:ident { $($op:ident $method:ident ($($operand:ident),*);)* } $($rest:tt)*) => {
        /// The address of the C function for `op` on `f32` or `f64`.
        pub(crate) fn $name(op: $Op, scalar: Scalar) -> usize {
            match op {
                $($Op::$op => {
                    extern "C" fn single($($operand: f32),*) -> f32 {
                        f32::$method($($operand),*)
                    }
                    extern "C" fn double($($operand: f64),*) -> f64 {
                        f64::$method($($operand),*)
                    }
                    match scalar {
                        Scalar::F32 => single as *const () as usize,
                        _ => double as *const () as usize,
                    }
                })*
                $($rest)*
            }
        }
    };
}

use std::ops::Rem;

functions! { rounding UnaryOp {
    Floor floor(x); Ceil ceil(x); Trunc trunc(x); Nearest round_ties_even(x);
} _ => unreachable!("the operation does not round") }

functions! { address MathOp {
    Exp exp(x); Exp2 exp2(x); Expm1 exp_m1(x);
    Log ln(x); Log2 log2(x); Log10 log10(x); Log1p ln_1p(x);
    Sin sin(x); Cos cos(x); Tan tan(x); Asin asin(x); Acos acos(x); Atan atan(x);
    Sinh sinh(x); Cosh cosh(x); Tanh tanh(x); Asinh arsinh(x); Acosh arcosh(x); Atanh artanh(x);
    Cbrt cbrt(x); Pow powf(x, y); Atan2 atan2(y, x); Hypot hypot(x, y); Fmod rem(x, y);
}}
