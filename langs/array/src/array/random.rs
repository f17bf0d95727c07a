//! Counter-based random numbers: each is a hash of a seed and its own place, so any can be computed
//! without the others, and every back end gives the same.

use ilx_kernel::{Exp, Primitive};

use super::{Array, sizes};
use crate::function::offset_of;
use crate::{Operation, Size};

/// What [`random`] can give: any `bool` or integer, or a float in `0.0..1.0`, all equally likely.
pub trait Random: Primitive {
    #[doc(hidden)]
    fn from_bits(bits: Exp<u64>) -> Exp<Self>;
}

macro_rules! randoms {
    ($($($rust:ty)*: |$bits:ident| $value:expr;)*) => {$($(
        impl Random for $rust {
            fn from_bits($bits: Exp<u64>) -> Exp<Self> {
                $value
            }
        }
    )*)*};
}

randoms! {
    bool: |bits| bits.cast::<i64>().lt(0);
    i8 i16 i32 i64 u8 u16 u32 u64: |bits| bits.cast();
    f32: |bits| (bits >> 40).cast::<i32>().cast::<f32>() * (f32::EPSILON / 2.0);
    f64: |bits| (bits >> 11).cast::<i64>().cast::<f64>() * (f64::EPSILON / 2.0);
}

/// In a scalar function, number `counter` of the stream that `seed` names.
///
/// The stream is that of Steele, Lea and Flood's SplitMix64, from a hash of the seed. It is not fit
/// for keeping secrets.
#[track_caller]
pub fn random<T: Random>(seed: impl Into<Exp<i64>>, counter: impl Into<Exp<i64>>) -> Exp<T> {
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    let start = mix(seed.into().cast());
    T::from_bits(mix(start + (counter.into().cast::<u64>() + 1) * GOLDEN_RATIO))
}

#[track_caller]
fn mix(bits: Exp<u64>) -> Exp<u64> {
    let bits = (bits ^ (bits >> 30)) * 0xBF58_476D_1CE4_E5B9_u64;
    let bits = (bits ^ (bits >> 27)) * 0x94D0_49BB_1331_11EB_u64;
    bits ^ (bits >> 31)
}

impl<T: Random, const N: usize> Array<T, N> {
    /// The start of the [`random`] stream that `seed` names, in row-major order.
    #[track_caller]
    pub fn random(shape: [impl Into<Size>; N], seed: impl Into<Size>) -> Self {
        let operation = Operation::here("random");
        let shape = sizes(shape);
        let seed = seed.into();
        let element = |index: [_; N]| random::<T>(seed, offset_of(&index, &shape.map(Size::get)));
        Array::generate_as(operation, shape, element)
    }
}
