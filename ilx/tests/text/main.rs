//! Tests of the parser, the printer and the verifier.

mod buffers_and_cases;
mod built;
mod conformance;
mod kinds;
mod link;
mod manual;
mod syntax;

use ilx::{Error, Verified};

fn check(text: &str) -> Result<Verified, Error> {
    ilx::parse("test.ilx", text)?.verify()
}

/// The text that a valid module prints as, having checked that it reads back the same.
#[track_caller]
fn printed(text: &str) -> String {
    let first = check(text).unwrap().to_string();
    assert_eq!(check(&first).unwrap().to_string(), first);
    first
}

/// Each module with the reason that it is refused.
fn refusals(modules: &[&str]) -> String {
    let refusal = |text: &&str| format!("{}\n\n", check(text).expect_err(text).render(text));
    modules.iter().map(refusal).collect()
}
