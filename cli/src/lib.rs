//! What the `ilx` command shares with the executables that it builds. It is no interface for others.
//!
//! Nothing here may call the compiler or a front end. The linker keeps only what is reached, and
//! that is what makes the launcher small.

#![doc(hidden)]

#[cfg(executables)]
pub mod executable;
pub mod failure;
pub mod host;

/// The version, and a fingerprint of all the sources that this was built from.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("ILX_FINGERPRINT"));
