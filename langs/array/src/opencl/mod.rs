//! OpenCL devices: kernels translated by `ilx-opencl`, on arrays that stay there.

mod across;
mod array;
mod compact;
mod kernels;
mod permute;
mod product;
mod queue;
mod reduce;
mod segments;
mod stencil;
mod task;

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use ilx::host::Value;
use ilx_kernel::{Device, Source};

pub use self::array::DeviceArray;
use self::kernels::Translated;
use self::queue::{Buffer, Queue, Spares};
use self::task::Task;
use crate::exchange::Given;
use crate::graph::NodeId;
use crate::kind::Kind;
use crate::law::Starts;
use crate::plan::Plan;
use crate::program::{Variants, admit};
use crate::run::Backend;
use crate::{Arrays, Error, Input, Program};

type Run<'p> = crate::run::Run<'p, Buffer>;

/// A [`Program`] for one OpenCL device. Runs from several threads take turns.
///
/// Allocating on a device is slow, so it keeps the buffers of its last run, and uses again those
/// that no [`DeviceArray`] holds any more.
pub struct DeviceProgram<I, O> {
    plan: Arc<Plan>,
    translated: Variants<Translated>,
    device: Device,
    spares: Mutex<Spares>,
    signature: PhantomData<fn(I) -> O>,
}

impl<I: Arrays, O: Arrays> DeviceProgram<I, O> {
    pub(crate) fn new(program: &Program<I, O>, device: &Device) -> Result<Self, Error> {
        let plan = Arc::clone(&program.plan);
        let translate = |module, shapes| Translated::new(&plan, device.info(), module, shapes);
        let translated = Variants::new(&program.module, translate)?;
        let (spares, signature) = Default::default();
        Ok(DeviceProgram { plan, translated, device: device.clone(), spares, signature })
    }

    /// Runs it and waits for it. The results stay on the device, and can be inputs to any program.
    pub fn run(&self, inputs: impl Input<I>) -> Result<O::Device, Error> {
        self.run_on(&inputs)
    }

    pub(crate) fn run_on(&self, inputs: &dyn Input<I>) -> Result<O::Device, Error> {
        let mut spares = self.spares.lock().unwrap_or_else(PoisonError::into_inner);
        let mut queue = Queue::new(&self.device, &mut spares);
        let inputs = admit(&self.plan, inputs, |given, kind| match given {
            Given::Device(buffer) => Ok(buffer),
            Given::Host(memory) => {
                let buffer = queue.allocate(kind, memory.len() as i64)?;
                kind.upload(&memory, &buffer).map(|()| buffer)
            }
        })?;
        if let Some(index) = inputs.iter().position(|it| *it.elements.device() != self.device) {
            return Err(Error::OtherDevice { index });
        }
        let mut gpu = Gpu { translated: &self.translated, queue };
        let mut run = Run::new(&self.plan);
        let results = run.execute(&mut gpu, inputs);
        // A kernel that trapped came before whatever else went wrong.
        gpu.queue.wait(&run)?;
        Ok(O::on_device(&mut results?.into_iter()))
    }

    /// The OpenCL C of each kernel.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.translated.even.kernels.iter().map(|kernel| &kernel.source)
    }
}

impl<I, O> fmt::Debug for DeviceProgram<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\non {:?}", self.plan, self.device)
    }
}

struct Gpu<'p> {
    translated: &'p Variants<Translated>,
    queue: Queue<'p>,
}

impl<'p> Gpu<'p> {
    fn task<'t>(&'t mut self, run: &'t Run<'t>, id: NodeId) -> Result<Task<'t, 'p>, Error> {
        let device = self.queue.device.info();
        let translate = |module, shapes| Translated::new(run.plan, device, module, shapes);
        let translated = self.translated.get(run.is_ragged, translate)?;
        Ok(Task { queue: &mut self.queue, translated, run, id })
    }
}

impl Backend for Gpu<'_> {
    type Array = Buffer;

    fn compute(&mut self, run: &Run, id: NodeId) -> Result<Vec<Buffer>, Error> {
        self.task(run, id)?.compute()
    }

    fn read(&mut self, run: &Run, id: NodeId) -> Result<Value, Error> {
        self.queue.wait(run)?;
        Ok(download(run.node(id).kind, run.array(id))?.remove(0))
    }

    fn sample(&mut self, run: &Run, id: NodeId, starts: Starts) -> Result<Vec<Vec<Value>>, Error> {
        let samples = run.plan.members[id].iter().zip(self.task(run, id)?.sample(starts)?);
        samples.map(|(&member, sample)| download(run.node(member).kind, &sample)).collect()
    }
}

fn download(kind: Kind, buffer: &Buffer) -> Result<Vec<Value>, Error> {
    Ok(kind.to_values(&kind.download(buffer)?))
}
