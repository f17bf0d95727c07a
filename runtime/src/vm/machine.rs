//! An instance as the host's side of the runtime sees it: calls, allocation and roots.
//!
//! Values cross as *slots*, one `u64` each, in the order of their type's `Repr`. A scalar is in the
//! low bytes, and the high ones mean nothing. A [`Ref`] is good until the next call or allocation;
//! [`Machine::roots`] keeps one longer.

use std::any::Any;
use std::io;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use ilx::host::{Frame, Limits, RunError, Trap, TrapKind};

use super::context::{Context, Handler};
use super::continuation::{Chunk, Chunks, Prompt};
use super::fuel::Tank;
use super::heap::{Cost, Heap, OutOfMemory};
use super::idle::Activity;
use super::interrupt::Signal;
use super::memory::{WORD, write};
use super::object::{Header, LENGTH, Ref};
use super::roots::{HostRoots, Roots};
use super::sites::Sites;
use super::stack::Stack;
use super::suspend::Parking;
use crate::image::Settings;
use crate::region::Origin;
use crate::{Program, RunStats, arch};

/// Code that the host can call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub thunk: usize,
    pub code: usize,
    /// How many of the program's units an instance must know of to run it.
    pub units: usize,
}

/// Why a call gave no result.
#[derive(Debug)]
pub(crate) enum Stop {
    /// An exception, and where it was thrown. It is no root. A host function that gives this throws
    /// it on, and its backtrace is ignored.
    Throw(Ref, Vec<Frame>),
    Error(RunError),
    /// Only from a host function: the call is to [wait](Machine::wait_for).
    Park,
}

/// Serves an import. The buffer holds the arguments, which are no roots, and takes the results.
/// It may allocate, call back in (so it may be running twice), and panic.
pub(crate) type HostFunction = Rc<dyn Fn(&mut Machine, *mut u64) -> Result<(), Box<Stop>>>;

/// What ends the innermost call from the host, once compiled code has been unwound.
pub(super) enum Ending {
    Stop(Box<Stop>),
    Panic(Box<dyn Any + Send>),
}

pub(crate) struct State {
    pub(super) heap: Heap,
    pub(super) roots: Roots,
    /// The imports in the module's order, then those of added modules and of host closures.
    pub(super) functions: Vec<Option<HostFunction>>,
    /// How many of those are imports, which last as long as the instance.
    pub(super) import_count: usize,
    free_functions: Vec<usize>,
    pub(super) ending: Option<Ending>,
    pub(super) lazy_time: Duration,
    /// How many of the program's units this instance knows of.
    pub(super) units: usize,
    stack_size: usize,
    pub(super) parking: Parking,
    pub(super) tank: Tank,
    pub(super) activity: Activity,
    interrupt: Arc<Signal>,
    embed: crate::embed::State,
    pub(super) program: Program,
}

/// The right to use an instance. While compiled code runs, each host function that it calls is
/// lent one of its own, and the outer ones wait.
#[repr(transparent)]
pub(crate) struct Machine(pub(super) *mut Context);

/// An instance, which is freed when this is dropped.
pub(crate) struct OwnedMachine(Machine);

impl OwnedMachine {
    /// `imports` serve those of the program's module, in order.
    pub fn new(
        program: &Program,
        settings: &Settings,
        limits: Limits,
        imports: Vec<HostFunction>,
        embed: crate::embed::State,
    ) -> io::Result<OwnedMachine> {
        let heap = Heap::new(settings, program.origin())?;
        let context = heap.context();
        let frames_per_marker = if settings.collect_always { 2 } else { 256 };
        let stack = Stack::new(Sites::new(program.clone()), frames_per_marker, context);
        let fork = program.as_fork().map(|_| program.clone());
        let state = Box::new(State {
            heap,
            roots: Roots {
                stack,
                statics: Vec::new(),
                host: HostRoots::default(),
                chunks: Chunks::new(settings),
                fork,
            },
            import_count: imports.len(),
            functions: imports.into_iter().map(Some).collect(),
            free_functions: Vec::new(),
            ending: None,
            lazy_time: Duration::ZERO,
            units: 0,
            stack_size: settings.stack_limit,
            interrupt: Arc::default(),
            parking: Parking::default(),
            activity: Activity::default(),
            tank: Tank::new(limits.yield_every),
            embed,
            program: program.clone(),
        });
        // SAFETY: the heap has mapped the context, and the state lives until `drop`.
        unsafe {
            (*context).interrupt = Arc::as_ptr(&state.interrupt);
            (*context).marked_return = arch::marked_return as *const () as usize;
            (*context).state = Box::into_raw(state);
        }
        let mut machine = Machine(context);
        machine.set_fuel(limits.fuel.unwrap_or(u64::MAX));
        Ok(OwnedMachine(machine))
    }
}

impl Drop for OwnedMachine {
    fn drop(&mut self) {
        // SAFETY: `new` made the state from a box, and no call is running: it would borrow `self`.
        drop(unsafe { Box::from_raw((*self.0.0).state) });
    }
}

impl Deref for OwnedMachine {
    type Target = Machine;

    #[inline]
    fn deref(&self) -> &Machine {
        &self.0
    }
}

impl DerefMut for OwnedMachine {
    #[inline]
    fn deref_mut(&mut self) -> &mut Machine {
        &mut self.0
    }
}

impl Machine {
    #[inline(always)]
    pub(super) fn state(&mut self) -> &mut State {
        // SAFETY: the state lives as long as the context. Only the innermost `Machine` is in use,
        // and it holds no borrow of the state while compiled code or a host function runs.
        unsafe { &mut *(*self.0).state }
    }

    #[inline(always)]
    pub(super) fn shared_state(&self) -> &State {
        // SAFETY: as for `state`.
        unsafe { &*(*self.0).state }
    }

    #[inline(always)]
    pub fn program(&self) -> &Program {
        &self.shared_state().program
    }

    #[inline(always)]
    pub fn origin(&self) -> Origin {
        self.shared_state().heap.origin
    }

    pub fn stats(&self) -> RunStats {
        let state = self.shared_state();
        RunStats { lazy_compile_time: state.lazy_time, ..state.heap.stats() }
    }

    #[inline(always)]
    pub fn heap_limit(&self) -> usize {
        self.shared_state().heap.limit()
    }

    pub fn signal(&self) -> &Arc<Signal> {
        &self.shared_state().interrupt
    }

    #[inline(always)]
    pub fn shared_embed(&self) -> &crate::embed::State {
        &self.shared_state().embed
    }

    #[inline(always)]
    pub fn shared_roots(&self) -> &HostRoots {
        &self.shared_state().roots.host
    }

    #[inline(always)]
    pub fn embed(&mut self) -> &mut crate::embed::State {
        &mut self.state().embed
    }

    #[inline(always)]
    pub fn roots(&mut self) -> &mut HostRoots {
        &mut self.state().roots.host
    }

    /// Calls `entry` with the arguments in `slots`, and leaves its results there. If a host
    /// function panicked, so does this, with the instance sound.
    ///
    /// A host function must call back from the stack that it was called on; from any other, such
    /// as one that `stacker` made, the call traps with a stack overflow.
    ///
    /// # Safety
    /// `entry` is from this instance's program. `slots` has room for its arguments and for its
    /// results, and holds valid values of its parameters' types.
    #[inline(always)]
    pub unsafe fn call(&mut self, entry: Entry, slots: *mut u64) -> Result<(), Box<Stop>> {
        // This and the state stay in registers, since finding them again would delay the next call.
        let context = self.0;
        // SAFETY: the caller's promise. No borrow of the state lasts while compiled code runs.
        unsafe {
            let state = (*context).state;
            if entry.units > (*state).units || (*state).roots.stack.memory.is_some() {
                return self.call_slowly(entry, slots);
            }
            let top = (*state)
                .roots
                .stack
                .borrow_memory((*state).stack_size, context)
                .map_err(no_stack)?;
            arch::enter(context, entry.thunk, entry.code, slots, top);
            (*state).roots.stack.give_back_memory();
            if (*state).ending.is_none() { Ok(()) } else { Err(self.take_ending()) }
        }
    }

    /// # Safety
    /// As for [`Machine::call`].
    #[inline(never)]
    unsafe fn call_slowly(&mut self, entry: Entry, slots: *mut u64) -> Result<(), Box<Stop>> {
        self.catch_up_to(entry)?;
        // SAFETY: the caller's promise.
        unsafe {
            if self.state().roots.stack.memory.is_none() {
                return self.call(entry, slots);
            }
            self.call_back(entry, slots)?;
        }
        self.ending()
    }

    /// Makes a call while another is under way: from this stack, unless that call has parked.
    ///
    /// # Safety
    /// As for [`Machine::call`].
    unsafe fn call_back(&mut self, entry: Entry, slots: *mut u64) -> Result<(), Box<Stop>> {
        let parked = self.state().parking.pointer;
        let pointer = if parked == 0 { &raw const parked as usize } else { parked };
        if !self.state().roots.stack.make_room(pointer) {
            return Err(self.trap(TrapKind::StackOverflow));
        }
        self.state().parking.pointer = 0;
        // SAFETY: the caller's promise, and the stack has room.
        unsafe { arch::enter(self.0, entry.thunk, entry.code, slots, parked) };
        self.state().parking.pointer = parked;
        Ok(())
    }

    /// Takes a stack for the outermost call, and gives its top.
    pub(super) fn borrow_stack(&mut self) -> Result<usize, Box<Stop>> {
        let context = self.0;
        let State { roots, stack_size, .. } = self.state();
        // SAFETY: the context is this instance's.
        unsafe { roots.stack.borrow_memory(*stack_size, context) }.map_err(no_stack)
    }

    pub(super) fn give_back_stack(&mut self) {
        self.state().roots.stack.give_back_memory();
    }

    /// What stopped the call that has just come back, if anything did.
    #[inline(always)]
    pub(super) fn ending(&mut self) -> Result<(), Box<Stop>> {
        if self.state().ending.is_none() { Ok(()) } else { Err(self.take_ending()) }
    }

    #[inline(always)]
    pub(super) fn catch_up_to(&mut self, entry: Entry) -> Result<(), Box<Stop>> {
        if entry.units > self.state().units { self.catch_up() } else { Ok(()) }
    }

    #[cold]
    fn take_ending(&mut self) -> Box<Stop> {
        match self.state().ending.take().expect("the call was stopped") {
            Ending::Panic(payload) => std::panic::resume_unwind(payload),
            Ending::Stop(stop) => stop,
        }
    }

    /// A trap at the place where compiled code called out, if it is running.
    #[cold]
    pub fn trap(&mut self, kind: TrapKind) -> Box<Stop> {
        Box::new(Stop::Error(Trap::new(kind, self.backtrace()).into()))
    }

    /// Unlinks the handlers inside the innermost guarded call, so that a throw goes to its own. Says
    /// whether there is such a call since the host last entered.
    pub(super) fn unlink_to_guard(&mut self) -> bool {
        // SAFETY: the context outlives this `Machine`, and each linked handler is in a live frame.
        unsafe {
            let mut handler = (*self.0).handler as *const Handler;
            while !handler.is_null() {
                let flags = (*handler).frame_pointer;
                let mut has_guard = flags & Handler::GUARD != 0;
                if flags & Handler::PROMPT != 0
                    && let Some(chunk) = Chunk::unlink_to_guard((*handler.cast::<Prompt>()).rest)
                {
                    // The throw thaws a piece of that chunk, and then asks again.
                    (*handler.cast::<Prompt>().cast_mut()).rest = chunk;
                    has_guard = true;
                }
                if has_guard {
                    (*self.0).handler = handler as usize;
                    (*self.0).drop_prompts_below(handler as usize);
                    return true;
                }
                handler = (*handler).outer as *const Handler;
            }
        }
        false
    }

    pub fn backtrace(&mut self) -> Vec<Frame> {
        self.backtrace_from(0)
    }

    /// That of an exception which began at an [origin](super::origins).
    pub(super) fn backtrace_from(&mut self, origin: usize) -> Vec<Frame> {
        let frames =
            self.state().roots.stack.sites_from(origin).flat_map(|site| site.source_frames());
        frames.take(Trap::MAX_FRAMES).collect()
    }

    /// A new object with every slot zero, or an array, string or buffer of `length` such elements.
    /// Its references go in through [`Machine::store`].
    ///
    /// # Safety
    /// `header` is from this instance's program.
    pub unsafe fn allocate(&mut self, header: Header, length: usize) -> Result<Ref, Box<Stop>> {
        // SAFETY: the caller's promise.
        let descriptor = unsafe { header.descriptor(self.origin()) };
        let size = match descriptor.has_elements {
            true => descriptor.array_size(length).unwrap_or(usize::MAX),
            false => WORD + descriptor.stride as usize,
        };
        let state = self.state();
        let object = state.heap.allocate(size, &mut state.roots);
        let object = object.map_err(|OutOfMemory| self.trap(TrapKind::OutOfMemory))?;
        // SAFETY: the heap has just given this memory.
        unsafe {
            (object as *mut u8).write_bytes(0, size);
            write(object, header.0);
            if descriptor.has_elements {
                write(object + LENGTH, length);
            }
        }
        self.execute_wills();
        Ok(object)
    }

    /// Stores a reference into an object, with the barrier.
    ///
    /// # Safety
    /// `slot` is the address of a reference slot of a live object, and `value` fits its type.
    pub unsafe fn store(&mut self, slot: usize, value: Ref) {
        // SAFETY: the caller's promise.
        unsafe { self.state().heap.store(slot, value) }
    }

    /// Frees every dead object.
    pub fn collect(&mut self) {
        let state = self.state();
        // Being over the limit is for the next allocation to report.
        _ = state.heap.promote_all(true, &mut state.roots);
        self.execute_wills();
    }

    /// The size of its objects, dead or not.
    pub fn heap_size(&self) -> usize {
        self.shared_state().heap.size()
    }

    /// An index by which compiled code can call a host function, once that has been set.
    pub fn reserve_function(&mut self) -> usize {
        let state = self.state();
        state.free_functions.pop().unwrap_or_else(|| {
            state.functions.push(None);
            state.functions.len() - 1
        })
    }

    pub fn set_function(&mut self, index: usize, function: HostFunction) {
        self.state().functions[index] = Some(function);
    }

    pub fn release_function(&mut self, index: usize) {
        self.state().free_functions.push(index);
        drop(self.state().functions[index].take());
    }

    /// A closure that runs `function`, whose buffer holds the arguments without the closure itself.
    /// The function is dropped after the collection that finds the closure dead.
    ///
    /// # Safety
    /// `header` is this program's header of a host closure, for a type that `function` fits.
    pub unsafe fn host_closure(
        &mut self,
        header: Header,
        function: HostFunction,
        cost: Cost,
    ) -> Result<Ref, Box<Stop>> {
        self.catch_up()?;
        // SAFETY: the caller's promise.
        let closure = unsafe { self.allocate(header, 0)? };
        let index = self.reserve_function();
        self.set_function(index, function);
        let free = move |machine: &mut Machine| machine.release_function(index);
        // SAFETY: such an object has one slot, for this index.
        unsafe { write(closure + WORD, index) };
        self.watch_owner(closure, cost, Box::new(free))
    }
}

#[cold]
fn no_stack(error: io::Error) -> Box<Stop> {
    let mut trap = Trap::new(TrapKind::OutOfMemory, Vec::new());
    trap.reason = Some(format!("the system refused memory for a stack: {error}").into());
    Box::new(Stop::Error(trap.into()))
}
