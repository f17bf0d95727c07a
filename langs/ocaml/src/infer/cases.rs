//! The cases of `match`, `function` and `try`, and patterns that bind polymorphic variables.
//!
//! OCaml generalises the variables of a case as it does those of a `let`. Nearly always such a
//! variable holds nothing of its type parameters, as in `Error _ as e`, and translation converts it
//! at each use. Otherwise, as in `match (id, 1) with (f, n) -> ..`, the whole value is made generic
//! and the variable is a *projection*: a generic value that takes the whole apart again.

use std::rc::Rc;

use super::Checker;
use super::binding::is_nonexpansive;
use super::env::Scoped;
use super::pattern::Bound;
use crate::source::Result;
use crate::syntax::{self, PatternKind, Span};
use crate::typed::{Case, Definition, Expr, ExprKind, Pattern};
use crate::types::{Builtin, Ty};

/// A case, with the part of its pattern that is being read.
type Source<'a> = (&'a syntax::Pattern, &'a syntax::Case);

/// A case whose pattern has been checked.
struct Head<'a> {
    source: &'a syntax::Case,
    pattern: Pattern,
    bound: Bound<'a>,
}

fn whole_cases(cases: &[syntax::Case]) -> Vec<Source<'_>> {
    cases.iter().map(|case| (&case.pattern, case)).collect()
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
                PatternKind::Exception(inner) => handlers.push((&**inner, case)),
                _ => values.push((pattern, case)),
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
        let mut scrutinee = self.deeper(|checker| checker.infer(scrutinee))?;
        let [values, handlers] = partition(cases);
        if values.is_empty() {
            return self.error(span, "a `match` needs a case that is not an `exception`");
        }
        let has_copies = values.len() + handlers.len() > cases.len();
        let check = |checker: &mut Self| {
            let heads = checker.heads(&values, scrutinee.ty)?;
            let mut definitions = Vec::new();
            let params = checker.generalise_match(&heads, &scrutinee, !handlers.is_empty());
            if let Some(params) = params {
                scrutinee = checker.define_whole(scrutinee, params, &mut definitions);
            }
            let cases =
                checker.bodies(heads, (!definitions.is_empty()).then_some(&scrutinee), ty)?;
            let handlers = checker.handlers(&handlers, ty)?;
            let kind = ExprKind::Match { scrutinee: Box::new(scrutinee), cases, handlers };
            Ok(checker.with_definitions(definitions, checker.expr(kind, ty, span)))
        };
        if has_copies { self.expand(span, check) } else { check(self) }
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
        let heads = sources.iter().map(|&source| self.case_head(source, exn));
        let heads: Vec<_> = heads.collect::<Result<_>>()?;
        self.program.catches_exhaustion |= !self.env.in_library()
            && heads.iter().any(|head| self.program.matches_exhaustion(&head.pattern));
        self.bodies(heads, None, result)
    }

    /// Checks patterns a level deeper, so that their variables can be generalised.
    fn heads(&mut self, sources: &[Source<'a>], ty: Ty) -> Result<Vec<Head<'a>>> {
        self.deeper(|checker| sources.iter().map(|&source| checker.case_head(source, ty)).collect())
    }

    fn case_head(&mut self, (pattern, source): Source<'a>, ty: Ty) -> Result<Head<'a>> {
        let mut bound = Bound::default();
        Ok(Head { source, pattern: self.pattern(pattern, ty, &mut bound)?, bound })
    }

    /// Checks guards and bodies. With a `whole`, polymorphic variables are projections of it.
    fn bodies(
        &mut self,
        heads: Vec<Head<'a>>,
        whole: Option<&Expr>,
        result: Ty,
    ) -> Result<Vec<Case>> {
        let cases = heads.into_iter().map(|Head { source, mut pattern, bound }| {
            self.scoped(|checker| {
                checker.bind_all(&bound)?;
                let projections =
                    whole.map_or(Vec::new(), |whole| checker.project(&mut pattern, whole));
                let guard =
                    source.guard.as_ref().map(|guard| checker.check_as(guard, Builtin::Bool));
                let guard = guard
                    .transpose()?
                    .map(|guard| checker.with_definitions(projections.clone(), guard));
                let body = checker.check(&source.body, result)?;
                Ok(Case { pattern, guard, body: checker.with_definitions(projections, body) })
            })
        });
        cases.collect()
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

    /// Makes each variable polymorphic in those of `params` that its type has.
    pub(super) fn generalise_variables(&mut self, bound: &Bound, params: &[Ty]) {
        for &(_, var) in &bound.variables {
            let scheme = &mut self.program.variables[var].scheme;
            let own = self.program.types.variables(&[scheme.body]).into_iter();
            scheme.params = own.filter(|param| params.contains(param)).collect();
        }
    }

    /// Binds a polymorphic value that a pattern will take apart, and gives a use of it.
    pub(super) fn define_whole(
        &mut self,
        value: Expr,
        params: Rc<[Ty]>,
        out: &mut Vec<Definition>,
    ) -> Expr {
        let whole = self.variable("whole", value.ty);
        self.program.variables[whole].scheme.params = params.clone();
        self.program.variables[whole].instances.push(params.clone());
        let read = Expr { kind: ExprKind::Variable(whole, params), ..value };
        out.push(Definition::Value(whole, value));
        read
    }

    /// Takes the polymorphic variables out of `pattern`, and defines them as projections of `whole`.
    pub(super) fn project(&mut self, pattern: &mut Pattern, whole: &Expr) -> Vec<Definition> {
        let mut variables = Vec::new();
        pattern.variables(&mut variables);
        variables.retain(|&var| !self.program.variables[var].scheme.params.is_empty());
        let projections = variables.iter().map(|&var| {
            let ty = self.program.variables[var].scheme.body;
            let part = self.variable("part", ty);
            let mut pattern = pattern.clone();
            pattern.rename(&|bound| (bound == var).then_some(part));
            pattern.prune();
            let body = self.program.use_variable(part, whole.place);
            let cases = vec![Case { pattern, guard: None, body }];
            let kind =
                ExprKind::Match { scrutinee: Box::new(whole.clone()), cases, handlers: Vec::new() };
            Definition::Value(var, Expr { kind, ty, place: whole.place })
        });
        let projections = projections.collect();
        pattern.rename(&|bound| (!variables.contains(&bound)).then_some(bound));
        projections
    }
}
