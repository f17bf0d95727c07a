//! The runtime without the compiler. `ilx build` puts a program in a copy of this.

use std::process::ExitCode;

use ilx_cli::executable;
use ilx_cli::failure::Failure;
use ilx_runtime::Program;

fn main() -> ExitCode {
    // SAFETY: the image is a part of this executable, which `ilx build` wrote.
    let outcome = executable::run_own_program(|image| unsafe { Program::load(image) });
    let alone = Failure::Usage("this is what `ilx build` makes executables from; run `ilx` itself");
    outcome.unwrap_or(Err(alone)).unwrap_or_else(Failure::report)
}
