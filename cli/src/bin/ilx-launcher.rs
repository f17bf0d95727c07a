//! The runtime without the compiler. `ilx build` puts a program in a copy of this.

use std::process::ExitCode;

use ilx_cli::failure::Failure;

fn main() -> ExitCode {
    #[cfg(executables)]
    if let Some(outcome) = ilx_cli::executable::run_own_program(|image| {
        // SAFETY: the image is a part of this executable, which `ilx build` wrote.
        unsafe { ilx_runtime::Program::load(image) }
    }) {
        return outcome.unwrap_or_else(Failure::report);
    }
    Failure::Usage("this is what `ilx build` makes executables from; run `ilx` itself").report()
}
