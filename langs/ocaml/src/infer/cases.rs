//! The cases of `match`, `function` and `try`, and patterns that bind polymorphic variables.
//!
//! OCaml generalises the variables of a case as it does those of a `let`. Nearly always such a
//! variable holds nothing of its type parameters, as in `Error _ as e`, and translation converts it
//! at each use. Otherwise, as in `match (id, 1) with (f, n) -> ..`, the whole value is made generic
//! and the variable is a projection of it.
//!
//! The scrutinee is a level deeper than the match, and the patterns two. So an existential type,
//! which has the level of its pattern, can escape neither into the scrutinee nor into the result.

use std::rc::Rc;

use super::Checker;
use super::binding::is_nonexpansive;
use super::env::Scoped;
use super::pattern::Bound;
use super::unifier::Subject;
use crate::source::Result;
use crate::syntax::{self, Constant, Label, PatternKind, Span};
use crate::typed::{Case, Expr, ExprKind, Pattern};
use crate::types::{Builtin, Equation, Node, Ty};

/// A case, with the part of its pattern that is being read.
#[derive(Clone, Copy)]
struct Source<'a> {
    pattern: &'a syntax::Pattern,
    guard: Option<&'a syntax::Expr>,
    body: &'a syntax::Expr,
}

impl<'a> Source<'a> {
    fn new(pattern: &'a syntax::Pattern, case: &'a syntax::Case) -> Self {
        Source { pattern, guard: case.guard.as_ref(), body: &case.body }
    }
}

/// A case whose pattern has been checked.
struct Head<'a> {
    source: Source<'a>,
    pattern: Pattern,
    bound: Bound<'a>,
    equations: Vec<Equation>,
}

fn whole_cases(cases: &[syntax::Case]) -> Vec<Source<'_>> {
    cases.iter().map(|case| Source::new(&case.pattern, case)).collect()
}

/// The cases for values and those for exceptions. An or-pattern with an `exception` in it is one
/// case for each alternative.
fn partition(cases: &[syntax::Case]) -> [Vec<Source<'_>>; 2] {
    let catches = |pattern: &syntax::Pattern| matches!(pattern.kind, PatternKind::Exception(_));
    let mut values = Vec::new();
    let mut handlers = Vec::new();
    for case in cases {
        let alternatives = match &case.pattern.kind {
            PatternKind::Or(alternatives) if alternatives.iter().any(catches) => alternatives,
            _ => std::slice::from_ref(&case.pattern),
        };
        for pattern in alternatives {
            match &pattern.kind {
                PatternKind::Exception(inner) => handlers.push(Source::new(inner, case)),
                _ => values.push(Source::new(pattern, case)),
            }
        }
    }
    [values, handlers]
}

impl<'a> Checker<'a> {
    pub(super) fn match_(
        &mut self,
        scrutinee: &'a syntax::Expr,
        cases: &'a [syntax::Case],
        span: Span,
        ty: Ty,
    ) -> Result<Expr> {
        let scrutinee = self.deeper(|checker| checker.infer(scrutinee))?;
        let [values, handlers] = partition(cases);
        if values.is_empty() {
            return self.error(span, "a `match` needs a case that is not an `exception`");
        }
        let has_copies = values.len() + handlers.len() > cases.len();
        let check =
            |checker: &mut Self| checker.match_value(scrutinee, [&values, &handlers], span, ty);
        if has_copies { self.expand(span, check) } else { check(self) }
    }

    /// `let pattern = value in body`, as a match of one case.
    pub(super) fn let_as_match(
        &mut self,
        binding: &'a syntax::Binding,
        body: &'a syntax::Expr,
        span: Span,
        ty: Ty,
    ) -> Result<Expr> {
        let scrutinee = self.deeper(|checker| match &binding.annotation {
            Some(scheme) => {
                let annotated = checker.declarations().annotation(&scheme.body)?;
                Ok(Expr { ty: annotated, ..checker.check(&binding.value, annotated)? })
            }
            None => checker.infer(&binding.value),
        })?;
        let case = Source { pattern: &binding.pattern, guard: None, body };
        self.match_value(scrutinee, [&[case], &[]], span, ty)
    }

    fn match_value(
        &mut self,
        mut scrutinee: Expr,
        [values, handlers]: [&[Source<'a>]; 2],
        span: Span,
        ty: Ty,
    ) -> Result<Expr> {
        let heads = self.heads(values, scrutinee.ty)?;
        let mut definitions = Vec::new();
        if let Some(params) = self.generalise_match(&heads, &scrutinee, !handlers.is_empty()) {
            scrutinee = self.define_whole(scrutinee, params, &mut definitions);
        }
        let mut cases = self.bodies(heads, (!definitions.is_empty()).then_some(&scrutinee), ty)?;
        // A match without cases would be a `try`.
        if cases.is_empty() {
            let body = self.expr(ExprKind::AssertFailure, ty, span);
            cases.push(Case { pattern: Pattern::any(scrutinee.ty), guard: None, body });
        }
        let handlers = self.handlers(handlers, ty)?;
        let kind = ExprKind::Match { scrutinee: Box::new(scrutinee), cases, handlers };
        Ok(self.with_definitions(definitions, self.expr(kind, ty, span)))
    }

    pub(super) fn try_(
        &mut self,
        body: &'a syntax::Expr,
        cases: &'a [syntax::Case],
        ty: Ty,
    ) -> Result<ExprKind> {
        let scrutinee = Box::new(self.check(body, ty)?);
        let handlers = self.handlers(&whole_cases(cases), ty)?;
        Ok(ExprKind::Match { scrutinee, cases: Vec::new(), handlers })
    }

    /// A `match` or `try` with cases for effects.
    pub(super) fn handle(
        &mut self,
        functions: &'a [syntax::Expr; 3],
        catches: bool,
        span: Span,
        ty: Ty,
    ) -> Result<Expr> {
        let function = self.use_library("Effect", "_match", span)?;
        let (_, rest) = self.unifier().expect_arrow(&Label::None, span, function.ty)?;
        let (record, result) = self.unifier().expect_arrow(&Label::None, span, rest)?;
        self.unifier().unify(Subject::Expression, span, result, ty)?;
        let Node::Named(decl, type_args) = self.program.types.node(record).clone() else {
            unreachable!("`_match` takes a record")
        };
        let fields = functions.iter().zip(0..).map(|(source, index)| {
            let field = self.field_at(decl, index, &type_args);
            self.field_value(source, field, Some("$effect"))
        });
        let cases = ExprKind::Product(fields.collect::<Result<_>>()?);
        let args =
            vec![self.constant(Constant::Bool(catches), span), self.expr(cases, record, span)];
        self.call(function, args)
    }

    /// The cases of a `function` from `param` to `result`.
    pub(super) fn cases(
        &mut self,
        cases: &'a [syntax::Case],
        param: Ty,
        result: Ty,
    ) -> Result<Vec<Case>> {
        let heads = self.heads(&whole_cases(cases), param)?;
        self.generalise_heads(&heads);
        self.bodies(heads, None, result)
    }

    fn handlers(&mut self, sources: &[Source<'a>], result: Ty) -> Result<Vec<Case>> {
        let exn = self.builtin(Builtin::Exn);
        let heads = self.heads(sources, exn)?;
        self.generalise_heads(&heads);
        self.program.catches_exhaustion |= !self.env.in_library()
            && heads.iter().any(|head| self.program.matches_exhaustion(&head.pattern));
        self.bodies(heads, None, result)
    }

    /// Checks the patterns of cases, and leaves out those that no value can match.
    fn heads(&mut self, sources: &[Source<'a>], ty: Ty) -> Result<Vec<Head<'a>>> {
        let outer = self.program.types.equations.len();
        let mut heads = Vec::new();
        for &source in sources {
            let mut bound = Bound::of_case(self.env.context.level);
            let pattern = self.at_pattern_level(|checker| {
                checker.possible_pattern(source.pattern, ty, &mut bound)
            })?;
            let equations = self.program.types.equations.split_off(outer);
            heads.extend(pattern.map(|pattern| Head { source, pattern, bound, equations }));
        }
        let patterns: Vec<_> = heads.iter().map(|head| &head.pattern).collect();
        self.close_rows(&patterns, heads.iter().any(|head| head.bound.has_tags));
        for (at, Head { source, pattern, .. }) in heads.iter().enumerate() {
            if let syntax::ExprKind::Unreachable = source.body.kind {
                self.check_refutation(&patterns[..at], pattern, source.pattern.span)?;
            }
        }
        Ok(heads)
    }

    fn at_pattern_level<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        self.deeper(|checker| checker.deeper(check))
    }

    /// Checks guards and bodies. With a `whole`, polymorphic variables are projections of it.
    fn bodies(
        &mut self,
        heads: Vec<Head<'a>>,
        whole: Option<&Expr>,
        result: Ty,
    ) -> Result<Vec<Case>> {
        let outer = self.program.types.equations.len();
        let cases = heads.into_iter().map(|mut head| {
            self.program.types.equations.append(&mut head.equations);
            let has_existentials = head.bound.has_existentials;
            let check =
                |checker: &mut Self| checker.scoped(|checker| checker.body(head, whole, result));
            let case = if has_existentials { self.at_pattern_level(check) } else { check(self) };
            self.program.types.equations.truncate(outer);
            case
        });
        cases.collect()
    }

    fn body(&mut self, head: Head<'a>, whole: Option<&Expr>, result: Ty) -> Result<Case> {
        let Head { source, mut pattern, mut bound, .. } = head;
        self.bind_all(&bound)?;
        let mut projections = whole.map_or(Vec::new(), |whole| self.project(&mut pattern, whole));
        projections.append(&mut bound.projections);
        let guard = source.guard.map(|guard| self.check_as(guard, Builtin::Bool)).transpose()?;
        let guard = guard.map(|guard| self.with_definitions(projections.clone(), guard));
        let body = self.check(source.body, result)?;
        Ok(Case { pattern, guard, body: self.with_definitions(projections, body) })
    }

    /// Generalises the variables of a match. Gives the type parameters of the scrutinee, if it has
    /// to be made generic.
    fn generalise_match(
        &mut self,
        heads: &[Head],
        scrutinee: &Expr,
        is_tried: bool,
    ) -> Option<Rc<[Ty]>> {
        let level = self.env.context.level;
        let types = &mut self.program.types;
        let mut consumed = Vec::new();
        if types.variables(&[scrutinee.ty]).into_iter().any(|var| types.is_deeper(var, level)) {
            if is_tried || !is_nonexpansive(scrutinee) {
                types.restrict(scrutinee.ty, level);
            }
            consumed = types.consumed_variables(scrutinee.ty);
        }
        let params = self.generalise_heads(heads);
        params.iter().any(|param| consumed.contains(param)).then(|| params.into())
    }

    fn generalise_heads(&mut self, heads: &[Head]) -> Vec<Ty> {
        let variables = heads.iter().flat_map(|head| &head.bound.variables);
        let types: Vec<_> =
            variables.map(|&(_, var)| self.program.variables[var].scheme.body).collect();
        let params = self.program.types.generalise(&types, self.env.context.level);
        if !params.is_empty() {
            heads.iter().for_each(|head| self.generalise_variables(&head.bound, &params));
        }
        params
    }
}
