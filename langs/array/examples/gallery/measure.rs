//! Times the examples side by side with their peers, and checks that all agree.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use ilx_array::ndarray::{Dim, Dimension};
use ilx_array::{Device, Element, Program};

use crate::example::{Example, Outcome};

/// Each time is the best of this many runs.
const ROUNDS: usize = 15;

pub struct Setting {
    /// Which of an example's sizes to use.
    pub size: usize,
    pub device: Option<Device>,
    pub python: Option<PathBuf>,
}

pub struct Subject {
    pub name: &'static str,
    pub explain: fn() -> Outcome<String>,
    measure: fn(&Setting) -> Outcome<Times>,
}

/// In seconds.
struct Times {
    size: usize,
    compile: f64,
    ilx: f64,
    rust: f64,
    /// NaN without a Python.
    python: f64,
}

/// The scalars of an element.
pub trait Numbers: Element {
    fn numbers(self) -> impl Iterator<Item = f64>;
}

macro_rules! numbers {
    ($($ty:ty: $x:ident => $list:expr;)*) => {$(
        impl Numbers for $ty {
            fn numbers(self) -> impl Iterator<Item = f64> {
                let $x = self;
                $list.into_iter().map(f64::from)
            }
        }
    )*};
}

numbers! {
    f32: x => [x];
    i32: x => [x];
    u32: x => [x];
    (f32, f32): x => [x.0, x.1];
    (f32, f32, f32): x => [x.0, x.1, x.2];
}

pub fn subject<E: Example<T, N>, T: Numbers, const N: usize>() -> Subject
where
    Dim<[usize; N]>: Dimension,
{
    let explain = || Ok(Program::new(E::define)?.explain());
    Subject { name: E::NAME, explain, measure: measure::<E, T, N> }
}

/// Runs `work`, and lowers `best` to the time that it took.
fn timed<R>(best: &mut f64, work: impl FnOnce() -> R) -> R {
    let start = Instant::now();
    let result = work();
    *best = best.min(start.elapsed().as_secs_f64());
    result
}

fn measure<E: Example<T, N>, T: Numbers, const N: usize>(setting: &Setting) -> Outcome<Times>
where
    Dim<[usize; N]>: Dimension,
{
    let (size, rounds) = (E::SIZES[setting.size], if setting.size == 0 { 1 } else { ROUNDS });
    let [mut compile, mut ilx, mut rust] = [f64::INFINITY; 3];
    let example = E::new(size);
    let result = match &setting.device {
        None => {
            let mut compiled = || timed(&mut compile, || Program::new(E::define)?.cpu());
            let program = (1..rounds).try_fold(compiled()?, |_, _| compiled())?;
            for _ in 0..rounds {
                timed(&mut ilx, || program.run(example.inputs()))?;
                timed(&mut rust, || example.in_rust());
            }
            program.run(example.inputs())?
        }
        Some(device) => {
            let inputs =
                Program::new(|inputs: E::In| inputs)?.opencl(device)?.run(example.inputs())?;
            let program = Program::new(E::define)?.opencl(device)?;
            for _ in 0..rounds {
                timed(&mut ilx, || program.run(E::lend(&inputs)))?;
            }
            program.run(E::lend(&inputs))?.to_host()?
        }
    };

    let expected = timed(&mut rust, || example.in_rust());
    let numbers = || expected.iter().flat_map(|x| x.numbers());
    let total: f64 = numbers().map(f64::abs).sum();
    let found = result.iter().flat_map(|x| x.numbers());
    let error: f64 = found.zip(numbers()).map(|(a, b)| (a - b).abs()).sum();
    if result.len() != expected.len() || error > 1e-4 * total || error.is_nan() {
        Err(format!("{}: ILX differs from plain Rust by {error} in {total}", E::NAME))?;
    }
    let peer = in_python(setting, E::NAME, size)?;
    if let Some([_, sum]) = peer.filter(|[_, sum]| (sum - total).abs() > 1e-3 * total) {
        Err(format!("{}: Python's result adds up to {sum}, and Rust's to {total}", E::NAME))?;
    }
    Ok(Times { size, compile, ilx, rust, python: peer.map_or(f64::NAN, |[time, _]| time) })
}

/// The time of the peer in `peers.py`, and the sum of the magnitudes in its result.
fn in_python(setting: &Setting, name: &str, size: usize) -> Outcome<Option<[f64; 2]>> {
    let Some(python) = &setting.python else { return Ok(None) };
    let library = if setting.device.is_some() { "cupy" } else { "numpy" };
    let arguments = ["-c", include_str!("peers.py"), library, name, &size.to_string()];
    let output = Command::new(python).args(arguments).stderr(Stdio::inherit()).output()?;
    let output = String::from_utf8(output.stdout)?;
    let (time, total) = output.trim().split_once(' ').ok_or("the Python peer failed")?;
    Ok(Some([time.parse()?, total.parse()?]))
}

/// Prints a Markdown table, with times in milliseconds.
pub fn report(setting: &Setting, subjects: impl Iterator<Item = Subject>) -> Outcome {
    let measure = |subject: Subject| Ok((subject.name, (subject.measure)(setting)?));
    let rows = subjects.map(measure).collect::<Outcome<Vec<_>>>()?;
    match &setting.device {
        None => report_cpu(&rows),
        Some(device) => {
            println!("{}\n", device.info());
            report_gpu(&rows);
            report_bandwidth(setting, &rows)?;
        }
    }
    Ok(())
}

fn report_cpu(rows: &[(&str, Times)]) {
    let vectors = if cfg!(target_feature = "avx2") { "with" } else { "without" };
    println!("Threads: {}. Rust is built {vectors} AVX2\n", rayon::current_num_threads());
    println!("| example | size | compile | ILX | Rust | NumPy | ILX / Rust | ILX / NumPy |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    for &(name, Times { size, compile, ilx, rust, python }) in rows {
        let [compile, ilx, rust, numpy] = [compile, ilx, rust, python].map(|time| time * 1e3);
        print!("| {name} | {size} | {compile:.1} | {ilx:.1} | {rust:.1} | {numpy:.1} ");
        println!("| {:.2} | {:.2} |", ilx / rust, ilx / numpy);
    }
    let (to_rust, to_numpy) = (mean_ratio(rows, |it| it.rust), mean_ratio(rows, |it| it.python));
    println!("| geometric mean | | | | | | {to_rust:.2} | {to_numpy:.2} |");
}

fn report_gpu(rows: &[(&str, Times)]) {
    println!("| example | size | ILX | CuPy | ILX / CuPy |\n|---|--:|--:|--:|--:|");
    for &(name, Times { size, ilx, python, .. }) in rows {
        let [ilx, cupy] = [ilx, python].map(|time| time * 1e3);
        println!("| {name} | {size} | {ilx:.3} | {cupy:.3} | {:.3} |", ilx / cupy);
    }
    println!("| geometric mean | | | | {:.3} |\n", mean_ratio(rows, |it| it.python));
}

/// `map` and `dot` each move eight bytes for an element, as a copy does.
fn report_bandwidth(setting: &Setting, rows: &[(&str, Times)]) -> Outcome {
    for (name, times) in rows.iter().filter(|(name, _)| ["map", "dot"].contains(name)) {
        let Some([plain, _]) = in_python(setting, "stream", times.size)? else { break };
        let [ilx, plain] = [times.ilx, plain].map(|time| 8.0 * times.size as f64 / time / 1e12);
        let share = 100.0 * ilx / plain;
        println!("{name}: {ilx:.2} TB/s, {share:.0}% of a plain kernel's {plain:.2}");
    }
    Ok(())
}

/// The geometric mean of ILX's time over a peer's. `map` only shows the speed of memory, and is
/// left out.
fn mean_ratio(rows: &[(&str, Times)], peer: fn(&Times) -> f64) -> f64 {
    let counted = rows.iter().filter(|(name, _)| *name != "map");
    let logarithms: Vec<_> = counted.map(|(_, times)| (times.ilx / peer(times)).ln()).collect();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}
