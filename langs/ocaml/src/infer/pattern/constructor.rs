//! Patterns of constructors. Matching one of a GADT gives equations, and new types for its
//! existentials (Garrigue and Rémy, "Ambivalent types for principal type inference with GADTs", 2013).

use std::iter::zip;
use std::rc::Rc;

use super::Bound;
use crate::infer::Checker;
use crate::infer::constructor::Resolved;
use crate::infer::env::{Meaning, Scoped};
use crate::infer::unifier::Subject;
use crate::matching::is_ignored;
use crate::source::Result;
use crate::syntax::{self, Path, PatternKind as Source, Span};
use crate::typed::{Pattern, PatternKind, Refinement, Tag};
use crate::types::{Builtin, Indexing, Node, Ty};

impl<'a> Checker<'a> {
    pub(super) fn constructor_pattern(
        &mut self,
        path: &Path,
        argument: Option<&'a syntax::Pattern>,
        ty: Ty,
        bound: &mut Bound<'a>,
    ) -> Result<PatternKind> {
        self.match_constructor(path, ty, bound, |checker, types, bound| {
            checker.argument_patterns(path, argument, types, bound)
        })
    }

    fn argument_patterns(
        &mut self,
        path: &Path,
        argument: Option<&'a syntax::Pattern>,
        types: &[Ty],
        bound: &mut Bound<'a>,
    ) -> Result<Vec<Pattern>> {
        let args = match argument.map(|own| &own.kind) {
            Some(Source::Any) => return Ok(types.iter().copied().map(Pattern::any).collect()),
            Some(Source::NewTypes(names, inner)) => {
                return self.scoped(|checker| {
                    // The annotation says which existential each name is.
                    for name in names {
                        let ty = checker.unifier().unknown();
                        checker.env.bind(&name.text, Meaning::Rigid(ty));
                        bound.types.push((name, ty));
                    }
                    checker.argument_patterns(path, Some(inner), types, bound)
                });
            }
            Some(Source::Constraint(args, annotation)) if types.len() > 1 => {
                let annotated = self.declarations().annotation(annotation)?;
                let tuple = self.program.types.add(Node::Tuple(types.into()));
                self.unifier().unify(Subject::Pattern, args.span, annotated, tuple)?;
                return self.argument_patterns(path, Some(args), types, bound);
            }
            Some(Source::Tuple(args)) if types.len() > 1 => args,
            _ => argument.map_or(&[][..], std::slice::from_ref),
        };
        if args.len() != types.len() {
            return self.wrong_arity(path, types.len(), args.len());
        }
        self.patterns(args, types.iter().copied(), bound)
    }

    /// `[a; b]` or `a :: b :: tail`
    pub(super) fn list_pattern(
        &mut self,
        items: &'a [syntax::Pattern],
        tail: Option<&'a syntax::Pattern>,
        span: Span,
        ty: Ty,
        bound: &mut Bound<'a>,
    ) -> Result<Pattern> {
        let kind = match (items.split_first(), tail) {
            (None, Some(tail)) => return self.pattern(tail, ty, bound),
            (None, None) if let Some(path) = self.redefined("[]", span, ty)? => {
                self.constructor_pattern(&path, None, ty, bound)?
            }
            (Some((item, rest)), _) if let Some(path) = self.redefined("::", span, ty)? => self
                .match_constructor(&path, ty, bound, |checker, types, bound| {
                    let &[first, second] = types else {
                        return checker.wrong_arity(&path, types.len(), 2);
                    };
                    Ok(vec![
                        checker.pattern(item, first, bound)?,
                        checker.list_pattern(rest, tail, span, second, bound)?,
                    ])
                })?,
            _ => {
                let element = self.unifier().expect_named(
                    Subject::Pattern,
                    span,
                    Builtin::List.decl(),
                    ty,
                )?[0];
                let items = self.patterns(items, std::iter::repeat(element), bound)?;
                let construct = |tag, args| Pattern { kind: PatternKind::Construct(tag, args), ty };
                let tail = match tail {
                    Some(tail) => self.pattern(tail, ty, bound)?,
                    None => construct(Tag::NIL, Vec::new()),
                };
                return Ok(items
                    .into_iter()
                    .rev()
                    .fold(tail, |rest, item| construct(Tag::CONS, vec![item, rest])));
            }
        };
        Ok(Pattern { kind, ty })
    }

    /// A constructor around the patterns that `arguments` makes for the types that it takes.
    fn match_constructor(
        &mut self,
        path: &Path,
        ty: Ty,
        bound: &mut Bound<'a>,
        arguments: impl FnOnce(&mut Self, &[Ty], &mut Bound<'a>) -> Result<Vec<Pattern>>,
    ) -> Result<PatternKind> {
        let resolved = self.constructor(Subject::Pattern, path, ty)?;
        let Resolved { tag, ref constructor, .. } = resolved;
        let Some(indexing) = &constructor.indexing else {
            let types = self.at_use(&constructor.args, &resolved, &[]);
            return Ok(PatternKind::Construct(tag, arguments(self, &types, bound)?));
        };
        let refinement = self.refinement(&resolved, indexing, path.span(), ty);
        let mut indices = indexing.indices.iter().chain(resolved.type_args.iter());
        bound.is_impossible = refinement.is_err()
            && (self.env.context.expanding.is_some()
                || indices.any(|&ty| self.program.types.mentions_library(ty)));
        let refinement = refinement?;
        bound.has_existentials |= !refinement.skolems.is_empty();
        let types = self.at_use(&constructor.args, &resolved, &refinement.witnesses);
        let mut args = arguments(self, &types, bound)?;
        if let Some(package) = indexing.package {
            let package = self.at_use(&[package], &resolved, &refinement.witnesses)[0];
            let ty = self.program.types.unpacked(package, &refinement.witnesses);
            let kind = match self.program.types.inline_record(&constructor.args) {
                Some(_) => args.remove(0).kind,
                None if args.iter().all(is_ignored) => PatternKind::Any,
                None => PatternKind::Product(args),
            };
            args = vec![Pattern { kind, ty }];
        } else if refinement.equations.is_empty() {
            return Ok(PatternKind::Construct(tag, args));
        }
        Ok(PatternKind::Refine(tag, args, Rc::new(refinement)))
    }

    /// Assumes that a value of type `ty` was made by a constructor.
    pub(super) fn refinement(
        &mut self,
        resolved: &Resolved,
        indexing: &Indexing,
        span: Span,
        ty: Ty,
    ) -> Result<Refinement> {
        let level = self.env.context.level;
        let types = &mut self.program.types;
        let params = types.decls[resolved.decl].params.clone();
        let witnesses = types.instantiate_under(
            &indexing.existentials,
            level + 1,
            (&params, &resolved.type_args),
        );
        let indices = self.at_use(&indexing.indices, resolved, &witnesses);
        let types = &mut self.program.types;
        let first = types.equations.len();
        if let Err(mismatch) =
            zip(&*indices, &*resolved.type_args).try_for_each(|(&own, &arg)| types.assume(own, arg))
        {
            let found = types.add(Node::Named(resolved.decl, indices));
            return self.unifier().refuse(Subject::Pattern, span, [found, ty], mismatch);
        }
        let mut skolems = Vec::new();
        for (&witness, &existential) in zip(&*witnesses, &*indexing.existentials) {
            if types.is_deeper(witness, level) {
                let name = match types.node(existential) {
                    Node::Rigid(_, Some(name)) => name.replacen('\'', "$", 1),
                    _ => format!("${}", resolved.constructor.name),
                };
                types.make_rigid(witness, level, Some(name.into()));
                skolems.push(types.find(witness));
            }
        }
        Ok(Refinement { witnesses, skolems, equations: types.equations[first..].to_vec() })
    }
}
