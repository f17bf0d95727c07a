//! The files of a compilation, and problems found in them.

use std::cell::OnceCell;

use crate::library;
use crate::limits::{EXPANSION, TYPE_DEPTH, TYPE_SIZE};
use crate::syntax::{self, Item, Span, SyntaxError};

/// The program or a file of the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(usize);

impl FileId {
    pub const PROGRAM: FileId = FileId(0);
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

struct File<'t> {
    module: &'t str,
    text: &'t str,
    name: OnceCell<ilx::Name>,
    tree: OnceCell<std::result::Result<syntax::File, SyntaxError>>,
    line_starts: OnceCell<Vec<u32>>,
}

/// The program and the library. A file is parsed when it is first asked for.
pub struct Sources<'t> {
    files: Vec<File<'t>>,
}

impl<'t> Sources<'t> {
    /// `module` is what OCaml would call the program's own module.
    pub fn new(file_name: &str, module: &'t str, text: &'t str) -> Sources<'t> {
        let file = |&(module, text)| File {
            module,
            text,
            name: OnceCell::new(),
            tree: OnceCell::new(),
            line_starts: OnceCell::new(),
        };
        let library = library::PUBLIC.iter().chain(library::INTERNAL);
        let mut files: Vec<_> = [(module, text)].iter().chain(library).map(file).collect();
        files[0].name = OnceCell::from(ilx::Name::from(file_name));
        Sources { files }
    }

    /// The library file that defines `module`.
    pub fn library(&self, module: &str) -> Option<FileId> {
        self.files[1..].iter().position(|file| file.module == module).map(|i| FileId(i + 1))
    }

    pub fn module_name(&self, file: FileId) -> &'t str {
        self.files[file.0].module
    }

    pub fn file_name(&self, file: FileId) -> &ilx::Name {
        let file = &self.files[file.0];
        file.name.get_or_init(|| format!("stdlib/{}.ml", file.module.to_lowercase()).into())
    }

    pub fn text(&self, file: FileId) -> &'t str {
        self.files[file.0].text
    }

    pub fn parse(&self, file: FileId) -> Result<&[Item]> {
        match self.files[file.0].tree.get_or_init(|| syntax::parse(self.text(file))) {
            Ok(tree) => Ok(&tree.items),
            Err(error) => Place { file, span: error.span }.error(&error.message),
        }
    }

    fn tree(&self, file: FileId) -> Option<&syntax::File> {
        self.files[file.0].tree.get()?.as_ref().ok()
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

    /// The line on which `place` starts, from 1, and the text before it on that line.
    pub fn locate(&self, place: Place) -> (u32, &'t str) {
        let file = &self.files[place.file.0];
        let starts = file.line_starts.get_or_init(|| {
            let later = file.text.match_indices('\n').map(|(at, _)| at as u32 + 1);
            std::iter::once(0).chain(later).collect()
        });
        let line = starts.partition_point(|&start| start <= place.span.start);
        let before = file.text.get(starts[line - 1] as usize..place.span.start as usize);
        (line as u32, before.unwrap_or_default())
    }
}
