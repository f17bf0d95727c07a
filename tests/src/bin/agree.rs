//! Checks that every engine agrees with the interpreter on a range of generated modules.

use std::process::ExitCode;

use clap::Parser;
use ilx_tests::Engine;
use ilx_tests::generate::generate;

/// Checks that every engine agrees with the interpreter on a range of generated modules.
///
/// A module on which one does not is shrunk and printed. It is run by calling `main`, then `main2`
/// and so on if it has them, then `main` again.
#[derive(Parser)]
#[command(after_help = "Example:\n  cargo run --release --bin agree -- 0 20000")]
struct Arguments {
    /// The first seed
    first: u64,
    /// How many seeds to run
    count: u64,
    /// Only this engine
    #[arg(long, value_parser = engine)]
    engine: Option<Engine>,
    /// Print each module and run none
    #[arg(long)]
    print: bool,
    /// List the seeds that fail, without shrinking or printing their modules
    #[arg(long)]
    list: bool,
}

fn engine(name: &str) -> Result<Engine, String> {
    let names: Vec<String> = Engine::ALL.iter().map(Engine::to_string).collect();
    let index = names.iter().position(|known| known == name);
    index.map(|index| Engine::ALL[index]).ok_or_else(|| format!("try {}", names.join(", ")))
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let engines = arguments.engine.map_or(Engine::ALL[1..].to_vec(), |engine| vec![engine]);
    let mut failures = 0;
    for seed in arguments.first..arguments.first + arguments.count {
        // Also what names the seed if compiled code kills the process.
        eprint!("seed {seed}\r");
        let sample = generate(seed);
        if arguments.print {
            print!("{}", sample.text());
            continue;
        }
        // A panic is reported as a difference, so the shrinker's many need not print.
        std::panic::set_hook(Box::new(|_| {}));
        if let Some((engine, difference)) = sample.disagreement(&engines) {
            failures += 1;
            println!("// seed {seed}, {engine}: {}", difference.lines().next().unwrap_or(""));
            if !arguments.list {
                let small = sample.shrink(|smaller| smaller.disagreement(&[engine]).is_some());
                let (_, difference) = small.disagreement(&[engine]).unwrap_or((engine, difference));
                println!("// shrunk: {}\n{}", difference.replace('\n', "\n// "), small.text());
            }
        }
        drop(std::panic::take_hook());
    }
    eprintln!("{failures} of {} modules failed", arguments.count);
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
