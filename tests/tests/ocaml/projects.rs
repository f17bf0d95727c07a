//! The programs of many files in `fixtures/ocaml/projects`.

use std::fs;
use std::path::Path;
use std::process::Command;

use ilx::interpret::Interpreter;
use ilx_jit::{Instance, Options, Program};
use ilx_ocaml::{Grants, Project, Streams};
use libtest_mimic::{Failed, Trial};

use crate::{Captured, root, transcript};

/// Builds and runs a folder as one would without ILX.
const WITH_OCAMLOPT: &str = "ocamlopt -w -a $(ocamldep -sort *.mli *.ml) -o main && ./main";

/// The tool that makes OCaml of a file with each extension. What they write is not kept with the
/// fixtures, since much of it is OCaml's own text.
const GENERATORS: [(&str, &str); 2] = [("mll", "ocamllex"), ("mly", "ocamlyacc")];

type Engine = fn(&Path) -> Result<String, Failed>;

pub fn trials(lacks_ocaml: bool) -> Vec<Trial> {
    let engines: [(&str, Engine); 4] = [
        ("interpreted", |folder| on_ilx(folder, None)),
        ("rechecked", |folder| on_ilx(folder, Some(Options::default().recheck(true)))),
        ("unoptimised", |folder| on_ilx(folder, Some(Options::default().optimise(false)))),
        ("ocamlopt", ocamlopt),
    ];
    let mut trials = Vec::new();
    for project in fs::read_dir(root().join("fixtures/ocaml/projects")).unwrap() {
        let project = project.unwrap().path();
        let mut files = fs::read_dir(&project).unwrap();
        let is_generated = files.any(|file| generator(&file.unwrap().path()).is_some());
        for (engine, run) in engines {
            let name = format!("{engine}::projects::{}", project.file_name().unwrap().display());
            let project = project.clone();
            let trial = Trial::test(name, move || check(&project, run));
            let is_impossible = lacks_ocaml && (is_generated || engine == "ocamlopt");
            trials.push(trial.with_ignored_flag(is_impossible));
        }
    }
    trials
}

fn generator(file: &Path) -> Option<&'static str> {
    let extension = file.extension()?;
    GENERATORS.iter().find(|&&(own, _)| extension == own).map(|&(_, tool)| tool)
}

fn check(project: &Path, run: Engine) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    for file in fs::read_dir(project)? {
        let name = file?.file_name();
        fs::copy(project.join(&name), folder.path().join(&name))?;
        if let Some(tool) = generator(Path::new(&name)) {
            assert!(Command::new(tool).arg(&name).current_dir(&folder).output()?.status.success());
        }
    }
    assert_eq!(run(folder.path())?, fs::read_to_string(project.join("expected"))?);
    Ok(())
}

/// Compiles with these options, or interprets if there are none.
fn on_ilx(folder: &Path, options: Option<Options>) -> Result<String, Failed> {
    let main = folder.join("main.ml");
    let mut project = Project::new(&main.to_string_lossy(), fs::read(&main)?);
    project.include_siblings()?;
    let module = project.compile().map_err(|error| project.render(&error))?;
    let (output, error) = (Captured::default(), Captured::default());
    let streams = Streams::new(std::io::empty(), output.clone(), error.clone());
    let streams = streams.granting(Grants::all());
    let imports = ilx_ocaml::imports(["main.ml"], &streams);
    let outcome = match options {
        Some(options) => {
            let program = Program::compile(&module, &options.entry_points(["main"]))?;
            Instance::new(&program, imports)?.run_main()
        }
        None => Interpreter::new(&module, imports)?.call("main", &[]).map(drop),
    };
    let code = streams.finish(outcome)?;
    Ok(transcript(&output.take(), &error.take(), code.into()))
}

fn ocamlopt(folder: &Path) -> Result<String, Failed> {
    let run = Command::new("sh").args(["-c", WITH_OCAMLOPT]).current_dir(folder).output()?;
    Ok(transcript(&run.stdout, &run.stderr, run.status.code().ok_or("a signal ended it")?))
}
