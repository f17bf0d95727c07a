//! The error of the host's own `exp` and its kin. Those of `f32`s are judged by the C library's
//! `f64` functions, and so are those of `f64`s, which adds the library's own error.

use ilx_array::*;

use crate::Everywhere;

const NAMES: [&str; 7] = ["exp", "exp2", "log", "log2", "tanh", "sin", "cos"];
const LIBRARY: [fn(f64) -> f64; 7] =
    [f64::exp, f64::exp2, f64::ln, f64::log2, f64::tanh, f64::sin, f64::cos];
/// In units in the last place.
const ALLOWED: [f64; 7] = [1.5, 1.5, 1.5, 2.0, 4.0, 2.5, 2.5];

/// Checks `count` numbers of every size, and as many near 0. `round` gives the nearest `T`.
fn check<T>(count: usize, round: fn(f64) -> T, [epsilon, tiniest]: [f64; 2])
where
    T: Float + Into<f64> + std::fmt::Debug + PartialEq,
{
    let program = Everywhere::on_host(|xs: Array<T, 1>| {
        xs.map(|x| (x.exp(), x.exp2(), x.log(), x.log2(), x.tanh(), x.sin(), x.cos()))
    });
    let mut random = fastrand::Rng::with_seed(3);
    let mut xs = vec![0.0, 1.0, 8.0, 88.7, 89.0, 103.9, 709.7, 710.0, 745.0, 1e5, 1e30, tiniest];
    xs.extend([f64::INFINITY, f64::NAN, std::f64::consts::PI]);
    for _ in 0..count / 2 {
        xs.push(((random.f64() * 2.0 - 1.0) * tiniest.log2()).exp2());
        xs.push(random.f64() * 2_f64.powi(random.i32(-2..11)));
    }
    let xs = Vec::from_iter(xs.iter().flat_map(|&x| [x, -x]).map(round));
    let numbers = |it: &(T, T, T, T, T, T, T)| -> [f64; 7] {
        [it.0, it.1, it.2, it.3, it.4, it.5, it.6].map(Into::into)
    };
    let found = program.cpu.run(&xs).unwrap().map(numbers);
    let reference = program.program.interpret(&xs[..50]).unwrap().map(numbers);
    assert_eq!(format!("{:?}", reference.to_vec()), format!("{:?}", &found.to_vec()[..50]));

    let mut worst = [0.0_f64; 7];
    for (&x, found) in xs.iter().zip(&found) {
        let x: f64 = x.into();
        for (function, &found) in found.iter().enumerate() {
            let exact: f64 = LIBRARY[function](x);
            let nearest: f64 = round(exact).into();
            let power = f64::from_bits(exact.abs().to_bits() >> 52 << 52);
            let error = (found - exact).abs() / (power * epsilon).max(tiniest);
            let is_same =
                found.to_bits() == nearest.to_bits() || (found.is_nan() && exact.is_nan());
            let is_close = error <= ALLOWED[function] && x != 0.0;
            assert!(is_same || is_close, "{}({x:e}) is {found:e}, {error} off", NAMES[function]);
            worst[function] = worst[function].max(if nearest.is_finite() { error } else { 0.0 });
        }
    }
    println!("the worst errors of {NAMES:?} are {worst:.2?}");
}

fn check_both(count: usize) {
    check(count, |x| x as f32, [f32::EPSILON, f32::from_bits(1)].map(f64::from));
    check(count, |x| x, [f64::EPSILON, f64::from_bits(1)]);
}

#[test]
fn functions_are_within_their_stated_error() {
    check_both(2000);
}

#[test]
#[ignore = "it takes a minute"]
fn functions_are_within_their_stated_error_on_ten_million_numbers() {
    check_both(5_000_000);
}
