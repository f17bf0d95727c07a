//! The limit that `ulimit -f` sets. A write past it ends the process, so it is checked beforehand.

use std::io;

use rustix::process::{Resource, getrlimit};

/// Fails if this process may not write a file of so many bytes.
pub fn check(bytes: u64) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if bytes > limit => Err(rustix::io::Errno::FBIG.into()),
        _ => Ok(()),
    }
}
