//! Numbers and strings, to and from text.

use std::fmt::Write;
use std::num::IntErrorKind;

use crate::problem::Problem;
use crate::{Literal, Scalar};

pub(super) enum BadLiteral {
    Malformed,
    OutOfRange,
}

pub(super) fn parse_literal(scalar: Scalar, text: &str) -> Result<Literal, BadLiteral> {
    if scalar == Scalar::Bool {
        return text.parse::<bool>().map(Literal::from).map_err(|_| BadLiteral::Malformed);
    }
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
    if scalar.is_float() {
        let sign = u64::from(negative) << (8 * scalar.size() - 1);
        return Ok(Literal::from_bits(scalar, float(scalar, digits)?.bits() | sign));
    }
    let magnitude = u64::try_from(natural(digits)?).map_err(|_| BadLiteral::OutOfRange)?;
    let value = if negative { -i128::from(magnitude) } else { i128::from(magnitude) };
    let literal = Literal::from_bits(scalar, value as u64);
    if integer_value(literal) == value { Ok(literal) } else { Err(BadLiteral::OutOfRange) }
}

pub(crate) fn print_literal(literal: Literal) -> String {
    let scalar = literal.scalar();
    let bits = literal.bits();
    let text = match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        Scalar::F64 => format!("{:?}", f64::from_bits(bits)),
        _ => integer_value(literal).to_string(),
    };
    match text.as_str() {
        "NaN" if literal == quiet_nan(scalar) => "nan".into(),
        "NaN" => format!("nan.{bits:#x}"),
        _ => text,
    }
}

fn integer_value(literal: Literal) -> i128 {
    let bits = literal.bits();
    if literal.scalar().is_signed() { i128::from(bits as i64) } else { i128::from(bits) }
}

fn quiet_nan(scalar: Scalar) -> Literal {
    Literal::from_bits(scalar, if scalar == Scalar::F32 { 0x7fc << 20 } else { 0x7ff8 << 48 })
}

fn natural(text: &str) -> Result<u128, BadLiteral> {
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return Err(BadLiteral::Malformed);
    }
    let (radix, digits) = text.strip_prefix("0x").map_or((10, text), |digits| (16, digits));
    u128::from_str_radix(&digits.replace('_', ""), radix).map_err(|error| match error.kind() {
        IntErrorKind::PosOverflow => BadLiteral::OutOfRange,
        _ => BadLiteral::Malformed,
    })
}

/// Reads a float that has no sign.
fn float(scalar: Scalar, text: &str) -> Result<Literal, BadLiteral> {
    if text == "nan" {
        return Ok(quiet_nan(scalar));
    }
    if let Some(bits) = text.strip_prefix("nan.") {
        let literal = Literal::from_bits(scalar, natural(bits)? as u64);
        return if print_literal(literal) == text {
            Ok(literal)
        } else {
            Err(BadLiteral::Malformed)
        };
    }
    let decimal = match text.as_bytes() {
        b"inf" => text.into(),
        [b'0', b'x', ..] => natural(text)?.to_string(),
        [b'0'..=b'9', ..] => text.strip_suffix(scalar.name()).unwrap_or(text).replace('_', ""),
        _ => return Err(BadLiteral::Malformed),
    };
    // An `f32` is read as one, since going through `f64` would round twice.
    let parsed = match scalar {
        Scalar::F32 => decimal.parse().map(|value: f32| (value.into(), value.is_finite())),
        _ => decimal.parse().map(|value: f64| (value.into(), value.is_finite())),
    };
    let (literal, is_finite) = parsed.map_err(|_| BadLiteral::Malformed)?;
    if is_finite || text == "inf" { Ok(literal) } else { Err(BadLiteral::OutOfRange) }
}

/// The bytes of a string token, or else a bad escape and its offset.
pub(super) fn parse_string(token: &str) -> Result<Vec<u8>, (usize, Problem)> {
    let mut bytes = Vec::with_capacity(token.len());
    let mut rest = &token[1..token.len() - 1];
    loop {
        let (plain, escape) = rest.split_at(rest.find('\\').unwrap_or(rest.len()));
        bytes.extend(plain.replace("\r\n", "\n").bytes());
        if escape.is_empty() {
            return Ok(bytes);
        }
        rest = unescape(&escape[1..], &mut bytes).ok_or_else(|| {
            let offset = token.len() - 1 - escape.len();
            let problem = match escape.as_bytes() {
                [_, b'x', ..] => Problem::BadDigits("`\\x` takes two hex digits"),
                [_, b'u', ..] => {
                    Problem::BadDigits("`\\u{H..}` takes the hex code of a Unicode character")
                }
                _ => Problem::BadEscape(escape.chars().take(2).collect()),
            };
            (offset, problem)
        })?;
    }
}

/// Appends what the escape that begins `text` stands for, and gives the text after it.
fn unescape<'a>(text: &'a str, bytes: &mut Vec<u8>) -> Option<&'a str> {
    let hex = |digits: &str| u32::from_str_radix(digits, 16).ok().filter(|_| !digits.contains('+'));
    let (byte, len) = match text.as_bytes().first()? {
        b'n' => (b'\n', 1),
        b'r' => (b'\r', 1),
        b't' => (b'\t', 1),
        b'0' => (0, 1),
        &byte @ (b'\\' | b'"') => (byte, 1),
        b'x' => (hex(text.get(1..3)?)? as u8, 3),
        _ => {
            let (digits, rest) = text.strip_prefix("u{")?.split_once('}')?;
            bytes.extend(char::from_u32(hex(digits)?)?.encode_utf8(&mut [0; 4]).bytes());
            return Some(rest);
        }
    };
    bytes.push(byte);
    Some(&text[len..])
}

pub(crate) fn print_string(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '\'' => text.push(c),
                _ => text.extend(c.escape_debug()),
            }
        }
        for byte in chunk.invalid() {
            _ = write!(text, "\\x{byte:02x}");
        }
    }
    text + "\""
}
