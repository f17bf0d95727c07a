//! Entry points, and the host's calls of them.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use ilx::host::wire::Word;
use ilx::host::{Admitted, FromGuest, HostData, RunError, ToParams, Value, ValueType};

use super::callable::Callable;
use super::future::OnInstance;
use super::types::are_words;
use super::writer::Writer;
use super::{Arg, Result, Store};
use crate::Program;
use crate::image::{Convention, Export, Request, Type};
use crate::vm::Machine;

/// An entry point at given type arguments, whose arguments are checked at each call.
/// [`Program::dynamic_function`] makes one, and it serves every instance of that program.
#[derive(Clone)]
pub struct DynamicFunction {
    program: Program,
    /// Among the program's exports.
    index: usize,
    callable: Arc<Callable>,
}

/// An entry point that takes the tuple `P` and gives `R`. [`Program::function`] makes one, and it
/// serves every instance of that program.
pub struct Function<P, R> {
    function: DynamicFunction,
    /// Whether its parameters and its result are just the words of `P` and `R`.
    is_of_words: bool,
    /// Covariant, so that one handle takes borrows of any lifetime.
    signature: PhantomData<fn() -> (P, R)>,
}

/// Finding entry points.
impl Program {
    /// The entry point `name`, checked against the tuple of parameters `P` and the result `R`.
    pub fn function<P: ToParams, R: FromGuest>(&self, name: &str) -> Result<Function<P, R>> {
        self.generic_function(name, &[])
    }

    /// As [`Program::function`], for a generic entry point, at these types.
    pub fn generic_function<P: ToParams, R: FromGuest>(
        &self,
        name: &str,
        type_args: &[ValueType],
    ) -> Result<Function<P, R>> {
        let function = self.dynamic_function(name, type_args)?;
        let (Convention { params, result }, stated) =
            (&function.callable.convention, P::value_types());
        count(name, "argument", params.parts.len(), stated.len())?;
        for (index, (stated, &(ty, _))) in stated.iter().zip(&params.parts).enumerate() {
            self.check(stated, ty).map_err(|error| function.in_argument(error, index))?;
        }
        self.check(&R::value_type(), result.parts[0].0)
            .map_err(|error| error.within(format_args!("the result of `{name}`")))?;
        let is_of_words =
            are_words(P::WORDS, &params.parts) && are_words(&[R::WORD], &result.parts);
        Ok(Function { function, is_of_words, signature: PhantomData })
    }

    /// The entry point `name` at these type arguments, for calling with [`Value`]s.
    pub fn dynamic_function(&self, name: &str, type_args: &[ValueType]) -> Result<DynamicFunction> {
        let index = self.entry_point(name)?;
        count(
            name,
            "type argument",
            self.interface().exports[index].type_param_count,
            type_args.len(),
        )?;
        let type_args = type_args.iter().map(|ty| self.resolve(ty)).collect::<Result<_>>()?;
        let callable = Callable::new(self, Request::Function(index, type_args))?;
        Ok(DynamicFunction { program: self.clone(), index, callable: Arc::new(callable) })
    }

    fn entry_point(&self, name: &str) -> Result<usize> {
        let interface = self.interface();
        interface.exports.binary_search_by(|export| (*export.name).cmp(name)).map_err(|_| {
            RunError::Mismatch(
                if interface.private_functions.get().iter().any(|it| **it == *name) {
                    format!("`{name}` is not an entry point")
                } else {
                    format!("the module has no function named `{name}`")
                },
            )
        })
    }
}

pub(super) fn count(name: &str, thing: &str, expected: usize, found: usize) -> Result<()> {
    if expected == found {
        return Ok(());
    }
    let plural = if expected == 1 { "" } else { "s" };
    Err(RunError::Mismatch(format!("`{name}` takes {expected} {thing}{plural}, but got {found}")))
}

impl DynamicFunction {
    /// Calls it in `store`, which is an [`Instance`](super::Instance) or what an import was given.
    /// Each argument is a [`Value`], a reference to one, or a slice to lend as a buffer.
    pub fn call<'a>(
        &self,
        store: &mut Store<impl HostData>,
        args: impl IntoIterator<Item = impl Into<Arg<'a>>>,
    ) -> Result<Value> {
        let callable = self.callable_in(store.machine())?;
        // SAFETY: it is for that instance.
        unsafe { callable.call(store.machine(), |writer, params| self.write(writer, params, args)) }
    }

    /// As [`DynamicFunction::call`], in the manner of [`Function::call_async`].
    pub fn call_async<T: HostData>(
        &self,
        store: &mut Store<T>,
        args: &[Value],
    ) -> impl Future<Output = Result<Value>> {
        let call = async move {
            let callable = self.callable_in(store.machine())?;
            // SAFETY: it is for that instance.
            unsafe {
                callable
                    .call_async(store.machine(), |writer, params| self.write(writer, params, args))
                    .await
            }
        };
        // SAFETY: it holds the store, the arguments and this.
        unsafe { OnInstance::<T, _>::new(call) }
    }

    #[inline]
    fn write<'w, 'a: 'w>(
        &self,
        writer: &mut Writer<'w>,
        params: &[(Type, usize)],
        args: impl IntoIterator<Item = impl Into<Arg<'a>>>,
    ) -> Result<()> {
        let mut found = 0;
        for arg in args {
            if let Some(&(ty, _)) = params.get(found) {
                arg.into().write(writer, ty).map_err(|error| self.in_argument(error, found))?;
            }
            found += 1;
        }
        if found == params.len() {
            Ok(())
        } else {
            count(self.name(), "argument", params.len(), found)
        }
    }

    /// Its code, if that can run in `machine`.
    #[inline(always)]
    fn callable_in(&self, machine: &Machine) -> Result<&Callable> {
        if self.program.is(machine.program()) { Ok(&self.callable) } else { Err(self.foreign()) }
    }

    #[cold]
    fn foreign(&self) -> RunError {
        RunError::Mismatch(format!("`{}` is another program's", self.name()))
    }

    fn export(&self) -> &Export {
        &self.program.interface().exports[self.index]
    }

    fn name(&self) -> &str {
        &self.export().name
    }

    fn in_argument(&self, error: RunError, index: usize) -> RunError {
        let param = &self.export().param_names[index];
        error.within(format_args!("argument `{param}` of `{}`", self.name()))
    }
}

impl<P: ToParams, R: FromGuest> Function<P, R> {
    /// Calls it in `store`, which is an [`Instance`](super::Instance) or what an import was given.
    #[inline]
    pub fn call<T: HostData>(&self, store: &mut Store<T>, args: P) -> Result<R>
    where
        P: Admitted<T>,
    {
        self.call_on(store.machine(), args)
    }

    /// As [`Function::call`], for a call that can wait for an
    /// [async import](super::TypedImports::define_async), and [yield](ilx::host::Limits::yield_every)
    /// as it spends fuel. It runs on any executor, and is `Send` if the instance is.
    ///
    /// Dropping the future abandons the call where it is, as a trap would, and so does forgetting it.
    /// For that reason no slice can be lent to it. A call that a synchronous import makes cannot wait
    /// or yield, even if it is async.
    pub fn call_async<T: HostData>(
        &self,
        store: &mut Store<T>,
        args: P,
    ) -> impl Future<Output = Result<R>>
    where
        P: Admitted<T>,
    {
        let call = async move {
            let callable = self.function.callable_in(store.machine())?;
            // SAFETY: it is for that instance.
            unsafe {
                callable
                    .call_async(store.machine(), |writer, params| writer.arguments(params, args))
                    .await
            }
        };
        // SAFETY: it holds the store, the arguments and this.
        unsafe { OnInstance::<T, _>::new(call) }
    }

    #[inline(always)]
    pub(super) fn call_on(&self, machine: &mut Machine, args: P) -> Result<R> {
        let callable = self.function.callable_in(machine)?;
        if !(P::ARE_WORDS && R::WORD.is_some() && self.is_of_words) {
            // SAFETY: it is for that instance.
            return unsafe {
                callable.call(machine, |writer, params| writer.arguments(params, args))
            };
        }
        let mut slots = args.to_words();
        machine.release_dropped();
        // SAFETY: as above, and the words are of the parameters' types.
        unsafe { machine.call(callable.entry, slots.as_mut_ptr()) }
            .map_err(|stop| machine.failed(*stop))?;
        machine.after_call();
        Ok(Word::take(&mut &slots[..]))
    }
}

impl<P, R> Clone for Function<P, R> {
    fn clone(&self) -> Self {
        Function { function: self.function.clone(), ..*self }
    }
}

impl<P, R> fmt::Debug for Function<P, R> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Function").field(&self.function.name()).finish()
    }
}

impl fmt::Debug for DynamicFunction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("DynamicFunction").field(&self.name()).finish()
    }
}
