//! The formats of `Scanf`, which are read at compile time and become code.
//!
//! A literal is a record of `fun input -> let a = .. in fun receiver -> receiver a`, with a `let`
//! for each step, which calls a private function of `stdlib/scanf.ml`.

use super::Checker;
use super::format::take_while;
use crate::source::Result;
use crate::syntax::{Constant, Span};
use crate::typed::Expr;
use crate::types::Builtin;

/// A call of `Scanf.function input arguments`.
struct Step {
    function: &'static str,
    arguments: Vec<Constant>,
    /// Whether the receiver is given its result.
    is_kept: bool,
}

/// The width of a conversion that states none.
const ANY_WIDTH: i64 = 1 << 60;

impl Checker<'_> {
    /// A literal where a format of `Scanf` is expected.
    pub(super) fn scan_format(&mut self, text: &[u8], span: Span) -> Result<Expr> {
        let [input, receiver] = ["input", "receiver"].map(|name| self.unknown_variable(name));
        let (mut reads, mut values) = (Vec::new(), Vec::new());
        for step in parse(text).or_else(|message| self.error(span, message))? {
            let mut args = vec![self.use_variable(input, span)];
            args.extend(step.arguments.into_iter().map(|constant| self.constant(constant, span)));
            let read = self.call_library("Scanf", step.function, args, span)?;
            let value = self.save(read, &mut reads);
            values.extend(step.is_kept.then_some(value));
        }
        let received = self.call(self.use_variable(receiver, span), values)?;
        let deliver = self.lambda(vec![receiver], received);
        let scan = self.lambda(vec![input], self.with_definitions(reads, deliver));
        self.builtin_record(Builtin::ScanFormat, vec![scan], span)
    }
}

impl Step {
    fn check(function: &'static str, argument: Option<Constant>) -> Step {
        Step { function, arguments: Vec::from_iter(argument), is_kept: false }
    }

    /// A space stands for any white space, and another character for itself.
    fn literal(byte: u8) -> Step {
        match byte {
            b' ' => Step::check("_blanks", None),
            _ => Step::check("_expect", Some(Constant::Char(byte))),
        }
    }
}

fn parse(mut text: &[u8]) -> std::result::Result<Vec<Step>, String> {
    let mut steps = Vec::new();
    while let Some((&byte, rest)) = text.split_first() {
        text = rest;
        match byte {
            b'%' => text = parse_conversion(rest, &mut steps)?,
            _ => steps.push(Step::literal(byte)),
        }
    }
    Ok(steps)
}

/// Reads what follows a `%`, and gives the text after it.
fn parse_conversion<'t>(
    mut text: &'t [u8],
    steps: &mut Vec<Step>,
) -> std::result::Result<&'t [u8], String> {
    let is_kept = take_while(&mut text, |byte| byte == b'_').is_empty();
    let digits = take_while(&mut text, |byte| byte.is_ascii_digit());
    let width = String::from_utf8_lossy(digits).parse().map_or(ANY_WIDTH, |n| ANY_WIDTH.min(n));
    let mut read = |function, how| {
        steps.push(Step { function, arguments: vec![Constant::Int(width), how], is_kept });
    };
    let is_integer = |letter: &u8| b"diuxXo".contains(letter);
    let (function, letter, rest) = match text {
        [] => return Err("this format ends in the middle of a conversion".into()),
        [b'l', letter, rest @ ..] if is_integer(letter) => ("_int32", letter, rest),
        [b'L' | b'n', letter, rest @ ..] if is_integer(letter) => ("_int64", letter, rest),
        [letter @ b'd', rest @ ..] => ("_decimal", letter, rest),
        [letter, rest @ ..] if is_integer(letter) => ("_int", letter, rest),
        [letter @ (b'f' | b'e' | b'E' | b'g' | b'G'), rest @ ..] => ("_float", letter, rest),
        [letter @ (b'b' | b'B'), rest @ ..] => ("_bool", letter, rest),
        [letter @ b'c', rest @ ..] if digits.is_empty() => ("_char", letter, rest),
        [b's' | b'[', ..] => {
            let (members, indication, rest) = parse_string(text).ok_or("a `%[` is never closed")?;
            read("_string", Constant::String(members.map(u8::from).into()));
            steps.extend(indication.map(|c| Step::check("_indication", Some(Constant::Char(c)))));
            return Ok(rest);
        }
        [letter, rest @ ..] => {
            match letter {
                b'%' | b'@' => steps.push(Step::literal(*letter)),
                b'!' => steps.push(Step::check("_end", None)),
                b',' => {}
                _ => {
                    let [digits, letter] = [digits, &text[..1]].map(<[u8]>::escape_ascii);
                    return Err(format!(
                        "not supported: the conversion %{digits}{letter} of Scanf"
                    ));
                }
            }
            return Ok(rest);
        }
    };
    read(function, Constant::Char(*letter));
    Ok(rest)
}

/// Reads `s` or `[a-z]`, and any `@c` after it. Gives the characters that the string may hold, the
/// one that must end it, and the text that follows.
fn parse_string(text: &[u8]) -> Option<([bool; 256], Option<u8>, &[u8])> {
    let (mut members, rest) = match text {
        [b'[', set @ ..] => parse_set(set)?,
        [_, b'@', _, ..] => ([true; 256], &text[1..]),
        _ => (std::array::from_fn(|c| !b" \t\n\r".contains(&(c as u8))), &text[1..]),
    };
    let [b'@', indication, rest @ ..] = rest else { return Some((members, None, rest)) };
    members[usize::from(*indication)] = false;
    Some((members, Some(*indication), rest))
}

/// Reads what follows a `[`, through its `]`. That may be the first member.
fn parse_set(text: &[u8]) -> Option<([bool; 256], &[u8])> {
    let (is_negated, text) = text.strip_prefix(b"^").map_or((false, text), |rest| (true, rest));
    let end = 1 + text.get(1..)?.iter().position(|&byte| byte == b']')?;
    let (mut members, mut set) = ([is_negated; 256], &text[..end]);
    while let [low, b'-', high, rest @ ..] | [low @ high, rest @ ..] = set {
        (*low..=*high).for_each(|c| members[usize::from(c)] = !is_negated);
        set = rest;
    }
    Some((members, &text[end + 1..]))
}
