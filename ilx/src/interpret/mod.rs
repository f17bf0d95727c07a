//! The reference interpreter, which defines what a module means.
//!
//! It runs closures directly, and erased modules too. Tail calls take no stack, and neither calls
//! nor data nest on the host's. Dead data is freed, cycles included. Memory that the system refuses
//! is a trap, as if a limit had been reached.
//!
//! ```
//! use ilx::host::{Imports, Value};
//! use ilx::interpret::Interpreter;
//!
//! let text = "fn square(x: i64): i64 { ldarg x; dup; mul; ret }";
//! let module = ilx::parse("square.ilx", text)?.verify()?;
//! let mut interpreter = Interpreter::new(&module, Imports::new())?;
//! assert_eq!(interpreter.call("square", &[Value::I64(12)])?, Value::I64(144));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod apply;
mod control;
mod cycles;
mod describe;
mod heap;
mod marshal;
mod routine;
#[doc(hidden)]
pub mod scalar;
mod step;
#[cfg(test)]
mod tests;
mod types;

use std::fmt;

use rustc_hash::FxHashMap;

use self::control::Machine;
use self::heap::{Heap, Val};
use self::marshal::Roots;
use self::routine::Routines;
use self::types::RuntimeTypes;
use crate::host::{Import, Imports, LinkError, RunError, Value};
use crate::{FuncId, StaticId, Type, Verified};

/// A module with its statics, heap and imports, ready to be called.
pub struct Interpreter {
    module: Verified,
    state: State,
}

/// What lasts from one call to the next.
struct State {
    limits: Limits,
    types: RuntimeTypes,
    routines: Routines,
    imports: FxHashMap<FuncId, Import>,
    statics: Vec<Val>,
    roots: Roots,
    heap: Heap,
}

/// How much a call may use before it traps.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Limits {
    stack_bytes: usize,
    heap_bytes: usize,
    steps: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { stack_bytes: 512 << 20, heap_bytes: 4 << 30, steps: u64::MAX }
    }
}

impl Limits {
    /// The size of the stack, 512 MiB by default. A call takes about 80 bytes and a value 16.
    pub fn stack_bytes(self, stack_bytes: usize) -> Limits {
        Limits { stack_bytes, ..self }
    }

    /// The size of the heap, 4 GiB by default. An object takes about 100 bytes and a value 16.
    pub fn heap_bytes(self, heap_bytes: usize) -> Limits {
        Limits { heap_bytes, ..self }
    }

    /// How many instructions each call from the host may run before it traps as
    /// [`Interrupted`](crate::host::TrapKind::Interrupted). By default there is no limit.
    pub fn steps(self, steps: u64) -> Limits {
        Limits { steps, ..self }
    }
}

/// What [`Interpreter::call_with`] passes for one parameter.
#[derive(Debug)]
#[non_exhaustive]
pub enum Argument<'a> {
    /// A value.
    Value(Value),
    /// The elements of a `buffer<T>`, lent for the call. What it stores stays, even if it traps.
    Buffer(&'a mut [Value]),
}

impl Interpreter {
    /// Links `module` to its imports, under the default limits.
    pub fn new(module: &Verified, imports: Imports) -> Result<Interpreter, LinkError> {
        Interpreter::with_limits(module, imports, Limits::default())
    }

    /// Links `module` to its imports.
    pub fn with_limits(
        module: &Verified,
        imports: Imports,
        limits: Limits,
    ) -> Result<Interpreter, LinkError> {
        let imports = imports.link(module)?.into_iter().collect();
        let heap = Heap::new(limits.heap_bytes);
        let mut types = RuntimeTypes::new(module.clone());
        let zero = |id: StaticId| {
            let ty = types.resolve(module[id].ty, &[]);
            types.zero(ty, &heap)
        };
        let statics = module.static_ids().map(zero).collect();
        let (routines, roots) = (Routines::default(), Roots::default());
        let state = State { limits, types, routines, imports, statics, roots, heap };
        Ok(Interpreter { module: module.clone(), state })
    }

    /// Copies `elements` into a new buffer of the type `ty`, and gives a handle that any number of
    /// calls can pass. An [`Argument::Buffer`] is copied for each call.
    pub fn buffer(&mut self, ty: Type, elements: &[Value]) -> Result<Value, RunError> {
        let buffer = self.state.import_buffer(elements, ty).map_err(RunError::Mismatch)?;
        Ok(self.state.export_value(&buffer, ty))
    }

    /// Calls the function `name`, which has no type variables.
    pub fn call(&mut self, name: &str, args: &[Value]) -> Result<Value, RunError> {
        let mut args: Vec<_> = args.iter().cloned().map(Argument::Value).collect();
        self.call_with(name, &[], &mut args)
    }

    /// Calls the function `name` at `type_args`, which are closed types of the module.
    ///
    /// Of the result, what nests more than 1,000 deep comes back as a handle.
    pub fn call_with(
        &mut self,
        name: &str,
        type_args: &[Type],
        args: &mut [Argument<'_>],
    ) -> Result<Value, RunError> {
        let mismatch = |message| Err(RunError::Mismatch(message));
        let Some(id) = self.module.function_named(name) else {
            return mismatch(format!("the module has no function named `{name}`"));
        };
        let (function, state) = (&self.module[id], &mut self.state);
        for (what, expected, found) in [
            ("type arguments", function.generics.len(), type_args.len()),
            ("arguments", function.params.len(), args.len()),
        ] {
            if expected != found {
                return mismatch(format!("`{name}` takes {expected} {what}, but got {found}"));
            }
        }
        if !type_args.iter().all(|&ty| state.types.is_argument(ty)) {
            return mismatch(format!("a type argument of `{name}` is open or is an address"));
        }

        let type_args = state.types.resolve_all(type_args, &[]);
        let mut passed = Vec::new();
        for (arg, param) in args.iter().zip(&function.params) {
            let ty = state.types.resolve(param.ty, &type_args);
            let val = match arg {
                Argument::Value(value) => state.import_value(value, ty),
                Argument::Buffer(elements) => state.import_buffer(elements, ty),
            };
            let context = |error| format!("argument `{}` of `{name}`: {error}", param.name);
            passed.push((val.map_err(|error| RunError::Mismatch(context(error)))?, ty));
        }

        let operands = passed.iter().map(|(val, _)| val.clone()).collect();
        let result = Machine::call(&self.module, state, (id, &type_args), operands);
        for (arg, (val, ty)) in args.iter_mut().zip(passed) {
            if let Argument::Buffer(elements) = arg {
                state.return_buffer(&val, ty, elements);
            }
        }
        let ty = state.types.resolve(function.result, &type_args);
        Ok(state.export_value(&result?, ty))
    }
}

impl fmt::Debug for Interpreter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interpreter").field("limits", &self.state.limits).finish_non_exhaustive()
    }
}
