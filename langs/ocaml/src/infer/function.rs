//! Functions. Directly nested ones become one function of several parameters.
//!
//! A `Match_failure` points at the parameter or the keyword `function`, except in a function of one
//! tuple, which `ocamlopt` matches as a whole.

use super::Checker;
use super::env::Scoped;
use super::unifier::Subject;
use crate::source::{Place, Result};
use crate::syntax::{self, Label, Span};
use crate::typed::{Case, Definition, Expr, ExprKind, Pattern, PatternKind, Tag, VarId};
use crate::types::{Builtin, Ty};

impl<'a> Checker<'a> {
    pub(super) fn function(
        &mut self,
        parameters: &'a [syntax::Parameter],
        body: &'a syntax::Expr,
        span: Span,
        ty: Ty,
    ) -> Result<Expr> {
        let (mut params, mut unpacking, mut result) = (Vec::new(), Vec::new(), ty);
        let has_cases = matches!(body.kind, syntax::ExprKind::Cases(..));
        let mut checked = self.scoped(|checker| {
            for source in parameters {
                let param;
                (param, result) = checker.unifier().expect_arrow(&source.label, span, result)?;
                let is_tupled = parameters.len() == 1 && source.pattern.is_tuple() && !has_cases;
                let failure = checker.place(if is_tupled { span } else { source.span });
                params.push(checker.parameter(source, param, failure, &mut unpacking)?);
            }
            checker.check(body, result)
        })?;
        // Waiting for the inner function's arguments must not delay anything that can be seen.
        let can_wait = has_cases || unpacking.iter().all(|step| self.can_wait(step));
        if can_wait && checked.is_function() {
            let ExprKind::Function(more, inner) = checked.kind else { unreachable!() };
            params.extend(more);
            checked = *inner;
        }
        let body = Box::new(self.with_definitions(unpacking, checked));
        Ok(self.expr(ExprKind::Function(params, body), ty, span))
    }

    pub(super) fn function_by_cases(
        &mut self,
        cases: &'a [syntax::Case],
        keyword: Span,
        span: Span,
        ty: Ty,
    ) -> Result<Expr> {
        let (param, result) = self.unifier().expect_arrow(&Label::None, span, ty)?;
        let is_part = |own: &syntax::Pattern| {
            own.is_tuple() || matches!(own.bare().kind, syntax::PatternKind::Any)
        };
        let is_tupled =
            cases[0].pattern.is_tuple() && cases.iter().all(|case| is_part(&case.pattern));
        let failure = if is_tupled { span } else { keyword };
        let var = self.variable("argument", param);
        let cases = self.cases(cases, param, result)?;
        let scrutinee = Box::new(self.use_variable(var, span));
        let body =
            self.expr(ExprKind::Match { scrutinee, cases, handlers: Vec::new() }, result, failure);
        Ok(self.expr(ExprKind::Function(vec![var], Box::new(body)), ty, span))
    }

    /// Binds a parameter's names, and appends to `unpacking` what gives them their values.
    fn parameter(
        &mut self,
        source: &'a syntax::Parameter,
        ty: Ty,
        place: Place,
        unpacking: &mut Vec<Definition>,
    ) -> Result<VarId> {
        let span = source.pattern.span;
        let Some(default) = &source.default else {
            let pattern = self.bind_pattern(&source.pattern, ty)?;
            if let Some(var) = pattern.as_variable() {
                return Ok(var);
            }
            let var = self.variable("argument", ty);
            unpacking.push(Definition::Pattern(pattern, self.use_variable(var, span), place));
            return Ok(var);
        };
        let inner =
            self.unifier().expect_named(Subject::Pattern, span, Builtin::Option.decl(), ty)?[0];
        let mut bound = super::pattern::Bound::default();
        let pattern = self.pattern(&source.pattern, inner, &mut bound)?;
        let default = self.check(default, inner)?;
        self.bind_all(&bound)?;
        let (var, given) = (self.variable("optional", ty), self.variable("given", inner));
        let some = PatternKind::Construct(Tag::SOME, vec![Pattern::variable(given, inner)]);
        let body = self.use_variable(given, span);
        let cases = vec![
            Case { pattern: Pattern { kind: some, ty }, guard: None, body },
            Case { pattern: Pattern::any(ty), guard: None, body: default },
        ];
        let scrutinee = Box::new(self.use_variable(var, span));
        let value =
            self.expr(ExprKind::Match { scrutinee, cases, handlers: Vec::new() }, inner, span);
        unpacking.push(Definition::Pattern(pattern, value, place));
        Ok(var)
    }

    fn can_wait(&mut self, step: &Definition) -> bool {
        matches!(step, Definition::Pattern(pattern, Expr { kind: ExprKind::Variable(..), .. }, _)
            if self.is_inert(pattern))
    }

    /// Whether matching `pattern` cannot fail, and gives the same at any time.
    fn is_inert(&mut self, pattern: &Pattern) -> bool {
        let is_inert = match &pattern.kind {
            PatternKind::Any | PatternKind::Bind(..) | PatternKind::Or(_) => true,
            PatternKind::Constant(constant) => *constant == syntax::Constant::Unit,
            PatternKind::Construct(tag, _) => matches!(tag, Tag::Variant { count: 1, .. }),
            PatternKind::Product(_) => self
                .known_decl(pattern.ty)
                .is_none_or(|decl| !self.program.types.decls[decl].has_mutable_field()),
            PatternKind::Range(..) | PatternKind::Array(_) | PatternKind::Lazy(_) => false,
        };
        is_inert && pattern.children().iter().all(|child| self.is_inert(child))
    }
}
