//! What fuel costs, over the benchmark programs. `docs/embedding.md` has the figures.
//!
//! Each program is compiled with and without fuel, and the two take turns. A time is this thread's CPU
//! time for the best run. Arguments choose the programs whose names contain them.

use std::error::Error;
use std::path::Path;
use std::{fs, io};

use cpu_time::ThreadTime;
use ilx_jit::{Instance, Options, Program};
use ilx_ocaml::Streams;

const SUITES: [&str; 3] = ["programs", "fresh", "everyday"];
const ROUNDS: usize = 3;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    let filters: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    for suite in SUITES {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../bench").join(suite);
        let mut ratios = Vec::new();
        for line in fs::read_to_string(folder.join("cases.tsv"))?.lines().skip(1) {
            let [name, _, _, size, _] = line.split('\t').collect::<Vec<_>>()[..] else {
                return Err(format!("expected five columns: {line}").into());
            };
            let label = format!("{suite}/{name}");
            if filters.is_empty() || filters.iter().any(|filter| label.contains(filter)) {
                let [without, with] = times(&folder.join(name).with_extension("ml"), size)?;
                println!("{label:<32}{without:>7.3} s{with:>7.3} s{:>7.2}", with / without);
                ratios.push(with / without);
            }
        }
        if !ratios.is_empty() {
            let mean = ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64;
            println!("{:<50}{:>7.2}", format!("{suite}: geometric mean"), mean.exp());
        }
    }
    Ok(())
}

/// Without fuel, and with it.
fn times(path: &Path, size: &str) -> Outcome<[f64; 2]> {
    let module = ilx_ocaml::compile(&path.to_string_lossy(), &fs::read_to_string(path)?)?;
    let compile =
        |fuel| Program::compile(&module, &Options::default().entry_points(["main"]).fuel(fuel));
    let programs = [compile(false)?, compile(true)?];
    let mut best = [f64::INFINITY; 2];
    for _ in 0..ROUNDS {
        for (program, best) in programs.iter().zip(&mut best) {
            let streams = Streams::new(io::empty(), io::sink(), io::sink());
            let mut instance =
                Instance::new(program, ilx_ocaml::imports(["program", size], &streams))?;
            let start = ThreadTime::now();
            instance.run_main()?;
            *best = best.min(start.elapsed().as_secs_f64());
        }
    }
    Ok(best)
}
