//! Runs a command and asks the kernel what it cost.

use std::io::{self, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};

use crate::Result;

/// A process that succeeded.
pub struct Finished {
    pub stdout: String,
    pub stderr: String,
    /// User and system time of all its threads and of the children that it waited for.
    pub cpu_ms: f64,
    pub peak_mib: f64,
}

pub fn run(command: &mut Command) -> Result<Finished> {
    let name = command.get_program().display().to_string();
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let id = command.spawn().map_err(|error| format!("cannot run {name}: {error}"))?.id();
    let (status, usage) = wait(id)?;
    let [stdout, stderr] =
        [stdout, stderr].map(|mut file| file.rewind().and_then(|()| io::read_to_string(file)));
    let (stdout, stderr) = (stdout?, stderr?);
    if !status.success() {
        return Err(format!("{name} ended with {status}\n{stdout}{stderr}").into());
    }
    let ms = |time: libc::timeval| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3;
    let cpu_ms = ms(usage.ru_utime) + ms(usage.ru_stime);
    Ok(Finished { stdout, stderr, cpu_ms, peak_mib: usage.ru_maxrss as f64 / 1024.0 })
}

fn wait(id: u32) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, and both pointers are to live locals.
    let (reaped, usage) = unsafe {
        let mut usage = std::mem::zeroed();
        (libc::wait4(id as libc::pid_t, &mut status, 0, &mut usage), usage)
    };
    if reaped < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok((ExitStatus::from_raw(status), usage))
    }
}
