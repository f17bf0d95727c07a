//! Building kernels and launching them.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, ClError};
use opencl3::event::Event;
use opencl3::kernel::{self as cl, set_kernel_arg};
use opencl3::program::Program;
use rustc_hash::FxHashMap;

use crate::buffer::Memory;
use crate::error::failed_to;
use crate::grid::GridLimits;
use crate::signature::{self, Passed};
use crate::{Argument, Device, DeviceKind, Element, Error, Fault, Grid, Source, stack};

/// What a kernel writes when it traps: the site, or 0 for none, and then an index and a length.
type Status = (u32, i64, i64);

/// The programs that a device has built, by their text.
#[derive(Default)]
pub(crate) struct Programs(Mutex<FxHashMap<String, Arc<Program>>>);

impl Device {
    /// Builds a kernel. The driver compiles the same C only once for each open device.
    pub fn compile(&self, source: &Source) -> Result<Kernel, Error> {
        let info = self.info();
        info.admit(&source.needs)?;
        let by_memory = self.items_that_fit(&source.needs)?;
        let failed = failed_to("load the kernel");
        let handle = cl::Kernel::create(&*self.program(source)?, &source.entry).map_err(failed)?;
        let by_driver = handle.get_work_group_size(info.handle.id()).map_err(failed)?;
        let limits = GridLimits {
            group: info.max_group_size().min(by_driver).min(by_memory),
            sides: info.max_sides,
            fixed: source.group,
            masked_dimensions: source.masked_dimensions,
        };
        Ok(Kernel(Arc::new(Built {
            handle: Mutex::new(handle),
            clean_records: Mutex::default(),
            limits,
            source: source.clone(),
            device: self.clone(),
        })))
    }

    fn program(&self, source: &Source) -> Result<Arc<Program>, Error> {
        let text = source.text_for(self.info().platform());
        let mut programs = lock(&self.programs().0);
        if let Some(program) = programs.get(text) {
            return Ok(program.clone());
        }
        let failed = failed_to("build the kernel");
        let id = self.info().handle.id();
        // Drivers print a count of warnings on standard error, unless told not to warn.
        let mut options = String::from("-cl-std=CL1.2 -w");
        if self.info().rounds_f32_correctly {
            options += " -cl-fp32-correctly-rounded-divide-sqrt";
        }
        let mut program = Program::create_from_source(self.context(), text).map_err(failed)?;
        match stacker::grow(stack::FOR_DRIVER, || program.build(&[id], &options)) {
            Ok(()) => Ok(programs.entry(text.into()).or_insert(program.into()).clone()),
            Err(ClError(CL_BUILD_PROGRAM_FAILURE)) => Err(Error::Build {
                kernel: source.name.clone(),
                log: program.get_build_log(id).map_err(failed)?.trim_end().into(),
            }),
            Err(error) => Err(failed(error)),
        }
    }
}

/// A kernel that is built for a device. Clones are cheap, and any thread may launch it.
#[derive(Clone)]
pub struct Kernel(Arc<Built>);

struct Built {
    /// Arguments are state of the handle, from when they are set until it is enqueued.
    handle: Mutex<cl::Kernel>,
    /// Status records that launches have given back still zero.
    clean_records: Mutex<Vec<Memory>>,
    limits: GridLimits,
    source: Source,
    device: Device,
}

impl Kernel {
    /// What it was built from.
    pub fn source(&self) -> &Source {
        &self.0.source
    }

    /// The most items that a work-group of this kernel can have.
    pub fn max_group_size(&self) -> usize {
        self.0.limits.group
    }

    /// Runs the kernel, waits for it, and gives the time that it took on the device.
    ///
    /// Fails with [`Error::MayRace`] unless its items plainly keep apart: it has no barrier, and
    /// each shared buffer that it changes is used only by atomics, or only at the item's own index.
    /// That is `global_id 0`, or `global_id 1 * global_size 0 + global_id 0` in two dimensions,
    /// and likewise in three. An item may also own a run, `own * WIDTH + k` with `k` below `WIDTH`.
    pub fn launch(&self, grid: impl Into<Grid>, args: &[Argument]) -> Result<Duration, Error> {
        let grid = grid.into();
        if let Some(hazard) = &self.source().isolation.hazards[grid.last_dimension()] {
            return Err(Error::MayRace(hazard.clone()));
        }
        // SAFETY: the translator found no barrier, and no element that two items could race for.
        unsafe { self.launch_trusted(grid, args) }
    }

    /// As [`Kernel::launch`], for any kernel.
    ///
    /// # Safety
    ///
    /// - If one item writes an element that another reads or writes, both do so with atomics, or
    ///   they are in one group and a barrier lies between.
    /// - Each condition that decides whether a barrier is reached, or whether a loop with a barrier
    ///   goes on, has one value in all the items of a group. Making a local buffer inside a loop
    ///   counts as a barrier; a trap is no condition.
    pub unsafe fn launch_trusted(
        &self,
        grid: impl Into<Grid>,
        args: &[Argument],
    ) -> Result<Duration, Error> {
        // SAFETY: the caller's promise.
        unsafe { self.enqueue(grid, args) }?.wait()
    }

    /// Queues a run of the kernel, and returns without waiting for it.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch_trusted`], and that even if an earlier launch traps.
    pub unsafe fn enqueue(
        &self,
        grid: impl Into<Grid>,
        args: &[Argument],
    ) -> Result<Launch, Error> {
        let Built { handle, clean_records, limits, source, device } = &*self.0;
        let grid = grid.into();
        let mut passed = signature::pass(&source.name, device, &source.params, args)?;
        let Some([whole, group]) = grid.fit(limits)? else {
            return Ok(Launch { event: None, record: None, kernel: self.clone() });
        };
        let sizes = grid.size().map(|size| Passed::Bytes((size as i64).to_ne_bytes().into()));
        passed.extend(sizes.into_iter().take(source.masked_dimensions));
        let record = (!source.sites.is_empty()).then(|| {
            let clean = lock(clean_records).pop();
            clean.map_or_else(|| Memory::zeroed(device, Status::EXTENT.size()), Ok)
        });
        let record = record.transpose()?;

        let handle_of = |memory: &Memory| (memory.handle() as usize).to_ne_bytes().to_vec();
        let values = passed.into_iter().map(|arg| match arg {
            Passed::Memory(buffer) => handle_of(buffer.memory()),
            Passed::Bytes(bytes) => bytes,
        });
        let values: Vec<_> = values.chain(record.as_ref().map(handle_of)).collect();
        let needed = values.iter().map(|value| value.len() as u64).sum();
        let limit = device.info().max_argument_bytes as u64;
        if needed > limit {
            return Err(Error::Limit {
                what: "the size of the arguments, in bytes,",
                needed,
                limit,
            });
        }

        let failed = failed_to("launch the kernel");
        let handle = lock(handle);
        // SAFETY: the values are those of the C function's parameters, in order and of their sizes,
        // and each length is its buffer's own. The kernel checks its indices against the lengths,
        // unless its options came with a promise; races and barriers are the caller's promise.
        let submit = || unsafe {
            for (index, value) in (0..).zip(&values) {
                set_kernel_arg(handle.get(), index, value.len(), value.as_ptr().cast())
                    .map_err(ClError)?;
            }
            let (origin, whole, group) = (std::ptr::null(), whole.as_ptr(), group.as_ptr());
            device.queue().enqueue_nd_range_kernel(handle.get(), 3, origin, whole, group, &[])
        };
        // A CPU driver finishes compiling here, once it knows the size of a group.
        let event = match device.info().kind() {
            DeviceKind::Cpu => stacker::grow(stack::FOR_DRIVER, submit),
            _ => submit(),
        };
        Ok(Launch { event: Some(event.map_err(failed)?), record, kernel: self.clone() })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel `{}` on {:?}", self.source().name, self.0.device)
    }
}

/// A queued run of a kernel. It runs even if this is dropped.
#[must_use = "only waiting for a launch shows whether it trapped"]
pub struct Launch {
    /// None for an empty grid.
    event: Option<Event>,
    record: Option<Memory>,
    kernel: Kernel,
}

impl Launch {
    /// Waits for the kernel, and gives the time that it took on the device or its first trap.
    pub fn wait(self) -> Result<Duration, Error> {
        let Some(event) = &self.event else { return Ok(Duration::ZERO) };
        let Built { clean_records, source, device, .. } = &*self.kernel.0;
        let failed = failed_to("run the kernel");
        event.wait().map_err(failed)?;
        if let Some(record) = self.record {
            let mut bytes = [0; Status::EXTENT.size()];
            record.read(device, 0, &mut bytes)?;
            if let Some((site @ 1.., index, length)) = Status::decode(&bytes) {
                let site = &source.sites[site as usize - 1];
                let bounds = site.bounds.map(|_| (index, length));
                return Err(Error::Fault(Fault { bounds, ..site.clone() }));
            }
            lock(clean_records).push(record);
        }
        let start = event.profiling_command_start().map_err(failed)?;
        let end = event.profiling_command_end().map_err(failed)?;
        Ok(Duration::from_nanos(end.saturating_sub(start)))
    }
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "launch of {:?}", self.kernel)
    }
}

/// No panic leaves any of this crate's locked state half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
