//! Calling compiled kernels from many threads, on memory that they share.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use ilx::host::{Imports, RunError, Value};
use ilx::{FuncId, Verified};
use ilx_jit::{Arg, DynamicFunction, Instance, Options};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::Error;
use crate::function::Faults;
use crate::fuse::Kernel;
use crate::graph::NodeId;
use crate::inspect::Conduct;
use crate::memory::Memory;
use crate::run::{Operand, Run};

pub struct Code {
    pub module: Verified,
    program: ilx_jit::Program,
    entries: FxHashMap<FuncId, DynamicFunction>,
    idle: Mutex<Vec<Instance<()>>>,
}

impl Code {
    pub fn compile(module: Verified, kernels: &[FuncId]) -> Result<Code, Error> {
        let name = |id: FuncId| &*module[id].name;
        let options = Options::default().entry_points(kernels.iter().map(|&id| name(id)));
        let program = ilx_jit::Program::compile(&module, &options).map_err(Error::engine)?;
        let entry = |&id: &FuncId| {
            Ok((id, program.dynamic_function(name(id), &[]).map_err(Error::engine)?))
        };
        let entries = kernels.iter().map(entry).collect::<Result<_, Error>>()?;
        Ok(Code { module, program, entries, idle: Mutex::default() })
    }

    fn with_instance<R>(&self, work: impl FnOnce(&mut Instance<()>) -> R) -> Result<R, Error> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let new =
            || Instance::with_data(&self.program, Imports::default(), ()).map_err(Error::engine);
        let mut instance = spare.map_or_else(new, Ok)?;
        let result = work(&mut instance);
        idle().push(instance);
        Ok(result)
    }
}

type Operands<'o, 'a> = &'o [Operand<'o, Arc<Memory<'a>>>];

#[derive(Clone, Copy)]
pub struct Launcher<'r, 'a> {
    pub code: &'r Code,
    pub run: &'r Run<'r, Arc<Memory<'a>>>,
    pub id: NodeId,
}

impl Launcher<'_, '_> {
    /// Runs `kernel` on this many elements.
    pub fn each(&self, kernel: &Kernel, count: i64, operands: Operands) -> Result<(), Error> {
        self.split(kernel, count, pieces(kernel, count), operands)
    }

    /// Runs `kernel` on `0..count`, in at most this many pieces at once.
    pub fn split(
        &self,
        kernel: &Kernel,
        count: i64,
        pieces: i64,
        operands: Operands,
    ) -> Result<(), Error> {
        let pieces = pieces.min(count);
        self.in_parallel(pieces, |number| self.call(kernel, piece(count, pieces, number), operands))
    }

    /// Runs `work` on `0..count`. Taking the first error in order makes that the same for any
    /// number of threads.
    pub fn in_parallel(
        &self,
        count: i64,
        work: impl Fn(i64) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        match count {
            1 => work(0),
            _ => (0..count).into_par_iter().find_map_first(|it| work(it).err()).map_or(Ok(()), Err),
        }
    }

    pub fn call(
        &self,
        kernel: &Kernel,
        range: Range<i64>,
        operands: Operands,
    ) -> Result<(), Error> {
        let mut faults = Faults::default();
        let mut record = Some(&mut faults[..]);
        let range = [range.start, range.end].map(Operand::Number);
        let captures = kernel.captures.iter().map(|capture| self.run.captured(capture));
        let operands = range.into_iter().chain(operands.iter().copied()).chain(captures);
        let args = operands.map(|operand| match operand {
            // SAFETY: the memory is lent for a parameter of its own element type, and outlives the
            // call. Scalar code cannot write to it. Kernels write only to the memory of the
            // operation in hand, and calls that run at once touch different elements of that.
            Operand::Array(memory) => unsafe {
                Arg::from_raw_parts(memory.address(), memory.len())
            },
            Operand::Number(number) => Value::I64(number).into(),
            Operand::Faults => record.take().expect("one record").into(),
        });
        let entry = &self.code.entries[&kernel.id];
        match self.code.with_instance(|instance| entry.call(instance, args))? {
            Ok(_) => Ok(()),
            Err(RunError::Trap(trap)) => {
                Err(self.run.blame(self.id, faults, trap.kind, &trap.backtrace))
            }
            Err(error) => Err(Error::engine(error)),
        }
    }
}

pub fn threads() -> i64 {
    rayon::current_num_threads() as i64
}

/// How many pieces to cut work on this many elements into. Each is worth waking a thread for, and
/// there are enough for threads that finish early to take over from others.
pub fn pieces(kernel: &Kernel, elements: i64) -> i64 {
    let grain = if kernel.conduct == Conduct::Loops { 4 } else { 16_384 };
    if threads() == 1 { 1 } else { (elements / grain).clamp(1, 8 * threads()) }
}

/// Piece `number` of `0..count`, when that is cut evenly.
pub fn piece(count: i64, pieces: i64, number: i64) -> Range<i64> {
    let edge = |number: i64| count / pieces * number + number.min(count % pieces);
    edge(number)..edge(number + 1)
}
