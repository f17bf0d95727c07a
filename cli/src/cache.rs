//! The programs that `ilx run` has compiled, kept in the user's cache folder.
//!
//! An entry is a file that holds its whole key and then an image. The file's name is only a hash of
//! the key, so neither a collision nor a renamed file can run the wrong program, and the image has
//! its own checksum. An entry appears whole, by renaming, and is never changed afterwards, so
//! processes need no lock. Whatever goes wrong here is a miss.
//!
//! Which other files an OCaml program needs is known only once it is compiled. So the key has a
//! second part, which does not count towards the name: a line that lists the modules that were
//! sought, and then every file that those could mean.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use etcetera::BaseStrategy;
use ilx_cli::BUILD;
use ilx_jit::{Cpu, Options, Program};
use rustix::fs::{Mode, OFlags};
use rustix::process;

use crate::file_size;
use crate::source::{Contents, Source};

/// The most that the folder holds. Past either, the entries that were used least recently go.
const MAX_BYTES: u64 = 256 << 20;
/// Each store looks at every entry, so their number has a bound of its own.
const MAX_ENTRIES: usize = 1000;

/// The permissions of anyone but a file's owner.
const OTHERS: u32 = 0o077;

/// The place of one program in the cache, whether or not it is there yet.
pub struct Entry {
    key: Vec<u8>,
    folder: PathBuf,
    path: PathBuf,
}

impl Entry {
    /// Fails if there is no cache folder that is this user's alone, and none can be made.
    pub fn new(source: &Source, options: &Options, is_debugged: bool) -> io::Result<Entry> {
        let base = etcetera::choose_base_strategy().map_err(io::Error::other)?;
        let folder = base.cache_dir().join("ilx/programs");
        make_private(&folder)?;
        let key = key(source, options, is_debugged)?;
        let mut hasher = DefaultHasher::new();
        hasher.write(&key);
        Ok(Entry { key, path: folder.join(format!("{:016x}", hasher.finish())), folder })
    }

    pub fn load(&self, source: &Source) -> io::Result<Program> {
        // Whatever has this name, opening it must not wait.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::open(&self.path, flags, Mode::empty())?);
        let about = file.metadata()?;
        if !(about.is_file() && is_own(&about) && about.mode() & 0o022 == 0) {
            return Err(io::Error::other("another user may have written it"));
        }
        let mut bytes = Vec::with_capacity(about.len().min(MAX_BYTES) as usize);
        (&mut file).take(MAX_BYTES).read_to_end(&mut bytes)?;
        let image = bytes.strip_prefix(&*self.key).and_then(|rest| strip_other_files(source, rest));
        let image = image.ok_or_else(|| io::Error::other("it holds another program"))?;
        // SAFETY: only this user can have written the file, and it says that this very build did.
        let program = unsafe { Program::load(image) }.map_err(io::Error::other)?;
        // In a cache that cannot be written, nothing is evicted either.
        _ = file.set_modified(SystemTime::now());
        Ok(program)
    }

    /// Whether [`Entry::store`] has any chance, and so whether to prepare an image.
    pub fn is_writable(&self) -> bool {
        rustix::fs::access(&self.folder, rustix::fs::Access::WRITE_OK).is_ok()
    }

    pub fn store(&self, source: &Source, program: &Program) -> io::Result<()> {
        let image = program.save().map_err(io::Error::other)?;
        let others = other_files(source);
        let size = (self.key.len() + others.len() + image.len()) as u64;
        if size > MAX_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        file_size::check(size)?;
        evict(&self.folder, MAX_BYTES - size, MAX_ENTRIES - 1)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&self.key)?;
        file.write_all(&others)?;
        file.write_all(&image)?;
        file.persist(&self.path)?;
        Ok(())
    }
}

/// All that the compiled code depends on. The library of OCaml is a part of the build.
fn key(source: &Source, options: &Options, is_debugged: bool) -> io::Result<Vec<u8>> {
    // One source can be built in many ways, so the executable counts too. Any change to a file
    // moves its `ctime`, which unlike its `mtime` cannot be set back.
    #[cfg(executables)]
    let command = fs::metadata(ilx_cli::executable::OWN_FILE)?;
    #[cfg(not(executables))]
    let command = fs::metadata(std::env::current_exe()?)?;
    let file = (command.dev(), command.ino(), command.len(), command.ctime(), command.ctime_nsec());
    let cpu = Cpu::Native.features();
    // Debug information says where the files with relative names are.
    let directory = is_debugged.then(std::env::current_dir).transpose()?;
    let (name, language) = (&source.name, source.language());
    let head = format!("{BUILD} {file:?} {cpu:?} {options:?} {directory:?} {language:?} {name:?} ");
    let contents = match &source.contents {
        Contents::Ilx(text) => format!("{}\n{text}", text.len()).into(),
        Contents::Ocaml(project) => project.cache_key(&[] as &[&str]),
    };
    Ok([head.into(), contents].concat())
}

/// The second part of the key, for a source that has just been compiled.
fn other_files(source: &Source) -> Vec<u8> {
    let Contents::Ocaml(project) = &source.contents else { return Vec::new() };
    let modules = project.modules_sought();
    [format!("{}\n", modules.join(" ")).into(), project.cache_key(&modules)].concat()
}

/// What follows the second part of the key, if `entry` starts with one that still holds.
fn strip_other_files<'e>(source: &Source, entry: &'e [u8]) -> Option<&'e [u8]> {
    let Contents::Ocaml(project) = &source.contents else { return Some(entry) };
    let (line, rest) = entry.split_at(entry.iter().position(|&byte| byte == b'\n')? + 1);
    let modules: Vec<_> = str::from_utf8(line).ok()?.split_whitespace().collect();
    rest.strip_prefix(&*project.cache_key(&modules))
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // Evicting deletes whatever is in the folder, so it must not be a link to some other.
    let about = fs::symlink_metadata(folder)?;
    if !(about.is_dir() && is_own(&about)) {
        return Err(io::Error::other("the folder is not this user's own"));
    }
    if about.mode() & OTHERS != 0 {
        fs::set_permissions(folder, Permissions::from_mode(about.mode() & !OTHERS))?;
    }
    Ok(())
}

fn is_own(file: &Metadata) -> bool {
    file.uid() == process::geteuid().as_raw()
}

/// Keeps the most recently used files that fit in `bytes` and `count`. A temporary file that a
/// killed process left behind ages and goes like any other.
fn evict(folder: &Path, bytes: u64, count: usize) -> io::Result<()> {
    // Another process may be evicting too, so any file may vanish.
    let about = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let about = entry.metadata().ok()?;
        Some((Reverse(about.modified().ok()?), about.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.filter_map(about).collect();
    files.sort_unstable();
    let mut kept_bytes = 0;
    let mut kept_count = 0;
    for (_, size, path) in files {
        if kept_count < count && size <= bytes - kept_bytes {
            kept_bytes += size;
            kept_count += 1;
        } else {
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}
