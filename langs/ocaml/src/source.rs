//! The files of a compilation, and problems found in them.

use std::cell::OnceCell;

use crate::library;
use crate::limits::{EXPANSION, TYPE_DEPTH, TYPE_SIZE};
use crate::project::{self, Project, SourceId};
use crate::syntax::{self, Item, ModuleType, Span, SyntaxError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileId {
    Project(SourceId),
    /// By its place in [`library::PUBLIC`] and then [`library::INTERNAL`].
    Library(u32),
}

impl FileId {
    pub const MAIN: FileId = FileId::Project(project::MAIN_FILE);

    pub fn is_library(self) -> bool {
        matches!(self, FileId::Library(_))
    }
}

/// A range of one file.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub file: FileId,
    pub span: Span,
}

/// Why a program is refused.
#[derive(Debug)]
pub struct Problem {
    pub place: Place,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Box<Problem>>;

impl Place {
    pub fn error<T>(self, message: impl Into<String>) -> Result<T> {
        Err(Box::new(Problem { place: self, message: message.into() }))
    }

    pub fn unsupported<T>(self, feature: &str) -> Result<T> {
        self.error(format!("not supported: {feature}"))
    }

    pub fn too_many_copies<T>(self) -> Result<T> {
        self.error(format!(
            "this expands the program to more than {EXPANSION} items and expressions"
        ))
    }

    pub fn type_too_large<T>(self) -> Result<T> {
        self.error(format!(
            "this type is too large: a type may nest {TYPE_DEPTH} deep and have {TYPE_SIZE} parts"
        ))
    }
}

type Parsed<T> = OnceCell<std::result::Result<T, SyntaxError>>;

/// What has been worked out from the text of a file.
#[derive(Default)]
struct File {
    /// The name of a file of the library.
    name: OnceCell<ilx::Name>,
    tree: Parsed<syntax::File>,
    interface: Parsed<ModuleType>,
    line_starts: OnceCell<Vec<u32>>,
}

/// The project and the library. A file is parsed when it is first asked for.
pub struct Sources<'t> {
    pub project: &'t Project,
    /// The name and text of each module of the library.
    library: Vec<(&'static str, &'static str)>,
    /// Those of the library, and then those of the project.
    files: Vec<File>,
}

impl<'t> Sources<'t> {
    pub fn new(project: &'t Project) -> Sources<'t> {
        let library = [library::PUBLIC, library::INTERNAL].concat();
        let count = library.len() + project.files.next_id().index();
        Sources { project, library, files: (0..count).map(|_| File::default()).collect() }
    }

    fn file(&self, file: FileId) -> &File {
        match file {
            FileId::Library(index) => &self.files[index as usize],
            FileId::Project(id) => &self.files[self.library.len() + id.index()],
        }
    }

    /// The library file that defines `module`.
    pub fn library(&self, module: &str) -> Option<FileId> {
        let index = self.library.iter().position(|&(own, _)| own == module)?;
        Some(FileId::Library(index as u32))
    }

    /// The module that `file` defines, if it is of the library.
    pub fn library_module(&self, file: FileId) -> Option<&'static str> {
        match file {
            FileId::Library(index) => Some(self.library[index as usize].0),
            FileId::Project(_) => None,
        }
    }

    pub fn file_name(&self, file: FileId) -> &ilx::Name {
        match file {
            FileId::Project(id) => &self.project.files[id].name,
            FileId::Library(index) => self.file(file).name.get_or_init(|| {
                let (initial, rest) = self.library[index as usize].0.split_at(1);
                format!("stdlib/{}{rest}.ml", initial.to_lowercase()).into()
            }),
        }
    }

    /// It is empty if the file cannot be read, which parsing reports.
    pub fn text(&self, file: FileId) -> &'t str {
        match file {
            FileId::Project(id) => self.project.files[id].text().map_or("", |text| &text.string),
            FileId::Library(index) => self.library[index as usize].1,
        }
    }

    fn is_latin1(&self, file: FileId) -> bool {
        matches!(file, FileId::Project(id)
            if self.project.files[id].text().is_ok_and(|text| text.is_latin1))
    }

    pub fn parse(&self, file: FileId) -> Result<&[Item]> {
        let parse = match file {
            FileId::Project(_) => syntax::parse_file,
            FileId::Library(_) => |text: &str, _| syntax::parse_library(text),
        };
        Ok(&self.parsed(file, &self.file(file).tree, parse)?.items)
    }

    /// `item` of `file`, parsed in full.
    pub fn complete<'i>(&self, file: FileId, item: &'i Item) -> Result<&'i Item> {
        let syntax::ItemKind::Outline(outline) = &item.kind else { return Ok(item) };
        outline
            .item(self.text(file))
            .or_else(|error| Place { file, span: error.span }.error(error.message))
    }

    /// The signature that an `.mli` file spells.
    pub fn parse_interface(&self, file: FileId) -> Result<&ModuleType> {
        self.parsed(file, &self.file(file).interface, syntax::parse_interface)
    }

    fn parsed<'s, T>(
        &self,
        file: FileId,
        cell: &'s Parsed<T>,
        parse: fn(&str, bool) -> std::result::Result<T, SyntaxError>,
    ) -> Result<&'s T> {
        if let FileId::Project(id) = file
            && let Err(reason) = self.project.files[id].text()
        {
            let start = Place { file, span: Span::default() };
            return start.error(format!("cannot read this file: {reason}"));
        }
        match cell.get_or_init(|| parse(self.text(file), self.is_latin1(file))) {
            Ok(tree) => Ok(tree),
            Err(error) => Place { file, span: error.span }.error(&error.message),
        }
    }

    fn tree(&self, file: FileId) -> Option<&syntax::File> {
        self.file(file).tree.get()?.as_ref().ok()
    }

    /// What the `[@tailcall]` on the function at `place` says, if it has one.
    pub fn tail_call(&self, place: Place) -> Option<bool> {
        self.tree(place.file)?.tail_calls.get(&place.span).copied()
    }

    /// The file and line that `place` came from, according to the line directives before it.
    pub fn origin(&self, place: Place) -> (&ilx::Name, u32) {
        let directives = self.tree(place.file).map_or(&[][..], |tree| &tree.directives);
        let before = directives.partition_point(|directive| directive.offset < place.span.start);
        let line = self.locate(place).0;
        let Some(directive) = directives[..before].last() else {
            return (self.file_name(place.file), line);
        };
        let span = Span { start: directive.offset, end: directive.offset };
        let lines_between = line - self.locate(Place { span, ..place }).0 - 1;
        (&directive.file, directive.line.saturating_add(lines_between))
    }

    /// The line and column of `place`, from 1. Far along a line, columns count bytes.
    pub fn position(&self, place: Place) -> ilx::Span {
        let (line, before) = self.locate(place);
        let counted = before.floor_char_boundary(1_000);
        let column = before[..counted].chars().count() + before.len() - counted + 1;
        ilx::Span { line, column: column as u32 }
    }

    /// The column of `place` as OCaml gives it: in bytes of the file, from 0.
    pub fn byte_column(&self, place: Place) -> usize {
        let before = self.locate(place).1;
        if self.is_latin1(place.file) { before.chars().count() } else { before.len() }
    }

    /// The line on which `place` starts, from 1, and the text before it on that line.
    pub fn locate(&self, place: Place) -> (u32, &'t str) {
        let text = self.text(place.file);
        let starts = self.file(place.file).line_starts.get_or_init(|| {
            let later = text.match_indices('\n').map(|(at, _)| at as u32 + 1);
            std::iter::once(0).chain(later).collect()
        });
        let line = starts.partition_point(|&start| start <= place.span.start);
        let before = text.get(starts[line - 1] as usize..place.span.start as usize);
        (line as u32, before.unwrap_or_default())
    }
}
