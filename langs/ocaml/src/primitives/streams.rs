//! The channels of a running program, and how its run ends.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use ilx::host::{Frame, Host, Imports, RunError, TrapKind};

use super::channel::{Channel, End, Loss};
use super::define::{Arguments, Bytes, Define, Outcome};
use super::os::{self, Device};
use super::system::Grants;

/// A program's standard input, output and error, and the files that it opens. Clones share them.
///
/// Output is buffered, as in OCaml, so end each run with [`Streams::finish`]. A program can reach
/// nothing else until it is given [`Grants`].
#[derive(Clone)]
pub struct Streams(Rc<Shared>);

struct Shared {
    /// The open channels, by descriptor. The standard ones are 0 to 2, and no number is used twice.
    channels: RefCell<BTreeMap<i64, Channel>>,
    last_descriptor: Cell<i64>,
    /// Why the last operation failed, until the program asks.
    failure: Cell<Option<io::Error>>,
    loss: Loss,
    grants: Cell<Grants>,
}

/// What a program holds beside the descriptor of a file, which is closed when this dies. The other
/// imports take the plain number, since that crosses much faster than a host object does.
struct Owner {
    descriptor: i64,
    shared: Weak<Shared>,
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let Some(shared) = self.shared.upgrade() {
            shared.channels.borrow_mut().remove(&self.descriptor);
        }
    }
}

/// How `exit` leaves the program.
#[derive(Debug, thiserror::Error)]
#[error("the program exited with code {0}")]
struct Exit(u8);

impl Streams {
    /// The streams of this process.
    pub fn standard() -> Streams {
        Streams::of_ends([
            (End::input(io::stdin()), Some(Arc::new(io::stdin()))),
            (End::output(io::stdout()), Some(Arc::new(io::stdout()))),
            (End::output(io::stderr()), Some(Arc::new(io::stderr()))),
        ])
    }

    /// Any three streams.
    pub fn new(
        input: impl Read + 'static,
        output: impl Write + 'static,
        error: impl Write + 'static,
    ) -> Streams {
        Streams::of_ends(
            [End::input(input), End::output(output), End::output(error)].map(|end| (end, None)),
        )
    }

    fn of_ends(ends: [(End, Option<Arc<dyn Device>>); 3]) -> Streams {
        let loss = Loss::default();
        let standard = ends.map(|(end, device)| Channel::new(end, device, &loss));
        Streams(Rc::new(Shared {
            channels: RefCell::new((0..).zip(standard).collect()),
            last_descriptor: Cell::new(2),
            failure: Cell::default(),
            loss,
            grants: Cell::default(),
        }))
    }

    /// Lets the program use these parts of the system.
    #[must_use]
    pub fn granting(self, grants: Grants) -> Streams {
        self.0.grants.set(grants);
        self
    }

    /// Flushes the outputs, and turns the result of calling `main` into an exit code.
    ///
    /// Running out of stack or memory is reported as OCaml reports it, with code 2, and a closed
    /// pipe ends the program quietly. Any other trap is returned, and so is a failure to write what
    /// is left, unless the program has already had a `Sys_error` for that channel.
    pub fn finish<T>(&self, result: Result<T, RunError>) -> Result<u8, RunError> {
        self.finish_channels();
        let fail = |report: String| {
            self.say(report.as_bytes());
            self.finish_channels();
            Ok(2)
        };
        let fatal = |name| fail(format!("Fatal error: exception {name}\n"));
        let code = match result {
            Ok(_) => Ok(0),
            Err(RunError::Trap(trap)) => match trap.kind {
                TrapKind::StackOverflow => fatal("Stack_overflow"),
                TrapKind::OutOfMemory if trap.reason.is_none() => fatal("Out_of_memory"),
                // The program has reported the exception itself.
                TrapKind::UncaughtException => fail(backtrace(&trap.backtrace)),
                _ => Err(trap.into()),
            },
            Err(failure) => failure.downcast_ref().map(|&Exit(code)| code).ok_or(failure),
        };
        match (code, self.0.loss.take()) {
            (Err(failure), _) if failure.downcast_ref().is_some_and(is_closed_pipe) => Ok(0),
            (Ok(_), Some(error)) if !is_closed_pipe(&error) => Err(RunError::host(error)),
            (code, _) => code,
        }
    }

    /// Goes newest first. That is OCaml's order, which shows when two channels go to one file.
    fn finish_channels(&self) {
        self.0.channels.borrow_mut().values_mut().rev().for_each(Channel::finish);
    }

    /// Only a closed pipe is an error here, as in OCaml.
    pub(super) fn flush_all(&self) -> io::Result<()> {
        let mut channels = self.0.channels.borrow_mut();
        let mut failures = channels.values_mut().rev().filter_map(|channel| channel.flush().err());
        failures.find(is_closed_pipe).map_or(Ok(()), Err)
    }

    /// Writes a last report to standard error, whose failure has nowhere to be reported.
    pub(super) fn say(&self, report: &[u8]) {
        let _ = self.on(2, |channel| channel.write(report));
    }

    pub(super) fn grants(&self) -> Grants {
        self.0.grants.get()
    }

    /// The value of `result`, or else a default. Either way, the import `failure` will say which.
    pub(super) fn note<T: Default>(&self, result: io::Result<T>) -> T {
        self.0.failure.set(None);
        result.unwrap_or_else(|error| {
            self.0.failure.set(Some(error));
            T::default()
        })
    }

    /// The descriptor of a new channel on `file`.
    pub(super) fn adopt(&self, file: File, is_output: bool) -> i64 {
        let descriptor = self.0.last_descriptor.get() + 1;
        self.0.last_descriptor.set(descriptor);
        let channel = Channel::of_file(file, is_output, &self.0.loss);
        self.0.channels.borrow_mut().insert(descriptor, channel);
        descriptor
    }

    #[inline(always)]
    fn on<T>(
        &self,
        descriptor: i64,
        action: impl FnOnce(&mut Channel) -> io::Result<T>,
    ) -> io::Result<T> {
        action(self.0.channels.borrow_mut().get_mut(&descriptor).ok_or_else(os::bad_descriptor)?)
    }

    /// Says whether an output succeeded. A closed pipe ends the run, as its signal does in OCaml.
    fn succeeded(&self, descriptor: i64, result: io::Result<()>) -> io::Result<bool> {
        match result {
            Ok(()) => Ok(true),
            Err(error) if is_closed_pipe(&error) => Err(error),
            Err(error) => {
                if let Some(channel) = self.0.channels.borrow_mut().get_mut(&descriptor) {
                    channel.is_known_to_fail = true;
                }
                Ok(self.note(Err(error)))
            }
        }
    }

    #[inline(always)]
    fn write(&self, descriptor: i64, bytes: &[u8]) -> io::Result<bool> {
        let result = self.on(descriptor, |channel| channel.write(bytes));
        if result.is_ok() { Ok(true) } else { self.succeeded(descriptor, result) }
    }

    pub(super) fn offer(&self, imports: &mut Imports) {
        imports.offer("exit", |(code,): (i64,)| Err::<(), _>(Exit(code as u8)));
        self.offer_one(imports, "failure", |own, ()| {
            own.0.failure.take().map(describe).unwrap_or_default()
        });
        self.offer_one(imports, "owner", |own, (descriptor,)| {
            Host::local(Owner { descriptor, shared: Rc::downgrade(&own.0) })
        });
        self.offer_one(imports, "read", |own, (from,)| own.note(own.on(from, Channel::read)));
        self.offer_one(imports, "write", |own, (to, text): (_, Bytes)| own.write(to, &text));
        self.offer_one(imports, "write_word", |own, (to, count, word): (_, i64, i64)| {
            own.write(to, &word.to_le_bytes()[..count.clamp(0, 8) as usize])
        });
        self.offer_one(imports, "write_char", |own, (to, c)| own.write(to, &[c]));
        self.offer_one(imports, "write_int", |own, (to, n): (_, i64)| {
            let mut digits = io::Cursor::new([0; 20]);
            write!(digits, "{n}")?;
            own.write(to, &digits.get_ref()[..digits.position() as usize])
        });
        // Flushing or closing a closed channel does nothing.
        self.offer_one(imports, "flush", |own, (to,)| {
            let flushed = own.0.channels.borrow_mut().get_mut(&to).map_or(Ok(()), Channel::flush);
            own.succeeded(to, flushed)
        });
        self.offer_one(imports, "close", |own, (file,)| {
            let closed = own.0.channels.borrow_mut().remove(&file).map_or(Ok(()), Channel::close);
            own.succeeded(file, closed)
        });
        self.offer_one(imports, "flush_all", |own, ()| own.flush_all());
        self.offer_one(imports, "seek", |own, (file, to)| {
            own.succeeded(file, own.on(file, |file| file.seek(to)))
        });
        self.offer_one(imports, "position", |own, (file,)| {
            own.on(file, |file| Ok(file.position())).unwrap_or_default()
        });
        self.offer_one(imports, "length", |own, (file,)| {
            own.note(own.on(file, |file| file.length()))
        });
        self.offer_one(imports, "is_terminal", |own, (file,)| {
            own.on(file, |file| Ok(file.is_terminal())).unwrap_or_default()
        });
        self.offer_one(imports, "set_buffered", |own, (file, is_on)| {
            if let Some(channel) = own.0.channels.borrow_mut().get_mut(&file) {
                channel.is_buffered = is_on;
            }
        });
    }

    pub(super) fn offer_one<A: Arguments, R: Outcome>(
        &self,
        imports: &mut Imports,
        name: &str,
        action: impl Fn(&Streams, A) -> R + 'static,
    ) {
        let streams = self.clone();
        imports.offer(name, move |args| action(&streams, args));
    }
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// The text of a `Sys_error`: C's `strerror`, without Rust's suffix.
fn describe(error: io::Error) -> Bytes {
    match error.to_string().split(" (os error ").next() {
        Some("") | None => error.kind().to_string().into(),
        Some(reason) => reason.into(),
    }
}

/// In the words of `ocamlopt -g`. The translation's own `main` is left out.
fn backtrace(frames: &[Frame]) -> String {
    let has_main = frames.last().is_some_and(|frame| &*frame.function == "main");
    let line = |(depth, frame): (usize, &Frame)| {
        let verb = if depth == 0 { "Raised at" } else { "Called from" };
        let place =
            frame.location.as_ref().map(|at| format!(" in file \"{}\", line {}", at.file, at.line));
        format!("{verb} {}{}\n", frame.function, place.unwrap_or_default())
    };
    frames[..frames.len() - usize::from(has_main)].iter().enumerate().map(line).collect()
}
