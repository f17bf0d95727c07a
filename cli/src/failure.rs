//! The ways that a command fails, with their messages and exit codes.

use std::io::{self, Write};
use std::process::ExitCode;

use ilx::host::{LinkError, RunError, Trap};

const WHERE_NATIVE: &str = "note: that needs Linux on x86-64 or aarch64, or macOS on Apple silicon, and the Cargo feature `native`";
const WHERE_EXECUTABLES: &str =
    "note: that needs Linux on x86-64 or aarch64, and the Cargo feature `native`";

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A diagnostic, already rendered with its source line.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Trap(Trap),
    #[error("error: {0}")]
    Usage(&'static str),
    /// Why `--target` cannot be served.
    #[error("error: {0}")]
    Target(String),
    #[error("error: cannot read {name}: {cause}")]
    Read { name: String, cause: io::Error },
    #[error("error: cannot write {name}: {cause}")]
    Create { name: String, cause: io::Error },
    #[error("error: cannot write the output: {0}")]
    Write(#[from] io::Error),
    #[cfg(native)]
    #[error("error: {0}")]
    Compile(#[from] ilx_runtime::Error),
    /// With what to do instead.
    #[error("error: this `ilx` has no native compiler; {0}\n{WHERE_NATIVE}")]
    NoCompiler(&'static str),
    #[error("error: this `ilx` cannot build executables\n{WHERE_EXECUTABLES}")]
    NoExecutables,
    #[error("error: {0}")]
    Link(#[from] LinkError),
    #[error("error: {0}")]
    Device(#[from] ilx_opencl::Error),
    #[error("error: {0}")]
    Host(ilx::host::HostError),
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Failure {
        match error {
            RunError::Trap(trap) => Failure::Trap(trap),
            RunError::Host(error) => error
                .downcast()
                .map_or_else(|other| Failure::Host(other.error), |e| Failure::Write(*e)),
            other => Failure::Host(other.into()),
        }
    }
}

impl Failure {
    pub fn report(self) -> ExitCode {
        let code = match &self {
            // The reader has all that it wants.
            Failure::Write(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                return ExitCode::SUCCESS;
            }
            Failure::Usage(_) | Failure::Target(_) => 2,
            Failure::Trap(_) => 3,
            _ => 1,
        };
        // There is nowhere left to report a failure of standard error.
        _ = writeln!(io::stderr(), "{self}");
        ExitCode::from(code)
    }
}
