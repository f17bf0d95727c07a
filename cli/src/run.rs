//! `ilx run`.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use cpu_time::ProcessTime;
use ilx::host::{Imports, RunError};
use ilx::interpret::Interpreter;
use ilx_cli::failure::Failure;
use ilx_cli::host::{Host, Language, with_thrown};
use ilx_jit::{Instance, Program};

use crate::args::Run;
use crate::cache;
use crate::source::Source;
use crate::stats::{Stats, peak_memory};

/// How a program that was started has ended.
type Outcome = Result<(), RunError>;

pub fn run(args: Run) -> Result<ExitCode, Failure> {
    let source = Source::read(Path::new(&args.file_and_args[0]), &args.reading)?;
    let is_option = |arg: &OsString| arg.as_encoded_bytes().starts_with(b"-");
    if source.language() == Language::Ilx && args.file_and_args[1..].iter().any(is_option) {
        // An ILX program cannot read its arguments, so this one was meant for the command.
        return Err(Failure::Usage("options come before FILE"));
    }
    let mut stats = Stats::default();
    let (imports, host) = Host::new(source.language(), args.file_and_args.clone());
    let engine = if args.interpret { interpret } else { run_compiled };
    let code = host.finish(engine(&source, imports, &args, &mut stats)?);
    if args.stats {
        if let Some(kilobytes) = peak_memory() {
            stats.line("peak memory", format!("{kilobytes} KiB"));
        }
        stats.print()?;
    }
    code
}

fn interpret(
    source: &Source,
    imports: Imports,
    args: &Run,
    stats: &mut Stats,
) -> Result<Outcome, Failure> {
    let mut module = stats.timed("front end", || source.program(&imports))?;
    if let Some(mode) = args.compile.mode {
        module = stats.timed("erase", || ilx_erase::erase_with(&module, mode.into()));
    }
    let interpreter = Interpreter::with_limits(&module, imports, args.limits.for_interpreter());
    let mut interpreter = interpreter.map_err(ilx_jit::Error::from)?;
    let outcome = stats.timed("run", || interpreter.call("main", &[]).map(drop));
    Ok(outcome.map_err(|error| with_thrown(error, |handle| interpreter.describe(handle))))
}

fn run_compiled(
    source: &Source,
    imports: Imports,
    args: &Run,
    stats: &mut Stats,
) -> Result<Outcome, Failure> {
    let program = load_or_compile(source, &imports, args, stats)?;
    let mut instance = Instance::new(&program, imports)?;
    stats.time("compile cpu", ProcessTime::now().as_duration());
    if args.stats {
        // These come at once, so that they are seen even if a wrong change crashes the program.
        stats.print()?;
    }

    let outcome = stats.timed("run", || instance.run_main());
    let running = instance.stats();
    stats.time("lazy compilation", running.lazy_compile_time);
    stats.time("collecting", running.collection_time);
    stats.time("longest pause", running.longest_pause);
    stats.line("allocated", format!("{} bytes", running.bytes_allocated));
    let (minor, major) = (running.minor_collections, running.major_collections);
    stats.line("collections", format!("{minor} minor, {major} major"));
    Ok(outcome.map_err(|error| with_thrown(error, |handle| instance.describe(handle))))
}

fn load_or_compile(
    source: &Source,
    imports: &Imports,
    args: &Run,
    stats: &mut Stats,
) -> Result<Program, Failure> {
    let options = args.limits.for_compiler(args.compile.options());
    let options = if args.open_world { options } else { options.entry_points(["main"]) };
    let options = options.perf_map(args.perf_map);
    let start = Instant::now();
    // Whoever bisects the optimiser wants its report.
    let uses_cache = !args.no_cache && args.compile.max_changes.is_none();
    let entry = uses_cache.then(|| cache::Entry::new(source, &options, args.compile.debug_info));
    let entry = entry.and_then(Result::ok);
    if let Some(Ok(program)) = entry.as_ref().map(|entry| entry.load(source)) {
        stats.time("load from cache", start.elapsed());
        return Ok(program);
    }

    let mut entry = entry.filter(cache::Entry::is_writable);
    let module = stats.timed("front end", || source.program(imports))?;
    let program = match Program::compile(&module, &options.clone().prepare_image(entry.is_some())) {
        // An image holds its module as text, which may be past a limit that the source is within.
        Err(ilx_jit::Error::Image(_)) if entry.take().is_some() => {
            Program::compile(&module, &options)?
        }
        compiled => compiled?,
    };
    let compiling = program.stats();
    stats.time("erase", compiling.erase_time);
    stats.time("lower", compiling.lower_time);
    if args.stats {
        stats.passes(&program.passes());
    }
    stats.time("code generation", compiling.codegen_time);
    if let Some(entry) = entry {
        _ = stats.timed("save to cache", || entry.store(source, &program));
    }
    Ok(program)
}
