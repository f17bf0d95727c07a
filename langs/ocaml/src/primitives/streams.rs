//! The standard streams of a running program, and how its run ends.

use std::cell::RefCell;
use std::io::{self, BufWriter, Read, Write};
use std::rc::Rc;

use ilx::host::{Imports, RunError, TrapKind};

use super::define::{Arguments, Bytes, Define, Outcome};

/// A program's standard input, output and error. Clones share them.
///
/// Both outputs are buffered, as in OCaml, so end each run with [`Streams::finish`].
#[derive(Clone)]
pub struct Streams(Rc<RefCell<Channels>>);

struct Channels {
    input: Box<dyn Read>,
    output: Output,
    error: Output,
    /// Why the last read or write failed, and the descriptor of its stream.
    failure: Option<(i64, io::Error)>,
}

struct Output {
    writer: BufWriter<Box<dyn Write>>,
    /// Whether the program has been given a `Sys_error` for this stream.
    is_known_to_fail: bool,
}

/// The size of OCaml's buffers, which shows in how much one `input` can return.
const BLOCK_BYTES: usize = 1 << 16;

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
            input: Box::new(input),
            output: Output::new(output),
            error: Output::new(error),
            failure: None,
        })))
    }

    /// Flushes the outputs, and turns the result of calling `main` into an exit code.
    ///
    /// Running out of stack or memory is reported as OCaml reports it, with code 2, and a closed
    /// pipe ends the program quietly. Any other trap is returned, and so is a failure to write what
    /// is left, unless the program has already had a `Sys_error` for that stream.
    pub fn finish<T>(&self, result: Result<T, RunError>) -> Result<u8, RunError> {
        let Channels { output, error, .. } = &mut *self.0.borrow_mut();
        // OCaml's order, which shows when both go to one file.
        let flushed = error.finish().and(output.finish());
        let mut fatal = |name| writeln!(error.writer, "Fatal error: exception {name}").map(|()| 2);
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
        let flushed = flushed.and(error.finish()).map_err(host_error);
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
        self.offer_one(imports, "write", |channels, (to, text): (_, Bytes)| {
            channels.write(to, |w| w.write_all(&text))
        });
        self.offer_one(imports, "write_char", |channels, (to, c)| {
            channels.write(to, |w| w.write_all(&[c]))
        });
        self.offer_one(imports, "write_int", |channels, (to, n): (_, i64)| {
            channels.write(to, |w| write!(w, "{n}"))
        });
        self.offer_one(imports, "flush", |channels, (to,)| channels.write(to, Write::flush));
        self.offer_one(imports, "read", |channels, ()| channels.read());
        self.offer_one(imports, "failure", |channels, ()| channels.take_failure());
    }

    fn offer_one<A: Arguments, R: Outcome>(
        &self,
        imports: &mut Imports,
        name: &str,
        action: impl Fn(&mut Channels, A) -> R + 'static,
    ) {
        let channels = Rc::clone(&self.0);
        imports.offer(name, move |args| action(&mut channels.borrow_mut(), args));
    }
}

impl Channels {
    fn output(&mut self, descriptor: i64) -> &mut Output {
        if descriptor == 1 { &mut self.output } else { &mut self.error }
    }

    /// Says whether `action` succeeded. A closed pipe ends the run, as its signal does in OCaml.
    fn write(
        &mut self,
        descriptor: i64,
        action: impl FnOnce(&mut BufWriter<Box<dyn Write>>) -> io::Result<()>,
    ) -> io::Result<bool> {
        match action(&mut self.output(descriptor).writer) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(error),
            Err(error) => {
                self.failure = Some((descriptor, error));
                Ok(false)
            }
        }
    }

    /// What one read of the input gives, which is nothing at its end or if it fails.
    fn read(&mut self) -> Bytes {
        let mut block = vec![0; BLOCK_BYTES];
        let result = loop {
            match self.input.read(&mut block) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result,
            }
        };
        block.truncate(*result.as_ref().unwrap_or(&0));
        self.failure = result.err().map(|error| (0, error));
        block
    }

    /// The text of the `Sys_error` for the last failure: C's `strerror`, without Rust's suffix.
    fn take_failure(&mut self) -> Bytes {
        let Some((descriptor, error)) = self.failure.take() else { return Bytes::new() };
        if descriptor != 0 {
            self.output(descriptor).is_known_to_fail = true;
        }
        let text = error.to_string();
        match text.split(" (os error ").next() {
            Some("") | None => error.kind().to_string().into(),
            Some(reason) => reason.into(),
        }
    }
}

impl Output {
    fn new(stream: impl Write + 'static) -> Output {
        let writer = BufWriter::with_capacity(BLOCK_BYTES, Box::new(stream) as Box<dyn Write>);
        Output { writer, is_known_to_fail: false }
    }

    fn finish(&mut self) -> io::Result<()> {
        let flushed = self.writer.flush();
        if self.is_known_to_fail { Ok(()) } else { flushed }
    }
}

fn host_error(error: io::Error) -> RunError {
    RunError::host(error)
}
