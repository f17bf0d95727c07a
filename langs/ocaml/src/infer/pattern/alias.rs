//! The type of the variable in `pattern as x`, which may be more general than the pattern's.

use crate::infer::Checker;
use crate::infer::unifier::Subject;
use crate::source::Result;
use crate::syntax::Span;
use crate::typed::{Pattern, PatternKind, Tag};
use crate::types::{Level, Node, RowTag, Ty};

impl Checker<'_> {
    /// The most general type of the values that `pattern` matches. What is deeper than `outer` will
    /// be generalised.
    pub(super) fn alias_type(
        &mut self,
        pattern: &mut Pattern,
        outer: Option<Level>,
        span: Span,
    ) -> Result<Ty> {
        let ty = pattern.ty;
        match &mut pattern.kind {
            PatternKind::Bind(_, inner) => self.alias_type(inner, outer, span),
            PatternKind::Or(alternatives) if alternatives.len() > 1 => {
                let ty = self.unifier().unknown();
                for alternative in alternatives {
                    let own = self.alias_type(alternative, outer, span)?;
                    self.unifier().unify(Subject::Pattern, span, own, ty)?;
                }
                Ok(ty)
            }
            PatternKind::Or(annotated) => Ok(annotated[0].ty),
            PatternKind::Product(parts) if self.known_decl(ty).is_none() => {
                let parts = parts.iter_mut().map(|part| self.alias_type(part, outer, span));
                let tuple = Node::Tuple(parts.collect::<Result<_>>()?);
                Ok(self.program.types.add(tuple))
            }
            PatternKind::Construct(Tag::Variant { index, .. }, args) => {
                let Some(decl) = self.known_decl(ty) else { return Ok(ty) };
                let constructor = &self.constructors_of(decl)[*index as usize];
                if constructor.indexing.is_some() || self.program.types.decls[decl].is_private() {
                    return Ok(ty);
                }
                let params = self.program.types.decls[decl].params.clone();
                let type_args = self.unifier().instantiate(&params);
                let types =
                    self.program.types.substitute_all(&constructor.args, &params, &type_args);
                for (arg, &ty) in args.iter_mut().zip(&*types) {
                    let own = self.alias_type(arg, outer, span)?;
                    self.unifier().unify(Subject::Pattern, span, own, ty)?;
                }
                Ok(self.program.types.add(Node::Named(decl, type_args)))
            }
            PatternKind::Tag { name, arg, aliased, .. } => {
                if let (Some(arg), None) = (arg, *aliased) {
                    *aliased = Some(self.aliased_argument(arg, outer, span)?);
                }
                let tag = RowTag::new(name, *aliased, true);
                Ok(self.program.types.variant(vec![tag], false, self.env.context.level))
            }
            _ => Ok(ty),
        }
    }

    /// A tag's argument is rebuilt once, as the alias is bound, so it can have only one new type.
    fn aliased_argument(
        &mut self,
        arg: &mut Pattern,
        outer: Option<Level>,
        span: Span,
    ) -> Result<Ty> {
        let aliased = self.alias_type(arg, outer, span)?;
        let types = &mut self.program.types;
        if let Some(outer) = outer.filter(|_| aliased != arg.ty) {
            let old = types.variables(&[arg.ty]);
            for var in types.variables(&[aliased]) {
                if !old.contains(&var) && matches!(types.node(var), Node::Unknown(_)) {
                    types.keep_monomorphic(var, outer);
                }
            }
        }
        Ok(aliased)
    }
}
