//! Single operations.

use super::data::{hashes, noise};

pub fn map(len: usize) -> impl Fn() -> Vec<f32> {
    let xs = noise(len, 1);
    move || xs.iter().map(|x| x * 2.0 + 1.0).collect()
}

pub fn short_rows(rows: usize) -> impl Fn() -> Vec<f32> {
    map(3 * rows)
}

pub fn flatten(side: usize) -> impl Fn() -> Vec<f32> {
    map(side * side)
}

pub fn column_sums(side: usize) -> impl Fn() -> Vec<f32> {
    let xs = noise(side * side, 1);
    move || {
        let mut sums = vec![0.0; side];
        for row in xs.chunks_exact(side) {
            sums.iter_mut().zip(row).for_each(|(sum, x)| *sum += x);
        }
        sums
    }
}

/// It has no branch on the data, and so takes a fraction of the time of `Iterator::filter`.
pub fn filter(len: usize) -> impl Fn() -> Vec<f32> {
    let xs = noise(len, 1);
    move || {
        let mut kept = vec![0.0; xs.len()];
        let mut count = 0;
        for &x in &xs {
            kept[count] = x;
            count += usize::from(x < 0.5);
        }
        kept.truncate(count);
        kept
    }
}

pub fn hash_32(len: usize) -> impl Fn() -> Vec<u32> {
    move || hashes(len, 0).collect()
}

pub fn hash_64(len: usize) -> impl Fn() -> Vec<u32> {
    let hash = |i: u64| {
        let x = i.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        ((x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB) >> 40) as u32
    };
    move || (0..len as u64).map(hash).collect()
}

pub fn costly_sum(count: usize) -> impl Fn() -> Vec<f64> {
    let path = |i: usize| (0..1000).fold(i as f64, |x, _| (x + 1.0).sqrt());
    move || vec![(0..count).map(path).sum()]
}

pub fn exp(len: usize) -> impl Fn() -> Vec<f32> {
    let xs = noise(len, 1);
    move || xs.iter().map(|x| x.exp()).collect()
}

pub fn several_folds(len: usize) -> impl Fn() -> Vec<(f32, f32, f32)> {
    let xs = noise(len, 1);
    move || {
        let step = |(least, most, sum): (f32, f32, f64), &x: &f32| {
            (least.min(x), most.max(x), sum + f64::from(x))
        };
        let (least, most, sum) = xs.iter().fold((f32::INFINITY, f32::NEG_INFINITY, 0.0), step);
        vec![(least, most, sum as f32 / len as f32)]
    }
}
