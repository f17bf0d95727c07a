//! OpenCL devices: kernels translated by `ilx-opencl`, on arrays that stay there.

mod array;
mod kernels;
mod permute;
mod queue;
mod reduce;

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use ilx_kernel::{Device, Source};
use rustc_hash::FxHashMap;

pub use self::array::DeviceArray;
use self::kernels::{KernelId, Kernels, Pass, Store};
use self::queue::{Buffer, Operands, Queue, Spares, Translated};
use self::reduce::Tiling;
use crate::exchange::Given;
use crate::graph::NodeId;
use crate::kind::kind;
use crate::plan::Plan;
use crate::program::admit;
use crate::run::Backend;
use crate::run::Operand::{Array, Number};
use crate::{Arrays, Error, Input, Program};

type Run<'p> = crate::run::Run<'p, Buffer>;

/// A [`Program`] for one OpenCL device. Runs from several threads take turns.
///
/// Allocating on a device is slow, so it keeps the buffers of its last run, and uses again those
/// that no [`DeviceArray`] holds any more.
pub struct DeviceProgram<I, O> {
    plan: Arc<Plan>,
    passes: FxHashMap<NodeId, Pass>,
    kernels: Vec<Translated>,
    device: Device,
    group: u32,
    spares: Mutex<Spares>,
    signature: PhantomData<fn(I) -> O>,
}

impl<I: Arrays, O: Arrays> DeviceProgram<I, O> {
    pub(crate) fn new(program: &Program<I, O>, device: &Device) -> Result<Self, Error> {
        let (plan, module) = (Arc::clone(&program.plan), program.module.clone());
        let group = reduce::group_size(&plan, device.info());
        let mut kernels =
            Kernels { module, plan: &plan, device: device.info(), group, all: Vec::new() };
        let passes = plan.passes().map(|(id, _)| (id, kernels.pass(id))).collect();
        // Erasing once spares the translator from doing so for each kernel.
        let module = ilx_jit::erase::erase(&kernels.module.finish()?);
        let kernels = kernels.all.into_iter().map(|kernel| Translated::new(&module, kernel, group));
        let (kernels, device) = (kernels.collect::<Result<_, _>>()?, device.clone());
        let (spares, signature) = Default::default();
        Ok(DeviceProgram { plan, passes, kernels, device, group, spares, signature })
    }

    /// Runs it and waits for it. The results stay on the device, and can be inputs to any program.
    pub fn run(&self, inputs: impl Input<I>) -> Result<O::Device, Error> {
        let mut spares = self.spares.lock().unwrap_or_else(PoisonError::into_inner);
        let mut queue = Queue::new(&self.device, &self.kernels, self.group, &mut spares);
        let inputs = admit(&self.plan, &inputs, |given, kind| match given {
            Given::Device(buffer) => Ok(buffer),
            Given::Host(memory) => {
                let buffer = queue.allocate(kind, memory.len() as i64)?;
                kind.upload(&memory, &buffer).map(|()| buffer)
            }
        })?;
        let (mut run, mut gpu) = (Run::new(&self.plan), Gpu { passes: &self.passes, queue });
        let results = run.execute(&mut gpu, inputs);
        // A kernel that trapped came before whatever else went wrong.
        gpu.queue.wait(&run)?;
        Ok(O::on_device(&mut results?.into_iter()))
    }

    /// The OpenCL C of each kernel.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.kernels.iter().map(|kernel| &kernel.source)
    }
}

impl<I, O> fmt::Debug for DeviceProgram<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\non {:?}", self.plan, self.device)
    }
}

struct Gpu<'p> {
    passes: &'p FxHashMap<NodeId, Pass>,
    queue: Queue<'p>,
}

impl Backend for Gpu<'_> {
    type Array = Buffer;

    fn compute(&mut self, run: &mut Run, id: NodeId) -> Result<(), Error> {
        let (node, len) = (run.node(id), run.len(id));
        let out = self.queue.allocate(node.kind, len)?;
        let sent = node.sources.last().map_or(0, |&source| run.len(source));
        let mut task = Task { queue: &mut self.queue, run, id };
        match self.passes[&id] {
            Pass::Store(ref store) => task.store(store, &out)?,
            Pass::Fold { fold, share } => task.fold(fold, share, &out)?,
            Pass::Scan { fold, scan, share } => {
                let (rows, width) = run.rows(id);
                let (totals, tiling) = (task.allocate(rows)?, task.tiling(width, share));
                task.scan([fold, scan], tiling, None, [&out, &totals])?;
                run.arrays[id + 1] = Some(totals);
            }
            Pass::Scatter { ref defaults, scatter } => {
                task.store(defaults, &out)?;
                task.stride(scatter, sent, &out)?;
            }
            Pass::Atomic { is_wide, pack, scatter, tally, unpack } => {
                let word = if is_wide { kind::<u64>() } else { kind::<u32>() };
                let words = task.queue.allocate(word, len)?;
                let tally = tally.filter(|_| len <= permute::LOCAL_TABLE.into());
                task.launch(pack, len, &[Array(&words)])?;
                task.stride(tally.unwrap_or(scatter), sent, &words)?;
                task.launch(unpack, len, &[Array(&out), Array(&words)])?;
            }
            Pass::Sort { route, merge, deliver } => {
                task.sort([route, merge, deliver], sent, &out)?
            }
        }
        run.arrays[id] = Some(out);
        Ok(())
    }

    fn read(&mut self, run: &Run, id: NodeId) -> Result<i64, Error> {
        self.queue.wait(run)?;
        Ok(kind::<i64>().download(run.array(id))?.elements::<i64>()[0])
    }
}

/// The launches that compute the node `id`.
struct Task<'t, 'p> {
    queue: &'t mut Queue<'p>,
    run: &'t Run<'t>,
    id: NodeId,
}

impl Task<'_, '_> {
    fn allocate(&mut self, len: i64) -> Result<Buffer, Error> {
        self.queue.allocate(self.run.node(self.id).kind, len)
    }

    fn tiling(&self, width: i64, share: i64) -> Tiling {
        Tiling::new(width, share, self.queue.group)
    }

    fn launch(&mut self, kernel: KernelId, items: i64, operands: Operands) -> Result<(), Error> {
        self.queue.launch(self.run, self.id, kernel, items, operands)
    }

    /// Launches the fewest whole groups that have this many items.
    fn launch_groups(
        &mut self,
        kernel: KernelId,
        items: i64,
        operands: Operands,
    ) -> Result<(), Error> {
        let items = (items as u64).next_multiple_of(self.queue.group.into());
        self.launch(kernel, items as i64, operands)
    }

    fn store(&mut self, store: &Store, out: &Buffer) -> Result<(), Error> {
        let items = out.len().div_ceil(store.share as usize) as i64;
        self.launch_groups(store.kernel, items, &[Array(out), Number(out.len() as i64)])
    }

    /// Launches enough items to fill the device, which stride over `len` elements.
    fn stride(&mut self, kernel: KernelId, len: i64, out: &Buffer) -> Result<(), Error> {
        let resident = 8 * i64::from(self.queue.device.info().compute_units() * self.queue.group);
        self.launch_groups(kernel, len.min(resident), &[Array(out), Number(len)])
    }

    /// Launches teams over the rows of `tiles`, or else of the source.
    fn teams(
        &mut self,
        kernels: [KernelId; 2],
        buffers: &[&Buffer],
        Tiling { width, parts, shift, share }: Tiling,
        tiles: Option<&Buffer>,
    ) -> Result<(), Error> {
        let (rows, _) = self.run.rows(self.id);
        let numbers = [rows, width, parts, shift, share].map(Number);
        let operands = buffers.iter().copied().map(Array).chain(numbers).chain(tiles.map(Array));
        let (kernel, operands) = (kernels[usize::from(tiles.is_some())], Vec::from_iter(operands));
        self.launch_groups(kernel, (rows * parts) << shift, &operands)
    }

    fn fold(&mut self, fold: [KernelId; 2], share: i64, out: &Buffer) -> Result<(), Error> {
        let (rows, width) = self.run.rows(self.id);
        let (mut tiling, mut tiles) = (self.tiling(width, share), None);
        while tiling.parts > 1 {
            let sums = self.allocate(rows * tiling.parts)?;
            self.teams(fold, &[&sums], tiling, tiles.as_ref())?;
            (tiling, tiles) = (self.tiling(tiling.parts, share), Some(sums));
        }
        self.teams(fold, &[out], tiling, tiles.as_ref())
    }

    /// Folds each tile, scans those folds, and scans each tile from what came before it.
    fn scan(
        &mut self,
        [fold, scan]: [[KernelId; 2]; 2],
        tiling: Tiling,
        tiles: Option<&Buffer>,
        [out, totals]: [&Buffer; 2],
    ) -> Result<(), Error> {
        let count = if tiling.parts > 1 { self.run.rows(self.id).0 * tiling.parts } else { 0 };
        let carries = self.allocate(count)?;
        if count > 0 {
            let (sums, above) = (self.allocate(count)?, self.tiling(tiling.parts, tiling.share));
            self.teams(fold, &[&sums], tiling, tiles)?;
            self.scan([fold, scan], above, Some(&sums), [&carries, totals])?;
        }
        self.teams(scan, &[out, totals, &carries], tiling, tiles)
    }

    fn sort(
        &mut self,
        [route, merge, deliver]: [KernelId; 3],
        len: i64,
        out: &Buffer,
    ) -> Result<(), Error> {
        let mut numbers = || self.queue.allocate(kind::<i64>(), len);
        let (mut sorted, mut spare) = ([numbers()?, numbers()?], [numbers()?, numbers()?]);
        let values = self.allocate(len)?;
        self.launch(route, len, &[&sorted[0], &sorted[1], &values].map(Array))?;
        // A trap leaves `order` unwritten, and what follows uses it without checks.
        self.queue.wait(self.run)?;
        for run in (0..63).map(|round| 1 << round).take_while(|&run| run < len) {
            let buffers = spare.iter().chain(&sorted).map(Array);
            self.launch(merge, len, &buffers.chain([Number(run)]).collect::<Vec<_>>())?;
            (sorted, spare) = (spare, sorted);
        }
        self.launch(deliver, out.len() as i64, &[out, &sorted[0], &sorted[1], &values].map(Array))
    }
}
