//! Short runs of the `agree` command, which compares the engines on generated programs.

use std::env;
use std::process::Command;

use libtest_mimic::Trial;

use crate::trial;

/// Whether `agree` succeeds with `arguments`, and all that it prints.
fn agree(arguments: &[&str]) -> (bool, String) {
    let run =
        ilx_tests::runner::command(env!("CARGO_BIN_EXE_agree")).args(arguments).output().unwrap();
    (run.status.success(), String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into())
}

fn passes(language: &str, count: &str, options: &[&str]) {
    let (is_success, report) = agree(&[&[language, "0", count, "--list"], options].concat());
    assert!(is_success, "{report}\nshrink one: cargo run --bin agree -- {language} SEED 1");
}

pub fn trials() -> [Trial; 3] {
    let has_ocamlopt = Command::new("ocamlopt").arg("-version").output().is_ok();
    let skip_ocaml = !has_ocamlopt && env::var("CI").as_deref() != Ok("true");
    if skip_ocaml {
        eprintln!("skipped: generated OCaml programs, since ocamlopt is not on PATH");
    }
    [
        trial("generated/modules".into(), || passes("modules", "32", &["--quick"])),
        trial("generated/ocaml".into(), || {
            passes("ocaml", "4", &["--engine", "interpreted,optimised"])
        })
        .with_ignored_flag(skip_ocaml),
        trial("generated/a_dead_engine_is_reported".into(), a_dead_engine_is_reported),
    ]
}

/// With no time allowed, the first compilation looks like a hang. The next seed still runs.
fn a_dead_engine_is_reported() {
    let engines = "optimised,optimised_pointers,open_world,collecting";
    let (is_success, report) =
        agree(&["modules", "5", "2", "--list", "-j1", "--engine", engines, "--timeout", "0"]);
    assert!(!is_success);
    for part in ["// seed 5, ", "// seed 6, ", "it hangs", "0 agreed, 2 failed"] {
        assert!(report.contains(part), "{report}");
    }
}
