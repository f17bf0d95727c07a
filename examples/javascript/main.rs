//! A back end that turns ILX into JavaScript, by the public API alone. `docs/back-ends.md` explains it.
//!
//! ```sh
//! cargo run -p ilx-examples --example javascript program.ilx | node
//! ```

mod translate;

use std::io::{Write, stdout};
use std::process::ExitCode;

use ilx_jit::{erase, ilx};

fn main() -> ExitCode {
    let outcome = run().inspect_err(|error| eprintln!("error: {error}"));
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("name an .ilx file")?;
    let text = std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    let module = ilx::parse(&path, &text)?.verify()?;
    let script = translate::script(&erase::erase(&module))?;
    Ok(stdout().write_all(translate::on_large_stack(&script).as_bytes())?)
}
