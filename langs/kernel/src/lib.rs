//! OpenCL kernels written in Rust, with closures.
//!
//! ```
//! use ilx_kernel::*;
//!
//! let saxpy = kernel!(saxpy, |a: Exp<f32>, x: Global<f32>, y: Global<f32>| {
//!     let i = global_id(0);
//!     y.set(i, a * x.get(i) + y.get(i));
//! })?;
//! println!("{}", saxpy.translate(&Options::default())?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The Rust closure runs once, on the host. Each operation on an [`Exp`] adds a step to the ILX
//! function that is being defined, so the kernel does what the Rust says, in the order it says it:
//! a value used twice is computed once, and what is written inside a branch stays there. Rust's own
//! `if`, `for` and calls happen while the kernel is defined; [`if_else`], [`for_range`] and
//! [`lambda`] happen when it runs.
//!
//! # Panics
//!
//! An operation on an [`Exp`] panics if no function is being defined on its thread, by [`kernel!`]
//! or by [`ModuleBuilder::function`].

mod atomic;
mod character;
mod closure;
mod control;
mod data;
mod exp;
mod kernel;
mod module;
mod number;
mod scalars;
mod slice;
mod trace;
mod ty;
mod var;
mod work_item;

pub use atomic::Atomic;
pub use closure::*;
pub use control::*;
pub use data::{Struct, Union};
pub use exp::{Dyn, Exp};
pub use ilx::host::TrapKind;
pub use ilx_kernel_derive::Data;
pub use ilx_opencl::{
    Buffer, Device, DeviceInfo, DeviceKind, Element, Error, Fault, Finding, Grid, Launch, Options,
    Source, devices,
};
pub use kernel::{Definition, Kernel, Param, Params};
pub use module::{DefinitionError, ModuleBuilder, call, call_c, define, located, param, stray};
pub use number::{Bits, Float, Integer, Number, Primitive, Signed};
pub use slice::*;
pub use ty::{Data, Native, Ty};
pub use var::{Var, var};
pub use work_item::*;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/kernels.md")]
struct Manual;

/// What derived code uses. Nothing here checks Rust's types, so what makes a value is `unsafe`:
///
/// ```compile_fail,E0133
/// # use ilx_kernel::*;
/// let forged: Exp<char> = derived::field(Exp::<(u32, u32)>::from((0xD800, 0)), 0);
/// ```
#[doc(hidden)]
pub mod derived {
    pub use ilx::Type;
    pub use ilx_opencl::{Extent, FieldReader, FieldWriter, Layout, Record};

    pub use crate::data::{case_field, construct, field, field_var, variant};
    pub use crate::ty::{Declarer, lies_in_order};
}
