//! The launches and buffers of one run on a device.

use ilx_kernel::{Device, Grid, Launch};
use ilx_opencl::{Argument, RawBuffer};

use super::Run;
use super::kernels::DeviceKernel;
use crate::Error;
use crate::function::Faults;
use crate::graph::NodeId;
use crate::inspect::Conduct;
use crate::kind::Kind;
use crate::pool::{Pool, Pooled};
use crate::run::Operand;

/// The most launches that are queued at once. Each holds an event, and perhaps a record.
const MAX_PENDING: usize = 512;

pub type Buffer = RawBuffer;
pub type Operands<'o> = &'o [Operand<'o, Buffer>];

/// The device runs launches in order, so a buffer that only earlier launches use is free.
impl Pooled for Buffer {
    fn is_free(&self) -> bool {
        !self.is_shared()
    }
}

/// What one run leaves for the next.
#[derive(Default)]
pub struct Spares {
    buffers: Pool<Buffer>,
    /// A fault record that is still zero.
    faults: Option<ilx_kernel::Buffer<u32>>,
}

pub struct Queue<'p> {
    pub device: &'p Device,
    spares: &'p mut Spares,
    pending: Vec<(Launch, NodeId)>,
    /// Whether a pending launch may trap.
    is_at_risk: bool,
}

impl<'p> Queue<'p> {
    pub fn new(device: &'p Device, spares: &'p mut Spares) -> Self {
        Queue { device, spares, pending: Vec::new(), is_at_risk: false }
    }

    /// A buffer with anything in it.
    pub fn allocate(&mut self, kind: Kind, len: i64) -> Result<Buffer, Error> {
        let allocate = || RawBuffer::zeroed(self.device, kind.layout(), len as usize);
        Ok(self.spares.buffers.take(kind, len as usize, allocate)?)
    }

    pub fn launch(
        &mut self,
        run: &Run,
        translated: &DeviceKernel,
        [items, group]: [usize; 2],
        operands: Operands,
    ) -> Result<(), Error> {
        let kernel = &translated.kernel;
        if items == 0 {
            return Ok(());
        }
        // What a trap leaves unwritten must not reach scalar code that could loop on it for ever.
        if (kernel.conduct == Conduct::Loops && self.is_at_risk)
            || self.pending.len() == MAX_PENDING
        {
            self.wait(run)?;
        }
        self.is_at_risk |= kernel.conduct != Conduct::Straight;
        let built = translated.build(run.plan, self.device)?;
        let faults = match &mut self.spares.faults {
            Some(faults) => faults,
            none => none.insert(self.device.buffer(&Faults::default())?),
        };
        let captures = kernel.captures.iter().map(|capture| run.captured(capture));
        let args = operands.iter().copied().chain(captures).map(|operand| match operand {
            Operand::Array(buffer) => Argument::from(buffer),
            Operand::Number(number) => number.into(),
            Operand::Faults => Argument::from(&*faults),
        });
        let args = Vec::from_iter(args);
        // SAFETY: scalar code has no barrier and writes no shared memory. In the kernels around it,
        // what guards a barrier depends only on arguments, the group's number and arrays that
        // the kernel does not write. An element has one writer, or is behind barriers or atomics.
        // Where one writer depends on the data, in `filter`, `scatter`
        // and sorting, the run has waited for that data and stopped on any trap.
        let launch = unsafe { built.enqueue(Grid::new([items], [group]), &args) }?;
        self.pending.push((launch, kernel.node));
        Ok(())
    }

    /// Waits for every launch, and fails as the first that trapped did.
    pub fn wait(&mut self, run: &Run) -> Result<(), Error> {
        self.is_at_risk = false;
        for (launch, node) in std::mem::take(&mut self.pending) {
            let Err(error) = launch.wait() else { continue };
            let faults = self.spares.faults.take().expect("each launch has a record");
            let ilx_kernel::Error::Fault(fault) = error else { return Err(error.into()) };
            let faults = faults.to_vec()?.try_into().expect("a record's words");
            return Err(run.blame(node, faults, fault.kind, &fault.frames));
        }
        Ok(())
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        self.spares.buffers.sweep();
    }
}
