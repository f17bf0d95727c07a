//! `ilx run`.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use ilx::host::{Imports, RunError};
use ilx::interpret::Interpreter;
use ilx_cli::failure::Failure;
use ilx_cli::host::{Host, Language, with_thrown};

use crate::args::Run;
use crate::native;
use crate::source::Source;
use crate::stats::{Stats, peak_memory};

/// How a program that was started has ended.
pub type Outcome = Result<(), RunError>;

pub fn run(args: Run) -> Result<ExitCode, Failure> {
    let source = Source::read(Path::new(&args.file_and_args[0]), &args.reading)?;
    let is_option = |arg: &OsString| arg.as_encoded_bytes().starts_with(b"-");
    if source.language() == Language::Ilx && args.file_and_args[1..].iter().any(is_option) {
        // An ILX program cannot read its arguments, so this one was meant for the command.
        return Err(Failure::Usage("options come before FILE"));
    }
    let mut stats = Stats::default();
    let (imports, host) = Host::new(source.language(), args.file_and_args.clone());
    let engine = if args.interpret { interpret } else { native::run };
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
    let mut interpreter = interpreter?;
    let outcome = stats.timed("run", || interpreter.call("main", &[]).map(drop));
    Ok(outcome.map_err(|error| with_thrown(error, |handle| interpreter.describe(handle))))
}
