//! Compiles ILX to native code, and runs it inside a Rust program.
//!
//! A [`Program`] is compiled once and shared between threads. Each [`Instance`] of it has its own
//! heap, stack, statics and imports. All of it is safe Rust.
//!
//! ```
//! use ilx_jit::{Func, Imports, Instance, Options, Program, ilx};
//!
//! let text = "fn twice(f: i64 -> i64, x: i64): i64 {
//!   ldarg f; ldarg f; ldarg x; callfunc (i64) : i64; tail callfunc (i64) : i64
//! }";
//! let module = ilx::parse("twice.ilx", text)?.verify()?;
//! let program = Program::compile(&module, &Options::default())?;
//! let twice = program.function::<(Func<(i64,), i64>, i64), i64>("twice")?;
//!
//! let mut instance = Instance::new(&program, Imports::new())?;
//! let square = Func::new(|_, (x,): (i64,)| Ok(x * x));
//! assert_eq!(twice.call(&mut instance, (square, 3))?, 81);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | call a function | [`Program::function`], with the Rust types of [`GuestType`]; or [`Store::call`], with values |
//! | offer Rust closures | [`TypedImports::define_typed`] and [`Func::new`] |
//! | keep a value in the guest | a [`Handle`] or a [`Func`], and the methods of [`Store`] |
//! | lend memory | [`Arg`] |
//! | limit or stop a call | [`Options`] and [`Store::interrupter`] |

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
compile_error!(
    "ilx-jit runs only on x86-64 Linux; the `ilx` and `ilx-erase` crates, with the interpreter, run anywhere"
);

mod codegen;
mod compiler;
#[path = "../../runtime/src/embed/mod.rs"]
mod embed;
mod error;
mod layout;
mod options;
mod program;
#[path = "../../runtime/src/vm/mod.rs"]
mod runtime;
mod stats;

pub use embed::{
    Arg, Convert, DynamicFunction, Element, FromGuest, FromParams, Func, Function, GuestType,
    Instance, Interrupter, Params, Store, Throw, ToGuest, ToParams, TypedImports,
};
pub use error::Error;
pub use ilx;
pub use ilx::host::{
    Handle, HostError, Imports, RunError, Signature, Trap, TrapKind, Value, ValueType,
};
pub use ilx_erase as erase;
pub use ilx_lower::{Pass, PassReport, PassStats};
pub use options::Options;
pub use program::{Program, Stage};
pub use stats::{CompileStats, RunStats};
