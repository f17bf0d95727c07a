//! Booleans and numbers, and their operations, which mean what ILX's do.

use std::ops;

use ilx::{BinaryOp, CompareOp, Literal, MathOp, Scalar, Type, UnaryOp};

use crate::trace::{Atom, emit};
use crate::ty::Declarer;
use crate::{Data, Exp, Ty, if_else, select, var, when, while_loop};

mod sealed {
    pub trait Sealed {}
}

/// `bool` or a number.
pub trait Primitive: Data + Into<Literal> + sealed::Sealed {
    /// The ILX type that it is.
    const SCALAR: Scalar;
}

/// An integer or a float. Integer arithmetic wraps, and division by zero traps.
pub trait Number: Primitive {
    /// The unsigned integer of the same width.
    type Unsigned: Integer<Unsigned = Self::Unsigned>;
}

/// `bool` or an integer: what has `&`, `|`, `^` and `!`.
pub trait Bits: Primitive {}

/// `i8` to `i64`, or `u8` to `u64`. A shift takes its amount modulo the width.
pub trait Integer: Number + Bits {}

/// A signed integer or a float.
pub trait Signed: Number {}

/// `f32` or `f64`.
pub trait Float: Signed {}

macro_rules! primitives {
    ($($rust:ty => $scalar:ident $(as $unsigned:ty)?: $($class:ident)*;)*) => {$(
        impl sealed::Sealed for $rust {}

        impl Primitive for $rust {
            const SCALAR: Scalar = Scalar::$scalar;
        }

        impl Ty for $rust {
            fn declare(_: &mut Declarer) -> Type {
                Type::scalar(Scalar::$scalar)
            }
        }

        impl From<$rust> for Exp<$rust> {
            fn from(value: $rust) -> Exp<$rust> {
                Exp::new(Atom::Literal(value.into()))
            }
        }

        $(impl Number for $rust {
            type Unsigned = $unsigned;
        })?

        $(impl $class for $rust {})*
    )*};
}

primitives! {
    bool => Bool: Bits;
    i8 => I8 as u8: Bits Integer Signed;
    i16 => I16 as u16: Bits Integer Signed;
    i32 => I32 as u32: Bits Integer Signed;
    i64 => I64 as u64: Bits Integer Signed;
    u8 => U8 as u8: Bits Integer;
    u16 => U16 as u16: Bits Integer;
    u32 => U32 as u32: Bits Integer;
    u64 => U64 as u64: Bits Integer;
    f32 => F32 as u32: Signed Float;
    f64 => F64 as u64: Signed Float;
}

/// Defines methods of one operand that each make one instruction.
macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident => $op:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self) -> Exp<T> {
            self.unary(UnaryOp::$op)
        }
    )*};
}

macro_rules! comparisons {
    ($($name:ident $symbol:literal => $op:ident;)*) => {$(
        #[doc = concat!("`self ", $symbol, " other`")]
        #[track_caller]
        pub fn $name(self, other: impl Into<Exp<T>>) -> Exp<bool> {
            emit([self.atom, other.into().atom], |b, [x, y]| b.compare(CompareOp::$op, x, y))
        }
    )*};
}

macro_rules! library {
    ($($name:ident($($other:ident)?) => $op:ident)*) => {$(
        #[doc = concat!("OpenCL's `", stringify!($name), "`, within the error that it states.")]
        #[track_caller]
        pub fn $name(self $(, $other: impl Into<Exp<T>>)?) -> Exp<T> {
            emit([self.atom $(, $other.into().atom)?], |b, operands| b.math(MathOp::$op, &operands))
        }
    )*};
}

impl<T: Primitive> Exp<T> {
    comparisons! {
        eq "==" => Eq; ne "!=" => Ne; lt "<" => Lt; le "<=" => Le; gt ">" => Gt; ge ">=" => Ge;
    }

    /// Rust's `as`: it wraps between integers, and saturates from a float, with NaN giving 0.
    #[track_caller]
    pub fn cast<U: Number>(self) -> Exp<U> {
        if T::SCALAR == U::SCALAR {
            return Exp::new(self.atom);
        }
        emit([self.atom], |b, [x]| b.convert(U::SCALAR, x))
    }

    #[track_caller]
    fn unary(self, op: UnaryOp) -> Exp<T> {
        emit([self.atom], |b, [x]| b.unary(op, x))
    }

    #[track_caller]
    fn binary(self, op: BinaryOp, other: Exp<T>) -> Exp<T> {
        emit([self.atom, other.atom], |b, [x, y]| match op {
            BinaryOp::Rem if T::SCALAR.is_float() => b.math(MathOp::Fmod, &[x, y]),
            _ => b.binary(op, x, y),
        })
    }
}

impl Exp<bool> {
    /// `self && other()`: what `other` computes is skipped if this is false.
    #[track_caller]
    pub fn and<R: Into<Exp<bool>>>(self, other: impl FnOnce() -> R) -> Exp<bool> {
        if_else(self, other, || false)
    }

    /// `self || other()`: what `other` computes is skipped if this is true.
    #[track_caller]
    pub fn or<R: Into<Exp<bool>>>(self, other: impl FnOnce() -> R) -> Exp<bool> {
        if_else(self, || true, other)
    }
}

impl<T: Number> Exp<T> {
    /// A small whole number as a `T`, for code that is generic in `T`.
    pub fn constant(value: i8) -> Exp<T> {
        Exp::new(Atom::Literal(match T::SCALAR {
            Scalar::F32 => f32::from(value).into(),
            Scalar::F64 => f64::from(value).into(),
            integer => Literal::from_bits(integer, value as u64),
        }))
    }

    /// The smaller. It passes NaN on, and puts -0 below +0.
    #[track_caller]
    pub fn min(self, other: impl Into<Exp<T>>) -> Exp<T> {
        self.binary(BinaryOp::Min, other.into())
    }

    /// The larger. It passes NaN on, and puts -0 below +0.
    #[track_caller]
    pub fn max(self, other: impl Into<Exp<T>>) -> Exp<T> {
        self.binary(BinaryOp::Max, other.into())
    }

    /// The same bits as another type of the same width.
    #[track_caller]
    pub fn bitcast<U: Number<Unsigned = T::Unsigned>>(self) -> Exp<U> {
        emit([self.atom], |b, [x]| b.bitcast(U::SCALAR, x))
    }

    /// `self` to a power, by repeated squaring.
    #[track_caller]
    fn power(self, exponent: Exp<u32>) -> Exp<T> {
        if let Atom::Literal(exponent) = exponent.atom {
            let (mut result, mut square, mut rest) = (None, self, exponent.bits());
            while rest != 0 {
                if rest & 1 == 1 {
                    result = Some(result.map_or(square, |result| result * square));
                }
                (square, rest) = (square * square, rest >> 1);
            }
            return result.unwrap_or(Exp::constant(1));
        }
        let result = var("power", Exp::<T>::constant(1));
        let (square, rest) = (var("square", self), var("exponent", exponent));
        let step = || {
            when((rest.get() & 1).ne(0), || result.set(result.get() * square.get()));
            square.update(|x| x * x);
            rest.update(|n| n >> 1);
        };
        while_loop(|| rest.get().ne(0), step);
        result.get()
    }
}

impl<T: Signed> Exp<T> {
    unary! {
        /// The magnitude. That of the least integer is itself.
        abs => Abs;
    }
}

impl<T: Integer> Exp<T> {
    unary! {
        /// How many of its bits are set.
        count_ones => Popcnt;
    }

    /// `self` to a power, wrapping.
    #[track_caller]
    pub fn wrapping_pow(self, exponent: impl Into<Exp<u32>>) -> Exp<T> {
        self.power(exponent.into())
    }
}

impl<T: Float> Exp<T> {
    unary! {
        /// The square root.
        sqrt => Sqrt;
        /// Rounds down.
        floor => Floor;
        /// Rounds up.
        ceil => Ceil;
        /// Rounds toward zero.
        trunc => Trunc;
        /// Rounds to the nearest whole number, and a tie to the even one.
        round_ties_even => Nearest;
    }

    library! {
        exp() => Exp  exp2() => Exp2  expm1() => Expm1  cbrt() => Cbrt
        log() => Log  log2() => Log2  log10() => Log10  log1p() => Log1p
        sin() => Sin  cos() => Cos  tan() => Tan  asin() => Asin  acos() => Acos  atan() => Atan
        sinh() => Sinh  cosh() => Cosh  tanh() => Tanh
        asinh() => Asinh  acosh() => Acosh  atanh() => Atanh
        pow(exponent) => Pow  atan2(x) => Atan2  hypot(other) => Hypot
    }

    /// `self` to an integer power, by repeated squaring, so alike on every device.
    #[track_caller]
    pub fn powi(self, exponent: impl Into<Exp<i32>>) -> Exp<T> {
        let exponent = exponent.into();
        let magnitude = match exponent.atom {
            Atom::Literal(known) => (known.bits() as i32).unsigned_abs().into(),
            _ => exponent.abs().cast::<u32>(),
        };
        let power = self.power(magnitude);
        select(exponent.lt(0), Exp::<T>::constant(1) / power, power)
    }
}

impl<T: Signed> ops::Neg for Exp<T> {
    type Output = Exp<T>;

    #[track_caller]
    fn neg(self) -> Exp<T> {
        self.unary(UnaryOp::Neg)
    }
}

impl<T: Bits> ops::Not for Exp<T> {
    type Output = Exp<T>;

    #[track_caller]
    fn not(self) -> Exp<T> {
        self.unary(UnaryOp::Not)
    }
}

/// Implements operators with an `Exp` on the left, and with each of the listed types there.
macro_rules! operators {
    ($class:ident $constants:tt: $($trait:ident $method:ident => $op:ident)*) => {$(
        impl<T: $class, R: Into<Exp<T>>> ops::$trait<R> for Exp<T> {
            type Output = Exp<T>;

            #[track_caller]
            fn $method(self, other: R) -> Exp<T> {
                self.binary(BinaryOp::$op, other.into())
            }
        }

        operators!(@left $constants $trait $method);
    )*};
    (@left [$($rust:ty)*] $trait:ident $method:ident) => {$(
        impl ops::$trait<Exp<$rust>> for $rust {
            type Output = Exp<$rust>;

            #[track_caller]
            fn $method(self, other: Exp<$rust>) -> Exp<$rust> {
                ops::$trait::$method(Exp::from(self), other)
            }
        }
    )*};
}

operators! {
    Number [i8 i16 i32 i64 u8 u16 u32 u64 f32 f64]:
    Add add => Add  Sub sub => Sub  Mul mul => Mul  Div div => Div  Rem rem => Rem
}
operators! {
    Bits [bool i8 i16 i32 i64 u8 u16 u32 u64]:
    BitAnd bitand => And  BitOr bitor => Or  BitXor bitxor => Xor
}
operators! {
    Integer [i8 i16 i32 i64 u8 u16 u32 u64]: Shl shl => Shl  Shr shr => Shr
}
