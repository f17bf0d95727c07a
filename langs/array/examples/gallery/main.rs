//! Example array programs, which are also the benchmark. `--help` says how to run them.

mod black_scholes;
mod dot;
mod example;
mod histogram;
mod mandelbrot;
mod map;
mod measure;
mod n_body;
mod prefix_sum;
mod stencil;

use std::path::PathBuf;

use clap::Parser;
use ilx_array::{Device, Program};

use crate::example::{Example, Outcome};
use crate::mandelbrot::Mandelbrot;
use crate::measure::{Setting, Subject, subject};

fn subjects() -> [Subject; 8] {
    [
        subject::<dot::Dot, _, _>(),
        subject::<black_scholes::BlackScholes, _, _>(),
        subject::<Mandelbrot, _, _>(),
        subject::<n_body::NBody, _, _>(),
        subject::<histogram::Histogram, _, _>(),
        subject::<prefix_sum::PrefixSum, _, _>(),
        subject::<stencil::Stencil, _, _>(),
        subject::<map::Map, _, _>(),
    ]
}

/// Example array programs, which are also the benchmark.
#[derive(Parser)]
enum Command {
    /// Print the loops and temporaries of each example
    Explain,
    /// Draw the Mandelbrot set
    Mandelbrot {
        /// The PNG file to write
        file: PathBuf,
    },
    /// Time the examples against plain Rust and NumPy, or on a GPU against CuPy
    Bench {
        /// Run on the best OpenCL device
        #[arg(long)]
        gpu: bool,
        /// The Python that has NumPy or CuPy; without it, they are left out
        #[arg(long)]
        python: Option<PathBuf>,
        /// The examples to time; all by default
        #[arg(value_parser = subjects().map(|subject| subject.name))]
        names: Vec<String>,
    },
}

fn main() -> Outcome {
    match Command::parse() {
        Command::Explain => {
            for subject in subjects() {
                println!("{}\n{}\n", subject.name, (subject.explain)()?);
            }
            Ok(())
        }
        Command::Mandelbrot { file } => {
            mandelbrot::write_png(&Program::new(Mandelbrot::define)?.cpu()?.run(1024)?, &file)
        }
        Command::Bench { gpu, python, names } => {
            let device = gpu.then(Device::best).transpose()?;
            let setting = Setting { size: 1 + usize::from(gpu), device, python };
            let is_wanted =
                |subject: &Subject| names.is_empty() || names.iter().any(|n| n == subject.name);
            measure::report(&setting, subjects().into_iter().filter(is_wanted))
        }
    }
}

#[test]
fn each_example_agrees_with_plain_rust() -> Outcome {
    measure::report(&Setting { size: 0, device: None, python: None }, subjects().into_iter())
}

#[test]
fn the_picture_is_black_inside_the_set_only() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    mandelbrot::write_png(&Program::new(Mandelbrot::define)?.cpu()?.run(10)?, file.path())?;
    let mut pixels = [0; 100];
    png::Decoder::new(std::io::BufReader::new(file)).read_info()?.next_frame(&mut pixels)?;
    assert_eq!((pixels[58], pixels[0] > 0), (0, true));
    Ok(())
}
