//! The `ilx` command, run as a user runs it.

mod commands;
mod files;
mod limits;

use std::fs;
use std::process::Command;

use tempfile::TempDir;

const ILX: &str = env!("CARGO_BIN_EXE_ilx");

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

    /// Runs a line of bash in which `ilx` is the command under test.
    fn shell(&self, line: &str) -> Outcome {
        let script = format!("set -o pipefail; ilx() {{ \"$ILX\" \"$@\"; }}; {line}");
        let mut bash = Command::new("bash");
        bash.args(["-c", &script]).env("ILX", ILX).current_dir(&self.0);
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
