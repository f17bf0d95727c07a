//! A program of many files, and which file the name of a module finds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use ilx::limits::FILE_BYTES;
use ilx::{Error, Verified};

use crate::table::{Id, Table};

/// A main file, and the folders that hold the modules which it may name.
///
/// A folder is listed when it is added. A file is read when the program first needs it, and only
/// once.
///
/// ```
/// # let folder = std::env::temp_dir().join(format!("ilx-project-{}", std::process::id()));
/// # std::fs::create_dir_all(&folder)?;
/// std::fs::write(folder.join("answer.ml"), "let value = 6 * 7")?;
///
/// let mut project = ilx_ocaml::Project::new("main.ml", "let () = print_int Answer.value");
/// project.include(&folder)?;
/// let module = project.compile().map_err(|error| project.render(&error))?;
/// # std::fs::remove_dir_all(folder)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Project {
    pub(crate) files: Table<SourceFile>,
    pub(crate) units: Table<Unit>,
    /// The units of each name, in the order in which they were added.
    named: BTreeMap<String, Vec<UnitId>>,
    /// The inputs of `ocamllex` and `ocamlyacc`, by the module that each would make.
    grammars: BTreeMap<String, Vec<PathBuf>>,
    sought: Mutex<BTreeSet<String>>,
}

pub(crate) type SourceId = Id<SourceFile>;
pub(crate) type UnitId = Id<Unit>;

pub(crate) struct SourceFile {
    pub name: ilx::Name,
    pub unit: UnitId,
    path: PathBuf,
    /// Or why it cannot be read.
    text: OnceLock<Result<Text, String>>,
}

pub(crate) struct Text {
    pub string: String,
    /// Whether the file was not UTF-8, so that each character stands for one of its bytes.
    pub is_latin1: bool,
}

/// A compilation unit: an `.ml` file, an `.mli` file, or both. With neither, it is the module that
/// wraps a library which has none of its own.
pub(crate) struct Unit {
    pub module: String,
    pub origin: Origin,
    pub implementation: Option<SourceId>,
    pub interface: Option<SourceId>,
}

/// Where a unit was found, which decides who can name it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    /// The folder of the main file.
    Beside,
    /// A folder that was included, as by `-I`.
    Included,
    /// The wrapped library of this name.
    Library(String),
}

pub(crate) const MAIN: UnitId = Id::new(0);
pub(crate) const MAIN_FILE: SourceId = Id::new(0);

impl Project {
    /// A program whose main file has this name and contents, and that has no other files yet.
    pub fn new(file_name: &str, contents: impl Into<Vec<u8>>) -> Project {
        let mut project = Project {
            files: Table::default(),
            units: Table::default(),
            named: BTreeMap::new(),
            grammars: BTreeMap::new(),
            sought: Mutex::default(),
        };
        let text = OnceLock::from(Text::decode(contents.into()));
        project.files.add(SourceFile {
            name: file_name.into(),
            unit: MAIN,
            path: file_name.into(),
            text,
        });
        let main = project.add_unit(&module_name(Path::new(file_name)), &Origin::Beside);
        project.units[main].implementation = Some(MAIN_FILE);
        project
    }

    /// Adds the files beside the main one. They are searched first, and no library can see them.
    ///
    /// # Errors
    ///
    /// If their folder cannot be listed.
    pub fn include_siblings(&mut self) -> io::Result<()> {
        let main = self.files[MAIN_FILE].path.clone();
        self.add_folder(main.parent().unwrap_or(&main), &Origin::Beside)
    }

    /// Adds a folder, as `ocamlopt -I` does. Folders are searched in the order of these calls.
    ///
    /// # Errors
    ///
    /// If it cannot be listed.
    pub fn include(&mut self, folder: impl AsRef<Path>) -> io::Result<()> {
        self.add_folder(folder.as_ref(), &Origin::Included)
    }

    /// Adds a folder to the library `name`, which is wrapped as dune wraps one. Its files name each
    /// other directly. All others see one module, `Name`: the library's own `name.ml` if it has
    /// one, and otherwise a module that has each of its files as a member.
    ///
    /// # Errors
    ///
    /// If the folder cannot be listed.
    pub fn include_library(&mut self, name: &str, folder: impl AsRef<Path>) -> io::Result<()> {
        let name = module_name(Path::new(name));
        let origin = Origin::Library(name.clone());
        self.add_folder(folder.as_ref(), &origin)?;
        if !self.called(&name).any(|unit| self.units[unit].origin == origin) {
            self.add_unit(&name, &origin);
        }
        Ok(())
    }

    /// Compiles the main file and all that it needs, to a module with `fn main(): unit`.
    ///
    /// # Errors
    ///
    /// The first syntax error, type error, unsupported feature, exceeded limit, unreadable file or
    /// cycle of files, with its place.
    pub fn compile(&self) -> Result<Verified, Error> {
        crate::compile_project(self)
    }

    /// An error of [`Project::compile`], with the line that it marks.
    pub fn render(&self, error: &Error) -> String {
        let mut files = self.files.iter().filter(|file| *file.name == *error.file());
        let text = files.find_map(|file| file.text.get()?.as_ref().ok());
        error.render(text.map_or("", |text| &text.string))
    }

    /// Every source file in its folders, whether or not the program needs it.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let grammars = self.grammars.values().flatten();
        self.files.iter().map(|file| &file.path).chain(grammars).map(PathBuf::as_path)
    }

    /// The modules that compiling has looked for among the files, whether or not it found them.
    pub fn modules_sought(&self) -> Vec<String> {
        self.sought.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    /// A key for caching the program, if compiling it [seeks](Project::modules_sought) these
    /// modules. It holds every file that one of them could mean, so it also changes when a file
    /// appears that would hide another, or a module of OCaml's library.
    pub fn cache_key(&self, modules: &[impl AsRef<str>]) -> Vec<u8> {
        let mut key = String::new();
        // Opening a library brings all its names into scope, whether or not they are sought.
        for unit in self.units.iter().filter(|unit| matches!(unit.origin, Origin::Library(_))) {
            key += &format!("{:?} {:?}\n", unit.origin, unit.module);
        }
        let sought = modules.iter().flat_map(|module| self.called(module.as_ref()));
        for unit in std::iter::once(MAIN).chain(sought).map(|unit| &self.units[unit]) {
            for file in unit.implementation.into_iter().chain(unit.interface) {
                let file = &self.files[file];
                key += &format!("{:?} {:?} ", unit.origin, file.name);
                key += &match file.text() {
                    Ok(Text { string, is_latin1 }) => {
                        format!("{is_latin1} {}\n{string}", string.len())
                    }
                    Err(_) => "unreadable\n".into(),
                };
            }
        }
        format!("{}\n{key}", key.len()).into()
    }

    /// The unit that the name `module` means in the unit `user`. A unit does not see itself, so
    /// `list.ml` can extend the `List` that it hides.
    pub(crate) fn find(&self, user: UnitId, module: &str) -> Option<UnitId> {
        self.note_sought(module);
        let user = &self.units[user];
        let is_in_library = matches!(user.origin, Origin::Library(_));
        let rank = |unit: &Unit| match &unit.origin {
            Origin::Library(_) if unit.origin == user.origin => {
                (user.module != module).then_some(0)
            }
            Origin::Library(name) => (name == module).then_some(1),
            _ if !is_in_library && user.module == module => None,
            Origin::Beside => (!is_in_library).then_some(2),
            Origin::Included => Some(3),
        };
        let ranked = self.called(module).filter_map(|unit| Some((rank(&self.units[unit])?, unit)));
        ranked.min_by_key(|&(rank, _)| rank).map(|(_, unit)| unit)
    }

    pub(crate) fn is_interface(&self, file: SourceId) -> bool {
        self.units[self.files[file].unit].interface == Some(file)
    }

    pub(crate) fn note_sought(&self, module: &str) {
        self.sought.lock().unwrap_or_else(PoisonError::into_inner).insert(module.into());
    }

    /// The units of the library that `wrapper` stands for.
    pub(crate) fn wrapped_by(&self, wrapper: UnitId) -> impl Iterator<Item = UnitId> {
        let all = self.named.values().flatten().copied();
        all.filter(move |&unit| {
            unit != wrapper && self.units[unit].origin == self.units[wrapper].origin
        })
    }

    /// The grammar from which `ocamllex` or `ocamlyacc` would make `module`.
    pub(crate) fn grammar_of(&self, module: &str) -> Option<&Path> {
        Some(self.grammars.get(module)?.first()?)
    }

    /// What OCaml calls a unit when it prints an exception. Dune compiles `Path` of `Graph` as
    /// `Graph__Path`, which OCaml shows as `Graph.Path` if `Graph` is only the wrapper.
    pub(crate) fn printed_name(&self, unit: UnitId) -> String {
        let Unit { module, origin, .. } = &self.units[unit];
        match origin {
            Origin::Library(name) if name != module => {
                let mut mains = self.called(name).map(|main| &self.units[main]);
                let is_plain = mains.any(|main| main.origin == *origin && main.is_wrapper());
                format!("{name}{}{module}", if is_plain { "." } else { "__" })
            }
            _ => module.clone(),
        }
    }

    fn called(&self, module: &str) -> impl Iterator<Item = UnitId> + use<'_> {
        self.named.get(module).into_iter().flatten().copied()
    }

    fn add_unit(&mut self, module: &str, origin: &Origin) -> UnitId {
        let unit = Unit {
            module: module.into(),
            origin: origin.clone(),
            implementation: None,
            interface: None,
        };
        let id = self.units.add(unit);
        self.named.entry(module.into()).or_default().push(id);
        id
    }

    fn add_folder(&mut self, folder: &Path, origin: &Origin) -> io::Result<()> {
        let listed = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        let mut paths = Vec::new();
        for entry in fs::read_dir(listed)? {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                paths.push(folder.join(entry.file_name()));
            }
        }
        // Of `foo.ml` and `Foo.ml`, the first is then the one that counts.
        paths.sort_by(|a, b| b.cmp(a));
        let first = self.units.next_id().index();
        for path in paths {
            let module = module_name(&path);
            let is_plain = path.file_prefix() == path.file_stem();
            match path.extension().and_then(|extension| extension.to_str()).filter(|_| is_plain) {
                Some("ml" | "mli") => self.add_file(path, &module, origin, first),
                Some("mll" | "mly") => self.grammars.entry(module).or_default().push(path),
                _ => {}
            }
        }
        Ok(())
    }

    /// Adds a file of the folder whose units start at `first`.
    fn add_file(&mut self, path: PathBuf, module: &str, origin: &Origin, first: usize) {
        let is_interface = path.extension().is_some_and(|extension| extension == "mli");
        let is_main = *origin == Origin::Beside
            && path.with_extension("ml").file_name() == self.files[MAIN_FILE].path.file_name();
        let is_its_own = |&id: &UnitId| {
            let unit = &self.units[id];
            unit.origin == *origin && (id.index() >= first || unit.is_wrapper())
        };
        let known = if is_main { Some(MAIN) } else { self.called(module).find(is_its_own) };
        let unit = known.unwrap_or_else(|| self.add_unit(module, origin));
        let name = path.display().to_string().into();
        let file = self.files.add(SourceFile { name, unit, path, text: OnceLock::new() });
        let unit = &mut self.units[unit];
        if is_interface { &mut unit.interface } else { &mut unit.implementation }
            .get_or_insert(file);
    }
}

impl Unit {
    pub fn is_wrapper(&self) -> bool {
        self.implementation.is_none() && self.interface.is_none()
    }
}

impl SourceFile {
    pub fn text(&self) -> Result<&Text, &str> {
        let read = || Text::decode(read(&self.path).map_err(|error| error.to_string())?);
        self.text.get_or_init(read).as_ref().map_err(String::as_str)
    }
}

impl Text {
    fn decode(bytes: Vec<u8>) -> Result<Text, String> {
        if bytes.len() > FILE_BYTES {
            return Err(format!("a file may have at most {FILE_BYTES} bytes"));
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        Ok(match str::from_utf8(bytes) {
            Ok(string) => Text { string: string.into(), is_latin1: false },
            Err(_) => {
                Text { string: bytes.iter().copied().map(char::from).collect(), is_latin1: true }
            }
        })
    }
}

/// Reads one byte more than a file may have, at most.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for its writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not an ordinary file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `Queens` for `examples/queens.ml`.
fn module_name(path: &Path) -> String {
    let mut name = path.file_prefix().unwrap_or_default().to_string_lossy().into_owned();
    if let Some(first) = name.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    name
}
