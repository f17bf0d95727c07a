//! A translated kernel: its OpenCL C, and what the host must know to launch it.

use std::fmt;

use ilx::Name;

use crate::signature::Parameter;
use crate::{Fault, Finding};

/// A kernel in OpenCL C 1.2, made by [`translate`](crate::translate). It prints as that C.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) name: Name,
    /// The name of the C function. After those of `params`, it takes a `long` for the grid's size
    /// in each of the first `masked_dimensions`, and then, if it has `sites`, its status record.
    pub(crate) entry: String,
    pub(crate) text: String,
    /// The same kernel for each driver that may miscompile `text`.
    pub(crate) variants: Vec<(Driver, String)>,
    pub(crate) params: Vec<Parameter>,
    /// The dimensions in which the grid may be rounded up to whole groups, as surplus items leave
    /// at once. There are none if items wait for each other.
    pub(crate) masked_dimensions: usize,
    /// The size of group that it was translated for.
    pub(crate) group: Option<[usize; 3]>,
    /// The traps that it can report. A status record counts them from 1.
    pub(crate) sites: Vec<Fault>,
    pub(crate) needs: Needs,
    pub(crate) isolation: Isolation,
}

/// A driver with faults that the translator knows how to avoid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Driver {
    Pocl,
    Nvidia,
}

impl Driver {
    fn platform(self) -> &'static str {
        match self {
            Driver::Pocl => "Portable Computing Language",
            Driver::Nvidia => "NVIDIA CUDA",
        }
    }
}

/// What a kernel asks of a device.
#[derive(Clone, Debug, Default)]
pub(crate) struct Needs {
    pub f64: bool,
    pub atomics_64: bool,
    pub local_bytes: u64,
    pub private_bytes: u64,
    /// A bound on the values that a CPU driver keeps for each item.
    pub context_bytes: u64,
    pub constant_bytes: u64,
}

/// What is proved about how work-items keep out of each other's way.
#[derive(Clone, Debug, Default)]
pub(crate) struct Isolation {
    /// For a grid of one, two and three dimensions: why items may race or diverge, if they may.
    pub hazards: [Option<Finding>; 3],
}

impl Source {
    /// The name of the function that it was translated from.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The C to give the driver of this platform.
    pub(crate) fn text_for(&self, platform: &str) -> &str {
        let variant = self.variants.iter().find(|(driver, _)| driver.platform() == platform);
        variant.map_or(&self.text, |(_, text)| text)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
