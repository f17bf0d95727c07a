//! Scalar operations beyond the kernel language's.

use ilx_kernel::{Exp, Float, Integer, Number, select};

use crate::Element;

/// `bool`, `char` or a number: what has a [`least`] and a [`greatest`] value.
pub trait Bounded: Element {
    #[doc(hidden)]
    const BOUNDS: [Self; 2];
}

macro_rules! bounds {
    ($($($rust:ident)*: $bounds:expr;)*) => {$($(
        impl Bounded for $rust {
            const BOUNDS: [Self; 2] = $bounds;
        }
    )*)*};
}

bounds! {
    bool: [false, true];
    char i8 i16 i32 i64 u8 u16 u32 u64: [Self::MIN, Self::MAX];
    f32 f64: [Self::NEG_INFINITY, Self::INFINITY];
}

/// The least value of `T`, which for a float is minus infinity.
pub fn least<T: Bounded>() -> Exp<T> {
    T::BOUNDS[0].into()
}

/// The greatest value of `T`, which for a float is infinity.
pub fn greatest<T: Bounded>() -> Exp<T> {
    T::BOUNDS[1].into()
}

/// π, in a scalar function.
#[track_caller]
pub fn pi<T: Float>() -> Exp<T> {
    Exp::from(std::f64::consts::PI).cast()
}

mod sealed {
    pub trait Sealed: Sized {}

    impl<T> Sealed for ilx_kernel::Exp<T> {}
}

/// More operations on an [`Exp`] of any number.
pub trait NumberExp: sealed::Sealed {
    /// -1, 0 or 1, as it is negative, zero or positive. A float's zero or NaN gives itself.
    fn signum(self) -> Self;
}

impl<T: Number> NumberExp for Exp<T> {
    #[track_caller]
    fn signum(self) -> Exp<T> {
        let [minus_one, zero, one] = [-1, 0, 1].map(Exp::<T>::constant);
        select(self.gt(zero), one, select(self.lt(zero), minus_one, self))
    }
}

macro_rules! comparisons {
    ($($name:ident $symbol:literal)*) => {$(
        #[doc = concat!("`self ", $symbol, " other`")]
        #[track_caller]
        fn $name(self, other: impl Into<Exp<char>>) -> Exp<bool> {
            self.into().code().$name(other.into().code())
        }
    )*};
}

/// The order of an [`Exp`] of a `char`, which is that of its code.
pub trait CharExp: sealed::Sealed + Into<Exp<char>> + Copy {
    comparisons!(eq "==" ne "!=" lt "<" le "<=" gt ">" ge ">=");

    /// The earlier.
    #[track_caller]
    fn min(self, other: impl Into<Exp<char>>) -> Exp<char> {
        let other = other.into();
        select(self.le(other), self, other)
    }

    /// The later.
    #[track_caller]
    fn max(self, other: impl Into<Exp<char>>) -> Exp<char> {
        let other = other.into();
        select(self.ge(other), self, other)
    }
}

impl CharExp for Exp<char> {}

/// Division of an integer [`Exp`] that rounds down, where `/` and `%` round toward zero.
pub trait IntegerExp: sealed::Sealed {
    /// The quotient, rounded down.
    fn div_floor(self, divisor: impl Into<Self>) -> Self;
    /// The remainder that goes with [`div_floor`](Self::div_floor). It has the divisor's sign.
    fn mod_floor(self, divisor: impl Into<Self>) -> Self;
}

impl<T: Integer> IntegerExp for Exp<T> {
    #[track_caller]
    fn div_floor(self, divisor: impl Into<Exp<T>>) -> Exp<T> {
        let divisor = divisor.into();
        self / divisor - was_rounded_up(self % divisor, divisor).cast::<T>()
    }

    #[track_caller]
    fn mod_floor(self, divisor: impl Into<Exp<T>>) -> Exp<T> {
        let divisor = divisor.into();
        let remainder = self % divisor;
        select(was_rounded_up(remainder, divisor), remainder + divisor, remainder)
    }
}

#[track_caller]
fn was_rounded_up<T: Integer>(remainder: Exp<T>, divisor: Exp<T>) -> Exp<bool> {
    let zero = Exp::<T>::constant(0);
    remainder.ne(zero) & (remainder ^ divisor).lt(zero)
}

/// More operations on an [`Exp`] of a float.
pub trait FloatExp: sealed::Sealed {
    /// `1 / self`
    fn recip(self) -> Self;
    /// The nearest integer, and for a tie the even one. It saturates, and NaN gives 0.
    fn round<I: Integer>(self) -> Exp<I>;
    /// The integer toward zero. It saturates, and NaN gives 0.
    fn truncate<I: Integer>(self) -> Exp<I>;
}

impl<T: Float> FloatExp for Exp<T> {
    #[track_caller]
    fn recip(self) -> Exp<T> {
        Exp::<T>::constant(1) / self
    }

    #[track_caller]
    fn round<I: Integer>(self) -> Exp<I> {
        self.round_ties_even().cast()
    }

    #[track_caller]
    fn truncate<I: Integer>(self) -> Exp<I> {
        self.cast()
    }
}
