//! Runs a saved image in a fresh process, which is the test program started again.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use ilx_jit::{Program, runtime};

/// Names the image, in the environment of the fresh process.
const IMAGE: &str = "ILX_TEST_IMAGE";

/// A command that starts this program again, where [`inherited`] gives `program`, which it saves
/// in `folder`.
pub fn fresh_process(program: &Program, folder: &Path) -> Command {
    let path = folder.join("image");
    fs::write(&path, program.save().expect("it saves")).expect("the folder is writable");
    let mut command = crate::runner::this_program();
    command.env(IMAGE, path);
    command
}

/// The program that this process was started to run, if it was. It has a compiler only if it needs one.
pub fn inherited() -> Option<runtime::Program> {
    let path = PathBuf::from(env::var_os(IMAGE)?);
    // SAFETY: `fresh_process` saved it.
    let program = unsafe { runtime::Program::load_file(&path) }.expect("it loads");
    if !program.needs_compiler() {
        return Some(program);
    }
    // SAFETY: as above.
    let program = unsafe { Program::load_file(&path) }.expect("it loads");
    Some(runtime::Program::clone(&program))
}
