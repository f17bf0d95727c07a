//! The simplest map, whose speed is that of memory.

use ilx_array::{Array, Input};

use crate::example::{Example, OnDevice, noise, tabulate};

pub struct Map(Vec<f32>);

impl Example<f32, 1> for Map {
    const NAME: &str = "map";
    const SIZES: [usize; 3] = [1000, 1 << 24, 1 << 28];
    type In = Array<f32, 1>;

    fn define(xs: Self::In) -> Array<f32, 1> {
        xs.map(|x| x * 2.0 + 1.0)
    }

    fn new(size: usize) -> Map {
        Map(noise(size, 1))
    }

    fn inputs(&self) -> impl Input<Self::In> {
        &self.0
    }

    fn lend(xs: &OnDevice<Self::In>) -> impl Input<Self::In> {
        xs
    }

    fn in_rust(&self) -> Vec<f32> {
        tabulate(self.0.len(), 1 << 15, |start, out| {
            out.iter_mut().zip(&self.0[start..]).for_each(|(out, x)| *out = x * 2.0 + 1.0);
        })
    }
}
