//! Loads and runs ILX programs that were compiled elsewhere. It has no code generator, so a host
//! that depends only on this is small and quick to build. To compile, use `ilx-jit`, which
//! re-exports all that is here.
//!
//! ```no_run
//! use ilx_runtime::{Imports, Instance, Program};
//!
//! // SAFETY: this file is what `ilx_jit::Program::save_file` wrote.
//! let program = unsafe { Program::load_file("add.ilxi")? };
//! let add = program.function::<(i64, i64), i64>("add")?;
//! let mut instance = Instance::new(&program, Imports::new())?;
//! assert_eq!(add.call(&mut instance, (40, 2))?, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! What this documentation leaves out is shared with `ilx-jit`, and may change.

#[cfg(not(any(
    all(target_arch = "x86_64", target_os = "linux"),
    all(
        target_arch = "aarch64",
        target_endian = "little",
        any(target_os = "linux", target_os = "macos")
    ),
)))]
compile_error!(
    "ILX's native code runs only on Linux for x86-64 or aarch64, and on macOS for aarch64; the `ilx` and `ilx-erase` crates, with the interpreter, run anywhere"
);

mod arch;
mod embed;
mod error;
#[allow(missing_docs, reason = "what is public here is for the compiler")]
mod free_list;
mod gdb;
#[doc(hidden)]
pub mod image;
#[allow(missing_docs, reason = "what is public here is for the compiler")]
mod live;
mod os;
mod perf;
mod program;
#[allow(missing_docs, reason = "what is public here is for the compiler")]
mod region;
mod stats;
#[allow(missing_docs, reason = "what is public here is for the compiler")]
mod vm;

pub use embed::{
    Added, Arg, DynamicFunction, Func, Function, Instance, Interrupter, Store, Throw, Token,
    TypedImports, Until,
};
pub use error::{Error, ImageError};
#[doc(hidden)]
pub use free_list::FreeList;
pub use ilx;
pub use ilx::host::{
    Admitted, Convert, Element, Frame, FromGuest, FromParams, GuestType, Handle, Host, HostData,
    HostError, HostFailure, Imports, Limits, Local, Params, RunError, Signature, ToGuest, ToParams,
    Trap, TrapKind, Value, ValueType,
};
pub use ilx_derive::RuntimeGuest as Guest;
#[doc(hidden)]
pub use live::{Freed, Linker, Marker};
pub use program::{AsProgram, Program};
#[doc(hidden)]
pub use program::{Compiler, Units};
#[doc(hidden)]
pub use region::Region;
pub use stats::RunStats;

/// What a code generator must know of the runtime.
#[doc(hidden)]
pub mod abi {
    pub use crate::arch::Stub;
    pub use crate::vm::context::*;
    pub use crate::vm::continuation::Chunk;
    pub use crate::vm::memory::WORD;
    pub use crate::vm::object::{Descriptor, ELEMENTS, Header, LENGTH, MEMORY, slot_offset};
    pub use crate::vm::{BYTES_PER_UNIT, Helper, MAX_INLINE_BYTES, Marker, Routine};
}

/// The version of this crate, and a fingerprint of its sources. The machine code in an image runs
/// only on the release that it names.
pub const RELEASE: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("ILX_RUNTIME_FINGERPRINT"));
