//! SSA as text, both ways: for `ilx emit ssa`, the verifier's complaints and the tests of passes.
//!
//! `docs/ssa.md` has the syntax. Source positions and the names of variables are left out.

#[cfg(test)]
mod parse;
mod print;
mod symbols;

#[cfg(test)]
pub(crate) use parse::parse;
pub use print::Listing;
pub use symbols::Symbols;
