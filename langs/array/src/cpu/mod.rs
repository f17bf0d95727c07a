//! The CPU: kernels compiled by `ilx-jit`, on rayon's threads.

mod kernels;
mod launch;
mod loops;
mod reduce;
mod task;

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use ilx::Verified;
use ilx::host::Value;
use ilx_kernel::ModuleBuilder;
use rustc_hash::FxHashMap;

use self::kernels::Pass;
use self::launch::{Code, Launcher};
use self::task::Task;
use crate::fuse::Builder;
use crate::graph::{NodeId, Shapes};
use crate::law::Starts;
use crate::memory::Memory;
use crate::plan::Plan;
use crate::pool::Pool;
use crate::program::{Variants, admit};
use crate::run::Backend;
use crate::{Arrays, Error, Input, Program, math};

type Buffer<'a> = Arc<Memory<'a>>;
type Run<'p, 'a> = crate::run::Run<'p, Buffer<'a>>;

/// The most memory that a program keeps between runs.
const KEPT_BYTES: usize = 256 << 20;

/// A [`Program`] as native code. Any number of threads may run it at once.
///
/// Touching new memory takes longer than most loops, so it keeps up to 256 MiB of the temporary
/// arrays of its last run.
pub struct CpuProgram<I, O> {
    plan: Arc<Plan>,
    compiled: Variants<Compiled>,
    spares: Mutex<Pool<Buffer<'static>>>,
    signature: PhantomData<fn(I) -> O>,
}

struct Compiled {
    passes: FxHashMap<NodeId, Pass>,
    code: Code,
}

impl Compiled {
    fn new(plan: &Plan, module: ModuleBuilder, shapes: Shapes) -> Result<Compiled, Error> {
        let mut builder = Builder { module, plan, shapes };
        let mut functions = Vec::new();
        let passes =
            plan.passes().map(|(id, _)| (id, kernels::pass(&mut builder, id, &mut functions)));
        let passes = passes.collect();
        let code = Code::compile(math::finish(builder.module, &plan.functions)?, &functions)?;
        Ok(Compiled { passes, code })
    }
}

impl<I: Arrays, O: Arrays> CpuProgram<I, O> {
    pub(crate) fn new(program: &Program<I, O>) -> Result<Self, Error> {
        let plan = Arc::clone(&program.plan);
        let compile = |module, shapes| Compiled::new(&plan, module, shapes);
        let compiled = Variants::new(&program.module, compile)?;
        Ok(CpuProgram { plan, compiled, spares: Mutex::default(), signature: PhantomData })
    }

    /// Runs it on the current rayon thread pool.
    pub fn run(&self, inputs: impl Input<I>) -> Result<O::Host, Error> {
        self.run_on(&inputs)
    }

    pub(crate) fn run_on(&self, inputs: &dyn Input<I>) -> Result<O::Host, Error> {
        let inputs = admit(&self.plan, inputs, |given, kind| Ok(Arc::new(given.into_host(kind)?)))?;
        let spares = || self.spares.lock().unwrap_or_else(PoisonError::into_inner);
        let pool = std::mem::take(&mut *spares());
        let mut cpu = Cpu { compiled: &self.compiled, pool, inputs: PhantomData };
        let results = Run::new(&self.plan).execute(&mut cpu, inputs)?;
        cpu.pool.sweep();
        cpu.pool.shrink(KEPT_BYTES);
        *spares() = cpu.pool;
        Ok(O::on_host(&mut results.into_iter()))
    }

    /// The ILX that was compiled, before its closures were erased.
    pub fn module(&self) -> &Verified {
        &self.compiled.even.code.module
    }
}

impl<I, O> fmt::Debug for CpuProgram<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.plan)
    }
}

struct Cpu<'p, 'a> {
    compiled: &'p Variants<Compiled>,
    pool: Pool<Buffer<'static>>,
    inputs: PhantomData<Memory<'a>>,
}

impl<'a> Cpu<'_, 'a> {
    fn task<'r>(&'r mut self, run: &'r Run<'r, 'a>, id: NodeId) -> Result<Task<'r, 'a>, Error> {
        let compile = |module, shapes| Compiled::new(run.plan, module, shapes);
        let Compiled { passes, code } = self.compiled.get(run.is_ragged, compile)?;
        Ok(Task { launcher: Launcher { code, run, id }, pass: &passes[&id], pool: &mut self.pool })
    }
}

impl<'a> Backend for Cpu<'_, 'a> {
    type Array = Buffer<'a>;

    fn compute(&mut self, run: &Run<'_, 'a>, id: NodeId) -> Result<Vec<Buffer<'a>>, Error> {
        self.task(run, id)?.compute()
    }

    fn read(&mut self, run: &Run<'_, 'a>, id: NodeId) -> Result<Value, Error> {
        Ok(run.node(id).kind.to_values(run.array(id)).remove(0))
    }

    fn sample(
        &mut self,
        run: &Run<'_, 'a>,
        id: NodeId,
        starts: Starts,
    ) -> Result<Vec<Vec<Value>>, Error> {
        let samples = run.plan.members[id].iter().zip(self.task(run, id)?.sample(starts)?);
        Ok(samples.map(|(&member, sample)| run.node(member).kind.to_values(&sample)).collect())
    }
}
