//! A function from arrays to arrays, and the ways to run it.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ilx_kernel::{Device, ModuleBuilder, stray};

use crate::exchange::Given;
use crate::graph::{self, Op, Recording, Shapes};
use crate::kind::Kind;
use crate::plan::Plan;
use crate::reference::Reference;
use crate::run::{Run, Shaped};
use crate::{Arrays, CpuProgram, DeviceProgram, Error, Input, Operation, function, math};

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
        let (stray_code, Recording { graph, module, error, .. }) = graph::record(|| {
            graph::with(|recording| {
                let module = recording.module.as_mut().expect("no function is open");
                recording.graph.report = Some(module.function("report_index", function::report));
            });
            stray(|| define(I::declare(operation, || Op::Input)).list(operation, &mut results)).1
        });
        if let Some(error) = stray_code.map(|at| Error::OutsideScalarFunction { at }).or(error) {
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
        self.interpret_on(&inputs)
    }

    pub(crate) fn interpret_on(&self, inputs: &dyn Input<I>) -> Result<O::Host, Error> {
        let plan = &*self.plan;
        let mut reference = Reference::new(math::finish(self.module.clone(), &plan.functions)?)?;
        let inputs =
            admit(plan, inputs, |given, kind| Ok(kind.to_values(&given.into_host(kind)?).into()))?;
        let results = Run::new(plan).execute(&mut reference, inputs)?;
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

/// What a back end has made of a program.
///
/// Its loops take the arrays that a `zip_with` combines to have one shape, so that they can ignore
/// rows. Loops that do not are made only if a run meets [ragged](Run::is_ragged) arrays.
pub(crate) struct Variants<C> {
    pub even: C,
    ragged: OnceLock<C>,
    module: Mutex<ModuleBuilder>,
}

impl<C> Variants<C> {
    pub fn new(
        module: &ModuleBuilder,
        compile: impl FnOnce(ModuleBuilder, Shapes) -> Result<C, Error>,
    ) -> Result<Self, Error> {
        let even = compile(module.clone(), Shapes::Equal)?;
        Ok(Variants { even, ragged: OnceLock::new(), module: module.clone().into() })
    }

    pub fn get(
        &self,
        is_ragged: bool,
        compile: impl FnOnce(ModuleBuilder, Shapes) -> Result<C, Error>,
    ) -> Result<&C, Error> {
        if !is_ragged {
            return Ok(&self.even);
        } else if let Some(ragged) = self.ragged.get() {
            return Ok(ragged);
        }
        let module = self.module.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let ragged = compile(module, Shapes::Intersected)?;
        Ok(self.ragged.get_or_init(|| ragged))
    }
}

/// Turns each input into a back end's own kind of array.
pub(crate) fn admit<'a, I, A>(
    plan: &Plan,
    inputs: &'a dyn Input<I>,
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
