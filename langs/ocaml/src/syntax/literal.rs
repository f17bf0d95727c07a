//! Decodes the text of a literal token.

use super::lexer::Token;
use super::{Constant, Result, Span, SyntaxError};
use crate::primitives::number::{parse_float, parse_int, wrap};

/// The value of `token`, or nothing if it is not a literal.
pub fn decode(token: Token, text: &str, span: Span, is_latin1: bool) -> Result<Option<Constant>> {
    let error = |message| SyntaxError::new(span, message);
    let between = |delimiter: usize| &text[delimiter..text.len() - delimiter];
    Ok(Some(match token {
        Token::True => Constant::Bool(true),
        Token::False => Constant::Bool(false),
        Token::Int => integer(text, span)?,
        Token::Float => {
            Constant::Float(parse_float(text.as_bytes()).ok_or_else(|| error("malformed float"))?)
        }
        Token::Char => match unescape(between(1), span, is_latin1)?[..] {
            [byte] => Constant::Char(byte),
            _ => return Err(error("a character literal must stand for one byte")),
        },
        Token::Text => Constant::String(unescape(between(1), span, is_latin1)?.into()),
        Token::QuotedText => {
            let delimiter = text.find('|').expect("a quoted string has a bar") + 1;
            Constant::String(encode(&between(delimiter).replace("\r\n", "\n"), is_latin1).into())
        }
        _ => return Ok(None),
    }))
}

/// The literal that `sign` in front of `constant` spells, if the two make one.
pub fn signed(sign: &str, constant: &Constant) -> Option<Constant> {
    Some(match (sign, constant) {
        ("-", Constant::Int(n)) => Constant::Int(wrap(n.wrapping_neg(), 63)),
        ("-", Constant::Int32(n)) => Constant::Int32(n.wrapping_neg()),
        ("-", Constant::Int64(n)) => Constant::Int64(n.wrapping_neg()),
        ("-", Constant::Nativeint(n)) => Constant::Nativeint(n.wrapping_neg()),
        ("-" | "-.", Constant::Float(x)) => Constant::Float(-x),
        (
            "+",
            Constant::Int(_) | Constant::Int32(_) | Constant::Int64(_) | Constant::Nativeint(_),
        )
        | ("+" | "+.", Constant::Float(_)) => constant.clone(),
        _ => return None,
    })
}

fn integer(text: &str, span: Span) -> Result<Constant> {
    let digits = text.trim_end_matches(['l', 'L', 'n']);
    // Read as a negative number, so that the least integer can be written.
    let read = |bits| match parse_int(format!("-{digits}").as_bytes(), bits) {
        Some(negated) => Ok(wrap(negated.wrapping_neg(), bits)),
        None => Err(SyntaxError::new(span, format!("this integer does not fit in {bits} bits"))),
    };
    match &text[digits.len()..] {
        "l" => read(32).map(|n| Constant::Int32(n as i32)),
        "L" => read(64).map(Constant::Int64),
        "n" => read(64).map(Constant::Nativeint),
        _ => read(63).map(Constant::Int),
    }
}

/// The bytes that `text` has in its file.
fn encode(text: &str, is_latin1: bool) -> Vec<u8> {
    if is_latin1 { text.chars().map(|c| c as u8).collect() } else { text.into() }
}

fn unescape(text: &str, span: Span, is_latin1: bool) -> Result<Vec<u8>> {
    let text = text.replace("\r\n", "\n");
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_str();
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(encode(plain, is_latin1));
        rest = push_escape(escape, &mut bytes)
            .ok_or_else(|| SyntaxError::new(span, "an escape in this literal is out of range"))?;
    }
    bytes.extend(encode(rest, is_latin1));
    Ok(bytes)
}

/// Decodes the escape that `text` starts with, past its backslash, and returns what follows it.
fn push_escape<'a>(text: &'a str, bytes: &mut Vec<u8>) -> Option<&'a str> {
    let (byte, length) = match *text.as_bytes() {
        [b'\n', ..] => return Some(text[1..].trim_start_matches([' ', '\t'])),
        [b'u', b'{', ..] => {
            let (digits, rest) = text[2..].split_once('}')?;
            let character = char::from_u32(u32::from_str_radix(digits, 16).ok()?)?;
            bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
            return Some(rest);
        }
        [b'n', ..] => (b'\n', 1),
        [b't', ..] => (b'\t', 1),
        [b'b', ..] => (b'\x08', 1),
        [b'r', ..] => (b'\r', 1),
        [byte @ (b'\\' | b'\'' | b'"' | b' '), ..] => (byte, 1),
        [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', ..] => (text[..3].parse().ok()?, 3),
        [b'o', b'0'..=b'7', b'0'..=b'7', b'0'..=b'7', ..] => {
            (u8::from_str_radix(&text[1..4], 8).ok()?, 4)
        }
        [b'x', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
            (u8::from_str_radix(&text[1..3], 16).ok()?, 3)
        }
        // OCaml only warns of an unknown escape, and keeps its backslash.
        _ => (b'\\', 0),
    };
    bytes.push(byte);
    Some(&text[length..])
}
