//! Calls from the host.

use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use ilx::host::{Handle, RunError, Value, ValueType};

use super::reader::Held;
use super::types::within;
use super::writer::Writer;
use super::{Arg, FromGuest, Result, Store, ToParams, closed_world, not_compiled};
use crate::Program;
use crate::image::{Answer, Convention, Export, Request, Type};
use crate::vm::Entry;

/// Compiled code, with what it takes and gives.
pub(super) struct Callable {
    entry: Entry,
    convention: Convention,
}

impl Callable {
    fn new(program: &Program, request: Request) -> Result<Callable> {
        let Answer::Callable(callable) = program.ask(&request).map_err(not_compiled)? else {
            unreachable!("{request:?} has code")
        };
        let [thunk, code] =
            [callable.thunk, callable.code].map(|offset| program.origin().code(offset));
        let entry = Entry { thunk, code, units: callable.units };
        Ok(Callable { entry, convention: callable.convention.clone() })
    }

    /// Runs it on the arguments that `write` writes, one for each of the parameters it is given.
    ///
    /// # Safety
    /// `store` is an instance of the program that this was made for.
    #[inline]
    unsafe fn call<R: FromGuest>(
        &self,
        store: &mut Store,
        write: impl FnOnce(&mut Writer, &[(Type, usize)]) -> Result<()>,
    ) -> Result<R> {
        let Convention { params, result } = &self.convention;
        store.release_dropped();
        let mut writer = Writer::new(store);
        writer.may_lend = true;
        write(&mut writer, &params.parts)?;
        writer.settle(params);
        let Writer { store, slots, .. } = &mut writer;
        while slots.len() < result.len() {
            slots.push(0);
        }
        // SAFETY: the caller's promise, and the writer checked each argument against its type.
        unsafe { self.enter(store, slots) }
    }

    /// # Safety
    /// As for [`Callable::call`], and `slots` holds the arguments and has room for the result.
    #[inline(always)]
    unsafe fn enter<R: FromGuest>(&self, store: &mut Store, slots: &mut [u64]) -> Result<R> {
        let result = &self.convention.result;
        // SAFETY: the caller's promise.
        unsafe { store.machine().call(self.entry, slots.as_mut_ptr()) }
            .map_err(|stop| store.stopped(*stop))?;
        // SAFETY: the call has left its result there.
        R::read(store, unsafe { Held::new(result.parts[0].0, &slots[..result.len()]) })
    }
}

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
            .map_err(|error| within(error, format_args!("the result of `{name}`")))?;
        Ok(Function { function, signature: PhantomData })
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

fn count(name: &str, thing: &str, expected: usize, found: usize) -> Result<()> {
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
        store: &mut Store,
        args: impl IntoIterator<Item = impl Into<Arg<'a>>>,
    ) -> Result<Value> {
        self.call_with(store, |writer, params| {
            let mut found = 0;
            for arg in args {
                if let Some(&(ty, _)) = params.get(found) {
                    arg.into().write(writer, ty).map_err(|error| self.in_argument(error, found))?;
                }
                found += 1;
            }
            match found == params.len() {
                true => Ok(()),
                false => count(self.name(), "argument", params.len(), found),
            }
        })
    }

    fn call_with<R: FromGuest>(
        &self,
        store: &mut Store,
        write: impl FnOnce(&mut Writer, &[(Type, usize)]) -> Result<()>,
    ) -> Result<R> {
        if !self.program.is(store.program()) {
            return Err(RunError::Mismatch(format!("`{}` is another program's", self.name())));
        }
        // SAFETY: just checked.
        unsafe { self.callable.call(store, write) }
    }

    fn export(&self) -> &Export {
        &self.program.interface().exports[self.index]
    }

    fn name(&self) -> &str {
        &self.export().name
    }

    fn in_argument(&self, error: RunError, index: usize) -> RunError {
        let param = &self.export().param_names[index];
        within(error, format_args!("argument `{param}` of `{}`", self.name()))
    }
}

impl<P: ToParams, R: FromGuest> Function<P, R> {
    /// Calls it in `store`, which is an [`Instance`](super::Instance) or what an import was given.
    #[inline]
    pub fn call(&self, store: &mut Store, args: P) -> Result<R> {
        let DynamicFunction { program, callable, .. } = &self.function;
        if let Some(mut slots) = args.to_scalars(&callable.convention.params.parts)
            && slots.len() >= callable.convention.result.len()
            && program.is(store.program())
        {
            store.release_dropped();
            // SAFETY: just checked.
            return unsafe { callable.enter(store, &mut slots) };
        }
        self.function.call_with(store, |writer, params| args.write_each(writer, params))
    }
}

/// A closure of the guest's, with the code that applies it to some number of values.
#[derive(Clone)]
pub(super) struct Applier {
    closure: Handle,
    /// Made for the program of the instance that owns the closure.
    callable: Rc<Callable>,
}

impl Applier {
    pub fn new(store: &mut Store, closure: &Handle, count: usize) -> Result<Applier> {
        let root = store.root_of(closure)?;
        let (ty, _) = store.seen_as(root)?;
        let callable = match store.state().appliers.get(&(ty, count)) {
            Some(callable) => Rc::clone(callable),
            None if count == 0 => {
                return Err(RunError::Mismatch("a closure needs an argument".into()));
            }
            None => {
                let program = store.program();
                program.uncurry(ty, count)?;
                if !program.interface().is_open {
                    return Err(closed_world());
                }
                let callable = Rc::new(Callable::new(program, Request::Apply(ty, count))?);
                store.state().appliers.insert((ty, count), Rc::clone(&callable));
                callable
            }
        };
        Ok(Applier { closure: closure.clone(), callable })
    }

    /// Applies the closure to the values that `write` writes.
    #[inline]
    pub fn call<R: FromGuest>(
        &self,
        store: &mut Store,
        write: impl FnOnce(&mut Writer, &[(Type, usize)]) -> Result<()>,
    ) -> Result<R> {
        let root = store.root_of(&self.closure)?;
        let write = |writer: &mut Writer, params: &[(Type, usize)]| {
            writer.root(params[0].0, root)?;
            write(writer, &params[1..])
        };
        // SAFETY: `store` owns the closure, as was just checked.
        unsafe { self.callable.call(store, write) }
    }
}

impl<P, R> Clone for Function<P, R> {
    fn clone(&self) -> Self {
        Function { function: self.function.clone(), signature: PhantomData }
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
