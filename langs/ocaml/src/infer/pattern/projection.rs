//! Variables of a pattern that are polymorphic in what they hold, as `f` is in `(f, n) = (id, 1)`.
//!
//! The whole value is generic, and such a variable is a *projection*: a generic value that takes
//! the whole apart again. It repeats no test, since a mutable field may have changed by then. If the
//! variable is in several alternatives, the match records which one it took.

use std::rc::Rc;

use super::Bound;
use crate::infer::Checker;
use crate::infer::env::Scoped;
use crate::source::Result;
use crate::syntax::{self, Constant};
use crate::typed::{Case, Definition, Expr, ExprKind, Pattern, PatternKind, VarId};
use crate::types::{Builtin, Scheme, Ty};

impl<'a> Checker<'a> {
    /// Makes each variable polymorphic in those of `params` that its type has.
    pub(in crate::infer) fn generalise_variables(&mut self, bound: &Bound, params: &[Ty]) {
        for &(_, var) in &bound.variables {
            let scheme = &mut self.program.variables[var].scheme;
            if !scheme.params.is_empty() {
                continue;
            }
            let own = self.program.types.variables(&[scheme.body]).into_iter();
            scheme.params = own.filter(|param| params.contains(param)).collect();
        }
    }

    /// Binds a polymorphic value that a pattern will take apart, and gives a use of it.
    pub(in crate::infer) fn define_whole(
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

    /// A pattern that looks inside a polymorphic field, of type `ty`.
    pub(in crate::infer) fn instance_pattern(
        &mut self,
        source: &'a syntax::Pattern,
        ty: Ty,
        scheme: Scheme,
        bound: &mut Bound<'a>,
    ) -> Result<Pattern> {
        let level = self.env.context.level;
        let first = bound.variables.len();
        let (args, mut inner) = self.deeper(|checker| {
            let args = checker.unifier().instantiate(&scheme.params);
            let body = checker.program.types.substitute(scheme.body, &scheme.params, &args);
            checker.pattern(source, body, bound).map(|inner| (args, inner))
        })?;
        let instance =
            |inner| Pattern { kind: PatternKind::Instance(args.clone(), Box::new(inner)), ty };
        // The other alternatives have no such field to take apart again.
        if bound.is_in_alternative {
            args.iter().for_each(|&arg| {
                self.program.types.keep_monomorphic(arg, bound.outer.unwrap_or(level))
            });
            return Ok(instance(inner));
        }
        let params = self.program.types.generalise(&args, level);
        let own = Bound { variables: bound.variables[first..].to_vec(), ..Bound::default() };
        self.generalise_variables(&own, &params);
        let field = self.variable("field", ty);
        let whole = self.expr(ExprKind::Variable(field, args.clone()), inner.ty, source.span);
        bound.projections.extend(self.project(&mut inner, &whole));
        Ok(Pattern { kind: PatternKind::Bind(field, Box::new(instance(inner))), ty })
    }

    /// Takes the polymorphic variables out of `pattern`, and defines them as projections of `whole`.
    pub(in crate::infer) fn project(
        &mut self,
        pattern: &mut Pattern,
        whole: &Expr,
    ) -> Vec<Definition> {
        let mut variables = Vec::new();
        pattern.variables(&mut variables);
        variables.retain(|&var| !self.program.variables[var].scheme.params.is_empty());
        variables.into_iter().map(|var| self.projection(var, pattern, whole)).collect()
    }

    fn projection(&mut self, var: VarId, pattern: &mut Pattern, whole: &Expr) -> Definition {
        let ty = self.program.variables[var].scheme.body;
        let place = whole.place;
        let match_ = |scrutinee, cases| Expr {
            kind: ExprKind::Match { scrutinee: Box::new(scrutinee), cases, handlers: Vec::new() },
            ty,
            place,
        };
        let part = self.variable("part", ty);
        let reads = self.paths(pattern, var, part).into_iter().map(|pattern| {
            let body = self.program.use_variable(part, place);
            match_(whole.clone(), vec![Case { pattern, guard: None, body }])
        });
        let mut reads: Vec<_> = reads.collect();
        if reads.len() == 1 {
            unbind(pattern, var, None, &mut 0);
            return Definition::Value(var, reads.remove(0));
        }
        let int = self.builtin(Builtin::Int);
        let choice = self.variable("alternative", int);
        unbind(pattern, var, Some(choice), &mut 0);
        let cases = reads.into_iter().zip(0..).map(|(body, n)| Case {
            pattern: Pattern { kind: PatternKind::Constant(Constant::Int(n)), ty: int },
            guard: None,
            body,
        });
        Definition::Value(var, match_(self.program.use_variable(choice, place), cases.collect()))
    }

    /// For each place where `pattern` binds `var`, a pattern that only leads there, and binds `part`.
    fn paths(&mut self, pattern: &Pattern, var: VarId, part: VarId) -> Vec<Pattern> {
        if let PatternKind::Bind(own, inner) = &pattern.kind
            && *own == var
        {
            let mut inner = inner.clone();
            self.keep_constructors(&mut inner);
            return vec![Pattern { kind: PatternKind::Bind(part, inner), ty: pattern.ty }];
        }
        let is_step = !matches!(
            pattern.kind,
            PatternKind::Bind(..) | PatternKind::Mark(..) | PatternKind::Or(_)
        );
        let mut found = Vec::new();
        for (index, child) in pattern.children().iter().enumerate() {
            for mut path in self.paths(child, var, part) {
                if is_step {
                    let mut step = pattern.clone();
                    step.children_mut().iter_mut().for_each(|own| own.kind = PatternKind::Any);
                    step.children_mut()[index] = path;
                    path = step;
                }
                found.push(path);
            }
        }
        found
    }

    /// Leaves of the pattern under an `as` only what gives the variable its type, and cannot change.
    fn keep_constructors(&mut self, pattern: &mut Pattern) {
        let is_tuple = self.known_decl(pattern.ty).is_none();
        match &mut pattern.kind {
            PatternKind::Bind(_, inner) | PatternKind::Mark(.., inner) => {
                pattern.kind = std::mem::replace(&mut inner.kind, PatternKind::Any);
                return self.keep_constructors(pattern);
            }
            PatternKind::Construct(..) | PatternKind::Tag { .. } | PatternKind::Or(_) => {}
            PatternKind::Product(_) if is_tuple => {}
            kind => *kind = PatternKind::Any,
        }
        pattern.children_mut().iter_mut().for_each(|child| self.keep_constructors(child));
    }
}

/// Stops `pattern` from binding `var`. Each place that did gives its number to `choice` instead.
fn unbind(pattern: &mut Pattern, var: VarId, choice: Option<VarId>, count: &mut i64) {
    match &mut pattern.kind {
        PatternKind::Bind(own, inner) if *own == var => {
            let inner = std::mem::replace(&mut **inner, Pattern::any(pattern.ty));
            pattern.kind = match choice {
                Some(choice) => PatternKind::Mark(choice, *count, Box::new(inner)),
                None => inner.kind,
            };
            *count += 1;
        }
        _ => pattern.children_mut().iter_mut().for_each(|child| unbind(child, var, choice, count)),
    }
}
