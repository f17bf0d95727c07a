//! Times the examples, without and with checks, against the same algorithms in hand-written C.
//!
//! The three take turns, and each keeps its best time on the device. Their results must be equal.

#![allow(dead_code, reason = "each example has a `main` of its own")]

mod by_hand;
#[path = "../histogram.rs"]
mod histogram;
#[path = "../mandelbrot.rs"]
mod mandelbrot;
#[path = "../matrix_product.rs"]
mod matrix_product;
#[path = "../reduction.rs"]
mod reduction;

use std::time::Duration;

use by_hand::ByHand;
use ilx_kernel::*;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ROUNDS: usize = 15;

/// A GPU reaches its bandwidth only if each item moves several words.
#[derive(Clone, Copy, Default, PartialEq, Data)]
#[repr(C)]
struct Four(f32, f32, f32, f32);

struct Bench {
    device: Device,
    by_hand: ByHand,
    /// The bytes that the kernels which stream through memory read.
    bytes: usize,
    /// The side of the matrices and of the picture.
    side: usize,
    groups: usize,
}

fn main() -> Result<()> {
    let device = Device::best()?;
    let info = device.info();
    let (bytes, side) =
        if info.kind() == DeviceKind::Cpu { (1 << 22, 256) } else { (1 << 30, 4096) };
    let groups = 8 * info.compute_units() as usize;
    println!("{info}\n");
    println!("| kernel | by hand, ms | ILX, ms | ILX / by hand | with checks / without |");
    println!("|---|---|---|---|---|");
    let bench = Bench { by_hand: ByHand::new(info.name())?, device, bytes, side, groups };
    bench.stream()?;
    bench.matrix_product()?;
    bench.reduction()?;
    bench.histogram()?;
    bench.mandelbrot()
}

impl Bench {
    /// Prints a row of the table. `launch` is given the kernel and a buffer for `len` results, and
    /// so is `by_hand` a buffer.
    fn compare<P: Params, T: Data + Default + PartialEq>(
        &self,
        (name, len): (&str, usize),
        (definition, options): (Definition<P>, Options),
        launch: impl Fn(&Kernel<P>, &Buffer<T>) -> std::result::Result<Duration, Error>,
        by_hand: impl Fn(&opencl3::memory::Buffer<T>) -> Result<Duration>,
    ) -> Result<()> {
        // SAFETY: the checked kernel runs first on the same input, and does not trap.
        let options = [options.clone(), unsafe { options.without_checks() }];
        let mut ours = Vec::new();
        for options in &options {
            ours.push((definition.compile_with(&self.device, options)?, self.device.zeroed(len)?));
        }
        let theirs = self.by_hand.buffer(&vec![T::default(); len])?;
        let mut best = [f64::INFINITY; 3];
        for _ in 0..ROUNDS {
            let ours = ours.iter().map(|(kernel, out)| Ok(launch(kernel, out)?));
            let times = ours.chain(std::iter::once_with(|| by_hand(&theirs)));
            for (best, time) in best.iter_mut().zip(times) {
                *best = best.min(time?.as_secs_f64());
            }
        }
        let expected = self.by_hand.read(&theirs, len)?;
        for (_, out) in &ours {
            assert!(out.to_vec()? == expected, "the results of {name} differ");
        }
        let [checked, unchecked, by_hand] = best;
        let (ratio, cost) = (unchecked / by_hand, checked / unchecked);
        let [by_hand, unchecked] = [by_hand, unchecked].map(|seconds| seconds * 1e3);
        println!("| {name} | {by_hand:.3} | {unchecked:.3} | {ratio:.2} | {cost:.2} |");
        Ok(())
    }

    /// Numbers in a buffer of ILX's and in one of the driver's.
    fn input<T: Data>(
        &self,
        len: usize,
        from_byte: fn(u8) -> T,
    ) -> Result<(Buffer<T>, opencl3::memory::Buffer<T>)> {
        let mut bytes = vec![0; len];
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        let values: Vec<T> = bytes.into_iter().map(from_byte).collect();
        Ok((self.device.buffer(&values)?, self.by_hand.buffer(&values)?))
    }

    fn stream(&self) -> Result<()> {
        let n = self.bytes / size_of::<Four>();
        let (ours, theirs) = self.input(n, |byte| Four(byte.into(), 1.0, 2.0, 3.0))?;
        let double = kernel!(stream, |input: Global<Four>, out: Global<Four>| {
            let FourExp(x, y, z, w) = input.get(global_id(0)).split();
            out.set(global_id(0), FourExp(2.0 * x, 2.0 * y, 2.0 * z, 2.0 * w));
        })?;
        self.compare(
            ("stream", n),
            (double, Options::default()),
            |kernel, out| kernel.launch(Grid::new([n], [256]), (&ours, out)),
            // SAFETY: both buffers have `n` elements.
            |out| unsafe {
                self.by_hand.run("stream", [&[n], &[256]], |kernel| {
                    kernel.set_arg(&theirs).set_arg(out).set_arg(&(n as i32));
                })
            },
        )
    }

    fn matrix_product(&self) -> Result<()> {
        let (n, grid) = (self.side, matrix_product::grid(self.side));
        let ((a, their_a), (b, their_b)) =
            (self.input(n * n, f32::from)?, self.input(n * n, f32::from)?);
        self.compare(
            ("matrix product", n * n),
            (matrix_product::definition()?, matrix_product::options()),
            // SAFETY: as in the example.
            |kernel, c| unsafe { kernel.launch_trusted(grid, (n as i32, &a, &b, c)) },
            // SAFETY: each matrix is `n` by `n`, and the groups are tiles.
            |c| unsafe {
                self.by_hand.run("matrix_product", [&[n, n], &[16, 16]], |kernel| {
                    kernel.set_arg(&(n as i32)).set_arg(&their_a).set_arg(&their_b).set_arg(c);
                })
            },
        )
    }

    fn reduction(&self) -> Result<()> {
        let (n, groups) = (self.bytes / 4, self.groups);
        let (ours, theirs) = self.input(n, f32::from)?;
        self.compare(
            ("reduction", groups),
            (reduction::definition(0.0, || lambda2(|a: Exp<f32>, b| a + b))?, reduction::options()),
            // SAFETY: as in the example.
            |kernel, out| unsafe { kernel.launch_trusted(reduction::grid(groups), (&ours, out)) },
            // SAFETY: there are `n` values, and a result for each group of 256.
            |out| unsafe {
                self.by_hand.run("reduction", [&[groups * 256], &[256]], |kernel| {
                    kernel.set_arg(&theirs).set_arg(&(n as i32)).set_arg(out);
                })
            },
        )
    }

    fn histogram(&self) -> Result<()> {
        let (n, groups) = (self.bytes, self.groups);
        let (ours, theirs) = self.input(n, u8::from)?;
        self.compare(
            ("histogram", histogram::BINS),
            (histogram::definition()?, histogram::options()),
            // SAFETY: as in the example.
            |kernel, bins| unsafe { kernel.launch_trusted(histogram::grid(groups), (&ours, bins)) },
            // SAFETY: there are `n` bytes, and as many bins as items in a group.
            |bins| unsafe {
                self.by_hand.run("histogram", [&[groups * 256], &[256]], |kernel| {
                    kernel.set_arg(&theirs).set_arg(&(n as i32)).set_arg(bins);
                })
            },
        )
    }

    fn mandelbrot(&self) -> Result<()> {
        let (n, corner) = (self.side, mandelbrot::Complex { re: -2.0, im: -1.5 });
        let (pitch, limit) = (3.0 / n as f32, 1000u32);
        self.compare(
            ("Mandelbrot", n * n),
            (mandelbrot::definition()?, Options::default()),
            |kernel, out| kernel.launch(Grid::new([n, n], [16, 16]), (corner, pitch, limit, out)),
            // SAFETY: there is an element for each item.
            |out| unsafe {
                self.by_hand.run("mandelbrot", [&[n, n], &[16, 16]], |kernel| {
                    kernel.set_arg(&corner.re).set_arg(&corner.im).set_arg(&pitch);
                    kernel.set_arg(&limit).set_arg(out);
                })
            },
        )
    }
}
