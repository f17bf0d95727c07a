//! Patterns of polymorphic variants.
//!
//! While the cases of a match are checked, each tag is only possible, in a row that is open. Then a
//! row is closed if the match would otherwise miss some value. If it stays open, its tags become
//! present (Garrigue, "Typing deep pattern-matching in presence of polymorphic variants", 2004).

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Bound;
use crate::infer::Checker;
use crate::infer::unifier::Subject;
use crate::limits::{self, with_stack};
use crate::matching::{self, Test};
use crate::source::Result;
use crate::syntax::{self, Name, Path, Span};
use crate::typed::{Pattern, PatternKind, Tag};
use crate::types::{Freedom, Node, Row, RowTag, Ty, Types};

impl<'a> Checker<'a> {
    pub(super) fn tag_pattern(
        &mut self,
        name: &Name,
        argument: Option<&'a syntax::Pattern>,
        span: Span,
        ty: Ty,
        bound: &mut Bound<'a>,
    ) -> Result<PatternKind> {
        bound.has_tags = true;
        let arg_type = argument.map(|_| self.unifier().unknown());
        let tag = RowTag::new(&name.text, arg_type, false);
        // The copy of a functor may find that a private row lacks the tag.
        let is_required = self.env.context.expanding.is_none();
        self.allow_tags(std::slice::from_ref(&tag), is_required, span, ty)?;
        let arg = argument
            .zip(arg_type)
            .map(|(source, ty)| self.pattern(source, ty, bound))
            .transpose()?;
        Ok(PatternKind::Tag {
            name: tag.name,
            hash: tag.hash,
            arg: arg.map(Box::new),
            aliased: None,
        })
    }

    /// `#path`
    pub(super) fn tags_pattern(
        &mut self,
        path: &Path,
        ty: Ty,
        bound: &mut Bound<'a>,
    ) -> Result<PatternKind> {
        bound.has_tags = true;
        let row = self.declarations().tags_of(path)?;
        if row.tags.is_empty() {
            return self.error(path.span(), format!("`{}` has no tags", path.name.text));
        }
        self.allow_tags(&row.tags, false, path.span(), ty)?;
        let alternatives = row.tags.iter().map(|tag| {
            let arg = tag.args.first().map(|&ty| Box::new(Pattern::any(ty)));
            PatternKind::Tag { name: tag.name.clone(), hash: tag.hash, arg, aliased: None }
        });
        let mut alternatives: Vec<_> = alternatives.map(|kind| Pattern { kind, ty }).collect();
        Ok(if alternatives.len() == 1 {
            alternatives.remove(0).kind
        } else {
            PatternKind::Or(alternatives)
        })
    }

    /// Makes `tags` possible in `ty`. If it is too late for that, it is an error if they are `required`.
    fn allow_tags(&mut self, tags: &[RowTag], required: bool, span: Span, ty: Ty) -> Result<()> {
        let types = &mut self.program.types;
        let known = if let Node::Variant(row) = types.head(ty) { Some(row) } else { None };
        let mut new = Vec::new();
        let mut outcome = Ok(());
        for tag in tags {
            match known.as_ref().map(|row| (row, row.tag(tag.hash))) {
                Some((_, Some(own))) if own.has_form_of(tag) => {
                    let mut pairs = tag.args.iter().zip(&own.args);
                    outcome =
                        outcome.and_then(|()| pairs.try_for_each(|(&a, &b)| types.unify(a, b)));
                }
                Some((row, None)) if required && row.flexible_level().is_none() => {
                    outcome = Err(crate::types::Mismatch::Tag(tag.name.clone()));
                }
                Some((row, None)) if row.flexible_level().is_none() => {}
                _ => new.push(RowTag { is_present: false, ..tag.clone() }),
            }
        }
        let level = self.env.context.level;
        if !new.is_empty() {
            let possible = types.variant(new, false, level);
            outcome = outcome.and_then(|()| types.unify(possible, ty));
        }
        outcome.or_else(|mismatch| {
            let tags = tags.iter().map(|tag| RowTag { is_present: false, ..tag.clone() });
            let found = self.program.types.variant(tags.collect(), false, level);
            self.unifier().refuse(Subject::Pattern, span, [found, ty], mismatch)
        })
    }

    /// Settles the rows in the patterns of one match, if it `has_tags`.
    pub(in crate::infer) fn close_rows(&mut self, patterns: &[&Pattern], has_tags: bool) {
        if !has_tags {
            return;
        }
        let types = &mut self.program.types;
        let mut matched = IndexMap::<Ty, FxHashSet<i32>, FxBuildHasher>::default();
        let mut size = 0;
        for pattern in patterns.iter().flat_map(|pattern| pattern.descendants()) {
            size += 1;
            if let PatternKind::Tag { hash, .. } = pattern.kind {
                matched.entry(types.expand(pattern.ty)).or_default().insert(hash);
            }
        }
        let budget = 10_000 + limits::MATCH_GROWTH * size;
        let mut coverage = Coverage { types, budget, closed: FxHashSet::default() };
        coverage.close(patterns.iter().map(|&pattern| vec![Some(pattern)]).collect());
        let closed = coverage.closed;
        for (ty, hashes) in matched {
            let Node::Variant(row) = types.node(ty) else { continue };
            let Some(level) = row.flexible_level() else { continue };
            let mut tags = row.tags.clone();
            let is_closed = row.is_closed || closed.contains(&ty);
            if closed.contains(&ty) {
                tags.retain(|tag| tag.is_present || hashes.contains(&tag.hash));
            } else if !is_closed {
                let has_one_type =
                    |tag: &RowTag| tag.args.len() + usize::from(tag.is_constant) == 1;
                tags.iter_mut().for_each(|tag| {
                    tag.is_present |= hashes.contains(&tag.hash) && has_one_type(tag)
                });
            }
            types.edit_row(ty, |row| *row = Row::new(tags, is_closed, level));
        }
    }
}

/// The patterns that are left of each case, the next one last. A wildcard is `None`.
type Matrix<'p> = Vec<Vec<Option<&'p Pattern>>>;

/// A matrix, divided by its next column (Maranget, "Warnings for pattern matching", 2007).
struct Division<'p> {
    /// What is left to match for each constructor in the column.
    specialised: Vec<Matrix<'p>>,
    /// What is left for any other constructor.
    default: Matrix<'p>,
    /// Whether there is no other, if a row is closed.
    is_complete: bool,
    /// The column's type, if it is a flexible row.
    row: Option<Ty>,
}

struct Coverage<'t> {
    types: &'t mut Types,
    /// How many more matrices may be divided. After that no row is closed, which is always safe.
    budget: usize,
    closed: FxHashSet<Ty>,
}

impl Coverage<'_> {
    /// Finds the rows that must be closed for `matrix` to match as much as it can.
    fn close(&mut self, matrix: Matrix) {
        let has_tag = |own: &&Pattern| {
            own.descendants().any(|own| matches!(own.kind, PatternKind::Tag { .. }))
        };
        if !matrix.iter().flatten().flatten().any(has_tag) {
            return;
        }
        let Some(Division { mut specialised, default, is_complete, row }) = self.divide(matrix)
        else {
            return;
        };
        if let Some(row) = row
            && !self.is_exhaustive(default.clone())
        {
            self.closed.insert(row);
        }
        if !is_complete {
            specialised.push(default);
        }
        specialised.into_iter().for_each(|matrix| with_stack(|| self.close(matrix)));
    }

    /// Whether `matrix` would match every value if all its rows were closed.
    fn is_exhaustive(&mut self, matrix: Matrix) -> bool {
        if matrix.is_empty() || matrix.iter().any(|row| row.iter().all(Option::is_none)) {
            return !matrix.is_empty();
        }
        with_stack(|| match self.divide(matrix) {
            None => true,
            Some(own) if own.is_complete => {
                own.specialised.into_iter().all(|own| self.is_exhaustive(own))
            }
            Some(own) => self.is_exhaustive(own.default),
        })
    }

    fn divide<'p>(&mut self, mut matrix: Matrix<'p>) -> Option<Division<'p>> {
        self.budget = self.budget.checked_sub(1)?;
        // A constructor's arity tells apart those of different types, which a GADT may bring together.
        let mut groups = IndexMap::<(Option<Test>, usize), Matrix, FxBuildHasher>::default();
        let mut default = Vec::new();
        let mut example = None;
        while let Some(mut rest) = matrix.pop() {
            let Some(pattern) = rest.pop()?.filter(|own| !matching::is_ignored(own)) else {
                default.push(rest);
                continue;
            };
            let parts = pattern.children().iter().rev().map(Some);
            if let PatternKind::Or(_)
            | PatternKind::Bind(..)
            | PatternKind::Mark(..)
            | PatternKind::Instance(..) = pattern.kind
            {
                matrix.extend(parts.map(|own| [&rest[..], &[own]].concat()));
                continue;
            }
            rest.extend(parts);
            let key = (matching::tests(pattern).into_iter().next(), pattern.children().len());
            groups.entry(key).or_default().push(rest);
            example = Some(pattern);
        }
        let mut row = None;
        let is_complete = match groups.first().map(|(key, _)| &key.0) {
            Some(None) => true,
            Some(Some(Test::Bool(_))) => groups.len() == 2,
            Some(Some(Test::Tag(Tag::Variant { count, .. }))) => groups.len() == *count as usize,
            Some(Some(Test::Tag(Tag::Polymorphic(_)))) => {
                let ty = self.types.expand(example?.ty);
                let Node::Variant(own) = self.types.node(ty) else { return None };
                row = own.flexible_level().map(|_| ty);
                let is_matched = |tag: &RowTag| {
                    groups.contains_key(&(
                        Some(Test::Tag(Tag::Polymorphic(tag.hash))),
                        usize::from(!tag.args.is_empty()),
                    ))
                };
                let can_close = matches!(own.freedom, Freedom::Flexible(_));
                (own.is_closed || can_close)
                    && own.tags.iter().all(|tag| is_matched(tag) || can_close && !tag.is_present)
            }
            _ => false,
        };
        let specialised = groups.into_iter().map(|((_, arity), mut own)| {
            own.extend(default.iter().map(|rest| [&rest[..], &vec![None; arity]].concat()));
            own
        });
        Some(Division { specialised: specialised.collect(), default, is_complete, row })
    }
}
