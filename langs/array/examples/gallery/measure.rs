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
    python: Option<f64>,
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
            let program = timed(&mut compile, || Program::new(E::define)?.opencl(device))?;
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
    let agree = |who: &str, error: f64| match error <= 1e-3 * total
        && result.len() == expected.len()
    {
        true => Ok(()),
        false => Err(format!("{}: {who} differs from plain Rust by {error} in {total}", E::NAME)),
    };
    agree("ILX", error)?;
    let peer = in_python(setting, E::NAME, size)?;
    peer.iter().try_for_each(|[_, peer_total]| agree("Python", (peer_total - total).abs()))?;
    Ok(Times { size, compile, ilx, rust, python: peer.map(|[time, _]| time) })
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

/// Prints a Markdown table. `map` only shows the speed of memory, and is left out of the means.
pub fn report(setting: &Setting, subjects: impl Iterator<Item = Subject>) -> Outcome {
    let library = if setting.device.is_some() { "CuPy" } else { "NumPy" };
    println!(
        "| example | size | compile, ms | ILX, ms | Rust, ms | {library}, ms | ILX / Rust | ILX / {library} |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    let mut all = Vec::new();
    for subject in subjects {
        let Times { size, compile, ilx, rust, python } = (subject.measure)(setting)?;
        let [compile, ilx, rust, python] =
            [compile, ilx, rust, python.unwrap_or(f64::NAN)].map(|s| s * 1e3);
        let (name, ratios) = (subject.name, [ilx / rust, ilx / python]);
        print!("| {name} | {size} | {compile:.1} | {ilx:.3} | {rust:.3} | {python:.3} ");
        println!("| {:.3} | {:.3} |", ratios[0], ratios[1]);
        all.push((name, size, ilx, ratios));
    }
    let counted: Vec<_> = all.iter().filter(|(name, ..)| *name != "map").map(|row| row.3).collect();
    let mean = |peer: usize| {
        (counted.iter().map(|r| r[peer].ln()).sum::<f64>() / counted.len() as f64).exp()
    };
    println!("| geometric mean | | | | | | {:.3} | {:.3} |", mean(0), mean(1));

    // Both of these move eight bytes for each element.
    let streams =
        all.iter().filter(|(name, ..)| setting.device.is_some() && ["map", "dot"].contains(name));
    for &(name, size, ilx, _) in streams {
        let Some([plain, _]) = in_python(setting, "stream", size)? else { break };
        let [ilx, plain] = [ilx / 1e3, plain].map(|seconds| 8.0 * size as f64 / seconds / 1e12);
        println!(
            "{name}: {ilx:.2} TB/s, {:.0}% of a plain kernel's {plain:.2}",
            100.0 * ilx / plain
        );
    }
    Ok(())
}
