//! The `ilx` command, run as a user runs it.

mod build;
mod cache;
mod commands;
mod files;
mod gdb;
mod limits;
mod manual;
mod projects;

use std::fs;
use std::io::Write;
use std::process::Command;

use tempfile::TempDir;

const ILX: &str = env!("CARGO_BIN_EXE_ilx");
/// The dynamic loader, which can also be run as a command.
const LOADER: &str = match cfg!(target_arch = "x86_64") {
    true => "/lib64/ld-linux-x86-64.so.2",
    false => "/lib/ld-linux-aarch64.so.1",
};

/// Whether `name` is installed. If not, this says that the test is skipped, or in CI fails.
fn has_program(name: &str) -> bool {
    let is_installed = Command::new(name).arg("--version").output().is_ok();
    if !is_installed {
        assert!(std::env::var_os("CI").is_none(), "{name} is not installed");
        // Unlike `eprintln!`, this is not captured.
        let test = std::thread::current();
        _ = writeln!(std::io::stderr(), "skipped {}: no {name}", test.name().unwrap_or_default());
    }
    is_installed
}

/// A folder to put files in and run commands in.
struct Folder(TempDir);

/// How a command ended.
#[derive(Debug, PartialEq)]
struct Outcome {
    /// `None` after a signal.
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with(name: &str, contents: impl AsRef<[u8]>) -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        fs::write(folder.0.path().join(name), contents).unwrap();
        folder
    }

    /// Runs a line of bash in which `ilx` is the command under test, with its cache in `cache`.
    fn shell(&self, line: &str) -> Outcome {
        let script = format!("set -o pipefail; ilx() {{ \"$ILX\" \"$@\"; }}; {line}");
        let mut bash = Command::new("bash");
        bash.args(["-c", &script]).env("ILX", ILX).env("LOADER", LOADER).current_dir(&self.0);
        bash.env("XDG_CACHE_HOME", self.0.path().join("cache"));
        let output = bash.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
        Outcome { code: output.status.code(), stdout, stderr }
    }
}

impl Outcome {
    /// The output of a command that must have succeeded quietly.
    #[track_caller]
    fn success(self) -> String {
        assert_eq!((self.code, &*self.stderr), (Some(0), ""));
        self.stdout
    }

    /// The first line of the message of a command that must have refused its input.
    #[track_caller]
    fn refusal(self) -> String {
        assert_eq!((self.code, &*self.stdout), (Some(1), ""), "{}", self.stderr);
        self.stderr.lines().next().unwrap().into()
    }
}
