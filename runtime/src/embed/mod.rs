//! The embedding API: instances, calls in both directions, and the values that cross.
//!
//! Everything that a host supplies is checked against the guest's type on its way in, so all of it
//! is safe. The typed API checks a signature once for a good message. It is fast because scalars
//! need no further check, and bypass the [`writer`].
//!
//! What is public is generic over the host's data. All the rest works on a [`Machine`](crate::vm::Machine).

mod borrow;
mod buffer;
mod callable;
mod cancel;
mod class;
mod closure;
mod describe;
mod function;
mod future;
mod handle;
mod import;
mod instance;
mod live;
#[cfg(doctest)]
mod misuse;
mod object;
mod reader;
mod sink;
mod source;
mod store;
mod types;
mod writer;

pub use buffer::Arg;
pub use cancel::{Interrupter, Token, Until};
pub use closure::Func;
pub use function::{DynamicFunction, Function};
pub use import::{Throw, TypedImports};
pub use instance::Instance;
pub use live::Added;
pub(crate) use store::State;
pub use store::Store;

use ilx::host::RunError;

type Result<T, E = RunError> = std::result::Result<T, E>;

/// A failure to compile something on demand ends the call that needed it.
fn not_compiled(error: crate::Error) -> RunError {
    RunError::host(error)
}

fn closed_world() -> RunError {
    RunError::Mismatch(
        "no closure or object can cross, since no entry point or import passes an object".into(),
    )
}
