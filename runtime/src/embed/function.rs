//! Entry points, and the host's calls of them.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use ilx::host::{Admitted, FromGuest, HostData, RunError, ToParams, Value, ValueType};
use ilx::link::NameSpace;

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
    callable: Arc<Callable>,
    found: Arc<Found>,
}

/// How a function was found.
struct Found {
    /// The program's number for it, which its forks share if it is an entry point.
    index: usize,
    export: Export,
    type_args: Vec<ValueType>,
    /// The same, as the program numbers them.
    types: Box<[Type]>,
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
        Function::new(self.dynamic_function(name, type_args)?)
    }

    /// The entry point `name` at these type arguments, for calling with [`Value`]s.
    pub fn dynamic_function(&self, name: &str, type_args: &[ValueType]) -> Result<DynamicFunction> {
        DynamicFunction::new(self, self.entry_point(name)?, type_args)
    }

    fn entry_point(&self, name: &str) -> Result<(usize, Export)> {
        let interface = self.interface();
        let index = interface.exports.binary_search_by(|export| (*export.name).cmp(name));
        let exported = index.ok().map(|index| (index, interface.exports[index].clone()));
        self.find_newest(NameSpace::Function, name, exported)?.ok_or_else(|| {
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
    /// The function that `program` has under the number `index`.
    pub(super) fn new(
        program: &Program,
        (index, export): (usize, Export),
        type_args: &[ValueType],
    ) -> Result<DynamicFunction> {
        count(&export.name, "type argument", export.type_param_count, type_args.len())?;
        let types: Box<[Type]> =
            type_args.iter().map(|ty| program.resolve(ty)).collect::<Result<_>>()?;
        let callable = Arc::new(Callable::new(program, Request::Function(index, types.clone()))?);
        let found = Arc::new(Found { index, export, type_args: type_args.into(), types });
        Ok(DynamicFunction { program: program.clone(), callable, found })
    }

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
    fn callable_in(&self, machine: &mut Machine) -> Result<Cow<'_, Arc<Callable>>> {
        if self.program.is(machine.program()) {
            Ok(Cow::Borrowed(&self.callable))
        } else {
            self.in_fork(machine).map(Cow::Owned)
        }
    }

    /// Its code in the program of `machine`, which is not its own, but may be a fork of that.
    fn in_fork(&self, machine: &mut Machine) -> Result<Arc<Callable>> {
        let key = Arc::as_ptr(&self.callable);
        if let Some([_, callable]) = machine.embed().caches.forked.get(&key) {
            return Ok(Arc::clone(callable));
        }
        let fork = machine.program();
        if !fork.as_fork().is_some_and(|fork| fork.parent.is(&self.program)) {
            return Err(RunError::Mismatch(format!("`{}` is another program's", self.name())));
        }
        // The fork has the program's numbers only for the types that were known when it was made.
        let Found { index, type_args, types, .. } = &*self.found;
        let types = if self.callable.entry.units <= fork.units().count() {
            types.clone()
        } else {
            type_args.iter().map(|ty| fork.resolve(ty)).collect::<Result<_>>()?
        };
        let callable = Arc::new(Callable::new(fork, Request::Function(*index, types))?);
        let forked = &mut machine.embed().caches.forked;
        // A host that looks its function up for each call must not fill the cache.
        if forked.len() == forked.capacity() {
            forked.retain(|_, [original, _]| Arc::strong_count(original) > 1);
        }
        forked.insert(key, [Arc::clone(&self.callable), Arc::clone(&callable)]);
        Ok(callable)
    }

    fn export(&self) -> &Export {
        &self.found.export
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
    /// Checks `function` against `P` and `R`.
    pub(super) fn new(function: DynamicFunction) -> Result<Function<P, R>> {
        let Convention { params, result } = &function.callable.convention;
        let (program, name) = (&function.program, function.name());
        let stated = P::value_types();
        count(name, "argument", params.parts.len(), stated.len())?;
        for (index, (stated, &(ty, _))) in stated.iter().zip(&params.parts).enumerate() {
            program.check(stated, ty).map_err(|error| function.in_argument(error, index))?;
        }
        program
            .check(&R::value_type(), result.parts[0].0)
            .map_err(|error| error.within(format_args!("the result of `{name}`")))?;
        let is_of_words =
            are_words(P::WORDS, &params.parts) && are_words(&[R::WORD], &result.parts);
        Ok(Function { function, is_of_words, signature: PhantomData })
    }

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
        if self.function.program.is(machine.program()) {
            self.call_code(&self.function.callable, machine, args)
        } else {
            self.call_in_fork(machine, args)
        }
    }

    #[inline(never)]
    fn call_in_fork(&self, machine: &mut Machine, args: P) -> Result<R> {
        let callable = self.function.in_fork(machine)?;
        self.call_code(&callable, machine, args)
    }

    /// `callable` is its code in the program of `machine`.
    #[inline(always)]
    fn call_code(&self, callable: &Callable, machine: &mut Machine, args: P) -> Result<R> {
        if !(P::ARE_WORDS && R::WORD.is_some() && self.is_of_words) {
            // SAFETY: it is for that instance.
            return unsafe {
                callable.call(machine, |writer, params| writer.arguments(params, args))
            };
        }
        // SAFETY: as above, and the words are of the types of the parameters and the result.
        unsafe { callable.call_on_words(machine, &mut args.to_words()) }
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
