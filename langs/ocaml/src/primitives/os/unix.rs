//! What the primitives need of Unix, beyond Rust's library.

use std::ffi::OsStr;
use std::fs::{DirBuilder, File};
use std::io::{self, IsTerminal, SeekFrom};
pub use std::os::fd::AsFd as Device;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{Access, Mode, OFlags};
use rustix::io::Errno;

use super::system::OpenFlags;

pub fn bad_descriptor() -> io::Error {
    Errno::BADF.into()
}

pub fn illegal_seek() -> io::Error {
    Errno::SPIPE.into()
}

pub fn no_such_file() -> io::Error {
    Errno::NOENT.into()
}

/// An OCaml string, as a name or a command.
pub fn text(bytes: &[u8]) -> io::Result<&OsStr> {
    Ok(OsStr::from_bytes(bytes))
}

pub fn is_terminal(device: &dyn Device) -> bool {
    device.as_fd().is_terminal()
}

pub fn seek(device: &dyn Device, to: SeekFrom) -> io::Result<u64> {
    let to = match to {
        SeekFrom::Start(offset) => rustix::fs::SeekFrom::Start(offset),
        SeekFrom::Current(offset) => rustix::fs::SeekFrom::Current(offset),
        SeekFrom::End(offset) => rustix::fs::SeekFrom::End(offset),
    };
    Ok(rustix::fs::seek(device.as_fd(), to)?)
}

pub fn open(path: &Path, given: OpenFlags, mode: i64) -> io::Result<File> {
    let meanings = [
        OFlags::RDONLY,
        OFlags::WRONLY,
        OFlags::WRONLY | OFlags::APPEND,
        OFlags::CREATE,
        OFlags::TRUNC,
        OFlags::EXCL,
        OFlags::NONBLOCK,
    ];
    let chosen = given.into_iter().zip(meanings).filter(|&(is_given, _)| is_given);
    let flags = chosen.fold(OFlags::CLOEXEC, |all, (_, flag)| all | flag);
    Ok(rustix::fs::open(path, flags, Mode::from_bits_truncate(mode as _))?.into())
}

pub fn make_directory(path: &Path, mode: i64) -> io::Result<()> {
    DirBuilder::new().mode(mode as u32).create(path)
}

/// The name that `getcwd` would give after going to `path`.
pub fn working_directory(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

/// Fails as `chdir` would.
pub fn check_searchable(directory: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(directory.join("."), Access::EXEC_OK)?)
}

/// What C's `system` runs.
pub fn shell(line: &OsStr) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(line);
    shell
}
