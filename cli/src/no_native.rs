//! Stands in for `native.rs` in a build that has no compiler.

use ilx::Verified;
use ilx::host::Imports;
use ilx_cli::failure::Failure;

use crate::args::{Emit, Run};
use crate::run::Outcome;
use crate::source::Source;
use crate::stats::Stats;

pub fn run(_: &Source, _: Imports, _: &Run, _: &mut Stats) -> Result<Outcome, Failure> {
    Err(Failure::NoCompiler("use `ilx run --interpret`"))
}

pub fn listing(_: &Verified, _: Option<&str>, _: &Emit) -> Result<String, Failure> {
    Err(Failure::NoCompiler("it can emit only the stages `ilx` and `opencl`"))
}
