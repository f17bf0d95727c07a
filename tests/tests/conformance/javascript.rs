//! The back end in `examples/javascript` passes the fixtures under Node.

#[path = "../../../examples/javascript/translate.rs"]
mod translate;

use std::process::Command;
use std::{env, fs};

use ilx::host::TrapKind;
use ilx_erase::{Mode, erase_with};
use ilx_tests::{Engine, Fixture, Outcome, fixtures, verified};
use libtest_mimic::Trial;

use crate::{stress, trial};

/// Runs each of `scripts` with a `process` of its own. It prints a line for each: what
/// went to standard output, in hexadecimal, and what went to standard error.
const DRIVER: &str = "
    for (const script of scripts) {
      const [out, err] = [[], []];
      const stream = chunks => ({write: chunk => chunks.push(Buffer.from(chunk))});
      script({stdout: stream(out), stderr: stream(err)});
      console.log(Buffer.concat(out).toString('hex'), Buffer.concat(err).toString().trim());
    }";

/// Continuations need more than a trampoline, and JavaScript cannot be asked to clear weak references.
const LEFT_OUT: [&str; 3] =
    ["continuations/", "instructions/chain_of_ephemerons", "instructions/weak_references"];

pub fn trials() -> [Trial; 1] {
    let has_node = Command::new("node").arg("--version").output().is_ok();
    let skip = !has_node && env::var("CI").as_deref() != Ok("true");
    if skip {
        eprintln!("skipped: the JavaScript back end, since node is not on PATH");
    }
    [trial("javascript".into(), passes_the_fixtures).with_ignored_flag(skip)]
}

fn passes_the_fixtures() {
    let is_run = |it: &&Fixture| {
        it.refused_at().is_none() && !LEFT_OUT.iter().any(|name| it.name.starts_with(name))
    };
    let mut scripts = String::new();
    let mut cases = Vec::new();
    for fixture in fixtures().iter().filter(is_run) {
        let (text, expected) = stress::sized_for(Engine::Interpreted, fixture);
        let module = verified(&text);
        let is_about_erasure = fixture.name.contains("erasure/");
        for mode in [Mode::Classes].into_iter().chain(is_about_erasure.then_some(Mode::Pointers)) {
            let name = format!("{} in {mode:?}", fixture.name);
            let script = translate::script(&erase_with(&module, mode));
            let script = script.unwrap_or_else(|error| panic!("{name}: {error}"));
            scripts += &format!("process => {{ {script} }},\n");
            cases.push((name, expected.clone()));
        }
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    let script = format!("const scripts = [{scripts}]; {DRIVER}");
    fs::write(&file, translate::on_large_stack(&script)).unwrap();
    let output = Command::new("node").arg(file.path()).output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    let mut outcomes = report.lines().map(outcome);
    for (name, expected) in cases {
        let crash = || panic!("{name}: {}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(outcomes.next().unwrap_or_else(crash).lines(), expected.lines(), "{name}");
    }
}

fn outcome(line: &str) -> Outcome {
    let (hex, error) = line.split_once(' ').unwrap();
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    let kind = |name| *TrapKind::ALL.iter().find(|kind| kind.name() == name).expect(error);
    Outcome {
        output: (0..hex.len()).step_by(2).map(byte).collect(),
        trap: error.strip_prefix("trap: ").map(kind),
    }
}
