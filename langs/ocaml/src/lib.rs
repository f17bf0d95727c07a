//! Core OCaml as a front end for ILX.

mod syntax;
