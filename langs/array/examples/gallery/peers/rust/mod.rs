//! Each example in plain Rust loops, on one thread. This needs nothing but `std`.

mod classics;
pub mod data;
mod operations;
mod workloads;

use std::hint::black_box;
use std::time::Instant;

/// Each time is the best of up to this many runs.
pub const ROUNDS: usize = 15;

/// The least time that `work` takes, in seconds, and its result. Slow work gets fewer rounds.
pub fn best_time<R>(rounds: usize, mut work: impl FnMut() -> R) -> (f64, R) {
    let mut times = Vec::new();
    loop {
        let start = Instant::now();
        let result = black_box(work());
        times.push(start.elapsed().as_secs_f64());
        if times.len() == rounds || (times.len() >= 3 && times.iter().sum::<f64>() > 3.0) {
            return (times.into_iter().fold(f64::INFINITY, f64::min), result);
        }
    }
}

/// A sum of the magnitudes that also depends on their order.
pub fn checksum(numbers: impl IntoIterator<Item = f64>) -> f64 {
    numbers.into_iter().enumerate().map(|(i, x)| x.abs() * (1 + i % 7) as f64).sum()
}

/// The scalars of an element.
pub trait Numbers: Copy {
    fn numbers(self) -> impl Iterator<Item = f64>;
}

macro_rules! numbers {
    ($($($ty:ty),*: $x:ident => $list:expr;)*) => {$($(
        impl Numbers for $ty {
            fn numbers(self) -> impl Iterator<Item = f64> {
                let $x = self;
                $list.into_iter().map(f64::from)
            }
        }
    )*)*};
}

numbers! {
    u8, i32, u32, f32, f64: x => [x];
    (f32, f32): x => [x.0, x.1];
    (f32, f32, f32): x => [x.0, x.1, x.2];
}

/// The time of the peer of this name, and the numbers in its result.
pub fn run(name: &str, size: usize, rounds: usize) -> (f64, Vec<f64>) {
    fn time<T: Numbers>(rounds: usize, work: impl Fn() -> Vec<T>) -> (f64, Vec<f64>) {
        let (time, result) = best_time(rounds, work);
        (time, result.into_iter().flat_map(T::numbers).collect())
    }
    macro_rules! peers {
        ($($module:ident: $($peer:ident)*;)*) => {
            match &*name.replace('-', "_") {
                $($(stringify!($peer) => time(rounds, $module::$peer(size)),)*)*
                _ => panic!("there is no peer named `{name}`"),
            }
        };
    }
    peers! {
        workloads: k_means matrix_product sparse_product softmax layer_norm jacobi life bfs
            page_rank fft;
        operations: map short_rows flatten column_sums filter hash_32 hash_64 costly_sum exp
            several_folds;
        classics: dot black_scholes mandelbrot n_body histogram prefix_sum stencil;
    }
}
