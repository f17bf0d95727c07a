//! ILX modules whose functions are written with `Exp`s, for a device or for the CPU.

use std::any::TypeId;
use std::fmt;

use ilx::{FuncId, Location, Verified, expr};

use crate::trace::{self, Trace, scoped};
use crate::{Dyn, Exp, Ty};

/// Why a kernel or module could not be defined.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DefinitionError {
    /// An [`Exp`] or [`Var`](crate::Var) outlived the branch, loop, lambda or function that made
    /// it.
    #[error(
        "{}:{}:{}: this uses a value from {}:{}:{}, whose branch, loop, lambda or function has ended",
        used.file, used.line, used.column, made.file, made.line, made.column
    )]
    #[non_exhaustive]
    OutOfScope {
        /// Where it was made.
        made: Location,
        /// Where it was used.
        used: Location,
    },
    /// A [`call`] has other types of arguments or result than its function.
    #[error("{}:{}:{}: the types of this call are not its function's", at.file, at.line, at.column)]
    #[non_exhaustive]
    Signature {
        /// Where the call is.
        at: Location,
    },
    /// ILX refuses what was built: it is over a limit, or names a fourth dimension, say.
    #[error(transparent)]
    Invalid(#[from] expr::Error),
}

/// Builds a module of any functions, where [`kernel!`](crate::kernel) builds one kernel.
///
/// ```
/// # use ilx_kernel::*;
/// let mut module = ModuleBuilder::new();
/// module.function("sum", || {
///     let (xs, sum) = (param::<Slice<f64>>("xs"), var("sum", 0.0));
///     for_range(0, xs.len(), |i| sum.update(|sum| sum + xs.get(i)));
///     sum.get()
/// });
/// assert!(module.finish()?.to_string().contains("fn sum(xs: buffer<f64>): f64"));
/// # Ok::<(), DefinitionError>(())
/// ```
#[derive(Clone, Default)]
pub struct ModuleBuilder(Trace);

impl ModuleBuilder {
    /// A module with no functions yet.
    pub fn new() -> ModuleBuilder {
        ModuleBuilder::default()
    }

    /// Defines a `fn` that does what `body` records. Its parameters are the [`param`]s that `body`
    /// asks for, in that order. If the name is taken, it gets a suffix.
    #[track_caller]
    pub fn function<T: Ty, R: Into<Exp<T>>>(
        &mut self,
        name: &str,
        body: impl FnOnce() -> R,
    ) -> FuncId {
        let _entered = trace::enter(&mut self.0);
        add_function(name, body)
    }

    /// The module, or the first mistake in it.
    pub fn finish(self) -> Result<Verified, DefinitionError> {
        match self.0.error {
            Some(error) => Err(error),
            None => Ok(self.0.builder.finish()?),
        }
    }
}

impl fmt::Debug for ModuleBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModuleBuilder").finish_non_exhaustive()
    }
}

/// Defines another `fn` of the module while one is open, as [`ModuleBuilder::function`] would.
/// It fails if `body` uses a value of the open function, and the module then fails too.
#[track_caller]
pub fn define<T: Ty, R: Into<Exp<T>>>(
    name: &str,
    body: impl FnOnce() -> R,
) -> Result<FuncId, DefinitionError> {
    let outer = trace::with(|trace| std::mem::take(&mut trace.open));
    let function = add_function(name, body);
    trace::with(|trace| {
        trace.open = outer;
        trace.error.clone().map_or(Ok(function), Err)
    })
}

#[track_caller]
fn add_function<T: Ty, R: Into<Exp<T>>>(name: &str, body: impl FnOnce() -> R) -> FuncId {
    let body = scoped(body);
    trace::with(|trace| {
        let params = std::mem::take(&mut trace.open.params);
        let signature = signature::<T>(&params);
        let params: Vec<_> = params.iter().map(|param| trace.variable(param.atom)).collect();
        let result = trace.ty::<T>();
        let function = trace.builder.declare(name, &[], &params, result);
        trace.builder.define(function, body);
        trace.signatures.insert(function, signature);
        function
    })
}

fn signature<R: Ty>(params: &[Dyn]) -> (Vec<TypeId>, TypeId) {
    (params.iter().map(|param| param.id).collect(), TypeId::of::<R>())
}

/// Adds a parameter to the function that is being defined, from any scope in it.
#[track_caller]
pub fn param<T: Ty>(name: &str) -> Exp<T> {
    trace::with(|trace| trace.function_parameter(name))
}

/// Calls a function that is already defined in this module.
/// [`ModuleBuilder::finish`] checks the types.
#[track_caller]
pub fn call<R: Ty>(function: FuncId, args: &[Dyn]) -> Exp<R> {
    trace::with(|trace| {
        if trace.signatures.get(&function) != Some(&signature::<R>(args)) {
            let at = trace.here();
            trace.error.get_or_insert(DefinitionError::Signature { at });
        }
        let args: Vec<_> = args.iter().map(|arg| trace.get(arg.atom)).collect();
        let call = trace.builder.call(function, &[], &args);
        trace.bind(call)
    })
}

/// Gives all that `body` records this position, in place of that of the Rust which records it.
/// It lets a library that generates code blame its own user's line.
#[track_caller]
pub fn located<R>(position: Location, body: impl FnOnce() -> R) -> R {
    let outer = trace::with(|trace| trace.position.replace(position));
    let result = body();
    trace::with(|trace| trace.position = outer);
    result
}

/// Runs `body`, which is not part of any function. An operation on an [`Exp`] there does nothing
/// where it would panic, and this gives the position of the first, for a library to report.
#[track_caller]
pub fn stray<R>(body: impl FnOnce() -> R) -> (R, Option<Location>) {
    let mut trace = Trace::default();
    let entered = trace::enter(&mut trace);
    trace::open_scope();
    let result = body();
    drop(entered);
    (result, trace.first_step)
}

/// Calls a function of OpenCL C by name, on scalars and slices, for a scalar or `()`.
///
/// A built-in that computes a number from numbers, such as `popcount` or `fma`, needs nothing more,
/// but its types must fit exactly. Any other function needs
/// [`Options::with_c`](crate::Options::with_c).
#[track_caller]
pub fn call_c<R: Ty>(name: &str, args: &[Dyn]) -> Exp<R> {
    let result: Exp<R> = trace::with(|trace| {
        let params: Vec<_> = args.iter().map(|arg| (arg.ty)(trace)).collect();
        let (count, result) = (trace.imports.len(), trace.ty::<R>());
        // C overloads its built-ins and ILX does not, so the translator ignores what follows `@`.
        let import = trace.imports.entry((name.into(), params, result));
        let import = *import.or_insert_with_key(|(_, params, _)| {
            trace.builder.import(format!("{name}@{count}"), params, result)
        });
        let args: Vec<_> = args.iter().map(|arg| trace.get(arg.atom)).collect();
        let call = trace.builder.call(import, &[], &args);
        trace.bind(call)
    });
    // C can give any `u32` for a `char`.
    if let Some(character) = result.erase().typed::<char>() {
        Exp::from_code(character.code());
    }
    result
}
