//! Programs that must be refused: those of `fixtures/ocaml/refused.txt`, and ones past a limit.

use std::fs;
use std::process::Command;

use libtest_mimic::Failed;

use crate::{FILE_NAME, root};

/// Each program, with its diagnostic.
fn cases() -> Vec<(String, String)> {
    let text = fs::read_to_string(root().join("fixtures/ocaml/refused.txt")).unwrap();
    let case = |paragraph: &str| {
        let (program, diagnostic) = paragraph.trim_end().rsplit_once('\n').unwrap();
        (program.to_owned(), diagnostic.to_owned())
    };
    text.split("\n\n").map(case).collect()
}

fn diagnostic(program: &str) -> String {
    match ilx_ocaml::compile(FILE_NAME, program) {
        Ok(_) => "(accepted)".into(),
        Err(error) => {
            let rendered = error.render(program);
            rendered.lines().next().unwrap().replacen(&format!("{FILE_NAME}:"), "", 1)
        }
    }
}

pub fn match_their_diagnostics() -> Result<(), Failed> {
    for (program, expected) in cases() {
        assert_eq!(diagnostic(&program), expected, "{program}");
    }
    Ok(())
}

/// OCaml accepts exactly those that are said to be unsupported.
pub fn agree_with_ocamlopt() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    for (program, diagnostic) in cases() {
        fs::write(folder.path().join(FILE_NAME), &program)?;
        let mut compiler = Command::new("ocamlopt");
        compiler.args(["-stop-after", "typing", FILE_NAME]).current_dir(&folder);
        let is_valid = compiler.output()?.status.success();
        assert_eq!(is_valid, diagnostic.contains("not supported: "), "{program}");
    }
    Ok(())
}

/// Short programs that double at each step are refused, and do not use up time or memory.
pub fn limits_are_kept() -> Result<(), Failed> {
    let steps = |first: &str, step: &str| {
        let step =
            |i: u32| step.replace("OLD", &i.to_string()).replace("NEW", &(i + 1).to_string());
        first.to_owned() + &(0..40).map(step).collect::<String>()
    };
    let (large, copies) = ("this type is too large", "this expands the program to more than");
    let shared_case = "match () with () | exception Exit -> ".repeat(40) + "()";
    for (program, expected) in [
        (steps("let x0 = 1", " let xNEW = (xOLD, xOLD)"), "(accepted)"),
        (steps("let f0 x = (x, x)", " let fNEW x = fOLD (fOLD x)"), large),
        (steps("let x0 = []", " let xNEW = (xOLD, xOLD)"), "at most 1000 variables"),
        (steps("module M0 = List", " module MNEW = struct include MOLD include MOLD end"), copies),
        (
            steps(
                "module F0 () = struct end",
                " module FNEW () = struct module A = FOLD () module B = FOLD () end",
            ),
            copies,
        ),
        (shared_case, copies),
        (format!("let t = {}1", "1, ".repeat(1_000)), "a tuple may have at most 1000 parts"),
    ] {
        let found = diagnostic(&program);
        assert!(found.contains(expected), "{found}, for {program:.200}");
    }
    Ok(())
}
