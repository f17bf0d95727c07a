//! Runs the Rust examples of the manual as tests. Like a user's, they depend on `ilx-jit` alone.

#![cfg(doctest)]

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("../docs/tutorial.md")]
mod tutorial {}

#[doc = include_str!("../docs/embedding.md")]
mod embedding {}

#[doc = include_str!("../docs/back-ends.md")]
mod back_ends {}

#[doc = include_str!("../docs/live.md")]
mod live {}
