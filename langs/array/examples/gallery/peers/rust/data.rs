//! The inputs and constants of the examples. The peers in other languages repeat them.

/// The coordinates of a point, and the clusters, of k-means.
pub const DIMENSIONS: usize = 16;
pub const CLUSTERS: usize = 16;
pub const K_MEANS_ROUNDS: usize = 5;
/// The length of the rows that softmax and layer norm take.
pub const FEATURES: usize = 1024;
pub const JACOBI_ROUNDS: usize = 100;
pub const LIFE_ROUNDS: usize = 50;
/// The edges that leave each vertex in the search.
pub const DEGREE: usize = 8;
pub const PAGE_RANK_ROUNDS: usize = 10;
pub const DAMPING: f32 = 0.85;

pub const BINS: usize = 256;
pub const MANDELBROT_DEPTH: i32 = 255;
/// Added to squared distances, so that a body does not pull itself infinitely.
pub const SOFTENING: f32 = 0.01;
pub const RATE: f32 = 0.02;
pub const VOLATILITY: f32 = 0.3;
/// The normal distribution's tail is a polynomial in `1 / (1 + SCALE * x)` times its density.
pub const SCALE: f32 = 0.231_641_9;
pub const TAIL: [f32; 5] = [1.330_274_4, -1.821_256, 1.781_477_9, -0.356_563_8, 0.319_381_53];
pub const DENSITY: f32 = 0.398_942_3;

/// Numbers below 2 to the 24.
pub fn hashes(len: usize, seed: u32) -> impl Iterator<Item = u32> {
    (0..len as u32).map(move |i| {
        let x = i.wrapping_add(seed << 28).wrapping_mul(0x9E37_79B1);
        (x ^ (x >> 15)).wrapping_mul(0x85EB_CA6B) >> 8
    })
}

/// Numbers in `0.0..1.0`.
pub fn noise(len: usize, seed: u32) -> Vec<f32> {
    hashes(len, seed).map(|bits| bits as f32 / (1 << 24) as f32).collect()
}

pub fn indices(len: usize, seed: u32, below: usize) -> Vec<i32> {
    hashes(len, seed).map(|bits| (bits as usize % below) as i32).collect()
}

/// The pattern of a square matrix with 1 to 31 entries in a row: where each row starts, and the
/// column of each entry.
pub fn sparse(side: usize) -> (Vec<i64>, Vec<i32>) {
    let mut offsets = vec![0];
    for (row, bits) in hashes(side, 1).enumerate() {
        offsets.push(offsets[row] + 1 + i64::from(bits % 31));
    }
    let columns = indices(offsets[side] as usize, 2, side);
    (offsets, columns)
}

pub fn cells(len: usize) -> Vec<u8> {
    hashes(len, 1).map(|bits| u8::from(bits % 3 == 0)).collect()
}

pub fn signal(len: usize) -> Vec<(f32, f32)> {
    noise(len, 1).into_iter().zip(noise(len, 2)).map(|(re, im)| (re - 0.5, im - 0.5)).collect()
}

/// Prices, strikes and years.
pub fn options(len: usize) -> [Vec<f32>; 3] {
    [(1, 5.0, 30.0), (2, 1.0, 100.0), (3, 0.25, 10.0)].map(|(seed, low, high)| {
        noise(len, seed).into_iter().map(|x| low + x * (high - low)).collect()
    })
}

/// Positions and masses.
pub fn bodies(len: usize) -> Vec<(f32, f32, f32, f32)> {
    let [x, y, z, mass] = [1, 2, 3, 4].map(|seed| noise(len, seed));
    (0..len).map(|i| (x[i], y[i], z[i], mass[i])).collect()
}
