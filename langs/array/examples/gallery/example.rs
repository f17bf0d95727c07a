//! What each example provides, and what they share.

use ilx_array::{Array, Arrays, Element, Input};
use rayon::prelude::*;

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
pub type OnDevice<A> = <A as Arrays>::Device;

/// A program that gives an `Array<T, N>`, with data for it.
pub trait Example<T: Element, const N: usize> {
    const NAME: &str;
    /// For the tests, for the CPU and for a GPU.
    const SIZES: [usize; 3];
    type In: Arrays;

    fn define(inputs: Self::In) -> Array<T, N>;
    fn new(size: usize) -> Self;
    fn inputs(&self) -> impl Input<Self::In>;
    fn lend(inputs: &OnDevice<Self::In>) -> impl Input<Self::In>;
    /// The same result from plain loops on rayon's threads.
    fn in_rust(&self) -> Vec<T>;
}

/// Numbers in `0.0..1.0` that `peers.py` can repeat.
pub fn noise(len: usize, seed: u32) -> Vec<f32> {
    let hash = |i: u32| {
        let x = i.wrapping_add(seed << 28).wrapping_mul(0x9E37_79B1);
        (x ^ (x >> 15)).wrapping_mul(0x85EB_CA6B) >> 8
    };
    (0..len as u32).into_par_iter().map(|i| hash(i) as f32 / (1 << 24) as f32).collect()
}

/// A new vector, whose chunks `fill` writes in parallel, given where each starts.
pub fn tabulate<T: Copy + Default + Send>(
    len: usize,
    chunk: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Vec<T> {
    let mut out = vec![T::default(); len];
    out.par_chunks_mut(chunk).enumerate().for_each(|(number, out)| fill(number * chunk, out));
    out
}
