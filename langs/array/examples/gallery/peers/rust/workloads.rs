//! Each function makes its data, and gives the work to be timed. Like an array program, the work
//! learns its shapes only when it runs.

use std::collections::VecDeque;
use std::hint::black_box;

use super::data::*;

pub fn k_means(count: usize) -> impl Fn() -> Vec<f32> {
    let points = noise(count * DIMENSIONS, 1);
    move || {
        let (dimensions, clusters) = black_box((DIMENSIONS, CLUSTERS));
        let mut centres = points[..clusters * dimensions].to_vec();
        for _ in 0..K_MEANS_ROUNDS {
            let mut sums = vec![0.0; centres.len()];
            let mut counts = vec![0_u32; clusters];
            for point in points.chunks_exact(dimensions) {
                let mut best = (f32::INFINITY, 0);
                for (cluster, centre) in centres.chunks_exact(dimensions).enumerate() {
                    let distance = point.iter().zip(centre).map(|(p, c)| (p - c) * (p - c)).sum();
                    if distance < best.0 {
                        best = (distance, cluster);
                    }
                }
                counts[best.1] += 1;
                sums[best.1 * dimensions..].iter_mut().zip(point).for_each(|(sum, p)| *sum += p);
            }
            for (sums, &count) in sums.chunks_exact_mut(dimensions).zip(&counts) {
                sums.iter_mut().for_each(|sum| *sum /= count.max(1) as f32);
            }
            centres = sums;
        }
        centres
    }
}

pub fn matrix_product(side: usize) -> impl Fn() -> Vec<f32> {
    let [a, b] = [1, 2].map(|seed| noise(side * side, seed));
    move || {
        let mut c = vec![0.0; side * side];
        for (a, c) in a.chunks_exact(side).zip(c.chunks_exact_mut(side)) {
            for (a, b) in a.iter().zip(b.chunks_exact(side)) {
                c.iter_mut().zip(b).for_each(|(c, b)| *c += a * b);
            }
        }
        c
    }
}

pub fn sparse_product(side: usize) -> impl Fn() -> Vec<f32> {
    let (offsets, columns) = sparse(side);
    let (values, xs) = (noise(columns.len(), 3), noise(side, 4));
    move || {
        let row = |ends: &[i64]| {
            let range = ends[0] as usize..ends[1] as usize;
            let entries = values[range.clone()].iter().zip(&columns[range]);
            entries.map(|(value, &column)| value * xs[column as usize]).sum()
        };
        offsets.windows(2).map(row).collect()
    }
}

pub fn softmax(rows: usize) -> impl Fn() -> Vec<f32> {
    let xs = noise(rows * FEATURES, 1);
    move || {
        let mut out = Vec::with_capacity(xs.len());
        for row in xs.chunks_exact(black_box(FEATURES)) {
            let most = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            let start = out.len();
            out.extend(row.iter().map(|x| (x - most).exp()));
            let sum: f32 = out[start..].iter().sum();
            out[start..].iter_mut().for_each(|x| *x /= sum);
        }
        out
    }
}

pub fn layer_norm(rows: usize) -> impl Fn() -> Vec<f32> {
    let (xs, gains, biases) = (noise(rows * FEATURES, 1), noise(FEATURES, 2), noise(FEATURES, 3));
    move || {
        let mut out = Vec::with_capacity(xs.len());
        for row in xs.chunks_exact(gains.len()) {
            let mean = row.iter().sum::<f32>() / row.len() as f32;
            let squares: f32 = row.iter().map(|x| (x - mean) * (x - mean)).sum();
            let scale = (squares / row.len() as f32 + 1e-5).sqrt().recip();
            let terms = row.iter().zip(&gains).zip(&biases);
            out.extend(terms.map(|((x, gain), bias)| (x - mean) * scale * gain + bias));
        }
        out
    }
}

pub fn jacobi(side: usize) -> impl Fn() -> Vec<f32> {
    let sources = noise(side * side, 1);
    move || {
        // A border of zeros spares the loop any test.
        let width = side + 2;
        let mut grid = vec![0.0; width * width];
        let mut next = grid.clone();
        for _ in 0..JACOBI_ROUNDS {
            for (y, sources) in sources.chunks_exact(side).enumerate() {
                let [up, left, right, down] = [1, width, width + 2, 2 * width + 1]
                    .map(|offset| &grid[y * width + offset..][..side]);
                let out = &mut next[(y + 1) * width + 1..][..side];
                for x in 0..side {
                    out[x] = (up[x] + left[x] + right[x] + down[x] + sources[x]) * 0.25;
                }
            }
            std::mem::swap(&mut grid, &mut next);
        }
        grid.chunks(width).skip(1).take(side).flat_map(|row| &row[1..=side]).copied().collect()
    }
}

pub fn life(side: usize) -> impl Fn() -> Vec<u8> {
    let start = cells(side * side);
    move || {
        let mut grid = start.clone();
        let mut next = vec![0; grid.len()];
        for _ in 0..LIFE_ROUNDS {
            for (y, out) in next.chunks_exact_mut(side).enumerate() {
                let [up, row, down] =
                    [y + side - 1, y, y + 1].map(|y| &grid[y % side * side..][..side]);
                let rule =
                    |own: u8, around: u8| u8::from((around == 3) | ((around == 2) & (own == 1)));
                let inside = up.windows(3).zip(row.windows(3)).zip(down.windows(3));
                for (out, ((a, b), c)) in out[1..].iter_mut().zip(inside) {
                    *out = rule(b[1], a[0] + a[1] + a[2] + b[0] + b[2] + c[0] + c[1] + c[2]);
                }
                for (left, x, right) in [(side - 1, 0, 1), (side - 2, side - 1, 0)] {
                    let column = |x: usize| up[x] + row[x] + down[x];
                    out[x] = rule(row[x], column(left) + up[x] + down[x] + column(right));
                }
            }
            std::mem::swap(&mut grid, &mut next);
        }
        grid
    }
}

pub fn bfs(count: usize) -> impl Fn() -> Vec<i32> {
    let edges = indices(count * DEGREE, 1, count);
    move || {
        let degree = black_box(DEGREE);
        let mut levels = vec![-1; count];
        levels[0] = 0;
        let mut queue = VecDeque::from([0]);
        while let Some(from) = queue.pop_front() {
            for &to in &edges[from * degree..][..degree] {
                if levels[to as usize] < 0 {
                    levels[to as usize] = levels[from] + 1;
                    queue.push_back(to as usize);
                }
            }
        }
        levels
    }
}

pub fn page_rank(count: usize) -> impl Fn() -> Vec<f32> {
    let (offsets, linkers) = sparse(count);
    move || {
        let mut degrees = vec![0_u32; count];
        linkers.iter().for_each(|&page| degrees[page as usize] += 1);
        let mut ranks = vec![1.0_f32; count];
        let mut shares = vec![0.0; count];
        for _ in 0..PAGE_RANK_ROUNDS {
            for ((share, rank), &degree) in shares.iter_mut().zip(&ranks).zip(&degrees) {
                *share = rank / degree.max(1) as f32;
            }
            for (rank, ends) in ranks.iter_mut().zip(offsets.windows(2)) {
                let linkers = &linkers[ends[0] as usize..ends[1] as usize];
                let sum: f32 = linkers.iter().map(|&page| shares[page as usize]).sum();
                *rank = sum * DAMPING + (1.0 - DAMPING);
            }
        }
        ranks
    }
}

/// Cooley and Tukey's, in place, with a table of roots.
pub fn fft(len: usize) -> impl Fn() -> Vec<(f32, f32)> {
    let signal = signal(len);
    move || {
        let angles = (0..len / 2).map(|k| k as f32 * (-std::f32::consts::TAU / len as f32));
        let roots: Vec<_> = angles.map(|angle| (angle.cos(), angle.sin())).collect();
        let reversed = |i: usize| i.reverse_bits() >> (usize::BITS - len.ilog2());
        let mut xs: Vec<_> = (0..len).map(|i| signal[reversed(i)]).collect();
        for half in (0..len.ilog2()).map(|round| 1 << round) {
            for block in xs.chunks_exact_mut(2 * half) {
                let (evens, odds) = block.split_at_mut(half);
                let roots = roots.iter().step_by(len / 2 / half);
                for ((a, b), w) in evens.iter_mut().zip(odds).zip(roots) {
                    let turned = (b.0 * w.0 - b.1 * w.1, b.0 * w.1 + b.1 * w.0);
                    *b = (a.0 - turned.0, a.1 - turned.1);
                    *a = (a.0 + turned.0, a.1 + turned.1);
                }
            }
        }
        xs
    }
}
