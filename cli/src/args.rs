//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use ilx_cli::host::Language;
use ilx_lower::Pass;

const EXAMPLES: &str = "\
Examples:
  ilx run program.ilx              Compile to native code and run
  ilx run program.ml 1000          Run OCaml, with an argument
  ilx run --interpret program.ilx  Run in the reference interpreter
  ilx build program.ml -o program  Write an executable
  ilx erase program.ilx            Show the classes that its closures become
  ilx emit asm program.ml          Show its machine code
  ilx erase a.ilx | ilx run -      Read ILX from standard input

Exit status: 0 on success, 1 if the input is refused, 2 for a bad command line, 3 after a trap.
An OCaml program chooses its own.";

const RUN_EXAMPLES: &str = "\
Examples:
  ilx run program.ilx
  ilx run --stats program.ml 1000 --flag-for-the-program
  ilx run --heap-limit 64M --stack-limit 1M program.ml
  ilx run -I vendor --library graph=graph/src bin/main.ml
  ilx run --language ocaml - < script";

const BUILD_EXAMPLES: &str = "\
Examples:
  ilx build program.ml -o program
  ilx build -g --cpu native program.ilx -o program";

const ERASE_EXAMPLES: &str = "\
Examples:
  ilx erase program.ilx
  ilx erase --mode pointers program.ilx
  ilx erase --use library.ilx main.ilx
  ilx erase --prelude";

const LINK_EXAMPLES: &str = "\
Examples:
  ilx link library.ilx main.ilx > program.ilx
  ilx link library.ilx main.ilx | ilx run -";

const EMIT_EXAMPLES: &str = "\
Examples:
  ilx emit ilx program.ml
  ilx emit ssa -O0 program.ilx
  ilx emit ssa --after inline program.ml
  ilx emit opencl kernels.ilx --kernel saxpy";

/// Runs, checks and translates ILX, a typed IL with first-class closures, and OCaml.
#[derive(Parser)]
#[command(name = "ilx", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compile and run a program
    #[command(after_help = RUN_EXAMPLES)]
    Run(Run),
    /// Compile a program to an executable that needs no ILX
    #[command(after_help = BUILD_EXAMPLES)]
    Build(Build),
    /// Parse and verify a program
    #[command(after_help = "Example:\n  ilx check program.ilx")]
    Check(Check),
    /// Join modules into one, and print it
    #[command(after_help = LINK_EXAMPLES)]
    Link(Link),
    /// Print a module with its closures erased
    #[command(after_help = ERASE_EXAMPLES)]
    Erase(Erase),
    /// Print a program as it is at one stage of compilation
    #[command(after_help = EMIT_EXAMPLES)]
    Emit(Emit),
    /// List the optimiser's passes, in order
    Passes,
    /// List the OpenCL devices, best first
    Devices,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub earlier: Earlier,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Args)]
pub struct Link {
    #[command(flatten)]
    pub reading: Reading,
    /// The modules, each after those that it uses
    #[arg(required = true)]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Earlier {
    /// A module that FILE uses. Give each after those that it uses in turn
    #[arg(long = "use", value_name = "MODULE")]
    pub modules: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Erase {
    /// What closures become
    #[arg(long, value_enum, default_value_t)]
    pub mode: Mode,
    /// First print the prelude, which declares the names that begin with `ilx.`
    #[arg(long)]
    pub prelude: bool,
    /// Keep a class for each closure that another module could name, whatever the mode
    #[arg(long)]
    pub separately: bool,
    #[command(flatten)]
    pub earlier: Earlier,
    #[command(flatten)]
    pub reading: Reading,
    /// An .ilx or .ml file, or - for standard input
    #[arg(required_unless_present = "prelude")]
    pub file: Option<PathBuf>,
}

#[derive(Args)]
pub struct Input {
    #[command(flatten)]
    pub reading: Reading,
    /// An .ilx or .ml file, or - for standard input
    pub file: PathBuf,
}

// How FILE is read, and where the files that it names are.
#[derive(Args)]
pub struct Reading {
    /// The language of FILE [default: ocaml if its name ends in .ml, and otherwise ilx]
    #[arg(long, value_enum)]
    pub language: Option<Language>,
    /// Also look for OCaml modules in DIR, after the folder of FILE
    #[arg(short = 'I', value_name = "DIR")]
    pub includes: Vec<PathBuf>,
    /// Wrap the OCaml modules in DIR as the library NAME, as dune does; repeat it for more folders
    #[arg(long = "library", value_name = "NAME=DIR", value_parser = parse_library)]
    pub libraries: Vec<(String, PathBuf)>,
    /// Look for no OCaml module in the folder of FILE
    #[arg(long)]
    pub alone: bool,
}

fn parse_library(text: &str) -> Result<(String, PathBuf), String> {
    let is_module = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match text.split_once('=') {
        Some((name, folder)) if is_module(name) => Ok((name.into(), folder.into())),
        _ => Err("expected a module's name and a folder, such as graph=src".into()),
    }
}

#[derive(Args)]
pub struct Limits {
    /// The most memory that the program's data may take, such as 512M [default: 4G]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub heap_limit: Option<usize>,
    /// The most memory that its calls may take, up to 2G [default: 512M]
    #[arg(long, value_name = "SIZE", value_parser = parse_stack_size)]
    pub stack_limit: Option<usize>,
}

impl Limits {
    pub fn for_interpreter(&self) -> ilx::interpret::Limits {
        let mut limits = ilx::interpret::Limits::default();
        if let Some(bytes) = self.heap_limit {
            limits = limits.heap_bytes(bytes);
        }
        if let Some(bytes) = self.stack_limit {
            limits = limits.stack_bytes(bytes);
        }
        limits
    }
}

/// A number of bytes, or of K, M, G or T, each of which is 1,024 of the one before.
fn parse_size(text: &str) -> Result<usize, String> {
    let config = parse_size::Config::new().with_binary();
    match config.parse_size(text).map(usize::try_from) {
        Ok(Ok(bytes @ 1..)) => Ok(bytes),
        _ => Err("expected a size above zero, such as 65536, 512K, 64M or 8G".into()),
    }
}

fn parse_stack_size(text: &str) -> Result<usize, String> {
    let bytes = parse_size(text)?;
    if bytes > 2 << 30 { Err("a stack may have at most 2G".into()) } else { Ok(bytes) }
}

#[derive(Args)]
pub struct Run {
    /// Use the interpreter, after erasure if --mode is given
    #[arg(long, conflicts_with_all = ["perf_map", "debug_info"])]
    pub interpret: bool,
    #[command(flatten)]
    pub compile: Compile,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub reading: Reading,
    /// Let a host call any function and set any static, as `Options` does by default
    #[arg(long, conflicts_with = "interpret")]
    pub open_world: bool,
    /// Compile afresh, and do not keep the result
    #[arg(long)]
    pub no_cache: bool,
    /// Print the times of phases and passes, bytes allocated and collections on standard error
    #[arg(long)]
    pub stats: bool,
    /// List the compiled functions in /tmp/perf-PID.map, for perf
    #[arg(long)]
    pub perf_map: bool,
    /// An .ilx or .ml file, or - for standard input; then the program's own arguments
    #[arg(value_names = ["FILE", "ARG"], required = true, num_args = 1.., trailing_var_arg = true)]
    pub file_and_args: Vec<OsString>,
}

#[derive(Args)]
pub struct Build {
    #[command(flatten)]
    pub input: Input,
    /// The executable to write
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// The processors that it must run on
    #[arg(long, value_enum, default_value_t)]
    pub cpu: Cpu,
    #[command(flatten)]
    pub compile: Compile,
    #[command(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Cpu {
    /// Any of level x86-64-v2, or any aarch64
    #[default]
    #[value(alias = "x86-64-v2")]
    Portable,
    /// Those that have all the features of this one
    Native,
}

#[derive(Args)]
pub struct Emit {
    /// The stage
    #[arg(value_enum)]
    pub stage: Stage,
    #[command(flatten)]
    pub compile: Compile,
    /// With `ssa`: print each function whenever this pass has changed it
    #[arg(long, value_name = "PASS", value_parser = pass_parser(|_| true), hide_possible_values = true)]
    pub after: Option<Pass>,
    /// The function to start from [default: main; without one, every fn, or for opencl the last]
    #[arg(long, visible_alias = "kernel", value_name = "NAME")]
    pub entry: Option<String>,
    /// With `clif` or `asm`: the processor and system, such as aarch64-unknown-linux-gnu [default: this one]
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Args)]
pub struct Compile {
    /// -O0 skips the optimiser
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 1, value_parser = clap::value_parser!(u8).range(0..=1))]
    pub level: u8,
    /// What closures become [default: classes]
    #[arg(long, value_enum)]
    pub mode: Option<Mode>,
    /// Describe the code to gdb
    #[arg(short = 'g')]
    pub debug_info: bool,
    /// Keep each test that the optimiser removes as an assertion, which names the pass if it fails
    #[arg(long)]
    pub recheck: bool,
    /// Leave out a pass of the optimiser; `ilx passes` lists them
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = pass_parser(Pass::is_optional), hide_possible_values = true)]
    pub skip: Vec<Pass>,
    /// Stop optimising after N changes, to bisect; --stats names the last
    #[arg(long, value_name = "N")]
    pub max_changes: Option<usize>,
}

/// Reads the name of a pass that is `allowed`.
fn pass_parser(allowed: fn(Pass) -> bool) -> impl TypedValueParser<Value = Pass> {
    let passes = Pass::ALL.iter().copied().filter(|&pass| allowed(pass));
    PossibleValuesParser::new(passes.map(|pass| PossibleValue::new(pass.name())))
        .map(|name| Pass::named(&name).expect("it is one of those listed"))
}

impl Compile {
    pub fn steers_optimiser(&self) -> bool {
        self.recheck || !self.skip.is_empty() || self.max_changes.is_some()
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Mode {
    /// A class each
    #[default]
    Classes,
    /// A code pointer in a shared class
    Pointers,
}

impl From<Mode> for ilx_erase::Mode {
    fn from(mode: Mode) -> ilx_erase::Mode {
        match mode {
            Mode::Classes => ilx_erase::Mode::Classes,
            Mode::Pointers => ilx_erase::Mode::Pointers,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Stage {
    /// The module, before erasure
    Ilx,
    /// The optimiser's output
    Ssa,
    /// Cranelift's input
    Clif,
    /// Machine code
    Asm,
    /// OpenCL C, for one kernel
    Opencl,
}
