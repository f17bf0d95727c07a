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

/// The rest of the function that starts at `start`, if `body` is that. The parser splits a function
/// at each `(type t)` and `(module M)`, into several that start at the same place.
fn continuation(mut body: &syntax::Expr, start: u32) -> Option<&syntax::Expr> {
    use syntax::ExprKind::*;
    while let LetModule(_, module, inner) = &body.kind
        && let syntax::ModuleKind::Unpack(_) = module.kind
    {
        body = inner;
    }
    (matches!(body.kind, Function(..) | NewType(..)) && body.span.start == start).then_some(body)
}

/// How many parameters the text of one function has, counting that of a `function` that ends it.
pub fn arity(source: &syntax::Expr) -> usize {
    use syntax::ExprKind::*;

    let rest = |inner: &syntax::Expr| {
        let bare = match &inner.kind {
            Constraint(bare, _) if bare.span == inner.span => bare,
            _ => inner,
        };
        match bare.kind {
            Cases(_, keyword) => usize::from(keyword.start == bare.span.start),
            _ => continuation(bare, source.span.start).map_or(0, arity),
        }
    };
    match &source.kind {
        Function(parameters, body) => parameters.len() + rest(body),
        NewType(_, inner) | Constraint(inner, _) => arity(inner),
        Cases(..) => 1,
        _ => 0,
    }
}

impl<'a> Checker<'a> {
    pub(super) fn function(
        &mut self,
        parameters: &'a [syntax::Parameter],
        body: &'a syntax::Expr,
        span: Span,
        ty: Ty,
    ) -> Result<Expr> {
        let mut params = Vec::new();
        let mut unpacking = Vec::new();
        let mut result = ty;
        let has_cases = matches!(body.kind, syntax::ExprKind::Cases(..));
        let may_refine =
            parameters.iter().any(|source| self.constructors.may_refine(&source.pattern));
        let mut check = |checker: &mut Self| {
            let mut is_reachable = true;
            for source in parameters {
                let param;
                (param, result) = checker.unifier().expect_arrow(&source.label, span, result)?;
                let is_tupled = parameters.len() == 1 && source.pattern.is_tuple() && !has_cases;
                let failure = checker.place(if is_tupled { span } else { source.span });
                let var = if is_reachable {
                    checker.parameter(source, param, failure, &mut unpacking)?
                } else {
                    None
                };
                is_reachable = var.is_some();
                params.push(var.unwrap_or_else(|| checker.variable("argument", param)));
            }
            if is_reachable {
                checker.check(body, result)
            } else {
                Ok(checker.expr(ExprKind::AssertFailure, result, span))
            }
        };
        let equations = self.program.types.equations.len();
        // An existential type is a level deeper than `ty`, so cannot escape into it.
        let mut checked =
            self.scoped(|c| if may_refine { c.deeper(&mut check) } else { check(c) })?;
        self.program.types.equations.truncate(equations);
        let refines = may_refine
            && unpacking
                .iter()
                .any(|own| matches!(own, Definition::Pattern(own, ..) if own.refines()));
        if refines {
            checked.ty = result;
        }
        // Waiting for the inner function's arguments must not delay anything that can be seen.
        let is_split = continuation(body, span.start).is_some_and(|rest| arity(rest) > 0);
        while is_split && let ExprKind::Let(definitions, rest) = &mut checked.kind {
            unpacking.append(definitions);
            checked = rest.take();
        }
        let can_wait = has_cases || is_split || unpacking.iter().all(|step| self.can_wait(step));
        if can_wait && !refines && checked.is_function() {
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

    /// Binds a parameter's names, and appends to `unpacking` what gives them their values. It
    /// gives nothing if no value can match, as [`Self::possible_pattern`] explains.
    fn parameter(
        &mut self,
        source: &'a syntax::Parameter,
        ty: Ty,
        place: Place,
        unpacking: &mut Vec<Definition>,
    ) -> Result<Option<VarId>> {
        let span = source.pattern.span;
        let inner = match source.default {
            Some(_) => {
                self.unifier().expect_named(Subject::Pattern, span, Builtin::Option.decl(), ty)?[0]
            }
            None => ty,
        };
        let mut bound = super::pattern::Bound::default();
        let Some(pattern) = self.possible_pattern(&source.pattern, inner, &mut bound)? else {
            return Ok(None);
        };
        self.close_rows(&[&pattern], bound.has_tags);
        let default =
            source.default.as_ref().map(|default| self.check(default, inner)).transpose()?;
        self.bind_all(&bound)?;
        let Some(default) = default else {
            if let Some(var) = pattern.as_variable() {
                return Ok(Some(var));
            }
            let var = self.variable("argument", ty);
            unpacking.push(Definition::Pattern(pattern, self.use_variable(var, span), place));
            unpacking.append(&mut bound.projections);
            return Ok(Some(var));
        };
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
        unpacking.append(&mut bound.projections);
        Ok(Some(var))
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
            _ => false,
        };
        is_inert && pattern.children().iter().all(|child| self.is_inert(child))
    }
}
