//! Expressions.

use super::Checker;
use super::env::{Meaning, Scoped};
use super::unifier::Subject;
use crate::limits::with_stack;
use crate::source::Result;
use crate::syntax::{self, Constant, ExprKind as Source, Span};
use crate::typed::{Expr, ExprKind};
use crate::types::{Builtin, Node, Ty};

fn is_literally(value: bool, source: &syntax::Expr) -> bool {
    matches!(source.kind, Source::Constant(Constant::Bool(own)) if own == value)
}

impl<'a> Checker<'a> {
    pub(super) fn infer(&mut self, source: &'a syntax::Expr) -> Result<Expr> {
        let ty = self.unifier().unknown();
        self.check(source, ty)
    }

    pub(super) fn check_as(&mut self, source: &'a syntax::Expr, ty: Builtin) -> Result<Expr> {
        let ty = self.builtin(ty);
        self.check(source, ty)
    }

    pub(super) fn check(&mut self, source: &'a syntax::Expr, ty: Ty) -> Result<Expr> {
        self.env.count_expansion()?;
        let was_local = std::mem::replace(&mut self.env.context.is_local, true);
        let checked = with_stack(|| self.check_form(source, ty))?;
        self.env.context.is_local = was_local;
        self.unifier().unify(Subject::Expression, source.span, checked.ty, ty)?;
        Ok(checked)
    }

    /// Checks an expression as far as its form calls for knowing the expected type `ty`.
    fn check_form(&mut self, source: &'a syntax::Expr, ty: Ty) -> Result<Expr> {
        let subject = Subject::Expression;
        let span = source.span;
        let kind = match &source.kind {
            Source::Constant(Constant::String(text)) => {
                return match self.known_decl(ty).and_then(Builtin::of) {
                    Some(Builtin::Format) => self.formats(span).literal(text, ty),
                    _ => Ok(self.string(text, span)),
                };
            }
            Source::Constant(constant) => match self.redefined_literal(constant, span, ty)? {
                Some(path) => self.construct(&path, None, ty)?,
                None => return Ok(self.constant(constant.clone(), span)),
            },
            Source::Variable(path) if let Some(location) = self.location(path, span) => {
                return Ok(location);
            }
            Source::Variable(path) => {
                let value = self.lookup_value(path)?;
                return self.use_value(value, span);
            }
            Source::Apply(function, args) => return self.application(function, args, span),
            Source::Combine(parts) => return self.combine(parts, span),
            Source::Function(parameters, body) => {
                return self.enclosed(self.anonymous(source), source, |checker| {
                    checker.function(parameters, body, span, ty)
                });
            }
            Source::Cases(cases, keyword) => {
                return self.enclosed(self.anonymous(source), source, |checker| {
                    checker.function_by_cases(cases, *keyword, span, ty)
                });
            }
            Source::Record { base, fields } => {
                return self.record(base.as_deref(), fields, span, ty);
            }
            Source::Field(record, path) => return self.field(record, path, span),
            Source::SetField(record, path, value) => {
                return self.set_field(record, path, value, span);
            }
            Source::Construct(path, argument) => self.construct(path, argument.as_deref(), ty)?,
            Source::Tag(name, argument) => self.tagged(name, argument.as_deref(), span, ty)?,
            Source::Tuple(parts) => {
                let types = self.unifier().expect_tuple(subject, span, parts.len(), ty)?;
                let parts = parts.iter().zip(&*types).map(|(part, &ty)| self.check(part, ty));
                ExprKind::Product(parts.collect::<Result<_>>()?)
            }
            Source::List { items, tail } => return self.list(items, tail.as_deref(), span, ty),
            Source::Array(items) => {
                ExprKind::Array(self.elements(Builtin::Array, items, span, ty)?)
            }
            Source::Lazy(inner) => {
                let value =
                    self.unifier().expect_named(subject, span, Builtin::Lazy.decl(), ty)?[0];
                self.require("Runtime", "force")?;
                ExprKind::Lazy(Box::new(self.check(inner, value)?))
            }
            Source::Let(..) | Source::LetOpen(..) => return self.scoped(|c| c.lets(source, ty)),
            // The types that these declare are a level deeper than `ty`, so cannot escape into it.
            Source::LetModule(..) | Source::LetException(..) => {
                return self.scoped(|checker| checker.deeper(|checker| checker.lets(source, ty)));
            }
            Source::Pack(module) => return self.modules().pack(module, ty, span),
            Source::NewType(name, body) => return self.new_type(name, body),
            Source::Constraint(inner, annotation) => {
                let annotated = self.declarations().annotation(annotation)?;
                return Ok(Expr { ty: annotated, ..self.argument(inner, annotated)? });
            }
            Source::Coerce(inner, supertype) => {
                let inner = self.infer(inner)?;
                let supertype = self.declarations().annotation(supertype)?;
                if self.modules().are_other_packages([inner.ty, supertype]) {
                    return self.modules().repack(inner, supertype, span);
                }
                self.unifier().subtype(span, inner.ty, supertype)?;
                return Ok(Expr { ty: supertype, ..inner });
            }
            Source::Unreachable => ExprKind::AssertFailure,
            Source::Match(scrutinee, cases) => return self.match_(scrutinee, cases, span, ty),
            Source::Try(body, cases) => self.try_(body, cases, ty)?,
            Source::Handle { functions, catches } => {
                return self.handle(functions, *catches, span, ty);
            }
            Source::Sequence(steps) => {
                let (last, before) = steps.split_last().expect("a sequence has steps");
                let mut steps = before.iter().map(|s| self.infer(s)).collect::<Result<Vec<_>>>()?;
                // A variable that is only mentioned need not have its value yet.
                steps.retain(|step| !matches!(step.kind, ExprKind::Variable(..)));
                steps.push(self.check(last, ty)?);
                ExprKind::Sequence(steps)
            }
            Source::If { condition, then, otherwise: Some(otherwise) } => {
                let condition = self.check_as(condition, Builtin::Bool)?;
                ExprKind::If(Box::new([
                    condition,
                    self.check(then, ty)?,
                    self.check(otherwise, ty)?,
                ]))
            }
            Source::Assert(condition) if is_literally(false, condition) => ExprKind::AssertFailure,
            // Like `assert false`, `while true` has any type.
            Source::While { condition, .. } if is_literally(true, condition) => {
                let repeat = self.statement(source)?;
                let unit = self.builtin(Builtin::Unit);
                ExprKind::Sequence(vec![
                    self.expr(repeat, unit, span),
                    self.expr(ExprKind::AssertFailure, ty, span),
                ])
            }
            Source::If { .. } | Source::Assert(_) | Source::While { .. } | Source::For { .. } => {
                let kind = self.statement(source)?;
                let unit = self.builtin(Builtin::Unit);
                return Ok(self.expr(kind, unit, span));
            }
        };
        Ok(self.expr(kind, ty, span))
    }

    /// The forms whose type is `unit`.
    fn statement(&mut self, source: &'a syntax::Expr) -> Result<ExprKind> {
        let nothing = self.constant(Constant::Unit, source.span);
        Ok(match &source.kind {
            Source::If { condition, then, .. } => {
                let condition = self.check_as(condition, Builtin::Bool)?;
                ExprKind::If(Box::new([condition, self.check_as(then, Builtin::Unit)?, nothing]))
            }
            Source::Assert(condition) => {
                let failure = self.expr(ExprKind::AssertFailure, nothing.ty, source.span);
                ExprKind::If(Box::new([self.check_as(condition, Builtin::Bool)?, nothing, failure]))
            }
            Source::While { condition, body } => ExprKind::While(Box::new([
                self.check_as(condition, Builtin::Bool)?,
                self.infer(body)?,
            ])),
            Source::For { index, first, direction, last, body } => {
                let first = self.check_as(first, Builtin::Int)?;
                let last = self.check_as(last, Builtin::Int)?;
                let var = self.variable(index.text.clone(), first.ty);
                let body = self.scoped(|checker| {
                    checker.bind_variable(index, var);
                    checker.infer(body)
                })?;
                ExprKind::For(var, *direction, Box::new([first, last, body]))
            }
            _ => unreachable!("only statements are passed here"),
        })
    }

    pub(super) fn elements(
        &mut self,
        container: Builtin,
        items: &'a [syntax::Expr],
        span: Span,
        ty: Ty,
    ) -> Result<Vec<Expr>> {
        let element =
            self.unifier().expect_named(Subject::Expression, span, container.decl(), ty)?[0];
        items.iter().map(|item| self.argument(item, element)).collect()
    }

    /// Checks one local declaration and the `let`s that follow it, as one flat node.
    fn lets(&mut self, mut source: &'a syntax::Expr, ty: Ty) -> Result<Expr> {
        let mut definitions = Vec::new();
        loop {
            source = match &source.kind {
                // Only a case can give its body equations and existentials.
                Source::Let(syntax::Bindings { recursive: false, bindings }, body)
                    if let [binding] = &bindings[..]
                        && self.constructors.may_refine(&binding.pattern) =>
                {
                    let matched = self.let_as_match(binding, body, source.span, ty)?;
                    return Ok(self.with_definitions(definitions, matched));
                }
                Source::Let(bindings, body) => {
                    self.bindings(bindings, Some(source.span), &mut definitions)?;
                    body
                }
                Source::LetOpen(module, body) => {
                    let opened = self.modules().module(module, &mut definitions)?;
                    self.modules().import(&opened, false, module.span)?;
                    body
                }
                Source::LetModule(name, module, body) => {
                    self.modules().bind_module(name, module, &mut definitions)?;
                    body
                }
                Source::LetException(exception, body) => {
                    self.declarations().declare_exception(exception, &mut definitions)?;
                    body
                }
                _ => unreachable!("only local declarations are passed here"),
            };
            if !matches!(source.kind, Source::Let(..)) {
                let body = self.check(source, ty)?;
                return Ok(self.with_definitions(definitions, body));
            }
        }
    }

    fn new_type(&mut self, name: &syntax::Name, body: &'a syntax::Expr) -> Result<Expr> {
        let rigid = Node::Rigid(self.env.context.level + 1, Some(name.text.clone()));
        let rigid = self.program.types.add(rigid);
        let body = self.scoped(|checker| {
            checker.env.bind(&name.text, Meaning::Rigid(rigid));
            checker.deeper(|checker| checker.infer(body))
        })?;
        self.program.types.release(rigid, self.env.context.level);
        Ok(body)
    }
}
