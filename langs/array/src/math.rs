//! `exp` and its kin for the host, as ILX without calls or loops, which the vectoriser can widen.
//!
//! They replace the C library's in the reference interpreter and on the CPU alike, in vectors and
//! out, so a result never depends on where its element lies. Each reduces its argument to a small
//! range, sums a Taylor series there, and undoes the reduction. A device keeps its own library.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LN_2, LOG2_E};

use ilx::{BodyId, Callee, DeclKind, FuncRef, Instr, MathOp, Scalar, Verified};
use ilx_kernel::{Exp, Float, ModuleBuilder, if_else, param, select};
use rustc_hash::FxHashMap;

use crate::{Error, inspect};

/// Finishes `module` for the host, with these functions in place of `math` instructions.
/// `functions` are the scalar functions that it started with.
pub fn finish(mut module: ModuleBuilder, functions: &Verified) -> Result<Verified, Error> {
    inspect::refuse_imports(functions)?;
    let mut defined = FxHashMap::default();
    let mut calls = Vec::new();
    for (id, body) in inspect::bodies(functions) {
        let stacks = functions.stacks(id);
        for (place, (instr, _)) in body.code.iter().enumerate() {
            let Instr::Math(op) = *instr else { continue };
            let operand = stacks.before(place).and_then(|stack| stack.iter().next()?.as_scalar());
            let function = *defined.entry((op, operand)).or_insert_with(|| match operand? {
                Scalar::F32 => define::<f32>(&mut module, op),
                _ => define::<f64>(&mut module, op),
            });
            calls.extend(function.map(|function| (id, place, function)));
        }
    }
    let finished = module.finish()?;
    if calls.is_empty() {
        return Ok(finished);
    }
    let mut module = finished.into_module();
    for (id, place, function) in calls {
        let body = match id {
            BodyId::Function(id) => module[id].body.as_mut(),
            BodyId::Closure(id) => match &mut module[id].kind {
                DeclKind::Closure(closure) => Some(&mut closure.body),
                _ => None,
            },
        };
        let instr = &mut body.expect("it was found there").code[place].0;
        assert!(matches!(instr, Instr::Math(_)), "adding functions changes no other");
        *instr = Instr::Call(Callee::Function(FuncRef { id: function, type_args: [].into() }));
    }
    module.verify().map_err(Error::engine)
}

fn define<T: Float>(module: &mut ModuleBuilder, op: MathOp) -> Option<ilx::FuncId> {
    let body: fn(Exp<T>) -> Exp<T> = match op {
        MathOp::Exp => exp,
        MathOp::Exp2 => exp2,
        MathOp::Log => log,
        MathOp::Log2 => log2,
        MathOp::Tanh => tanh,
        MathOp::Sin => |x| sine(x, 0, Exp::sin),
        MathOp::Cos => |x| sine(x, 1, Exp::cos),
        _ => return None,
    };
    Some(module.function(op.name(), || body(param("x"))))
}

/// The first for an `f32`, and the second for an `f64`.
fn by_width<T: Float, V>(single: V, double: V) -> V {
    if T::SCALAR == Scalar::F32 { single } else { double }
}

fn number<T: Float>(value: f64) -> Exp<T> {
    Exp::from(value).cast()
}

fn word<T: Float>(value: u64) -> Exp<T::Unsigned> {
    Exp::from(value).cast()
}

fn bits<T: Float>(x: Exp<T>) -> Exp<T::Unsigned> {
    x.bitcast()
}

/// The bits of the fraction, and what is added to the exponent.
fn format<T: Float>() -> (u64, u64) {
    by_width::<T, _>((23, 127), (52, 1023))
}

/// Adding this rounds a small float to a whole number, which is then in the low bits of the sum.
fn rounder<T: Float>() -> Exp<T> {
    number(1.5 * (1_u64 << format::<T>().0) as f64)
}

/// ln 2 as a sum. The first part has so few bits that its product with any exponent is exact.
fn ln_2<T: Float>() -> [Exp<T>; 2] {
    const BEYOND_F64: f64 = 2.319_046_813_846_299_6e-17;
    let high = f64::from_bits(LN_2.to_bits() & (u64::MAX << by_width::<T, _>(40, 21)));
    [high, LN_2 - high + BEYOND_F64].map(number)
}

/// `c(0) + c(1) x + …`, of `count` terms. The even and the odd ones are summed side by side, which
/// halves the wait.
fn series<T: Float>(x: Exp<T>, count: u32, c: impl Fn(u32) -> f64) -> Exp<T> {
    let square = x * x;
    let [even, odd] = [0, 1].map(|parity| {
        let terms = (parity..count).step_by(2).rev().map(|k| number::<T>(c(k)));
        terms.reduce(|sum, term| sum * square + term).expect("two terms or more")
    });
    even + odd * x
}

fn factorial(n: u32) -> f64 {
    (1..=n).map(f64::from).product()
}

/// `x` within `-limit..=limit`, or NaN.
fn clamp<T: Float>(x: Exp<T>, limit: f64) -> Exp<T> {
    let [low, high] = [-limit, limit].map(number::<T>);
    let x = select::<T>(high.lt(x), high, x);
    select(x.lt(low), low, x)
}

/// `e^r - 1`, for `r` within `ln 2 / 2` of 0.
fn exp_minus_one<T: Float>(r: Exp<T>) -> Exp<T> {
    r + r * r * series(r, by_width::<T, _>(6, 12), |k| 1.0 / factorial(k + 2))
}

/// For `x = n ln 2 + r`: `n` plus the [`rounder`], and `e^r - 1`.
fn split_exp<T: Float>(x: Exp<T>) -> (Exp<T>, Exp<T>) {
    let rounded = x * number::<T>(LOG2_E) + rounder::<T>();
    let n = rounded - rounder::<T>();
    let [high, low] = ln_2::<T>();
    (rounded, exp_minus_one(x - n * high - n * low))
}

/// `x 2^n`, given `n` plus the [`rounder`]. It takes two steps, as `2^n` may itself be out of range.
fn scale<T: Float>(x: Exp<T>, rounded: Exp<T>) -> Exp<T> {
    let (fraction, bias) = format::<T>();
    let both = bits(rounded) - (bits(rounder::<T>()) - word::<T>(2 * bias));
    let half = both >> word::<T>(1);
    let [a, b] = [half, both - half].map(|it| (it << word::<T>(fraction)).bitcast::<T>());
    x * a * b
}

fn exp<T: Float>(x: Exp<T>) -> Exp<T> {
    let (rounded, rest) = split_exp(clamp(x, by_width::<T, _>(105.0, 750.0)));
    // Some processors take a hundred cycles over a product that underflows, but none over 0.
    let vanishes = x.lt(number::<T>(by_width::<T, _>(-104.0, -746.0)));
    scale(select(vanishes, Exp::<T>::constant(0), rest + Exp::constant(1)), rounded)
}

fn exp2<T: Float>(x: Exp<T>) -> Exp<T> {
    let x = clamp(x, by_width::<T, _>(152.0, 1080.0));
    let rounded = x + rounder::<T>();
    let rest = exp_minus_one((x - (rounded - rounder::<T>())) * number::<T>(LN_2));
    scale(rest + Exp::constant(1), rounded)
}

fn tanh<T: Float>(x: Exp<T>) -> Exp<T> {
    let magnitude = x.abs();
    let (rounded, rest) = split_exp(clamp(magnitude + magnitude, 40.0));
    let power = scale(Exp::constant(1), rounded);
    let grown = power * rest + (power - Exp::constant(1));
    (bits(grown / (grown + Exp::constant(2))) | (bits(x) ^ bits(magnitude))).bitcast()
}

/// Writes a positive `x` as `2^n (1 + f)` with `1 + f` between `√½` and `√2`, and gives `finish` of
/// `n`, `f` and `f - ln(1 + f)`.
fn logarithm<T: Float>(x: Exp<T>, finish: fn(Exp<T>, Exp<T>, Exp<T>) -> Exp<T>) -> Exp<T> {
    let (fraction, bias) = format::<T>();
    let is_tiny = x.lt(number::<T>(by_width::<T, _>(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE)));
    let normal = select::<T>(is_tiny, x * number::<T>((1_u64 << fraction) as f64), x);
    let least = bits(number::<T>(FRAC_1_SQRT_2));
    let shifted = bits(normal) + (bits(Exp::<T>::constant(1)) - least);
    let exponent = ((shifted >> word::<T>(fraction)) + bits(rounder::<T>())).bitcast::<T>();
    let [of_tiny, of_normal] = [bias + fraction, bias].map(|it| number::<T>(it as f64));
    let n = exponent - rounder::<T>() - select::<T>(is_tiny, of_tiny, of_normal);
    let f = ((shifted & word::<T>((1 << fraction) - 1)) + least).bitcast::<T>() - Exp::constant(1);

    // ln(1 + f) is 2 atanh s, and 2 s is f - s f.
    let s = f / (f + Exp::constant(2));
    let tail = s * s * series(s * s, by_width::<T, _>(4, 10), |k| 2.0 / f64::from(2 * k + 3));
    let half_square = f * f * number::<T>(0.5);
    let result = finish(n, f, half_square - s * (half_square + tail));

    let [zero, infinity, nan] = [0.0, f64::INFINITY, f64::NAN].map(number::<T>);
    let result = select::<T>(x.lt(infinity), result, x);
    select(x.gt(zero), result, select::<T>(x.eq(zero), -infinity, nan))
}

fn log<T: Float>(x: Exp<T>) -> Exp<T> {
    logarithm(x, |n, f, excess| {
        let [high, low] = ln_2::<T>();
        n * high + (f - (excess - n * low))
    })
}

fn log2<T: Float>(x: Exp<T>) -> Exp<T> {
    logarithm(x, |n, f, excess| n + (f - excess) * number::<T>(LOG2_E))
}

/// The sine of `x` and `quarters` quarter turns. A huge `x` is left to the `library`.
fn sine<T: Float>(x: Exp<T>, quarters: u64, library: fn(Exp<T>) -> Exp<T>) -> Exp<T> {
    /// π / 2 as a sum, whose first parts have 33 bits, so that their products below are exact.
    const QUARTER_TURN: [f64; 3] =
        [1.570_796_326_734_125_6, 6.077_100_506_303_966e-11, 2.022_266_248_795_950_6e-21];
    let rounded = x * number::<T>(FRAC_2_PI) + rounder::<T>();
    let n = (rounded - rounder::<T>()).cast::<f64>();
    let r = QUARTER_TURN.iter().fold(x.cast::<f64>(), |r, &part| r - n * part).cast::<T>();

    let square = r * r;
    let [sin, cos] = [3, 2].map(|first| {
        let term = |k: u32| (-1.0_f64).powi(k as i32 + 1) / factorial(first + 2 * k);
        square * series(square, by_width::<T, _>(5, 8), term) + Exp::constant(1)
    });
    let quadrant = bits(rounded) + word::<T>(quarters);
    let value = select::<T>((quadrant & word::<T>(1)).eq(word::<T>(0)), r * sin, cos);
    let sign = (quadrant & word::<T>(2)) << word::<T>(u64::from(8 * T::SCALAR.size() - 2));
    let value = (bits(value) ^ sign).bitcast::<T>();
    if_else(x.abs().gt(number::<T>(1e5)), || library(x), || value)
}
