//! Whether a declaration repeats another's, as a signature or `type t = M.t = ..` must.
//!
//! A constructor may hold types that have no name: an inline record, or an existential package.
//! Those of the repetition are made abbreviations of the original's.

use std::iter::zip;
use std::rc::Rc;

use super::{Declarations, Others, Variables};
use crate::source::Result;
use crate::syntax::{self, Name, Path, Span};
use crate::types::{
    Builtin, Constructor, DeclId, Extension, GENERIC, Node, Printer, Privacy, Shape, Ty,
};

impl Declarations<'_, '_> {
    /// The parameters of `decl` as a program writes them.
    fn written_parameters(&mut self, decl: DeclId) -> Rc<[Ty]> {
        let decl = &self.types().decls[decl];
        decl.written.as_ref().unwrap_or(&decl.params).clone()
    }

    /// The type `actual` at the parameters of the specified type `decl`, if it can take them.
    pub fn at_parameters_of(&mut self, actual: DeclId, decl: DeclId) -> Option<Ty> {
        let params = self.written_parameters(decl);
        if self.types().decls[actual].arity() != params.len() {
            return None;
        }
        self.generically(|reader| reader.apply(actual, params, Span::default())).ok()
    }

    /// Reads the right of `with type parameters path = ty`, in terms of the parameters of `decl`.
    pub fn refinement(
        &mut self,
        decl: DeclId,
        path: &Path,
        parameters: &[Name],
        ty: &syntax::Type,
    ) -> Result<Ty> {
        let params = self.written_parameters(decl);
        if params.len() != parameters.len() {
            return self.core.wrong_arity(path, params.len(), parameters.len());
        }
        self.closed_type(ty, parameters, &params)
    }

    /// Applies `with type parameters path = private ty` to `decl`, which stays to be implemented.
    pub fn refine_privately(
        &mut self,
        decl: DeclId,
        path: &Path,
        parameters: &[Name],
        ty: &syntax::Type,
    ) -> Result<()> {
        let params = self.written_parameters(decl);
        if params.len() != parameters.len() {
            return self.core.wrong_arity(path, params.len(), parameters.len());
        }
        let variables = &mut Variables::new(parameters, &params, Others::Generic);
        let bound = self.generically(|reader| reader.read_type(ty, variables))?;
        let privacy = self.privacy(decl, bound);
        let decl = &mut self.types().decls[decl];
        decl.privacy = privacy;
        match privacy {
            Privacy::Row(row) => decl.manifest = Some(row),
            _ => decl.hidden = Some(bound),
        }
        Ok(())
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
        let types = self.types();
        let own = &mut types.decls[decl];
        let is_private_row = matches!(own.privacy, Privacy::Row(_)) && !own.is_transparent;
        if is_own && (own.manifest.is_none() || is_private_row) {
            let is_marked = own.is_abstract() && own.privacy == Privacy::Public;
            let declared = own.variance.clone();
            own.manifest = Some(actual);
            own.is_transparent = true;
            types.infer_variance(&[decl]);
            let own = &types.decls[decl];
            if is_marked
                && !zip(&own.variance, declared).all(|(found, declared)| found.is_within(declared))
            {
                return Err(format!("`{}` does not vary as its parameters are marked", own.name));
            }
            return Ok(true);
        }
        let own = types.add(Node::Named(decl, types.decls[decl].params.clone()));
        if types.unify(actual, own).is_ok() {
            return Ok(false);
        }
        let [actual, own] = [actual, own].map(|ty| types.expand_once(ty).unwrap_or(ty));
        let [actual, own] = [actual, own].map(|ty| Printer::new(types).show_definition(ty));
        Err(format!("`{}` is `{actual}`, but `{own}` was expected", types.decls[decl].name))
    }

    /// Whether a specified exception, or other extension, has the type of the original.
    pub fn same_extension(&mut self, original: &Extension, own: &Extension) -> bool {
        let types = self.types();
        types.original(original.decl) == types.original(own.decl)
            && self.same_constructor(&original.constructor, (&[], &[]), &own.constructor)
    }

    /// Checks `type t = manifest = definition`.
    pub(super) fn check_definition(
        &mut self,
        decl: DeclId,
        manifest: Ty,
        span: Span,
    ) -> Result<()> {
        if matches!(self.types().decls[decl].shape, Shape::Abstract)
            || self.repeats_definition(decl, manifest)
        {
            return Ok(());
        }
        self.core.error(
            span,
            format!("this definition differs from that of `{}`", self.core.show(manifest)),
        )
    }

    /// Whether what `decl` says of its constructors, fields or private bound is true of `original`.
    pub fn repeats_definition(&mut self, decl: DeclId, original: Ty) -> bool {
        let types = self.types();
        let own = types.decls[decl].shape.clone();
        let privacy = types.decls[decl].privacy;
        if let Shape::Abstract = own {
            return self.is_within(original, privacy);
        }
        let Node::Named(id, args) = types.head(original) else { return false };
        let other = &types.decls[id];
        if other.is_private() && privacy == Privacy::Public {
            return false;
        }
        let params = other.params.clone();
        match (own, other.shape.clone()) {
            (Shape::Extensible, other) => {
                matches!(other, Shape::Extensible) || id == Builtin::Exn.decl()
            }
            (Shape::Variant(own), Shape::Variant(other)) if own.len() == other.len() => {
                zip(&*own, &*other).all(|(own, other)| {
                    own.name == other.name && self.same_constructor(other, (&params, &args), own)
                })
            }
            (Shape::Variant(own), Shape::Abstract) => {
                let names = own.iter().filter(|case| case.args.is_empty()).map(|case| &*case.name);
                crate::infer::constructor::literals(id)
                    .is_some_and(|all| all.len() == own.len() && names.eq(all.iter().copied()))
            }
            (Shape::Record(own), Shape::Record(other)) if own.len() == other.len() => {
                zip(&*own, &*other).all(|(own, other)| {
                    let ty = types.substitute(other.ty, &params, &args);
                    (&own.name, own.mutable) == (&other.name, other.mutable)
                        && types.unify(ty, own.ty).is_ok()
                })
            }
            _ => false,
        }
    }

    /// Whether a private abbreviation or row may stand for `actual`.
    fn is_within(&mut self, actual: Ty, privacy: Privacy) -> bool {
        let types = self.types();
        match privacy {
            Privacy::Public | Privacy::Definition => true,
            Privacy::Abbreviation(bound) => {
                types.unify(actual, bound).is_ok() || types.subtype(actual, bound, GENERIC).is_ok()
            }
            Privacy::Row(bound) => {
                let row = types.expand(bound);
                let bound = types.instantiate(&[row], GENERIC)[0];
                types.unify(bound, actual).is_ok()
            }
        }
    }

    /// Whether `own` has the type of `original`, when the parameters of that are given arguments.
    fn same_constructor(
        &mut self,
        original: &Constructor,
        (params, args): (&[Ty], &[Ty]),
        own: &Constructor,
    ) -> bool {
        if original.existentials().len() != own.existentials().len()
            || original.args.len() != own.args.len()
        {
            return false;
        }
        let params = [params, original.existentials()].concat();
        let args = [args, own.existentials()].concat();
        let types = self.types();
        let mut pairs = Vec::from_iter(zip(
            types.substitute_all(&original.args, &params, &args).to_vec(),
            own.args.to_vec(),
        ));
        match (&original.indexing, &own.indexing) {
            (None, None) => {}
            (Some(original), Some(own)) => {
                pairs.extend(zip(
                    types.substitute_all(&original.indices, &params, &args).to_vec(),
                    own.indices.to_vec(),
                ));
                if let (Some(original), Some(package)) = (original.package, own.package) {
                    let original = types.substitute(original, &params, &args);
                    let records =
                        [original, package].map(|ty| types.unpacked(ty, &own.existentials));
                    pairs.extend([(records[0], records[1]), (original, package)]);
                }
            }
            _ => return false,
        }
        pairs.into_iter().all(|(original, own)| self.same_part(original, own))
    }

    fn same_part(&mut self, original: Ty, own: Ty) -> bool {
        let types = self.types();
        if let (&Node::Named(other, _), Node::Named(part, args)) =
            (types.node(original), types.node(own).clone())
            && other != part
            && types.decls[part].manifest.is_none()
        {
            let is_package = matches!(types.decls[part].shape, Shape::Existential { .. });
            if is_package || [other, part].iter().all(|&id| types.decls[id].is_inline_record()) {
                let original = types.substitute(original, &args, &types.decls[part].params.clone());
                types.decls[part].manifest = Some(original);
                return is_package || self.repeats_definition(part, original);
            }
        }
        types.unify(original, own).is_ok()
    }
}
