//! Reads the types of polymorphic variants.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Declarations, Variables};
use crate::infer::env::{Meaning, Namespace};
use crate::infer::unifier::Subject;
use crate::source::Result;
use crate::syntax::{Path, RowBound, RowField, Span};
use crate::types::{Freedom, Node, Row, RowTag, Ty};

impl Declarations<'_, '_> {
    pub(super) fn variant_type(
        &mut self,
        fields: &[RowField],
        bound: &RowBound,
        variables: &mut Variables,
    ) -> Result<Ty> {
        let mut tags = BTreeMap::<i32, RowTag>::new();
        let is_present = !matches!(bound, RowBound::AtMost(_));
        for field in fields {
            let (found, span) = match field {
                RowField::Tag { name, is_constant, args } => {
                    let args = self.read_types(args, variables)?.to_vec();
                    let tag = RowTag {
                        is_constant: *is_constant,
                        args,
                        ..RowTag::new(&name.text, None, false)
                    };
                    (vec![tag], name.span)
                }
                RowField::Inherit(source) => {
                    let ty = self.read_type(source, variables)?;
                    (self.exact_row(ty, source.span)?.tags.clone(), source.span)
                }
            };
            for tag in found {
                self.add_tag(&mut tags, RowTag { is_present, ..tag }, span)?;
            }
        }
        if let RowBound::AtMost(present) = bound {
            for name in present {
                let Some(tag) = tags.remove(&RowTag::new(&name.text, None, true).hash) else {
                    return self.core.error(
                        name.span,
                        format!("the tag `{} is required, but not allowed", name.text),
                    );
                };
                self.add_tag(&mut tags, RowTag { is_present: true, ..tag }, name.span)?;
            }
        }
        let level = self.core.env.context.level;
        let is_closed = !matches!(bound, RowBound::AtLeast);
        Ok(self.types().variant(tags.into_values().collect(), is_closed, level))
    }

    fn add_tag(&mut self, tags: &mut BTreeMap<i32, RowTag>, tag: RowTag, span: Span) -> Result<()> {
        if tag.is_present && tag.args.len() + usize::from(tag.is_constant) > 1 {
            return self.core.error(
                span,
                format!("the tag `{} is required, so it must have one type", tag.name),
            );
        }
        let Some(earlier) = tags.get(&tag.hash) else {
            tags.insert(tag.hash, tag);
            return Ok(());
        };
        if earlier.name != tag.name {
            return self.core.error(
                span,
                format!("the tags `{} and `{} have the same hash", earlier.name, tag.name),
            );
        }
        if !earlier.has_form_of(&tag) {
            return self.core.error(
                span,
                format!("the tag `{} is here with and without an argument", tag.name),
            );
        }
        let mut pairs = tag.args.iter().zip(&earlier.args);
        pairs.try_for_each(|(&own, &earlier)| {
            self.core.unifier().unify(Subject::Type, span, own, earlier)
        })
    }

    /// The tags that the pattern `#path` stands for, at new type arguments.
    pub fn tags_of(&mut self, path: &Path) -> Result<Rc<Row>> {
        let ty = match self.core.lookup(Namespace::Type, path)? {
            Meaning::Type(decl) => {
                let params = self.types().decls[decl].params.clone();
                let args = self.core.unifier().instantiate(&params);
                self.types().add(Node::Named(decl, args))
            }
            Meaning::Rigid(ty) => ty,
            _ => unreachable!("only types are in their namespace"),
        };
        self.exact_row(ty, path.span())
    }

    fn exact_row(&mut self, ty: Ty, span: Span) -> Result<Rc<Row>> {
        match self.types().head(ty) {
            Node::Variant(row) if row.freedom == Freedom::Exact => Ok(row),
            _ => self.core.error(
                span,
                format!("`{}` is not an exact polymorphic variant", self.core.show(ty)),
            ),
        }
    }
}
