//! From source text to a syntax tree.
//!
//! The parser is recursive descent, with precedence climbing for operators. It stops at the first
//! error, and names each construct outside the subset where it meets one.

mod attribute;
mod binding;
mod expr;
mod lexer;
mod literal;
mod module;
mod parser;
mod pattern;
mod simple_expr;
#[cfg(test)]
mod tests;
mod tree;
mod types;

pub use tree::*;

/// Parses a whole file. Spans are byte offsets in `text`.
pub fn parse(text: &str) -> Result<File> {
    let mut parser = parser::Parser::new(text)?;
    let items = parser.structure()?;
    parser.expect(lexer::Token::EndOfFile, "a definition")?;
    parser.finish(items)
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
