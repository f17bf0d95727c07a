//! Calls from the host.

use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use ilx::host::{Handle, RunError, Value, ValueType};
use ilx::{FuncId, Type};
use ilx_lower::world::Root;

use super::layout::{self, Convention, within};
use super::reader::Held;
use super::writer::Writer;
use super::{Arg, FromGuest, Result, Store, ToParams, closed_world, not_compiled};
use crate::Program;
use crate::runtime::Entry;

/// Compiled code, with what it takes and gives.
pub(super) struct Callable {
    entry: Entry,
    convention: Convention,
}

impl Callable {
    fn new(program: &Program, root: Root, params: &[Type], result: Type) -> Result<Callable> {
        let entry = program.compiler().entry(&root).map_err(not_compiled)?;
        Ok(Callable {
            entry: entry.ok_or_else(closed_world)?,
            convention: Convention::of(&mut program.compiler().lowerer, params, result),
        })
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
    id: FuncId,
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
    ///
    /// ```
    /// # use ilx_jit::{Imports, Instance, Options, Program, ilx};
    /// let text = "fn add(a: i64, b: i64): i64 { ldarg a; ldarg b; add; ret }";
    /// let program = Program::compile(&ilx::parse("add.ilx", text)?.verify()?, &Options::default())?;
    /// let add = program.function::<(i64, i64), i64>("add")?;
    /// let mut instance = Instance::new(&program, Imports::new())?;
    /// assert_eq!(add.call(&mut instance, (40, 2))?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn function<P: ToParams, R: FromGuest>(&self, name: &str) -> Result<Function<P, R>> {
        self.generic_function(name, &[])
    }

    /// As [`Program::function`], for a generic entry point, which is compiled now at these types.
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
            layout::check(self, stated, ty).map_err(|error| function.in_argument(error, index))?;
        }
        layout::check(self, &R::value_type(), result.parts[0].0)
            .map_err(|error| within(error, format_args!("the result of `{name}`")))?;
        Ok(Function { function, signature: PhantomData })
    }

    /// The entry point `name` at these type arguments, for calling with [`Value`]s.
    pub fn dynamic_function(&self, name: &str, type_args: &[ValueType]) -> Result<DynamicFunction> {
        let id = self.entry_point(name)?;
        let function = &self.module()[id];
        count(name, "type argument", function.generics.len(), type_args.len())?;
        let type_args = type_args.iter().map(|ty| layout::resolve(self, ty));
        let type_args = type_args.collect::<Result<Box<_>>>()?;
        let instantiate = |ty| self.compiler().lowerer.types_mut().substitute(ty, &type_args);
        let params: Vec<_> = function.params.iter().map(|param| instantiate(param.ty)).collect();
        let result = instantiate(function.result);
        let callable = Callable::new(self, Root::Function(id, type_args), &params, result)?;
        Ok(DynamicFunction { program: self.clone(), id, callable: Arc::new(callable) })
    }

    fn entry_point(&self, name: &str) -> Result<FuncId> {
        match self.module().function_named(name) {
            Some(id) if self.compiler().entry_points.contains(&id) => Ok(id),
            Some(_) => Err(RunError::Mismatch(format!("`{name}` is not an entry point"))),
            None => Err(RunError::Mismatch(format!("the module has no function named `{name}`"))),
        }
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

    fn name(&self) -> &str {
        &self.program.module()[self.id].name
    }

    fn in_argument(&self, error: RunError, index: usize) -> RunError {
        let param = &self.program.module()[self.id].params[index].name;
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
        let (ty, _) = store.seen_as(root);
        let callable = match store.state().appliers.get(&(ty, count)) {
            Some(callable) => Rc::clone(callable),
            None if count == 0 => {
                return Err(RunError::Mismatch("a closure needs an argument".into()));
            }
            None => {
                let (params, result) = layout::uncurry(store.program(), ty, count)?;
                let (root, params) = (Root::Apply(ty, count as u32), [&[ty], &params[..]].concat());
                let callable = Rc::new(Callable::new(store.program(), root, &params, result)?);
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
