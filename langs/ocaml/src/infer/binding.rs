//! `let` and `let rec`, with the relaxed value restriction.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Checker;
use super::declare::{Others, Variables};
use super::env::{Meaning, Scoped};
use super::pattern::Bound;
use super::unifier::Subject;
use super::value::Target;
use crate::matching::is_ignored;
use crate::source::{Place, Result};
use crate::syntax::{self, ExprKind as Source, Label, Span};
use crate::typed::{Definition, Expr, ExprKind, Marked, Pattern, VarId};
use crate::types::{Node, Scheme, Ty};

/// A binding whose pattern and annotation have been read.
struct Head<'a> {
    source: &'a syntax::Binding,
    pattern: Pattern,
    bound: Bound<'a>,
    /// The variables of its `'a.` or `type a.` annotation.
    explicit: Vec<Ty>,
}

impl<'a> Checker<'a> {
    /// Checks bindings and brings their names into scope. `local` is the span of a `let .. in`.
    pub(super) fn bindings(
        &mut self,
        group: &'a syntax::Bindings,
        local: Option<Span>,
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        let (heads, mut values) = self.deeper(|checker| {
            let heads = group.bindings.iter().map(|source| checker.head(source));
            let heads = heads.collect::<Result<Vec<_>>>()?;
            let names = heads.iter().flat_map(|head| &head.bound.variables);
            checker.env.distinct("the variable", names.map(|&(name, _)| name))?;
            let values = checker.scoped(|checker| {
                if group.recursive {
                    heads.iter().try_for_each(|head| checker.bind_recursive(head))?;
                }
                heads
                    .iter()
                    .map(|head| checker.bound_value(head, local.is_none()))
                    .collect::<Result<Vec<_>>>()
            })?;
            Result::Ok((heads, values))
        })?;
        for (head, value) in heads.iter().zip(&mut values) {
            self.check_generalisable(value, &head.explicit)?;
            if !is_nonexpansive(value) {
                self.program.types.restrict(value.ty, self.env.context.level);
            }
            if let (true, Some(var)) = (head.source.tail_mod_cons, head.pattern.as_variable()) {
                self.mark_tail_mod_cons(var, &head.source.value, value, local.is_none());
            }
            for &(name, var) in head.bound.variables.iter().filter(|_| local.is_none()) {
                self.program.variables[var].name = self.env.qualified(name);
            }
        }
        if group.recursive {
            return self.define_recursive(&heads, values, out);
        }
        let types: Vec<_> = heads.iter().map(|head| head.pattern.ty).collect();
        let generalised =
            FxHashSet::from_iter(self.program.types.generalise(&types, self.env.context.level));
        for (head, mut value) in heads.into_iter().zip(values) {
            let mut params = self.program.types.variables(&[value.ty]);
            params.retain(|var| generalised.contains(var) || head.explicit.contains(var));
            if params.len() > ilx::limits::BINDERS {
                return value
                    .place
                    .error(format!("a type may have at most {} variables", ilx::limits::BINDERS));
            }
            // OCaml reads a lone local binding that has a constructor as a `match`, which fails as a
            // whole, and evaluates a tuple from left to right.
            let pattern = head.source.pattern.bare();
            let as_match = local.filter(|_| group.bindings.len() == 1 && pattern.has_constructor());
            if let ExprKind::Product(parts) = &mut value.kind
                && as_match.is_some()
                && pattern.is_tuple()
                && params.is_empty()
            {
                parts.iter_mut().for_each(|part| *part = self.save(part.take(), out));
            }
            let place = self.place(as_match.unwrap_or(pattern.span));
            self.define(head, value, params.into(), place, out)?;
        }
        Ok(())
    }

    /// A call is special only if it gives all the parameters of the first `fun`, so any that were
    /// merged with those are split off again.
    fn mark_tail_mod_cons(
        &mut self,
        var: VarId,
        source: &syntax::Expr,
        value: &mut Expr,
        is_item: bool,
    ) {
        let ExprKind::Function(params, body) = &mut value.kind else { return };
        let arity = super::function::arity(source);
        if (1..params.len()).contains(&arity) {
            **body = self.lambda(params.split_off(arity), body.take());
        }
        let context = &self.env.context;
        let is_global = is_item && !context.is_local && context.expanding.is_none();
        self.program.tail_mod_cons.push(Marked {
            var,
            params: params.clone(),
            result: body.ty,
            is_global,
        });
    }

    fn head(&mut self, source: &'a syntax::Binding) -> Result<Head<'a>> {
        let level = self.env.context.level;
        let (explicit, ty) = match &source.annotation {
            None => (Vec::new(), self.unifier().unknown()),
            Some(scheme) if scheme.locally_abstract => {
                let rigid =
                    scheme.variables.iter().map(|name| Node::Rigid(level, Some(name.text.clone())));
                let explicit: Vec<_> = rigid.map(|node| self.program.types.add(node)).collect();
                let ty = self.with_abstract_types(source, &explicit, |c| {
                    c.declarations().annotation(&scheme.body)
                })?;
                (explicit, ty)
            }
            Some(scheme) => {
                let variables = &mut Variables::new(&[], &[], Others::Inferred);
                self.declarations().explicit_scheme(scheme, variables, level)?
            }
        };
        let mut bound = Bound::default();
        let equations = self.program.types.equations.len();
        let pattern = self.pattern(&source.pattern, ty, &mut bound)?;
        self.program.types.equations.truncate(equations);
        if bound.has_existentials {
            let message =
                "only a lone `let .. in` or a case can match a constructor with existential types";
            return self.error(source.pattern.span, message);
        }
        self.close_rows(&[&pattern], bound.has_tags);
        Ok(Head { source, pattern, bound, explicit })
    }

    /// Runs `check` with the names of a `type a.` annotation in scope.
    fn with_abstract_types<T>(
        &mut self,
        source: &syntax::Binding,
        explicit: &[Ty],
        check: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.scoped(|checker| {
            let scheme = source.annotation.iter().filter(|scheme| scheme.locally_abstract);
            for (name, &rigid) in scheme.flat_map(|scheme| &scheme.variables).zip(explicit) {
                checker.env.bind(&name.text, Meaning::Rigid(rigid));
            }
            check(checker)
        })
    }

    fn bound_value(&mut self, head: &Head<'a>, is_item: bool) -> Result<Expr> {
        let source = head.source;
        let ty = head.pattern.ty;
        let is_named = head.pattern.as_variable().is_some()
            && (is_item || super::function::arity(&source.value) > 0);
        let name = is_named.then(|| head.bound.variables[0].0.text.clone());
        let value = self.enclosed(name, &source.value, |checker| {
            checker.with_abstract_types(source, &head.explicit, |checker| match source.annotation {
                Some(_) => checker.argument(&source.value, ty),
                None => checker.check(&source.value, ty),
            })
        })?;
        Ok(Expr { ty, ..value })
    }

    /// Refuses a value that cannot be polymorphic in the variables of its annotation.
    pub(super) fn check_generalisable(&self, value: &Expr, explicit: &[Ty]) -> Result<()> {
        if explicit.is_empty() || is_nonexpansive(value) {
            return Ok(());
        }
        if self.program.types.consumed_variables(value.ty).iter().any(|var| explicit.contains(var))
        {
            let ty = self.show(value.ty);
            return value
                .place
                .error(format!("this is not a value, so `{ty}` cannot be polymorphic"));
        }
        Ok(())
    }

    fn define(
        &mut self,
        head: Head<'a>,
        value: Expr,
        params: Rc<[Ty]>,
        place: Place,
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        let scheme = Scheme { params, body: value.ty };
        if let Some(var) = head.pattern.as_variable() {
            // Another name for a value needs no code, unless it must stop being lazy in an operand.
            let alias = match &value.kind {
                ExprKind::Variable(original, args) => {
                    Some(Target::Variable(*original, args.clone()))
                }
                ExprKind::Primitive(p) if !matches!(&*p.name, "%andalso" | "%orelse") => {
                    Some(Target::Primitive(p.clone()))
                }
                _ => None,
            };
            if let Some(target) = alias {
                self.bind_value(head.bound.variables[0].0, scheme, target);
                return Ok(());
            }
            self.program.variables[var].scheme = scheme;
            out.push(Definition::Value(var, value));
        } else if is_ignored(&head.pattern) && matches!(value.kind, ExprKind::Variable(..)) {
            // It may be a member of a `let rec` that has no value yet.
        } else if scheme.params.is_empty() || head.bound.variables.is_empty() {
            out.push(Definition::Pattern(head.pattern, value, place));
        } else {
            let mut pattern = head.pattern;
            self.generalise_variables(&head.bound, &scheme.params);
            let whole = self.define_whole(value, scheme.params, out);
            let projections = self.project(&mut pattern, &whole);
            out.push(Definition::Pattern(pattern, whole, place));
            out.extend(projections);
        }
        out.extend(head.bound.projections.iter().cloned());
        self.bind_all(&head.bound)
    }

    /// Brings a name into scope for its own `let rec`, polymorphic only as it is annotated.
    fn bind_recursive(&mut self, head: &Head<'a>) -> Result<()> {
        let Some(var) = head.pattern.as_variable() else {
            return self.error(head.source.pattern.span, "`let rec` can bind only variables");
        };
        self.program.variables[var].scheme.params = head.explicit.as_slice().into();
        self.bind_variable(head.bound.variables[0].0, var);
        self.sketch(&head.source.value, head.pattern.ty)
    }

    /// Gives `ty` the labels and annotations that can be seen without checking `source`, so that
    /// recursive calls can use them.
    fn sketch(&mut self, source: &syntax::Expr, mut ty: Ty) -> Result<()> {
        match &source.kind {
            Source::Function(parameters, body) => {
                for parameter in parameters {
                    let param;
                    (param, ty) = self.unifier().expect_arrow(&parameter.label, source.span, ty)?;
                    let syntax::Pattern { kind, span } = &parameter.pattern;
                    if let syntax::PatternKind::Constraint(_, annotation) = kind
                        && parameter.default.is_none()
                        && let Ok(annotated) = self.declarations().annotation(annotation)
                    {
                        self.unifier().unify(Subject::Pattern, *span, annotated, param)?;
                    }
                }
                self.sketch(body, ty)
            }
            Source::LetModule(.., body) if matches!(body.kind, Source::Function(..)) => {
                self.sketch(body, ty)
            }
            Source::Cases(..) => {
                self.unifier().expect_arrow(&Label::None, source.span, ty).map(drop)
            }
            // An annotation that cannot be read yet is left to the real check.
            Source::Constraint(_, annotation) => match self.declarations().annotation(annotation) {
                Ok(annotated) => {
                    self.unifier().unify(Subject::Expression, source.span, annotated, ty)
                }
                Err(_) => Ok(()),
            },
            _ => Ok(()),
        }
    }

    fn define_recursive(
        &mut self,
        heads: &[Head<'a>],
        values: Vec<Expr>,
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        let vars: Vec<VarId> = heads.iter().map(|head| head.bound.variables[0].1).collect();
        let mut group: Vec<_> = vars.into_iter().zip(values).collect();
        let level = self.env.context.level;
        let mut data = Vec::new();
        for (index, (var, value)) in group.iter().enumerate().filter(|(_, (_, v))| !v.is_function())
        {
            self.program.recursive_data.insert(*var);
            super::recursion::check_member(&mut self.program, &group, index)?;
            data.push((value, &heads[index]));
        }
        let is_cyclic = group.iter().any(|(var, _)| self.program.cyclic.contains(var));
        let is_computed_cycle = is_cyclic && !data.iter().all(|(value, _)| value.is_inert());
        // A member that must be computed only once lives in one variable. It can be converted to
        // another type, but not if values of that type go into it, or if it is part of a cycle.
        let mut fixed = Vec::new();
        for (value, head) in data {
            if is_computed_cycle || !value.is_inert() {
                let types = &self.program.types;
                let own = if is_cyclic {
                    types.variables(&[value.ty])
                } else {
                    types.consumed_variables(value.ty)
                };
                let is_annotated = own.iter().any(|var| head.explicit.contains(var));
                fixed.extend(own);
                if is_annotated {
                    return value.place.unsupported("a polymorphic `let rec` of a computed value");
                }
            }
        }
        for &var in &fixed {
            self.program.types.keep_monomorphic(var, level);
        }
        let mut free =
            self.program.types.variables(&Vec::from_iter(group.iter().map(|(_, v)| v.ty)));
        free.retain(|var| !fixed.contains(var));
        let shared = self.program.types.generalise(&free, level);
        for (head, (var, value)) in heads.iter().zip(&group) {
            let params: Rc<[Ty]> = head.explicit.iter().chain(&shared).copied().collect();
            let is_open = |own: Vec<Ty>| own.iter().any(|ty| params.contains(ty));
            if value.is_function() || is_open(self.program.types.variables(&[value.ty])) {
                self.program.variables[*var].scheme.params = params;
            }
            self.bind_all(&head.bound)?;
        }
        if is_cyclic {
            self.tie_at_each_use(&mut group)?;
        }
        out.push(Definition::Recursive(group));
        Ok(())
    }
}

/// Whether OCaml generalises every variable in the type of `value`, because running it cannot
/// leave mutable state in the result.
pub fn is_nonexpansive(value: &Expr) -> bool {
    let all = |parts: Vec<&Expr>| parts.into_iter().all(is_nonexpansive);
    match &value.kind {
        ExprKind::Function(..) | ExprKind::Polymorphic(_) => true,
        ExprKind::Apply(..) => value.is_raise() && all(value.children()),
        ExprKind::Array(items) => items.is_empty(),
        ExprKind::Sequence(steps) => steps.last().is_some_and(is_nonexpansive),
        ExprKind::If(parts) => all(parts[1..].iter().collect()),
        ExprKind::Match { handlers, .. } if !handlers.is_empty() => false,
        ExprKind::Let(definitions, _)
            if definitions.iter().any(|d| matches!(d, Definition::Exception(_))) =>
        {
            false
        }
        ExprKind::MutableRecord(_) | ExprKind::SetField(..) => false,
        ExprKind::Update(update) if update.is_mutable => false,
        ExprKind::While(_) | ExprKind::For(..) => false,
        _ => all(value.children()),
    }
}
