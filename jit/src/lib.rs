//! Compiles ILX to native code, and runs it inside a Rust program.
//!
//! A [`Program`] is compiled once and shared between threads. Each [`Instance`] of it has its own
//! heap, stack, statics and imports.
//!
//! ```
//! use ilx_jit::{Instance, Options, Program, ilx};
//!
//! let module = ilx::parse("hello.ilx", "fn main(): unit { ldunit; ret }")?.verify()?;
//! let program = Program::compile(&module, &Options::default())?;
//! Instance::new(&program, ilx::host::Imports::new())?.run_main()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
compile_error!(
    "ilx-jit runs only on x86-64 Linux; the `ilx` and `ilx-erase` crates, with the interpreter, run anywhere"
);

mod codegen;
mod compiler;
mod error;
mod instance;
mod layout;
mod options;
mod program;
mod runtime;
mod stats;

pub use error::Error;
pub use ilx;
pub use ilx_erase as erase;
pub use instance::Instance;
pub use options::Options;
pub use program::{Program, Stage};
pub use stats::{CompileStats, RunStats};
