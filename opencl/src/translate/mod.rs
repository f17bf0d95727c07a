//! SSA to OpenCL C.

mod options;

pub use options::Options;

use ilx::Verified;

use crate::{Error, Source};

/// Translates the `fn` named `kernel`.
pub fn translate(_module: &Verified, kernel: &str, _options: &Options) -> Result<Source, Error> {
    Err(Error::NoSuchKernel(kernel.into()))
}
