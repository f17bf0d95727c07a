//! A function from arrays to arrays, and the ways to run it.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use ilx_kernel::{Device, ModuleBuilder};

use crate::exchange::Given;
use crate::graph::{self, Recording};
use crate::kind::Kind;
use crate::plan::Plan;
use crate::reference::Reference;
use crate::run::{Run, Shaped};
use crate::{Arrays, CpuProgram, DeviceProgram, Error, Input, Operation, function};

/// A function from the [`Arrays`] `I` to the [`Arrays`] `O`, for inputs of any size.
pub struct Program<I, O> {
    pub(crate) plan: Arc<Plan>,
    /// The scalar functions, which each back end adds its kernels to.
    pub(crate) module: ModuleBuilder,
    signature: PhantomData<fn(I) -> O>,
}

impl<I: Arrays, O: Arrays> Program<I, O> {
    /// Records what `define` does to its inputs. It runs once, as does each closure in it.
    #[track_caller]
    pub fn new(define: impl FnOnce(I) -> O) -> Result<Self, Error> {
        let operation = Operation::here("Program::new");
        let mut results = Vec::new();
        let ((), Recording { graph, module, error, .. }) = graph::record(|| {
            graph::with(|recording| {
                let module = recording.module.as_mut().expect("no function is open");
                recording.graph.report = Some(module.function("report_index", function::report));
            });
            define(I::declare(operation)).list(operation, &mut results);
        });
        if let Some(error) = error {
            return Err(error);
        }
        let module = module.expect("no function is open");
        let plan = Plan::new(graph, results, module.clone().finish()?)?;
        Ok(Program { plan: Arc::new(plan), module, signature: PhantomData })
    }

    /// The loops and temporary arrays that it becomes, a line for each stored array.
    pub fn explain(&self) -> String {
        self.plan.to_string()
    }

    /// Runs it in the reference interpreter, which is slow and defines what it means.
    pub fn interpret(&self, inputs: impl Input<I>) -> Result<O::Host, Error> {
        let plan = &*self.plan;
        let inputs =
            admit(plan, &inputs, |given, kind| Ok(kind.to_values(&given.into_host(kind)?).into()))?;
        let results = Run::new(plan).execute(&mut Reference::new(plan)?, inputs)?;
        let results = results.into_iter().zip(&plan.results).map(|(result, &id)| {
            let memory = plan.graph.nodes[id].kind.of_values(&result.elements)?;
            Ok(Shaped { shape: result.shape, elements: Arc::new(memory) })
        });
        Ok(O::on_host(&mut results.collect::<Result<Vec<_>, Error>>()?.into_iter()))
    }

    /// Compiles it to native code.
    pub fn cpu(&self) -> Result<CpuProgram<I, O>, Error> {
        CpuProgram::new(self)
    }

    /// Translates it for `device`, whose driver builds each kernel when a run first needs it.
    pub fn opencl(&self, device: &Device) -> Result<DeviceProgram<I, O>, Error> {
        DeviceProgram::new(self, device)
    }
}

/// Turns each input into a back end's own kind of array.
pub(crate) fn admit<'a, I, A>(
    plan: &Plan,
    inputs: &'a impl Input<I>,
    mut convert: impl FnMut(Given<'a>, Kind) -> Result<A, Error>,
) -> Result<Vec<Shaped<A>>, Error> {
    let mut given = Vec::new();
    inputs.lend(&mut given)?;
    let inputs = given.into_iter().zip(&plan.graph.nodes).map(|(input, node)| {
        Ok(Shaped { shape: input.shape, elements: convert(input.elements, node.kind)? })
    });
    inputs.collect()
}

impl<I, O> fmt::Debug for Program<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.plan)
    }
}
