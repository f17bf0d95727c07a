//! Instantiates erased ILX as monomorphic SSA, and optimises its closures away.
//!
//! This crate serves ILX's own back ends. Nothing in it is a stable interface.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "internal to ILX's back ends")]

#[doc(hidden)]
pub mod ssa;
#[doc(hidden)]
pub mod world;
