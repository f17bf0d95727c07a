//! Async calls, which can leave their stack to wait and come back to it, on any thread.
//!
//! A call *parks* in a service: at an async import, or when it has spent a slice of fuel. What it
//! waits for is then polled on the executor's own stack. So a parked stack holds compiled frames, and
//! Rust frames that own nothing, and abandoning the call is only a matter of forgetting them.
//!
//! That is why a call cannot park beneath a synchronous import, whose frames are Rust's. The future
//! of an async import may call back in, though. Such a call runs further down the parked stack.

use std::pin::Pin;
use std::rc::Rc;

use ilx::host::{RunError, TrapKind};

use super::machine::{Entry, Machine, Stop};
use super::services::Outcome;
use crate::arch;

/// Serves an async import, as a [`HostFunction`](super::HostFunction) does any other.
pub(crate) type AsyncFunction = Rc<dyn Fn(&mut Machine, *mut u64) -> Serving<'_>>;
pub(crate) type Serving<'a> = Pin<Box<dyn Future<Output = Result<(), Box<Stop>>> + 'a>>;

/// Why a call has parked.
pub(crate) enum Waiting {
    /// To let other tasks run.
    Yield,
    /// For an import, with its buffer on the parked stack.
    Import(AsyncFunction, *mut u64),
}

/// What an instance knows of its async calls.
#[derive(Default)]
pub(super) struct Parking {
    /// The stack pointer at which the innermost call has parked, or 0 if it runs or there is none.
    pub pointer: usize,
    /// The [`Context::entry`](super::context::Context) of the innermost call that may park. While
    /// that is the context's, no synchronous call is beneath it.
    entry: usize,
    waiting: Option<Waiting>,
    /// What the service that parked gives compiled code when it goes on.
    outcome: Option<Outcome>,
}

/// All that says which calls are under way. Going back to one forgets the calls made since.
#[derive(Clone, Copy, Default)]
struct Position {
    exit_frame: usize,
    entry: usize,
    handler: usize,
    prompt: usize,
    parked: usize,
    parking_entry: usize,
}

impl Machine {
    /// Whether the running call may park.
    pub(super) fn can_park(&mut self) -> bool {
        // SAFETY: the context outlives this `Machine`.
        self.state().parking.entry == unsafe { (*self.0).entry }
    }

    /// What a host function gives to make the running call wait for the async import `name`.
    pub fn wait_for(&mut self, name: &str, function: AsyncFunction, slots: *mut u64) -> Box<Stop> {
        if !self.can_park() {
            let error = format!(
                "the import `{name}` is async, and the call cannot wait for it: {}",
                match self.state().parking.entry {
                    0 => "use `call_async`",
                    _ => "it is beneath a synchronous call",
                }
            );
            return Box::new(Stop::Error(RunError::host(error).traced(|| self.backtrace())));
        }
        self.state().parking.waiting = Some(Waiting::Import(function, slots));
        Box::new(Stop::Park)
    }

    /// Leaves the stack until the call is resumed, which may be never.
    ///
    /// # Safety
    /// A service is running, the call [can park](Machine::can_park), and no Rust frame on this stack
    /// owns anything or has the address of anything of the thread's.
    #[inline(never)]
    pub(super) unsafe fn park(&mut self) -> Outcome {
        // SAFETY: the caller's promise.
        unsafe { arch::park(self.0, &raw mut (*(*self.0).state).parking.pointer) };
        self.state().parking.outcome.take().expect("a call is resumed with an outcome")
    }

    /// Forgets every call, for an owner that knows that none can go on.
    pub fn abandon_calls(&mut self) {
        self.go_to(Position::default());
        self.give_back_stack();
    }

    fn position(&mut self) -> Position {
        let Parking { pointer: parked, entry: parking_entry, .. } = self.state().parking;
        // SAFETY: the context outlives this `Machine`.
        let context = unsafe { &*self.0 };
        let (exit_frame, entry, handler) = (context.exit_frame, context.entry, context.handler);
        Position {
            exit_frame,
            entry,
            handler,
            prompt: context.prompt as usize,
            parked,
            parking_entry,
        }
    }

    fn go_to(&mut self, position: Position) {
        let parking = &mut self.state().parking;
        parking.pointer = position.parked;
        parking.entry = position.parking_entry;
        // SAFETY: the context outlives this `Machine`.
        let context = unsafe { &mut *self.0 };
        context.exit_frame = position.exit_frame;
        context.entry = position.entry;
        context.handler = position.handler;
        context.prompt = position.prompt as *mut _;
    }
}

/// A call that may park. Dropping it abandons the call, if that has not ended.
///
/// If it is forgotten instead, its frames stay as those of a call that waits for ever. They are
/// whole, so the collector can go on reading them, and later calls run below them.
pub(crate) struct AsyncCall<'m> {
    machine: &'m mut Machine,
    /// Where the instance was before it.
    outer: Position,
    /// Where it has parked, unless it has ended.
    parked: Option<Position>,
    has_borrowed_stack: bool,
}

impl<'m> AsyncCall<'m> {
    /// Runs a call until it parks or ends.
    ///
    /// # Safety
    /// As for [`Machine::call`], and `slots` stays where it is for as long as the call is resumed.
    pub unsafe fn start(
        machine: &'m mut Machine,
        entry: Entry,
        slots: *mut u64,
    ) -> Result<AsyncCall<'m>, Box<Stop>> {
        let outer = machine.position();
        let has_borrowed_stack = machine.state().roots.stack.memory.is_none();
        if !has_borrowed_stack && outer.parked == 0 {
            // SAFETY: the caller's promise. It is beneath a synchronous import, and cannot park.
            unsafe { machine.call(entry, slots)? };
            return Ok(AsyncCall { machine, outer, parked: None, has_borrowed_stack });
        }
        machine.catch_up_to(entry)?;
        let top = match has_borrowed_stack {
            true => machine.borrow_stack()?,
            false if machine.state().roots.stack.make_room(outer.parked) => outer.parked,
            false => return Err(machine.trap(TrapKind::StackOverflow)),
        };
        let parking = &mut machine.state().parking;
        parking.pointer = 0;
        parking.entry = arch::entry_below(top);
        // SAFETY: the caller's promise, and the stack has room below `top`.
        unsafe { arch::enter(machine.0, entry.thunk, entry.code, slots, top) };
        let mut call = AsyncCall { machine, outer, parked: None, has_borrowed_stack };
        call.note_return().map(|()| call)
    }

    pub fn machine(&mut self) -> &mut Machine {
        self.machine
    }

    /// What it has just parked for, unless it has returned.
    pub fn waiting(&mut self) -> Option<Waiting> {
        self.parked?;
        Some(self.machine.state().parking.waiting.take().unwrap_or(Waiting::Yield))
    }

    /// Forgets the calls that an import has made from here and left unfinished.
    pub fn reclaim(&mut self) {
        self.machine.go_to(self.parked.expect("the call has parked"));
    }

    /// Goes on from where it parked, with what came of the wait, until it parks again or ends.
    pub fn resume(&mut self, result: Result<(), Box<Stop>>) -> Result<(), Box<Stop>> {
        self.reclaim();
        let outcome = Outcome::of(result.map(|()| 0), self.machine);
        let parking = &mut self.machine.state().parking;
        parking.outcome = Some(outcome);
        let pointer = std::mem::take(&mut parking.pointer);
        // SAFETY: the call parked there, and the context is as it left it. The stack is intact: it
        // is given back only by this call, an outer one or the instance's owner, and this borrows
        // the machine from all of those.
        unsafe { arch::resume(self.machine.0, pointer) };
        self.note_return()
    }

    fn note_return(&mut self) -> Result<(), Box<Stop>> {
        self.parked = Some(self.machine.position()).filter(|position| position.parked != 0);
        self.machine.ending()
    }
}

impl Drop for AsyncCall<'_> {
    fn drop(&mut self) {
        self.machine.go_to(self.outer);
        if self.has_borrowed_stack {
            self.machine.give_back_stack();
        }
    }
}
