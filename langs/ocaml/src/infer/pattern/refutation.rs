//! Refutation cases, `pattern -> .`, which claim that no value is left for them to match.
//!
//! A claim is refused if a constructor at the top of the matched type plainly disproves it. Any other
//! is believed, and raises an exception if it is wrong.

use crate::infer::Checker;
use crate::infer::constructor::Resolved;
use crate::source::Result;
use crate::syntax::Span;
use crate::typed::{Pattern, PatternKind, Tag};
use crate::types::{Builtin, Node, Ty};

/// Whether `pattern` might match a value that has the constructor `index`, or `surely` matches all.
fn matches(pattern: &Pattern, index: u32, surely: bool) -> bool {
    match &pattern.kind {
        PatternKind::Construct(Tag::Variant { index: own, .. }, args)
        | PatternKind::Refine(Tag::Variant { index: own, .. }, args, _) => {
            *own == index && (!surely || args.iter().all(crate::matching::is_ignored))
        }
        PatternKind::Or(_) | PatternKind::Bind(..) => {
            pattern.children().iter().any(|own| matches(own, index, surely))
        }
        PatternKind::Any => true,
        _ => !surely,
    }
}

impl Checker<'_> {
    /// Refuses the refutation of `pattern`, at `span`, if some value plainly gets past `earlier`.
    pub(in crate::infer) fn check_refutation(
        &mut self,
        earlier: &[&Pattern],
        pattern: &Pattern,
        span: Span,
    ) -> Result<()> {
        // A functor's copy knows more types, but its text has been checked already.
        let (Node::Named(decl, type_args), None) =
            (self.program.types.head(pattern.ty), self.env.context.expanding)
        else {
            return Ok(());
        };
        // OCaml can tell apart some abstract types that might be equal for all that is known here.
        if !type_args.iter().all(|&ty| self.is_variable_or_builtin(ty)) {
            return Ok(());
        }
        let cases = self.constructors_of(decl);
        for (constructor, index) in cases.iter().zip(0..) {
            if !matches(pattern, index, true)
                || earlier.iter().any(|own| matches(own, index, false))
            {
                continue;
            }
            let tag = Tag::Variant { index, count: cases.len() as u32 };
            let resolved = Resolved {
                tag,
                decl,
                constructor: constructor.clone(),
                type_args: type_args.clone(),
            };
            let equations = self.program.types.equations.len();
            let is_possible = constructor.indexing.as_ref().is_none_or(|own| {
                own.existentials.is_empty()
                    && own.indices.iter().all(|&ty| self.is_variable_or_builtin(ty))
            }) && constructor.args.iter().all(|&ty| self.has_values(ty))
                && constructor
                    .indexing
                    .as_ref()
                    .is_none_or(|own| self.refinement(&resolved, own, span, pattern.ty).is_ok());

            self.program.types.equations.truncate(equations);
            if is_possible {
                return self.error(
                    span,
                    format!("this case cannot be refuted: `{}` would reach it", constructor.name),
                );
            }
        }
        Ok(())
    }

    fn is_variable_or_builtin(&mut self, ty: Ty) -> bool {
        match self.program.types.head(ty) {
            Node::Named(decl, args) => args.is_empty() && Builtin::of(decl).is_some(),
            node => matches!(node, Node::Rigid(..)),
        }
    }

    fn has_values(&mut self, ty: Ty) -> bool {
        self.known_decl(ty)
            .and_then(Builtin::of)
            .is_some_and(|own| !matches!(own, Builtin::Ref | Builtin::Lazy))
    }
}
