//! `ilx build`. [`ilx_cli::executable`] describes what it writes.

mod elf;

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use ilx_cli::executable::{self, IMAGE_SECTION, MARK_SECTION, OWN_FILE};
use ilx_cli::failure::Failure;
use ilx_cli::host::Host;
use ilx_jit::Program;

use crate::args::Build;
use crate::file_size;
use crate::source::Source;

/// The carrier that has no compiler. Cargo builds and installs it beside the command.
const LAUNCHER: &str = "ilx-launcher";

pub fn build(args: Build) -> Result<(), Failure> {
    let source = Source::read(&args.input.file, &args.input.reading)?;
    let unwritable = |cause| Failure::Create { name: args.output.display().to_string(), cause };
    check_replaceable(&args.output, &args.input.file, &source).map_err(unwritable)?;
    let (imports, _) = Host::new(source.language(), []);
    let module = source.program(&imports)?;

    let options = args.limits.for_compiler(args.compile.options()).entry_points(["main"]);
    let program = Program::compile(&module, &options.cpu(args.cpu.into()).prepare_image(true))?;

    let mut file = carrier(&program)?;
    let mark = executable::mark(Some(source.language()));
    elf::contents(&mut file, MARK_SECTION).expect("a carrier has a mark").copy_from_slice(&mark);
    elf::add_section(&mut file, IMAGE_SECTION, &program.save()?, args.compile.debug_info);
    replace(&args.output, &file).map_err(unwritable)
}

/// The smallest executable that can run `program`.
fn carrier(program: &Program) -> Result<Vec<u8>, Failure> {
    if !program.needs_compiler() {
        let beside = std::env::current_exe().map(|command| command.with_file_name(LAUNCHER));
        if let Ok(launcher) = beside.and_then(|path| read_carrier(&path)) {
            return Ok(launcher);
        }
        let note = "is not beside `ilx`, so the executable carries the whole compiler";
        _ = writeln!(io::stderr(), "note: this build's `{LAUNCHER}` {note}");
    }
    read_carrier(Path::new(OWN_FILE))
        .map_err(|cause| Failure::Read { name: OWN_FILE.into(), cause })
}

/// The file at `path`, if it was built with this command and holds no program yet.
fn read_carrier(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = fs::read(path)?;
    if elf::contents(&mut file, MARK_SECTION).is_some_and(|mark| *mark == executable::mark(None)) {
        Ok(file)
    } else {
        Err(io::Error::other("it is not this build of ILX; start `ilx` without a loader"))
    }
}

/// Objects if renaming a file to `output` would destroy a source, a folder or a device.
fn check_replaceable(output: &Path, main: &Path, source: &Source) -> io::Result<()> {
    let Ok(existing) = fs::metadata(output) else { return Ok(()) };
    let identity = |file: &fs::Metadata| (file.dev(), file.ino());
    let is_output =
        |path: &Path| fs::metadata(path).is_ok_and(|file| identity(&file) == identity(&existing));
    if !existing.is_file() {
        Err(io::Error::other("it is not an ordinary file"))
    } else if is_output(if main == Path::new("-") { Path::new("/dev/stdin") } else { main }) {
        Err(io::Error::other("it is the source file"))
    } else if let Some(other) = source.neighbours().into_iter().find(|path| is_output(path)) {
        Err(io::Error::other(format!("it is the source file {}", other.display())))
    } else {
        Ok(())
    }
}

/// Whatever happens, `path` is either as it was or the whole of `bytes`.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    file_size::check(bytes.len() as u64)?;
    let folder = path.parent().unwrap_or(path);
    // As for any new file, the umask then takes permissions away.
    let permissions = Permissions::from_mode(0o777);
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.into_temp_path().persist(path)?;
    Ok(())
}
