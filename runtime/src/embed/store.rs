//! The access to an instance that the host's code has, and what the API keeps for each.

use std::any::{Any, TypeId};
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use ilx::host::wire::{Arrangement, Declaration};
use ilx::host::{HostData, Local, RunError, Trap, TrapKind, Value};
use rustc_hash::FxHashMap;

use super::Result;
use super::callable::Callable;
use super::cancel::Scope;
use super::handle::Released;
use super::live::Live;
use super::object::HostObjects;
use super::reader::Held;
use crate::image::{Class, Layout, Request, Type};
use crate::vm::object::{Descriptor, Header, Ref};
use crate::vm::{Machine, Stop};
use crate::{Program, RunStats};

pub(super) const NO_FUEL: &str = "the program was not compiled with `Options::fuel`";

/// Neither `Send` nor `Sync`, and never taken for another `T`.
pub(super) type Invariant<T> = PhantomData<*mut T>;

/// The use of an [`Instance`](super::Instance), as its owner has it between calls and an import has
/// it during one. It takes further calls after any error or panic.
// It is unsized so that `mem::swap` cannot trade a borrowed machine for an owned one.
#[repr(transparent)]
pub struct Store<T: HostData = Local>(Invariant<T>, [Machine]);

// SAFETY: `T` is not `Local`, so each of the host's values in the machine is `Send`. Imports and
// their futures are `Admitted<T>`, a closure is refused unless it was made for a `T`, and so is a host
// object that is not known to be `Send`. The machine's own `Rc`s are cloned only by its calls, which
// borrow it. A synchronous import that lends its store to another thread waits for that, and a call
// from there is refused as one from any other stack is.
unsafe impl<T: HostData + Send> Send for Store<T> {}

/// An instance's hold on a table of its program. It is cloned for each value that crosses.
#[allow(clippy::redundant_allocation, reason = "threads would contend for the shared count")]
type Cached<T> = Rc<Arc<T>>;

/// What the embedding API keeps for each instance.
pub(crate) struct State {
    pub(super) released: Arc<Released>,
    pub(super) caches: Caches,
    pub(super) objects: HostObjects,
    pub(super) live: Live,
    /// The tokens that can stop its calls, outermost first.
    pub(super) scopes: Vec<Scope>,
    /// Whether an async call or a scope has begun since its owner last used it.
    pub(super) may_have_forgotten: bool,
    pub(super) is_send: bool,
    pub(super) data_type: TypeId,
    pub(super) data: Box<dyn Any>,
}

/// What an instance has looked up in its program.
#[derive(Default)]
pub(super) struct Caches {
    layouts: FxHashMap<Type, Cached<Layout>>,
    /// The code that applies a function of a type to so many values.
    pub appliers: FxHashMap<(Type, usize), Arc<Callable>>,
    /// The constructors and methods that the host has used.
    pub members: FxHashMap<Request, Arc<Callable>>,
    /// For a function of a live program, by its address there, the same in this instance's fork. The
    /// first of each pair keeps that address taken.
    pub forked: FxHashMap<*const Callable, [Arc<Callable>; 2]>,
    /// By shape.
    classes: FxHashMap<u32, Cached<Class>>,
    arrangements: FxHashMap<(*const Declaration, Type), Rc<Arrangement>>,
}

impl State {
    pub(super) fn new<T: HostData>(data: T) -> State {
        State {
            released: Arc::default(),
            caches: Caches::default(),
            objects: HostObjects::default(),
            live: Live::default(),
            scopes: Vec::new(),
            may_have_forgotten: false,
            is_send: T::IS_SEND,
            data_type: TypeId::of::<T>(),
            data: Box::new(data),
        }
    }
}

impl<T: HostData> Store<T> {
    /// Calls the function `name`, which has no type variables, checking everything as it goes.
    /// [`Program::function`] and [`Program::dynamic_function`] look a function up only once.
    pub fn call(&mut self, name: &str, args: &[Value]) -> Result<Value> {
        self.program().dynamic_function(name, &[])?.call(self, args)
    }

    /// As [`Store::call`], in the manner of [`Function::call_async`](super::Function::call_async).
    pub async fn call_async(&mut self, name: &str, args: &[Value]) -> Result<Value> {
        let function = self.program().dynamic_function(name, &[])?;
        function.call_async(self, args).await
    }

    /// Calls `fn main(): unit`.
    pub fn run_main(&mut self) -> Result<()> {
        let main = self.program().function::<(), ()>("main")?;
        main.call_on(self.machine(), ())
    }

    /// The host's data.
    #[inline]
    pub fn data(&self) -> &T {
        // SAFETY: the machine of a `Store<T>` was made with a `T`.
        unsafe { &*std::ptr::from_ref(&*self.shared().shared_embed().data).cast() }
    }

    /// The host's data.
    #[inline]
    pub fn data_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { &mut *self.machine().data() }
    }

    /// The program that this is an instance of. If that is live, this is the instance's own copy, which
    /// finds the functions that have been [added](Store::add) too.
    #[inline]
    pub fn program(&self) -> &Program {
        self.shared().program()
    }

    /// What the instance has allocated and collected so far.
    pub fn stats(&self) -> RunStats {
        self.shared().stats()
    }

    /// Frees all that neither the guest nor a handle can reach. This happens by itself as needed.
    pub fn collect(&mut self) {
        self.machine().collect_everything();
    }

    /// As [`Store::collect`], and gives the system every page that is then unused. That suits an
    /// instance that will now be idle. Where there are many, each does much the same by itself.
    pub fn shrink(&mut self) {
        self.machine().let_go();
        self.machine().shrink(true);
    }

    /// How much [fuel](ilx::host::Limits::fuel) is left, if the program was compiled to count it.
    pub fn fuel(&self) -> Option<u64> {
        self.program().interface().settings.fuel.then(|| self.shared().fuel().unwrap_or(0))
    }

    /// Replaces the fuel that is left. It is an error if the program was not compiled to count it.
    pub fn set_fuel(&mut self, units: u64) -> Result<()> {
        self.fuel().ok_or_else(|| RunError::Mismatch(NO_FUEL.into()))?;
        self.machine().set_fuel(units);
        Ok(())
    }

    /// # Safety
    /// `machine` was made with a `T`.
    #[inline(always)]
    pub(super) unsafe fn of(machine: &mut Machine) -> &mut Store<T> {
        let machine: *mut [Machine] = std::slice::from_mut(machine);
        // SAFETY: a store is transparent.
        unsafe { &mut *(machine as *mut Store<T>) }
    }

    /// # Safety
    /// As for [`Store::of`].
    #[inline(always)]
    pub(super) unsafe fn of_shared(machine: &Machine) -> &Store<T> {
        let machine: *const [Machine] = std::slice::from_ref(machine);
        // SAFETY: a store is transparent.
        unsafe { &*(machine as *const Store<T>) }
    }

    #[inline(always)]
    pub(super) fn machine(&mut self) -> &mut Machine {
        // SAFETY: a store is one machine.
        unsafe { self.1.get_unchecked_mut(0) }
    }

    #[inline(always)]
    pub(super) fn shared(&self) -> &Machine {
        // SAFETY: a store is one machine.
        unsafe { self.1.get_unchecked(0) }
    }
}

impl Machine {
    /// The address of the host's data, if that is a `T`.
    #[inline(always)]
    pub(super) fn data<T>(&mut self) -> *mut T {
        (&raw mut *self.embed().data).cast()
    }

    pub(super) fn layout(&mut self, ty: Type) -> Result<Cached<Layout>> {
        if let Some(layout) = self.embed().caches.layouts.get(&ty) {
            return Ok(Rc::clone(layout));
        }
        let layout = Rc::new(self.program().layout(ty)?);
        self.embed().caches.layouts.insert(ty, Rc::clone(&layout));
        Ok(layout)
    }

    /// The header of a host object, if a `ty` can be one.
    #[inline(always)]
    pub(super) fn host_header(&mut self, ty: Type) -> Result<Option<Header>> {
        match self.embed().caches.layouts.get(&ty) {
            Some(layout) => Ok(layout.host_object),
            None => self.layout(ty).map(|layout| layout.host_object),
        }
    }

    /// `object` is live, has an object type, and is not a host object.
    pub(super) fn class_of(&mut self, object: Ref) -> Result<Cached<Class>> {
        // SAFETY: it is live.
        let shape = self.descriptor(unsafe { Header::of(object) }).shape;
        if let Some(class) = self.embed().caches.classes.get(&shape) {
            return Ok(Rc::clone(class));
        }
        let class = Rc::new(self.program().class(shape)?);
        self.embed().caches.classes.insert(shape, Rc::clone(&class));
        Ok(class)
    }

    /// Where `ty` has the cases and fields of `declaration`. The names are compared only once.
    pub(super) fn arrangement(
        &mut self,
        declaration: &'static Declaration,
        ty: Type,
    ) -> Result<Rc<Arrangement>> {
        let key = (std::ptr::from_ref(declaration), ty);
        if let Some(arrangement) = self.embed().caches.arrangements.get(&key) {
            return Ok(Rc::clone(arrangement));
        }
        let arrangement = Rc::new(self.program().arrange(declaration, ty)?);
        self.embed().caches.arrangements.insert(key, Rc::clone(&arrangement));
        Ok(arrangement)
    }

    pub(super) fn descriptor(&self, header: Header) -> &Descriptor {
        // SAFETY: the embedding API has headers only from the machine's own program and objects.
        unsafe { header.descriptor(self.origin()) }
    }

    /// The error for what has just stopped a call or an allocation.
    #[cold]
    pub(super) fn stopped(&mut self, stop: Stop) -> RunError {
        match stop {
            Stop::Error(RunError::Trap(mut trap)) if trap.kind == TrapKind::Interrupted => {
                let reason = || self.embed().scopes.iter().find_map(Scope::reason);
                trap.reason = trap.reason.or_else(reason);
                trap.into()
            }
            Stop::Error(error) => error,
            Stop::Throw(object, backtrace) => {
                let slots = [object as u64];
                // SAFETY: what is thrown is an object, and nothing has been allocated since.
                let exception = self.keep(unsafe { Held::new(Type::OBJECT, &slots) });
                let mut trap = Trap::new(TrapKind::UncaughtException, backtrace);
                trap.exception = exception.ok();
                trap.into()
            }
            Stop::Park => unreachable!("parking ends no call"),
        }
    }

    #[cold]
    pub(super) fn out_of_memory(&mut self) -> RunError {
        let stop = self.trap(TrapKind::OutOfMemory);
        self.stopped(*stop)
    }
}

impl<T: HostData> fmt::Debug for Store<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}
