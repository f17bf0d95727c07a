//! Runs an OCaml program with `ocamlopt` or on an engine, and gives a transcript.

use std::fs;
use std::io;
use std::process::Command;

use ilx::Verified;
use ilx_ocaml::Streams;
use ilx_tests::{Captured, Engine, Room};
use tempfile::TempDir;

use crate::judge::Verdict;

/// Every program is compiled under this name, which shows in its exceptions.
const FILE_NAME: &str = "program.ml";

/// Linking an executable takes longer than compiling a program, so each is made a plugin of this.
const LOADER: &str = "
let () =
  try Dynlink.loadfile \"./program.cmxs\"
  with Dynlink.Error (Library's_module_initializers_failed e) -> raise e";

/// A folder in which `ocamlopt` builds and runs one program after another.
pub struct Ocamlopt {
    folder: TempDir,
}

impl Ocamlopt {
    pub fn new() -> Result<Ocamlopt, String> {
        let this = Ocamlopt { folder: tempfile::tempdir().map_err(|error| error.to_string())? };
        let options = "-I +dynlink -linkall -ccopt -rdynamic dynlink.cmxa -o loader";
        this.compile("ocamlopt", "loader.ml", LOADER, options)?;
        Ok(this)
    }

    pub fn run(&self, text: &str) -> Result<String, Verdict> {
        match self.compile("ocamlopt", FILE_NAME, text, "-w -a -shared -o program.cmxs") {
            // It has faults of its own, which a few generated programs in a hundred meet.
            Err(crash) if crash.contains("Misc.Fatal_error") => {
                return Err(Verdict::SetAside(crash));
            }
            result => result.map_err(Verdict::Invalid)?,
        }
        self.execute("./loader")
    }

    pub fn run_as_bytecode(&self, text: &str) -> Result<String, Verdict> {
        self.compile("ocamlc", FILE_NAME, text, "-w -a -o program.byte")
            .map_err(Verdict::Invalid)?;
        self.execute("ocamlrun program.byte")
    }

    fn execute(&self, command: &str) -> Result<String, Verdict> {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("ulimit -t 1; exec {command}")]).current_dir(&self.folder);
        // A small stack is quickly filled. Its size is in words.
        let run = shell.env("OCAMLRUNPARAM", "l=64k").output().expect("`sh` can be run");
        let code =
            run.status.code().ok_or(Verdict::Invalid(format!("it ends in {}", run.status)))?;
        Ok(transcript(&run.stdout, &run.stderr, code))
    }

    fn compile(&self, compiler: &str, name: &str, text: &str, options: &str) -> Result<(), String> {
        fs::write(self.folder.path().join(name), text).map_err(|error| error.to_string())?;
        let mut command = Command::new(compiler);
        command.args(options.split(' ')).arg(name).current_dir(&self.folder);
        let build = command.output().map_err(|error| format!("cannot run {compiler}: {error}"))?;
        if build.status.success() {
            Ok(())
        } else {
            Err(String::from_utf8_lossy(&build.stderr).into())
        }
    }
}

/// The module that `text` becomes, or the diagnostic.
pub fn translate(text: &str) -> Result<Verified, String> {
    ilx_ocaml::compile(FILE_NAME, text).map_err(|error| error.render(text))
}

pub fn run(module: &Verified, engine: Engine) -> String {
    let output = Captured::default();
    let errors = Captured::default();
    let streams = Streams::new(io::empty(), output.clone(), errors.clone());
    let imports = ilx_ocaml::imports([FILE_NAME], &streams);
    let result = engine.load(module, imports, &["main"], Room::Little)("main", &[]);
    match streams.finish(result.map(drop)) {
        Ok(code) => transcript(&output.take(), &errors.take(), code.into()),
        Err(error) => format!("{}{error}", lines(&output.take(), "")),
    }
}

fn transcript(output: &[u8], errors: &[u8], code: i32) -> String {
    format!("{}{}exit code {code}", lines(output, ""), lines(errors, " on standard error"))
}

fn lines(bytes: &[u8], suffix: &str) -> String {
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    lines.map(|line| format!("`{}`{suffix}\n", line.escape_ascii())).collect()
}
