//! Imports that are given the interpreter, and so may call back or add modules.
//!
//! A machine borrows the interpreter and its module. So at such an import it stops, leaving only its
//! stacks, and another goes on from there.

use std::rc::Rc;

use super::control::{Machine, Outcome};
use super::heap::Val;
use super::{Interpreter, Served};
use crate::host::wire::Import;
use crate::host::{HostError, Imports, RunError, Signature, Value};
use crate::{FuncId, Name, Type};

pub(crate) type Reentrant = Rc<dyn Fn(&mut Interpreter, &[Value]) -> Result<Value, HostError>>;

impl Imports {
    /// As [`Imports::define`], for an import that is given the interpreter which called it. It may
    /// call back, and add modules. An exception that its own call did not catch is thrown on by `?`.
    ///
    /// Compiled code cannot run it. There, a typed import is given the instance.
    pub fn define_interpreted(
        &mut self,
        name: impl Into<Name>,
        signature: Signature,
        function: impl Fn(&mut Interpreter, &[Value]) -> Result<Value, HostError> + 'static,
    ) -> &mut Imports {
        let function: Reentrant = Rc::new(function);
        self.insert(name, Import::native(signature, function, |function| function))
    }
}

impl Interpreter {
    /// Calls the function `id` on `args`.
    pub(super) fn run(
        &mut self,
        function: (FuncId, &[Type]),
        args: Vec<Val>,
    ) -> Result<Val, RunError> {
        let mut module = self.state.types.module.clone();
        let mut outcome = Machine::call(&module, &mut self.state, function, args)?;
        loop {
            let waiting = match outcome {
                Outcome::Returned(result) => return Ok(result),
                Outcome::Waiting(waiting) => waiting,
            };
            // The older module may be large, and the import may run for long.
            drop(module);
            let depth = self.state.waiting.len();
            self.state.waiting.push(*waiting);
            let result = crate::with_stack(|| self.serve(depth));
            // A call further in may have panicked.
            self.state.waiting.truncate(depth + 1);
            let waiting = self.state.waiting.pop().expect("it is this interpreter still");
            module = self.state.types.module.clone();
            outcome = Machine::go_on(&module, &mut self.state, waiting, result)?;
        }
    }

    /// Runs the import that the call at this depth waits for.
    fn serve(&mut self, depth: usize) -> Result<Val, RunError> {
        let state = &mut self.state;
        let import = state.waiting[depth].import;
        let args = state.waiting[depth].args.clone();
        let declared = state.types.module[import].clone();
        let mut budget = state.copy_budget();
        let args = args.iter().zip(&declared.params).map(|(arg, param)| {
            let ty = state.types.resolve(param.ty, &[]);
            state.export_within(arg, ty, &mut budget)
        });
        let args: Vec<Value> = args.collect::<Result<_, _>>()?;
        let Served::Reentrant(function) = state.imports[&import].clone() else {
            unreachable!("the machine stopped for it")
        };
        let result = function(self, &args).map_err(RunError::of_import)?;
        let ty = self.state.types.resolve(declared.result, &[]);
        let context = |error| format!("the result of import `{}`: {error}", declared.name);
        self.state.import_value(&result, ty).map_err(|error| RunError::Mismatch(context(error)))
    }
}
