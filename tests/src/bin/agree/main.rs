//! Checks that every engine gives the right result on generated programs.

mod judge;
mod ocaml;
mod worker;

use std::num::NonZero;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Instant;
use std::{fs, thread};

use clap::{Args, Parser};
use ilx_tests::Engine;

use crate::judge::{Judge, Language, Verdict};

/// Checks that every engine gives the right result on generated programs.
///
/// Engines run in child processes, so a crash or a hang is reported like any other wrong result.
#[derive(Parser)]
#[command(after_help = "Example:\n  cargo run --release --bin agree -- modules 0 20000")]
enum Command {
    /// Compare with the interpreter, on generated modules
    Modules(Seeds),
    /// Compare with `ocamlopt`, on generated OCaml programs
    Ocaml(Seeds),
    /// Check saved `.ilx` and `.ml` files again
    Files {
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        settings: Settings,
    },
    #[command(hide = true)]
    Worker { timeout: f64 },
}

#[derive(Args)]
struct Seeds {
    /// The first seed
    first: u64,
    /// How many seeds to run
    count: u64,
    /// How many to run at once [default: one for each processor]
    #[arg(long, short)]
    jobs: Option<NonZero<usize>>,
    /// Run each program on the optimiser's engines, and on only one of the others, in turn
    #[arg(long, conflicts_with = "engine")]
    quick: bool,
    /// Print each program and run none
    #[arg(long)]
    print: bool,
    /// List the seeds that fail, without shrinking or printing their programs
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Args)]
struct Settings {
    /// Only these engines
    #[arg(long, value_delimiter = ',')]
    engine: Vec<Engine>,
    /// The seconds of processor time after which an engine is taken to hang
    #[arg(long, default_value_t = 20.0)]
    timeout: f64,
}

fn main() -> ExitCode {
    let failures = match Command::parse() {
        Command::Modules(seeds) => seeds.run(Language::Ilx),
        Command::Ocaml(seeds) => seeds.run(Language::Ocaml),
        Command::Files { paths, settings } => check_files(&paths, &settings),
        Command::Worker { timeout } => return worker::serve(timeout),
    };
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn check_files(paths: &[PathBuf], settings: &Settings) -> usize {
    let mut judge = Judge::new(settings.timeout);
    let mut failures = 0;
    for path in paths {
        let is_ocaml = path.extension().is_some_and(|extension| extension == "ml");
        let language = if is_ocaml { Language::Ocaml } else { Language::Ilx };
        let verdict = match fs::read_to_string(path) {
            Ok(text) => judge.check(language, &text, &settings.engine),
            Err(error) => Verdict::Invalid(error.to_string()),
        };
        println!("{}: {verdict}", path.display());
        failures += usize::from(!matches!(verdict, Verdict::Agreed));
    }
    failures
}

impl Seeds {
    /// Gives the number that failed.
    fn run(&self, language: Language) -> usize {
        let range = self.first..self.first.saturating_add(self.count);
        if self.print {
            range.for_each(|seed| print!("{}", language.generate(seed).text()));
            return 0;
        }
        let start = Instant::now();
        let queue = Mutex::new(range);
        let jobs = self.jobs.or(thread::available_parallelism().ok()).map_or(1, NonZero::get);
        let tally = Mutex::new(Tally::default());
        thread::scope(|scope| {
            for _ in 0..jobs {
                scope.spawn(|| self.job(language, &queue, &tally));
            }
        });
        let Tally { agreed, failed, set_aside } = tally.into_inner().expect("no panic holds it");
        eprintln!(
            "{agreed} agreed, {failed} failed, {set_aside} set aside, in {:.1?}",
            start.elapsed()
        );
        failed
    }

    /// Takes seeds from `queue` until it is empty.
    fn job(&self, language: Language, queue: &Mutex<Range<u64>>, tally: &Mutex<Tally>) {
        let mut judge = Judge::new(self.settings.timeout);
        for seed in std::iter::from_fn(|| queue.lock().expect("no panic holds it").next()) {
            if seed % 1000 == 0 && seed != self.first {
                eprintln!("at seed {seed}");
            }
            let check = AssertUnwindSafe(|| self.check(&mut judge, language, seed));
            let (verdict, shrunk) = panic::catch_unwind(check).unwrap_or_else(|_| {
                (Verdict::Invalid("the generator or the reference panicked".into()), String::new())
            });
            let mut tally = tally.lock().expect("no panic holds it");
            match verdict {
                Verdict::Agreed => {
                    tally.agreed += 1;
                    continue;
                }
                Verdict::SetAside(_) => tally.set_aside += 1,
                Verdict::Differs(..) | Verdict::Invalid(_) => tally.failed += 1,
            }
            print!("{}{shrunk}", language.comment(&format!("seed {seed}, {verdict}")));
        }
    }

    /// The verdict on `seed` and, if an engine is wrong, a small program that shows it.
    fn check(&self, judge: &mut Judge, language: Language, seed: u64) -> (Verdict, String) {
        let sample = language.generate(seed);
        let engines =
            if self.quick { language.few_engines(seed) } else { self.settings.engine.clone() };
        let verdict = judge.check(language, &sample.text(), &engines);
        let mut shrunk = String::new();
        if let Verdict::Differs(engine, _) = verdict
            && !self.list
        {
            let mut check = |text: &str| judge.check(language, text, &[engine]);
            let text = sample.shrink(|text| matches!(check(text), Verdict::Differs(..))).text();
            shrunk = language.comment(&format!("shrunk, {}", check(&text))) + &text;
        }
        (verdict, shrunk)
    }
}

#[derive(Default)]
struct Tally {
    agreed: usize,
    failed: usize,
    set_aside: usize,
}
