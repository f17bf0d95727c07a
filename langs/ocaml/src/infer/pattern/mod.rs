//! Patterns.

mod alias;
mod constructor;
mod projection;
mod refutation;
mod variant;

use super::Checker;
use super::env::{Meaning, Scoped};
use super::unifier::Subject;
use crate::limits;
use crate::source::Result;
use crate::syntax::{self, Constant, Name, PatternKind as Source};
use crate::typed::{Definition, Pattern, PatternKind, VarId};
use crate::types::{Builtin, Level, Node, Scheme, Ty};

/// What a pattern binds, which is not yet in scope, and what else checking it has found.
#[derive(Default)]
pub struct Bound<'a> {
    pub variables: Vec<(&'a Name, VarId)>,
    /// In a later alternative of an or-pattern, the variables of the first.
    shared: Vec<(&'a Name, VarId)>,
    /// The names that it gives to existential types.
    types: Vec<(&'a Name, Ty)>,
    /// The definitions of its variables that are inside polymorphic fields.
    pub projections: Vec<Definition>,
    /// In a case, whose variables are generalised, the level of the match.
    outer: Option<Level>,
    is_in_alternative: bool,
    pub has_existentials: bool,
    pub has_tags: bool,
    /// Whether checking stopped at a constructor that no value of the type can have.
    is_impossible: bool,
}

impl Bound<'_> {
    /// For a case of a match at `level`.
    pub fn of_case(level: Level) -> Self {
        Bound { outer: Some(level), ..Bound::default() }
    }
}

impl<'a> Checker<'a> {
    /// Checks a pattern. A constructor of a GADT may be impossible by what is known here and not in
    /// OCaml: the types of a functor's argument, or of the library. That is no error, and gives nothing.
    pub(super) fn possible_pattern(
        &mut self,
        source: &'a syntax::Pattern,
        ty: Ty,
        bound: &mut Bound<'a>,
    ) -> Result<Option<Pattern>> {
        match self.pattern(source, ty, bound) {
            Err(_) if std::mem::take(&mut bound.is_impossible) => Ok(None),
            checked => checked.map(Some),
        }
    }

    pub(super) fn bind_all(&mut self, bound: &Bound<'a>) -> Result<()> {
        if bound.variables.len() > 1 {
            self.env.distinct("the variable", bound.variables.iter().map(|&(name, _)| name))?;
        }
        for &(name, ty) in &bound.types {
            self.env.bind(&name.text, Meaning::Rigid(ty));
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
        let subject = Subject::Pattern;
        let span = source.span;
        let kind = match &source.kind {
            Source::Any => PatternKind::Any,
            Source::Variable(name) => {
                return Ok(Pattern::variable(self.pattern_variable(name, ty, bound)?, ty));
            }
            Source::Alias(inner, name) => {
                let mut inner = self.pattern(inner, ty, bound)?;
                let alias = self.alias_type(&mut inner, bound.outer, span)?;
                PatternKind::Bind(self.pattern_variable(name, alias, bound)?, Box::new(inner))
            }
            Source::Constant(constant)
                if let Some(path) = self.redefined_literal(constant, span, ty)? =>
            {
                self.constructor_pattern(&path, None, ty, bound)?
            }
            Source::Constant(constant) => {
                self.unifier().expect_named(
                    subject,
                    span,
                    super::build::type_of(constant).decl(),
                    ty,
                )?;
                match *constant {
                    Constant::Nativeint(n) => PatternKind::Product(vec![Pattern {
                        kind: PatternKind::Constant(Constant::Int64(n)),
                        ty: self.builtin(Builtin::Int64),
                    }]),
                    _ => PatternKind::Constant(constant.clone()),
                }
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
                self.constructor_pattern(path, argument.as_deref(), ty, bound)?
            }
            Source::NewTypes(..) => unreachable!("the parser puts it only under a constructor"),
            Source::Tag(name, argument) => {
                self.tag_pattern(name, argument.as_deref(), span, ty, bound)?
            }
            Source::Tags(path) => self.tags_pattern(path, ty, bound)?,
            Source::List { items, .. } if items.len() > limits::LIST_PATTERN => {
                let limit = limits::LIST_PATTERN;
                return self.error(span, format!("a list pattern may have at most {limit} items"));
            }
            Source::List { items, tail } => {
                return self.list_pattern(items, tail.as_deref(), span, ty, bound);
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
            Source::Effect(..) => {
                return self
                    .error(span, "an `effect` pattern must be a whole case of a `match` or `try`");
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

    /// What an alternative shows about types holds only inside it.
    fn or_pattern(
        &mut self,
        sources: &'a [syntax::Pattern],
        ty: Ty,
        bound: &mut Bound<'a>,
    ) -> Result<PatternKind> {
        let equations = self.program.types.equations.len();
        let mut alternatives = Vec::new();
        let mut first = Vec::new();
        for source in sources {
            let shared = if alternatives.is_empty() { bound.shared.clone() } else { first.clone() };
            let mut own =
                Bound { shared, outer: bound.outer, is_in_alternative: true, ..Bound::default() };
            let alternative = self.possible_pattern(source, ty, &mut own)?;
            self.program.types.equations.truncate(equations);
            let Some(alternative) = alternative else { continue };
            bound.has_tags |= own.has_tags;
            self.env.distinct("the variable", own.variables.iter().map(|&(name, _)| name))?;
            if alternatives.is_empty() {
                first = own.variables.clone();
            }
            alternatives.push(alternative);
            let lone = |one: &[(&'a Name, VarId)], other: &[(&'a Name, VarId)]| {
                one.iter().copied().find(|&(_, var)| other.iter().all(|&(_, own)| own != var))
            };
            if let Some((name, _)) = lone(&first, &own.variables).or(lone(&own.variables, &first)) {
                let message = format!("`{}` must be bound on both sides of `|`", name.text);
                return self.error(name.span, message);
            }
        }
        if alternatives.is_empty() {
            bound.is_impossible = true;
            return self.error(sources[0].span, "no value can match this pattern");
        }
        bound.variables.append(&mut first);
        Ok(PatternKind::Or(alternatives))
    }
}
