//! Format strings, which are read at compile time and become code.
//!
//! A literal is a record of its text and `fun k a b -> k (fun sink -> ..)`, which takes every
//! argument before anything is written. `stdlib/builtin.ml` declares both the record and the sink.

use super::Checker;
use super::apply::Given;
use super::unifier::Subject;
use super::value::ValueId;
use crate::source::Result;
use crate::syntax::{self, Constant, Label, Span};
use crate::typed::{Expr, ExprKind};
use crate::types::Builtin;

enum Piece {
    Text(Vec<u8>),
    /// `%@`, which `Format` must not take for a directive.
    At,
    Flush,
    Conversion(Conversion),
    /// `%a` if it has an argument, else `%t`.
    Printer {
        has_argument: bool,
    },
}

struct Conversion {
    ty: Builtin,
    /// The flags, a `.` if there is a precision, and the letter.
    spec: Vec<u8>,
    width: Option<Number>,
    precision: Option<Number>,
}

#[derive(Clone, Copy)]
enum Number {
    Written(i64),
    /// `*`
    Argument,
}

impl Conversion {
    fn parameters(&self) -> impl Iterator<Item = Builtin> + use<> {
        let stars = [self.width, self.precision].into_iter();
        let stars = stars.filter(|number| matches!(number, Some(Number::Argument)));
        stars.map(|_| Builtin::Int).chain([self.ty])
    }
}

/// Puts a `%,` before the `<` of any `@[<` or `@{<` that no `>` follows. `Format` reads a piece at a
/// time, and so takes that `<` for the text that it is, not for the start of a description.
fn detach_unclosed_angles(source: &[u8]) -> Vec<u8> {
    let last_closing = source.iter().rposition(|&byte| byte == b'>');
    let mut detached = Vec::with_capacity(source.len());
    for (at, &byte) in source.iter().enumerate() {
        let follows_opening = matches!(source[..at], [.., b'@', b'[' | b'{']);
        if byte == b'<' && follows_opening && last_closing < Some(at) {
            detached.extend(b"%,");
        }
        detached.push(byte);
    }
    detached
}

fn parse(source: &[u8]) -> std::result::Result<Vec<Piece>, String> {
    let source = detach_unclosed_angles(source);
    let mut text = &source[..];
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let piece = match text.strip_prefix(b"%") {
            Some(rest) => {
                text = rest;
                parse_directive(&mut text)?
            }
            None => Piece::Text(take_while(&mut text, |byte| byte != b'%').to_vec()),
        };
        match (pieces.last_mut(), piece) {
            // The empty text of a `%,` keeps its neighbours apart, as they may be directives.
            (Some(Piece::Text(before)), Piece::Text(more))
                if !before.is_empty() && !more.is_empty() =>
            {
                before.extend(more);
            }
            (_, piece) => pieces.push(piece),
        }
    }
    Ok(pieces)
}

pub fn take_while<'t>(text: &mut &'t [u8], wanted: impl Fn(u8) -> bool) -> &'t [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|&&byte| wanted(byte)).count());
    taken
}

fn parse_number(text: &mut &[u8]) -> Option<Number> {
    if let Some(rest) = text.strip_prefix(b"*") {
        *text = rest;
        return Some(Number::Argument);
    }
    let digits = take_while(text, |byte| byte.is_ascii_digit());
    let value = |n: i64, digit: &u8| n.saturating_mul(10).saturating_add(i64::from(digit - b'0'));
    (!digits.is_empty()).then(|| Number::Written(digits.iter().fold(0, value)))
}

/// Reads what follows a `%`.
fn parse_directive(text: &mut &[u8]) -> std::result::Result<Piece, String> {
    let mut spec = take_while(text, |byte| b"-+0# ".contains(&byte)).to_vec();
    let width = parse_number(text);
    let mut precision = None;
    if let Some(rest) = text.strip_prefix(b".") {
        *text = rest;
        precision = Some(parse_number(text).unwrap_or(Number::Written(0)));
    }
    let is_integer = |letter: &u8| b"diuxXo".contains(letter);
    let (ty, letter, rest) = match *text {
        [] => return Err("this format ends in the middle of a conversion".into()),
        [b'l', letter, rest @ ..] if is_integer(letter) => (Builtin::Int32, *letter, rest),
        [b'L' | b'n', letter, rest @ ..] if is_integer(letter) => (Builtin::Int64, *letter, rest),
        [letter, rest @ ..] if is_integer(letter) => (Builtin::Int, *letter, rest),
        [letter @ (b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'h' | b'H'), rest @ ..] => {
            (Builtin::Float, *letter, rest)
        }
        [letter @ (b's' | b'S'), rest @ ..] => (Builtin::String, *letter, rest),
        [letter @ (b'c' | b'C'), rest @ ..] => (Builtin::Char, *letter, rest),
        [letter @ (b'b' | b'B'), rest @ ..] => (Builtin::Bool, *letter, rest),
        [letter, rest @ ..] => {
            *text = rest;
            let shown = letter.escape_ascii();
            return match letter {
                b'%' => Ok(Piece::Text(vec![*letter])),
                b'@' => Ok(Piece::At),
                b',' => Ok(Piece::Text(Vec::new())),
                b'!' => Ok(Piece::Flush),
                b'a' | b't' => Ok(Piece::Printer { has_argument: *letter == b'a' }),
                _ if b"lnLN({[_r".contains(letter) => {
                    Err(format!("not supported: the conversion %{shown}"))
                }
                _ => Err(format!("`%{shown}` is not a conversion")),
            };
        }
    };
    *text = rest;
    if precision.is_some() {
        spec.push(b'.');
    }
    spec.push(letter);
    Ok(Piece::Conversion(Conversion { ty, spec, width, precision }))
}

impl<'a> Checker<'a> {
    /// A literal where a format is expected.
    pub(super) fn format(&mut self, text: &[u8], span: Span) -> Result<Expr> {
        let [sink, k] = ["sink", "k"].map(|name| self.unknown_variable(name));
        let on_sink = |checker: &mut Self, name, value: Option<Expr>| {
            let args = [checker.use_variable(sink, span)].into_iter().chain(value).collect();
            checker.call_library("Convert", name, args, span)
        };
        let (mut params, mut steps) = (vec![k], Vec::new());
        let mut parameter = |checker: &mut Self| {
            params.push(checker.unknown_variable("argument"));
            checker.use_variable(params[params.len() - 1], span)
        };
        for piece in parse(text).or_else(|message| self.error(span, message))? {
            let (name, value) = match piece {
                Piece::Text(text) => ("text", Some(self.string(&text, span))),
                Piece::At => ("converted", Some(self.string(b"@", span))),
                Piece::Flush => ("flush", None),
                Piece::Conversion(conversion) => {
                    let args = conversion.parameters().map(|_| parameter(self)).collect();
                    ("converted", Some(self.convert(&conversion, args, span)?))
                }
                Piece::Printer { has_argument } => {
                    let (printer, mut args) =
                        (parameter(self), vec![on_sink(self, "channel", None)?]);
                    args.extend(has_argument.then(|| parameter(self)));
                    ("splice", Some(self.call(printer, args)?))
                }
            };
            steps.push(on_sink(self, name, value)?);
        }
        let writes = self.steps(steps, span);
        let writer = self.lambda(vec![sink], writes);
        let continued = self.call(self.use_variable(k, span), vec![writer])?;
        let fields = vec![self.string(text, span), self.lambda(params, continued)];
        self.builtin_record(Builtin::Format, fields, span)
    }

    /// A full application of `printf`, `eprintf` or `sprintf` to a literal, as plain calls.
    pub(super) fn direct_printf(
        &mut self,
        function: ValueId<'a>,
        args: &[Given<'a>],
        span: Span,
    ) -> Result<Option<Expr>> {
        let sinks = [
            ("printf", Some(("print_string", "stdout"))),
            ("eprintf", Some(("prerr_string", "stderr"))),
            ("sprintf", None),
        ];
        let known =
            sinks.into_iter().find(|(name, _)| self.is_library_value(function, "Printf", name));
        let (Some((_, sink)), syntax::ExprKind::Constant(Constant::String(text))) =
            (known, &args[0].1.kind)
        else {
            return Ok(None);
        };
        let pieces = parse(text).or_else(|message| self.error(args[0].1.span, message))?;
        let mut types = Vec::new();
        for piece in &pieces {
            match piece {
                Piece::Conversion(conversion) => types.extend(conversion.parameters()),
                Piece::At | Piece::Printer { .. } => return Ok(None),
                Piece::Text(_) | Piece::Flush => {}
            }
        }
        if let Some((_, extra)) = args.get(types.len() + 1) {
            return self.error(extra.span, "the format has no conversion left for this argument");
        }
        if args.len() != types.len() + 1 || args.iter().any(|(label, _)| **label != Label::None) {
            return Ok(None);
        }
        let (mut definitions, mut values, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        for (&(_, source), ty) in args[1..].iter().zip(types) {
            let value = self.check_as(source, ty)?;
            values.push(self.save(value, &mut definitions));
        }
        definitions.reverse();
        let mut values = values.into_iter();
        for piece in pieces {
            let text = match (piece, sink) {
                (Piece::Text(text), _) => self.string(&text, span),
                (Piece::Conversion(conversion), _) => {
                    let args = values.by_ref().take(conversion.parameters().count()).collect();
                    self.convert(&conversion, args, span)?
                }
                (_, Some((_, channel))) => {
                    let channel = self.use_library("Stdlib", channel, span)?;
                    parts.push(self.call_library("Stdlib", "flush", vec![channel], span)?);
                    continue;
                }
                (_, None) => continue,
            };
            parts.push(match sink {
                Some((print, _)) => self.call_library("Stdlib", print, vec![text], span)?,
                None => text,
            });
        }
        let body = if sink.is_some() { self.steps(parts, span) } else { self.concat(parts, span)? };
        Ok(Some(self.with_definitions(definitions, body)))
    }

    /// The text of one conversion. `args` are its `*`s and then its value.
    fn convert(
        &mut self,
        conversion: &Conversion,
        mut args: Vec<Expr>,
        span: Span,
    ) -> Result<Expr> {
        let Conversion { ty, ref spec, width, precision } = *conversion;
        match (ty, &spec[..], width.or(precision)) {
            (Builtin::String, b"s", None) => {
                let string = self.builtin(ty);
                self.unifier().unify(Subject::Expression, span, args[0].ty, string)?;
                return Ok(args.remove(0));
            }
            (Builtin::Int, b"d" | b"i", None) => {
                return self.call_library("Stdlib", "string_of_int", args, span);
            }
            _ => {}
        }
        let mut all = vec![self.string(spec, span)];
        for number in [width, precision] {
            all.push(match number.unwrap_or(Number::Written(0)) {
                Number::Written(n) => self.constant(Constant::Int(n), span),
                Number::Argument => args.remove(0),
            });
        }
        all.append(&mut args);
        let name = self.program.types.decls[ty.decl()].name.clone();
        self.call_library("Convert", &name, all, span)
    }

    fn concat(&mut self, mut parts: Vec<Expr>, span: Span) -> Result<Expr> {
        match parts.len() {
            // The result is a new string, whatever it is made of.
            0 | 1 => {
                parts.push(self.string(b"", span));
                self.concat(parts, span)
            }
            2 => self.call_library("Stdlib", "^", parts, span),
            _ => {
                let ty = self.program.types.builtin(Builtin::List, &[parts[0].ty]);
                let args =
                    vec![self.string(b"", span), self.expr(ExprKind::List(parts, None), ty, span)];
                self.call_library("String", "concat", args, span)
            }
        }
    }
}
