//! Runs every fixture in every engine, and compares the engines on generated modules.
//!
//! Each pair has a name, so `cargo test --test conformance binders_6::erased` runs one.

mod agree;
mod binders;
mod erasure;
mod images;
mod javascript;
mod jumps;
mod stress;

use std::cell::RefCell;
use std::rc::Rc;

use ilx::host::Imports;
use ilx_tests::{Engine, Fixture, fixtures, verified};
use libtest_mimic::{Arguments, Trial};

fn main() {
    if let Some(program) = ilx_tests::image::inherited() {
        return images::run(&program);
    }
    let mut trials = Vec::new();
    for fixture in fixtures() {
        let name = fixture.name.clone();
        if let Some(line) = fixture.refused_at() {
            trials.push(trial(name, move || is_refused(&fixture, line)));
            continue;
        }
        for &engine in Engine::ALL.iter().chain(Engine::SPLIT) {
            let fixture = fixture.clone();
            let run = trial(format!("{name}::{engine}"), move || {
                let (text, expected) = stress::sized_for(engine, &fixture);
                expected.assert_is(&engine.run(&verified(&text)));
            });
            // Generated modules try those engines in every run.
            trials.push(run.with_ignored_flag(Engine::SPLIT.contains(&engine)));
        }
        trials.extend(erasure::trials(&fixture));
        trials.push(trial(format!("{name}::image"), move || images::check(&fixture)));
    }
    trials.extend(binders::trials());
    trials.extend(jumps::trials());
    trials.extend(javascript::trials());
    trials.extend(agree::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// A test that fails by panicking.
fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn is_refused(fixture: &Fixture, line: u32) {
    let module = ilx::parse("test.ilx", &fixture.text).and_then(ilx::Module::verify);
    let imports = Imports::standard(Rc::new(RefCell::new(std::io::sink())));
    let (span, message) = match module.map(|module| imports.check(&module)) {
        Err(error) => (error.span(), error.message()),
        Ok(Err(error)) => (error.span, error.message()),
        Ok(Ok(())) => panic!("it was accepted"),
    };
    assert_eq!(span.line, line, "{message}");
}
