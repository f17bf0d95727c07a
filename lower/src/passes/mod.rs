//! The passes, one to a file.

pub mod tidy;
