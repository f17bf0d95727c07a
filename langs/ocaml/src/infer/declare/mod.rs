//! Declarations of types and exceptions, and the type expressions in them.
//!
//! A group of types is read with unknowns for its parameters, because a constraint or an `as` may
//! settle them. What is still unknown after that becomes the real parameters.

mod annotation;
mod constructor;
mod cycle;
mod extension;
mod repetition;
mod row;

use std::iter::zip;
use std::rc::Rc;

pub use self::annotation::{Others, Variables};
use self::constructor::Written;
use super::Checker;
use super::env::{Environment, Meaning, Scoped};
use super::unifier::Subject;
use crate::limits;
use crate::source::Result;
use crate::syntax::{self, ParameterMarks, Symbol, TypeDeclaration, TypeDefinition};
use crate::typed::Definition;
use crate::types::{Decl, DeclId, Field, Freedom, Node, Privacy, Shape, Ty, Types, Variance};

/// Reads the type language. It needs the checker only to look names up, which may read a file.
pub struct Declarations<'c, 'a> {
    pub core: &'c mut Checker<'a>,
}

impl<'a> Scoped<'a> for Declarations<'_, 'a> {
    fn env(&mut self) -> &mut Environment<'a> {
        &mut self.core.env
    }
}

/// A type of the group that is being declared.
struct PartialDecl<'s> {
    source: &'s TypeDeclaration,
    id: DeclId,
    variables: Variables,
    constructors: Vec<Written<'s>>,
}

impl Declarations<'_, '_> {
    fn types(&mut self) -> &mut Types {
        &mut self.core.program.types
    }

    pub(super) fn declare_types(
        &mut self,
        group: &syntax::TypeDeclarations,
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        if let Some(extension) = &group.extension {
            return self.extend_type(extension, out);
        }
        self.core.env.distinct("the type", group.declarations.iter().map(|source| &source.name))?;
        let first = self.types().decls.next_id();
        let first_use = self.types().next_id();
        let partials = group.declarations.iter().map(|source| self.begin(source, first));
        let mut partials = partials.collect::<Result<Vec<_>>>()?;
        if group.recursive {
            self.bind_names(&partials);
        }
        for partial in &mut partials {
            self.deeper(|reader| reader.read_definition(partial))?;
        }
        if !group.recursive {
            self.bind_names(&partials);
        }
        self.settle_parameters(&partials, first_use)?;
        partials.iter().try_for_each(|partial| self.complete(partial))?;
        let mut exposure = cycle::Exposure::new(&self.core.program.types);
        if let Some(PartialDecl { source, .. }) =
            partials.iter().find(|partial| exposure.is_cyclic(partial.id))
        {
            let message = format!("the abbreviation `{}` is cyclic", source.name.text);
            return self.core.error(source.name.span, message);
        }
        self.infer_variance_from(first);
        partials.iter().rev().try_for_each(|partial| self.publish(partial))
    }

    /// Works out the variance of `first` and of all that have been declared since.
    fn infer_variance_from(&mut self, first: DeclId) {
        let types = self.types();
        let since = (first.index()..types.decls.next_id().index()).map(DeclId::new);
        let group: Vec<_> = since.filter(|&id| types.decls[id].group == first).collect();
        types.infer_variance(&group);
    }

    fn begin<'s>(&mut self, source: &'s TypeDeclaration, group: DeclId) -> Result<PartialDecl<'s>> {
        let params = self.deeper(|reader| reader.parameters(&source.parameters))?;
        let variables = Variables::new(&source.parameters, &params, Others::Generic);
        let id = self.add_decl(self.core.env.qualified(&source.name), params, group);
        let decl = &mut self.types().decls[id];
        decl.variance = source.marks.iter().map(declared_variance).collect();
        decl.injective = source.marks.iter().map(|marks| marks.is_injective).collect();
        Ok(PartialDecl { source, id, variables, constructors: Vec::new() })
    }

    pub fn add_decl(&mut self, name: Symbol, params: Rc<[Ty]>, group: DeclId) -> DeclId {
        let level = self.core.env.context.level;
        let is_from_library = self.core.env.in_library();
        self.types().decls.add(Decl { is_from_library, ..Decl::new(name, params, group, level) })
    }

    fn bind_names(&mut self, partials: &[PartialDecl]) {
        for partial in partials {
            self.core.env.bind(&partial.source.name.text, Meaning::Type(partial.id));
        }
    }

    fn read_definition(&mut self, partial: &mut PartialDecl) -> Result<()> {
        let PartialDecl { source, id, ref mut variables, .. } = *partial;
        for [left, right] in &source.constraints {
            let found = self.read_type(left, variables)?;
            let expected = self.read_type(right, variables)?;
            self.core.unifier().unify(Subject::Type, left.span, found, expected)?;
        }
        let manifest = source.manifest.as_ref().map(|ty| self.read_type(ty, variables));
        self.types().decls[id].manifest = manifest.transpose()?;
        self.types().decls[id].shape = match &source.definition {
            TypeDefinition::Abstract => Shape::Abstract,
            TypeDefinition::Extensible => Shape::Extensible,
            TypeDefinition::Record(fields) => Shape::Record(self.fields(fields, variables)?),
            TypeDefinition::Variant(cases) => {
                self.core.env.distinct("the constructor", cases.iter().map(|case| &case.name))?;
                let cases = cases.iter().map(|case| self.read_constructor(case, variables));
                partial.constructors = cases.collect::<Result<_>>()?;
                Shape::Variant(Rc::default())
            }
        };
        Ok(())
    }

    fn fields(
        &mut self,
        fields: &[syntax::FieldDeclaration],
        variables: &mut Variables,
    ) -> Result<Rc<[Field]>> {
        if let Some(extra) = fields.get(limits::FIELDS) {
            let message = format!("a record may have at most {} fields", limits::FIELDS);
            return self.core.error(extra.name.span, message);
        }
        self.core.env.distinct("the field", fields.iter().map(|field| &field.name))?;
        let fields = fields.iter().map(|field| {
            let ty = self.field_type(&field.scheme, variables)?;
            Ok(Field { name: field.name.text.clone(), mutable: field.mutable, ty })
        });
        fields.collect()
    }

    /// Makes the variables in each type's written parameters its real ones. If the two differ, the
    /// group's own uses of that type, which were made since `first_use`, are put in terms of those.
    fn settle_parameters(&mut self, partials: &[PartialDecl], first_use: Ty) -> Result<()> {
        let level = self.core.env.context.level;
        let types = self.types();
        let uses = first_use.index()..types.next_id().index();
        let mut constrained = Vec::new();
        for partial in partials {
            let written: Rc<[Ty]> =
                types.decls[partial.id].params.iter().map(|&ty| types.find(ty)).collect();
            let params: Rc<[Ty]> = types.generalise(&written, level).into();
            let is_plain = params == written
                && params.iter().all(|&ty| matches!(types.node(ty), Node::Rigid(..)));
            let decl = &mut types.decls[partial.id];
            if !is_plain {
                let marked = |param: &Ty| written.iter().position(|own| own == param);
                decl.variance = params
                    .iter()
                    .map(|own| marked(own).map_or(Variance::INVARIANT, |at| decl.variance[at]))
                    .collect();
                decl.injective = params
                    .iter()
                    .map(|own| marked(own).is_some_and(|at| decl.injective[at]))
                    .collect();
                decl.written = Some(written);
                constrained.push(partial);
            }
            decl.params = params;
        }
        for partial in constrained {
            for ty in uses.clone().map(Ty::new) {
                if let Node::Named(id, args) = self.types().node(ty).clone()
                    && id == partial.id
                    && self.types().find(ty) == ty
                {
                    let applied = self
                        .generically(|reader| reader.apply(id, args, partial.source.name.span))?;
                    self.types().redirect(ty, applied);
                }
            }
        }
        Ok(())
    }

    /// Runs `read` where a new variable can be unified with a parameter.
    fn generically<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let mut context = self.core.env.context.clone();
        context.level = crate::types::GENERIC;
        self.within(context, read)
    }

    /// Gives a type all that depends on its parameters.
    fn complete(&mut self, partial: &PartialDecl) -> Result<()> {
        let PartialDecl { source, id, .. } = *partial;
        if let TypeDefinition::Variant(_) = source.definition {
            self.types().decls[id].shape =
                Shape::Variant(self.constructors(id, &partial.constructors)?);
        }
        let manifest = self.types().decls[id].manifest;
        if source.is_private {
            self.types().decls[id].privacy = match (manifest, &source.definition) {
                (Some(bound), TypeDefinition::Abstract) => self.privacy(id, bound),
                _ => Privacy::Definition,
            };
        }
        let types = self.types();
        if let Some(row) = manifest.filter(|_| source.parameters.is_empty() && !source.is_private) {
            types.edit_row(row, |row| {
                row.name = row.name.or((row.freedom == Freedom::Exact).then_some(id))
            });
        }
        let mut parts = types.decls[id].parts();
        parts.extend(
            manifest.into_iter().chain(partial.constructors.iter().flat_map(Written::parts)),
        );
        self.refuse_unbound(&parts, &partial.variables, source.name.span)?;
        if source.is_unboxed {
            self.unbox(id, source)?;
        }
        Ok(())
    }

    /// What `private bound` makes of the type `id`. A row that is not exact becomes that type's own.
    fn privacy(&mut self, id: DeclId, bound: Ty) -> Privacy {
        let types = self.types();
        let row = types.expand(bound);
        if !matches!(types.node(row), Node::Variant(own) if own.flexible_level().is_some()) {
            return Privacy::Abbreviation(bound);
        }
        types.edit_row(row, |row| row.freedom = Freedom::Private(id));
        Privacy::Row(bound)
    }

    fn unbox(&mut self, id: DeclId, source: &TypeDeclaration) -> Result<()> {
        let types = self.types();
        // A constructor may hold a package, and that a record.
        let mut next = Some(id);
        while let Some(id) = next {
            let decl = &types.decls[id];
            let parts = decl.parts();
            let has_one_case = !matches!(&decl.shape, Shape::Variant(cases) if cases.len() > 1);
            if !has_one_case || parts.len() != 1 || decl.has_mutable_field() {
                let message = "an unboxed type must have exactly one part, which is not mutable";
                return self.core.error(source.name.span, message);
            }
            next = match (types.node(parts[0]), &decl.shape) {
                (_, Shape::Record(_)) => None,
                (&Node::Named(inner, _), _)
                    if matches!(types.decls[inner].shape, Shape::Existential { .. }) =>
                {
                    Some(inner)
                }
                _ => types.inline_record(&parts),
            };
            types.decls[id].is_unboxed = true;
        }
        Ok(())
    }

    /// Makes the last checks of a type, and brings its constructors or fields into scope.
    fn publish(&mut self, &PartialDecl { source, id, .. }: &PartialDecl) -> Result<()> {
        let decl = &mut self.types().decls[id];
        let is_as_marked =
            |(variance, marks): (&Variance, _)| variance.is_within(declared_variance(marks));
        if decl.written.is_none() && !zip(&decl.variance, &source.marks).all(is_as_marked) {
            let message =
                format!("`{}` does not vary as its parameters are marked", source.name.text);
            return self.core.error(source.name.span, message);
        }
        if let Privacy::Abbreviation(_) = decl.privacy {
            decl.hidden = decl.manifest.take();
        } else if let Some(manifest) = decl.manifest {
            self.check_definition(id, manifest, source.name.span)?;
        }
        match self.types().decls[id].shape.clone() {
            Shape::Variant(cases) => {
                for (case, index) in zip(cases.iter(), 0..) {
                    self.bind_constructor(case, Meaning::Constructor(id, index));
                }
            }
            Shape::Record(fields) => {
                fields.iter().for_each(|field| self.core.env.bind(&field.name, Meaning::Field(id)))
            }
            _ => {}
        }
        Ok(())
    }
}

fn declared_variance(marks: &ParameterMarks) -> Variance {
    match (marks.is_covariant, marks.is_contravariant) {
        (true, _) => Variance::COVARIANT,
        (_, true) => Variance::CONTRAVARIANT,
        _ => Variance::INVARIANT,
    }
}
