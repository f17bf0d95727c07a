//! Instances, and the access to one that the host's code has.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ilx::host::{Imports, RunError, Trap, TrapKind, Value};
use rustc_hash::FxHashMap;

use super::function::Callable;
use super::handle::Released;
use super::reader::Held;
use super::{Result, host};
use crate::image::{Class, Layout, Type};
use crate::vm::object::{Descriptor, Header, Ref};
use crate::vm::{Machine, OwnedMachine, Stop};
use crate::{AsProgram, Error, Program, RunStats};

/// A running [`Program`]: a heap, statics and imports of its own, all freed when it is
/// dropped. It dereferences to a [`Store`], which has its methods.
///
/// Each thread makes its own instance of a shared program. An instance is not `Send` only because
/// the Rust closures given to it need not be: nothing else ties an idle one to its thread.
pub struct Instance(OwnedMachine);

impl Instance {
    /// Links `program` to its imports, and starts its statics at zero.
    pub fn new(program: &impl AsProgram, imports: Imports) -> Result<Instance, Error> {
        let program = program.as_program();
        Ok(Instance(OwnedMachine::new(program, host::link(program, imports)?)?))
    }
}

impl Deref for Instance {
    type Target = Store;

    #[inline]
    fn deref(&self) -> &Store {
        let machine: *const [Machine] = std::slice::from_ref(&*self.0);
        // SAFETY: a store is transparent.
        unsafe { &*(machine as *const Store) }
    }
}

impl DerefMut for Instance {
    #[inline]
    fn deref_mut(&mut self) -> &mut Store {
        Store::of(&mut self.0)
    }
}

/// The use of an [`Instance`], as its owner has it between calls and an import has it during one.
/// It takes further calls after any error or panic.
// It is unsized so that `mem::swap` cannot trade a borrowed machine for an owned one.
#[repr(transparent)]
pub struct Store([Machine]);

/// An instance's hold on a table of its program. It is cloned for each value that crosses.
#[allow(clippy::redundant_allocation, reason = "threads would contend for the shared count")]
type Cached<T> = Rc<Arc<T>>;

/// What the embedding API keeps for each instance.
#[derive(Default)]
pub(crate) struct State {
    pub(super) released: Arc<Released>,
    layouts: FxHashMap<Type, Cached<Layout>>,
    /// The code that applies a function of a type to so many values.
    pub(super) appliers: FxHashMap<(Type, usize), Rc<Callable>>,
    /// By shape.
    classes: FxHashMap<u32, Cached<Class>>,
}

impl Store {
    /// Calls the function `name`, which has no type variables, checking everything as it goes.
    /// [`Program::function`] and [`Program::dynamic_function`] look a function up only once.
    pub fn call(&mut self, name: &str, args: &[Value]) -> Result<Value> {
        self.program().dynamic_function(name, &[])?.call(self, args)
    }

    /// Calls `fn main(): unit`.
    pub fn run_main(&mut self) -> Result<()> {
        self.program().function("main")?.call(self, ())
    }

    /// The program that this is an instance of.
    #[inline]
    pub fn program(&self) -> &Program {
        self.0[0].program()
    }

    /// What the instance has allocated and collected so far.
    pub fn stats(&self) -> RunStats {
        self.0[0].stats()
    }

    /// Frees all that neither the guest nor a handle can reach. This happens by itself as needed.
    pub fn collect(&mut self) {
        self.release_dropped();
        self.machine().collect();
    }

    /// A way for another thread to stop a call, if the program was compiled to be interruptible.
    pub fn interrupter(&self) -> Option<Interrupter> {
        let flag = || Interrupter(Arc::clone(self.0[0].interrupt_flag()));
        self.program().interface().settings.interruptible.then(flag)
    }

    #[inline(always)]
    pub(super) fn of(machine: &mut Machine) -> &mut Store {
        let machine: *mut [Machine] = std::slice::from_mut(machine);
        // SAFETY: a store is transparent.
        unsafe { &mut *(machine as *mut Store) }
    }

    #[inline(always)]
    pub(super) fn machine(&mut self) -> &mut Machine {
        &mut self.0[0]
    }

    #[inline(always)]
    pub(super) fn state(&mut self) -> &mut State {
        self.machine().embed()
    }

    pub(super) fn layout(&mut self, ty: Type) -> Result<Cached<Layout>> {
        if let Some(layout) = self.state().layouts.get(&ty) {
            return Ok(Rc::clone(layout));
        }
        let layout = Rc::new(self.program().layout(ty)?);
        self.state().layouts.insert(ty, Rc::clone(&layout));
        Ok(layout)
    }

    /// `object` is live, and has an object type.
    pub(super) fn class_of(&mut self, object: Ref) -> Result<Cached<Class>> {
        // SAFETY: it is live.
        let shape = self.descriptor(unsafe { Header::of(object) }).shape;
        if let Some(class) = self.state().classes.get(&shape) {
            return Ok(Rc::clone(class));
        }
        let class = Rc::new(self.program().class(shape)?);
        self.state().classes.insert(shape, Rc::clone(&class));
        Ok(class)
    }

    pub(super) fn descriptor(&self, header: Header) -> &Descriptor {
        // SAFETY: the embedding API has headers only from the store's own program and objects.
        unsafe { header.descriptor(self.0[0].origin()) }
    }

    /// The error for what has just stopped a call or an allocation.
    #[cold]
    pub(super) fn stopped(&mut self, stop: Stop) -> RunError {
        match stop {
            Stop::Error(error) => error,
            Stop::Throw(object, backtrace) => {
                let slots = [object as u64];
                // SAFETY: what is thrown is an object, and nothing has been allocated since.
                let exception = self.keep(unsafe { Held::new(Type::OBJECT, &slots) });
                let mut trap = Trap::new(TrapKind::UncaughtException, backtrace);
                trap.exception = exception.ok();
                trap.into()
            }
        }
    }

    #[cold]
    pub(super) fn out_of_memory(&mut self) -> RunError {
        let stop = self.machine().trap(TrapKind::OutOfMemory);
        self.stopped(*stop)
    }
}

impl fmt::Debug for Instance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Instance").finish_non_exhaustive()
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}

/// Stops an instance's call from any thread. [`Store::interrupter`] makes one.
#[derive(Clone, Debug)]
pub struct Interrupter(Arc<AtomicBool>);

impl Interrupter {
    /// Makes the running call, or else the next, trap as [`TrapKind::Interrupted`] at its next loop
    /// or call. An import that is running finishes first. If that import is itself calling the
    /// guest, its call is the one that traps, and it should pass the error on.
    pub fn interrupt(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
