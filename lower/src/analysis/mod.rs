//! What can be found out about code without changing it. Each analysis gives a side table.
//!
//! Dominators are in [`Cfg`](crate::ssa::Cfg), since SSA form is defined by them.

pub(crate) mod flow;
mod loops;
pub mod ranges;
pub(crate) mod reach;
pub(crate) mod statics;
pub(crate) mod summary;
pub(crate) mod writes;

pub use loops::{Loop, LoopData, Loops};
