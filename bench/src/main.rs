//! Times ILX beside ocamlopt, MLton and F#. `docs/benchmarks.md` gives the method.

mod chart;
mod process;
mod results;
mod scale;
mod suite;
mod table;
mod toolchain;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};

use results::{Results, Row, Sample};
use suite::{Case, Suite};
use toolchain::Toolchain;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Times ILX beside ocamlopt, MLton and F#, checks every output, and writes tables and charts.
#[derive(Parser)]
#[command(after_help = "Examples:
  cargo bench -p ilx-bench
  cargo bench -p ilx-bench -- --without fsharp --runs 1 monad parser
  cargo bench -p ilx-bench -- --ocaml ~/ocaml --ocaml ~/ocaml-flambda --update-docs")]
struct Options {
    /// Run only the programs whose names contain one of these
    filters: Vec<String>,
    /// untuned, everyday, programs, fresh, effects, fibers, micro, scale, or a folder with a
    /// cases.tsv [default: those eight]
    #[arg(long, value_delimiter = ',', value_parser = Suite::find)]
    suite: Vec<Suite>,
    /// How many times to run each program; the best time counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=1000))]
    runs: u64,
    /// Use the small sizes, which check the programs but time nothing useful
    #[arg(long)]
    small: bool,
    /// The `ilx` command to measure [default: a release build of this workspace]
    #[arg(long, value_name = "FILE")]
    ilx: Option<PathBuf>,
    /// An OCaml installation; repeat for several [default: the one on PATH]
    #[arg(long, value_name = "PREFIX")]
    ocaml: Vec<PathBuf>,
    /// An MLton installation [default: the one on PATH]
    #[arg(long, value_name = "PREFIX")]
    mlton: Option<PathBuf>,
    /// A .NET 10 SDK installation [default: the one on PATH]
    #[arg(long, value_name = "PREFIX")]
    dotnet: Option<PathBuf>,
    /// Add `ilx run --open-world` as a peer
    #[arg(long)]
    open_world: bool,
    /// Peers to leave out
    #[arg(long, value_delimiter = ',')]
    without: Vec<Peer>,
    /// Where to write the tables and charts [default: target/bench]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Also put the results of each suite that ran in docs/, and the chart if all eight did
    #[arg(long, conflicts_with_all = ["filters", "small"])]
    update_docs: bool,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Peer {
    Ocaml,
    Mlton,
    Fsharp,
}

fn main() -> ExitCode {
    run(&Options::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is in the workspace")
}

fn run(options: &Options) -> Result<ExitCode> {
    let scratch = tempfile::tempdir()?;
    let own = suite::OWN.iter().map(|name| Suite::find(name));
    let suites = if options.suite.is_empty() {
        own.collect::<std::result::Result<_, _>>()?
    } else {
        options.suite.clone()
    };
    let mut selected = Vec::new();
    for suite in suites {
        let mut cases = suite.cases(options.small, scratch.path())?;
        let wanted = |case: &Case| options.filters.iter().any(|part| case.name.contains(part));
        cases.retain(|case| options.filters.is_empty() || wanted(case));
        if !cases.is_empty() {
            selected.push((suite, cases));
        }
    }
    if selected.is_empty() {
        return Err("no program matches the filters".into());
    }

    let toolchains = toolchains(options)?;
    let out = options.out.clone().unwrap_or_else(|| workspace().join("target/bench"));
    fs::create_dir_all(&out)?;
    let mut all = Vec::new();
    for (suite, cases) in selected {
        let results = measure(suite, &cases, &toolchains, options.runs, scratch.path());
        let (name, tables) = (&results.suite.name, table::markdown(&results, false));
        println!("## {name}\n\n{tables}");
        fs::write(out.join(format!("{name}.md")), &tables)?;
        if options.update_docs && !results.failed {
            update_docs(&results)?;
        }
        all.push(results);
    }
    let failed = all.iter().any(|results| results.failed);
    chart::draw(&all, &out.join("chart.svg"))?;
    let has_run = |name: &&str| all.iter().any(|results| results.suite.name == *name);
    if options.update_docs && !failed && suite::OWN.iter().all(has_run) {
        chart::draw(&all, &workspace().join("docs/benchmarks.svg"))?;
    }
    eprintln!("the tables and the chart are in {}", out.display());
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// ILX, and then the peers. A peer named on the command line must exist.
fn toolchains(options: &Options) -> Result<Vec<Toolchain>> {
    let mut found = Vec::new();
    if !options.without.contains(&Peer::Ocaml) {
        for prefix in or_on_path(&options.ocaml, "ocamlopt", "--ocaml") {
            found.push(Toolchain::ocaml(&prefix)?);
        }
    }
    if !options.without.contains(&Peer::Mlton) {
        for prefix in or_on_path(options.mlton.as_slice(), "mlton", "--mlton") {
            found.push(Toolchain::mlton(&prefix)?);
        }
    }
    if !options.without.contains(&Peer::Fsharp) {
        for prefix in or_on_path(options.dotnet.as_slice(), "dotnet", "--dotnet") {
            found.push(Toolchain::fsharp(&prefix)?);
        }
    }
    let ilx = Toolchain::ilx(options.ilx.as_deref())?;
    found.extend(ilx.in_open_world().filter(|_| options.open_world));
    found.insert(0, ilx);
    Ok(found)
}

/// The `given` prefixes, or else that of `program` on PATH.
fn or_on_path(given: &[PathBuf], program: &str, flag: &str) -> Vec<PathBuf> {
    if !given.is_empty() {
        return given.to_vec();
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let file = std::env::split_paths(&path).find_map(|bin| bin.join(program).canonicalize().ok());
    let folder = file.as_deref().and_then(Path::parent);
    let prefix = folder.map(|f| if f.ends_with("bin") { f.join("..") } else { f.to_owned() });
    if prefix.is_none() {
        eprintln!("not found: {program}; put it on PATH or pass {flag}");
    }
    Vec::from_iter(prefix)
}

/// Runs each case on each toolchain in turn, `runs` times over. A failure leaves its cell empty.
fn measure(
    suite: Suite,
    cases: &[Case],
    toolchains: &[Toolchain],
    runs: u64,
    scratch: &Path,
) -> Results {
    let toolchains: Vec<_> = toolchains
        .iter()
        .filter(|tool| cases.iter().any(|case| tool.source(case).is_some()))
        .collect();
    let progress = ProgressBar::new((cases.len() * toolchains.len()) as u64 * runs).with_style(
        ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}").expect("the template is valid"),
    );
    let labels = toolchains.iter().map(|tool| tool.label.clone()).collect();
    let mut results = Results { suite, labels, runs, rows: Vec::new(), failed: false };
    for case in cases {
        let mut best: Vec<Result<Option<Sample>>> = toolchains.iter().map(|_| Ok(None)).collect();
        for _ in 0..runs {
            for (column, (tool, best)) in toolchains.iter().zip(&mut best).enumerate() {
                progress.set_message(format!("{} on {}", case.name, tool.label));
                if let (Ok(earlier), Some(source)) = (&best, tool.source(case)) {
                    let folder =
                        scratch.join(format!("{}-{}-{column}", results.suite.name, case.name));
                    *best = tool.sample(case, &source, &folder, *earlier).map(Some);
                }
                progress.inc(1);
            }
        }
        let samples = toolchains.iter().zip(best).map(|(tool, best)| {
            best.unwrap_or_else(|error| {
                progress.suspend(|| eprintln!("failed: {} on {}: {error}", case.name, tool.label));
                results.failed = true;
                None
            })
        });
        let samples = samples.collect();
        results.rows.push(Row { name: case.name.clone(), samples });
    }
    progress.finish_and_clear();
    results
}

/// Replaces what lies between the suite's two markers in the manual.
fn update_docs(results: &Results) -> Result<()> {
    let page = workspace().join("docs/benchmarks.md");
    let text = fs::read_to_string(&page)?;
    let marker = format!("<!-- {} -->\n", results.suite.name);
    let [before, _, after] = text.split(&marker).collect::<Vec<_>>()[..] else {
        return Err(format!("{} should hold {} twice", page.display(), marker.trim()).into());
    };
    Ok(fs::write(&page, [before, &table::markdown(results, true), after].join(&marker))?)
}
