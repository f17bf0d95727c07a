//! Tokens. Each holds the rest of the text, so it is also a place that the parser can return to.

use std::borrow::Cow;

use crate::FileSpan;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A name without backticks, which may be a keyword.
    Word,
    /// A name in backticks.
    Quoted,
    Number,
    Str,
    /// Punctuation, or a character that means nothing.
    Symbol,
    /// A string or a name in backticks that the file ends in.
    Unterminated,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub span: FileSpan,
    /// The text from this token to the end of the file.
    rest: &'a str,
    len: usize,
}

impl<'a> Token<'a> {
    pub fn first(text: &'a str) -> Token<'a> {
        Token::after(text.strip_prefix('\u{feff}').unwrap_or(text), 0, FileSpan::start())
    }

    pub fn next(&self) -> Token<'a> {
        let end = match self.kind {
            // A word is ASCII, and has no line end.
            Kind::Word => FileSpan { column: self.span.column + self.len as u32, ..self.span },
            _ => self.span_at(self.len),
        };
        Token::after(self.rest, self.len, end)
    }

    pub fn text(&self) -> &'a str {
        &self.rest[..self.len]
    }

    /// Whether it is this keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        self.len == text.len() && self.rest.as_bytes().starts_with(text.as_bytes())
    }

    /// The name that it spells, if it is one.
    pub fn name(&self) -> Option<Cow<'a, str>> {
        match self.kind {
            Kind::Word => Some(self.text().into()),
            Kind::Quoted => Some(self.rest[1..self.len - 1].replace("``", "`").into()),
            _ => None,
        }
    }

    /// Ends a word at its first dot, as the variable of a `forall` does.
    pub fn stop_at_dot(&mut self) {
        if self.kind == Kind::Word {
            self.len = self.text().find('.').unwrap_or(self.len);
        }
    }

    /// The place of the byte at `offset` in it.
    pub fn span_at(&self, offset: usize) -> FileSpan {
        advance(self.span, &self.rest.as_bytes()[..offset])
    }

    /// How a message refers to it.
    pub fn describe(&self) -> String {
        let shown: String = self.text().chars().take(40).collect();
        match self.kind {
            Kind::End => "the end of the file".into(),
            Kind::Unterminated => format!("a {} that is never closed", &self.rest[..1]),
            Kind::Str => "a string".into(),
            Kind::Quoted => format!("the name {shown}"),
            Kind::Symbol if !shown.bytes().all(|byte| byte.is_ascii_graphic()) => {
                format!("the character `{}`", shown.escape_debug())
            }
            Kind::Word | Kind::Number | Kind::Symbol => format!("`{shown}`"),
        }
    }

    /// The first token after the `len` bytes that begin `text`. They end at `span`.
    fn after(text: &'a str, len: usize, mut span: FileSpan) -> Token<'a> {
        let bytes = text.as_bytes();
        let mut start = len;
        loop {
            let skipped = match bytes[start..] {
                [b' ' | b'\t' | b'\r' | b'\n' | b'\x0c', ..] => 1,
                [b'/', b'/', ..] => {
                    bytes[start..].iter().take_while(|byte| !matches!(byte, b'\r' | b'\n')).count()
                }
                _ => break,
            };
            span = advance(span, &bytes[start..][..skipped]);
            start += skipped;
        }
        let rest = &text[start..];
        let (kind, len) = scan(rest);
        Token { kind, span, rest, len }
    }
}

/// Whether `name` can be written without backticks.
pub(super) fn is_word(name: &str) -> bool {
    scan(name) == (Kind::Word, name.len())
}

fn advance(mut span: FileSpan, over: &[u8]) -> FileSpan {
    for &byte in over {
        match byte {
            b'\n' => span = FileSpan { line: span.line + 1, column: 1, ..span },
            0x80..0xc0 => {} // Continues a character.
            _ => span.column += 1,
        }
    }
    span
}

/// The kind and length of the token that begins `text`.
fn scan(text: &str) -> (Kind, usize) {
    let bytes = text.as_bytes();
    match bytes {
        [] => (Kind::End, 0),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => (Kind::Word, word(bytes)),
        [b'0'..=b'9', ..] | [b'-', b'0'..=b'9' | b'a'..=b'z', ..] => (Kind::Number, number(bytes)),
        [b'"', ..] => delimited(bytes, Kind::Str, |rest| rest[0] == b'\\'),
        [b'`', ..] => delimited(bytes, Kind::Quoted, |rest| rest.starts_with(b"``")),
        [b'-', b'>', ..] | [b':', b':', ..] => (Kind::Symbol, 2),
        _ => (Kind::Symbol, text.ceil_char_boundary(1)),
    }
}

fn word(bytes: &[u8]) -> usize {
    let mut len = 0;
    for (index, byte) in bytes.iter().enumerate() {
        match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'@' | b'$' | b'\'' => len = index + 1,
            b'.' => {}
            _ => break,
        }
    }
    len
}

/// Takes all that could belong to a number, so that a bad one is refused whole.
fn number(bytes: &[u8]) -> usize {
    let continues = |pair: &&[u8]| match pair {
        [b'e' | b'E', b'+' | b'-'] | [_, b'_' | b'.'] => true,
        _ => pair[1].is_ascii_alphanumeric(),
    };
    1 + bytes.windows(2).take_while(continues).count()
}

/// Finds the second occurrence of the first byte, passing over two-byte escapes.
fn delimited(bytes: &[u8], kind: Kind, is_escape: impl Fn(&[u8]) -> bool) -> (Kind, usize) {
    let mut index = 1;
    while index < bytes.len() {
        if is_escape(&bytes[index..]) {
            index += 1;
        } else if bytes[index] == bytes[0] {
            return (kind, index + 1);
        }
        index += 1;
    }
    (Kind::Unterminated, bytes.len())
}
