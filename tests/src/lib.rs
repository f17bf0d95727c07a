//! What the tests across crates share: the engines, the fixtures, and a generator of modules.

mod engine;
mod fixture;
pub mod generate;

pub use engine::{Engine, Outcome, interpret_briefly};
pub use fixture::{Fixture, fixtures};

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
