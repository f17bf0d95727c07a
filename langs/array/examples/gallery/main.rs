//! Example array programs, which are also the benchmark. `--help` says how to run them.

mod classics;
mod measure;
mod operations;
mod peers;
mod subject;
mod workloads;

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use clap::Parser;
use ilx_array::{Device, Program};

use crate::peers::{Peer, rust};
use crate::subject::Subject;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn groups() -> [(&'static str, Vec<Subject>); 3] {
    [
        ("workloads", workloads::all()),
        ("operations", operations::all()),
        ("classics", classics::all()),
    ]
}

fn subjects() -> impl Iterator<Item = Subject> {
    groups().into_iter().flat_map(|(_, subjects)| subjects)
}

fn names() -> Vec<&'static str> {
    groups().map(|(group, _)| group).into_iter().chain(subjects().map(|it| it.name)).collect()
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
    /// Build the peers in Rust and Futhark
    Peers {
        /// Where to put them
        folder: PathBuf,
        /// Futhark's compiler; without it, that peer is left out
        #[arg(long)]
        futhark: Option<PathBuf>,
    },
    /// Time the examples. RAYON_NUM_THREADS sets the threads of ILX and Futhark; Rust has one
    Bench {
        /// Run on the best OpenCL device
        #[arg(long)]
        gpu: bool,
        /// The folder that the `peers` command has filled
        #[arg(long, conflicts_with = "gpu")]
        peers: Option<PathBuf>,
        /// A Python that has NumPy, or for a GPU CuPy
        #[arg(long)]
        python: Option<PathBuf>,
        /// The size of the input, in place of each example's own
        #[arg(long, requires = "names", value_parser = clap::value_parser!(u32).range(16..))]
        size: Option<u32>,
        /// The examples or groups to time; all by default
        #[arg(value_parser = names())]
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
        Command::Mandelbrot { file } => draw_mandelbrot(1024, &file),
        Command::Peers { folder, futhark } => peers::build(&folder, futhark.as_deref()),
        Command::Bench { gpu, peers, python, size, names } => {
            let device = gpu.then(Device::best).transpose()?;
            match &device {
                Some(device) => println!("{}", device.info()),
                None => println!("Threads: {}", rayon::current_num_threads()),
            }
            let mut peers = peers.map(|folder| peers::built(&folder)).unwrap_or_default();
            let library = if gpu { "CuPy" } else { "NumPy" };
            peers.extend(python.map(|python| Peer::Python { library, python }));
            let is_wanted = |name| names.is_empty() || names.iter().any(|it| it == name);
            for (group, mut subjects) in groups() {
                subjects.retain(|subject| is_wanted(group) || is_wanted(subject.name));
                if !subjects.is_empty() {
                    measure::report(&subjects, size, device.as_ref(), &peers)?;
                }
            }
            Ok(())
        }
    }
}

/// Writes the counts of steps in shades of grey, with the set itself black.
fn draw_mandelbrot(side: u32, path: &Path) -> Outcome {
    let steps = Program::new(classics::mandelbrot)?.cpu()?.run(i64::from(side))?;
    let mut encoder = png::Encoder::new(BufWriter::new(File::create(path)?), side, side);
    encoder.set_color(png::ColorType::Grayscale);
    let shade = |steps: &i32| ((steps % rust::data::MANDELBROT_DEPTH) as f32 / 64.0).sqrt() * 255.0;
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&steps.iter().map(|steps| shade(steps) as u8).collect::<Vec<_>>())?;
    Ok(writer.finish()?)
}

#[test]
fn each_example_agrees_with_plain_rust() -> Outcome {
    for subject in subjects() {
        let size = subject.size(subject::Scale::Test);
        let found = (subject.run)(size, None, 1)?.numbers;
        let (_, expected) = rust::run(subject.name, size, 1);
        let total: f64 = expected.iter().map(|x| x.abs()).sum();
        let error: f64 = found.iter().zip(&expected).map(|(a, b)| (a - b).abs()).sum();
        assert_eq!(found.len(), expected.len(), "{}", subject.name);
        assert!(error <= 1e-5 * total, "{} differs by {error} in {total}", subject.name);
    }
    Ok(())
}

#[test]
fn the_picture_is_black_inside_the_set_only() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    draw_mandelbrot(10, file.path())?;
    let mut pixels = [0; 100];
    png::Decoder::new(std::io::BufReader::new(file)).read_info()?.next_frame(&mut pixels)?;
    assert_eq!((pixels[58], pixels[0] > 0), (0, true));
    Ok(())
}
