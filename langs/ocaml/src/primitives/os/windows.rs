//! What `unix.rs` gives, on Windows. Names are UTF-8, every file is binary, and permissions are left
//! to the system.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Seek, SeekFrom};
pub use std::os::windows::io::AsHandle as Device;
use std::os::windows::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use super::system::OpenFlags;

pub fn bad_descriptor() -> io::Error {
    io::Error::other("Bad file descriptor")
}

pub fn illegal_seek() -> io::Error {
    io::Error::new(ErrorKind::NotSeekable, "Illegal seek")
}

pub fn no_such_file() -> io::Error {
    io::Error::new(ErrorKind::NotFound, "No such file or directory")
}

pub fn text(bytes: &[u8]) -> io::Result<&OsStr> {
    let invalid = |_| io::Error::new(ErrorKind::InvalidInput, "Invalid argument: it is not UTF-8");
    str::from_utf8(bytes).map(OsStr::new).map_err(invalid)
}

pub fn is_terminal(device: &dyn Device) -> bool {
    device.as_handle().is_terminal()
}

/// A copy of a handle shares its position. Windows may let a pipe seek, to no effect.
pub fn seek(device: &dyn Device, to: SeekFrom) -> io::Result<u64> {
    let mut file = File::from(device.as_handle().try_clone_to_owned()?);
    if file.metadata()?.is_file() { file.seek(to) } else { Err(illegal_seek()) }
}

pub fn open(path: &Path, given: OpenFlags, _mode: i64) -> io::Result<File> {
    let [_, writes, appends, creates, truncates, is_exclusive, _] = given;
    // Rust creates or truncates only in order to write, and does not truncate in order to append.
    if creates || truncates {
        let mut options = File::options();
        options.write(true).create(creates).create_new(creates && is_exclusive).truncate(truncates);
        let file = options.open(path)?;
        if writes && !appends {
            return Ok(file);
        }
    }
    File::options().read(!(writes || appends)).write(writes).append(appends).open(path)
}

pub fn make_directory(path: &Path, _mode: i64) -> io::Result<()> {
    fs::create_dir(path)
}

/// A canonical path would start with `\\?\`, and the shell does not start in such a one.
pub fn working_directory(path: &Path) -> io::Result<PathBuf> {
    path::absolute(path)
}

pub fn check_searchable(directory: &Path) -> io::Result<()> {
    if directory.metadata()?.is_dir() {
        return Ok(());
    }
    Err(io::Error::new(ErrorKind::NotADirectory, "Not a directory"))
}

/// `cmd` has its own rules for quotes, so the line goes to it as it is.
pub fn shell(line: &OsStr) -> Command {
    let mut shell = Command::new("cmd");
    shell.arg("/c").raw_arg(line);
    shell
}
