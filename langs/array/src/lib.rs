//! Array programs that fuse into a few loops, for the CPU and for OpenCL devices.
//!
//! ```
//! use ilx_array::{Array, Program};
//!
//! let dot = Program::new(|(xs, ys): (Array<f32, 1>, Array<f32, 1>)| {
//!     (xs * ys).sum()
//! })?;
//! let compiled = dot.cpu()?;
//! assert_eq!(compiled.run((&[1.0, 2.0, 3.0], &[4.0, 5.0, 6.0]))?.into_scalar(), 32.0);
//! # Ok::<(), ilx_array::Error>(())
//! ```
//!
//! An [`Array`] that is not stored is a shape and an ILX closure from index to element. Composing
//! operations composes those closures, and ILX's optimiser turns the composition into one loop.
//! Scalar code is written with the kernel language's [`Exp`].
//!
//! Start from [`Program`], and see [`Array`] for the operations. Rust checks ranks and elements:
//!
//! ```compile_fail,E0308
//! # use ilx_array::{Array, Program};
//! Program::new(|(row, grid): (Array<f32, 1>, Array<f32, 2>)| row.zip(grid));
//! ```

mod array;
mod control;
mod cpu;
mod element;
mod error;
mod exchange;
mod explain;
mod folds;
mod function;
mod fuse;
mod graph;
mod inspect;
mod kind;
mod law;
mod math;
mod memory;
mod opencl;
mod plan;
mod pool;
mod program;
mod reference;
mod run;
mod runner;
mod scalar;
mod size;

pub use array::{Array, Boundary, Operand, Random, Scalar, Target, random};
pub use control::{branch, repeat, repeat_while};
pub use cpu::CpuProgram;
pub use element::Element;
pub use error::{Error, Operation};
pub use exchange::{Arrays, Input};
pub use ilx_kernel::{
    Bits, Data, Device, Exp, Float, Integer, Number, Signed, Var, for_range, for_step, if_else,
    select, var, when, while_loop,
};
pub use opencl::{DeviceArray, DeviceProgram};
pub use program::Program;
pub use runner::Runner;
pub use scalar::{Bounded, CharExp, FloatExp, IntegerExp, NumberExp, greatest, least, pi};
pub use size::Size;
pub use {ilx_kernel, ndarray};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/arrays.md")]
struct Manual;
