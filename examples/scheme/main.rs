//! A Scheme that compiles each form into a running instance. `docs/scheme.md` describes it.

mod compile;
mod macros;
mod read;
mod session;
#[cfg(test)]
#[path = "../scheme_tests.rs"]
mod tests;

use std::io::{BufRead, IsTerminal, Write, stderr, stdin, stdout};

use ilx_jit::RunError;
use rustyline::error::ReadlineError;

fn main() -> read::Result<()> {
    let mut editor = stdin().is_terminal().then(rustyline::DefaultEditor::new).transpose()?;
    let mut lines = stdin().lock().split(b'\n');
    let next_line = |continues| {
        stdout().flush().ok()?;
        let Some(editor) = &mut editor else {
            return Some(String::from_utf8_lossy(&lines.next()?.ok()?).into_owned());
        };
        match editor.readline(if continues { "  " } else { "> " }) {
            Err(ReadlineError::Interrupted) => Some(String::new()),
            line => line.ok().inspect(|line| drop(editor.add_history_entry(line))),
        }
    };
    let (session, mut instance) = session::Session::start()?;
    for form in read::read(next_line, false) {
        if let Err(error) = session.eval(&mut instance, form) {
            let trap = error.downcast_ref().and_then(RunError::trap);
            let message = trap.map_or_else(|| error.to_string(), |trap| trap.kind.to_string());
            stdout().flush().and_then(|()| writeln!(stderr(), "error: {message}"))?;
        }
    }
    Ok(())
}
