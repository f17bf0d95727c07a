//! Function values: the guest's closures in Rust's hands, and Rust's in the guest's.

use std::any::TypeId;
use std::fmt;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use ilx::host::wire::{Sink, Source};
use ilx::host::{
    Admitted, FromGuest, FromParams, GuestType, Handle, HostData, HostError, Local, Params,
    RunError, ToGuest, ToParams, Value, ValueType,
};

use super::callable::Applier;
use super::future::OnInstance;
use super::import::{Boundary, interpret, serve_typed};
use super::reader::{Held, Slots};
use super::writer::Writer;
use super::{Result, Store, closed_world};
use crate::Program;
use crate::image::{Convention, Request, Type};
use crate::vm::object::{Header, Ref};
use crate::vm::{Cost, HostFunction, Machine, Stop};

/// A function value that takes the tuple `P`, one element after another, and gives `R`: a closure
/// of the guest's or of Rust's. `Func<(i64, bool), f64>` is `i64 -> bool -> f64`, and `Func<(), R>`
/// is `unit -> R`. It is for instances whose data is a `T`, and is `Send` and `Sync` if that is `Send`.
///
/// One that came from the guest is rooted, and belongs to that instance. The collector cannot see
/// inside a Rust closure, so a cycle through one lasts as long as the instance.
pub struct Func<P, R, T: HostData = Local>(Code<P, R, T>);

// SAFETY: `T` is not `Local`, so `with_store` took only a closure whose `Arc` is `Send`. The closure
// holds no `P`, `R` or `T` but what it captured.
unsafe impl<P, R, T: HostData + Send> Send for Func<P, R, T> {}
// SAFETY: as above.
unsafe impl<P, R, T: HostData + Send> Sync for Func<P, R, T> {}

type RustFn<P, R, T> = dyn Fn(&mut Store<T>, P) -> Result<R, HostError>;

enum Code<P, R, T: HostData> {
    /// With its applier, from the first call on.
    Guest(Handle, OnceLock<Applier>),
    Rust(Arc<RustFn<P, R, T>>, Cost),
}

impl<P: Params, R> Func<P, R> {
    /// A Rust closure, for instances that [`Instance::new`](super::Instance::new) makes. It works as
    /// an [import](super::TypedImports::define_typed) does, and is dropped as a
    /// [host object](ilx::host::Host) without a stated size is.
    pub fn new(function: impl Fn(&mut Store, P) -> Result<R, HostError> + 'static) -> Func<P, R> {
        Func::with_store(function)
    }
}

impl<P: Params, R, T: HostData> Func<P, R, T> {
    /// As [`Func::new`], for instances with any data. Give the type of the closure's first parameter.
    pub fn with_store<F>(function: F) -> Func<P, R, T>
    where
        F: Fn(&mut Store<T>, P) -> Result<R, HostError> + 'static,
        Arc<F>: Admitted<T>,
    {
        /// About what the runtime itself takes for each closure that it is given, in bytes.
        const OVERHEAD: usize = 512;
        let cost = Cost::new(size_of::<F>() + OVERHEAD, std::mem::needs_drop::<F>());
        Func(Code::Rust(Arc::new(function), cost))
    }

    /// Applies it in `store`, which is an [`Instance`](super::Instance) or what an import was given.
    pub fn call(&self, store: &mut Store<T>, args: P) -> Result<R>
    where
        P: ToParams + Admitted<T>,
        R: FromGuest,
    {
        let applier = match &self.0 {
            Code::Rust(function, _) => return function(store, args).map_err(interpret),
            Code::Guest(closure, made) => Self::applier(store.machine(), closure, made)?,
        };
        if applier.is_of_words::<P, R>() {
            // SAFETY: just checked.
            return unsafe { applier.call_on_words(store.machine(), args) };
        }
        applier.call(store.machine(), |writer, params| Self::write_args(writer, params, args))
    }

    /// As [`Func::call`], in the manner of [`Function::call_async`](super::Function::call_async).
    pub fn call_async(&self, store: &mut Store<T>, args: P) -> impl Future<Output = Result<R>>
    where
        P: ToParams + Admitted<T>,
        R: FromGuest,
    {
        let call = async move {
            let Code::Guest(closure, made) = &self.0 else { return self.call(store, args) };
            Self::applier(store.machine(), closure, made)?
                .call_async(store.machine(), |writer, params| {
                    Self::write_args(writer, params, args)
                })
                .await
        };
        // SAFETY: it holds the store, the arguments and this.
        unsafe { OnInstance::<T, _>::new(call) }
    }

    #[inline]
    fn applier<'f>(
        machine: &mut Machine,
        closure: &Handle,
        made: &'f OnceLock<Applier>,
    ) -> Result<&'f Applier> {
        match made.get() {
            Some(applier) => Ok(applier),
            None => {
                Applier::new(machine, closure, P::COUNT.max(1)).map(|new| made.get_or_init(|| new))
            }
        }
    }

    #[inline]
    fn write_args<'a>(writer: &mut Writer<'a>, params: &[(Type, usize)], args: P) -> Result<()>
    where
        P: ToParams + 'a,
    {
        if P::COUNT == 0 { writer.unit(params[0].0) } else { writer.arguments(params, args) }
    }
}

impl<P: Params, R: GuestType, T: HostData> GuestType for Func<P, R, T> {
    fn value_type() -> ValueType {
        let params = if P::COUNT == 0 { vec![ValueType::Unit] } else { P::value_types() };
        params.into_iter().rfold(R::value_type(), |result, param| ValueType::func(param, result))
    }
}

impl<P: Params, R: GuestType, T: HostData> FromGuest for Func<P, R, T> {
    fn read(source: &mut dyn Source) -> Result<Self> {
        Ok(Func(Code::Guest(source.handle()?, OnceLock::new())))
    }
}

impl<P: FromParams + 'static, R: ToGuest + 'static, T: HostData> ToGuest for Func<P, R, T> {
    fn write<'a>(self, sink: &mut dyn Sink<'a>) -> Result<()>
    where
        Self: 'a,
    {
        let (function, cost) = match self.0 {
            Code::Guest(closure, _) => return sink.value(&Value::Handle(closure)),
            Code::Rust(function, cost) => (function, cost),
        };
        // SAFETY: `RustClosure::write` checks that the data is a `T`.
        let serve = |boundary| unsafe {
            serve_typed(boundary, move |store: &mut Store<T>, args| function(store, args))
        };
        sink.native(Box::new(RustClosure {
            stated: Self::value_type(),
            param_count: P::COUNT,
            data_type: TypeId::of::<T>(),
            cost,
            serve: Box::new(serve),
        }))
    }
}

/// A Rust closure on its way into an instance.
pub(super) struct RustClosure {
    stated: ValueType,
    param_count: usize,
    data_type: TypeId,
    cost: Cost,
    serve: Box<dyn FnOnce(Boundary) -> HostFunction>,
}

impl RustClosure {
    pub fn write(self, writer: &mut Writer, ty: Type) -> Result<()> {
        if self.data_type != writer.machine.embed().data_type {
            return Err(RunError::Mismatch(
                "the closure is for an instance with other data".into(),
            ));
        }
        let program = writer.machine.program();
        let arity = self.param_count.max(1);
        program.check(&self.stated, ty)?;
        let (params, result) = program.uncurry(ty, arity)?;
        let convention = program.convention(&params[..self.param_count], result)?;
        let body = (self.serve)(Boundary::new(None, convention));
        let curried = Curried::new(program, ty, arity, body, self.cost)?;
        let closure = curried.closure(writer.machine, Vec::new());
        let closure = closure.map_err(|stop| writer.machine.stopped(*stop))?;
        writer.reference(closure);
        Ok(())
    }
}

/// A Rust closure as the guest applies it: one argument at a time.
struct Curried {
    /// For each argument, the header of the closure that takes it, and what that takes and gives.
    steps: Vec<(Header, Convention)>,
    /// Takes the slots of all the arguments.
    body: HostFunction,
    /// Of each closure, any of which keeps the body alive.
    cost: Cost,
}

impl Curried {
    fn new(
        program: &Program,
        mut ty: Type,
        arity: usize,
        body: HostFunction,
        cost: Cost,
    ) -> Result<Rc<Curried>> {
        if !program.interface().is_open {
            return Err(closed_world());
        }
        let mut steps = Vec::new();
        for _ in 0..arity {
            let (param, rest) = program.uncurry(ty, 1)?;
            steps.push((
                program.header(Request::HostClosure(ty))?,
                program.convention(&param, rest)?,
            ));
            ty = rest;
        }
        Ok(Rc::new(Curried { steps, body, cost }))
    }

    /// Makes the closure that has been `given` these arguments, and waits for the next.
    fn closure(
        self: Rc<Self>,
        machine: &mut Machine,
        given: Vec<Handle>,
    ) -> Result<Ref, Box<Stop>> {
        let header = self.steps[given.len()].0;
        let cost = self.cost;
        let function: HostFunction = match self.steps.len() {
            1 => Rc::clone(&self.body),
            // SAFETY: the runtime calls it with the slots of the step that `header` is for.
            _ => Rc::new(move |machine, slots| unsafe { self.step(machine, &given, slots) }),
        };
        // SAFETY: the function takes and gives what the type of that step says.
        unsafe { machine.host_closure(header, function, cost) }
    }

    /// # Safety
    /// `slots` holds the argument after those `given`, and has room for what applying it gives.
    unsafe fn step(
        self: &Rc<Self>,
        machine: &mut Machine,
        given: &[Handle],
        slots: *mut u64,
    ) -> Result<(), Box<Stop>> {
        let Convention { params, result } = &self.steps[given.len()].1;
        // SAFETY: the caller's promise.
        let argument = unsafe {
            Held::new(params.parts[0].0, std::slice::from_raw_parts(slots, params.len()))
        };
        let mut all = Slots::new();
        if given.len() + 1 < self.steps.len() {
            let given = [given, &[machine.keep(argument).map_err(Stop::Error)?]].concat();
            all.push(Rc::clone(self).closure(machine, given)? as u64);
        } else {
            for handle in given {
                let root = machine.root_of(handle).map_err(Stop::Error)?;
                all.extend(machine.slots_of(root));
            }
            all.extend_from_slice(argument.slots());
            all.resize(all.len().max(result.len()), 0);
            (self.body)(machine, all.as_mut_ptr())?;
        }
        // SAFETY: the caller's promise.
        unsafe { all.as_ptr().copy_to_nonoverlapping(slots, result.len()) };
        Ok(())
    }
}

impl<P, R, T: HostData> Clone for Func<P, R, T> {
    fn clone(&self) -> Self {
        Func(match &self.0 {
            Code::Guest(closure, applier) => Code::Guest(closure.clone(), applier.clone()),
            Code::Rust(function, cost) => Code::Rust(Arc::clone(function), *cost),
        })
    }
}

impl<P, R, T: HostData> fmt::Debug for Func<P, R, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Func").finish_non_exhaustive()
    }
}
