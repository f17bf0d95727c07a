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
mod continuations;
mod control;
mod cycles;
mod describe;
mod heap;
mod live;
mod marshal;
mod reenter;
mod routine;
#[doc(hidden)]
pub mod scalar;
mod sequences;
mod step;
mod sweep;
#[cfg(test)]
mod tests;
mod typed;
mod types;
mod weak;

use std::fmt;

use rustc_hash::FxHashMap;

use self::control::Waiting;
use self::heap::{Heap, Val};
pub use self::live::Added;
use self::live::Live;
use self::marshal::Roots;
pub(crate) use self::reenter::Reentrant;
use self::routine::Routines;
use self::types::RuntimeTypes;
pub use crate::host::Limits;
use crate::host::wire::SharedLeaf;
use crate::host::{Imports, LinkError, Local, RunError, Value};
use crate::link::NameSpace;
use crate::{FuncId, StaticId, Symbol, Type, Verified};

/// A module with its statics, heap and imports, ready to be called.
pub struct Interpreter {
    /// The one that it was made with. The state has that together with all that have been added.
    module: Verified,
    state: State,
    live: Option<Live>,
    /// Those that no module has asked for yet.
    spare_imports: Imports,
}

/// What serves an import.
#[derive(Clone)]
pub(crate) enum Served {
    Leaf(SharedLeaf<Local>),
    Reentrant(Reentrant),
}

/// What lasts from one call to the next.
struct State {
    stack_bytes: usize,
    fuel: u64,
    types: RuntimeTypes,
    routines: Routines,
    imports: FxHashMap<FuncId, Served>,
    /// The calls that wait for an import which has the interpreter, outermost first.
    waiting: Vec<Waiting>,
    statics: Vec<Val>,
    roots: Roots,
    heap: Heap,
}

/// The limits where the host gives none.
const STACK_BYTES: usize = 512 << 20;
const HEAP_BYTES: usize = (1_usize << 30).saturating_mul(4);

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
        if let Some((name, error)) = module.first_extern() {
            return Err(LinkError::undefined(name, &error));
        }
        let mut spare_imports = imports;
        let imports = spare_imports.link(module, crate::host::imports_of(module).collect())?;
        let imports = imports.into_iter().collect();
        let heap = Heap::new(limits.heap_bytes.unwrap_or(HEAP_BYTES));
        let mut types = RuntimeTypes::new(module.clone());
        let zero = |id: StaticId| {
            let ty = types.resolve(module[id].ty, &[]);
            types.zero(ty, &heap)
        };
        let statics = module.static_ids().map(zero).collect();
        let routines = Routines::default();
        let roots = Roots::default();
        let stack_bytes = limits.stack_bytes.unwrap_or(STACK_BYTES);
        let fuel = limits.fuel.unwrap_or(u64::MAX);
        let state = State {
            stack_bytes,
            fuel,
            types,
            routines,
            imports,
            waiting: Vec::new(),
            statics,
            roots,
            heap,
        };
        Ok(Interpreter { module: module.clone(), state, live: None, spare_imports })
    }

    /// How much [fuel](Limits::fuel) is left.
    pub fn fuel(&self) -> u64 {
        self.state.fuel
    }

    /// Replaces the fuel that is left.
    pub fn set_fuel(&mut self, units: u64) {
        self.state.fuel = units;
    }

    /// Copies `elements` into a new buffer of the type `ty`, and gives a handle that any number of
    /// calls can pass. An [`Argument::Buffer`] is copied for each call.
    pub fn buffer(&mut self, ty: Type, elements: &[Value]) -> Result<Value, RunError> {
        let buffer = self.state.import_buffer(elements, ty).map_err(RunError::Mismatch)?;
        self.state.export_value(&buffer, ty)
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
        let found = self.find(NameSpace::Function, name).and_then(Symbol::as_function);
        self.call_found(name, found, type_args, args)
    }

    /// Calls what the host's `name` was found to mean.
    fn call_found(
        &mut self,
        name: &str,
        found: Option<FuncId>,
        type_args: &[Type],
        args: &mut [Argument<'_>],
    ) -> Result<Value, RunError> {
        let mismatch = |message| Err(RunError::Mismatch(message));
        let Some(id) = found else {
            return mismatch(format!("the module has no function named `{name}`"));
        };
        let state = &mut self.state;
        let module = state.types.module.clone();
        let function = &module[id];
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
        let result = self.run((id, &type_args), operands);
        let state = &mut self.state;
        for (arg, (val, ty)) in args.iter_mut().zip(passed) {
            if let Argument::Buffer(elements) = arg {
                state.return_buffer(&val, ty, elements);
            }
        }
        let ty = state.types.resolve(function.result, &type_args);
        state.export_value(&result?, ty)
    }
}

impl fmt::Debug for Interpreter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interpreter").finish_non_exhaustive()
    }
}
