//! Values of the library, which are not parsed until they are used.
//!
//! The library is laid out so that the extent and the names of a value can be found without lexing
//! it. A `let` or `external` of a structure starts a line. It goes on through the lines that are
//! indented further, and those of the same indentation that start with `and`.

use std::cell::OnceCell;

use super::lexer::{self, Token};
use super::parser::Parser;
use super::{Item, Name, Result, Span};

/// A `let` or `external` of which only the names have been read.
#[derive(Debug)]
pub struct Outline {
    pub names: Vec<Name>,
    span: Span,
    item: OnceCell<Box<Item>>,
}

impl Outline {
    pub(super) fn new(text: &str, span: Span) -> Outline {
        let own = &text[span.start as usize..span.end as usize];
        let indent = indentation(text, span.start as usize).unwrap_or(0);
        let mut names = vec![name_after_keyword(text, span.start as usize)];
        if own.starts_with("let rec ") {
            let lines =
                own.match_indices('\n').map(|(at, _)| span.start as usize + at + 1 + indent);
            let others = lines.filter(|&at| text.get(at..at + 4) == Some("and "));
            names.extend(others.map(|at| name_after_keyword(text, at)));
        }
        Outline { names, span, item: OnceCell::new() }
    }

    /// The item itself. `text` is that of its file.
    pub fn item(&self, text: &str) -> Result<&Item> {
        if let Some(item) = self.item.get() {
            return Ok(item);
        }
        let lexed =
            lexer::lex_from(&text[..self.span.end as usize], self.span.start as usize, false)?;
        let mut parser = Parser::of_tokens(text, lexed, false);
        let mut items = parser.structure()?;
        parser.expect(Token::EndOfFile, "the end of the value")?;
        Ok(self.item.get_or_init(|| Box::new(items.remove(0))))
    }
}

/// How many spaces precede `at` on its line, if nothing else does.
fn indentation(text: &str, at: usize) -> Option<usize> {
    let before = text[..at].trim_end_matches(' ');
    (before.is_empty() || before.ends_with('\n')).then_some(at - before.len())
}

/// Where the value ends whose keyword is at `start`, if that starts a line.
pub(super) fn end(text: &str, start: usize) -> Option<usize> {
    let indent = indentation(text, start)?;
    let mut end = start;
    loop {
        let Some(length) = text[end..].find('\n') else { return Some(text.len()) };
        end += length + 1;
        let line = text[end..].trim_start_matches(' ');
        let own = text.len() - end - line.len();
        let goes_on =
            own > indent || line.starts_with('\n') || own == indent && line.starts_with("and ");
        if !goes_on {
            return Some(end - 1);
        }
    }
}

/// The name that follows the keyword at `at`, and any `rec`. An operator has spaces in its brackets.
fn name_after_keyword(text: &str, at: usize) -> Name {
    let mut words = text[at..].split_inclusive([' ', '\n']);
    let mut start = at + words.next().map_or(0, str::len);
    let mut word = words.next().unwrap_or_default();
    while matches!(word, "rec " | "( ") {
        start += word.len();
        word = words.next().unwrap_or_default();
    }
    let name = word.trim_end();
    Name { text: name.into(), span: Span { start: start as u32, end: (start + name.len()) as u32 } }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::library;
    use crate::syntax::{ItemKind, PatternKind};

    #[test]
    fn each_outline_of_the_library_has_the_names_of_its_item() {
        for (module, text) in library::PUBLIC.iter().chain(library::INTERNAL) {
            crate::syntax::parse_library(text)
                .unwrap_or_else(|error| panic!("{module}: {error:?}"));
            let tokens = lexer::lex_from(text, 0, true).unwrap().tokens;
            for (_, span) in tokens.into_iter().filter(|&(token, _)| token == Token::Outline) {
                let outline = Outline::new(text, span);
                let found = Vec::from_iter(outline.names.iter().map(|name| &name.text));
                let item = outline
                    .item(text)
                    .unwrap_or_else(|error| panic!("{module} {found:?}: {error}"));
                let names = match &item.kind {
                    ItemKind::External { name, .. } => vec![&name.text],
                    ItemKind::Let(group) => {
                        Vec::from_iter(group.bindings.iter().filter_map(|own| {
                            match &own.pattern.kind {
                                PatternKind::Variable(name) => Some(&name.text),
                                _ => None,
                            }
                        }))
                    }
                    _ => Vec::new(),
                };
                assert_eq!(found, names, "{module}");
            }
        }
    }
}
