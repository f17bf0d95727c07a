//! What a back end chooses.

use crate::pass::Pass;

#[derive(Clone, Debug)]
pub struct Options {
    pub optimise: bool,
    pub platform: Platform,
    /// Whether a later batch may have other roots than [`Root::Lazy`], or the host may pass in or
    /// call an object. If not, the roots of the first batch are all that ever starts a call.
    ///
    /// [`Root::Lazy`]: crate::world::Root::Lazy
    pub open_world: bool,
    /// Whether the module is a slice of a program that takes new modules as it runs. Other code may
    /// then extend its open classes, redefine its replaceable functions and compare its objects.
    pub is_slice: bool,
    pub diagnostics: Diagnostics,
}

/// What the code will run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Cpu(Limits),
    /// An OpenCL device, which has no heap and no calls: nothing is boxed, everything is inlined,
    /// and values keep the names of their variables.
    Device,
}

/// The most bytes that the code will be given. A recursion that becomes a loop is held to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub stack: usize,
    pub heap: usize,
}

/// Ways to find a fault in the optimiser. By default all are off.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Diagnostics {
    /// Verify the SSA after every pass, and panic if it is broken.
    pub verify: bool,
    /// Keep each test that a pass removes, and each shape that it assumes, as an assertion.
    pub recheck: bool,
    pub skipped: Vec<Pass>,
    /// Skip every optional pass once this many changes have been made.
    pub max_changes: Option<usize>,
    /// List each function whenever this pass has changed it.
    pub list_after: Option<Pass>,
}

#[cfg(test)]
impl Default for Options {
    fn default() -> Options {
        Options {
            optimise: true,
            platform: Platform::Cpu(Limits { stack: 16_000, heap: 1 << 20 }),
            open_world: true,
            is_slice: false,
            diagnostics: Diagnostics { verify: true, ..Diagnostics::default() },
        }
    }
}
