//! What a host and a running module exchange: values, imports and errors.
//!
//! The interpreter and the compiler take the same [`Imports`] and fail with the same [`RunError`].
//!
//! ```
//! use ilx::host::{Imports, Signature, Value, ValueType};
//!
//! let mut total = 0;
//! let mut imports = Imports::new();
//! imports.define("tally", Signature::new([ValueType::I64], ValueType::I64), move |args| {
//!     total += args[0].as_i64().expect("the signature was checked");
//!     Ok(Value::I64(total))
//! });
//! ```

#[doc(hidden)]
pub mod describe;
mod error;
mod imports;
mod signature;
mod value;

pub use error::{Frame, HostError, LinkError, RunError, Trap, TrapKind};
#[doc(hidden)]
pub use imports::Import;
pub use imports::Imports;
pub use signature::{Signature, ValueType};
pub use value::{Handle, Value};
