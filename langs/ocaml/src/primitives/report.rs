//! The line with which an uncaught exception ends a program.
//!
//! Every program that can raise needs it, so the host puts it together, and a program compiles only
//! a call for each argument.

use std::cell::RefCell;
use std::rc::Rc;

use ilx::host::Imports;

use super::define::{Bytes, Define};
use super::format::escape;
use super::streams::Streams;

/// An argument as text. Its kind is `s` for a string, `f` for a float and `_` for any other.
struct Argument {
    kind: u8,
    text: Bytes,
}

pub fn offer(imports: &mut Imports, streams: &Streams) {
    let given = Rc::<RefCell<Vec<Argument>>>::default();
    let arguments = Rc::clone(&given);
    imports.offer("exception_argument", move |(kind, text)| {
        given.borrow_mut().push(Argument { kind, text })
    });
    streams.offer_one(
        imports,
        "report_exception",
        move |streams, (name, by_printexc): (Bytes, bool)| {
            let shown = describe(&name, &arguments.take(), by_printexc);
            streams.flush_all()?;
            streams.say(&[b"Fatal error: exception ", &shown[..], b"\n"].concat());
            std::io::Result::Ok(())
        },
    );
}

/// OCaml's runtime has one way to show an exception, and `Printexc` another that it uses if linked.
fn describe(name: &[u8], arguments: &[Argument], by_printexc: bool) -> Bytes {
    if by_printexc && let Some(words) = in_words(name, arguments) {
        return words;
    }
    let show = |Argument { kind, text }: &Argument| match kind {
        b's' if by_printexc => [b"\"", &escape(text, b'"')[..], b"\""].concat(),
        b's' => [b"\"", &text[..], b"\""].concat(),
        b'f' if !by_printexc => b"_".into(),
        _ => text.clone(),
    };
    match arguments {
        [] => name.into(),
        _ => [name, b"(", &Vec::from_iter(arguments.iter().map(show)).join(&b", "[..]), b")"]
            .concat(),
    }
}

fn in_words(name: &[u8], arguments: &[Argument]) -> Option<Bytes> {
    let (keyword, problem) = match name {
        b"Stack_overflow" => return Some(b"Stack overflow".into()),
        b"Out_of_memory" => return Some(b"Out of memory".into()),
        b"Match_failure" => ("match", "Pattern matching failed"),
        b"Assert_failure" => ("assert", "Assertion failed"),
        b"Undefined_recursive_module" => ("module", "Undefined recursive module"),
        _ => return None,
    };
    let [file, line, column] = arguments else { return None };
    let line = str::from_utf8(&line.text).ok()?;
    let start: i64 = str::from_utf8(&column.text).ok()?.parse().ok()?;
    let end = start + keyword.len() as i64;
    let place = format!("\", line {line}, characters {start}-{end}: {problem}");
    Some([b"File \"", &file.text[..], place.as_bytes()].concat())
}
