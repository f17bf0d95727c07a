//! The classic examples of data parallelism.

use ilx_array::ndarray::{Array1, arr0};
use ilx_array::*;

use crate::rust::data::*;
use crate::subject::{Subject, matrix, subject, vector};

type Vector = Array<f32, 1>;

pub fn all() -> Vec<Subject> {
    vec![
        subject("dot", [1000, 1 << 24, 1 << 27], dot, |len| (vector(len, 1), vector(len, 2))),
        subject("black-scholes", [1000, 1 << 22, 1 << 26], black_scholes, |len| {
            options(len).map(Array1::from).into()
        }),
        subject("mandelbrot", [32, 1024, 4096], mandelbrot, |side| arr0(side as i64)),
        subject("n-body", [150, 4096, 16384], n_body, |count| bodies(count).into()),
        subject("histogram", [1000, 1 << 24, 1 << 28], histogram, |len| vector(len, 1)),
        subject("prefix-sum", [1000, 1 << 24, 1 << 28], prefix_sum, |len| {
            indices(len, 1, 8).into()
        }),
        subject("stencil", [32, 4096, 16384], stencil, |side| matrix(side, noise(side * side, 1))),
    ]
}

/// One pass over two arrays, with no array of products.
fn dot((xs, ys): (Vector, Vector)) -> Scalar<f32> {
    (xs * ys).sum()
}

/// The prices of European call and put options.
fn black_scholes((prices, strikes, years): (Vector, Vector, Vector)) -> Array<(f32, f32), 1> {
    fn normal(d: Exp<f32>) -> Exp<f32> {
        let k = (d.abs() * SCALE + 1.0).recip();
        let polynomial = TAIL.into_iter().fold(Exp::from(0.0), |sum, c| (sum + c) * k);
        let tail = (d * d * -0.5).exp() * DENSITY * polynomial;
        select(d.gt(0.0), 1.0 - tail, tail)
    }
    prices.map3(strikes, years, |price, strike, years| {
        let spread = years.sqrt() * VOLATILITY;
        let d1 = ((price / strike).log() + years * (RATE + 0.5 * VOLATILITY * VOLATILITY)) / spread;
        let discounted = strike * (years * -RATE).exp();
        let call = price * normal(d1) - discounted * normal(d1 - spread);
        (call, call - price + discounted)
    })
}

/// A loop inside a scalar function.
pub fn mandelbrot(side: Scalar<i64>) -> Array<i32, 2> {
    let side = Size::from(side);
    Array::generate([side, side], |[row, column]| {
        let place = |i: Exp<i64>| i.cast::<f32>() * (2.5 / side.get().cast::<f32>());
        let (a, b) = (place(column) - 2.0, place(row) - 1.25);
        let (x, y, steps) = (var::<f32>("x", 0.0), var::<f32>("y", 0.0), var::<i32>("steps", 0));
        let is_near = || (x.get() * x.get() + y.get() * y.get()).le(4.0);
        let step = || {
            let (re, im) = (x.get(), y.get());
            x.set(re * re - im * im + a);
            y.set(2.0 * re * im + b);
            steps.update(|steps| steps + 1);
        };
        while_loop(|| steps.get().lt(MANDELBROT_DEPTH).and(is_near), step);
        steps.get()
    })
}

/// The pull of every body on every other. The square array of pairs is never stored.
fn n_body(bodies: Array<(f32, f32, f32, f32), 1>) -> Array<(f32, f32, f32), 1> {
    let [count] = bodies.shape();
    let pulls = bodies.replicate::<1>(count).map2(bodies.replicate::<0>(count), |on, by| {
        let (on, by) = (on.split(), by.split());
        let (x, y, z) = (by.0 - on.0, by.1 - on.1, by.2 - on.2);
        let squared = x * x + y * y + z * z + SOFTENING;
        let scale = by.3 / (squared * squared.sqrt());
        (x * scale, y * scale, z * scale)
    });
    pulls.fold_last((0.0, 0.0, 0.0), |a: Exp<(f32, f32, f32)>, b| {
        let (a, b) = (a.split(), b.split());
        (a.0 + b.0, a.1 + b.1, a.2 + b.2)
    })
}

/// Each value sends a one to its bin.
fn histogram(values: Vector) -> Array<u32, 1> {
    let (ones, empty) = (Array::fill(values.shape(), 1), Array::fill([BINS as i64], 0));
    ones.permute(|a, b| a + b, empty, |i| [(values.get(i) * BINS as f32).cast()])
}

/// The sum of the elements before each.
fn prefix_sum(counts: Array<i32, 1>) -> Array<i32, 1> {
    let (sums, _total) = counts.scan(0, |a, b| a + b);
    sums
}

/// One step of diffusion: each cell becomes the mean of itself and its four neighbours.
fn stencil(grid: Array<f32, 2>) -> Array<f32, 2> {
    grid.stencil(Boundary::Clamp, |at| {
        (at([-1, 0]) + at([0, -1]) + at([0, 0]) + at([0, 1]) + at([1, 0])) * 0.2
    })
}
