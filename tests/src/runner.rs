//! Starts programs that were built with the tests. Where those run in an emulator, so must these.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

/// A command for `program`, behind the emulator that `ILX_TEST_RUNNER` names, if it is set.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let Some(runner) = env::var_os("ILX_TEST_RUNNER") else { return Command::new(program) };
    let mut command = Command::new(runner);
    command.arg(program);
    command
}

/// A command that starts this program again.
pub fn this_program() -> Command {
    command(env::current_exe().expect("this program has a path"))
}
