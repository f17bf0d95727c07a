//! The library against OCaml's, on generated arguments: `fixtures/ocaml/differential`.

use std::fmt::Write;
use std::process::Command;
use std::{env, fs};

use libtest_mimic::{Failed, Trial};

use crate::{Case, FILE_NAME, compiled, interpreted, ocamlopt, root};

/// The programs that follow the harness. `channels` closes standard input, and `wrappers` changes
/// how exceptions are shown.
const PROGRAMS: [&str; 15] = [
    "array",
    "containers",
    "dynarray",
    "format",
    "list",
    "numbers",
    "printf",
    "random",
    "scanf",
    "seq",
    "system",
    "text",
    "trees",
    "channels",
    "wrappers",
];

/// A short run of every program at once, and a long run of each, which is ignored unless asked for.
pub fn trials(skip_ocamlopt: bool) -> Vec<Trial> {
    let short = Trial::test("differential", || agree(&checks(&PROGRAMS)?, 3, interpreted));
    let tools = [("tables", None), ("code", Some("-ml"))].map(|(name, option)| {
        Trial::test(format!("generated::{name}"), move || {
            agree(&generated(option)?, 8, interpreted)
        })
    });
    let long = PROGRAMS.map(|name| {
        Trial::test(format!("differential::{name}"), move || {
            agree(&checks(&[name])?, 2_000, compiled)
        })
        .with_ignored_flag(true)
    });
    [short]
        .into_iter()
        .chain(tools)
        .map(|trial| trial.with_ignored_flag(skip_ocamlopt))
        .chain(long)
        .collect()
}

fn read(path: &str) -> std::io::Result<String> {
    fs::read_to_string(root().join("fixtures/ocaml").join(path))
}

fn checks(programs: &[&str]) -> Result<String, Failed> {
    let mut text = String::new();
    for name in programs {
        write!(
            text,
            "module Checks_of_{name} = struct\n{}end\n",
            read(&format!("differential/{name}.ml"))?
        )?;
    }
    Ok(text)
}

/// The parser and lexer of `fixtures/ocaml/generated` as OCaml's tools write them, and their checks.
fn generated(lexer_option: Option<&str>) -> Result<String, Failed> {
    let folder = tempfile::tempdir()?;
    let mut text = String::new();
    for (module, tool, option, source) in [
        ("Parser", "ocamlyacc", None, "parser.mly"),
        ("Lexer", "ocamllex", lexer_option, "lexer.mll"),
    ] {
        let path = folder.path().join(source);
        fs::write(&path, read(&format!("generated/{source}"))?)?;
        let run = Command::new(tool).args(option).arg(source).current_dir(&folder).output()?;
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
        write!(
            text,
            "module {module} = struct\n{}\nend\n",
            fs::read_to_string(path.with_extension("ml"))?
        )?;
    }
    Ok(text + &read("generated/main.ml")?)
}

/// Calls each function `rounds` times, and reports the first call of each that differs.
fn agree(
    checks: &str,
    rounds: usize,
    run: fn(&Case) -> Result<String, Failed>,
) -> Result<(), Failed> {
    let seed: u32 = env::var("SEED").map_or(Ok(1), |seed| seed.parse())?;
    let text = read("differential/harness.ml")? + checks;
    let folder = tempfile::tempdir()?;
    let case = Case {
        source: folder.path().join(FILE_NAME),
        arguments: vec![seed.to_string(), rounds.to_string()],
        expected: String::new(),
    };
    fs::write(&case.source, text)?;
    fs::write(case.source.with_extension("input"), lines(seed, 20 * rounds))?;

    let expected = ocamlopt(&case)?;
    assert!(expected.lines().count() > rounds && !expected.contains("\n--- exit"), "{expected}");
    let found = run(&case)?;
    let pairs = expected.lines().chain(["(the end)"]).zip(found.lines().chain(["(the end)"]));
    let mut differences: Vec<_> = pairs.filter(|(expected, found)| expected != found).collect();
    differences.dedup_by_key(|(expected, _)| expected.split(' ').next());
    let mut report = String::new();
    for (expected, found) in differences.iter().take(20) {
        writeln!(report, "expected: {expected}\n   found: {found}")?;
    }
    if report.is_empty() { Ok(()) } else { Err(report.into()) }
}

/// Standard input: numbers, and text of all lengths, without a newline at the end.
fn lines(seed: u32, count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let line = |_| match random.u8(..4) {
        0 => random.i16(..).to_string(),
        1 => "1.5\r".into(),
        _ => "a b".repeat(random.usize(..40)),
    };
    (0..count).map(line).collect::<Vec<_>>().join("\n")
}
