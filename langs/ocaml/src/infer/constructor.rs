//! Which constructor a name means, and the expressions that apply one.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Checker;
use super::env::{Meaning, Namespace};
use super::unifier::Subject;
use crate::limits::with_stack;
use crate::source::Result;
use crate::syntax::{self, Constant, Name, Path, Span, Symbol};
use crate::typed::{Expr, ExprKind, Tag};
use crate::types::{Builtin, Constructor, DeclId, Node, RowTag, Shape, Ty};

/// What is known of all the constructors declared so far, so that ordinary ones take a short path.
#[derive(Default)]
pub struct ConstructorNames {
    /// Those of GADTs.
    generalised: FxHashSet<Symbol>,
    /// Whether a type of the program has one of `[]`, `::`, `()`, `true` and `false`.
    has_own_syntax: bool,
}

impl ConstructorNames {
    pub fn note(&mut self, constructor: &Constructor, in_library: bool) {
        if constructor.indexing.is_some() {
            self.generalised.insert(constructor.name.clone());
        }
        self.has_own_syntax |= !in_library && !constructor.name.starts_with(char::is_uppercase);
    }

    /// Whether `pattern` may have a constructor of a GADT in it.
    pub fn may_refine(&self, pattern: &syntax::Pattern) -> bool {
        use syntax::PatternKind::*;
        !self.generalised.is_empty()
            && match &pattern.kind {
                Construct(path, _) if self.generalised.contains(&path.name.text) => true,
                List { .. } | Constant(_) if self.has_own_syntax => true,
                _ => pattern.children().into_iter().any(|child| self.may_refine(child)),
            }
    }
}

/// A constructor, and the arguments of its type at one use.
pub struct Resolved {
    pub tag: Tag,
    pub decl: DeclId,
    pub constructor: Constructor,
    pub type_args: Rc<[Ty]>,
}

/// The constructors of `bool` or `unit`, which are constants here.
pub fn literals(decl: DeclId) -> Option<&'static [&'static str]> {
    match Builtin::of(decl)? {
        Builtin::Bool => Some(&["false", "true"]),
        Builtin::Unit => Some(&["()"]),
        _ => None,
    }
}

pub fn path_of(name: &str, span: Span) -> Path {
    Name { text: name.into(), span }.into()
}

impl<'a> Checker<'a> {
    /// The variant or record type that `ty` is known to be.
    pub(super) fn known_decl(&mut self, ty: Ty) -> Option<DeclId> {
        match self.program.types.head(ty) {
            Node::Named(decl, _) => Some(decl),
            _ => None,
        }
    }

    /// The constructor called `path` of the type that `expected` is known to be, or else of any.
    fn find_constructor(&mut self, path: &Path, expected: Ty) -> Result<Option<Meaning<'a>>> {
        let known = self.known_decl(expected);
        let fitting = self.lookup_where(Namespace::Constructor, path, |checker, candidate| {
            let types = &checker.program.types;
            known.is_none_or(|known| match candidate {
                Meaning::Constructor(decl, _) => *decl == known,
                Meaning::Exception(_, own) => types.original(own.decl) == types.original(known),
                _ => false,
            })
        })?;
        // A constructor of the known type need not be in scope.
        let out_of_scope = || match &self.program.types.decls[known?].shape {
            Shape::Variant(cases) if path.modules.is_empty() => {
                let index = cases.iter().position(|case| case.name == path.name.text)?;
                Some(Meaning::Constructor(known?, index as u32))
            }
            _ => None,
        };
        Ok(fitting.or_else(out_of_scope))
    }

    /// Resolves a constructor, whose type `expected` must then be.
    pub(super) fn constructor(
        &mut self,
        subject: Subject,
        path: &Path,
        expected: Ty,
    ) -> Result<Resolved> {
        let meaning = match self.find_constructor(path, expected)? {
            Some(meaning) => meaning,
            None => self.lookup(Namespace::Constructor, path)?,
        };
        let (tag, decl, constructor) = match meaning {
            Meaning::Constructor(decl, index) => {
                let cases = self.constructors_of(decl);
                (
                    Tag::Variant { index, count: cases.len() as u32 },
                    decl,
                    cases[index as usize].clone(),
                )
            }
            Meaning::Exception(id, own) => (Tag::Exception(id), own.decl, own.constructor.clone()),
            _ => unreachable!("only constructors are in their namespace"),
        };
        let type_args = self.unifier().expect_named(subject, path.span(), decl, expected)?;
        Ok(Resolved { tag, decl, constructor, type_args })
    }

    pub(super) fn constructors_of(&self, decl: DeclId) -> Rc<[Constructor]> {
        match &self.program.types.decls[decl].shape {
            Shape::Variant(cases) => cases.clone(),
            _ => Rc::default(),
        }
    }

    /// `types`, which are from the declaration of a constructor, at one use of it.
    pub(super) fn at_use(
        &mut self,
        types: &[Ty],
        resolved: &Resolved,
        witnesses: &[Ty],
    ) -> Rc<[Ty]> {
        let all = &mut self.program.types;
        let params =
            [&all.decls[resolved.decl].params, resolved.constructor.existentials()].concat();
        all.substitute_all(types, &params, &[&resolved.type_args, witnesses].concat())
    }

    /// The path of `name`, which is `[]`, `::`, `()`, `true` or `false`, if at the type `expected` it
    /// is a constructor of the program's own.
    pub(super) fn redefined(
        &mut self,
        name: &str,
        span: Span,
        expected: Ty,
    ) -> Result<Option<Path>> {
        if !self.constructors.has_own_syntax {
            return Ok(None);
        }
        let path = path_of(name, span);
        let Some(meaning) = self.find_constructor(&path, expected)? else { return Ok(None) };
        let is_builtin = matches!(meaning, Meaning::Constructor(decl, _)
if Builtin::of(self.program.types.original(decl)).is_some());
        Ok((!is_builtin).then_some(path))
    }

    /// As [`Self::redefined`], for a literal.
    pub(super) fn redefined_literal(
        &mut self,
        constant: &Constant,
        span: Span,
        expected: Ty,
    ) -> Result<Option<Path>> {
        match constant {
            Constant::Unit => self.redefined("()", span, expected),
            Constant::Bool(value) => {
                self.redefined(if *value { "true" } else { "false" }, span, expected)
            }
            _ => Ok(None),
        }
    }

    pub(super) fn construct(
        &mut self,
        path: &Path,
        argument: Option<&'a syntax::Expr>,
        ty: Ty,
    ) -> Result<ExprKind> {
        self.construct_with(path, ty, |checker, types| {
            let args = match argument {
                Some(syntax::Expr { kind: syntax::ExprKind::Tuple(args), .. })
                    if types.len() > 1 =>
                {
                    args
                }
                Some(single) => std::slice::from_ref(single),
                None => &[],
            };
            if args.len() != types.len() {
                return checker.wrong_arity(path, types.len(), args.len());
            }
            args.iter().zip(types).map(|(arg, &ty)| checker.argument(arg, ty)).collect()
        })
    }

    /// Applies a constructor to what `arguments` makes of the types that it takes.
    fn construct_with(
        &mut self,
        path: &Path,
        ty: Ty,
        arguments: impl FnOnce(&mut Self, &[Ty]) -> Result<Vec<Expr>>,
    ) -> Result<ExprKind> {
        let span = path.span();
        let resolved = self.constructor(Subject::Expression, path, ty)?;
        let Resolved { tag, decl, ref constructor, ref type_args } = resolved;
        if let Tag::Variant { .. } = tag {
            self.refuse_private(decl, span)?;
        }
        let Some(indexing) = &constructor.indexing else {
            let types = self.at_use(&constructor.args, &resolved, &[]);
            return Ok(ExprKind::Construct(tag, arguments(self, &types)?));
        };
        let params = self.program.types.decls[decl].params.clone();
        let level = self.env.context.level;
        let witnesses = self.program.types.instantiate_under(
            &indexing.existentials,
            level,
            (&params, type_args),
        );
        let indices = self.at_use(&indexing.indices, &resolved, &witnesses);
        let found = self.program.types.add(Node::Named(decl, indices));
        self.unifier().unify(Subject::Expression, span, found, ty)?;
        let types = self.at_use(&constructor.args, &resolved, &witnesses);
        let mut args = arguments(self, &types)?;
        if let Some(package) = indexing.package {
            self.require_shapes()?;
            let package = self.at_use(&[package], &resolved, &witnesses)[0];
            let ty = self.program.types.unpacked(package, &witnesses);
            let record = match self.program.types.inline_record(&constructor.args) {
                Some(_) => Expr { ty, ..args.remove(0) },
                None => self.expr(ExprKind::Product(args), ty, span),
            };
            args = vec![self.expr(ExprKind::Construct(Tag::Hide, vec![record]), package, span)];
        }
        Ok(ExprKind::Construct(tag, args))
    }

    /// Requires what compares two values whose hidden types differ.
    pub(super) fn require_shapes(&mut self) -> Result<()> {
        let names = ["order_shapes", "shape_array", "shape_bytes"];
        names.into_iter().try_for_each(|name| self.require("Runtime", name))
    }

    pub(super) fn refuse_private(&self, decl: DeclId, span: Span) -> Result<()> {
        let decl = &self.program.types.decls[decl];
        if decl.is_private() {
            return self.error(
                span,
                format!("`{}` is private, so its values cannot be built or changed", decl.name),
            );
        }
        Ok(())
    }

    /// `[a; b]` or `a :: b :: tail`
    pub(super) fn list(
        &mut self,
        items: &'a [syntax::Expr],
        tail: Option<&'a syntax::Expr>,
        span: Span,
        ty: Ty,
    ) -> Result<Expr> {
        let kind = match (items.split_first(), tail) {
            (None, Some(tail)) => return self.check(tail, ty),
            (None, None) if let Some(path) = self.redefined("[]", span, ty)? => {
                self.construct(&path, None, ty)?
            }
            (Some((item, rest)), _) if let Some(path) = self.redefined("::", span, ty)? => self
                .construct_with(&path, ty, |checker, types| {
                    let &[first, second] = types else {
                        return checker.wrong_arity(&path, types.len(), 2);
                    };
                    Ok(vec![
                        checker.argument(item, first)?,
                        with_stack(|| checker.list(rest, tail, span, second))?,
                    ])
                })?,
            _ => {
                let items = self.elements(Builtin::List, items, span, ty)?;
                let tail = tail.map(|tail| self.check(tail, ty)).transpose()?;
                ExprKind::List(items, tail.map(Box::new))
            }
        };
        Ok(self.expr(kind, ty, span))
    }

    /// `` `Tag argument ``
    pub(super) fn tagged(
        &mut self,
        name: &Name,
        argument: Option<&'a syntax::Expr>,
        span: Span,
        ty: Ty,
    ) -> Result<ExprKind> {
        let arg = argument.map(|_| self.unifier().unknown());
        let mut tag = RowTag::new(&name.text, arg, true);
        if let Node::Variant(row) = self.program.types.head(ty)
            && let Some(known) =
                row.tag(tag.hash).filter(|own| own.is_present && own.has_form_of(&tag))
        {
            tag = known.clone();
        } else {
            let found =
                self.program.types.variant(vec![tag.clone()], false, self.env.context.level);
            self.unifier().unify(Subject::Expression, span, found, ty)?;
        }
        let args = argument.into_iter().zip(tag.args).map(|(arg, ty)| self.argument(arg, ty));
        Ok(ExprKind::Construct(Tag::Polymorphic(tag.hash), args.collect::<Result<_>>()?))
    }
}
