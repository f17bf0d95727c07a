//! The `ilx` command.

#![cfg_attr(not(executables), allow(dead_code, reason = "every build takes the same options"))]

mod args;
#[cfg(executables)]
mod build;
#[cfg(native)]
mod cache;
#[cfg(native)]
mod file_size;
mod link;
#[cfg_attr(not(native), path = "no_native.rs")]
mod native;
mod run;
mod source;
mod stats;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;
use ilx::{FunctionKind, Prelude, Verified};
use ilx_cli::failure::Failure;
use ilx_lower::Pass;

use args::{Check, Cli, Command, Emit, Erase, Stage};
use link::Modules;
use source::Source;

fn main() -> ExitCode {
    // A program that compiles as it runs is shipped in a copy of the command.
    #[cfg(executables)]
    if let Some(outcome) = ilx_cli::executable::run_own_program(|image| {
        // SAFETY: the image is a part of this executable, which `ilx build` wrote.
        unsafe { ilx_jit::Program::load(image) }.map(|program| (*program).clone())
    }) {
        return outcome.unwrap_or_else(Failure::report);
    }
    execute(Cli::parse().command).unwrap_or_else(Failure::report)
}

fn execute(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Run(run) => return run::run(run),
        #[cfg(executables)]
        Command::Build(args) => build::build(args)?,
        #[cfg(not(executables))]
        Command::Build(_) => return Err(Failure::NoExecutables),
        Command::Check(Check { earlier, input }) => {
            Modules::after(&earlier, &input.reading)?.read(&input.file, &input.reading)?;
        }
        Command::Link(args) => print(link::link(args)?)?,
        Command::Erase(args) => erase(args)?,
        Command::Emit(args) => emit(&args)?,
        Command::Passes => {
            for pass in Pass::ALL {
                print(format_args!("{pass:<18}{}\n", pass.summary()))?;
            }
        }
        Command::Devices => {
            for device in ilx_opencl::devices()? {
                print(format_args!("{device}\n"))?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn erase(
    Erase { mode, prelude, separately, earlier, reading, file }: Erase,
) -> Result<(), Failure> {
    let Some(file) = file else { return print(Prelude::TEXT) };
    let module = Modules::after(&earlier, &reading)?.read(&file, &reading)?;
    let erase = if separately { ilx_erase::erase_library } else { ilx_erase::erase_with };
    let erased = erase(&module, mode.into());
    if prelude { print(format_args!("{}\n{erased}", Prelude::TEXT)) } else { print(erased) }
}

fn emit(args: &Emit) -> Result<(), Failure> {
    let Emit { stage, compile, after, entry, target, input } = args;
    if after.is_some() && !matches!(stage, Stage::Ssa) {
        return Err(Failure::Usage("--after goes with the stage `ssa`"));
    }
    if target.is_some() && !matches!(stage, Stage::Clif | Stage::Asm) {
        return Err(Failure::Usage("--target goes with the stages `clif` and `asm`"));
    }
    if matches!(stage, Stage::Ilx | Stage::Opencl) && compile.steers_optimiser() {
        let message =
            "--recheck, --skip and --max-changes go with the stages `ssa`, `clif` and `asm`";
        return Err(Failure::Usage(message));
    }
    let module = Source::read(&input.file, &input.reading)?.module()?;
    let entry = entry.as_deref().or(module.function_named("main").map(|_| "main"));
    match stage {
        Stage::Ilx => print(module),
        Stage::Opencl => {
            let kernel = entry.or_else(|| last_function(&module)).unwrap_or("main");
            print(ilx_opencl::translate(&module, kernel, &Default::default())?)
        }
        Stage::Ssa | Stage::Clif | Stage::Asm => print(native::listing(&module, entry, args)?),
    }
}

fn last_function(module: &Verified) -> Option<&str> {
    let functions = module.function_ids().map(|id| &module[id]);
    functions.filter(|function| function.kind == FunctionKind::Plain).last().map(|last| &*last.name)
}

fn print(text: impl Display) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    write!(out, "{text}")?;
    Ok(out.flush()?)
}
