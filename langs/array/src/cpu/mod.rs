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
use self::launch::{Code, Launcher};
use crate::graph::NodeId;
use crate::memory::Memory;
use crate::plan::Plan;
use crate::program::admit;
use crate::run::Operand::{Array, Number};
use crate::run::{Backend, Run};
use crate::{Arrays, Error, Input, Program};

/// The fewest elements that are worth waking another thread for.
const GRAIN: i64 = 1 << 12;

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
        let (result, threads) = (allocate(len)?, rayon::current_num_threads() as i64);
        let (out, pieces) =
            (Array(&result), |elements: i64| (elements / GRAIN).clamp(1, 16 * threads));
        let fill = |kernel| launcher.split(kernel, len, pieces(len), &[out]);
        let sent = node.sources.last().map_or(0, |&source| run.len(source));

        match &self.passes[&id] {
            Pass::Store(store) => fill(store)?,
            Pass::Fold { chunks, rows: finish } => {
                let (rows, width) = run.rows(id);
                let (parts, pieces) = (parts_of(width), pieces(sent.max(rows)));
                let sums = if parts > 1 { allocate(rows * parts)? } else { Arc::clone(&result) };
                let operands = [Array(&sums), Number(width), Number(parts)];
                launcher.split(chunks, rows * parts, pieces, &operands)?;
                if parts > 1 {
                    launcher.split(finish, rows, 1, &[Array(&sums), out, Number(parts)])?;
                }
            }
            Pass::Scan { chunks, rows: carry, scan } => {
                let (rows, width) = run.rows(id);
                let (parts, pieces) = (parts_of(width), pieces(sent.max(rows)));
                let count = rows * parts;
                let (sums, totals) =
                    (allocate(if parts > 1 { count } else { 0 })?, allocate(rows)?);
                let operands = [out, Array(&totals), Array(&sums), Number(width), Number(parts)];
                if parts > 1 {
                    launcher.split(chunks, count, pieces, &operands[2..])?;
                    launcher.split(
                        carry,
                        rows,
                        1,
                        &[Array(&sums), Array(&totals), Number(parts)],
                    )?;
                }
                launcher.split(scan, count, pieces, &operands)?;
                run.arrays[id + 1] = Some(totals);
            }
            Pass::Scatter { defaults, scatter } => {
                fill(defaults)?;
                launcher.split(scatter, sent, pieces(sent), &[out])?;
            }
            Pass::Tally { defaults, scatter, clear, merge } => {
                fill(defaults)?;
                // A table is worth making only for more elements than it has.
                let count = (sent / len.max(GRAIN)).clamp(1, threads);
                let tally = |number: i64| {
                    let table = if number == 0 { Arc::clone(&result) } else { allocate(len)? };
                    if number > 0 {
                        launcher.call(clear, 0..len, &[Array(&table)])?;
                    }
                    launcher.call(scatter, launch::piece(sent, count, number), &[Array(&table)])?;
                    Ok(table)
                };
                let tables: Vec<Result<_, Error>> = (0..count).into_par_iter().map(tally).collect();
                for table in &tables.into_iter().collect::<Result<Vec<_>, _>>()?[1..] {
                    launcher.split(merge, len, pieces(len), &[out, Array(table)])?;
                }
            }
            Pass::Route { defaults, route, deliver } => {
                fill(defaults)?;
                let targets = Arc::new(Memory::allocate::<i64>(sent as usize)?);
                let operands = [out, Array(&targets), Array(&allocate(sent)?)];
                launcher.split(route, sent, pieces(sent), &operands[1..])?;
                launcher.split(deliver, len, pieces(sent).min(threads), &operands)?;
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
