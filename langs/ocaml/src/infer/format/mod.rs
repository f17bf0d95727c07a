//! Format strings, which are read at compile time and become code.
//!
//! A literal is a `format6` of `stdlib/builtin.ml`: its text, a function that prints by it, and one
//! that scans by it. Its expected type nearly always rules out one of those, which is then not made.

mod parse;
mod print;
mod scan;

use self::parse::{Piece, flatten};
use super::Checker;
use super::unifier::Subject;
use crate::source::Result;
use crate::syntax::{Constant, Span};
use crate::typed::{Expr, ExprKind, Primitive};
use crate::types::{Builtin, Node, Ty};

/// Makes the typed expressions for one literal.
pub(super) struct FormatCompiler<'c, 'a> {
    core: &'c mut Checker<'a>,
    span: Span,
}

/// The six arguments of a `format6`.
#[derive(Clone, Copy)]
struct FormatType {
    /// A function from the values of the conversions to `result`.
    values: Ty,
    channel: Ty,
    /// What the printer of a `%a` returns.
    printed: Ty,
    /// A function from the readers of the `%r`s to `receiver`.
    readers: Ty,
    receiver: Ty,
    result: Ty,
}

impl<'a> Checker<'a> {
    pub(super) fn formats(&mut self, span: Span) -> FormatCompiler<'_, 'a> {
        FormatCompiler { core: self, span }
    }
}

impl FormatCompiler<'_, '_> {
    /// A literal where the format `expected` is.
    pub(super) fn literal(&mut self, text: &[u8], expected: Ty) -> Result<Expr> {
        let pieces = self.parse(text)?;
        let open = self.open_type();
        let own = self.type_before(&pieces, open);
        let ty = self.named(own);
        self.core.unifier().unify(Subject::Expression, self.span, ty, expected)?;

        let is_scanned = match self.core.program.types.head(own.channel) {
            Node::Unknown(_) => None,
            Node::Named(decl, _) => {
                Some(&*self.core.program.types.decls[decl].name == scan::CHANNEL)
            }
            _ => Some(false),
        };
        let printer = if is_scanned == Some(true) { self.null() } else { self.printer(&pieces)? };
        let scanner =
            if is_scanned == Some(false) { self.null() } else { self.scanner(text, &pieces)? };
        let fields = vec![self.string(text), printer, scanner];
        let format = self.core.builtin_record(Builtin::Format, fields, self.span)?;
        self.core.unifier().unify(Subject::Expression, self.span, format.ty, ty)?;
        Ok(format)
    }

    fn parse<'t>(&self, text: &'t [u8]) -> Result<Vec<Piece<'t>>> {
        parse::parse(text).or_else(|message| self.core.error(self.span, message))
    }

    /// The type of the empty format.
    fn open_type(&mut self) -> FormatType {
        let [channel, printed, receiver, result] = [(); 4].map(|()| self.core.unifier().unknown());
        FormatType { values: result, channel, printed, readers: receiver, receiver, result }
    }

    fn named(&mut self, own: FormatType) -> Ty {
        let args = [own.values, own.channel, own.printed, own.readers, own.receiver, own.result];
        self.core.program.types.builtin(Builtin::Format, &args)
    }

    fn function(&mut self, params: &[Ty], result: Ty) -> Ty {
        params.iter().rfold(result, |rest, &param| self.core.program.types.arrow(param, rest))
    }

    /// The type of a format that has `pieces`, and then goes on as one of the type `rest`.
    fn type_before(&mut self, pieces: &[Piece], mut rest: FormatType) -> FormatType {
        for piece in flatten(pieces).into_iter().rev() {
            let params = match *piece {
                Piece::Text(_) | Piece::Directive(_) | Piece::Described(..) | Piece::Flush => {
                    continue;
                }
                Piece::Conversion(ref conversion) => {
                    conversion.parameters().into_iter().map(|ty| self.core.builtin(ty)).collect()
                }
                Piece::Printer { has_argument: false } => {
                    vec![self.function(&[rest.channel], rest.printed)]
                }
                Piece::Printer { has_argument: true } => {
                    let value = self.core.unifier().unknown();
                    vec![self.function(&[rest.channel, value], rest.printed), value]
                }
                Piece::Reader { is_skipped } => {
                    let value = self.core.unifier().unknown();
                    let reader = self.function(&[rest.channel], value);
                    rest.readers = self.function(&[reader], rest.readers);
                    if is_skipped { Vec::new() } else { vec![value] }
                }
                Piece::Format { is_substituted, is_skipped, ref model } => {
                    let mut after = self.open_type();
                    if is_substituted {
                        let FormatType { readers, receiver, .. } = after;
                        after = FormatType { readers, receiver, result: rest.values, ..rest };
                    }
                    let argument = self.type_before(model, after);
                    if is_substituted {
                        rest.values = argument.values;
                    }
                    if is_skipped { Vec::new() } else { vec![self.named(argument)] }
                }
            };
            rest.values = self.function(&params, rest.values);
        }
        rest
    }

    fn null(&mut self) -> Expr {
        let ty = self.core.unifier().unknown();
        self.core.expr(
            ExprKind::Primitive(Primitive { name: "%null".into(), arity: 0 }),
            ty,
            self.span,
        )
    }

    fn string(&mut self, text: &[u8]) -> Expr {
        self.core.string(text, self.span)
    }

    fn constant(&mut self, constant: Constant) -> Expr {
        self.core.constant(constant, self.span)
    }

    fn call(&mut self, module: &str, name: &str, args: Vec<Expr>) -> Result<Expr> {
        self.core.call_library(module, name, args, self.span)
    }
}
