//! The embedding API: instances, calls in both directions, and the values that cross.
//!
//! Everything that a host supplies is checked against the guest's type on its way in, so all of it
//! is safe. The typed API checks a signature once for a good message, and is fast because its
//! checks of scalars are one comparison each, and scalars bypass the [`writer`].

mod buffer;
mod data;
mod describe;
mod function;
mod handle;
mod host;
mod reader;
mod store;
mod types;
mod writer;

pub use buffer::{Arg, Element};
pub use data::{Convert, FromGuest, FromParams, GuestType, Params, ToGuest, ToParams};
pub use function::{DynamicFunction, Function};
pub use host::{Func, Throw, TypedImports};
pub(crate) use store::State;
pub use store::{Instance, Interrupter, Store};

use ilx::host::RunError;

type Result<T, E = RunError> = std::result::Result<T, E>;

/// A failure to compile something on demand ends the call that needed it.
fn not_compiled(error: crate::Error) -> RunError {
    RunError::Host(error.into())
}

fn closed_world() -> RunError {
    RunError::Mismatch(
        "no closure can cross, since no entry point or import passes an object".into(),
    )
}
