//! Whether a declaration repeats another's, as a signature or `type t = M.t = ..` must.

use super::{Declarations, Others, Variables};
use crate::source::Result;
use crate::syntax::{self, Name, Path, Span};
use crate::types::{DeclId, Extension, Node, Printer, Shape, Ty};

impl Declarations<'_, '_> {
    /// The type `actual` at the parameters of the specified type `decl`, if they are its own.
    pub fn at_parameters_of(&mut self, actual: DeclId, decl: DeclId) -> Option<Ty> {
        let types = &mut self.core.program.types;
        let params = types.decls[decl].params.clone();
        (types.decls[actual].params.len() == params.len())
            .then(|| types.add(Node::Named(actual, params)))
    }

    /// Reads the right of `with type parameters path = ty`, in terms of the parameters of `decl`.
    pub fn refinement(
        &mut self,
        decl: DeclId,
        path: &Path,
        parameters: &[Name],
        ty: &syntax::Type,
    ) -> Result<Ty> {
        let params = self.core.program.types.decls[decl].params.clone();
        if params.len() != parameters.len() {
            return self.core.wrong_arity(path, params.len(), parameters.len());
        }
        self.read_type(ty, &mut Variables::new(parameters, &params, Others::Refused))
    }

    /// Makes the specified type `decl` equal to `actual`, which is in terms of its parameters, or
    /// says why it cannot be. Only a type that `is_own` to the signature may be changed. The result
    /// is true if this has revealed what an opaque signature must then conceal.
    pub fn implement(
        &mut self,
        decl: DeclId,
        actual: Ty,
        is_own: bool,
    ) -> std::result::Result<bool, String> {
        let types = &mut self.core.program.types;
        if is_own && types.decls[decl].manifest.is_none() {
            types.decls[decl].manifest = Some(actual);
            types.infer_variance(&[decl]);
            return Ok(matches!(types.decls[decl].shape, Shape::Abstract));
        }
        let own = types.add(Node::Named(decl, types.decls[decl].params.clone()));
        if types.unify(actual, own).is_ok() {
            return Ok(false);
        }
        let [actual, own] = [actual, own].map(|ty| types.expand_once(ty).unwrap_or(ty));
        let [actual, own] = [actual, own].map(|ty| Printer::new(types).show(ty));
        Err(format!("`{}` is `{actual}`, but `{own}` was expected", types.decls[decl].name))
    }

    /// Whether a specified exception has the type of the original.
    pub fn same_extension(&mut self, original: &Extension, own: &Extension) -> bool {
        self.same_arguments(&original.constructor.args, &own.constructor.args)
    }

    /// Checks `type t = manifest = definition`.
    pub fn check_definition(&mut self, decl: DeclId, manifest: Ty, span: Span) -> Result<()> {
        if self.repeats_definition(decl, manifest) {
            return Ok(());
        }
        self.core.env.error(
            span,
            format!("this definition differs from that of `{}`", self.core.show(manifest)),
        )
    }

    /// Whether the constructors or fields of `decl`, if it has any, are those of `original`.
    pub fn repeats_definition(&mut self, decl: DeclId, original: Ty) -> bool {
        let own = self.core.program.types.decls[decl].shape.clone();
        let Node::Named(other, args) = self.core.program.types.head(original) else {
            return matches!(own, Shape::Abstract);
        };
        let other = &self.core.program.types.decls[other];
        let (params, other) = (other.params.clone(), other.shape.clone());
        match (own, other) {
            (Shape::Abstract, _) => true,
            (Shape::Variant(own), Shape::Variant(other)) if own.len() == other.len() => {
                own.iter().zip(other.iter()).all(|(own, other)| {
                    let other_args =
                        self.core.program.types.substitute_all(&other.args, &params, &args);
                    own.name == other.name && self.same_arguments(&other_args, &own.args)
                })
            }
            (Shape::Record(own), Shape::Record(other)) if own.len() == other.len() => {
                own.iter().zip(other.iter()).all(|(own, other)| {
                    let ty = self.core.program.types.substitute(other.ty, &params, &args);
                    (&own.name, own.mutable) == (&other.name, other.mutable)
                        && self.core.program.types.unify(ty, own.ty).is_ok()
                })
            }
            _ => false,
        }
    }

    /// Whether a repeated constructor takes the arguments of the original.
    fn same_arguments(&mut self, original: &[Ty], own: &[Ty]) -> bool {
        if let (Some(other), Some(record)) = (self.inline_record(original), self.inline_record(own))
            && other != record
        {
            self.core.program.types.decls[record].manifest = Some(original[0]);
            return self.repeats_definition(record, original[0]);
        }
        original.len() == own.len()
            && original.iter().zip(own).all(|(&a, &b)| self.core.program.types.unify(a, b).is_ok())
    }
}
