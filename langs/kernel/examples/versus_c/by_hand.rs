//! Runs `by_hand.cl` straight through the driver, sharing no code with ILX.

use std::time::Duration;

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::Result;

pub struct ByHand {
    context: Context,
    queue: CommandQueue,
    program: Program,
}

impl ByHand {
    /// Builds the kernels for the device of this name.
    pub fn new(name: &str) -> Result<ByHand> {
        let platforms = get_platforms()?;
        let ids =
            platforms.iter().flat_map(|p| p.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
        let device = ids.map(Device::new).find(|d| d.name().is_ok_and(|own| own.trim() == name));
        let context = Context::from_device(&device.ok_or("the device has gone")?)?;
        #[allow(deprecated, reason = "its successor is not in OpenCL 1.2")]
        let queue = CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE)?;
        let source = include_str!("by_hand.cl");
        let program = Program::create_and_build_from_source(&context, source, "-cl-std=CL1.2")?;
        Ok(ByHand { context, queue, program })
    }

    pub fn buffer<T: Copy>(&self, values: &[T]) -> Result<Buffer<T>> {
        let host = values.as_ptr().cast_mut().cast();
        // SAFETY: the driver only copies from `values`, and does so before it returns.
        Ok(unsafe { Buffer::create(&self.context, CL_MEM_COPY_HOST_PTR, values.len(), host) }?)
    }

    pub fn read<T: Copy + Default>(&self, buffer: &Buffer<T>, len: usize) -> Result<Vec<T>> {
        let mut values = vec![T::default(); len];
        // SAFETY: the call blocks, and the elements are numbers.
        unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut values, &[]) }?;
        Ok(values)
    }

    /// Runs a kernel, whose arguments `prepare` sets, and gives its time on the device.
    ///
    /// # Safety
    ///
    /// The arguments and sizes are those that the kernel expects.
    pub unsafe fn run(
        &self,
        name: &str,
        [size, group]: [&[usize]; 2],
        prepare: impl FnOnce(&mut ExecuteKernel),
    ) -> Result<Duration> {
        let kernel = Kernel::create(&self.program, name)?;
        let mut launch = ExecuteKernel::new(&kernel);
        prepare(launch.set_global_work_sizes(size).set_local_work_sizes(group));
        // SAFETY: the caller's promise.
        let event = unsafe { launch.enqueue_nd_range(&self.queue) }?;
        event.wait()?;
        Ok(Duration::from_nanos(event.profiling_command_end()? - event.profiling_command_start()?))
    }
}
