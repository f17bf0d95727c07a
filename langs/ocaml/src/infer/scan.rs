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

/// A width or a precision.
fn parse_limit(text: &mut &[u8]) -> i64 {
    let digits = take_while(text, |byte| byte.is_ascii_digit());
    String::from_utf8_lossy(digits).parse().map_or(ANY_WIDTH, |n| ANY_WIDTH.min(n))
}

/// Reads what follows a `%`, and gives the text after it.
fn parse_conversion<'t>(
    mut text: &'t [u8],
    steps: &mut Vec<Step>,
) -> std::result::Result<&'t [u8], String> {
    let start = text;
    // Of the flags, only `_` means anything to a scanner.
    let is_kept = !take_while(&mut text, |byte| b"_+ #".contains(&byte)).contains(&b'_');
    let limit = parse_limit(&mut text);
    let mut precision = ANY_WIDTH;
    if let [b'.', rest @ ..] = text {
        text = rest;
        precision =
            if rest.first().is_some_and(u8::is_ascii_digit) { parse_limit(&mut text) } else { 0 };
    }
    let width = Constant::Int(limit);
    let is_integer = |letter: &u8| b"diuxXo".contains(letter);
    let integer = |letter: &u8| vec![width.clone(), Constant::Char(*letter)];
    let set = |members: [bool; 256]| Constant::String(members.map(u8::from).into());
    let mut indication = None;
    let (function, arguments, rest) = match text {
        [] => return Err("this format ends in the middle of a conversion".into()),
        [b'l', letter, rest @ ..] if is_integer(letter) => ("_int32", integer(letter), rest),
        [b'L', letter, rest @ ..] if is_integer(letter) => ("_int64", integer(letter), rest),
        [b'n', letter, rest @ ..] if is_integer(letter) => ("_nativeint", integer(letter), rest),
        [b'd', rest @ ..] => ("_decimal", vec![width], rest),
        [letter, rest @ ..] if is_integer(letter) => ("_int", integer(letter), rest),
        [b'f' | b'e' | b'E' | b'g' | b'G', rest @ ..] => {
            ("_float", vec![width, Constant::Int(precision)], rest)
        }
        [b'b' | b'B', rest @ ..] => ("_bool", Vec::new(), rest),
        [b'c', rest @ ..] => (if limit == 0 { "_peek" } else { "_char" }, Vec::new(), rest),
        [b'n', rest @ ..] => ("_count", Vec::new(), rest),
        [b's', rest @ ..] => match parse_indication(rest) {
            (Some(end), rest) => ("_string_until", vec![width, Constant::Char(end)], rest),
            (None, _) => ("_word", vec![width], rest),
        },
        [b'[', rest @ ..] => {
            let (mut members, mut rest) = parse_set(rest).ok_or("a `%[` is never closed")?;
            // After a set, OCaml takes these for plain text.
            if !matches!(rest, [b'@', b'[' | b'{', ..]) {
                (indication, rest) = parse_indication(rest);
            }
            if let Some(end) = indication {
                members[usize::from(end)] = false;
            }
            ("_string", vec![width, set(members)], rest)
        }
        [letter, rest @ ..] => {
            match letter {
                b'%' | b'@' => steps.push(Step::literal(*letter)),
                b'!' => steps.push(Step::check("_end", None)),
                b',' => {}
                _ => {
                    let conversion = start[..start.len() - rest.len()].escape_ascii();
                    return Err(format!("not supported: the conversion %{conversion} of Scanf"));
                }
            }
            return Ok(rest);
        }
    };
    steps.push(Step { function, arguments, is_kept });
    steps.extend(indication.map(|c| Step::check("_indication", Some(Constant::Char(c)))));
    Ok(rest)
}

/// Reads any `@c` that names the character which ends a string. A `%` is doubled there.
fn parse_indication(text: &[u8]) -> (Option<u8>, &[u8]) {
    match text {
        [b'@', b'%', b'%', rest @ ..] => (Some(b'%'), rest),
        [b'@', end, rest @ ..] if *end != b'%' => (Some(*end), rest),
        _ => (None, text),
    }
}

/// Reads what follows a `[`, through its `]`. That may be the first member.
fn parse_set(text: &[u8]) -> Option<([bool; 256], &[u8])> {
    let (is_negated, text) = text.strip_prefix(b"^").map_or((false, text), |rest| (true, rest));
    let end = 1 + text.get(1..)?.iter().position(|&byte| byte == b']')?;
    let mut members = [is_negated; 256];
    let mut set = &text[..end];
    while let Some((low, rest)) = parse_member(set) {
        let high;
        (high, set) = rest.strip_prefix(b"-").and_then(parse_member).unwrap_or((low, rest));
        (low..=high).for_each(|c| members[usize::from(c)] = !is_negated);
    }
    Some((members, &text[end + 1..]))
}

fn parse_member(set: &[u8]) -> Option<(u8, &[u8])> {
    match set {
        [b'%', member @ (b'%' | b'@'), rest @ ..] | [member, rest @ ..] => Some((*member, rest)),
        [] => None,
    }
}
