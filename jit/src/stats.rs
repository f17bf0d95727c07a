//! What compiling has cost.

use std::time::Duration;

/// The elapsed times of [`Program::compile`](crate::Program::compile), and the size of its result.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CompileStats {
    /// Erasing closures.
    pub erase_time: Duration,
    /// Instantiating and optimising.
    pub lower_time: Duration,
    /// Generating machine code.
    pub codegen_time: Duration,
    /// How many functions were compiled.
    pub functions: usize,
    /// The size of their machine code.
    pub code_bytes: usize,
}
