//! OCaml as a front end for ILX.
//!
//! [`compile`] turns a file into a module with `fn main(): unit`, as [`Project`] does a program of
//! many files, and [`imports`] gives that module its arguments and streams.
//! `docs/ocaml.md` says what is supported.
//!
//! ```
//! use ilx::interpret::Interpreter;
//! use ilx_ocaml::Streams;
//!
//! let module = ilx_ocaml::compile("answer.ml", "let () = exit (6 * 7)")?;
//! let streams = Streams::standard();
//! let mut interpreter = Interpreter::new(&module, ilx_ocaml::imports(["answer.ml"], &streams))?;
//! assert_eq!(streams.finish(interpreter.call("main", &[]))?, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This is also the worked example of a front end. Its stages are:
//!
//! | module | from | to |
//! |---|---|---|
//! | `project` | the name of a module | its text |
//! | `syntax` | text | a syntax tree |
//! | `infer` | that tree, and the library's | a `typed` program without modules or labels |
//! | `tail_mod_cons` | the functions with that attribute | ones that make tail calls |
//! | `matching` | the patterns of a match | a decision tree |
//! | `translate` | the typed program | [`ilx::expr`] trees |
//!
//! The library is OCaml source in `stdlib/`, over the host imports of `primitives`.

#![forbid(unsafe_code)]

mod infer;
mod library;
mod limits;
mod matching;
mod primitives;
mod project;
mod source;
mod syntax;
mod table;
mod tail_mod_cons;
mod translate;
mod typed;
mod types;

use ilx::expr::Builder;
use ilx::{Error, Verified};

pub use self::primitives::{Grants, Streams, imports};
pub use self::project::Project;
use self::source::{FileId, Sources};

/// Compiles the OCaml program `text`, and reads no file. Diagnostics, backtraces and `Match_failure`
/// call its file `file_name`, from which it also takes the name of its module.
///
/// # Errors
///
/// The first syntax error, type error, unsupported feature or exceeded limit, with its place.
pub fn compile(file_name: &str, text: &str) -> Result<Verified, Error> {
    Project::new(file_name, text).compile()
}

fn compile_project(project: &Project) -> Result<Verified, Error> {
    // `stacker` would panic if the system refused it.
    if std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(limits::STACK_BYTES).is_err() {
        let message =
            format!("the system refused {} MiB of stack to compile it", limits::STACK_BYTES >> 20);
        let file = Sources::new(project).file_name(FileId::MAIN).clone();
        return Err(Error::new(file, ilx::Span::default(), message));
    }
    // Every stage recurses on trees, as does dropping one.
    stacker::grow(limits::STACK_BYTES, || {
        let builder = Builder::new();
        let sources = Sources::new(project);
        let translated = infer::infer(&sources).and_then(|mut program| {
            tail_mod_cons::transform(&mut program, &sources)?;
            translate::translate(&program, &sources, &builder)
        });
        if let Err(problem) = translated {
            let file = sources.file_name(problem.place.file).clone();
            return Err(Error::new(file, sources.position(problem.place), problem.message));
        }
        builder.finish().map_err(Error::from).map_err(|error| {
            let message = format!("the program's ILX is refused: {}", error.message());
            Error::new(error.file(), error.span(), message)
        })
    })
}
