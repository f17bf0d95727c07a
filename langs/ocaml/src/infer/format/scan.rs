//! The half of a format that scans:
//! `fun k readers -> k (fun channel -> let a = .. in fun receiver -> receiver a)`. There is a `let` for
//! each step, which calls a reader or a private function of `stdlib/scanf.ml`.

use super::FormatCompiler;
use super::parse::{Conversion, Number, Piece, flatten};
use super::print::digest;
use crate::source::Result;
use crate::syntax::Constant;
use crate::typed::{Definition, Expr, ExprKind};
use crate::types::Builtin;

/// The name of the type that a format has as its channel when it is scanned by.
pub const CHANNEL: &str = "Scanf.Scanning.in_channel";

/// The width of a conversion that states none.
const ANY_WIDTH: i64 = 1 << 60;

enum Step {
    /// `Scanf.function input arguments`, and whether the receiver is given the result.
    Call {
        function: &'static str,
        arguments: Vec<Constant>,
        is_kept: bool,
    },
    Reader {
        is_kept: bool,
    },
    /// Reads by the format that the last step read.
    Substitute,
}

impl FormatCompiler<'_, '_> {
    pub(super) fn scanner(&mut self, text: &[u8], pieces: &[Piece]) -> Result<Expr> {
        let span = self.span;
        let [k, channel, receiver] =
            ["k", "channel", "receiver"].map(|name| self.core.unknown_variable(name));
        let mut params = vec![k];
        let mut reads = Vec::new();
        let mut last = None;
        let mut received = self.core.use_variable(receiver, span);
        let (steps, is_complete) = steps(text, &flatten(pieces));
        for step in steps {
            let mut args = vec![self.core.use_variable(channel, span)];
            if !matches!(step, Step::Reader { .. }) {
                args = vec![self.call("Scanf", "_input", args)?];
            }
            let (read, is_kept) = match step {
                Step::Call { function, arguments, is_kept } => {
                    args.extend(arguments.into_iter().map(|constant| self.constant(constant)));
                    (self.call("Scanf", function, args)?, is_kept)
                }
                Step::Reader { is_kept } => {
                    let reader = self.core.unknown_variable("reader");
                    params.push(reader);
                    (self.core.call(self.core.use_variable(reader, span), args)?, is_kept)
                }
                Step::Substitute => {
                    args.extend(last.map(|format| self.core.use_variable(format, span)));
                    let read = self.call("Scanf", "_substitute", args)?;
                    let pass = self.core.save(read, &mut reads);
                    received = self.core.call(pass, vec![received])?;
                    continue;
                }
            };
            let value = self.core.variable("read", read.ty);
            reads.push(Definition::Value(value, read));
            last = Some(value);
            if is_kept {
                received = self.core.call(received, vec![self.core.use_variable(value, span)])?;
            }
        }
        let deliver = if is_complete {
            self.core.lambda(vec![receiver], received)
        } else {
            let ty = self.core.unifier().unknown();
            self.core.expr(ExprKind::AssertFailure, ty, span)
        };
        let read = self.core.lambda(vec![channel], self.core.with_definitions(reads, deliver));
        let continued = self.core.call(self.core.use_variable(k, span), vec![read])?;
        Ok(self.core.lambda(params, continued))
    }
}

impl Step {
    fn check(function: &'static str, argument: Option<Constant>) -> Step {
        Step::Call { function, arguments: Vec::from_iter(argument), is_kept: false }
    }

    /// A space stands for any white space, and another character for itself.
    fn literal(text: &[u8]) -> Option<Step> {
        Some(match *text {
            [] => return None,
            [b' '] => Step::check("_blanks", None),
            [byte] => Step::check("_expect", Some(Constant::Char(byte))),
            _ => Step::check("_text", Some(Constant::String(text.into()))),
        })
    }
}

/// The steps, and whether none of them is a refusal.
fn steps(text: &[u8], pieces: &[&Piece]) -> (Vec<Step>, bool) {
    let mut steps = Vec::new();
    let mut is_complete = true;
    let mut pieces = pieces.iter().peekable();
    while let Some(piece) = pieces.next() {
        if let Some(conversion) = refusal(piece) {
            let problem = [format!("{conversion:?} in format \"").as_bytes(), text, b"\""].concat();
            steps.push(Step::check("_refuse", Some(Constant::String(problem.into()))));
            is_complete = false;
            continue;
        }
        match **piece {
            Piece::Conversion(ref conversion) => {
                let directive = pieces
                    .next_if(|next| ends_string(conversion, next))
                    .and_then(|next| next.text());
                let end = directive.map(|text| text[1]);
                steps.push(convert(conversion, end));
                if conversion.letter == b'[' {
                    steps.extend(
                        end.map(|end| Step::check("_indication", Some(Constant::Char(end)))),
                    );
                }
                steps.extend(directive.and_then(|text| Step::literal(&text[2..])));
            }
            Piece::Reader { is_skipped } => steps.push(Step::Reader { is_kept: !is_skipped }),
            Piece::Format { is_substituted, is_skipped, ref model } => {
                let arguments =
                    vec![Constant::Int(ANY_WIDTH), Constant::String(digest(model).into())];
                steps.push(Step::Call { function: "_format", arguments, is_kept: !is_skipped });
                if is_substituted {
                    steps.push(Step::Substitute);
                }
            }
            Piece::Flush => steps.push(Step::check("_end", None)),
            _ => steps.extend(piece.text().and_then(Step::literal)),
        }
    }
    (steps, is_complete)
}

/// How the error names a piece that only prints.
fn refusal(piece: &Piece) -> Option<&'static str> {
    match piece {
        Piece::Printer { has_argument } => Some(if *has_argument { "%a" } else { "%t" }),
        Piece::Format { is_substituted: true, model, .. }
            if flatten(model).iter().any(|own| matches!(own, Piece::Reader { .. })) =>
        {
            Some("%r")
        }
        Piece::Conversion(own) if own.parameters().len() > 1 => Some("%*"),
        Piece::Conversion(own) if own.flags.contains(&b'-') && own.width.is_some() => Some("%-"),
        _ => None,
    }
}

/// Whether `next` is an `@c` that names the character which ends the string of `conversion`.
fn ends_string(conversion: &Conversion, next: &Piece) -> bool {
    match (conversion.letter, next) {
        (b's', Piece::Directive(_) | Piece::Described(..)) => true,
        (b'[', Piece::Directive(text)) => !b"[{".contains(&text[1]),
        _ => false,
    }
}

fn convert(conversion: &Conversion, end: Option<u8>) -> Step {
    let limit = |number| match number {
        Some(Number::Written(n)) => ANY_WIDTH.min(n),
        _ => ANY_WIDTH,
    };
    // A lone `0` was read as a flag.
    let is_zero = conversion.width.is_none() && conversion.flags.contains(&b'0');
    let width = Constant::Int(if is_zero { 0 } else { limit(conversion.width) });
    let with_letter = vec![width.clone(), Constant::Char(conversion.letter)];
    let with_precision = vec![width.clone(), Constant::Int(limit(conversion.precision))];
    let (function, arguments) = match (conversion.size, conversion.letter) {
        (Some(b'l'), _) => ("_int32", with_letter),
        (Some(b'L'), _) => ("_int64", with_letter),
        (Some(_), _) => ("_nativeint", with_letter),
        (_, b'd') => ("_decimal", vec![width]),
        (_, b'n') => ("_count", Vec::new()),
        (_, b'l') => ("_line_count", Vec::new()),
        (_, b'N' | b'L') => ("_token_count", Vec::new()),
        (_, b'F') => ("_float_literal", with_precision),
        (_, b'h' | b'H') => ("_hex_float", with_precision),
        (_, b'b' | b'B') => ("_bool", Vec::new()),
        (_, b'c') => (if is_zero { "_peek" } else { "_char" }, Vec::new()),
        (_, b'C') => ("_char_literal", Vec::new()),
        (_, b'S') => ("_string_literal", vec![width]),
        (_, b's') => match end {
            Some(end) => ("_string_until", vec![width, Constant::Char(end)]),
            None => ("_word", vec![width]),
        },
        (_, b'[') => {
            ("_string", vec![width, Constant::String(members(conversion.set, end).into())])
        }
        _ if conversion.ty == Builtin::Float => ("_float", with_precision),
        _ => ("_int", with_letter),
    };
    Step::Call { function, arguments, is_kept: !conversion.is_skipped() }
}

/// A byte for each character, which is 1 if `set` has it and it is not `end`.
fn members(set: &[u8], end: Option<u8>) -> [u8; 256] {
    let (is_negated, mut set) = set.strip_prefix(b"^").map_or((false, set), |rest| (true, rest));
    let mut members = [u8::from(is_negated); 256];
    while let Some((low, rest)) = first_member(set) {
        let high;
        (high, set) = rest.strip_prefix(b"-").and_then(first_member).unwrap_or((low, rest));
        (low..=high).for_each(|c| members[usize::from(c)] = u8::from(!is_negated));
    }
    if let Some(end) = end {
        members[usize::from(end)] = 0;
    }
    members
}

fn first_member(set: &[u8]) -> Option<(u8, &[u8])> {
    match set {
        [b'%', member @ (b'%' | b'@'), rest @ ..] | [member, rest @ ..] => Some((*member, rest)),
        [] => None,
    }
}
