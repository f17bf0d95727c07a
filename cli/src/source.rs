//! The sources of a program, and the module that they make.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ilx::host::Imports;
use ilx::{FunctionKind, Scope, Span, Type, Verified, limits};
use ilx_cli::failure::Failure;
use ilx_cli::host::Language;
use ilx_ocaml::Project;

use crate::args::Reading;

/// Where to report what is wrong with a file as a whole.
const START: Span = Span { line: 1, column: 1 };

pub struct Source {
    /// The name of the file on the command line.
    pub name: String,
    pub contents: Contents,
}

pub enum Contents {
    Ilx(String),
    Ocaml(Project),
}

impl Source {
    /// Reads a file, or standard input for `-`, and lists the folders that may hold more.
    pub fn read(path: &Path, reading: &Reading) -> Result<Source, Failure> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "<stdin>".into() } else { path.display().to_string() };
        let bytes = if is_stdin { read(io::stdin()) } else { File::open(path).and_then(read) };
        let bytes = bytes.map_err(|cause| Failure::Read { name: name.clone(), cause })?;
        // With no text to show, this renders as one line.
        let refuse = |span, why| Failure::Refused(ilx::Error::new(&*name, span, why).render(""));
        let is_empty =
            bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii().is_empty();
        let is_ocaml = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("ml"));
        let by_name = if is_ocaml { Language::Ocaml } else { Language::Ilx };
        let contents = match reading.language.unwrap_or(by_name) {
            Language::Ocaml => {
                Contents::Ocaml(with_folders(Project::new(&name, bytes), reading, is_stdin)?)
            }
            Language::Ilx if is_empty => return Err(refuse(START, "the file is empty")),
            Language::Ilx if !(reading.includes.is_empty() && reading.libraries.is_empty()) => {
                return Err(Failure::Usage("-I and --library go with OCaml"));
            }
            Language::Ilx => Contents::Ilx(String::from_utf8(bytes).map_err(|error| {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                refuse(end_of(&String::from_utf8_lossy(valid)), "the file is not UTF-8")
            })?),
        };
        Ok(Source { name, contents })
    }

    pub fn language(&self) -> Language {
        match self.contents {
            Contents::Ilx(_) => Language::Ilx,
            Contents::Ocaml(_) => Language::Ocaml,
        }
    }

    /// The source files in the program's folders.
    pub fn neighbours(&self) -> Vec<&Path> {
        match &self.contents {
            Contents::Ilx(_) => Vec::new(),
            Contents::Ocaml(project) => project.paths().collect(),
        }
    }

    pub fn module(&self) -> Result<Verified, Failure> {
        self.module_in(None)
    }

    /// The module, which may use the names of `scope` if it is ILX.
    pub fn module_in(&self, scope: Option<&Scope>) -> Result<Verified, Failure> {
        let module = match &self.contents {
            Contents::Ilx(text) => scope
                .map_or_else(|| ilx::parse(&self.name, text), |it| it.parse(&self.name, text))
                .and_then(ilx::Module::verify),
            Contents::Ocaml(project) => project.compile(),
        };
        module.map_err(|error| self.show(&error))
    }

    /// The module, if it has a `main` to run and imports nothing but `imports`.
    pub fn program(&self, imports: &Imports) -> Result<Verified, Failure> {
        let module = self.module()?;
        module.check_complete().map_err(|error| self.show(&error))?;
        let Some(main) = module.function_named("main").map(|id| &module[id]) else {
            return Err(self.refuse(START, "there is no `fn main(): unit` to run".into()));
        };
        let takes_nothing = main.params.is_empty() && main.generics.is_empty();
        if main.kind == FunctionKind::Import || !takes_nothing || main.result != Type::UNIT {
            let message = "expected `main` to be `fn main(): unit`";
            return Err(self.refuse(main.span.in_file(), message.into()));
        }
        imports.check(&module).map_err(|error| {
            self.show(&ilx::Error::new(error.source_name.clone(), error.span, error.message()))
        })?;
        Ok(module)
    }

    fn refuse(&self, span: Span, message: String) -> Failure {
        self.show(&ilx::Error::new(&*self.name, span, message))
    }

    /// `error`, with the line that it marks if that is in one of the sources.
    pub fn show(&self, error: &ilx::Error) -> Failure {
        Failure::Refused(match &self.contents {
            Contents::Ilx(text) => error.render(if error.file() == self.name { text } else { "" }),
            Contents::Ocaml(project) => project.render(error),
        })
    }
}

fn with_folders(
    mut project: Project,
    reading: &Reading,
    is_stdin: bool,
) -> Result<Project, Failure> {
    let unlisted =
        |folder: &Path, cause| Failure::Read { name: folder.display().to_string(), cause };
    if !is_stdin && !reading.alone {
        // A file can be readable in a folder that is not, and may well need nothing from there.
        _ = project.include_siblings();
    }
    for folder in &reading.includes {
        project.include(folder).map_err(|cause| unlisted(folder, cause))?;
    }
    for (name, folder) in &reading.libraries {
        project.include_library(name, folder).map_err(|cause| unlisted(folder, cause))?;
    }
    Ok(project)
}

/// Stops at the limit, since the input may have no end.
fn read(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes)? > limits::FILE_BYTES {
        let message = format!("the file has too many bytes: the limit is {}", limits::FILE_BYTES);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// The place just after `text`.
fn end_of(text: &str) -> Span {
    let lines = text.trim_start_matches('\u{feff}').split('\n');
    let (last, line) = lines.zip(1..).last().expect("even an empty text has a line");
    Span { line, column: last.chars().count() as u32 + 1 }
}
