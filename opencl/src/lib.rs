//! Translates ILX functions to OpenCL C, and runs them on devices.
//!
//! [`translate`] turns a `fn` that returns `unit` into a [`Source`], and needs no driver.
//! [`Device::compile`] builds that into a [`Kernel`], which is launched over a [`Grid`] of
//! work-items with [`Buffer`]s and plain values as its arguments. The OpenCL library is loaded when
//! a device is first asked for.
//!
//! ```
//! use ilx_opencl::{Options, translate};
//!
//! let text = "fn fill(out: buffer<i32>, x: i32): unit {
//!     ldarg out; workitem global_id 0; ldarg x; stelem; ldunit; ret
//! }";
//! let source = translate(&ilx::parse("fill.ilx", text)?.verify()?, "fill", &Options::default())?;
//! assert!(source.to_string().contains("kernel void fill_kernel("));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A CPU driver runs kernels inside this process, so whatever could corrupt it is `unsafe`:
//! [`Options::without_checks`], [`Options::with_c`], and launching a kernel that is not known to
//! be free of races, with [`Kernel::launch_trusted`] or [`Kernel::enqueue`].

mod buffer;
mod device;
mod element;
mod error;
mod grid;
mod kernel;
mod layout;
mod signature;
mod source;
mod stack;
mod translate;

pub use buffer::{Buffer, RawBuffer};
pub use device::{Device, DeviceInfo, DeviceKind, devices};
pub use element::{Element, FieldReader, FieldWriter};
pub use error::{Error, Fault, Finding};
pub use grid::Grid;
pub use ilx::flat::Extent;
pub use kernel::{Kernel, Launch};
pub use layout::{Layout, Record};
pub use signature::Argument;
pub use source::Source;
pub use translate::{Options, translate};
