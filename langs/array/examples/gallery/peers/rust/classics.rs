//! The classic examples of data parallelism.

use super::data::*;

pub fn dot(len: usize) -> impl Fn() -> Vec<f32> {
    let [xs, ys] = [1, 2].map(|seed| noise(len, seed));
    // One long sum of `f32`s would stop growing.
    let sum = |(xs, ys): (&[f32], &[f32])| xs.iter().zip(ys).map(|(x, y)| x * y).sum::<f32>();
    move || vec![xs.chunks(1 << 15).zip(ys.chunks(1 << 15)).map(sum).sum()]
}

pub fn black_scholes(len: usize) -> impl Fn() -> Vec<(f32, f32)> {
    fn normal(d: f32) -> f32 {
        let k = (d.abs() * SCALE + 1.0).recip();
        let polynomial = TAIL.into_iter().fold(0.0, |sum, c| (sum + c) * k);
        let tail = (d * d * -0.5).exp() * DENSITY * polynomial;
        if d > 0.0 { 1.0 - tail } else { tail }
    }
    let [prices, strikes, years] = options(len);
    let value = |((price, strike), years): ((&f32, &f32), &f32)| {
        let spread = years.sqrt() * VOLATILITY;
        let d1 = ((price / strike).ln() + years * (RATE + 0.5 * VOLATILITY * VOLATILITY)) / spread;
        let discounted = strike * (years * -RATE).exp();
        let call = price * normal(d1) - discounted * normal(d1 - spread);
        (call, call - price + discounted)
    };
    move || prices.iter().zip(&strikes).zip(&years).map(value).collect()
}

pub fn mandelbrot(side: usize) -> impl Fn() -> Vec<i32> {
    let place = move |i: usize| i as f32 * (2.5 / side as f32);
    let steps = move |row: usize, column: usize| {
        let (a, b) = (place(column) - 2.0, place(row) - 1.25);
        let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
        while steps < MANDELBROT_DEPTH && x * x + y * y <= 4.0 {
            (x, y) = (x * x - y * y + a, 2.0 * x * y + b);
            steps += 1;
        }
        steps
    };
    move || (0..side).flat_map(|row| (0..side).map(move |column| steps(row, column))).collect()
}

pub fn n_body(count: usize) -> impl Fn() -> Vec<(f32, f32, f32)> {
    let bodies = bodies(count);
    move || {
        let pulls = bodies.iter().map(|on| {
            bodies.iter().fold((0.0, 0.0, 0.0), |sum, by| {
                let (x, y, z) = (by.0 - on.0, by.1 - on.1, by.2 - on.2);
                let squared = x * x + y * y + z * z + SOFTENING;
                let scale = by.3 / (squared * squared.sqrt());
                (sum.0 + x * scale, sum.1 + y * scale, sum.2 + z * scale)
            })
        });
        pulls.collect()
    }
}

pub fn histogram(len: usize) -> impl Fn() -> Vec<u32> {
    let values = noise(len, 1);
    move || {
        let mut bins = vec![0; BINS];
        values.iter().for_each(|x| bins[(x * BINS as f32) as i64 as usize] += 1);
        bins
    }
}

pub fn prefix_sum(len: usize) -> impl Fn() -> Vec<i32> {
    let counts = indices(len, 1, 8);
    move || {
        let mut total = 0;
        let before = |count: &i32| {
            total += count;
            total - count
        };
        counts.iter().map(before).collect()
    }
}

pub fn stencil(side: usize) -> impl Fn() -> Vec<f32> {
    let cells = noise(side * side, 1);
    move || {
        let mut out = Vec::with_capacity(cells.len());
        let last = side - 1;
        for y in 0..side {
            let [up, row, down] =
                [y.max(1) - 1, y, last.min(y + 1)].map(|y| &cells[y * side..][..side]);
            let mean = |left: usize, x: usize, right: usize| {
                (up[x] + row[left] + row[x] + row[right] + down[x]) * 0.2
            };
            out.push(mean(0, 0, 1));
            let inside = row.windows(3).zip(&up[1..]).zip(&down[1..]);
            out.extend(
                inside.map(|((row, up), down)| (up + row[0] + row[1] + row[2] + down) * 0.2),
            );
            out.push(mean(last - 1, last, last));
        }
        out
    }
}
