//! The functions that a host offers to a module.

use std::cell::RefCell;
use std::fmt;
use std::io::Write;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::wire::{Body, Dynamic, Import, ModuleSchema, Typed};
use super::{
    Admitted, FromParams, HostData, HostError, LinkError, Local, Signature, ToGuest, Value,
    ValueType,
};
use crate::interpret::{Reentrant, Served};
use crate::{FuncId, FunctionKind, Module, Name};

/// Rust closures by name, for an instance whose [host data](HostData) is a `T`. An engine takes those
/// that its module imports. It keeps the rest only if it can be given more modules.
///
/// [`Imports::new`] is for an instance that stays on its thread and has no data. For any other, start
/// from `Imports::<T>::default()`.
pub struct Imports<T: HostData = Local> {
    by_name: IndexMap<Name, Import<T>, FxBuildHasher>,
}

impl Imports {
    /// No imports.
    pub fn new() -> Imports {
        Imports::default()
    }

    /// `print_str`, `print_i64` and `print_f64`, as `ilx run` offers them. Keep a clone of `out` to
    /// flush or read it. A failed write ends the call with the [`std::io::Error`].
    pub fn standard<W: Write + 'static>(out: Rc<RefCell<W>>) -> Imports {
        let mut imports = Imports::new();
        let [for_i64, for_f64] = [Rc::clone(&out), Rc::clone(&out)];
        let signature = Signature::new([ValueType::Str], ValueType::Unit);
        imports.define("print_str", signature, move |args| {
            out.borrow_mut().write_all(args[0].as_bytes().expect("linking checked the type"))?;
            Ok(Value::Unit)
        });
        imports.define_leaf("print_i64", move |_, (number,): (i64,)| {
            Ok(writeln!(for_i64.borrow_mut(), "{number:?}")?)
        });
        imports.define_leaf("print_f64", move |_, (number,): (f64,)| {
            Ok(writeln!(for_f64.borrow_mut(), "{number:?}")?)
        });
        imports
    }
}

impl<T: HostData> Imports<T> {
    /// Offers `function` as `name`, in place of any earlier import of that name. It takes the
    /// instance's data and a tuple of [`GuestType`](super::GuestType)s. It cannot call back into the
    /// guest, and it serves both the interpreter and compiled code.
    ///
    /// An error ends the host's call as a [`RunError::Host`](super::RunError::Host). ILX code cannot
    /// catch it, unless it is the `Throw` of compiled code.
    pub fn define_leaf<P, R, F>(&mut self, name: impl Into<Name>, function: F) -> &mut Imports<T>
    where
        P: FromParams + 'static,
        R: ToGuest + Admitted<T> + 'static,
        F: FnMut(&mut T, P) -> Result<R, HostError> + Admitted<T> + 'static,
    {
        let signature = Signature::new(P::value_types(), R::value_type());
        self.insert(name, Import::leaf::<F, Typed<F, P, R>>(signature, function))
    }

    /// As [`Imports::define_leaf`], for a signature that is known only at run time. The arguments fit
    /// it, and the engine checks that the result does.
    pub fn define<F>(
        &mut self,
        name: impl Into<Name>,
        signature: Signature,
        function: F,
    ) -> &mut Imports<T>
    where
        F: FnMut(&[Value]) -> Result<Value, HostError> + Admitted<T> + 'static,
    {
        self.insert(name, Import::leaf::<F, Dynamic<F>>(signature, function))
    }

    /// Offers an import that an engine put together.
    #[doc(hidden)]
    pub fn insert(&mut self, name: impl Into<Name>, import: Import<T>) -> &mut Imports<T> {
        self.by_name.insert(name.into(), import);
        self
    }

    /// The signature of an import, for an engine that links without a module.
    #[doc(hidden)]
    pub fn signature(&self, name: &str) -> Option<&Signature> {
        self.by_name.get(name).map(Import::signature)
    }

    /// Removes an import, for an engine that links without a module.
    #[doc(hidden)]
    pub fn take(&mut self, name: &str) -> Option<Import<T>> {
        self.by_name.swap_remove(name)
    }

    /// Fails on the first import of `module` that is missing or has another signature.
    pub fn check(&self, module: &Module) -> Result<(), LinkError> {
        self.check_each(module, imports_of(module))
    }

    fn check_each(
        &self,
        module: &Module,
        imports: impl Iterator<Item = FuncId>,
    ) -> Result<(), LinkError> {
        let mut schema = ModuleSchema { module, types: &mut module.types.clone() };
        for id in imports {
            let wanted = &module[id];
            let missing = || missing(module, id);
            let offered = self.by_name.get(&wanted.name).ok_or_else(missing)?.signature();
            let params = wanted.params.iter().map(|param| param.ty);
            let fit = offered.fits(&mut schema, params, wanted.result);
            fit.map_err(|reason| missing().misfit(offered, reason))?;
        }
        Ok(())
    }
}

impl Imports {
    /// Takes the closure that serves each of these imports of `module` in the interpreter. It takes
    /// none if one is missing or has another signature.
    pub(crate) fn link(
        &mut self,
        module: &Module,
        imports: Vec<FuncId>,
    ) -> Result<Vec<(FuncId, Served)>, LinkError> {
        self.check_each(module, imports.iter().copied())?;
        let link = |id: FuncId| {
            let name = &module[id].name;
            match self.take(name).ok_or_else(|| missing(module, id))?.into_body(name.clone()) {
                Body::Leaf(leaf) => Ok((id, Served::Leaf(leaf))),
                Body::Native(native) => match native.downcast::<Reentrant>() {
                    Ok(function) => Ok((id, Served::Reentrant(*function))),
                    Err(_) => Err(missing(module, id).needs_compiled_code()),
                },
            }
        };
        imports.into_iter().map(link).collect()
    }
}

impl<T: HostData> Default for Imports<T> {
    fn default() -> Imports<T> {
        Imports { by_name: IndexMap::default() }
    }
}

impl<T: HostData> fmt::Debug for Imports<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(&self.by_name).finish()
    }
}

pub(crate) fn imports_of(module: &Module) -> impl Iterator<Item = FuncId> {
    module.function_ids().filter(|&id| module[id].kind == FunctionKind::Import)
}

fn missing(module: &Module, id: FuncId) -> LinkError {
    let span = module[id].span;
    LinkError::new(module[id].name.clone(), module.file(span.file).clone(), span.in_file())
}
