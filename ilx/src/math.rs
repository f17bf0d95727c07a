//! The `math` functions that Rust does not take from the C library. Every engine uses these.
//!
//! Rust's own `asinh`, `acosh` and `atanh` overflow, or lose most of their digits, near the ends of
//! their domains. Each function here is its logarithmic definition, rearranged in each range so
//! that nothing cancels or overflows, and is within a few units in the last place.

use std::f64::consts::LN_2;

/// Past 2^28, adding 1 to the square changes nothing.
const HUGE: f64 = (1 << 28) as f64;
/// Below 2^-28, the second term of a series changes nothing.
const TINY: f64 = 1.0 / HUGE;

/// The inverse hyperbolic functions, under names that Rust's own do not hide.
pub trait InverseHyperbolic {
    /// `ln(x + sqrt(x² + 1))`
    fn arsinh(self) -> Self;
    /// `ln(x + sqrt(x² - 1))`
    fn arcosh(self) -> Self;
    /// `ln((1 + x) / (1 - x)) / 2`
    fn artanh(self) -> Self;
}

impl InverseHyperbolic for f64 {
    fn arsinh(self) -> f64 {
        let x = self.abs();
        let root = (x * x + 1.0).sqrt();
        let magnitude = if x > HUGE {
            x.ln() + LN_2
        } else if x > 2.0 {
            (2.0 * x + 1.0 / (root + x)).ln()
        } else if x < TINY {
            x
        } else {
            (x + x * x / (1.0 + root)).ln_1p()
        };
        magnitude.copysign(self)
    }

    fn arcosh(self) -> f64 {
        if self >= HUGE {
            self.ln() + LN_2
        } else if self > 2.0 {
            (2.0 * self - 1.0 / (self + (self * self - 1.0).sqrt())).ln()
        } else if self >= 1.0 {
            let excess = self - 1.0;
            (excess + (2.0 * excess + excess * excess).sqrt()).ln_1p()
        } else {
            f64::NAN
        }
    }

    fn artanh(self) -> f64 {
        let x = self.abs();
        if x < TINY {
            return self;
        }
        let twice = 2.0 * x;
        let excess = if x < 0.5 { twice + twice * x / (1.0 - x) } else { twice / (1.0 - x) };
        (0.5 * excess.ln_1p()).copysign(self)
    }
}

impl InverseHyperbolic for f32 {
    fn arsinh(self) -> f32 {
        f64::from(self).arsinh() as f32
    }

    fn arcosh(self) -> f32 {
        f64::from(self).arcosh() as f32
    }

    fn artanh(self) -> f32 {
        f64::from(self).artanh() as f32
    }
}
