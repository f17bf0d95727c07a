//! The pull of every body on every other. The square array of pairs is never stored.

use ilx_array::{Array, Exp, Input};

use crate::example::{Example, OnDevice, noise, tabulate};

/// Added to squared distances, so that a body does not pull itself infinitely.
const SOFTENING: f32 = 0.01;

/// A position and a mass.
type Body = (f32, f32, f32, f32);
type Vector = (f32, f32, f32);

fn pull(on: Exp<Body>, by: Exp<Body>) -> Exp<Vector> {
    let (on, by) = (on.split(), by.split());
    let (x, y, z) = (by.0 - on.0, by.1 - on.1, by.2 - on.2);
    let squared = x * x + y * y + z * z + SOFTENING;
    let scale = by.3 / (squared * squared.sqrt());
    (x * scale, y * scale, z * scale).into()
}

pub struct NBody(Vec<Body>);

impl Example<Vector, 1> for NBody {
    const NAME: &str = "n-body";
    const SIZES: [usize; 3] = [150, 4096, 16384];
    type In = Array<Body, 1>;

    fn define(bodies: Self::In) -> Array<Vector, 1> {
        let [count] = bodies.shape();
        let pulls = bodies.replicate::<1>(count).zip_with(bodies.replicate::<0>(count), pull);
        pulls.fold_last((0.0, 0.0, 0.0), |a, b| {
            let (a, b) = (a.split(), b.split());
            (a.0 + b.0, a.1 + b.1, a.2 + b.2)
        })
    }

    fn new(size: usize) -> NBody {
        let [x, y, z, mass] = [1, 2, 3, 4].map(|seed| noise(size, seed));
        NBody((0..size).map(|i| (x[i], y[i], z[i], mass[i])).collect())
    }

    fn inputs(&self) -> impl Input<Self::In> {
        &self.0
    }

    fn lend(bodies: &OnDevice<Self::In>) -> impl Input<Self::In> {
        bodies
    }

    fn in_rust(&self) -> Vec<Vector> {
        tabulate(self.0.len(), 16, |start, out: &mut [Vector]| {
            for (sum, on) in out.iter_mut().zip(&self.0[start..]) {
                *sum = self.0.iter().fold((0.0, 0.0, 0.0), |sum, by| {
                    let (x, y, z) = (by.0 - on.0, by.1 - on.1, by.2 - on.2);
                    let squared = x * x + y * y + z * z + SOFTENING;
                    let scale = by.3 / (squared * squared.sqrt());
                    (sum.0 + x * scale, sum.1 + y * scale, sum.2 + z * scale)
                });
            }
        })
    }
}
