//! `ilx run`.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use ilx::host::{Handle, Imports, LinkError, RunError};
use ilx::interpret::{Interpreter, Limits};
use ilx::{FunctionKind, Type, Verified};
use ilx_jit::{Instance, Pass, PassReport, Program};
use ilx_ocaml::Streams;

use crate::Failure;
use crate::args::{Language, Run};
use crate::source::{START, Source};

pub fn run(args: Run) -> Result<ExitCode, Failure> {
    let mut stats = Stats::default();
    let source = Source::read(Path::new(&args.file_and_args[0]), &args.syntax)?;
    let is_option = |arg: &OsString| arg.as_encoded_bytes().starts_with(b"-");
    if source.language == Language::Ilx && args.file_and_args[1..].iter().any(is_option) {
        // An ILX program cannot read its arguments, so this one was meant for the command.
        return Err(Failure::Usage("options come before FILE"));
    }
    let module = stats.timed("front end", || source.module())?;
    check_main(&source, &module)?;

    let (imports, host) = Host::new(&source, &args);
    let unlinked = |error: LinkError| {
        source.show(&ilx::Error::new(error.source_name.clone(), error.span, error.message()))
    };
    imports.check(&module).map_err(unlinked)?;
    let outcome = if args.interpret {
        let module = match args.compile.mode {
            Some(mode) => stats.timed("erase", || ilx_erase::erase_with(&module, mode.into())),
            None => module,
        };
        let mut limits = Limits::default();
        if let Some(bytes) = args.limits.heap_limit {
            limits = limits.heap_bytes(bytes);
        }
        if let Some(bytes) = args.limits.stack_limit {
            limits = limits.stack_bytes(bytes);
        }
        let mut interpreter =
            Interpreter::with_limits(&module, imports, limits).map_err(unlinked)?;
        let outcome = stats.timed("run", || interpreter.call("main", &[]).map(drop));
        outcome.map_err(|error| with_thrown(error, |handle| interpreter.describe(handle)))
    } else {
        run_compiled(&module, imports, &args, &mut stats)?
    };

    let code = host.finish(outcome);
    if args.stats {
        if let Some(kilobytes) = peak_memory() {
            stats.line("peak memory", format!("{kilobytes} KiB"));
        }
        io::stderr().write_all(stats.0.as_bytes())?;
    }
    code
}

fn run_compiled(
    module: &Verified,
    imports: Imports,
    args: &Run,
    stats: &mut Stats,
) -> Result<Result<(), RunError>, Failure> {
    let mut options = args.compile.options().entry_points(["main"]).perf_map(args.perf_map);
    if let Some(bytes) = args.limits.heap_limit {
        options = options.heap_limit(bytes);
    }
    if let Some(bytes) = args.limits.stack_limit {
        options = options.stack_limit(bytes);
    }
    let program = Program::compile(module, &options)?;
    let mut instance = Instance::new(&program, imports)?;
    let compiling = program.stats();
    stats.time("erase", compiling.erase_time);
    stats.time("lower", compiling.lower_time);
    stats.time("code generation", compiling.codegen_time);
    stats.time("compile cpu", ProcessTime::now().as_duration());
    if args.stats {
        // These come at once, so that they are seen even if a wrong change crashes the program.
        stats.passes(&program.passes());
        io::stderr().write_all(std::mem::take(&mut stats.0).as_bytes())?;
    }

    let outcome = stats.timed("run", || instance.run_main());
    let running = instance.stats();
    stats.time("lazy compilation", running.lazy_compile_time);
    stats.time("collecting", running.collection_time);
    stats.line("allocated", format!("{} bytes", running.bytes_allocated));
    let (minor, major) = (running.minor_collections, running.major_collections);
    stats.line("collections", format!("{minor} minor, {major} major"));
    Ok(outcome.map_err(|error| with_thrown(error, |handle| instance.describe(handle))))
}

/// Gives an uncaught exception its value as a reason, while the engine that holds it is alive.
fn with_thrown(
    mut error: RunError,
    describe: impl FnOnce(&Handle) -> Result<String, RunError>,
) -> RunError {
    if let RunError::Trap(trap) = &mut error
        && let Some(Ok(value)) = trap.exception.as_ref().map(describe)
    {
        trap.reason = Some(format!("nothing caught {value}").into());
    }
    error
}

fn check_main(source: &Source, module: &Verified) -> Result<(), Failure> {
    let Some(main) = module.function_named("main").map(|id| &module[id]) else {
        return Err(source.refuse(START, "there is no `fn main(): unit` to run".into()));
    };
    let takes_nothing = main.params.is_empty() && main.generics.is_empty();
    if main.kind == FunctionKind::Import || !takes_nothing || main.result != Type::UNIT {
        return Err(
            source.refuse(main.span.in_file(), "expected `main` to be `fn main(): unit`".into())
        );
    }
    Ok(())
}

/// The most memory that this process has had resident, in KiB.
fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

/// What is behind a program's imports.
enum Host {
    Ilx(Rc<RefCell<BufWriter<io::Stdout>>>),
    Ocaml(Streams),
}

impl Host {
    fn new(source: &Source, args: &Run) -> (Imports, Host) {
        if source.language == Language::Ocaml {
            let streams = Streams::standard();
            let args = args.file_and_args.iter().map(|arg| arg.as_encoded_bytes());
            return (ilx_ocaml::imports(args, &streams), Host::Ocaml(streams));
        }
        // A person sees each line as it is written.
        let capacity = if io::stdout().is_terminal() { 0 } else { 1 << 16 };
        let out = Rc::new(RefCell::new(BufWriter::with_capacity(capacity, io::stdout())));
        (Imports::standard(Rc::clone(&out)), Host::Ilx(out))
    }

    /// Writes out what the program has printed, even if it then trapped.
    fn finish(self, outcome: Result<(), RunError>) -> Result<ExitCode, Failure> {
        match self {
            Host::Ocaml(streams) => Ok(streams.finish(outcome)?.into()),
            Host::Ilx(out) => {
                let flushed = out.borrow_mut().flush();
                outcome?;
                Ok(flushed.map(|()| ExitCode::SUCCESS)?)
            }
        }
    }
}

/// The report of `--stats`.
#[derive(Default)]
struct Stats(String);

impl Stats {
    fn timed<T>(&mut self, phase: &str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.time(phase, start.elapsed());
        result
    }

    fn time(&mut self, phase: &str, time: Duration) {
        self.line(phase, format!("{:.2} ms", time.as_secs_f64() * 1e3));
    }

    fn passes(&mut self, report: &PassReport) {
        for &pass in Pass::ALL {
            let stats = report.of(pass);
            let milliseconds = stats.time.as_secs_f64() * 1e3;
            self.0 += &format!("  {pass:<18}{milliseconds:>8.2} ms{:>8} changes\n", stats.changes);
        }
        self.line("changes", report.changes().to_string());
        if let Some((pass, function)) = report.last_change() {
            self.line("last change", format!("{pass}, to {function}"));
        }
    }

    fn line(&mut self, name: &str, value: String) {
        self.0 += &format!("{:<18}{value}\n", format!("{name}:"));
    }
}
