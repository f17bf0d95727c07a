//! Why a module was refused, and where.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::problem::Problem;
use crate::{Location, Name, Span};

/// The reason that a module is refused, with its place.
///
/// It displays as one line, `file:line:column: message`. [`Error::render`] also shows the source.
#[derive(Clone)]
pub struct Error(Box<Details>);

/// What sort of thing is wrong. A later version may give a kind of its own to what has a broad one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text cannot be parsed, or a literal does not fit its type.
    Syntax,
    /// A name, member, label or variable does not exist, or is not in scope.
    UnknownName,
    /// Something is declared, defined or bound twice.
    DuplicateName,
    /// A value or a type does not fit where it is used, or there are too many or too few.
    Type,
    /// Something that is not mutable is written.
    Immutable,
    /// A declaration breaks a rule, or lacks its definition.
    Declaration,
    /// A branch, a `try` or a choice among cases is ill-formed.
    ControlFlow,
    /// The module does not fit the modules before it, or the imports of the host.
    Link,
    /// One of the [limits](crate::limits) is exceeded.
    Limit,
    /// A host or a front end made the error, and gave it no kind.
    Other,
}

#[derive(Clone)]
struct Details {
    file: Name,
    span: Span,
    problem: Problem,
    /// Says where, for a module that was never text.
    context: Option<String>,
}

impl Error {
    /// An error that a host or a front end found at `span` of `file`.
    pub fn new(file: impl Into<Name>, span: Span, message: impl Into<String>) -> Error {
        Error::at(&file.into(), span, Problem::Other(ErrorKind::Other, message.into()))
    }

    /// The same error, of another kind.
    pub fn with_kind(mut self, kind: ErrorKind) -> Error {
        self.0.problem = Problem::Other(kind, self.0.problem.to_string());
        self
    }

    pub(crate) fn at(file: &Name, span: Span, problem: Problem) -> Error {
        Error(Box::new(Details { file: file.clone(), span, problem, context: None }))
    }

    pub(crate) fn within(mut self, context: String) -> Error {
        self.0.context.get_or_insert(context);
        self
    }

    /// Adds the index of the instruction to an error that has no place in a text, and places it at
    /// the last `loc` instead.
    pub(crate) fn at_instruction(mut self, index: usize, last_loc: Option<&Location>) -> Error {
        if let Some(context) = &mut self.0.context {
            *context += &format!(", at instruction {index}");
            if let Some(Location { file, line, column }) = last_loc.cloned() {
                (self.0.file, self.0.span) = (file, Span { line, column });
            }
        }
        self
    }

    /// What sort of thing is wrong, for a program to match.
    pub fn kind(&self) -> ErrorKind {
        self.0.problem.kind()
    }

    /// The file that [`Error::span`] refers to.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The place in the text, or else that of the last `loc`, or else all zero.
    pub fn span(&self) -> Span {
        self.0.span
    }

    /// What is wrong, without the file, line and column.
    pub fn message(&self) -> String {
        match &self.0.context {
            Some(context) => format!("{} (in {context})", self.0.problem),
            None => self.0.problem.to_string(),
        }
    }

    /// Its one line, and under that the place marked in `source`, the text of the file.
    pub fn render(&self, source: &str) -> String {
        let heading = format!("{}: error: {}", self.place(), self.message());
        let Span { line, column } = self.span();
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        let text = (line as usize).checked_sub(1).and_then(|index| source.split('\n').nth(index));
        let Some(text) = text.map(str::trim_end).filter(|text| !text.is_empty()) else {
            return heading;
        };

        // Generated text can have lines of megabytes, of which the renderer shows a little.
        let before = (column as usize).saturating_sub(1);
        let hidden = before.saturating_sub(CHARS_KEPT);
        let text: String = text.chars().skip(hidden).take(2 * CHARS_KEPT).collect();
        let mut chars = text.char_indices().skip(before - hidden);
        let start = chars.next().map_or(text.len(), |(offset, _)| offset);
        let ends_word = |c: char| c.is_whitespace() || ";,:()[]{}<>\"".contains(c);
        let end = chars.find(|&(_, c)| ends_word(c)).map_or(text.len(), |(offset, _)| offset);
        let mark = AnnotationKind::Primary.span(start..end);
        let snippet = Snippet::source(&text).line_start(line as usize).annotation(mark);
        let snippet = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        format!("{heading}\n{snippet}")
    }

    fn place(&self) -> String {
        match self.span() {
            Span { line: 0, .. } => self.file().into(),
            Span { line, column } => format!("{}:{line}:{column}", self.file()),
        }
    }
}

/// How much of a line, on each side of the place, is given to the renderer.
const CHARS_KEPT: usize = 500;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.place(), self.message())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
