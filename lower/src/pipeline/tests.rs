//! Runs the files in `lower/tests`, each of which shows what one pass does and must not do.
//!
//! A file starts with a module in ILX text, which declares what its SSA may name, and has `fn f`
//! among its functions only if its cases call that. Each case is:
//!
//! ```text
//! === what the case shows
//! --- run PASS...            (if not just the pass that the file is named after)
//! SSA of a function
//! --- becomes                (or `--- stays`, and nothing more)
//! its SSA afterwards
//! ```
//!
//! `ILX_BLESS=1` rewrites what follows each `--- becomes`. It never excuses a `--- stays`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::*;
use crate::catalog::Signature;
use crate::options::Options;
use crate::ssa::{Listing, parse};
use crate::testing::{erased, with_program};
use crate::world::Root;
use crate::{Diagnostics, Lowerer};

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == extension));
    paths.sort();
    assert!(!paths.is_empty(), "{folder} has no tests");
    paths
}

/// The listings of `ssa` before and after `passes`. It is the body of the function that it names,
/// or else of a new one. The program's other functions have been through the first stage.
fn before_and_after(module: &str, ssa: &str, passes: &str) -> [String; 2] {
    let has = |word| passes.split(' ').any(|it| it == word);
    let options = Options {
        open_world: !has("closed"),
        is_slice: false,
        diagnostics: Diagnostics {
            verify: true,
            recheck: has("recheck"),
            ..Diagnostics::default()
        },
        ..Options::default()
    };
    let passes = passes.split(' ').filter(|word| !["closed", "recheck", "whole"].contains(word));
    with_program(module, &options, |program, others| {
        let name = ssa.lines().find(|line| line.contains("->")).unwrap().split(' ').next().unwrap();
        let id = program.functions.declare(name, Signature::default());
        let symbols = program.runner.symbols(program.catalog, &program.functions);
        let (parsed_id, mut func) = parse(ssa, symbols).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(parsed_id, id, "the module has a `{name}` too");
        program.functions.entries[id].signature =
            Signature { params: func.tys(func.params()), results: func.results.clone() };
        program.begin_with(id, &mut func);
        let list = |program: &mut Program, func: &Function| {
            let symbols = program.runner.symbols(program.catalog, &program.functions);
            Listing { id, func, symbols }.to_string()
        };
        let before = list(program, &func);

        if has("whole") || has("decide-tests") {
            program.install(id, func.clone());
            let roots = [&[id], others].concat();
            let reached = reach(program, &roots, &program.shared.live);
            let flow = analyse_flow(program, &roots, &reached);
            if has("whole") {
                program.enter_whole_unit(&roots, reached, flow);
                program.begin_with(id, &mut func);
            } else {
                program.enter_finishing(flow, &reached);
            }
        }
        let mut job = Job::new(program, id, &func);
        for pass in passes.map(|name| Pass::named(name).expect("there is such a pass")) {
            match pass {
                Pass::Simplify => _ = job.simplify(&mut func),
                Pass::Tidy => _ = job.run(pass, &mut func, |_, func| crate::ssa::tidy(func) | true),
                Pass::TieMarks => _ = job.run(pass, &mut func, |_, func| passes::tie_marks(func)),
                _ => _ = run(&mut job, pass, &mut func),
            }
        }
        [before, list(program, &func)]
    })
}

/// The file as it should be, and what is wrong with it besides.
fn check(text: &str, pass: &str, complaints: &mut String) -> String {
    let mut cases = text.split("\n=== ");
    let module = cases.next().unwrap();
    let mut blessed = module.to_string();
    let default = module.lines().find_map(|line| line.strip_prefix("// run ")).unwrap_or(pass);
    for case in cases {
        let (title, rest) = case.split_once('\n').unwrap();
        let (passes, rest) = rest
            .strip_prefix("--- run ")
            .map_or((default, rest), |it| it.split_once('\n').unwrap());
        let (ssa, verdict) = rest.split_once("--- ").expect("a case has a verdict");
        println!("{pass}: {title}");
        let [before, after] = before_and_after(module, ssa, passes);
        let given = case.strip_suffix(verdict).unwrap();
        let stays = verdict.trim() == "stays";
        if stays != (before == after) {
            writeln!(complaints, "{pass}: {title}\n{before}gave\n{after}").unwrap();
        }
        let verdict = if stays { verdict.into() } else { format!("becomes\n{after}") };
        write!(blessed, "\n=== {given}{verdict}").unwrap();
    }
    blessed
}

#[test]
fn each_pass_does_what_its_file_shows() {
    let mut complaints = String::new();
    for path in files("tests", "ssa") {
        let text = std::fs::read_to_string(&path).unwrap();
        let blessed = check(&text, path.file_stem().unwrap().to_str().unwrap(), &mut complaints);
        if std::env::var_os("ILX_BLESS").is_some() {
            std::fs::write(&path, &blessed).unwrap();
            continue;
        }
        for (given, got) in
            text.split("\n=== ").zip(blessed.split("\n=== ")).filter(|(a, b)| a != b)
        {
            writeln!(complaints, "{} has\n{given}\nbut the result is\n{got}", path.display())
                .unwrap();
        }
    }
    assert!(complaints.is_empty(), "{complaints}");
}

#[test]
fn each_pass_has_a_case_where_it_fires_and_one_where_it_must_not() {
    // These two make code and facts for the others, whose files show them.
    for pass in Pass::ALL.iter().filter(|pass| !matches!(pass, Pass::Build | Pass::Flow)) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/{pass}.ssa"));
        let text = std::fs::read_to_string(path).unwrap_or_default();
        assert!(text.contains("--- becomes") && text.contains("--- stays"), "{pass} lacks a case");
    }
}

/// The modules of the fixtures for the optimiser, lowered with `diagnostics`.
fn lowered_fixtures(
    diagnostics: &Diagnostics,
) -> impl Iterator<Item = (Lowerer, crate::ssa::Unit)> {
    let paths =
        ["../fixtures/optimiser", "../fixtures/conformance/programs"].map(|it| files(it, "ilx"));
    paths.into_iter().flatten().map(move |path| {
        let module = erased(&std::fs::read_to_string(path).unwrap());
        let main = Root::Function(module.function_named("main").unwrap(), [].into());
        let options =
            Options { diagnostics: diagnostics.clone(), open_world: false, ..Options::default() };
        let mut lowerer = Lowerer::new(module, options);
        let unit = lowerer.lower(&[main]).unwrap();
        (lowerer, unit)
    })
}

#[test]
fn listings_parse_back() {
    for (lowerer, unit) in lowered_fixtures(&Diagnostics::default()) {
        let symbols = &lowerer.symbols(&unit);
        for (id, func) in &unit.functions {
            let text = Listing { id: *id, func, symbols }.to_string();
            let (id, func) =
                parse(&text, symbols).unwrap_or_else(|error| panic!("{error}\n{text}"));
            assert_eq!(Listing { id, func: &func, symbols }.to_string(), text);
        }
    }
}

#[test]
fn a_limit_on_changes_keeps_the_first_ones() {
    let text =
        std::fs::read_to_string(&files("../fixtures/conformance/programs", "ilx")[0]).unwrap();
    let module = erased(&text);
    let report = |max_changes| {
        let diagnostics = Diagnostics { verify: true, max_changes, ..Diagnostics::default() };
        let mut lowerer =
            Lowerer::new(module.clone(), Options { diagnostics, ..Options::default() });
        lowerer
            .lower(&[Root::Function(module.function_named("main").unwrap(), [].into())])
            .unwrap();
        lowerer.report().clone()
    };
    let all = report(None).changes();
    assert!(all > 20);
    let mut earlier = report(Some(0));
    assert_eq!((earlier.changes(), earlier.last_change()), (0, None));
    for limit in (1..=all).step_by(all / 10) {
        let report = report(Some(limit));
        assert_eq!(report.changes(), limit);
        assert!(report.last_change().is_some());
        assert!(report.of(Pass::Inline).changes >= earlier.of(Pass::Inline).changes);
        earlier = report;
    }
}

/// `lib.rs` declares the modules from the bottom up.
#[test]
fn each_module_uses_only_those_declared_before_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let declared =
        root.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    let modules: Vec<&str> = declared.map(|line| line.trim_end_matches(';')).collect();
    assert!(modules.contains(&"passes"));
    for (index, module) in modules.iter().enumerate() {
        let mut pending = vec![source.join(module), source.join(module).with_extension("rs")];
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else if path.is_file() && !path.ends_with("tests.rs") {
                let text = std::fs::read_to_string(&path).unwrap();
                let mut code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
                let later = |line: &&str| {
                    modules[index + 1..].iter().any(|it| line.contains(&format!("crate::{it}::")))
                };
                assert_eq!(code.find(later), None, "in {}", path.display());
            }
        }
    }
}

#[test]
fn the_manual_shows_what_is_printed_and_names_every_pass() {
    let page = |name| {
        std::fs::read_to_string(format!("{}/../docs/{name}.md", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
    };
    let (ssa, optimiser) = (page("ssa"), page("optimiser"));
    let block = |fence| ssa.split_once(fence).unwrap().1.split_once("```").unwrap().0;
    let module = erased(block("```ilx\n"));
    let root = Root::Function(module.function_named("largest").unwrap(), [].into());
    let mut lowerer = Lowerer::new(module, Options::default());
    let unit = lowerer.lower(&[root]).unwrap();
    assert_eq!(lowerer.display(&unit), block("```ssa\n"));
    for pass in Pass::ALL {
        assert!(optimiser.contains(&format!("`{pass}`")), "the manual lacks `{pass}`");
    }
}
