//! A histogram: each value sends a one to its bin.

use ilx_array::{Array, Input};
use rayon::prelude::*;

use crate::example::{Example, OnDevice, noise};

const BINS: usize = 256;

pub struct Histogram(Vec<f32>);

impl Example<u32, 1> for Histogram {
    const NAME: &str = "histogram";
    const SIZES: [usize; 3] = [1000, 1 << 24, 1 << 28];
    type In = Array<f32, 1>;

    fn define(values: Self::In) -> Array<u32, 1> {
        let (ones, empty) = (Array::fill(values.shape(), 1), Array::fill([BINS as i64], 0));
        ones.permute(|a, b| a + b, empty, |i| [(values.get(i) * BINS as f32).cast()])
    }

    fn new(size: usize) -> Histogram {
        Histogram(noise(size, 1))
    }

    fn inputs(&self) -> impl Input<Self::In> {
        &self.0
    }

    fn lend(values: &OnDevice<Self::In>) -> impl Input<Self::In> {
        values
    }

    fn in_rust(&self) -> Vec<u32> {
        let count = |values: &[f32]| {
            let mut bins = [0; BINS];
            values.iter().for_each(|x| bins[(x * BINS as f32) as i64 as usize] += 1);
            bins
        };
        let add = |a: [u32; BINS], b: [u32; BINS]| std::array::from_fn(|bin| a[bin] + b[bin]);
        self.0.par_chunks(1 << 18).map(count).reduce(|| [0; BINS], add).to_vec()
    }
}
