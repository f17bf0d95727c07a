//! Compiles ILX to native code, and runs it inside a Rust program.
//!
//! A [`Program`] is compiled once and shared between threads. Each [`Instance`] of it has its own
//! heap, statics and imports. All of it is safe Rust, but for loading a saved program.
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
//! | pass your own types | [`Guest`], and [`Host`] for a value that stays in Rust |
//! | offer Rust closures | [`Imports::define_leaf`], [`TypedImports`] and [`Func::new`] |
//! | use threads or an executor | [`Instance::with_data`] and [`Function::call_async`] |
//! | keep a value in the guest | a [`Handle`] or a [`Func`], and the methods of [`Store`] |
//! | add modules as it runs | [`Options::live`] and [`Store::add`] |
//! | lend memory | [`Arg`] |
//! | compile once and run later | [`Program::save`] and [`Program::load`]; a host that only loads needs only [`ilx_runtime`] |
//! | compile for another processor | [`Options::target`] |
//! | limit or stop a call | [`Limits`], [`Options::fuel`] and [`Store::until`] |

mod codegen;
mod compiler;
mod debug;
mod layout;
mod live;
mod options;
mod program;
mod save;
mod stable;
mod stats;
mod target;

pub use ilx;
pub use ilx::host::{
    Admitted, Convert, Element, Frame, FromGuest, FromParams, GuestType, Handle, Host, HostData,
    HostError, HostFailure, Imports, Limits, Local, Params, RunError, Signature, ToGuest, ToParams,
    Trap, TrapKind, Value, ValueType,
};
pub use ilx_derive::JitGuest as Guest;
pub use ilx_erase as erase;
pub use ilx_lower::{Pass, PassReport, PassStats};
pub use ilx_runtime as runtime;
pub use ilx_runtime::{
    Added, Arg, AsProgram, DynamicFunction, Error, Func, Function, ImageError, Instance,
    Interrupter, RunStats, Store, Throw, Token, TypedImports, Until,
};
pub use options::Options;
pub use program::{Program, Stage};
pub use stats::CompileStats;
pub use target::{Cpu, Target, TargetError};
