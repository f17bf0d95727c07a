//! One step of diffusion on a grid: each cell becomes the mean of itself and its four neighbours.

use ilx_array::ndarray::Array2;
use ilx_array::{Array, Boundary, Input};

use crate::example::{Example, OnDevice, noise, tabulate};

pub struct Stencil(Array2<f32>);

impl Example<f32, 2> for Stencil {
    const NAME: &str = "stencil";
    const SIZES: [usize; 3] = [32, 4096, 16384];
    type In = Array<f32, 2>;

    fn define(grid: Self::In) -> Array<f32, 2> {
        grid.stencil(Boundary::Clamp, |at| {
            (at([-1, 0]) + at([0, -1]) + at([0, 0]) + at([0, 1]) + at([1, 0])) * 0.2
        })
    }

    fn new(size: usize) -> Stencil {
        Stencil(Array2::from_shape_vec((size, size), noise(size * size, 1)).expect("a square"))
    }

    fn inputs(&self) -> impl Input<Self::In> {
        &self.0
    }

    fn lend(grid: &OnDevice<Self::In>) -> impl Input<Self::In> {
        grid
    }

    fn in_rust(&self) -> Vec<f32> {
        let (side, cells) = (self.0.nrows(), self.0.as_slice().expect("row-major"));
        tabulate(side * side, side, |start, out| {
            let (y, last) = (start / side, side - 1);
            let [up, row, down] =
                [y.max(1) - 1, y, last.min(y + 1)].map(|y| &cells[y * side..][..side]);
            let mean = |left: usize, x: usize, right: usize| {
                (up[x] + row[left] + row[x] + row[right] + down[x]) * 0.2
            };
            (out[0], out[last]) = (mean(0, 0, 1), mean(last - 1, last, last));
            let inside = out[1..last].iter_mut().zip(row.windows(3)).zip(&up[1..]).zip(&down[1..]);
            for (((out, row), up), down) in inside {
                *out = (up + row[0] + row[1] + row[2] + down) * 0.2;
            }
        })
    }
}
