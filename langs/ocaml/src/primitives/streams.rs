//! The channels of a running program, and how its run ends.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use ilx::host::{Frame, Host, Imports, RunError, TrapKind};

use super::channel::{Channel, End, Loss};
use super::define::{Arguments, Bytes, Define, Outcome};
use super::system::Grants;

/// A program's standard input, output and error, and the files that it opens. Clones share them.
///
/// Output is buffered, as in OCaml, so end each run with [`Streams::finish`]. A program can reach
/// nothing else until it is given [`Grants`].
#[derive(Clone)]
pub struct Streams(Rc<Shared>);

struct Shared {
    standard: [Rc<RefCell<Channel>>; 3],
    /// The files that were opened for output, oldest first. The program's own values keep them alive.
    outputs: RefCell<Vec<Weak<RefCell<Channel>>>>,
    /// Why the last operation failed, until the program asks.
    failure: Cell<Option<io::Error>>,
    loss: Loss,
    grants: Cell<Grants>,
}

/// A channel as the program holds it. A file is closed when the last of these dies.
type Handle = Host<Rc<RefCell<Channel>>>;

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

    fn of_ends(ends: [(End, Option<Arc<dyn AsFd>>); 3]) -> Streams {
        let loss = Loss::default();
        Streams(Rc::new(Shared {
            standard: ends.map(|(end, device)| Rc::new(Channel::new(end, device, &loss).into())),
            outputs: RefCell::default(),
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
        self.outputs().for_each(|channel| channel.borrow_mut().finish());
        let fail = |report: String| {
            let mut error = self.0.standard[2].borrow_mut();
            // It only fails if the program has closed the channel, and OCaml is then silent too.
            let _ = error.write(report.as_bytes());
            error.finish();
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

    /// Every channel that may hold output, newest first. That is OCaml's order, which shows when two
    /// go to one file.
    fn outputs(&self) -> impl Iterator<Item = Rc<RefCell<Channel>>> {
        let mut all = self.0.standard[1..].to_vec();
        all.extend(self.0.outputs.borrow().iter().filter_map(Weak::upgrade));
        all.into_iter().rev()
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

    /// A channel on `file`, or a closed one.
    pub(super) fn adopt(&self, file: Option<File>, is_output: bool) -> Handle {
        let channel = match file {
            Some(file) => Channel::of_file(file, is_output, &self.0.loss),
            None => Channel::new(End::Closed, None, &self.0.loss),
        };
        let channel = Rc::new(RefCell::new(channel));
        if is_output {
            let mut outputs = self.0.outputs.borrow_mut();
            if outputs.len() == outputs.capacity() {
                outputs.retain(|own| own.strong_count() > 0);
                let alive = outputs.len();
                outputs.reserve(alive);
            }
            outputs.push(Rc::downgrade(&channel));
        }
        Host::local(channel)
    }

    /// Says whether `action` succeeded. A closed pipe ends the run, as its signal does in OCaml.
    fn attempt(
        &self,
        handle: &Handle,
        action: impl FnOnce(&mut Channel) -> io::Result<()>,
    ) -> io::Result<bool> {
        let mut channel = handle.borrow_mut();
        match action(&mut channel) {
            Ok(()) => Ok(true),
            Err(error) if is_closed_pipe(&error) => Err(error),
            Err(error) => {
                channel.is_known_to_fail = true;
                Ok(self.note(Err(error)))
            }
        }
    }

    pub(super) fn offer(&self, imports: &mut Imports) {
        imports.offer("exit", |(code,): (i64,)| Err::<(), _>(Exit(code as u8)));
        self.offer_one(imports, "failure", |own, ()| {
            own.0.failure.take().map(describe).unwrap_or_default()
        });
        self.offer_one(imports, "standard_stream", |own, (number,): (i64,)| {
            Host::local(Rc::clone(&own.0.standard[number.clamp(0, 2) as usize])).with_size(0)
        });
        self.offer_one(imports, "read", |own, (from,): (Handle,)| {
            own.note(from.borrow_mut().read())
        });
        self.offer_one(imports, "write", |own, (to, text): (_, Bytes)| {
            own.attempt(&to, |to| to.write(&text))
        });
        self.offer_one(imports, "write_char", |own, (to, c)| own.attempt(&to, |to| to.write(&[c])));
        self.offer_one(imports, "write_int", |own, (to, n): (_, i64)| {
            let mut digits = io::Cursor::new([0; 20]);
            write!(digits, "{n}")?;
            own.attempt(&to, |to| to.write(&digits.get_ref()[..digits.position() as usize]))
        });
        self.offer_one(imports, "flush", |own, (to,)| own.attempt(&to, Channel::flush));
        self.offer_one(imports, "flush_all", |own, ()| {
            let mut failures =
                own.outputs().filter_map(|channel| channel.borrow_mut().flush().err());
            failures.find(is_closed_pipe).map_or(Ok(()), Err)
        });
        self.offer_one(imports, "close", |own, (file,)| own.attempt(&file, Channel::close));
        self.offer_one(imports, "seek", |own, (file, to)| own.attempt(&file, |file| file.seek(to)));
        self.offer_one(imports, "position", |_, (file,): (Handle,)| file.borrow().position());
        self.offer_one(imports, "length", |own, (file,): (Handle,)| {
            own.note(file.borrow().length())
        });
        self.offer_one(imports, "is_terminal", |_, (file,): (Handle,)| file.borrow().is_terminal());
        self.offer_one(imports, "set_buffered", |_, (file, is_on): (Handle, _)| {
            file.borrow_mut().is_buffered = is_on;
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
