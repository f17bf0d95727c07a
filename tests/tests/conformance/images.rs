//! Runs each fixture from a saved image, in a fresh process.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

use ilx::host::{Imports, TrapKind};
use ilx_jit::{Instance, Options, Program, runtime};
use ilx_tests::{Engine, Fixture, Outcome, image, verified};

pub fn check(fixture: &Fixture) {
    let (text, expected) = crate::stress::sized_for(Engine::OpenWorld, fixture);
    let options = Options::default().entry_points(["main"]).prepare_image(true);
    let program = Program::compile(&verified(&text), &options).expect("it compiles");
    let folder = tempfile::tempdir().unwrap();
    let run = image::fresh_process(&program, folder.path()).output().unwrap();
    let error = String::from_utf8_lossy(&run.stderr);
    assert!(run.status.success(), "{}: {error}", run.status);
    let trap = TrapKind::ALL.iter().copied().find(|kind| kind.name() == error);
    expected.assert_is(&Outcome { output: run.stdout, trap });
}

/// What the fresh process does. It reports a trap by name on standard error.
pub fn run(program: &runtime::Program) {
    let output = Rc::new(RefCell::new(Vec::new()));
    let mut instance = Instance::new(program, Imports::standard(Rc::clone(&output))).unwrap();
    if let Err(error) = instance.run_main() {
        if let Some(exception) = error.exception() {
            instance.describe(exception).expect("an image can show what it throws");
        }
        eprint!("{}", error.trap().expect("only a trap ends a fixture").kind);
    }
    io::stdout().write_all(&output.take()).unwrap();
}
