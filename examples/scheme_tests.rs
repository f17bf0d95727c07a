//! Sessions with `examples/scheme`. In each, `;> ` marks the lines that it must print.

use std::io::{Read, Write, stdout};
use std::process::{Command, Stdio};

const START: &str = "the session starts\n";

/// The process that `transcript` starts runs only this.
#[test]
#[ignore = "it reads standard input"]
fn repl() {
    stdout().write_all(START.as_bytes()).unwrap();
    // This is the usual size of the main thread's stack.
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    thread.spawn(crate::main).unwrap().join().unwrap().unwrap();
    std::process::exit(0);
}

/// What the example writes to standard output and standard error, given `input`.
fn transcript(input: &str) -> String {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", "tests::repl"])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/scheme"))
        .stdin(Stdio::piped())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    assert!(child.wait().unwrap().success(), "{output}");
    output.split_once(START).unwrap().1.into()
}

fn check(session: &str) {
    let expected = session.lines().filter_map(|line| Some(line.split_once(";> ")?.1));
    assert_eq!(transcript(session).lines().collect::<Vec<_>>(), expected.collect::<Vec<_>>());
}

#[test]
fn special_forms() {
    check(include_str!("../fixtures/scheme/forms.scm"));
}

#[test]
fn data() {
    check(include_str!("../fixtures/scheme/data.scm"));
}

#[test]
fn redefinition_eval_and_errors() {
    check(include_str!("../fixtures/scheme/session.scm"));
}

#[test]
fn the_manual_and_deep_nesting() {
    let page = include_str!("../docs/scheme.md");
    let example = page.split("```").find_map(|block| block.strip_prefix("scheme\n")).unwrap();
    let nest = |depth| format!("{}0{}", "(not ".repeat(depth), ")".repeat(depth));
    let too_deep = format!("{} ;> error: the datum is nested too deeply", nest(5000));
    check(&format!("{example}\n{too_deep}\n{} ;> #t", nest(998)));
}
