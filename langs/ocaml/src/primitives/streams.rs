//! The standard streams of a running program, and how its run ends.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::rc::Rc;

use ilx::host::{Imports, RunError, TrapKind};

use super::define::{Bytes, Define};

/// A program's standard input, output and error. Clones share them.
///
/// Both outputs are buffered, as in OCaml, so end each run with [`Streams::finish`].
#[derive(Clone)]
pub struct Streams(Rc<RefCell<Channels>>);

struct Channels {
    input: BufReader<Box<dyn Read>>,
    output: BufWriter<Box<dyn Write>>,
    error: BufWriter<Box<dyn Write>>,
}

/// How `exit` leaves the program.
#[derive(Debug, thiserror::Error)]
#[error("the program exited with code {0}")]
struct Exit(u8);

impl Streams {
    /// The streams of this process.
    pub fn standard() -> Streams {
        Streams::new(io::stdin(), io::stdout(), io::stderr())
    }

    /// Any three streams.
    pub fn new(
        input: impl Read + 'static,
        output: impl Write + 'static,
        error: impl Write + 'static,
    ) -> Streams {
        Streams(Rc::new(RefCell::new(Channels {
            input: BufReader::new(Box::new(input)),
            output: BufWriter::with_capacity(1 << 16, Box::new(output)),
            error: BufWriter::new(Box::new(error)),
        })))
    }

    /// Flushes the outputs, and turns the result of calling `main` into an exit code.
    ///
    /// Running out of stack or memory is reported as OCaml reports it, with code 2, and a closed
    /// pipe ends the program quietly. Any other trap or failed write is returned.
    pub fn finish<T>(&self, result: Result<T, RunError>) -> Result<u8, RunError> {
        let Channels { output, error, .. } = &mut *self.0.borrow_mut();
        // OCaml's order, which shows when both go to one file.
        let flushed = error.flush().and(output.flush());
        let mut fatal = |name| writeln!(error, "Fatal error: exception {name}").map(|()| 2);
        let code = match result {
            Ok(_) => Ok(0),
            Err(RunError::Trap(trap)) => match trap.kind {
                TrapKind::StackOverflow => fatal("Stack_overflow").map_err(host_error),
                TrapKind::OutOfMemory if trap.reason.is_none() => {
                    fatal("Out_of_memory").map_err(host_error)
                }
                _ => Err(trap.into()),
            },
            Err(failure) => failure.downcast_ref().map(|&Exit(code)| code).ok_or(failure),
        };
        let flushed = flushed.and(error.flush()).map_err(host_error);
        let closed = |failure: &RunError| {
            failure
                .downcast_ref()
                .is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::BrokenPipe)
        };
        match (code, flushed) {
            (Err(failure), _) if closed(&failure) => Ok(0),
            (Ok(_), Err(failure)) if !closed(&failure) => Err(failure),
            (code, _) => code,
        }
    }

    pub(super) fn offer(&self, imports: &mut Imports) {
        imports.offer("exit", |(code,): (i64,)| Err::<(), _>(Exit(code as u8)));
        let streams = self.clone();
        imports.offer("write", move |(to, text): (_, Bytes)| {
            streams.write(to, |w| w.write_all(&text))
        });
        let streams = self.clone();
        imports.offer("write_char", move |(to, c)| streams.write(to, |w| w.write_all(&[c])));
        let streams = self.clone();
        imports
            .offer("write_int", move |(to, n): (_, i64)| streams.write(to, |w| write!(w, "{n}")));
        let streams = self.clone();
        imports.offer("flush", move |(to,)| streams.write(to, |w| w.flush()));
        let streams = self.clone();
        imports.offer("read_line", move |()| streams.read(|r, text| r.read_until(b'\n', text)));
        let streams = self.clone();
        imports.offer("read", move |(count,): (i64,)| {
            streams.read(|r, text| r.take(count as u64).read_to_end(text))
        });
    }

    fn write(
        &self,
        descriptor: i64,
        action: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let Channels { output, error, .. } = &mut *self.0.borrow_mut();
        action(if descriptor == 1 { output } else { error })
    }

    fn read(
        &self,
        action: impl FnOnce(&mut dyn BufRead, &mut Bytes) -> io::Result<usize>,
    ) -> io::Result<Bytes> {
        let mut text = Bytes::new();
        action(&mut self.0.borrow_mut().input, &mut text)?;
        Ok(text)
    }
}

fn host_error(error: io::Error) -> RunError {
    RunError::Host(error.into())
}
