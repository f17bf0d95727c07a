//! An example with its data, and how to run it on any back end.

use ilx_array::ndarray::{self, Array1, Array2, Dim, Dimension};
use ilx_array::{Array, Arrays, Device, DeviceArray, Element, Input, Program};

use crate::Outcome;
use crate::rust::{Numbers, best_time, data};

/// Which of an example's sizes to use.
#[derive(Clone, Copy)]
pub enum Scale {
    #[cfg_attr(not(test), expect(dead_code, reason = "only the tests are small"))]
    Test,
    Cpu,
    Gpu,
}

pub struct Subject {
    pub name: &'static str,
    sizes: [usize; 3],
    pub explain: Box<dyn Fn() -> Outcome<String> + Sync>,
    /// Takes a size, a device unless it is to run on the CPU, and the most rounds.
    pub run: Box<Run>,
}

type Run = dyn Fn(usize, Option<&Device>, usize) -> Outcome<Measured> + Sync;

/// Times are in seconds.
pub struct Measured {
    /// From `Program::new` to native code, or to OpenCL C.
    pub compile: f64,
    pub time: f64,
    pub numbers: Vec<f64>,
}

impl Subject {
    pub fn size(&self, scale: Scale) -> usize {
        self.sizes[scale as usize]
    }
}

/// There is one of `sizes` for each [`Scale`].
pub fn subject<I, T, const N: usize>(
    name: &'static str,
    sizes: [usize; 3],
    define: fn(I) -> Array<T, N>,
    data: impl Fn(usize) -> I::Host + Sync + 'static,
) -> Subject
where
    I: Arrays<Host: Lend<I>, Device: Lend<I>> + 'static,
    T: Element + Numbers,
    Dim<[usize; N]>: Dimension,
{
    let run = move |size, device: Option<&Device>, rounds: usize| {
        let data = data(size);
        let (compile, time, result) = match device {
            None => {
                let (compile, program) = best_time(rounds.min(3), || Program::new(define)?.cpu());
                let program = program?;
                let (time, result) = best_time(rounds, || program.run(data.lend()));
                (compile, time, result?)
            }
            Some(device) => {
                let inputs = Program::new(|inputs: I| inputs)?.opencl(device)?.run(data.lend())?;
                let (compile, program) = best_time(1, || Program::new(define)?.opencl(device));
                let program = program?;
                let (time, result) = best_time(rounds, || program.run(inputs.lend()));
                (compile, time, result?.to_host()?)
            }
        };
        let numbers = result.into_raw_vec_and_offset().0.into_iter().flat_map(T::numbers).collect();
        Ok(Measured { compile, time, numbers })
    };
    let explain = move || Ok(Program::new(define)?.explain());
    Subject { name, sizes, explain: Box::new(explain), run: Box::new(run) }
}

/// Arrays, on the host or on a device, that can be the inputs `A`.
pub trait Lend<A> {
    fn lend(&self) -> impl Input<A>;
}

impl<T: Element, const N: usize> Lend<Array<T, N>> for ndarray::Array<T, Dim<[usize; N]>>
where
    Dim<[usize; N]>: Dimension,
{
    fn lend(&self) -> impl Input<Array<T, N>> {
        self
    }
}

impl<T: Element, const N: usize> Lend<Array<T, N>> for DeviceArray<T, N> {
    fn lend(&self) -> impl Input<Array<T, N>> {
        self
    }
}

impl<A, B, X: Lend<A>, Y: Lend<B>> Lend<(A, B)> for (X, Y) {
    fn lend(&self) -> impl Input<(A, B)> {
        (self.0.lend(), self.1.lend())
    }
}

impl<A, B, C, X: Lend<A>, Y: Lend<B>, Z: Lend<C>> Lend<(A, B, C)> for (X, Y, Z) {
    fn lend(&self) -> impl Input<(A, B, C)> {
        (self.0.lend(), self.1.lend(), self.2.lend())
    }
}

pub fn vector(len: usize, seed: u32) -> Array1<f32> {
    data::noise(len, seed).into()
}

pub fn matrix<T>(width: usize, elements: Vec<T>) -> Array2<T> {
    Array2::from_shape_vec((elements.len() / width, width), elements).expect("whole rows")
}
