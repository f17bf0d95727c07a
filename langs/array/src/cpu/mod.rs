//! The CPU: kernels compiled by `ilx-jit`, on rayon's threads.

mod kernels;
mod launch;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use ilx::Verified;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::kernels::{CHUNK, Pass};
use self::launch::{Code, Launcher, piece, pieces, threads};
use crate::graph::NodeId;
use crate::memory::Memory;
use crate::plan::Plan;
use crate::program::admit;
use crate::run::Operand::{Array, Number};
use crate::run::{Backend, Run};
use crate::{Arrays, Error, Input, Program};

/// A [`Program`] as native code. Any number of threads may run it at once.
pub struct CpuProgram<I, O> {
    plan: Arc<Plan>,
    passes: FxHashMap<NodeId, Pass>,
    code: Code,
    signature: PhantomData<fn(I) -> O>,
}

impl<I: Arrays, O: Arrays> CpuProgram<I, O> {
    pub(crate) fn new(program: &Program<I, O>) -> Result<Self, Error> {
        let (plan, mut module) = (Arc::clone(&program.plan), program.module.clone());
        let passes = plan.passes().map(|(id, _)| (id, kernels::pass(&mut module, &plan, id)));
        let passes = passes.collect();
        let code = Code::compile(module.finish()?, &plan.functions)?;
        Ok(CpuProgram { plan, passes, code, signature: PhantomData })
    }

    /// Runs it on the current rayon thread pool.
    pub fn run(&self, inputs: impl Input<I>) -> Result<O::Host, Error> {
        let inputs =
            admit(&self.plan, &inputs, |given, kind| Ok(Arc::new(given.into_host(kind)?)))?;
        let mut cpu = Cpu { passes: &self.passes, code: &self.code, inputs: PhantomData };
        let results = Run::new(&self.plan).execute(&mut cpu, inputs)?;
        Ok(O::on_host(&mut results.into_iter()))
    }

    /// The ILX that was compiled, before its closures were erased.
    pub fn module(&self) -> &Verified {
        &self.code.module
    }
}

impl<I, O> fmt::Debug for CpuProgram<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.plan)
    }
}

struct Cpu<'p, 'a> {
    passes: &'p FxHashMap<NodeId, Pass>,
    code: &'p Code,
    inputs: PhantomData<Memory<'a>>,
}

impl<'a> Backend for Cpu<'_, 'a> {
    type Array = Arc<Memory<'a>>;

    fn compute(&mut self, run: &mut Run<Self::Array>, id: NodeId) -> Result<(), Error> {
        let (node, len) = (run.node(id), run.len(id));
        let allocate = |len: i64| node.kind.allocate(len as usize).map(Arc::new);
        let launcher = Launcher { code: self.code, run, id };
        let result = allocate(len)?;
        let out = Array(&result);
        let sent = node.sources.last().map_or(0, |&source| run.len(source));

        match &self.passes[&id] {
            Pass::Store(store) => launcher.each(store, len, &[out])?,
            Pass::Fold { chunks, rows: finish } => {
                let (rows, width) = run.rows(id);
                let parts = parts_of(width);
                let sums = if parts > 1 { allocate(rows * parts)? } else { Arc::clone(&result) };
                let operands = [Array(&sums), Number(width), Number(parts)];
                launcher.split(chunks, rows * parts, pieces(chunks, sent.max(rows)), &operands)?;
                if parts > 1 {
                    launcher.each(finish, rows, &[Array(&sums), out, Number(parts)])?;
                }
            }
            Pass::Scan { chunks, rows: carry, scan } => {
                let (rows, width) = run.rows(id);
                let (parts, pieces) = (parts_of(width), pieces(scan, sent.max(rows)));
                let sums = allocate(if parts > 1 { rows * parts } else { 0 })?;
                let totals = allocate(rows)?;
                let operands = [out, Array(&totals), Array(&sums), Number(width), Number(parts)];
                if parts > 1 {
                    launcher.split(chunks, rows * parts, pieces, &operands[2..])?;
                    launcher.each(carry, rows, &[Array(&sums), Array(&totals), Number(parts)])?;
                }
                launcher.split(scan, rows * parts, pieces, &operands)?;
                run.arrays[id + 1] = Some(totals);
            }
            Pass::Scatter { defaults, scatter } => {
                launcher.each(defaults, len, &[out])?;
                launcher.each(scatter, sent, &[out])?;
            }
            Pass::Tally { defaults, scatter, clear, merge } => {
                launcher.each(defaults, len, &[out])?;
                // A table is worth making only for more elements than it has.
                let count = (sent / len.max(1)).clamp(1, pieces(scatter, sent).min(threads()));
                let tally = |number: i64| {
                    let table = if number == 0 { Arc::clone(&result) } else { allocate(len)? };
                    if number > 0 {
                        launcher.call(clear, 0..len, &[Array(&table)])?;
                    }
                    launcher.call(scatter, piece(sent, count, number), &[Array(&table)])?;
                    Ok(table)
                };
                let tables: Vec<Result<_, Error>> = (0..count).into_par_iter().map(tally).collect();
                for table in &tables.into_iter().collect::<Result<Vec<_>, _>>()?[1..] {
                    launcher.each(merge, len, &[out, Array(table)])?;
                }
            }
            Pass::Route { defaults, route, deliver } => {
                launcher.each(defaults, len, &[out])?;
                let targets = Arc::new(Memory::allocate::<i64>(sent as usize)?);
                let operands = [out, Array(&targets), Array(&allocate(sent)?)];
                launcher.each(route, sent, &operands[1..])?;
                launcher.split(deliver, len, pieces(deliver, sent).min(threads()), &operands)?;
            }
        }
        run.arrays[id] = Some(result);
        Ok(())
    }

    fn read(&mut self, run: &Run<Self::Array>, id: NodeId) -> Result<i64, Error> {
        Ok(run.array(id).elements::<i64>()[0])
    }
}

/// How many chunks a row has. An empty row has one, for its seed.
fn parts_of(width: i64) -> i64 {
    (width - 1).max(0) / CHUNK + 1
}
