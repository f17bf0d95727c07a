//! OCaml programs do on ILX what they do on OCaml: `fixtures/ocaml`, and the benchmarks.
//!
//! The slow trials are ignored unless asked for, as by `--release -- --ignored large`.

mod differential;
mod projects;
mod refusals;
mod streams;
mod translation;

use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use ilx::interpret::{Interpreter, Limits};
use ilx_jit::{Instance, Options, Program};
use ilx_ocaml::{Grants, Streams};
use ilx_tests::Captured;
use libtest_mimic::{Arguments, Failed, Trial};

/// Every program is compiled under this name, which shows in its exceptions.
const FILE_NAME: &str = "fixture.ml";

/// The stack of the programs in `fixtures/ocaml/small_stack`.
const SMALL_STACK: usize = 256 << 10;

#[derive(Clone)]
struct Case {
    source: PathBuf,
    arguments: Vec<String>,
    expected: String,
}

fn main() {
    if let Some(program) = ilx_tests::image::inherited() {
        run_image(&program);
    }
    let arguments = Arguments::from_args();
    let root = root();
    let skip_ocamlopt = !has_ocamlopt() && env::var("CI").as_deref() != Ok("true");
    if skip_ocamlopt {
        eprintln!("skipped: the check of the fixtures against ocamlopt, which is not on PATH");
    }
    let mut trials = Vec::new();
    for case in ["language", "library", "small_stack"]
        .iter()
        .flat_map(|set| fixtures(&root.join("fixtures/ocaml").join(set)))
    {
        trials.push(case.trial("interpreted", interpreted));
        trials.push(case.trial("compiled", saved));
        trials.push(case.trial("rechecked", rechecked));
        if case.has_small_stack() {
            trials.push(case.trial("unoptimised", unoptimised));
        }
        trials.push(case.trial("ocamlopt", ocamlopt).with_ignored_flag(skip_ocamlopt));
    }
    for set in ["untuned", "programs", "fresh", "everyday", "effects", "fibers"] {
        for [small, large] in benchmarks(&root.join("bench").join(set)) {
            trials.push(small.trial("rechecked", rechecked));
            trials
                .push(small.trial("interpreted", interpreted).with_ignored_flag(set != "programs"));
            trials.push(large.trial("large", compiled).with_ignored_flag(true));
        }
    }
    trials.push(Trial::test("refused", refusals::match_their_diagnostics));
    trials.push(
        Trial::test("ocamlopt::refused", refusals::agree_with_ocamlopt)
            .with_ignored_flag(skip_ocamlopt),
    );
    trials.push(Trial::test("manual", manual));
    trials.push(Trial::test("specialised", translation::comparisons_are_specialised));
    trials.push(Trial::test("identity", translation::only_compared_types_have_identity));
    trials.push(Trial::test("guards", translation::only_handlers_of_exhaustion_are_guarded));
    trials.push(Trial::test("backtrace", translation::a_trap_names_source_lines));
    trials.push(Trial::test("boxes", translation::a_box_is_not_compared));
    trials.push(Trial::test("reraised", translation::a_backtrace_survives_handlers));
    trials.push(Trial::test("limits", refusals::limits_are_kept));
    trials.extend(differential::trials(skip_ocamlopt));
    trials.extend(projects::trials(skip_ocamlopt));
    trials.push(Trial::test("streams::input", streams::input_gives_what_has_arrived));
    trials.push(Trial::test("streams::failures", streams::failures_raise_sys_error));
    trials.push(Trial::test("streams::grants", streams::the_system_needs_grants));
    trials.push(Trial::test("streams::forgotten", streams::forgotten_files_are_written_and_closed));
    trials.push(Trial::test("streams::time", streams::waiting_takes_no_processor_time));
    libtest_mimic::run(&arguments, trials).exit();
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn fixtures(folder: &Path) -> Vec<Case> {
    let mut sources: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "ml"));
    sources.sort();
    let case = |source: PathBuf| {
        let expected = fs::read_to_string(source.with_extension("expected"));
        Case {
            source,
            arguments: Vec::new(),
            expected: expected.unwrap_or("(not recorded)".into()),
        }
    };
    sources.into_iter().map(case).collect()
}

/// Each benchmark at its small size and its standard one.
fn benchmarks(folder: &Path) -> Vec<[Case; 2]> {
    let case = |line: &str| {
        let columns: Vec<&str> = line.split('\t').collect();
        let source = folder.join(columns[0]).with_extension("ml");
        [1, 3].map(|at| Case {
            source: source.clone(),
            arguments: vec![columns[at].into()],
            expected: format!("{}\n", columns[at + 1]),
        })
    };
    fs::read_to_string(folder.join("cases.tsv")).unwrap().lines().skip(1).map(case).collect()
}

impl Case {
    fn trial(&self, engine: &str, run: fn(&Case) -> Result<String, Failed>) -> Trial {
        let name = format!("{engine}::{}", self.source.file_stem().unwrap().display());
        let (case, record) =
            (self.clone(), engine == "ocamlopt" && env::var_os("RECORD").is_some());
        Trial::test(name, move || {
            let found = run(&case)?;
            if record {
                return Ok(fs::write(case.source.with_extension("expected"), found)?);
            }
            let [expected, found] =
                [&case.expected, &found].map(|text| text.split('\n').chain(["(the end)"]));
            match expected.zip(found).zip(1..).find(|((expected, found), _)| expected != found) {
                Some(((expected, found), line)) => {
                    Err(format!("line {line}\nexpected: {expected}\n   found: {found}").into())
                }
                None => Ok(()),
            }
        })
    }

    fn options(&self, options: Options) -> Options {
        let options = options.entry_points(["main"]);
        if self.has_small_stack() { options.stack_limit(SMALL_STACK) } else { options }
    }

    fn has_small_stack(&self) -> bool {
        self.source.parent().is_some_and(|folder| folder.ends_with("small_stack"))
    }

    fn input(&self) -> Vec<u8> {
        fs::read(self.source.with_extension("input")).unwrap_or_default()
    }
}

/// A run in the form of a `.expected` file.
fn transcript(output: &[u8], error: &[u8], code: i32) -> String {
    let mut text = String::from_utf8_lossy(output).into_owned();
    if !error.is_empty() {
        text += &format!("\n--- stderr\n{}", String::from_utf8_lossy(error));
    }
    if code != 0 {
        text += &format!("\n--- exit {code}\n");
    }
    text
}

type RunResult = Result<(), ilx::host::RunError>;

fn on_ilx(
    case: &Case,
    run: impl FnOnce(&ilx::Verified, ilx::host::Imports) -> Result<RunResult, Failed>,
) -> Result<String, Failed> {
    let text = fs::read_to_string(&case.source)?;
    let module = ilx_ocaml::compile(FILE_NAME, &text).map_err(|error| error.render(&text))?;
    let (output, error) = (Captured::default(), Captured::default());
    let streams = Streams::new(Cursor::new(case.input()), output.clone(), error.clone())
        .granting(Grants::all());
    let arguments = [FILE_NAME].into_iter().chain(case.arguments.iter().map(String::as_str));
    let code = streams.finish(run(&module, ilx_ocaml::imports(arguments, &streams))?)?;
    Ok(transcript(&output.take(), &error.take(), code.into()))
}

fn interpreted(case: &Case) -> Result<String, Failed> {
    let mut limits = Limits::default();
    if case.has_small_stack() {
        limits = limits.stack_bytes(SMALL_STACK);
    }
    on_ilx(case, |module, imports| {
        Ok(Interpreter::with_limits(module, imports, limits)?.call("main", &[]).map(drop))
    })
}

fn compiled(case: &Case) -> Result<String, Failed> {
    compiled_with(case, Options::default())
}

fn rechecked(case: &Case) -> Result<String, Failed> {
    compiled_with(case, Options::default().recheck(true))
}

/// Compiles it, and runs the saved image in a fresh process.
fn saved(case: &Case) -> Result<String, Failed> {
    let text = fs::read_to_string(&case.source)?;
    let module = ilx_ocaml::compile(FILE_NAME, &text).map_err(|error| error.render(&text))?;
    let program = Program::compile(&module, &case.options(Options::default().prepare_image(true)))?;
    let folder = tempfile::tempdir()?;
    let input = folder.path().join("input");
    fs::write(&input, case.input())?;
    let mut process = ilx_tests::image::fresh_process(&program, folder.path());
    let run = process.args(&case.arguments).stdin(fs::File::open(input)?).output()?;
    let code = run.status.code().ok_or_else(|| run.status.to_string())?;
    Ok(transcript(&run.stdout, &run.stderr, code))
}

/// What that process does.
fn run_image(program: &ilx_jit::runtime::Program) -> ! {
    let streams = Streams::standard();
    let arguments = [FILE_NAME.to_owned()].into_iter().chain(env::args().skip(1));
    let mut instance = Instance::new(program, ilx_ocaml::imports(arguments, &streams)).unwrap();
    std::process::exit(streams.finish(instance.run_main()).unwrap().into())
}

fn unoptimised(case: &Case) -> Result<String, Failed> {
    compiled_with(case, Options::default().optimise(false))
}

fn compiled_with(case: &Case, options: Options) -> Result<String, Failed> {
    on_ilx(case, |module, imports| {
        let program = Program::compile(module, &case.options(options))?;
        Ok(Instance::new(&program, imports)?.run_main())
    })
}

/// The first two blocks of `docs/ocaml.md` are a program and a command that runs it.
fn manual() -> Result<(), Failed> {
    let page = fs::read_to_string(root().join("docs/ocaml.md"))?;
    let mut blocks =
        page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1);
    let (program, console) = (blocks.next().unwrap(), blocks.next().unwrap());
    let (command, output) = console.split_once('\n').unwrap();
    let folder = tempfile::tempdir()?;
    let arguments = command.split(' ').skip(4).map(String::from).collect();
    let case = Case { source: folder.path().join(FILE_NAME), arguments, expected: output.into() };
    fs::write(&case.source, program)?;
    assert_eq!(compiled(&case)?, case.expected);
    Ok(())
}

fn has_ocamlopt() -> bool {
    Command::new("ocamlopt").arg("-version").output().is_ok()
}

fn ocamlopt(case: &Case) -> Result<String, Failed> {
    let folder = tempfile::tempdir()?;
    let file = |name| folder.path().join(name);
    fs::copy(&case.source, file(FILE_NAME))?;
    fs::write(file("input"), case.input())?;
    let mut compiler = Command::new("ocamlopt");
    compiler.args([FILE_NAME, "-o", "program"]).current_dir(&folder);
    let build = compiler.output().map_err(|error| format!("cannot run ocamlopt: {error}"))?;
    if !build.status.success() {
        return Err(String::from_utf8_lossy(&build.stderr).into());
    }
    let input = fs::File::open(file("input"))?;
    let mut program = Command::new(file("program"));
    if case.has_small_stack() {
        program.env("OCAMLRUNPARAM", format!("l={}", SMALL_STACK / size_of::<u64>()));
    }
    let run = program.args(&case.arguments).stdin(input).output()?;
    Ok(transcript(&run.stdout, &run.stderr, run.status.code().ok_or("a signal ended it")?))
}
