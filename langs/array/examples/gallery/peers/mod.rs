//! The programs that ILX is timed against, each in a process of its own.

#[cfg_attr(not(test), expect(dead_code, reason = "only the tests run the peers in this process"))]
pub mod rust;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Outcome;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/gallery/peers");

/// The file and the processor of each build of the Rust peers. The second has only the 128-bit
/// vectors that Cranelift does.
const RUST_BUILDS: [[&str; 2]; 2] = [["rust-native", "native"], ["rust-128", "x86-64-v2"]];

pub enum Peer {
    Rust { title: &'static str, program: PathBuf },
    Python { library: &'static str, python: PathBuf },
    Futhark(PathBuf),
}

/// A time in seconds, and the [checksum](rust::checksum) of the result.
pub type Sample = (f64, f64);

/// Builds the Rust peers into `folder`, and Futhark's if its compiler is given.
pub fn build(folder: &Path, futhark: Option<&Path>) -> Outcome {
    std::fs::create_dir_all(folder)?;
    for [file, cpu] in RUST_BUILDS {
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "-Copt-level=3", "-Ccodegen-units=1", "-Cstrip=symbols"]);
        rustc.arg(format!("-Ctarget-cpu={cpu}")).arg(format!("{SOURCES}/rust/main.rs"));
        output(rustc.arg("-o").arg(folder.join(file)), &[])?;
    }
    if let Some(futhark) = futhark {
        let mut futhark = Command::new(futhark);
        futhark.env("CFLAGS", "-O3 -std=c99 -march=native");
        futhark.arg("multicore").arg(format!("{SOURCES}/workloads.fut"));
        output(futhark.arg("-o").arg(folder.join("futhark")), &[])?;
    }
    Ok(())
}

/// The peers that [`build`] has left in `folder`.
pub fn built(folder: &Path) -> Vec<Peer> {
    let rust =
        |(title, [file, _]): (_, [&str; 2])| Peer::Rust { title, program: folder.join(file) };
    let futhark = Some(folder.join("futhark")).filter(|program| program.exists());
    let rusts = ["Rust", "Rust 128"].into_iter().zip(RUST_BUILDS).map(rust);
    rusts.chain(futhark.map(Peer::Futhark)).collect()
}

impl Peer {
    pub fn title(&self) -> &'static str {
        match self {
            Peer::Rust { title, .. } => title,
            Peer::Python { library, .. } => library,
            Peer::Futhark(_) => "Futhark",
        }
    }

    /// None if it lacks this example.
    pub fn run(&self, name: &str, size: usize) -> Outcome<Option<Sample>> {
        let mut command = match self {
            Peer::Futhark(program) => return futhark(program, &name.replace('-', "_"), size),
            Peer::Rust { program, .. } => Command::new(program),
            Peer::Python { python, .. } => Command::new(python),
        };
        if let Peer::Python { library, .. } = self {
            command.args(["-c", include_str!("whole_arrays.py"), &library.to_lowercase()]);
        }
        let printed = String::from_utf8(output(command.args([name, &size.to_string()]), &[])?)?;
        let Some((time, checksum)) = printed.trim().split_once(' ') else { return Ok(None) };
        Ok(Some((time.parse()?, checksum.parse()?)))
    }
}

/// One entry point makes the data, the next is timed, and a third takes the checksum.
fn futhark(program: &Path, name: &str, size: usize) -> Outcome<Option<Sample>> {
    if !include_str!("workloads.fut").contains(&format!("entry {name}_data ")) {
        return Ok(None);
    }
    let threads = rayon::current_num_threads().to_string();
    let call = |entry: &str, options: &[&str], input: &[u8]| {
        output(
            Command::new(program).args(["--num-threads", &threads, "-e", entry]).args(options),
            input,
        )
    };
    let data = call(&format!("{name}_data"), &["-b"], format!("{size}i64").as_bytes())?;
    let times = tempfile::NamedTempFile::new()?;
    let options = ["-b", "-r", &rust::ROUNDS.to_string(), "-t", &times.path().to_string_lossy()];
    let result = call(name, &options, &data)?;
    let checksum = String::from_utf8(call(&format!("{name}_checksum"), &[], &result)?)?;
    let times = std::fs::read_to_string(times.path())?;
    let best = times.lines().filter_map(|micros| micros.parse().ok()).fold(f64::INFINITY, f64::min);
    Ok(Some((best / 1e6, checksum.trim().trim_end_matches("f64").parse()?)))
}

/// What `command` prints, given `input`. ILX and NumPy ask for huge pages for large arrays, and the
/// variable gives the others the same.
fn output(command: &mut Command, input: &[u8]) -> Outcome<Vec<u8>> {
    command.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
    let program = command.get_program().to_string_lossy().into_owned();
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| format!("cannot run {program}: {error}"))?;
    child.stdin.take().expect("it is piped").write_all(input)?;
    let output = child.wait_with_output()?;
    if !output.status.success() {
        Err(format!("{program} failed: {}", output.status))?;
    }
    Ok(output.stdout)
}
