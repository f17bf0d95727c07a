//! The dot product: one pass over two arrays, with no array of products.

use ilx_array::{Array, Input, Scalar};
use rayon::prelude::*;

use crate::example::{Example, OnDevice, noise};

pub struct Dot(Vec<f32>, Vec<f32>);

impl Example<f32, 0> for Dot {
    const NAME: &str = "dot";
    const SIZES: [usize; 3] = [1000, 1 << 24, 1 << 27];
    type In = (Array<f32, 1>, Array<f32, 1>);

    fn define((xs, ys): Self::In) -> Scalar<f32> {
        xs.zip_with(ys, |x, y| x * y).sum()
    }

    fn new(size: usize) -> Dot {
        Dot(noise(size, 1), noise(size, 2))
    }

    fn inputs(&self) -> impl Input<Self::In> {
        (&self.0, &self.1)
    }

    fn lend((xs, ys): &OnDevice<Self::In>) -> impl Input<Self::In> {
        (xs, ys)
    }

    fn in_rust(&self) -> Vec<f32> {
        let chunks = self.0.par_chunks(1 << 15).zip(self.1.par_chunks(1 << 15));
        let sum = |(xs, ys): (&[f32], &[f32])| xs.iter().zip(ys).map(|(x, y)| x * y).sum::<f32>();
        vec![chunks.map(sum).sum()]
    }
}
