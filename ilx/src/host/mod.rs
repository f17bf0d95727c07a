//! What a host and a running module exchange: values, imports, limits and errors.
//!
//! The interpreter and the compiler take the same [`Imports`] and [`Limits`], pass the same
//! [`GuestType`]s, and fail with the same [`RunError`].
//!
//! ```
//! use ilx::host::{Guest, Imports, Value};
//! use ilx::interpret::Interpreter;
//!
//! #[derive(Guest)]
//! struct Size { width: i64, height: i64 }
//!
//! let mut imports = Imports::new();
//! imports.define_leaf("screen", |_data, ()| Ok(Size { width: 640, height: 480 }));
//!
//! let text = "
//!     struct Size [height: i64, width: i64]
//!     import fn screen(): Size
//!     fn width(): i64 { call screen; ldfld Size::width; ret }";
//! let module = ilx::parse("screen.ilx", text)?.verify()?;
//! assert_eq!(Interpreter::new(&module, imports)?.call("width", &[])?, Value::I64(640));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod compound;
mod crossing;
#[doc(hidden)]
pub mod describe;
mod error;
mod imports;
mod limits;
mod object;
mod params;
mod signature;
mod threads;
mod value;
#[doc(hidden)]
pub mod wire;

pub use crossing::{Convert, Element, FromGuest, GuestType, ToGuest};
pub use error::{Frame, HostError, HostFailure, LinkError, RunError, Trap, TrapKind};
pub use ilx_derive::Guest;
pub use imports::Imports;
pub(crate) use imports::imports_of;
pub use limits::Limits;
pub use object::Host;
pub use params::{FromParams, Params, ToParams};
pub use signature::{Signature, ValueType};
pub use threads::{Admitted, HostData, Local};
pub use value::{Handle, Value};

type Result<T, E = RunError> = std::result::Result<T, E>;
