//! Core OCaml as a front end for ILX.

mod library;
mod primitives;
mod syntax;

pub use primitives::{Streams, imports};
