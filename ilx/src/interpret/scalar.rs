//! The meaning of the operations on scalars. Operands have the types that the verifier demands.

use std::cmp::Ordering;

use crate::math::InverseHyperbolic;
use crate::{AtomicOp, BinaryOp, CheckedOp, CompareOp, Literal, MathOp, Scalar, UnaryOp};

/// Evaluates `$body` with the operands as `f32`s or as `f64`s, whichever they are.
macro_rules! as_floats {
    ($first:ident $(, $rest:ident)* => $body:expr) => {
        if $first.scalar() == Scalar::F32 {
            let $first = f32::from_bits($first.bits() as u32);
            $(let $rest = f32::from_bits($rest.bits() as u32);)*
            $body
        } else {
            let $first = f64::from_bits($first.bits());
            $(let $rest = f64::from_bits($rest.bits());)*
            $body
        }
    };
}

/// The number that an integer or `bool` stands for.
fn integer(a: Literal) -> i128 {
    if a.scalar().is_signed() { (a.bits() as i64).into() } else { a.bits().into() }
}

/// The bits of an integer, without the extension of its sign.
fn own_bits(a: Literal) -> u128 {
    u128::from(a.bits()) & ((1 << (8 * a.scalar().size())) - 1)
}

/// `neg`, `not`, `sqrt` and the like.
pub fn unary(op: UnaryOp, a: Literal) -> Literal {
    if a.scalar().is_float() {
        return as_floats!(a => Literal::from(match op {
            UnaryOp::Neg => -a,
            UnaryOp::Abs => a.abs(),
            UnaryOp::Sqrt => a.sqrt(),
            UnaryOp::Floor => a.floor(),
            UnaryOp::Ceil => a.ceil(),
            UnaryOp::Trunc => a.trunc(),
            UnaryOp::Nearest => a.round_ties_even(),
            _ => unreachable!("`{}` takes no float", op.name()),
        }));
    }
    let width = 8 * a.scalar().size();
    let result = match op {
        UnaryOp::Neg => -integer(a),
        UnaryOp::Abs => integer(a).abs(),
        UnaryOp::Not => !integer(a),
        UnaryOp::Clz => (own_bits(a).leading_zeros() - (u128::BITS - width)).into(),
        UnaryOp::Ctz => own_bits(a).trailing_zeros().min(width).into(),
        UnaryOp::Popcnt => own_bits(a).count_ones().into(),
        _ => unreachable!("`{}` takes a float", op.name()),
    };
    Literal::from_bits(a.scalar(), result as u64)
}

/// `add`, `and`, `shl` and the like; `None` for a division by zero.
#[inline]
pub fn binary(op: BinaryOp, a: Literal, b: Literal) -> Option<Literal> {
    let scalar = a.scalar();
    if scalar.is_float() {
        return Some(as_floats!(a, b => Literal::from(match op {
            BinaryOp::Add => a + b,
            BinaryOp::Sub => a - b,
            BinaryOp::Mul => a * b,
            BinaryOp::Div => a / b,
            BinaryOp::Min | BinaryOp::Max if a.is_nan() || b.is_nan() => a + b,
            BinaryOp::Min => if a.total_cmp(&b).is_le() { a } else { b },
            BinaryOp::Max => if a.total_cmp(&b).is_ge() { a } else { b },
            _ => unreachable!("`{}` takes no float", op.name()),
        })));
    }
    let width = 8 * scalar.size();
    let bits = own_bits(a);
    let (a, b) = (integer(a), integer(b));
    let shift = b as u32 % width;
    let result = match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div => a.checked_div(b)?,
        BinaryOp::Rem => a.checked_rem(b)?,
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << shift,
        BinaryOp::Shr => a >> shift,
        BinaryOp::MulHigh => a.wrapping_mul(b) >> width,
        BinaryOp::Rotl => (bits << shift | bits >> (width - shift)) as i128,
        BinaryOp::Rotr => (bits >> shift | bits << (width - shift)) as i128,
    };
    Some(Literal::from_bits(scalar, result as u64))
}

/// `add.ovf` and the like; `None` if the result does not fit.
#[inline]
pub fn checked(op: CheckedOp, a: Literal, b: Literal) -> Option<Literal> {
    let exact = match op {
        CheckedOp::Add => integer(a) + integer(b),
        CheckedOp::Sub => integer(a) - integer(b),
        CheckedOp::Mul => integer(a).checked_mul(integer(b))?,
    };
    Some(Literal::from_bits(a.scalar(), exact as u64)).filter(|&result| integer(result) == exact)
}

/// `ceq`, `clt` and the like.
#[inline]
pub fn compare(op: CompareOp, a: Literal, b: Literal) -> bool {
    let order = if a.scalar().is_float() {
        as_floats!(a, b => a.partial_cmp(&b))
    } else {
        Some(integer(a).cmp(&integer(b)))
    };
    match op {
        CompareOp::Eq => order.is_some_and(Ordering::is_eq),
        CompareOp::Ne => order.is_none_or(Ordering::is_ne),
        CompareOp::Lt => order.is_some_and(Ordering::is_lt),
        CompareOp::Le => order.is_some_and(Ordering::is_le),
        CompareOp::Gt => order.is_some_and(Ordering::is_gt),
        CompareOp::Ge => order.is_some_and(Ordering::is_ge),
    }
}

/// `conv`, which is Rust's `as`.
#[allow(clippy::unnecessary_cast, reason = "one body serves both widths")]
pub fn convert(a: Literal, to: Scalar) -> Literal {
    macro_rules! cast {
        ($number:expr) => {
            match to {
                Scalar::I8 => ($number as i8).into(),
                Scalar::I16 => ($number as i16).into(),
                Scalar::I32 => ($number as i32).into(),
                Scalar::I64 => ($number as i64).into(),
                Scalar::U8 => ($number as u8).into(),
                Scalar::U16 => ($number as u16).into(),
                Scalar::U32 => ($number as u32).into(),
                Scalar::U64 => ($number as u64).into(),
                Scalar::F32 => ($number as f32).into(),
                Scalar::F64 => ($number as f64).into(),
                Scalar::Bool => unreachable!("nothing converts to `bool`"),
            }
        };
    }
    if a.scalar().is_float() { as_floats!(a => cast!(a)) } else { cast!(integer(a)) }
}

/// `math sin` and the like. A function of one operand ignores `b`.
pub fn math(op: MathOp, a: Literal, b: Literal) -> Literal {
    as_floats!(a, b => Literal::from(match op {
        MathOp::Exp => a.exp(),
        MathOp::Exp2 => a.exp2(),
        MathOp::Expm1 => a.exp_m1(),
        MathOp::Log => a.ln(),
        MathOp::Log2 => a.log2(),
        MathOp::Log10 => a.log10(),
        MathOp::Log1p => a.ln_1p(),
        MathOp::Sin => a.sin(),
        MathOp::Cos => a.cos(),
        MathOp::Tan => a.tan(),
        MathOp::Asin => a.asin(),
        MathOp::Acos => a.acos(),
        MathOp::Atan => a.atan(),
        MathOp::Sinh => a.sinh(),
        MathOp::Cosh => a.cosh(),
        MathOp::Tanh => a.tanh(),
        MathOp::Asinh => a.arsinh(),
        MathOp::Acosh => a.arcosh(),
        MathOp::Atanh => a.artanh(),
        MathOp::Cbrt => a.cbrt(),
        MathOp::Pow => a.powf(b),
        MathOp::Atan2 => a.atan2(b),
        MathOp::Hypot => a.hypot(b),
        MathOp::Fmod => a % b,
    }))
}

/// What `atomic` leaves in an element that held `old`. Only `compare_exchange` reads `expected`.
pub(super) fn atomic(op: AtomicOp, old: Literal, expected: Literal, new: Literal) -> Literal {
    let op = match op {
        AtomicOp::Exchange => return new,
        AtomicOp::CompareExchange => return if old == expected { new } else { old },
        AtomicOp::Add => BinaryOp::Add,
        AtomicOp::Sub => BinaryOp::Sub,
        AtomicOp::Min => BinaryOp::Min,
        AtomicOp::Max => BinaryOp::Max,
        AtomicOp::And => BinaryOp::And,
        AtomicOp::Or => BinaryOp::Or,
        AtomicOp::Xor => BinaryOp::Xor,
    };
    binary(op, old, new).expect("no atomic divides")
}
