//! What the tests across crates share: the engines, the fixtures, and generators of programs.

mod captured;
mod engine;
mod fixture;
pub mod generate;
pub mod generate_ocaml;
pub mod image;
pub mod runner;
mod shrink;
mod split;
mod swarm;

pub use captured::Captured;
pub use engine::{Call, Engine, Loaded, Outcome, Room, interpret_briefly};
pub use fixture::{Fixture, fixtures};
pub use shrink::Sample;

/// Parses and verifies `text`.
///
/// # Panics
/// With the diagnostic, if it is refused.
#[track_caller]
pub fn verified(text: &str) -> ilx::Verified {
    match ilx::parse("test.ilx", text).and_then(ilx::Module::verify) {
        Ok(module) => module,
        Err(error) => panic!("{}", error.render(text)),
    }
}
