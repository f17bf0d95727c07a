//! The launches and buffers of one run on a device.

use std::sync::{Arc, OnceLock};

use ilx::Verified;
use ilx_kernel::{Device, Grid, Launch, Options, Source};
use ilx_opencl::{Argument, RawBuffer};

use super::Run;
use super::kernels::KernelId;
use crate::Error;
use crate::function::Faults;
use crate::fuse::Kernel;
use crate::graph::NodeId;
use crate::inspect::Conduct;
use crate::kind::Kind;
use crate::run::Operand;

pub type Buffer = Arc<RawBuffer>;
pub type Operands<'o> = &'o [Operand<'o, Buffer>];

pub struct Translated {
    kernel: Kernel,
    pub source: Source,
    built: OnceLock<ilx_opencl::Kernel>,
}

impl Translated {
    pub fn new(module: &Verified, kernel: Kernel, group: u32) -> Result<Translated, Error> {
        let mut options = Options::default().with_group_size([group as usize]);
        // Debug builds keep the checks, so that tests would find a wrong index.
        if kernel.conduct == Conduct::Straight && !cfg!(debug_assertions) {
            // SAFETY: its scalar code cannot trap, and its own indices come from checked shapes.
            options = unsafe { options.without_checks() };
        }
        let source = ilx_opencl::translate(module, &module[kernel.id].name, &options)?;
        Ok(Translated { kernel, source, built: OnceLock::new() })
    }
}

/// What one run leaves for the next.
#[derive(Default)]
pub struct Spares {
    /// Each buffer, and whether the run in hand has used it.
    buffers: Vec<(Buffer, bool)>,
    /// A fault record that is still zero.
    faults: Option<ilx_kernel::Buffer<u32>>,
}

pub struct Queue<'p> {
    pub device: &'p Device,
    pub group: u32,
    kernels: &'p [Translated],
    spares: &'p mut Spares,
    pending: Vec<(Launch, NodeId)>,
    /// Whether a pending launch may trap.
    is_at_risk: bool,
}

impl<'p> Queue<'p> {
    pub fn new(
        device: &'p Device,
        kernels: &'p [Translated],
        group: u32,
        spares: &'p mut Spares,
    ) -> Self {
        spares.buffers.iter_mut().for_each(|(_, used)| *used = false);
        Queue { device, group, kernels, spares, pending: Vec::new(), is_at_risk: false }
    }

    /// A buffer with anything in it. The device runs launches in order, so one that only earlier
    /// launches use is free.
    pub fn allocate(&mut self, kind: Kind, len: i64) -> Result<Buffer, Error> {
        let (layout, len, buffers) = (kind.layout(), len as usize, &mut self.spares.buffers);
        let is_free = |buffer: &Buffer| Arc::strong_count(buffer) == 1;
        let fits =
            |buffer: &Buffer| is_free(buffer) && buffer.len() == len && *buffer.layout() == layout;
        if let Some((buffer, used)) = buffers.iter_mut().find(|(buffer, _)| fits(buffer)) {
            *used = true;
            return Ok(Arc::clone(buffer));
        }
        let buffer = RawBuffer::zeroed(self.device, layout.clone(), len).or_else(|_| {
            buffers.retain(|(buffer, _)| !is_free(buffer));
            RawBuffer::zeroed(self.device, layout, len)
        });
        let buffer = Arc::new(buffer?);
        buffers.push((Arc::clone(&buffer), true));
        Ok(buffer)
    }

    pub fn launch(
        &mut self,
        run: &Run,
        node: NodeId,
        kernel: KernelId,
        items: i64,
        operands: Operands,
    ) -> Result<(), Error> {
        let Translated { kernel, source, built } = &self.kernels[kernel];
        if items == 0 {
            return Ok(());
        }
        // What a trap leaves unwritten must not reach scalar code, which could loop on it for ever.
        let may_trap = kernel.conduct != Conduct::Straight;
        if may_trap && self.is_at_risk {
            self.wait(run)?;
        }
        self.is_at_risk |= may_trap;
        let built = match built.get() {
            Some(built) => built,
            None => self.device.compile(source).map(|kernel| built.get_or_init(|| kernel))?,
        };
        let faults = match &mut self.spares.faults {
            Some(faults) => faults,
            none => none.insert(self.device.buffer(&Faults::default())?),
        };
        let captures = kernel.captures.iter().map(|capture| run.captured(capture));
        let args = operands.iter().copied().chain(captures).map(|operand| match operand {
            Operand::Array(buffer) => Argument::from(&**buffer),
            Operand::Number(number) => number.into(),
            Operand::Faults => Argument::from(&*faults),
        });
        let (grid, args) =
            (Grid::new([items as usize], [self.group as usize]), Vec::from_iter(args));
        // SAFETY: scalar code has no barrier and writes no shared memory. In the kernels around it,
        // what guards a barrier depends only on arguments, and an element has one writer, or is
        // behind barriers or atomics. Where one writer depends on the data, in `filter` and in
        // sorting, the run has waited for that data and stopped on any trap.
        let launch = unsafe { built.enqueue(grid, &args) }?;
        self.pending.push((launch, node));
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

/// Frees what the run did not use, apart from earlier results that may yet be given back.
impl Drop for Queue<'_> {
    fn drop(&mut self) {
        self.spares.buffers.retain(|(buffer, used)| *used || Arc::strong_count(buffer) > 1);
    }
}
