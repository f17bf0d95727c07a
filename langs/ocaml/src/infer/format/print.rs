//! The half of a format that prints: `fun k a b -> k (fun sink -> ..)`, which takes every argument
//! before anything is written. Each step calls a function of `stdlib/convert.ml`.

use super::FormatCompiler;
use super::parse::{Conversion, Number, Piece, flatten};
use crate::infer::apply::Given;
use crate::infer::unifier::Subject;
use crate::infer::value::ValueId;
use crate::source::Result;
use crate::syntax::{self, Constant, Label};
use crate::typed::{Expr, ExprKind, VarId};
use crate::types::Builtin;

/// The widest field that the library pads. The host, which does the rest, refuses a huge one.
const MAX_PLAIN_WIDTH: i64 = 1 << 10;

/// The parameters of a printer. A `%( .. %)` ends a run of them, since its argument takes those that
/// follow. It then passes its own writer to a function of the next run.
struct Parameters {
    /// The earlier runs. The last of each is the format.
    earlier: Vec<Vec<VarId>>,
    last: Vec<VarId>,
}

impl<'a> FormatCompiler<'_, 'a> {
    pub(super) fn printer(&mut self, pieces: &[Piece]) -> Result<Expr> {
        let k = self.core.unknown_variable("k");
        let mut parameters = Parameters { earlier: Vec::new(), last: vec![k] };
        let writer = self.writer(pieces, &mut parameters)?;
        let continued = self.core.call(self.core.use_variable(k, self.span), vec![writer])?;
        let mut printer = self.core.lambda(parameters.last, continued);
        for run in parameters.earlier.into_iter().rev() {
            let format = self.core.use_variable(run[run.len() - 1], self.span);
            let substituted = self.call("Convert", "substitute", vec![format, printer])?;
            printer = self.core.lambda(run, substituted);
        }
        Ok(printer)
    }

    fn parameter(&mut self, parameters: &mut Parameters) -> Expr {
        let var = self.core.unknown_variable("argument");
        parameters.last.push(var);
        self.core.use_variable(var, self.span)
    }

    /// `fun sink -> ..`
    fn writer(&mut self, pieces: &[Piece], parameters: &mut Parameters) -> Result<Expr> {
        let sink = self.core.unknown_variable("sink");
        let steps = pieces.iter().map(|piece| self.write(piece, sink, parameters));
        let steps = steps.collect::<Result<_>>()?;
        let body = self.core.steps(steps, self.span);
        Ok(self.core.lambda(vec![sink], body))
    }

    fn write(&mut self, piece: &Piece, sink: VarId, parameters: &mut Parameters) -> Result<Expr> {
        let mut args = vec![self.core.use_variable(sink, self.span)];
        let (name, more) = match *piece {
            Piece::Text(text) => ("text", vec![self.string(text)]),
            Piece::Directive(text) => ("directive", vec![self.string(text)]),
            Piece::Described(opening, ref description) => {
                ("described", vec![self.string(opening), self.writer(description, parameters)?])
            }
            Piece::Flush => ("flush", Vec::new()),
            Piece::Conversion(ref conversion) => {
                let values =
                    conversion.parameters().into_iter().map(|_| self.parameter(parameters));
                let values = values.collect();
                match refusal(conversion) {
                    Some(name) => ("refuse", vec![self.string(name)]),
                    None => ("text", vec![self.convert(conversion, values)?]),
                }
            }
            Piece::Printer { has_argument } => {
                let printer = self.parameter(parameters);
                let sink = self.core.use_variable(sink, self.span);
                let mut operands = vec![self.call("Convert", "channel", vec![sink])?];
                if has_argument {
                    operands.push(self.parameter(parameters));
                }
                ("splice", vec![self.core.call(printer, operands)?])
            }
            Piece::Reader { is_skipped } => {
                if !is_skipped {
                    self.parameter(parameters);
                }
                ("refuse", vec![self.string(b"%r")])
            }
            Piece::Format { is_skipped: true, .. } => {
                return self.core.place(self.span).unsupported("the conversions %_( and %_{");
            }
            Piece::Format { is_substituted: false, ref model, .. } => {
                self.parameter(parameters);
                ("text", vec![self.string(&digest(model))])
            }
            Piece::Format { is_substituted: true, .. } => {
                self.parameter(parameters);
                parameters.earlier.push(std::mem::take(&mut parameters.last));
                let writer = self.parameter(parameters);
                return self.core.call(writer, args);
            }
        };
        args.extend(more);
        self.call("Convert", name, args)
    }

    /// A full application of `printf`, `eprintf` or `sprintf` to a literal, as plain calls.
    pub(in crate::infer) fn direct_printf(
        &mut self,
        function: ValueId<'a>,
        args: &[Given<'a>],
    ) -> Result<Option<Expr>> {
        let sinks = [
            ("printf", Some(("print", "stdout"))),
            ("eprintf", Some(("prerr", "stderr"))),
            ("sprintf", None),
        ];
        let known = sinks
            .into_iter()
            .find(|(name, _)| self.core.is_library_value(function, "Printf", name));
        let (Some((_, sink)), syntax::ExprKind::Constant(Constant::String(text))) =
            (known, &args[0].1.kind)
        else {
            return Ok(None);
        };
        let pieces = self.core.formats(args[0].1.span).parse(text)?;
        let pieces = flatten(&pieces);
        let mut types = Vec::new();
        for piece in &pieces {
            match piece {
                Piece::Conversion(own) if refusal(own).is_none() => types.extend(own.parameters()),
                Piece::Text(_) | Piece::Directive(_) | Piece::Described(..) | Piece::Flush => {}
                _ => return Ok(None),
            }
        }
        if let Some((_, extra)) = args.get(types.len() + 1) {
            return self
                .core
                .error(extra.span, "the format has no conversion left for this argument");
        }
        if args.len() != types.len() + 1 || args.iter().any(|(label, _)| **label != Label::None) {
            return Ok(None);
        }
        let mut definitions = Vec::new();
        let mut values = Vec::new();
        for (&(_, source), ty) in args[1..].iter().zip(types) {
            let value = self.core.check_as(source, ty)?;
            values.push(self.core.save(value, &mut definitions));
        }
        definitions.reverse();
        let mut values = values.into_iter();
        let mut parts = Vec::new();
        for run in pieces.chunk_by(|a, b| a.text().is_some() && b.text().is_some()) {
            let text = match (run[0], sink) {
                (Piece::Conversion(conversion), Some((prefix, _)))
                    if is_plain(conversion)
                        && let (Builtin::Int, b'd' | b'i') | (Builtin::Char, b'c') =
                            (conversion.ty, conversion.letter) =>
                {
                    let name = if conversion.ty == Builtin::Int { "int" } else { "char" };
                    let args = values.by_ref().take(1).collect();
                    parts.push(self.call("Stdlib", &format!("{prefix}_{name}"), args)?);
                    continue;
                }
                (Piece::Conversion(conversion), _) => {
                    let args = values.by_ref().take(conversion.parameters().len()).collect();
                    self.convert(conversion, args)?
                }
                (Piece::Flush, Some((_, channel))) => {
                    let channel = self.core.use_library("Stdlib", channel, self.span)?;
                    parts.push(self.call("Stdlib", "flush", vec![channel])?);
                    continue;
                }
                _ => self.string(&Vec::from_iter(run.iter().filter_map(|own| own.text())).concat()),
            };
            parts.push(match sink {
                Some((prefix, _)) => {
                    self.call("Stdlib", &format!("{prefix}_string"), vec![text])?
                }
                None => text,
            });
        }
        let body =
            if sink.is_some() { self.core.steps(parts, self.span) } else { self.concat(parts)? };
        Ok(Some(self.core.with_definitions(definitions, body)))
    }

    /// The text of one conversion. `args` are its `*`s and then its value.
    fn convert(&mut self, conversion: &Conversion, mut args: Vec<Expr>) -> Result<Expr> {
        let Conversion { ty, ref flags, width, precision, letter, .. } = *conversion;
        if let (None, b"" | b"-", None | Some(Number::Written(..=MAX_PLAIN_WIDTH))) =
            (precision, &flags[..], width)
            && matches!((ty, letter), (Builtin::String, b's') | (Builtin::Int, b'd' | b'i'))
        {
            let text = if ty == Builtin::Int {
                self.call("Stdlib", "string_of_int", args)?
            } else {
                let string = self.core.builtin(ty);
                self.core.unifier().unify(Subject::Expression, self.span, args[0].ty, string)?;
                args.remove(0)
            };
            let Some(Number::Written(width)) = width else { return Ok(text) };
            let pad = if flags.is_empty() { "pad_left" } else { "pad_right" };
            let args = vec![self.constant(Constant::Int(width)), text];
            return self.call("Convert", pad, args);
        }
        if (ty, letter) == (Builtin::Char, b'c') && is_plain(conversion) {
            return self.call("Convert", "plain_char", args);
        }
        // The counters of `Scanf` print as `%u`.
        let letter = if b"lnLN".contains(&letter) { b'u' } else { letter };
        let point: &[u8] = if precision.is_some() { b"." } else { b"" };
        let mut all = vec![self.string(&[&flags[..], point, &[letter]].concat())];
        for number in [width, precision] {
            all.push(match number.unwrap_or(Number::Written(0)) {
                Number::Written(n) => self.constant(Constant::Int(n)),
                Number::Argument => args.remove(0),
            });
        }
        all.append(&mut args);
        let name = self.core.program.types.decls[ty.decl()].name.clone();
        self.call("Convert", &name, all)
    }

    /// A new string, whatever it is made of.
    fn concat(&mut self, mut parts: Vec<Expr>) -> Result<Expr> {
        while parts.len() < 2 {
            parts.push(self.string(b""));
        }
        if parts.len() == 2 {
            return self.call("Stdlib", "^", parts);
        }
        let ty = self.core.program.types.builtin(Builtin::List, &[parts[0].ty]);
        let args =
            vec![self.string(b""), self.core.expr(ExprKind::List(parts, None), ty, self.span)];
        self.call("String", "concat", args)
    }
}

fn is_plain(conversion: &Conversion) -> bool {
    conversion.flags.is_empty() && conversion.width.or(conversion.precision).is_none()
}

/// How the error names a conversion that only scans.
fn refusal(conversion: &Conversion) -> Option<&'static [u8]> {
    match conversion.letter {
        _ if conversion.is_skipped() => Some(b"%_"),
        b'[' => Some(b"%["),
        _ => None,
    }
}

/// What `%{ .. %}` prints: the plainest format that has the type of `model`.
pub fn digest(model: &[Piece]) -> Vec<u8> {
    let mut text = Vec::new();
    for piece in flatten(model) {
        match *piece {
            Piece::Conversion(ref conversion) => {
                for ty in conversion.parameters() {
                    text.push(b'%');
                    text.extend(conversion.size.filter(|_| ty != Builtin::Int));
                    text.push(match ty {
                        Builtin::Float => b'f',
                        Builtin::String => b's',
                        Builtin::Char => b'c',
                        Builtin::Bool => b'B',
                        _ => b'i',
                    });
                }
            }
            Piece::Printer { has_argument } => {
                text.extend(if has_argument { b"%a" } else { b"%t" })
            }
            Piece::Reader { is_skipped } => {
                text.extend(if is_skipped { "%_r" } else { "%r" }.bytes())
            }
            Piece::Format { is_substituted, ref model, .. } => {
                let [opening, closing] =
                    if is_substituted { [b"%(", b"%)"] } else { [b"%{", b"%}"] };
                text.extend([opening, &digest(model)[..], closing].concat());
            }
            Piece::Text(_) | Piece::Directive(_) | Piece::Described(..) | Piece::Flush => {}
        }
    }
    text
}
