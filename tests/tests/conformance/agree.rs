//! Short runs of the `agree` command, which compares the engines on generated programs.

use std::process::Command;

use libtest_mimic::Trial;

use crate::trial;

/// Whether `agree` succeeds with `arguments`, and all that it prints.
fn agree(arguments: &[&str]) -> (bool, String) {
    let run = Command::new(env!("CARGO_BIN_EXE_agree")).args(arguments).output().unwrap();
    (run.status.success(), String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into())
}

pub fn passes(arguments: &[&str]) {
    let (is_success, report) = agree(&[arguments, &["--list"]].concat());
    assert!(is_success, "{report}\nshrink one: cargo run --bin agree -- {} SEED 1", arguments[0]);
}

pub fn trials() -> impl Iterator<Item = Trial> {
    [trial("generated/a_dead_engine_is_reported".into(), a_dead_engine_is_reported)].into_iter()
}

/// With no time allowed, the first compilation looks like a hang. The next seed still runs.
fn a_dead_engine_is_reported() {
    let engines = "optimised,optimised_pointers,open_world,collecting";
    let (is_success, report) =
        agree(&["modules", "5", "2", "--list", "-j1", "--engine", engines, "--timeout", "0"]);
    assert!(!is_success);
    for part in ["// seed 5, ", "// seed 6, ", "it hangs", "2 of 2 failed"] {
        assert!(report.contains(part), "{report}");
    }
}
