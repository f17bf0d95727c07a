//! From source text to a syntax tree.
//!
//! The parser is recursive descent, with precedence climbing for operators. It stops at the first
//! error, and names each construct outside the subset where it meets one.

mod attribute;
mod binding;
mod declaration;
mod effect;
mod expr;
mod lexer;
mod literal;
mod module;
mod outline;
mod parser;
mod pattern;
mod signature;
mod simple_expr;
#[cfg(test)]
mod tests;
mod tree;
mod types;

pub use outline::Outline;
pub use tree::*;

/// Parses an `.ml` file. Spans are byte offsets in `text`. If it `is_latin1`, then each character
/// of a literal stands for one byte.
pub fn parse_file(text: &str, is_latin1: bool) -> Result<File> {
    file(parser::Parser::new(text, is_latin1)?)
}

/// As [`parse_file`], but each value is only an [`Outline`].
pub fn parse_library(text: &str) -> Result<File> {
    file(parser::Parser::of_tokens(text, lexer::lex_from(text, 0, true)?, false))
}

fn file(mut parser: parser::Parser) -> Result<File> {
    let items = parser.structure()?;
    parser.expect(lexer::Token::EndOfFile, "a definition")?;
    parser.finish(items)
}

/// As [`parse_file`], for an `.mli` file.
pub fn parse_interface(text: &str, is_latin1: bool) -> Result<ModuleType> {
    let specifications =
        parser::Parser::new(text, is_latin1)?.signature(lexer::Token::EndOfFile)?;
    Ok(ModuleType { kind: ModuleTypeKind::Signature(specifications), span: Span::default() })
}

#[cfg(test)]
pub fn parse(text: &str) -> Result<File> {
    parse_file(text, false)
}

/// Why a text is not a program of the subset.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    pub message: String,
    pub span: Span,
}

type Result<T> = std::result::Result<T, SyntaxError>;

impl SyntaxError {
    fn new(span: Span, message: impl Into<String>) -> SyntaxError {
        SyntaxError { message: message.into(), span }
    }

    fn unsupported(span: Span, feature: &str) -> SyntaxError {
        SyntaxError::new(span, format!("not supported: {feature}"))
    }
}
