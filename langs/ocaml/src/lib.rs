//! Core OCaml as a front end for ILX.

mod primitives;
mod syntax;
