//! How translating, building and launching fail.

use std::fmt;

use ilx::Name;
use ilx::host::{Frame, TrapKind};
use opencl3::error_codes::ClError;

/// Anything that can go wrong between an ILX function and its results on a device.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The module has no such `fn`.
    #[error("there is no function named `{0}`")]
    NoSuchKernel(Name),
    /// The function does something that a device cannot.
    #[error("{0}")]
    Refused(Finding),
    /// The OpenCL library, or any driver behind it, is not installed.
    #[error("no OpenCL driver is installed; install your GPU's, or PoCL to run on the CPU")]
    NoDriver,
    /// The drivers offer nothing that can build and run a kernel.
    #[error("an OpenCL driver is installed, but it offers no usable device")]
    NoDevice,
    /// The kernel needs something optional, such as `f64`.
    #[error("the kernel uses {feature}, which `{device}` lacks")]
    #[non_exhaustive]
    Unsupported {
        /// What it needs.
        feature: &'static str,
        /// The device's name.
        device: String,
    },
    /// The kernel or launch asks for more than the device has.
    #[error("{what} is {needed}, over this device's limit of {limit}")]
    #[non_exhaustive]
    Limit {
        /// The quantity, with its unit.
        what: &'static str,
        /// How much is asked for.
        needed: u64,
        /// How much there is.
        limit: u64,
    },
    /// The driver's compiler refused the OpenCL C.
    #[error("the driver could not build `{kernel}`:\n{log}")]
    #[non_exhaustive]
    Build {
        /// The kernel's name.
        kernel: Name,
        /// What the compiler said.
        log: String,
    },
    /// There is no room for a buffer.
    #[error("cannot allocate {bytes} bytes on the device: {reason}")]
    #[non_exhaustive]
    Allocation {
        /// The buffer's size.
        bytes: u128,
        /// Why not.
        reason: String,
    },
    /// The arguments or the grid do not fit the kernel, or a transfer does not fit its buffer.
    #[error("{0}")]
    Mismatch(String),
    /// The kernel is not known to be safe to launch.
    #[error("{0}\nif it is free of races and its barriers are uniform, use `launch_trusted`")]
    MayRace(Finding),
    /// A work-item trapped. What the kernel's buffers hold is then not fixed.
    #[error("{0}")]
    Fault(Fault),
    /// An element read from a device has a `bool` or a tag that its type lacks.
    #[error("element {index} of the buffer is not a valid `{ty}`")]
    #[non_exhaustive]
    InvalidElement {
        /// Which element.
        index: usize,
        /// Its Rust type.
        ty: &'static str,
    },
    /// The driver reported some other failure.
    #[error("the OpenCL driver failed to {action}: {}", ClError(*code))]
    #[non_exhaustive]
    Driver {
        /// What it was asked to do.
        action: &'static str,
        /// OpenCL's error code.
        code: i32,
    },
}

/// For `map_err` on a call to the driver.
pub(crate) fn failed_to(action: &'static str) -> impl Fn(ClError) -> Error + Copy {
    move |ClError(code)| Error::Driver { action, code }
}

/// Something about a kernel's code, and where it is. It prints as `FILE:LINE:COLUMN: reason`, and
/// then a line for each frame.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What was found.
    pub reason: String,
    /// The calls that lead from the kernel to it, innermost first.
    pub frames: Vec<Frame>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(at) = self.frames.iter().find_map(|frame| frame.location.as_ref()) {
            write!(f, "{}:{}:{}: ", at.file, at.line, at.column)?;
        }
        f.write_str(&self.reason)?;
        write_frames(&self.frames, f)
    }
}

/// The first trap of a launch. It prints as `trap: KIND`, and then a line for each frame.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What went wrong.
    pub kind: TrapKind,
    /// For a bad index, unless the compiler saw that it must be bad: the index and the length.
    pub bounds: Option<(i64, i64)>,
    /// The calls that lead from the kernel to it, innermost first.
    pub frames: Vec<Frame>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "trap: {}", self.kind)?;
        if let Some((index, length)) = self.bounds {
            write!(f, ": the index is {index} and the length {length}")?;
        }
        write_frames(&self.frames, f)
    }
}

fn write_frames(frames: &[Frame], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    frames.iter().try_for_each(|frame| write!(f, "\n  in {frame}"))
}
