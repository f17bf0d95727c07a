//! The Mandelbrot set: a loop inside a scalar function.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use ilx_array::ndarray::Array2;
use ilx_array::{Array, Exp, Input, Scalar, Size, var, while_loop};

use crate::example::{Example, OnDevice, Outcome, tabulate};

const DEPTH: i32 = 255;

/// The side of the picture.
pub struct Mandelbrot(i64);

impl Example<i32, 2> for Mandelbrot {
    const NAME: &str = "mandelbrot";
    const SIZES: [usize; 3] = [32, 1024, 4096];
    type In = Scalar<i64>;

    fn define(side: Self::In) -> Array<i32, 2> {
        let side = Size::from(side);
        Array::generate([side, side], |[row, column]| {
            let place = |i: Exp<i64>| i.cast::<f32>() * (2.5 / side.get().cast::<f32>());
            let (a, b) = (place(column) - 2.0, place(row) - 1.25);
            let (x, y, steps) =
                (var::<f32>("x", 0.0), var::<f32>("y", 0.0), var::<i32>("steps", 0));
            let is_near = || (x.get() * x.get() + y.get() * y.get()).le(4.0);
            let step = || {
                let (re, im) = (x.get(), y.get());
                x.set(re * re - im * im + a);
                y.set(2.0 * re * im + b);
                steps.update(|steps| steps + 1);
            };
            while_loop(|| steps.get().lt(DEPTH).and(is_near), step);
            steps.get()
        })
    }

    fn new(size: usize) -> Mandelbrot {
        Mandelbrot(size as i64)
    }

    fn inputs(&self) -> impl Input<Self::In> {
        self.0
    }

    fn lend(side: &OnDevice<Self::In>) -> impl Input<Self::In> {
        side
    }

    fn in_rust(&self) -> Vec<i32> {
        let side = self.0 as usize;
        let place = |i: usize| i as f32 * (2.5 / side as f32);
        tabulate(side * side, side, |start, row| {
            for (column, steps) in row.iter_mut().enumerate() {
                let (a, b) = (place(column) - 2.0, place(start / side) - 1.25);
                let (mut x, mut y) = (0.0, 0.0);
                while *steps < DEPTH && x * x + y * y <= 4.0 {
                    (x, y) = (x * x - y * y + a, 2.0 * x * y + b);
                    *steps += 1;
                }
            }
        })
    }
}

/// Writes the counts of steps in shades of grey, with the set itself black.
pub fn write_png(steps: &Array2<i32>, path: &Path) -> Outcome {
    let file = BufWriter::new(File::create(path)?);
    let mut encoder = png::Encoder::new(file, steps.ncols() as u32, steps.nrows() as u32);
    encoder.set_color(png::ColorType::Grayscale);
    let shade = |&steps: &i32| (((steps % DEPTH) as f32 / 64.0).sqrt() * 255.0) as u8;
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&steps.iter().map(shade).collect::<Vec<_>>())?;
    Ok(writer.finish()?)
}
