//! The functions of OpenCL C that safe code may call by name.
//!
//! Each gives some number for any operands. The types must fit exactly: C would convert a float to
//! an integer silently, which is undefined out of range, and no check of an undefined index holds.
//! `abs`, `mul24` and `mad24` are left out, as drivers let them overflow.

use ilx::Scalar;

/// The types of a family of built-ins.
#[derive(Clone, Copy)]
pub enum Signature {
    /// This many operands of one float type, and a result of it.
    Floats(usize),
    Integers(usize),
    Numbers(usize),
    /// From a float to an `i32` or a `bool`.
    Classifies,
    /// From a float and an `i32` to that float.
    Scales,
}

const BUILT_INS: &[(Signature, &str)] = &[
    (
        Signature::Floats(1),
        "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi degrees \
         erf erfc exp exp10 exp2 expm1 fabs floor lgamma log log10 log1p log2 logb native_cos \
         native_exp native_exp10 native_exp2 native_log native_log10 native_log2 native_recip \
         native_rsqrt native_sin native_sqrt native_tan radians rint round rsqrt sign sin sinh \
         sinpi sqrt tan tanh tanpi tgamma trunc",
    ),
    (
        Signature::Floats(2),
        "atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag native_divide native_powr \
         nextafter pow powr remainder step",
    ),
    (Signature::Floats(3), "fma mad mix smoothstep"),
    (Signature::Integers(1), "clz popcount"),
    (Signature::Integers(2), "add_sat hadd mul_hi rhadd rotate sub_sat"),
    (Signature::Integers(3), "mad_sat"),
    (Signature::Numbers(2), "max min"),
    (Signature::Numbers(3), "bitselect clamp"),
    (Signature::Classifies, "ilogb isfinite isinf isnan isnormal signbit"),
    (Signature::Scales, "ldexp pown rootn"),
];

impl Signature {
    pub fn of(name: &str) -> Option<Signature> {
        let family = BUILT_INS.iter().find(|(_, names)| names.split(' ').any(|own| own == name));
        family.map(|&(signature, _)| signature)
    }

    pub fn fits(self, params: &[Scalar], result: Scalar) -> bool {
        let all_alike = |count| params.len() == count && params.iter().all(|&p| p == result);
        match self {
            Signature::Floats(count) => result.is_float() && all_alike(count),
            Signature::Integers(count) => result.is_integer() && all_alike(count),
            Signature::Numbers(count) => result != Scalar::Bool && all_alike(count),
            Signature::Classifies => {
                matches!((params, result), ([x], Scalar::I32 | Scalar::Bool) if x.is_float())
            }
            Signature::Scales => result.is_float() && params == [result, Scalar::I32],
        }
    }

    /// Says what fits, after "it takes".
    pub fn describe(self) -> String {
        let (count, sort) = match self {
            Signature::Floats(count) => (count, "float"),
            Signature::Integers(count) => (count, "integer"),
            Signature::Numbers(count) => (count, "number"),
            Signature::Classifies => return "a float, and gives an `i32` or a `bool`".into(),
            Signature::Scales => return "a float and an `i32`, and gives that float's type".into(),
        };
        match count {
            1 => format!("one {sort}, and gives the same type"),
            _ => format!("{count} {sort}s of one type, and gives that type"),
        }
    }
}
