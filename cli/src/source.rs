//! A source file, and the module that it makes.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ilx::host::Imports;
use ilx::{FunctionKind, Span, Type, Verified, limits};
use ilx_cli::failure::Failure;
use ilx_cli::host::Language;

use crate::args::Syntax;

/// Where to report what is wrong with a file as a whole.
const START: Span = Span { line: 1, column: 1 };

pub struct Source {
    pub name: String,
    pub text: String,
    pub language: Language,
}

impl Source {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path, syntax: &Syntax) -> Result<Source, Failure> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "<stdin>".into() } else { path.display().to_string() };
        let bytes = if is_stdin { read(io::stdin()) } else { File::open(path).and_then(read) };
        let bytes = bytes.map_err(|cause| Failure::Read { name: name.clone(), cause })?;
        let text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let span = end_of(&String::from_utf8_lossy(valid));
            // With no text to show, this renders as one line.
            Failure::Refused(ilx::Error::new(&*name, span, "the file is not UTF-8").render(""))
        })?;
        let is_ocaml = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("ml"));
        let by_name = if is_ocaml { Language::Ocaml } else { Language::Ilx };
        let source = Source { name, text, language: syntax.language.unwrap_or(by_name) };
        if source.text.trim_start_matches('\u{feff}').trim().is_empty() {
            return Err(source.refuse(START, "the file is empty".into()));
        }
        Ok(source)
    }

    pub fn module(&self) -> Result<Verified, Failure> {
        let Source { name, text, .. } = self;
        let module = match self.language {
            Language::Ilx => ilx::parse(name, text).and_then(ilx::Module::verify),
            Language::Ocaml => ilx_ocaml::compile(name, text),
        };
        module.map_err(|error| self.show(&error))
    }

    /// The module, if it has a `main` to run and imports nothing but `imports`.
    pub fn program(&self, imports: &Imports) -> Result<Verified, Failure> {
        let module = self.module()?;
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

    /// `error`, with the line that it marks if that is in this file.
    fn show(&self, error: &ilx::Error) -> Failure {
        let text = if error.file() == self.name { &self.text } else { "" };
        Failure::Refused(error.render(text))
    }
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
