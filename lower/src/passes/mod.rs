//! The passes that work on one function at a time, one to a file.
//!
//! A pass takes a tidy function and the analyses that it needs, and tells whether it changed the
//! function. The runner tidies up after it, so it may leave dead code, and blocks in any order.

mod decide_tests;
mod defer_capture;
mod forward;
mod hoist_invariants;
mod modulo_cons;
mod peel_loops;
mod ranges;
mod replace;
mod rotate_loops;
mod scalar_replace;
mod select;
mod self_tail_calls;
mod simplify;
mod sink;
mod straighten;
mod thread_jumps;
mod unbox_merges;
mod vectorise;

pub use decide_tests::decide_tests;
pub use defer_capture::defer_capture;
pub use hoist_invariants::hoist_invariants;
pub use modulo_cons::{build_in_place, cons_sites};
pub use peel_loops::peel_loops;
pub use ranges::{RangeSettings, use_ranges, use_ranges_on_device};
pub use rotate_loops::rotate_loops;
pub use scalar_replace::replace_objects;
pub use select::use_selects;
pub use self_tail_calls::loop_self_tail_calls;
pub use simplify::{Argument, Context, Part, Worker, simplify};
pub use sink::sink;
pub use straighten::straighten;
pub use thread_jumps::thread_jumps;
pub use unbox_merges::Webs;
pub use vectorise::{tie_marks, vectorise};
