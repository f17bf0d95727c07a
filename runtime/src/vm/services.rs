//! The Rust functions that compiled code calls.
//!
//! Those that return an [`Outcome`] are reached through a stub that publishes the allocation
//! pointer and the frame, so they may collect and unwind. Each takes two words and the instance.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Instant;

use ilx::host::{Trap, TrapKind};

use super::context::Handler;
use super::machine::{Ending, Machine, State, Stop};
use super::memory::{WORD, read, write};
use super::object::{Header, Ref, WeakSlot};
use crate::image::{Answer, Request, SiteKind};

/// What a service tells its stub to do.
#[repr(C)]
pub(crate) struct Outcome {
    word: usize,
    action: usize,
}

impl Outcome {
    const RETURNED: usize = 0;
    pub(crate) const THROWN: usize = 1;
    const ENDED: usize = 2;

    #[inline(always)]
    pub(super) fn of(result: Result<usize, Box<Stop>>, machine: &mut Machine) -> Outcome {
        match result {
            Ok(word) => Outcome { word, action: Outcome::RETURNED },
            Err(stop) => Outcome::stopped(stop, machine),
        }
    }

    #[cold]
    fn stopped(stop: Box<Stop>, machine: &mut Machine) -> Outcome {
        match *stop {
            Stop::Throw(word, _) => Outcome { word, action: Outcome::THROWN },
            Stop::Error(_) => Outcome::end(Ending::Stop(stop), machine),
            Stop::Park => {
                drop(stop);
                // SAFETY: `wait_for` checked that it can, and the host function has returned.
                unsafe { machine.park() }
            }
        }
    }

    /// As [`Outcome::of`], for the runtime's own work: a guarded call catches its running out of
    /// stack or heap. What a host function fails with is never caught.
    #[inline(always)]
    fn guarded(result: Result<usize, Box<Stop>>, machine: &mut Machine) -> Outcome {
        if let Err(stop) = &result
            && let Some(word) = exhaustion(stop)
            && machine.unlink_to_guard()
        {
            return Outcome { word, action: Outcome::THROWN };
        }
        Outcome::of(result, machine)
    }

    /// Runs a service that may collect, and then the wills of what has died.
    #[inline(always)]
    pub(super) fn allocating(
        machine: &mut Machine,
        run: impl FnOnce(&mut Machine) -> Result<usize, Box<Stop>>,
    ) -> Outcome {
        Outcome::catching_panics(machine, Outcome::guarded, |machine| {
            let result = run(machine);
            machine.execute_wills();
            result
        })
    }

    #[cold]
    fn end(ending: Ending, machine: &mut Machine) -> Outcome {
        // SAFETY: the context outlives this `Machine`.
        let context = unsafe { &mut *machine.0 };
        context.drop_prompts_below(context.entry);
        machine.state().ending = Some(ending);
        Outcome { word: 0, action: Outcome::ENDED }
    }

    /// Runs code that may panic, which must not unwind through compiled frames. `finish` is
    /// [`Outcome::of`] or [`Outcome::guarded`].
    #[inline(always)]
    fn catching_panics(
        machine: &mut Machine,
        finish: impl FnOnce(Result<usize, Box<Stop>>, &mut Machine) -> Outcome,
        run: impl FnOnce(&mut Machine) -> Result<usize, Box<Stop>>,
    ) -> Outcome {
        match catch_unwind(AssertUnwindSafe(|| run(machine))) {
            Ok(result) => finish(result, machine),
            Err(payload) => Outcome::end(Ending::Panic(payload), machine),
        }
    }
}

/// The word that a guarded call's handler gets for `stop`, if it is one that a guard catches.
#[cold]
fn exhaustion(stop: &Stop) -> Option<usize> {
    let Stop::Error(error) = stop else { return None };
    match error.trap()?.kind {
        TrapKind::StackOverflow => Some(Handler::STACK_OVERFLOW),
        TrapKind::OutOfMemory => Some(Handler::OUT_OF_MEMORY),
        _ => None,
    }
}

pub(crate) extern "C" fn collect(mut machine: Machine) -> Outcome {
    let SiteKind::Allocation(size) = machine.state().roots.stack.exit_site() else {
        unreachable!("only an allocation calls the collector")
    };
    Outcome::allocating(&mut machine, |machine| {
        let state = machine.state();
        let result = state.heap.collect(size as usize, &mut state.roots);
        result.map(|()| 0).map_err(|_| machine.trap(TrapKind::OutOfMemory))
    })
}

pub(crate) extern "C" fn refuel(mut machine: Machine) -> Outcome {
    let result = machine.refuel().map(|()| 0);
    if result.is_ok() && machine.can_park() {
        // SAFETY: it can, and this frame owns nothing.
        return unsafe { machine.park() };
    }
    Outcome::of(result, &mut machine)
}

pub(crate) extern "C" fn make_room_to_remember(mut machine: Machine) {
    machine.state().heap.make_room_to_remember();
}

pub(crate) extern "C" fn grow_stack(mut machine: Machine, pointer: usize) -> bool {
    machine.state().roots.stack.make_room(pointer)
}

pub(crate) extern "C" fn trap(_: usize, _: usize, mut machine: Machine) -> Outcome {
    let SiteKind::Trap(kind) = machine.state().roots.stack.exit_site() else {
        unreachable!("a trap's site has its kind")
    };
    if kind == TrapKind::Interrupted {
        machine.signal().acknowledge();
    }
    Outcome::guarded(Err(machine.trap(kind)), &mut machine)
}

pub(crate) extern "C" fn uncaught(exception: Ref, origin: usize, mut machine: Machine) -> Outcome {
    let stop = Stop::Throw(exception, machine.backtrace_from(origin));
    Outcome::end(Ending::Stop(Box::new(stop)), &mut machine)
}

/// The origin of an exception once it has reached `handler`. `frame` is that of the stub.
///
/// # Safety
/// The handler is the innermost.
pub(crate) unsafe extern "C" fn extend_origin(
    frame: usize,
    origin: usize,
    handler: &Handler,
    mut machine: Machine,
) -> usize {
    let last = handler.frame_pointer & !Handler::FLAGS;
    // SAFETY: a handler is in a live frame, and the host has not been entered since.
    unsafe { machine.state().roots.stack.extend_origin(origin, frame, last) }
}

/// The identity hash of an object whose header has none above its lowest `shift` bits.
///
/// # Safety
/// The object is live, and those bits hold all else that its header does.
pub(crate) unsafe extern "C" fn assign_hash(
    mut machine: Machine,
    object: Ref,
    shift: u32,
) -> usize {
    // SAFETY: the caller's promise.
    unsafe { machine.state().heap.assign_hash(object, shift) }
}

/// Calls host function number `index` on the buffer at `slots`.
pub(crate) extern "C" fn call_host(index: usize, slots: usize, mut machine: Machine) -> Outcome {
    Outcome::catching_panics(&mut machine, Outcome::of, |machine| {
        let State { functions, import_count, .. } = machine.state();
        let function = functions[index].as_ref().expect("a live closure has a function");
        // A closure may die, and its function be dropped, while it runs.
        let _kept = (index >= *import_count).then(|| Rc::clone(function));
        // SAFETY: so either way the function outlives the call, even if the table moves.
        let function = unsafe { &*Rc::as_ptr(function) };
        function(machine, slots as *mut u64).map(|()| 0)
    })
}

/// Compiles a lazy function, and leaves its address in the static at `cell`.
///
/// # Safety
/// `cell` is the static of that function.
pub(crate) unsafe extern "C" fn resolve(lazy: usize, cell: usize, mut machine: Machine) -> Outcome {
    Outcome::catching_panics(&mut machine, Outcome::guarded, |machine| {
        // SAFETY: the caller's promise.
        compile(machine, &Request::Lazy(lazy)).inspect(|&code| unsafe { write(cell, code) })
    })
}

/// Compiles a method that the table of `receiver` lacks. It does not collect, so the arguments that
/// wait for it need not be roots.
///
/// # Safety
/// `receiver` is a live object.
pub(crate) unsafe extern "C" fn resolve_method(
    selector: usize,
    receiver: Ref,
    mut machine: Machine,
) -> Outcome {
    Outcome::catching_panics(&mut machine, Outcome::guarded, |machine| {
        // SAFETY: the caller's promise.
        let shape = unsafe { Header::of(receiver).descriptor(machine.origin()) }.shape;
        compile(machine, &Request::Method { shape, selector: selector as u32 })
    })
}

/// The address of the code that a running call needs.
fn compile(machine: &mut Machine, request: &Request) -> Result<usize, Box<Stop>> {
    let start = Instant::now();
    let answer = machine.program().ask(request);
    machine.state().lazy_time += start.elapsed();
    // The instance is too large to make, as a value can be.
    let answer = answer.map_err(|error| {
        let mut trap = Trap::new(TrapKind::OutOfMemory, machine.backtrace());
        trap.reason = Some(error.to_string().into());
        if let crate::Error::TooLarge(limit) = error {
            trap = trap.exceeding(limit);
        }
        Box::new(Stop::Error(trap.into()))
    })?;
    let Answer::Code(code) = answer else { unreachable!("{request:?} has code") };
    machine.catch_up()?;
    Ok(machine.origin().code(code))
}

/// Memory for an object that will hold the references at `offsets` from `operands`. They are
/// updated if they move, and are old if it is.
///
/// # Safety
/// Each of those words is writable, and holds null or a live object.
#[cold]
pub(super) unsafe fn allocate_keeping(
    machine: &mut Machine,
    size: usize,
    operands: usize,
    offsets: &[u32],
) -> Result<Ref, Box<Stop>> {
    let State { heap, roots, .. } = machine.state();
    let (slots, first) =
        (offsets.iter().map(|&at| operands + at as usize), roots.host.scratch.len());
    // SAFETY: the caller's promise.
    roots.host.scratch.extend(slots.clone().map(|slot| unsafe { read(slot) }));
    let promoted = match heap.is_large(size)
        && roots.host.scratch[first..].iter().any(|&it| heap.is_young(it))
    {
        true => heap.promote_all(false, roots),
        false => Ok(()),
    };
    let memory = promoted.and_then(|()| heap.allocate(size, roots));
    // SAFETY: as above.
    slots
        .zip(roots.host.scratch.drain(first..))
        .for_each(|(slot, object)| unsafe { write(slot, object) });
    memory.map_err(|_| machine.trap(TrapKind::OutOfMemory))
}

/// Makes a local or private buffer of `length` zeros.
///
/// # Safety
/// `header` is such a buffer's.
pub(crate) unsafe extern "C" fn new_buffer(
    header: usize,
    length: usize,
    mut machine: Machine,
) -> Outcome {
    // SAFETY: the caller's promise.
    Outcome::allocating(&mut machine, |machine| unsafe {
        let buffer = machine.allocate(Header(header), length)?;
        let size = Header(header).descriptor(machine.origin()).size_of(buffer);
        machine.spend_on(size);
        Ok(buffer)
    })
}

/// Makes an ephemeron from the words at `operands`: a key and a value.
///
/// # Safety
/// `header` is an ephemeron's, and each of those words is null or a live object.
pub(crate) unsafe extern "C" fn new_weak(
    header: usize,
    operands: usize,
    mut machine: Machine,
) -> Outcome {
    const SIZE: usize = WeakSlot::IsAlive.offset() + WORD;
    // SAFETY: the caller's promise. The operands are roots while it is allocated.
    Outcome::allocating(&mut machine, |machine| unsafe {
        let ephemeron = match machine.state().heap.allocate_quickly(SIZE) {
            Some(memory) => memory,
            None => allocate_keeping(machine, SIZE, operands, &[0, WORD as u32])?,
        };
        write(ephemeron, header);
        write(ephemeron + WeakSlot::Key.offset(), read(operands));
        write(ephemeron + WeakSlot::Value.offset(), read(operands + WORD));
        write(ephemeron + WeakSlot::IsAlive.offset(), 1);
        let listed = machine.state().heap.add_ephemeron(ephemeron);
        listed.map(|()| ephemeron).map_err(|_| machine.trap(TrapKind::OutOfMemory))
    })
}

pub(crate) extern "C" fn collect_all(_: usize, _: usize, mut machine: Machine) -> Outcome {
    Outcome::allocating(&mut machine, |machine| {
        machine.collect();
        // What was dead depends on when the last collection came, so only the rest costs fuel.
        let marked = machine.state().heap.size();
        machine.spend_on(marked);
        Ok(0)
    })
}
