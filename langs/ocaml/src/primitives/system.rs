//! Files by name, the environment and commands, as far as the host grants them.

use std::cell::RefCell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, io};

use ilx::host::Imports;

use super::define::{Arguments, Bytes, Outcome};
use super::os;
use super::streams::Streams;

/// What a program may do besides using its standard streams. By default that is nothing.
///
/// Each grant gives all that this process may do of its kind.
///
/// ```
/// use ilx_ocaml::{Grants, Streams};
///
/// let streams = Streams::standard().granting(Grants::default().files(true));
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Grants {
    files: bool,
    environment: bool,
    commands: bool,
}

impl Grants {
    /// Everything, as a program has when OCaml compiles it.
    pub fn all() -> Grants {
        Grants { files: true, environment: true, commands: true }
    }

    /// Reading, writing, listing and removing files. Without this each raises `Sys_error`.
    #[must_use]
    pub fn files(self, files: bool) -> Grants {
        Grants { files, ..self }
    }

    /// `Sys.getenv`. Without this the environment is empty.
    #[must_use]
    pub fn environment(self, environment: bool) -> Grants {
        Grants { environment, ..self }
    }

    /// `Sys.command`, through which a program can do anything. Without this it raises `Sys_error`.
    #[must_use]
    pub fn commands(self, commands: bool) -> Grants {
        Grants { commands, ..self }
    }
}

/// Which of OCaml's `open_flag`s are given, in their order and without `Open_binary` and `Open_text`:
/// read, write, append, create, truncate, exclusive and non-blocking.
pub type OpenFlags = [bool; 7];

#[derive(Clone)]
struct System {
    streams: Streams,
    /// Where `Sys.chdir` has gone. The process stays where it is, since a host may run many programs.
    directory: Rc<RefCell<Option<PathBuf>>>,
}

pub fn offer(imports: &mut Imports, streams: &Streams) {
    let system = System { streams: streams.clone(), directory: Rc::default() };
    system.offer(imports, "remove_file", |own, (path,): (Bytes,)| {
        fs::remove_file(own.locate(&path)?)
    });
    system.offer(imports, "rename", |own, (from, to): (Bytes, Bytes)| {
        fs::rename(own.locate(&from)?, own.locate(&to)?)
    });
    system.offer(imports, "make_directory", |own, (path, mode): (Bytes, i64)| {
        os::make_directory(&own.locate(&path)?, mode)
    });
    system.offer(imports, "remove_directory", |own, (path,): (Bytes,)| {
        fs::remove_dir(own.locate(&path)?)
    });
    system.offer(imports, "change_directory", |own, (path,): (Bytes,)| own.change_directory(&path));
    system.offer(imports, "current_directory", |own, ()| {
        Ok(os::working_directory(&own.locate(b".")?)?.into_os_string().into_encoded_bytes())
    });
    system.offer(imports, "read_directory", |own, (path,): (Bytes,)| own.read_directory(&path));
    system.offer(imports, "environment", |own, (name,): (Bytes,)| own.environment(&name));
    system.offer(imports, "command", |own, (line,): (Bytes,)| own.command(&line));

    system.offer(imports, "open", |own, (path, flags, mode, is_output): (Bytes, _, _, _)| {
        Ok(own.streams.adopt(own.open(&path, flags, mode)?, is_output))
    });
    streams.offer_one(imports, "file_kind", move |streams, (path,): (Bytes,)| {
        let kind = streams.note(system.file_kind(&path));
        if streams.grants().files { kind } else { -1 }
    });
}

fn require(is_granted: bool, what: &str) -> io::Result<()> {
    if is_granted {
        return Ok(());
    }
    Err(io::Error::other(format!("Permission denied: the host does not grant {what}")))
}

impl System {
    /// Offers an import after which `failure` says whether it failed.
    fn offer<A: Arguments, R: Outcome + Default>(
        &self,
        imports: &mut Imports,
        name: &str,
        action: impl Fn(&System, A) -> io::Result<R> + 'static,
    ) {
        let system = self.clone();
        self.streams
            .offer_one(imports, name, move |streams, args| streams.note(action(&system, args)));
    }

    /// Every use of a file's name comes through here, which checks the grant.
    fn locate(&self, path: &[u8]) -> io::Result<PathBuf> {
        require(self.streams.grants().files, "files")?;
        if path.is_empty() || path.contains(&0) {
            return Err(os::no_such_file());
        }
        Ok(self.directory.borrow().as_deref().unwrap_or(Path::new("")).join(os::text(path)?))
    }

    fn open(&self, path: &[u8], bits: i64, mode: i64) -> io::Result<File> {
        os::open(&self.locate(path)?, std::array::from_fn(|bit| bits >> bit & 1 != 0), mode)
    }

    fn file_kind(&self, path: &[u8]) -> io::Result<i64> {
        Ok(match self.locate(path)?.metadata()? {
            found if found.is_file() => 1,
            found if found.is_dir() => 2,
            _ => 3,
        })
    }

    fn change_directory(&self, path: &[u8]) -> io::Result<()> {
        let directory = os::working_directory(&self.locate(path)?)?;
        os::check_searchable(&directory)?;
        self.directory.replace(Some(directory));
        Ok(())
    }

    /// Each name, followed by a zero byte.
    fn read_directory(&self, path: &[u8]) -> io::Result<Bytes> {
        let mut names = Bytes::new();
        for entry in self.locate(path)?.read_dir()? {
            names.extend(entry?.file_name().as_encoded_bytes());
            names.push(0);
        }
        Ok(names)
    }

    fn environment(&self, name: &[u8]) -> io::Result<Bytes> {
        require(self.streams.grants().environment, "the environment")?;
        Ok(env::var_os(os::text(name)?).ok_or(io::ErrorKind::NotFound)?.into_encoded_bytes())
    }

    /// The exit code, which is 255 after a signal. The command has the streams of this process.
    fn command(&self, line: &[u8]) -> io::Result<i64> {
        require(self.streams.grants().commands, "commands")?;
        let mut shell = os::shell(os::text(line)?);
        if let Some(directory) = &*self.directory.borrow() {
            shell.current_dir(directory);
        }
        Ok(shell.status()?.code().unwrap_or(255).into())
    }
}
