//! What is behind a program's imports, and how its run ends.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::ExitCode;
use std::rc::Rc;

use clap::ValueEnum;
use ilx::host::{Handle, Imports, RunError};
use ilx_ocaml::{Grants, Streams};

use crate::failure::Failure;

/// Its number is in the [mark](crate::executable::Mark) of an executable.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Language {
    /// The text form of ILX
    Ilx = 1,
    /// OCaml 5.3
    #[value(alias = "ml")]
    Ocaml = 2,
}

pub enum Host {
    Ilx(Rc<RefCell<BufWriter<io::Stdout>>>),
    Ocaml(Streams),
}

impl Host {
    /// `args` starts with the program's own name.
    pub fn new(language: Language, args: impl IntoIterator<Item = OsString>) -> (Imports, Host) {
        if language == Language::Ocaml {
            let streams = Streams::standard().granting(Grants::all());
            let args = args.into_iter().map(OsString::into_encoded_bytes);
            return (ilx_ocaml::imports(args, &streams), Host::Ocaml(streams));
        }
        // A person sees each line as it is written.
        let capacity = if io::stdout().is_terminal() { 0 } else { 1 << 16 };
        let out = Rc::new(RefCell::new(BufWriter::with_capacity(capacity, io::stdout())));
        (Imports::standard(Rc::clone(&out)), Host::Ilx(out))
    }

    /// Writes out what the program has printed, even if it then trapped.
    pub fn finish(self, outcome: Result<(), RunError>) -> Result<ExitCode, Failure> {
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

/// Gives an uncaught exception its value as a reason, while the engine that holds it is alive.
pub fn with_thrown(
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
