//! Runs a command and asks the kernel what it cost.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};

use crate::Result;

/// A process that succeeded.
pub struct Finished {
    pub stdout: Vec<u8>,
    pub stderr: String,
    /// User and system time of all its threads and of the children that it waited for.
    pub cpu_ms: f64,
    pub peak_mib: f64,
}

impl Finished {
    /// What it printed, as one line of text.
    pub fn line(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim().into()
    }
}

pub fn run(command: &mut Command) -> Result<Finished> {
    run_on(Stdio::null(), command)
}

pub fn run_on(input: Stdio, command: &mut Command) -> Result<Finished> {
    let name = command.get_program().display().to_string();
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(input).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let id = command.spawn().map_err(|error| format!("cannot run {name}: {error}"))?.id();
    let (status, usage) = wait(id)?;
    let (stdout, stderr) =
        (contents(stdout)?, String::from_utf8_lossy(&contents(stderr)?).into_owned());
    if !status.success() {
        let stdout = String::from_utf8_lossy(&stdout);
        return Err(format!("{name} ended with {status}\n{stdout}{stderr}").into());
    }
    let ms = |time: libc::timeval| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3;
    let cpu_ms = ms(usage.ru_utime) + ms(usage.ru_stime);
    Ok(Finished { stdout, stderr, cpu_ms, peak_mib: usage.ru_maxrss as f64 / 1024.0 })
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes).map(|_| bytes)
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
