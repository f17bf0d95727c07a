//! Rust closures that the guest calls as imports.

use std::any::Any;
use std::marker::PhantomData;
use std::rc::Rc;

use ilx::Name;
use ilx::host::wire::{Body, Import, SharedLeaf, Word};
use ilx::host::{
    Admitted, FromParams, Handle, HostData, HostError, Imports, LinkError, Local, RunError,
    Signature, ToGuest, Trap, TrapKind,
};

use super::callable::Arguments;
use super::reader::{Fields, Progress};
use super::source::Parts;
use super::types::{ProgramSchema, are_words, scalar_count};
use super::writer::Writer;
use super::{Result, Store};
use crate::Program;
use crate::image::{self, Convention};
use crate::vm::{AsyncFunction, HostFunction, Machine, Stop};

/// The error with which an import throws an ILX exception: an object, which [`Store::boxed`] can
/// make. An exception that an import's own call did not catch is thrown on by `?` alone.
#[derive(Debug, thiserror::Error)]
#[error("an import threw an exception")]
pub struct Throw(pub Handle);

/// Adds to [`Imports`] the kinds that are given the [`Store`], and so can call back into the guest.
/// Only compiled code runs them; [`Imports::define_leaf`] serves the interpreter too.
pub trait TypedImports<T: HostData = Local>: sealed::Sealed {
    /// Offers `function` as `name`. It takes the instance that called it and a tuple of arguments.
    ///
    /// It is a `Fn` because the guest may call it again while it runs: keep its state in the
    /// instance's data, or in a `Cell` or a `RefCell`. A [`Throw`] is an exception in the guest. Any
    /// other error, or a panic, goes straight to the host's innermost call.
    ///
    /// It runs on the call's stack, and must call back from there: a call from another stack,
    /// such as a coroutine's or one that `stacker` made, traps as a stack overflow.
    fn define_typed<P: FromParams + 'static, R: ToGuest + Admitted<T> + 'static>(
        &mut self,
        name: impl Into<Name>,
        function: impl Fn(&mut Store<T>, P) -> Result<R, HostError> + Admitted<T> + 'static,
    ) -> &mut Imports<T>;

    /// As [`define_typed`](Self::define_typed), for a function that returns the `Box::pin` of a
    /// future. The guest waits for that, which it can do only in an
    /// [async call](super::Function::call_async); in any other, calling the import is an error.
    ///
    /// The future is polled on the executor's stack. It may keep the store, and call back with it.
    fn define_async<P: FromParams + 'static, R: ToGuest + Admitted<T> + 'static>(
        &mut self,
        name: impl Into<Name>,
        function: impl for<'a> Fn(&'a mut Store<T>, P) -> T::Future<'a, R> + Admitted<T> + 'static,
    ) -> &mut Imports<T>;
}

mod sealed {
    pub trait Sealed {}
    impl<T: ilx::host::HostData> Sealed for ilx::host::Imports<T> {}
}

/// The [`Body::Native`] of an import, for a machine whose data is a `T`.
struct Native<T>(Box<dyn FnOnce(Boundary) -> HostFunction>, PhantomData<T>);

impl<T: 'static> Native<T> {
    fn boxed<F: 'static>(
        function: Box<dyn Any>,
        serve: fn(Boundary, F) -> HostFunction,
    ) -> Box<dyn Any> {
        let function = function.downcast().expect("it is the closure that was offered");
        Box::new(Native::<T>(Box::new(move |boundary| serve(boundary, *function)), PhantomData))
    }
}

impl<T: HostData> TypedImports<T> for Imports<T> {
    fn define_typed<P: FromParams + 'static, R: ToGuest + Admitted<T> + 'static>(
        &mut self,
        name: impl Into<Name>,
        function: impl Fn(&mut Store<T>, P) -> Result<R, HostError> + Admitted<T> + 'static,
    ) -> &mut Imports<T> {
        self.insert(name, typed_import(function))
    }

    fn define_async<P: FromParams + 'static, R: ToGuest + Admitted<T> + 'static>(
        &mut self,
        name: impl Into<Name>,
        function: impl for<'a> Fn(&'a mut Store<T>, P) -> T::Future<'a, R> + Admitted<T> + 'static,
    ) -> &mut Imports<T> {
        self.insert(name, async_import::<T, P, R, _>(function))
    }
}

fn typed_import<T: HostData, P: FromParams + 'static, R: ToGuest + 'static, F>(
    function: F,
) -> Import<T>
where
    F: Fn(&mut Store<T>, P) -> Result<R, HostError> + Admitted<T> + 'static,
{
    Import::native(Signature::new(P::value_types(), R::value_type()), function, |function| {
        // SAFETY: `link` checks that the data is a `T`.
        Native::<T>::boxed::<F>(function, |boundary, function| unsafe {
            serve_typed(boundary, function)
        })
    })
}

fn async_import<T: HostData, P: FromParams + 'static, R: ToGuest + 'static, F>(
    function: F,
) -> Import<T>
where
    F: for<'a> Fn(&'a mut Store<T>, P) -> T::Future<'a, R> + Admitted<T> + 'static,
{
    Import::native(Signature::new(P::value_types(), R::value_type()), function, |function| {
        // SAFETY: as above.
        Native::<T>::boxed::<F>(function, |boundary, function| unsafe {
            serve_async::<T, P, R, F>(boundary, function)
        })
    })
}

/// The functions that serve `declared`, which are imports of `program`, in order. They are for a
/// machine whose data is a `T`.
pub(super) fn link<T: HostData>(
    program: &Program,
    declared: &[image::Import],
    imports: &mut Imports<T>,
) -> Result<Vec<HostFunction>, LinkError> {
    let missing = |it: &image::Import| LinkError::new(it.name.clone(), it.file.clone(), it.span);
    // None is taken unless all fit, since an instance keeps them for the modules to come.
    for declared in declared {
        let Convention { params, result } = &declared.convention;
        let offered = imports.signature(&declared.name).ok_or_else(|| missing(declared))?;
        let params = params.parts.iter().map(|&(ty, _)| ty);
        let fit = offered.fits(&mut ProgramSchema(program), params, result.parts[0].0);
        fit.map_err(|reason| missing(declared).misfit(offered, reason))?;
    }
    let link_one = |declared: &image::Import| {
        let image::Import { name, convention, .. } = declared;
        let missing = || missing(declared);
        let import = imports.take(name).ok_or_else(missing)?;
        let boundary = Boundary::new(Some(name.clone()), convention.clone());
        Ok(match import.into_body(name.clone()) {
            // SAFETY: what the caller is told.
            Body::Leaf(leaf) => unsafe { serve_leaf(boundary, leaf) },
            Body::Native(native) => match native.downcast::<Native<T>>() {
                Ok(native) => native.0(boundary),
                Err(_) => return Err(missing()),
            },
        })
    };
    declared.iter().map(link_one).collect()
}

/// `function` as the runtime calls it.
///
/// # Safety
/// The result is only for a machine whose data is a `T`.
pub(super) unsafe fn serve_typed<T: HostData, P: FromParams, R: ToGuest>(
    mut boundary: Boundary,
    function: impl Fn(&mut Store<T>, P) -> Result<R, HostError> + 'static,
) -> HostFunction {
    boundary.expect(Some(P::WORDS), R::WORD);
    if P::ARE_WORDS && R::WORD.is_some() && boundary.takes_words && boundary.gives_word {
        // SAFETY: the runtime passes such slots, and the rest is the caller's promise.
        return Rc::new(move |machine, slots| unsafe {
            let args = P::from_words(std::slice::from_raw_parts(slots, scalar_count(P::WORDS)));
            let value = function(Store::of(machine), args).map_err(|error| machine.raise(error))?;
            if R::WORD != Some(Word::Unit) {
                *slots = Word::of(&value);
            }
            Ok(())
        });
    }
    // SAFETY: as above.
    Rc::new(move |machine, slots| unsafe {
        let args = boundary.arguments(machine, slots)?;
        let value = function(Store::of(machine), args).map_err(|error| machine.raise(error))?;
        boundary.give(machine, slots, value)
    })
}

/// # Safety
/// As for [`serve_typed`].
unsafe fn serve_async<T: HostData, P: FromParams, R: ToGuest + 'static, F>(
    mut boundary: Boundary,
    function: F,
) -> HostFunction
where
    F: for<'a> Fn(&'a mut Store<T>, P) -> T::Future<'a, R> + 'static,
{
    boundary.expect(Some(P::WORDS), R::WORD);
    let name = boundary.name.clone().expect("an import has a name");
    let shared = Rc::new((boundary, function));
    let serve: AsyncFunction = Rc::new(move |machine, slots| {
        let shared = Rc::clone(&shared);
        Box::pin(async move {
            let (boundary, function) = &*shared;
            // SAFETY: the slots are on the parked stack, which lasts as long as this is polled, and
            // nothing has moved since it parked. The rest is the caller's promise.
            unsafe {
                let args = boundary.arguments(machine, slots)?;
                let future = function(Store::of(machine), args);
                let value = future.await.map_err(|error| machine.raise(error))?;
                boundary.give(machine, slots, value)
            }
        })
    });
    Rc::new(move |machine, slots| Err(machine.wait_for(&name, Rc::clone(&serve), slots)))
}

/// # Safety
/// As for [`serve_typed`].
unsafe fn serve_leaf<T: HostData>(mut boundary: Boundary, leaf: SharedLeaf<T>) -> HostFunction {
    let (params, result) = leaf.borrow().words();
    boundary.expect(params, result);
    if boundary.takes_words && boundary.gives_word {
        // SAFETY: the runtime passes such slots, and the data is a `T`.
        return Rc::new(move |machine, slots| unsafe {
            let args = std::slice::from_raw_parts(slots, boundary.convention.params.len());
            let word = leaf.borrow_mut().call_on_words(&mut *machine.data(), args);
            word.map(|word| boundary.give_word(slots, word)).map_err(|error| machine.raise(error))
        });
    }
    // SAFETY: the runtime passes such slots. The data is a `T`, which reading does not touch.
    Rc::new(move |machine, slots| unsafe {
        let leaf = &mut *leaf.borrow_mut();
        let data = &mut *machine.data();
        let params = &boundary.convention.params;
        let args = std::slice::from_raw_parts(slots, params.len());
        let word = if boundary.takes_words {
            leaf.call_on_words(data, args)
        } else {
            let progress = &mut Progress::new(machine);
            leaf.call(data, &mut Parts::new(machine, progress, Fields::new(params, args)))
        };
        let word = word.map_err(|error| machine.raise(error))?;
        if boundary.gives_word {
            boundary.give_word(slots, word);
            return Ok(());
        }
        boundary.give_written(machine, slots, |writer, result| {
            writer.parts(result, |sink| leaf.write_result(sink))
        })
    })
}

/// Where the guest calls a Rust closure. It passes a buffer of *slots*, which holds the arguments
/// and has room for the result.
pub(super) struct Boundary {
    /// Of the import, unless it is a function value.
    name: Option<Name>,
    convention: Convention,
    /// Whether the closure's parameters are just the words that the guest passes.
    takes_words: bool,
    gives_word: bool,
}

impl Boundary {
    pub fn new(name: Option<Name>, convention: Convention) -> Boundary {
        Boundary { name, convention, takes_words: false, gives_word: false }
    }

    fn expect(&mut self, params: Option<&[Option<Word>]>, result: Option<Word>) {
        self.takes_words =
            params.is_some_and(|words| are_words(words, &self.convention.params.parts));
        self.gives_word = are_words(&[result], &self.convention.result.parts);
    }

    /// # Safety
    /// The guest has passed these slots, and nothing has been allocated since.
    #[inline(always)]
    unsafe fn arguments<P: FromParams>(
        &self,
        machine: &mut Machine,
        slots: *mut u64,
    ) -> Result<P, Box<Stop>> {
        let params = &self.convention.params;
        // SAFETY: the caller's promise.
        let slots = unsafe { std::slice::from_raw_parts(slots, params.len()) };
        if P::ARE_WORDS && self.takes_words {
            return Ok(P::from_words(slots));
        }
        // SAFETY: the caller's promise.
        self.read_arguments(machine, unsafe { Fields::new(params, slots) })
    }

    /// Kept out of line, so that an import of scalars has a small frame.
    #[inline(never)]
    fn read_arguments<P: FromParams>(
        &self,
        machine: &mut Machine,
        args: Fields,
    ) -> Result<P, Box<Stop>> {
        let progress = &mut Progress::new(machine);
        P::read_each(&mut Parts::new(machine, progress, args))
            .map_err(|error| self.refuse(error, "an argument"))
    }

    /// # Safety
    /// The guest has passed these slots.
    #[inline(always)]
    unsafe fn give<R: ToGuest>(
        &self,
        machine: &mut Machine,
        slots: *mut u64,
        value: R,
    ) -> Result<(), Box<Stop>> {
        // SAFETY: the caller's promise.
        unsafe {
            if R::WORD.is_some() && self.gives_word {
                self.give_word(slots, Word::of(&value));
                return Ok(());
            }
            self.give_written(machine, slots, |writer, result| writer.one(result[0].0, value))
        }
    }

    /// # Safety
    /// As for [`Boundary::give`], and the result is a word.
    #[inline(always)]
    unsafe fn give_word(&self, slots: *mut u64, word: u64) {
        if self.convention.result.len() > 0 {
            // SAFETY: the caller's promise.
            unsafe { *slots = word };
        }
    }

    /// # Safety
    /// As for [`Boundary::give`].
    #[inline(never)]
    unsafe fn give_written<'a>(
        &self,
        machine: &'a mut Machine,
        slots: *mut u64,
        write: impl Arguments<'a>,
    ) -> Result<(), Box<Stop>> {
        let result = &self.convention.result;
        let mut writer = Writer::new(machine);
        write(&mut writer, &result.parts).map_err(|error| self.refuse(error, "the result"))?;
        writer.settle(result);
        // SAFETY: the caller's promise.
        unsafe { slots.copy_from_nonoverlapping(writer.slots.as_ptr(), result.len()) };
        Ok(())
    }

    #[cold]
    fn refuse(&self, error: RunError, part: &str) -> Box<Stop> {
        Box::new(Stop::Error(match &self.name {
            Some(name) => error.within(format_args!("{part} of import `{name}`")),
            None => error.within(format_args!("{part} of a Rust closure")),
        }))
    }
}

/// What a host's closure means by `error`: a throw is an exception that is not caught yet.
pub(super) fn interpret(error: HostError) -> RunError {
    match error.downcast::<Throw>() {
        Ok(throw) => {
            let mut trap = Trap::new(TrapKind::UncaughtException, Vec::new());
            trap.exception = Some(throw.0);
            trap.into()
        }
        Err(error) => RunError::of_import(error),
    }
}

impl Machine {
    #[cold]
    fn raise(&mut self, error: HostError) -> Box<Stop> {
        let error = interpret(error).traced(|| self.backtrace());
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
