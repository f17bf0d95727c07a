//! Rust closures that the guest calls: imports, and function values.

use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::rc::Rc;

use ilx::Name;
use ilx::host::{
    Handle, HostError, Import, Imports, LinkError, RunError, Signature, Trap, TrapKind, Value,
    ValueType,
};
use smallvec::SmallVec;

use super::function::Applier;
use super::reader::{Fields, Held, Slots};
use super::types::within;
use super::writer::Writer;
use super::{
    FromGuest, FromParams, GuestType, Params, Result, Store, ToGuest, ToParams, closed_world,
};
use crate::Program;
use crate::image::{self, Convention, Record, Request, Type};
use crate::vm::object::{Header, Ref};
use crate::vm::{HostFunction, Stop};

/// The error with which an import throws an ILX exception: an object, which [`Store::boxed`] can
/// make. An exception that an import's own call did not catch is thrown on by `?` alone.
#[derive(Debug, thiserror::Error)]
#[error("an import threw an exception")]
pub struct Throw(pub Handle);

/// Adds typed imports, which can call back into the guest, to [`Imports`].
pub trait TypedImports: sealed::Sealed {
    /// Offers `function` as `name`. It takes the instance that called it and a tuple of arguments.
    ///
    /// It is a `Fn` because the guest may call it again while it runs: keep its state in a `Cell`
    /// or a `RefCell`. A [`Throw`] is an exception in the guest. Any other error, or a panic, goes
    /// straight to the host's innermost call. The interpreter cannot run such an import.
    ///
    /// It runs on the call's stack, and must call back from there: a call from another stack,
    /// such as a coroutine's or one that `stacker` made, traps as a stack overflow.
    fn define_typed<P: FromParams + 'static, R: ToGuest + 'static>(
        &mut self,
        name: impl Into<Name>,
        function: impl Fn(&mut Store, P) -> Result<R, HostError> + 'static,
    ) -> &mut Imports;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for ilx::host::Imports {}
}

/// What a typed import leaves in [`Import::native`].
struct Native(Box<dyn FnOnce(String, Convention) -> HostFunction>);

impl TypedImports for Imports {
    fn define_typed<P: FromParams + 'static, R: ToGuest + 'static>(
        &mut self,
        name: impl Into<Name>,
        function: impl Fn(&mut Store, P) -> Result<R, HostError> + 'static,
    ) -> &mut Imports {
        let native =
            Native(Box::new(|name, convention| adapt(name, convention, P::read_each, function)));
        let import = Import {
            signature: Signature::new(P::value_types(), R::value_type()),
            function: Box::new(|_| Err("a typed import runs only in compiled code".into())),
            native: Some(Box::new(native)),
        };
        self.insert(name, import)
    }
}

/// The functions that serve the imports of `program`, in order.
pub(super) fn link(
    program: &Program,
    mut imports: Imports,
) -> Result<Vec<HostFunction>, LinkError> {
    let link_one = |declared: &image::Import| {
        let Convention { params, result } = &declared.convention;
        let fits = |signature: &Signature| {
            program.describes_all(signature.params(), params)
                && program.describes(signature.result(), result.parts[0].0)
        };
        match imports.take(&declared.name) {
            Some(import) if fits(&import.signature) => Ok(serve(declared, import)),
            other => {
                let offered = other.map(|import| import.signature);
                Err(LinkError::new(
                    declared.name.clone(),
                    offered,
                    declared.file.clone(),
                    declared.span,
                ))
            }
        }
    };
    program.interface().imports.iter().map(link_one).collect()
}

fn serve(declared: &image::Import, import: Import) -> HostFunction {
    let convention = declared.convention.clone();
    let name = format!("import `{}`", declared.name);
    if let Some(Ok(native)) = import.native.map(|native| native.downcast::<Native>()) {
        return (native.0)(name, convention);
    }
    // Having no store, it cannot call back in, and so cannot be running twice.
    let function = RefCell::new(import.function);
    let read = |store: &mut Store, args: Fields| args.map(|arg| store.read_value(arg)).collect();
    adapt(name, convention, read, move |_, args: SmallVec<[Value; 4]>| function.borrow_mut()(&args))
}

/// `function` as the runtime calls it, with slots that are as `convention` says.
fn adapt<P, R: ToGuest>(
    name: String,
    convention: Convention,
    read: impl Fn(&mut Store, Fields) -> Result<P> + 'static,
    function: impl Fn(&mut Store, P) -> Result<R, HostError> + 'static,
) -> HostFunction {
    let (result_type, result_slots) = convention.result.parts[0];
    Rc::new(move |machine, slots| {
        let (store, Convention { params, result }) = (Store::of(machine), &convention);
        let stop =
            |error, part| Box::new(Stop::Error(within(error, format_args!("{part} of {name}"))));
        // SAFETY: the runtime passes the arguments there, and they are read before anything moves.
        let args = unsafe { Fields::new(params, std::slice::from_raw_parts(slots, params.len())) };
        let args = read(store, args).map_err(|error| stop(error, "an argument"))?;
        let value = function(store, args).map_err(|error| store.raise(error))?;
        // SAFETY: the runtime leaves room there for the result.
        let slots = unsafe { std::slice::from_raw_parts_mut(slots, result_slots) };
        match (value.to_bits(result_type), slots) {
            (Some(_), []) => {}
            (Some(bits), [slot]) => *slot = bits,
            (_, slots) => write_result(store, value, result, slots)
                .map_err(|error| stop(error, "the result"))?,
        }
        Ok(())
    })
}

/// Kept out of line, so that an import that gives a scalar has a small frame.
#[inline(never)]
fn write_result(
    store: &mut Store,
    value: impl ToGuest,
    result: &Record,
    slots: &mut [u64],
) -> Result<()> {
    let mut writer = Writer::new(store);
    value.write(&mut writer, result.parts[0].0)?;
    writer.settle(result);
    slots.copy_from_slice(&writer.slots);
    Ok(())
}

/// What a host's closure means by `error`: a throw is an exception that is not caught yet.
fn interpret(error: HostError) -> RunError {
    match error.downcast::<Throw>() {
        Ok(throw) => {
            let mut trap = Trap::new(TrapKind::UncaughtException, Vec::new());
            trap.exception = Some(throw.0);
            trap.into()
        }
        Err(error) => error.downcast().map_or_else(RunError::Host, |error| *error),
    }
}

impl Store {
    #[cold]
    fn raise(&mut self, error: HostError) -> Box<Stop> {
        let error = interpret(error);
        let Some(handle) = error.exception() else {
            return Box::new(Stop::Error(error));
        };
        // The exception of another instance, which the import may have called, is only an error here.
        Box::new(match self.root_of(handle).map(|root| self.object_in(root)) {
            Ok(Some(object)) => Stop::Throw(object, Vec::new()),
            Ok(None) => Stop::Error(RunError::Mismatch("only an object can be thrown".into())),
            Err(_) => Stop::Error(error),
        })
    }
}

/// A function value that takes the tuple `P`, one element after another, and gives `R`: a closure
/// of the guest's or of Rust's. `Func<(i64, bool), f64>` is `i64 -> bool -> f64`, and `Func<(), R>`
/// is `unit -> R`.
///
/// One that came from the guest is rooted, and belongs to that instance. The collector cannot see
/// inside a Rust closure, so a cycle through one lasts as long as the instance.
pub struct Func<P, R>(Code<P, R>);

type RustClosure<P, R> = dyn Fn(&mut Store, P) -> Result<R, HostError>;

enum Code<P, R> {
    /// With its applier, from the first call on.
    Guest(Handle, OnceCell<Applier>),
    Rust(Rc<RustClosure<P, R>>),
}

impl<P: Params, R> Func<P, R> {
    /// A Rust closure, which any instance can be given. It works as an
    /// [import](TypedImports::define_typed) does, and is dropped some time after the guest's last use.
    pub fn new(function: impl Fn(&mut Store, P) -> Result<R, HostError> + 'static) -> Func<P, R> {
        Func(Code::Rust(Rc::new(function)))
    }

    /// Applies it in `store`, which is an [`Instance`](super::Instance) or what an import was given.
    pub fn call(&self, store: &mut Store, args: P) -> Result<R>
    where
        P: ToParams,
        R: FromGuest,
    {
        let applier = match &self.0 {
            Code::Rust(function) => return function(store, args).map_err(interpret),
            Code::Guest(_, applier) if let Some(applier) = applier.get() => applier,
            Code::Guest(closure, applier) => {
                let made = Applier::new(store, closure, P::COUNT.max(1))?;
                applier.get_or_init(|| made)
            }
        };
        applier.call(store, |writer, params| match P::COUNT {
            0 => writer.unit(params[0].0),
            _ => args.write_each(writer, params),
        })
    }
}

impl<P: Params, R: GuestType> GuestType for Func<P, R> {
    fn value_type() -> ValueType {
        let params = if P::COUNT == 0 { vec![ValueType::Unit] } else { P::value_types() };
        params.into_iter().rfold(R::value_type(), |result, param| ValueType::func(param, result))
    }
}

impl<P: Params, R: GuestType> FromGuest for Func<P, R> {
    fn read(store: &mut Store, held: Held) -> Result<Self> {
        Ok(Func(Code::Guest(store.keep(held)?, OnceCell::new())))
    }
}

impl<P: FromParams + 'static, R: ToGuest + 'static> ToGuest for Func<P, R> {
    fn write(self, writer: &mut Writer, ty: Type) -> Result<()> {
        let function = match self.0 {
            Code::Guest(closure, _) => return writer.handle(ty, &closure),
            Code::Rust(function) => function,
        };
        let (program, arity) = (writer.store.program(), P::COUNT.max(1));
        program.check(&Self::value_type(), ty)?;
        let (params, result) = program.uncurry(ty, arity)?;
        let convention = program.convention(&params[..P::COUNT], result)?;
        let name = "a Rust closure".into();
        let body = adapt(name, convention, P::read_each, move |store, args| function(store, args));
        let closure = Curried::new(program, ty, arity, body)?.closure(writer.store, Vec::new());
        let closure = closure.map_err(|stop| writer.store.stopped(*stop))?;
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
}

impl Curried {
    fn new(
        program: &Program,
        mut ty: Type,
        arity: usize,
        body: HostFunction,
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
        Ok(Rc::new(Curried { steps, body }))
    }

    /// Makes the closure that has been `given` these arguments, and waits for the next.
    fn closure(self: Rc<Self>, store: &mut Store, given: Vec<Handle>) -> Result<Ref, Box<Stop>> {
        let header = self.steps[given.len()].0;
        let function: HostFunction = match self.steps.len() {
            1 => Rc::clone(&self.body),
            // SAFETY: the runtime calls it with the slots of the step that `header` is for.
            _ => Rc::new(move |machine, slots| unsafe {
                self.step(Store::of(machine), &given, slots)
            }),
        };
        // SAFETY: the function takes and gives what the type of that step says.
        unsafe { store.machine().host_closure(header, function) }
    }

    /// # Safety
    /// `slots` holds the argument after those `given`, and has room for what applying it gives.
    unsafe fn step(
        self: &Rc<Self>,
        store: &mut Store,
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
            let given = [given, &[store.keep(argument).map_err(Stop::Error)?]].concat();
            all.push(Rc::clone(self).closure(store, given)? as u64);
        } else {
            for handle in given {
                let root = store.root_of(handle).map_err(Stop::Error)?;
                all.extend(store.slots_of(root));
            }
            all.extend_from_slice(argument.slots());
            all.resize(all.len().max(result.len()), 0);
            (self.body)(store.machine(), all.as_mut_ptr())?;
        }
        // SAFETY: the caller's promise.
        unsafe { all.as_ptr().copy_to_nonoverlapping(slots, result.len()) };
        Ok(())
    }
}

impl<P, R> Clone for Func<P, R> {
    fn clone(&self) -> Self {
        Func(match &self.0 {
            Code::Guest(closure, applier) => Code::Guest(closure.clone(), applier.clone()),
            Code::Rust(function) => Code::Rust(Rc::clone(function)),
        })
    }
}

impl<P, R> fmt::Debug for Func<P, R> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Func").finish_non_exhaustive()
    }
}
