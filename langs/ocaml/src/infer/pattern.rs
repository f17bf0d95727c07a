//! Patterns.

use super::Checker;
use super::env::Scoped;
use super::unifier::Subject;
use crate::limits;
use crate::source::Result;
use crate::syntax::{self, Name, PatternKind as Source, Span};
use crate::typed::{Pattern, PatternKind, Tag, VarId};
use crate::types::{Builtin, Node, Scheme, Ty};

/// The variables that a pattern binds, which are not yet in scope.
#[derive(Default)]
pub struct Bound<'a> {
    pub variables: Vec<(&'a Name, VarId)>,
    /// In a later alternative of an or-pattern, the variables of the first.
    shared: Vec<(&'a Name, VarId)>,
}

impl<'a> Checker<'a> {
    /// Checks a pattern and brings its variables into scope.
    pub(super) fn bind_pattern(&mut self, source: &'a syntax::Pattern, ty: Ty) -> Result<Pattern> {
        let mut bound = Bound::default();
        let pattern = self.pattern(source, ty, &mut bound)?;
        self.bind_all(&bound)?;
        Ok(pattern)
    }

    pub(super) fn bind_all(&mut self, bound: &Bound<'a>) -> Result<()> {
        if bound.variables.len() > 1 {
            self.env.distinct("the variable", bound.variables.iter().map(|&(name, _)| name))?;
        }
        for &(name, var) in &bound.variables {
            match self.program.types.node(self.program.variables[var].scheme.body).clone() {
                // The variable of a polymorphic field holds a value that takes type arguments.
                Node::Forall(params, body) => {
                    let target = super::value::Target::Variable(var, params.clone());
                    self.bind_value(name, Scheme { params, body }, target);
                }
                _ => self.bind_variable(name, var),
            }
        }
        Ok(())
    }

    pub(super) fn pattern(
        &mut self,
        source: &'a syntax::Pattern,
        ty: Ty,
        bound: &mut Bound<'a>,
    ) -> Result<Pattern> {
        let (subject, span) = (Subject::Pattern, source.span);
        let kind = match &source.kind {
            Source::Any => PatternKind::Any,
            Source::Variable(name) => {
                return Ok(Pattern::variable(self.pattern_variable(name, ty, bound)?, ty));
            }
            Source::Alias(inner, name) => {
                let inner = self.pattern(inner, ty, bound)?;
                let alias = self.alias_type(&inner, span)?;
                PatternKind::Bind(self.pattern_variable(name, alias, bound)?, Box::new(inner))
            }
            Source::Constant(constant) => {
                self.unifier().expect_named(
                    subject,
                    span,
                    super::build::type_of(constant).decl(),
                    ty,
                )?;
                PatternKind::Constant(constant.clone())
            }
            Source::Range(low, high) => {
                self.unifier().expect_named(subject, span, Builtin::Char.decl(), ty)?;
                PatternKind::Range(*low, *high)
            }
            Source::Tuple(parts) => {
                let types = self.unifier().expect_tuple(subject, span, parts.len(), ty)?;
                PatternKind::Product(self.patterns(parts, types.iter().copied(), bound)?)
            }
            Source::Construct(path, argument) => {
                let (tag, types) = self.constructor(subject, path, ty)?;
                let args = match argument.as_deref() {
                    Some(syntax::Pattern { kind: Source::Any, .. }) => {
                        let args = types.iter().copied().map(Pattern::any).collect();
                        return Ok(Pattern { kind: PatternKind::Construct(tag, args), ty });
                    }
                    Some(syntax::Pattern { kind: Source::Tuple(args), .. }) if types.len() > 1 => {
                        args
                    }
                    Some(single) => std::slice::from_ref(single),
                    None => &[],
                };
                if args.len() != types.len() {
                    return self.wrong_arity(path, types.len(), args.len());
                }
                PatternKind::Construct(tag, self.patterns(args, types.iter().copied(), bound)?)
            }
            Source::List { items, .. } if items.len() > limits::LIST_PATTERN => {
                let limit = limits::LIST_PATTERN;
                return self.error(span, format!("a list pattern may have at most {limit} items"));
            }
            Source::List { items, tail } => {
                let element =
                    self.unifier().expect_named(subject, span, Builtin::List.decl(), ty)?[0];
                let items = self.patterns(items, std::iter::repeat(element), bound)?;
                let construct = |tag, args| Pattern { kind: PatternKind::Construct(tag, args), ty };
                let tail = match tail {
                    Some(tail) => self.pattern(tail, ty, bound)?,
                    None => construct(Tag::NIL, Vec::new()),
                };
                let items = items.into_iter().rev();
                return Ok(items.fold(tail, |rest, item| construct(Tag::CONS, vec![item, rest])));
            }
            Source::Array(items) => {
                let element =
                    self.unifier().expect_named(subject, span, Builtin::Array.decl(), ty)?[0];
                PatternKind::Array(self.patterns(items, std::iter::repeat(element), bound)?)
            }
            Source::Record(fields) => self.record_pattern(fields, span, ty, bound)?,
            Source::Or(alternatives) => self.or_pattern(alternatives, ty, bound)?,
            Source::Lazy(inner) => {
                let value =
                    self.unifier().expect_named(subject, span, Builtin::Lazy.decl(), ty)?[0];
                self.require("Runtime", "force")?;
                PatternKind::Lazy(Box::new(self.pattern(inner, value, bound)?))
            }
            Source::Exception(_) => {
                return self
                    .error(span, "an `exception` pattern must be a whole case of a `match`");
            }
            Source::Open(path, inner) => {
                return self.scoped(|checker| {
                    let module = checker.lookup_module(path)?;
                    checker.modules().import(&module, false, path.span())?;
                    checker.pattern(inner, ty, bound)
                });
            }
            Source::Constraint(inner, annotation) => {
                let annotated = self.declarations().annotation(annotation)?;
                self.unifier().unify(subject, span, annotated, ty)?;
                let inner = self.pattern(inner, annotated, bound)?;
                // An annotation keeps an enclosing `as` from generalising the type.
                PatternKind::Or(vec![inner])
            }
        };
        Ok(Pattern { kind, ty })
    }

    fn patterns(
        &mut self,
        sources: &'a [syntax::Pattern],
        types: impl Iterator<Item = Ty>,
        bound: &mut Bound<'a>,
    ) -> Result<Vec<Pattern>> {
        sources.iter().zip(types).map(|(source, ty)| self.pattern(source, ty, bound)).collect()
    }

    fn pattern_variable(&mut self, name: &'a Name, ty: Ty, bound: &mut Bound<'a>) -> Result<VarId> {
        let var = match bound.shared.iter().find(|(shared, _)| shared.text == name.text) {
            Some(&(_, var)) => {
                let first = self.program.variables[var].scheme.body;
                self.unifier().unify(Subject::Pattern, name.span, ty, first)?;
                var
            }
            None => self.variable(name.text.clone(), ty),
        };
        bound.variables.push((name, var));
        Ok(var)
    }

    fn or_pattern(
        &mut self,
        sources: &'a [syntax::Pattern],
        ty: Ty,
        bound: &mut Bound<'a>,
    ) -> Result<PatternKind> {
        let start = bound.variables.len();
        let mut alternatives = vec![self.pattern(&sources[0], ty, bound)?];
        let first = &bound.variables[start..];
        for source in &sources[1..] {
            let mut own = Bound { variables: Vec::new(), shared: first.to_vec() };
            alternatives.push(self.pattern(source, ty, &mut own)?);
            self.env.distinct("the variable", own.variables.iter().map(|&(name, _)| name))?;
            let lone = |one: &[(&'a Name, VarId)], other: &[(&'a Name, VarId)]| {
                one.iter().copied().find(|&(_, var)| other.iter().all(|&(_, own)| own != var))
            };
            if let Some((name, _)) = lone(first, &own.variables).or(lone(&own.variables, first)) {
                let message = format!("`{}` must be bound on both sides of `|`", name.text);
                return self.error(name.span, message);
            }
        }
        Ok(PatternKind::Or(alternatives))
    }

    /// The most general type of the values that `pattern` matches.
    fn alias_type(&mut self, pattern: &Pattern, span: Span) -> Result<Ty> {
        match &pattern.kind {
            PatternKind::Bind(_, inner) => self.alias_type(inner, span),
            PatternKind::Or(alternatives) if alternatives.len() > 1 => {
                let ty = self.unifier().unknown();
                for alternative in alternatives {
                    let own = self.alias_type(alternative, span)?;
                    self.unifier().unify(Subject::Pattern, span, own, ty)?;
                }
                Ok(ty)
            }
            PatternKind::Product(parts) if self.known_decl(pattern.ty).is_none() => {
                let parts = parts.iter().map(|part| self.alias_type(part, span));
                let tuple = Node::Tuple(parts.collect::<Result<_>>()?);
                Ok(self.program.types.add(tuple))
            }
            PatternKind::Construct(Tag::Variant { index, .. }, args) => {
                let Some(decl) = self.known_decl(pattern.ty) else { return Ok(pattern.ty) };
                let count = self.program.types.decls[decl].params.len();
                let type_args = self.unifier().unknowns(count);
                for (arg, &ty) in args.iter().zip(&*self.constructor_at(decl, *index, &type_args).1)
                {
                    let own = self.alias_type(arg, span)?;
                    self.unifier().unify(Subject::Pattern, span, own, ty)?;
                }
                Ok(self.program.types.add(Node::Named(decl, type_args)))
            }
            _ => Ok(pattern.ty),
        }
    }
}
