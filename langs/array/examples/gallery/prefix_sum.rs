//! The sum of the elements before each.

use ilx_array::{Array, Input};
use rayon::prelude::*;

use crate::example::{Example, OnDevice, noise, tabulate};

pub struct PrefixSum(Vec<i32>);

impl Example<i32, 1> for PrefixSum {
    const NAME: &str = "prefix-sum";
    const SIZES: [usize; 3] = [1000, 1 << 24, 1 << 28];
    type In = Array<i32, 1>;

    fn define(counts: Self::In) -> Array<i32, 1> {
        let (sums, _total) = counts.scan(0, |a, b| a + b);
        sums
    }

    fn new(size: usize) -> PrefixSum {
        PrefixSum(noise(size, 1).into_iter().map(|x| (x * 8.0) as i32).collect())
    }

    fn inputs(&self) -> impl Input<Self::In> {
        &self.0
    }

    fn lend(counts: &OnDevice<Self::In>) -> impl Input<Self::In> {
        counts
    }

    fn in_rust(&self) -> Vec<i32> {
        const CHUNK: usize = 1 << 15;
        let sums: Vec<i32> = self.0.par_chunks(CHUNK).map(|chunk| chunk.iter().sum()).collect();
        let carry = |total: &mut i32, sum: &i32| Some(std::mem::replace(total, *total + sum));
        let carries: Vec<i32> = sums.iter().scan(0, carry).collect();
        tabulate(self.0.len(), CHUNK, |start, out| {
            let mut total = carries[start / CHUNK];
            for (out, count) in out.iter_mut().zip(&self.0[start..]) {
                (*out, total) = (total, total + count);
            }
        })
    }
}
