//! Instances, as their owners have them.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use ilx::host::{HostData, Imports, Limits, Local};

use super::store::Invariant;
use super::{State, Store, import};
use crate::image::Settings;
use crate::vm::OwnedMachine;
use crate::{AsProgram, Error};

/// A running [`Program`](crate::Program): a heap, statics and imports of its own, and the host's data,
/// a `T`. All are freed when it is dropped. It dereferences to a [`Store`], which has its methods.
///
/// It is `Send` if `T` is, and then takes only closures, futures and host objects that are. With the
/// default, or any other [`Local`], it stays on its thread and takes anything.
pub struct Instance<T: HostData = Local> {
    machine: OwnedMachine,
    data: Invariant<T>,
}

// SAFETY: as for `Store`. An idle instance has no stack, and nothing else of a thread's.
unsafe impl<T: HostData + Send> Send for Instance<T> {}

impl Instance {
    /// Links `program` to its imports, and starts its statics at zero. The instance stays on this
    /// thread, and has no data.
    pub fn new(program: &impl AsProgram, imports: Imports) -> Result<Instance, Error> {
        Instance::with_data(program, imports, Local::new(()))
    }
}

impl<T: HostData> Instance<T> {
    /// As [`Instance::new`], with data that the owner and each import can reach.
    pub fn with_data(
        program: &impl AsProgram,
        imports: Imports<T>,
        data: T,
    ) -> Result<Self, Error> {
        Instance::with_limits(program, imports, data, Limits::default())
    }

    /// As [`Instance::with_data`], with limits of its own. They may not be above the program's, and
    /// fuel needs a program that was compiled to count it.
    pub fn with_limits(
        program: &impl AsProgram,
        mut imports: Imports<T>,
        data: T,
        limits: Limits,
    ) -> Result<Self, Error> {
        let program = &program.as_program().for_instance()?;
        let settings = limited(program.interface().settings, limits)?;
        let functions = import::link(program, &program.interface().imports, &mut imports)?;
        let mut state = State::new(data);
        if program.interface().is_live {
            state.live.spare_imports = Some(Box::new(imports));
        }
        let machine = OwnedMachine::new(program, &settings, limits, functions, state)?;
        Ok(Instance { machine, data: PhantomData })
    }

    /// Frees the instance, and gives back the host's data.
    pub fn into_data(mut self) -> T {
        let data = std::mem::replace(&mut self.machine.embed().data, Box::new(()));
        *data.downcast().expect("it is the data that the instance was made with")
    }

    /// Whoever has the instance itself has no call or [`Until`](super::Until) that borrows it, so any
    /// that are left were forgotten.
    #[cold]
    fn clear_forgotten(&mut self) {
        self.machine.abandon_calls();
        let state = self.machine.embed();
        state.scopes.clear();
        state.may_have_forgotten = false;
    }
}

/// The optimiser bounds some loops by the program's limits, so it would trap before higher ones.
fn limited(program: Settings, limits: Limits) -> Result<Settings, Error> {
    let within = |what, wanted: Option<usize>, most: usize| match wanted {
        Some(bytes) if bytes > most => Err(Error::Limits(format!(
            "a {what} of {bytes} bytes is above the program's `{what}_limit` of {most}"
        ))),
        _ => Ok(wanted.unwrap_or(most)),
    };
    if !program.fuel && limits.fuel.or(limits.yield_every).is_some() {
        return Err(Error::Limits(super::store::NO_FUEL.into()));
    }
    Ok(Settings {
        heap_limit: within("heap", limits.heap_bytes, program.heap_limit)?,
        stack_limit: within("stack", limits.stack_bytes, program.stack_limit)?,
        ..program
    })
}

impl<T: HostData> Deref for Instance<T> {
    type Target = Store<T>;

    #[inline]
    fn deref(&self) -> &Store<T> {
        // SAFETY: the machine was made with a `T`.
        unsafe { Store::of_shared(&self.machine) }
    }
}

impl<T: HostData> DerefMut for Instance<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Store<T> {
        if self.machine.embed().may_have_forgotten {
            self.clear_forgotten();
        }
        // SAFETY: the machine was made with a `T`.
        unsafe { Store::of(&mut self.machine) }
    }
}

impl<T: HostData> fmt::Debug for Instance<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Instance").finish_non_exhaustive()
    }
}
