//! Interval arithmetic. The bounds of a float hold both what exact arithmetic would give and what
//! any back end's rounding would, so results whose bounds are apart differ for another reason.

use std::fmt;

use ilx::host::Value;
use ilx::{BinaryOp, CompareOp, Literal, MathOp, Scalar, UnaryOp};

use crate::element::literal;

/// The error that one operation is allowed, in units of its type's epsilon.
const SLACK: f64 = 8.0;

/// What is sure of a value.
#[derive(Clone)]
pub enum Bounds {
    /// An integer or a `bool`.
    Integer(Scalar, i128),
    /// A float that is not a NaN, with the least and the most that it may be.
    Float(Scalar, f64, f64),
    /// A struct, or this case of a union.
    Record(Option<u32>, Vec<Bounds>),
    Unknown,
}

use Bounds::{Float, Integer, Record, Unknown};

impl From<&Value> for Bounds {
    fn from(value: &Value) -> Bounds {
        let record = |case, fields: &[Value]| Record(case, fields.iter().map(Self::from).collect());
        match value {
            Value::Struct(fields) => record(None, fields),
            Value::Union(case, fields) => record(Some(*case), fields),
            _ => literal(value).map_or(Unknown, Bounds::of),
        }
    }
}

impl Bounds {
    pub fn of(literal: Literal) -> Bounds {
        let float = match literal.scalar() {
            Scalar::F32 => f32::from_bits(literal.bits() as u32).into(),
            Scalar::F64 => f64::from_bits(literal.bits()),
            ty if ty.is_signed() => return Integer(ty, (literal.bits() as i64).into()),
            ty => return Integer(ty, literal.bits().into()),
        };
        if float.is_nan() { Unknown } else { Float(literal.scalar(), float, float) }
    }

    pub fn integer(&self) -> Option<i128> {
        if let Integer(_, value) = *self { Some(value) } else { None }
    }

    pub fn differs_from(&self, other: &Bounds) -> bool {
        match (self, other) {
            (Integer(_, a), Integer(_, b)) => a != b,
            (Float(_, low, high), Float(_, other_low, other_high)) => {
                high < other_low || other_high < low
            }
            (Record(case, a), Record(other_case, b)) => {
                case != other_case || a.iter().zip(b).any(|(a, b)| a.differs_from(b))
            }
            _ => false,
        }
    }

    pub fn unary(&self, op: UnaryOp) -> Bounds {
        match (op, self) {
            (UnaryOp::Neg, &Integer(ty, a)) => wrapped(ty, -a),
            (UnaryOp::Abs, &Integer(ty, a)) => wrapped(ty, a.abs()),
            (UnaryOp::Not, &Integer(ty, a)) => wrapped(ty, !a),
            (UnaryOp::Neg, &Float(ty, low, high)) => Float(ty, -high, -low),
            (UnaryOp::Abs, &Float(ty, low, high)) => {
                Float(ty, low.max(-high).max(0.0), high.max(-low))
            }
            (UnaryOp::Sqrt, &Float(ty, low, high)) => rounded(ty, &[low.sqrt(), high.sqrt()]),
            (UnaryOp::Floor, &Float(ty, low, high)) => Float(ty, low.floor(), high.floor()),
            (UnaryOp::Ceil, &Float(ty, low, high)) => Float(ty, low.ceil(), high.ceil()),
            _ => Unknown,
        }
    }

    /// None if it may trap.
    pub fn binary(&self, op: BinaryOp, other: &Bounds) -> Option<Bounds> {
        use BinaryOp::*;
        Some(match (self, other) {
            (&Integer(ty, a), &Integer(_, b)) => {
                let shift = b.rem_euclid((8 * ty.size()).into());
                let result = match op {
                    Add => a + b,
                    Sub => a - b,
                    Mul => a.wrapping_mul(b),
                    Div => a.checked_div(b)?,
                    Rem => a.checked_rem(b)?,
                    Min => a.min(b),
                    Max => a.max(b),
                    And => a & b,
                    Or => a | b,
                    Xor => a ^ b,
                    Shl => a << shift,
                    Shr => a >> shift,
                    _ => return Some(Unknown),
                };
                wrapped(ty, result)
            }
            (&Float(ty, a, b), &Float(_, c, d)) => {
                let corners = match op {
                    Min => return Some(Float(ty, a.min(c), b.min(d))),
                    Max => return Some(Float(ty, a.max(c), b.max(d))),
                    Add => [a + c, a + d, b + c, b + d],
                    Sub => [a - c, a - d, b - c, b - d],
                    Mul => [a * c, a * d, b * c, b * d],
                    Div if c > 0.0 || d < 0.0 => [a / c, a / d, b / c, b / d],
                    _ => return Some(Unknown),
                };
                // Counts that are kept in floats stay exact, so that tests of them are sure.
                if op != Div && a == b && c == d && [a, c, corners[0]].into_iter().all(is_count) {
                    Float(ty, corners[0], corners[0])
                } else {
                    rounded(ty, &corners)
                }
            }
            _ if matches!(op, Div | Rem) => return None,
            _ => Unknown,
        })
    }

    pub fn compare(&self, op: CompareOp, other: &Bounds) -> Bounds {
        let order = match (self, other) {
            (Integer(_, a), Integer(_, b)) => a.cmp(b),
            (&Float(_, a, b), &Float(_, c, d)) if a == b && b == c && c == d => 0.cmp(&0),
            (&Float(_, a, _), &Float(_, c, _)) if self.differs_from(other) => a.total_cmp(&c),
            _ => return Unknown,
        };
        let holds = match op {
            CompareOp::Eq => order.is_eq(),
            CompareOp::Ne => order.is_ne(),
            CompareOp::Lt => order.is_lt(),
            CompareOp::Le => order.is_le(),
            CompareOp::Gt => order.is_gt(),
            CompareOp::Ge => order.is_ge(),
        };
        Bounds::of(holds.into())
    }

    pub fn convert(&self, to: Scalar) -> Bounds {
        match *self {
            Integer(_, a) if to.is_integer() => wrapped(to, a),
            Integer(_, a) if is_count(a as f64) => Float(to, a as f64, a as f64),
            Integer(_, a) => rounded(to, &[a as f64]),
            Float(_, low, high) if to.is_float() => rounded(to, &[low, high]),
            Float(_, low, high) => {
                let result = wrapped(to, low as i128);
                let is_sure = [low, high].iter().all(|&it| result.integer() == Some(it as i128));
                if is_sure { result } else { Unknown }
            }
            Record(..) | Unknown => Unknown,
        }
    }

    pub fn bitcast(&self, to: Scalar) -> Bounds {
        self.integer().map_or(Unknown, |bits| wrapped(to, bits))
    }

    /// Only functions of one operand that never fall are followed.
    pub fn math(&self, op: MathOp) -> Bounds {
        let Float(ty, low, high) = *self else { return Unknown };
        let rising: fn(f64) -> f64 = match op {
            MathOp::Exp => f64::exp,
            MathOp::Exp2 => f64::exp2,
            MathOp::Expm1 => f64::exp_m1,
            MathOp::Log => f64::ln,
            MathOp::Log2 => f64::log2,
            MathOp::Log10 => f64::log10,
            MathOp::Log1p => f64::ln_1p,
            MathOp::Tanh => f64::tanh,
            _ => return Unknown,
        };
        rounded(ty, &[rising(low), rising(high)])
    }
}

fn wrapped(ty: Scalar, value: i128) -> Bounds {
    Bounds::of(Literal::from_bits(ty, value as u64))
}

/// Whether it is a whole number so small that every float holds it, and its neighbours, exactly.
fn is_count(value: f64) -> bool {
    value.fract() == 0.0 && value.abs() < f64::from(1 << 23)
}

/// The bounds of a result that would be among `exact` but for rounding.
fn rounded(ty: Scalar, exact: &[f64]) -> Bounds {
    let [epsilon, tiniest, most] = match ty {
        Scalar::F32 => [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from),
        _ => [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX],
    };
    if !exact.iter().all(|value| value.abs() < most / 2.0) {
        return Unknown;
    }
    let error = |value: &f64| value.abs() * SLACK * epsilon + tiniest;
    let low = exact.iter().map(|value| value - error(value)).fold(f64::INFINITY, f64::min);
    let high = exact.iter().map(|value| value + error(value)).fold(f64::NEG_INFINITY, f64::max);
    Float(ty, low, high)
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Integer(Scalar::Bool, value) => write!(f, "{}", *value != 0),
            Integer(_, value) => write!(f, "{value}"),
            Float(Scalar::F64, low, high) if low == high => write!(f, "{low:?}"),
            Float(_, low, high) if low.midpoint(*high).abs() > f32::MAX.into() => {
                write!(f, "{low:e}")
            }
            Float(_, low, high) => write!(f, "{:?}", low.midpoint(*high) as f32),
            Record(case, fields) => {
                case.iter().try_for_each(|case| write!(f, "case {case} "))?;
                write!(f, "({})", Vec::from_iter(fields.iter().map(Self::to_string)).join(", "))
            }
            Unknown => f.write_str("_"),
        }
    }
}
