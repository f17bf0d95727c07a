//! Places in source files.

use crate::table::id_type;
use crate::{Location, Module, Name};

/// A line and a column. Both count from 1, columns in characters; the default, all zero, is no place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

id_type! {
    /// A source file of a [`Module`]. The default is the one that [`Module::source_name`] names.
    #[derive(Default)]
    FileId
}

/// Where a declaration or an instruction came from: a [`Span`] in one of its module's files. The
/// default is for what was never text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileSpan {
    /// The file.
    pub file: FileId,
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

impl FileSpan {
    /// The start of a module's own text.
    pub(crate) fn start() -> FileSpan {
        FileSpan { file: FileId::default(), line: 1, column: 1 }
    }

    /// The place within the file.
    pub fn in_file(self) -> Span {
        Span { line: self.line, column: self.column }
    }
}

impl Module {
    /// The id of the file called `name`, which is added if it is new.
    pub fn add_file(&mut self, name: impl Into<Name>) -> FileId {
        FileId::new(self.files.insert_full(name.into()).0 + 1)
    }

    /// The name of a file.
    pub fn file(&self, id: FileId) -> &Name {
        let added = id.index().checked_sub(1).and_then(|index| self.files.get_index(index));
        added.unwrap_or(&self.source_name)
    }

    /// `span` with the name of its file, unless it is no place.
    pub fn locate(&self, span: FileSpan) -> Option<Location> {
        let FileSpan { file, line, column } = span;
        (line > 0).then(|| Location { file: self.file(file).clone(), line, column })
    }

    /// Replaces this module's files with those of `other`, so that it can use `other`'s spans.
    #[doc(hidden)]
    pub fn copy_files_from(&mut self, other: &Module) {
        self.source_name = other.source_name.clone();
        self.files = other.files.clone();
    }
}
