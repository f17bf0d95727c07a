//! Finding and opening devices.

use std::cmp::Reverse;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{self as cl, CL_DEVICE_TYPE_ALL};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

use crate::error::failed_to;
use crate::kernel::Programs;
use crate::source::Needs;
use crate::{Error, stack};

/// The private arrays that a work-group may have on a device other than the host's processor.
const PRIVATE_MEMORY: u64 = 64 << 20;

/// The usable devices of every platform, best first: GPUs, accelerators, then CPUs, and among
/// GPUs those with memory of their own. The list is never empty.
///
/// A usable device compiles OpenCL C 1.2, with 64-bit integers and IEEE floats.
pub fn devices() -> Result<Vec<DeviceInfo>, Error> {
    // Loaders and drivers set themselves up on the first call, and not all of them under a lock.
    static DISCOVERY: Mutex<()> = Mutex::new(());
    let _alone = DISCOVERY.lock().unwrap_or_else(PoisonError::into_inner);

    let platforms = match get_platforms() {
        Ok(platforms) if !platforms.is_empty() => platforms,
        Ok(_) | Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED | CL_PLATFORM_NOT_FOUND_KHR)) => {
            return Err(Error::NoDriver);
        }
        Err(error) => return Err(failed_to("list its platforms")(error)),
    };
    // A driver whose hardware is absent fails these queries, and must not hide the others.
    let mut found = Vec::new();
    for platform in &platforms {
        for id in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            found.extend(DeviceInfo::query(platform, cl::Device::new(id)).ok().flatten());
        }
    }
    found.sort_by_key(|info| (info.kind, info.shares_host_memory, Reverse(info.memory)));
    if found.is_empty() { Err(Error::NoDevice) } else { Ok(found) }
}

/// The sorts of device, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// Any other processor beside the host's.
    Accelerator,
    /// The host's processor.
    Cpu,
}

/// What a device is and has. It prints as one line.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub(crate) handle: cl::Device,
    name: String,
    platform: String,
    kind: DeviceKind,
    shares_host_memory: bool,
    compute_units: u32,
    memory: u64,
    pub(crate) max_allocation: u64,
    local_memory: u64,
    constant_memory: u64,
    max_group: usize,
    pub(crate) max_sides: [usize; 3],
    pub(crate) max_argument_bytes: usize,
    has_f64: bool,
    has_atomics_64: bool,
    pub(crate) rounds_f32_correctly: bool,
}

impl DeviceInfo {
    /// None for a device that cannot build our kernels, or cannot share the host's layouts.
    fn query(platform: &Platform, handle: cl::Device) -> Result<Option<DeviceInfo>, ClError> {
        let same_bytes = handle.endian_little()? == cfg!(target_endian = "little");
        if !(handle.available()? && handle.compiler_available()? && same_bytes) {
            return Ok(None);
        }
        let extensions = handle.extensions()?;
        let has = |extension| extensions.split_whitespace().any(|word| word == extension);
        let dialect = Dialect {
            version: &handle.opencl_c_version()?,
            has_i64: handle.profile()? == "FULL_PROFILE" || has("cles_khr_int64"),
            floats: handle.single_fp_config()?,
        };
        if !dialect.runs_our_c() {
            return Ok(None);
        }
        let sides = handle.max_work_item_sizes()?;
        let kind = match handle.dev_type()? {
            bits if bits & cl::CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
            bits if bits & cl::CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
            _ => DeviceKind::Accelerator,
        };
        Ok(Some(DeviceInfo {
            name: handle.name()?.trim().into(),
            platform: platform.name()?.trim().into(),
            kind,
            // OpenCL 2.0 deprecates the question, so a driver may not answer it.
            shares_host_memory: handle.host_unified_memory().unwrap_or(false),
            compute_units: handle.max_compute_units()?,
            memory: handle.global_mem_size()?,
            max_allocation: handle.max_mem_alloc_size()?,
            local_memory: handle.local_mem_size()?,
            constant_memory: handle.max_constant_buffer_size()?,
            max_group: handle.max_work_group_size()?.min(crate::grid::MAX_GROUP as usize),
            max_sides: std::array::from_fn(|d| sides.get(d).copied().unwrap_or(1)),
            max_argument_bytes: handle.max_parameter_size()?,
            has_f64: has("cl_khr_fp64"),
            has_atomics_64: has("cl_khr_int64_base_atomics"),
            rounds_f32_correctly: dialect.floats & cl::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
            handle,
        }))
    }

    /// The device's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of its driver's platform.
    pub fn platform(&self) -> &str {
        &self.platform
    }

    /// What sort of device it is.
    pub fn kind(&self) -> DeviceKind {
        self.kind
    }

    /// How many cores or multiprocessors it has.
    pub fn compute_units(&self) -> u32 {
        self.compute_units
    }

    /// Its global memory, in bytes.
    pub fn memory(&self) -> u64 {
        self.memory
    }

    /// The local memory of one work-group, in bytes.
    pub fn local_memory(&self) -> u64 {
        self.local_memory
    }

    /// The most items in a work-group. A [kernel](crate::Kernel::max_group_size) may allow fewer.
    pub fn max_group_size(&self) -> usize {
        self.max_group
    }

    /// Whether kernels may use `f64`.
    pub fn has_f64(&self) -> bool {
        self.has_f64
    }

    /// Whether kernels may use atomics on 64 bits.
    pub fn has_atomics_64(&self) -> bool {
        self.has_atomics_64
    }

    /// Refuses a kernel that needs more than this device has.
    pub(crate) fn admit(&self, needs: &Needs) -> Result<(), Error> {
        let features = [
            ("f64", needs.f64 && !self.has_f64),
            ("64-bit atomics", needs.atomics_64 && !self.has_atomics_64),
        ];
        if let Some(&(feature, _)) = features.iter().find(|(_, missing)| *missing) {
            return Err(Error::Unsupported { feature, device: self.name.clone() });
        }
        let sizes = [
            ("the kernel's local memory, in bytes,", needs.local_bytes, self.local_memory),
            ("the kernel's constant memory, in bytes,", needs.constant_bytes, self.constant_memory),
        ];
        match sizes.into_iter().find(|(_, needed, limit)| needed > limit) {
            Some((what, needed, limit)) => Err(Error::Limit { what, needed, limit }),
            None => Ok(()),
        }
    }
}

/// The C that a device compiles.
struct Dialect<'a> {
    /// `OpenCL C MAJOR.MINOR`, and then whatever the vendor adds.
    version: &'a str,
    has_i64: bool,
    /// The `CL_FP_` flags of `float`.
    floats: u64,
}

impl Dialect<'_> {
    /// Every kernel is OpenCL C 1.2 and counts in `long`s. The embedded profile makes those
    /// optional, and also infinities, NaNs and rounding to nearest.
    fn runs_our_c(&self) -> bool {
        const IEEE: u64 = cl::CL_FP_INF_NAN | cl::CL_FP_ROUND_TO_NEAREST;
        let numbers = self.version.split(|c: char| !c.is_ascii_digit());
        let version: Vec<u32> = numbers.filter_map(|number| number.parse().ok()).take(2).collect();
        version >= vec![1, 2] && self.has_i64 && self.floats & IEEE == IEEE
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            DeviceKind::Gpu => "GPU",
            DeviceKind::Accelerator => "accelerator",
            DeviceKind::Cpu => "CPU",
        };
        let DeviceInfo { name, platform, compute_units, max_group, .. } = self;
        write!(f, "{name} ({platform}): {kind}, {compute_units} compute units, ")?;
        write!(f, "{} MiB, groups of up to {max_group}, ", self.memory >> 20)?;
        f.write_str(if self.has_f64 { "f64" } else { "no f64" })
    }
}

/// An open device. Its transfers and launches run in the order they are asked for.
///
/// Clones are the same device, which closes when they and its buffers and kernels are all dropped.
#[derive(Clone)]
pub struct Device(Arc<Open>);

struct Open {
    info: DeviceInfo,
    /// The private memory that a work-group may have, in bytes.
    private_memory: u64,
    programs: Programs,
    queue: CommandQueue,
    context: Context,
}

impl Device {
    /// Opens the first of [`devices`]: a GPU, if any platform has one.
    pub fn best() -> Result<Device, Error> {
        Device::open(&devices()?[0])
    }

    /// Opens one of [`devices`]. If it is open already, this is a clone, which shares its buffers.
    pub fn open(info: &DeviceInfo) -> Result<Device, Error> {
        static OPEN: Mutex<Vec<Weak<Open>>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|device| device.strong_count() > 0);
        let is_wanted = |device: &Arc<Open>| device.info.handle.id() == info.handle.id();
        if let Some(device) = open.iter().filter_map(Weak::upgrade).find(is_wanted) {
            return Ok(Device(device));
        }
        let device = Device::connect(info)?;
        open.push(Arc::downgrade(&device.0));
        Ok(device)
    }

    fn connect(info: &DeviceInfo) -> Result<Device, Error> {
        let failed = failed_to("open the device");
        let context = Context::from_device(&info.handle).map_err(failed)?;
        #[allow(deprecated, reason = "its successor is not in OpenCL 1.2")]
        let queue =
            CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE).map_err(failed)?;
        let programs = Programs::default();
        let private_memory =
            if info.kind == DeviceKind::Cpu { stack::per_group(&queue) } else { PRIVATE_MEMORY };
        Ok(Device(Arc::new(Open { info: info.clone(), private_memory, programs, queue, context })))
    }

    /// What the device is and has.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// How many items of a kernel have room for their private memory in one group.
    pub(crate) fn items_that_fit(&self, needs: &Needs) -> Result<usize, Error> {
        let is_cpu = self.info().kind == DeviceKind::Cpu;
        let needed = if is_cpu { stack::per_item(needs) } else { needs.private_bytes };
        let limit = self.0.private_memory;
        match limit / needed.max(1) {
            0 => {
                Err(Error::Limit { what: "the kernel's private memory, in bytes,", needed, limit })
            }
            items => Ok(items as usize),
        }
    }

    pub(crate) fn context(&self) -> &Context {
        &self.0.context
    }

    pub(crate) fn queue(&self) -> &CommandQueue {
        &self.0.queue
    }

    pub(crate) fn programs(&self) -> &Programs {
        &self.0.programs
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl Drop for Open {
    fn drop(&mut self) {
        // A CPU driver's threads must not still be running a kernel when the process exits.
        _ = self.queue.finish();
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info().name).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_cannot_run_our_c_is_left_out() {
        let floats = cl::CL_FP_INF_NAN | cl::CL_FP_ROUND_TO_NEAREST;
        let full = |version| Dialect { version, has_i64: true, floats };
        for version in ["OpenCL C 1.2 PoCL", "OpenCL C 1.2 ", "OpenCL C 2.0", "OpenCL C 3.0 v1.r32"]
        {
            assert!(full(version).runs_our_c(), "{version}");
        }
        for version in ["OpenCL C 1.1 Mesa 22.3", "OpenCL C 1.0", ""] {
            assert!(!full(version).runs_our_c(), "{version}");
        }
        assert!(!Dialect { has_i64: false, ..full("OpenCL C 1.2") }.runs_our_c());
        assert!(!Dialect { floats: cl::CL_FP_ROUND_TO_ZERO, ..full("OpenCL C 1.2") }.runs_our_c());
    }

    #[test]
    fn a_device_without_f64_refuses_a_kernel_that_uses_it() {
        let info = DeviceInfo {
            handle: cl::Device::new(std::ptr::null_mut()),
            name: "Small".into(),
            platform: "None".into(),
            kind: DeviceKind::Gpu,
            shares_host_memory: true,
            compute_units: 1,
            memory: 1 << 30,
            max_allocation: 1 << 28,
            local_memory: 1 << 15,
            constant_memory: 1 << 16,
            max_group: 256,
            max_sides: [256; 3],
            max_argument_bytes: 1024,
            has_f64: false,
            has_atomics_64: false,
            rounds_f32_correctly: false,
        };
        assert!(info.admit(&Needs::default()).is_ok());
        let error = info.admit(&Needs { f64: true, ..Needs::default() }).unwrap_err();
        assert_eq!(error.to_string(), "the kernel uses f64, which `Small` lacks");
    }
}
