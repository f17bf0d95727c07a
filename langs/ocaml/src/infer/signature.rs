//! Signatures, and matching modules against them.
//!
//! Each use of a signature reads it afresh, giving a structure whose types are new. Matching a
//! module makes those types abbreviations of the module's own, checks the values, and then hides
//! the abbreviations again if the types are to be abstract.

use std::rc::Rc;

use super::annotation::{Others, Variables};
use super::module::{Body, Functor, Module};
use super::scope::{Entry, Environment, Meaning, Namespace, ScopeId};
use super::value::{Target, ValueId};
use super::{Checker, Context};
use crate::source::{Place, Result};
use crate::syntax::{self, ModuleTypeKind, Name, Path, Refinement, Span, SpecificationKind};
use crate::typed::ExprKind;
use crate::types::{DeclId, Node, Printer, Shape, Ty};

/// A named module type.
pub struct Signature<'a> {
    pub environment: Environment,
    pub source: &'a syntax::ModuleType,
}

/// What a signature does to the module that matches it, besides hiding other members.
#[derive(Clone, Copy, PartialEq)]
pub enum Sealing {
    /// Its abstract types become new types.
    Opaque,
    /// They stay what they are, as for a functor's argument.
    Transparent,
    /// As `Transparent`, but each value is checked when it is first used.
    Library,
}

/// One match of a module against a signature.
struct Matching {
    sealing: Sealing,
    place: Place,
    /// This and later declarations belong to the signature.
    first: DeclId,
    /// The abstract types that have been made abbreviations.
    revealed: Vec<DeclId>,
}

impl<'a> Checker<'a> {
    /// A module that has what `source` specifies, and nothing behind it.
    pub(super) fn signature(&mut self, source: &'a syntax::ModuleType) -> Result<Module<'a>> {
        self.count_expansion()?;
        match &source.kind {
            ModuleTypeKind::Path(path) => {
                let Meaning::ModuleType(named) = self.lookup(Namespace::ModuleType, path)? else {
                    unreachable!("only module types are in their namespace")
                };
                let expanding = self.context.expanding.or(Some(self.place(source.span)));
                let context = Context { expanding, ..self.context_in(named.environment) };
                self.within(context, |checker| checker.signature(named.source))
            }
            ModuleTypeKind::Signature(specifications) => {
                let context = self.context_in(self.environment());
                let scope = context.scope;
                self.within(context, |checker| {
                    specifications.iter().try_for_each(|source| checker.specification(source))
                })?;
                Ok(Module::Structure(scope))
            }
            ModuleTypeKind::Functor(parameter, result) => Ok(Module::Functor(Rc::new(Functor {
                environment: self.environment(),
                path: None,
                parameter: parameter.as_deref(),
                body: Body::Specified(result, None),
            }))),
            ModuleTypeKind::With(base, refinements) => {
                let first = self.program.types.decls.next_id();
                let module = self.signature(base)?;
                let scope = self.structure(&module, base.span)?;
                refinements.iter().try_for_each(|source| self.refine(scope, first, source))?;
                Ok(module)
            }
            ModuleTypeKind::Of(module) => {
                match self.trial(|checker, out| checker.module(module, out))? {
                    // A copy, because a refinement changes the scope that it is given.
                    Module::Structure(original) => {
                        let scope = self.scopes.add(None);
                        for entry in self.scopes.members(original) {
                            self.scopes.push(scope, entry);
                        }
                        Ok(Module::Structure(scope))
                    }
                    functor => Ok(functor),
                }
            }
        }
    }

    fn specification(&mut self, source: &'a syntax::Specification) -> Result<()> {
        self.count_expansion()?;
        match &source.kind {
            SpecificationKind::Value(name, ty) => {
                let scheme = self.declared_scheme(ty)?;
                self.bind_value(name, scheme, Target::Specified);
            }
            SpecificationKind::Types(group) => self.declare_types(group)?,
            SpecificationKind::Exception(exception) => {
                self.declare_exception(exception, &mut Vec::new())?;
            }
            SpecificationKind::Module(name, signature) => {
                let module = self.inside(name, |checker| checker.signature(signature))?;
                self.bind(&name.text, Meaning::Module(module));
            }
            SpecificationKind::ModuleType(name, source) => self.bind_module_type(name, source)?,
            SpecificationKind::Open(path) => {
                let module = self.lookup_module(path)?;
                self.import(&module, false, source.span)?;
            }
            SpecificationKind::Include(signature) => {
                let module = self.signature(signature)?;
                self.import(&module, true, source.span)?;
            }
        }
        Ok(())
    }

    /// Applies a `with` to the signature read into `scope`, whose own types start at `first`.
    fn refine(&mut self, scope: ScopeId, first: DeclId, source: &'a Refinement) -> Result<()> {
        let (Refinement::Type { path, destructive, .. }
        | Refinement::Module { path, destructive, .. }) = source;
        let is_type = matches!(source, Refinement::Type { .. });
        let space = if is_type { Namespace::Type } else { Namespace::Module };
        let (owner, meaning) = self.specified(scope, space, path)?;
        let place = self.place(path.span());
        let mut matching =
            Matching { sealing: Sealing::Transparent, place, first, revealed: Vec::new() };
        let refined = match (source, meaning) {
            (Refinement::Type { parameters, ty, .. }, Meaning::Type(decl)) => {
                let params = self.program.types.decls[decl].params.clone();
                if params.len() != parameters.len() {
                    return self.wrong_arity(path, params.len(), parameters.len());
                }
                let ty =
                    self.read_type(ty, &mut Variables::new(parameters, &params, Others::Refused))?;
                self.match_type(decl, ty, &mut matching)?;
                Meaning::Type(decl)
            }
            (Refinement::Module { target, .. }, Meaning::Module(specified)) => {
                let actual = self.lookup_module(target)?;
                self.match_module(&actual, &specified, &mut matching)?;
                Meaning::Module(actual)
            }
            _ => unreachable!("a name is looked up in its own namespace"),
        };
        self.scopes.replace(owner, space, &path.name.text, (!destructive).then_some(refined));
        Ok(())
    }

    /// The member of a signature at `path`, and the structure that holds it.
    fn specified(
        &self,
        mut scope: ScopeId,
        space: Namespace,
        path: &Path,
    ) -> Result<(ScopeId, Meaning<'a>)> {
        let member = |scope, space: Namespace, name: &Name| {
            let message = || format!("the signature has no {} `{}`", space.noun(), name.text);
            let found = self.scopes.member(scope, space, &name.text);
            found.map_or_else(|| self.error(name.span, message()), Ok)
        };
        for name in &path.modules {
            if let Meaning::Module(module) = member(scope, Namespace::Module, name)? {
                scope = self.structure(&module, name.span)?;
            }
        }
        Ok((scope, member(scope, space, &path.name)?))
    }

    /// `module` as seen through the signature that `read` gives.
    pub(super) fn ascribe(
        &mut self,
        module: &Module<'a>,
        sealing: Sealing,
        place: Place,
        read: impl FnOnce(&mut Self) -> Result<Module<'a>>,
    ) -> Result<Module<'a>> {
        let first = self.program.types.decls.next_id();
        let specified = read(self)?;
        let mut matching = Matching { sealing, place, first, revealed: Vec::new() };
        let view = self.match_module(module, &specified, &mut matching)?;
        if sealing == Sealing::Opaque {
            for id in matching.revealed {
                let decl = &mut self.program.types.decls[id];
                decl.hidden = decl.manifest.take();
            }
        }
        Ok(view)
    }

    fn match_module(
        &mut self,
        actual: &Module<'a>,
        specified: &Module<'a>,
        matching: &mut Matching,
    ) -> Result<Module<'a>> {
        match (actual, specified) {
            (Module::Structure(actual), Module::Structure(specified)) => {
                Ok(Module::Structure(self.match_structure(*actual, *specified, matching)?))
            }
            (Module::Functor(actual), Module::Functor(specified)) => {
                let Body::Specified(result, _) = specified.body else {
                    return Ok(Module::Functor(actual.clone()));
                };
                let body = Body::Specified(result, Some((actual.clone(), matching.sealing)));
                let functor = Functor { body, ..(**specified).clone() };
                if matching.sealing == Sealing::Opaque && self.context.expanding.is_none() {
                    self.check_functor(&functor, matching.place.span)?;
                }
                Ok(Module::Functor(Rc::new(functor)))
            }
            (Module::Structure(_), _) => matching.fail("a functor is expected"),
            (Module::Functor(_), _) => matching.fail("a structure is expected"),
        }
    }

    fn match_structure(
        &mut self,
        actual: ScopeId,
        specified: ScopeId,
        matching: &mut Matching,
    ) -> Result<ScopeId> {
        let (view, mut members) = (self.scopes.add(None), self.scopes.members(specified));
        // Types come first: constructors and values mention them, also from the same group.
        let is_early =
            |entry: &Entry| matches!(entry.meaning, Meaning::Type(_) | Meaning::Module(_));
        members.sort_by_key(|entry| !is_early(entry));
        let mut definitions = Vec::new();
        for mut entry in members {
            self.count_expansion()?;
            let (space, name) = (entry.meaning.namespace(), &entry.name);
            entry.meaning = match (entry.meaning, self.scopes.member(actual, space, name)) {
                (own @ (Meaning::Constructor(..) | Meaning::Field(..)), _) => own,
                (Meaning::Type(decl), Some(Meaning::Type(actual))) => {
                    let decls = &self.program.types.decls;
                    let params = decls[decl].params.clone();
                    if decls[actual].params.len() != params.len() {
                        return matching.fail(&format!("`{name}` has other parameters"));
                    }
                    let ty = self.program.types.add(Node::Named(actual, params));
                    self.match_type(decl, ty, matching)?;
                    definitions.push((decl, ty));
                    Meaning::Type(decl)
                }
                (Meaning::Module(own), Some(Meaning::Module(actual))) => {
                    Meaning::Module(self.match_module(&actual, &own, matching)?)
                }
                (Meaning::Value(own), Some(Meaning::Value(actual))) => {
                    Meaning::Value(match matching.sealing {
                        Sealing::Library => self.defer_match(actual, own),
                        _ => self.match_value(actual, own, matching.place)?,
                    })
                }
                (Meaning::Exception(_, own_args), Some(Meaning::Exception(actual, args))) => {
                    if !self.same_arguments(&args, &own_args) {
                        return matching.fail(&format!("`{name}` has other arguments"));
                    }
                    Meaning::Exception(actual, own_args)
                }
                (own @ Meaning::ModuleType(_), Some(_)) => own,
                (own, _) => {
                    let is_exception = matches!(own, Meaning::Exception(..));
                    let noun = if is_exception { "exception" } else { space.noun() };
                    return matching.fail(&format!("the {noun} `{name}` is missing"));
                }
            };
            self.scopes.push(view, entry);
        }
        for (decl, actual) in definitions {
            if !self.repeats_definition(decl, actual) {
                let name = &self.program.types.decls[decl].name;
                return matching.fail(&format!("`{name}` has another definition"));
            }
        }
        Ok(view)
    }

    /// Makes the signature's type `decl` equal to `actual`, which is in terms of its parameters.
    fn match_type(&mut self, decl: DeclId, actual: Ty, matching: &mut Matching) -> Result<()> {
        let types = &mut self.program.types;
        if decl.index() >= matching.first.index() && types.decls[decl].manifest.is_none() {
            types.decls[decl].manifest = Some(actual);
            types.infer_variance(&[decl]);
            if let Shape::Abstract = types.decls[decl].shape {
                matching.revealed.push(decl);
            }
            return Ok(());
        }
        let own = types.add(Node::Named(decl, types.decls[decl].params.clone()));
        if types.unify(actual, own).is_ok() {
            return Ok(());
        }
        let [actual, own] = [actual, own].map(|ty| types.expand_once(ty).unwrap_or(ty));
        let name = types.decls[decl].name.clone();
        self.mismatched(&format!("`{name}` is"), actual, own, matching.place)
    }

    pub(super) fn match_value(
        &mut self,
        actual: ValueId<'a>,
        specified: ValueId<'a>,
        place: Place,
    ) -> Result<ValueId<'a>> {
        if actual == specified {
            return Ok(actual);
        }
        let (scheme, _) = self.force(specified)?;
        let generic = Context { level: crate::types::GENERIC, ..self.context.clone() };
        let found = self.within(generic, |checker| checker.use_value(actual, Span::default()))?;
        let name = Name { text: self.values[specified].name.clone(), span: place.span };
        if self.program.types.unify(found.ty, scheme.body).is_err() {
            let own = self.force(actual)?.0.body;
            return self.mismatched(&format!("`{}` has type", name.text), own, scheme.body, place);
        }
        let target = match found.kind {
            ExprKind::Variable(var, args) => Target::Variable(var, args),
            ExprKind::Primitive(primitive) => Target::Primitive(primitive),
            _ => Target::Specified,
        };
        Ok(self.add_value(&name, scheme, target))
    }

    fn mismatched<T>(&self, subject: &str, found: Ty, own: Ty, place: Place) -> Result<T> {
        let [found, own] = [found, own].map(|ty| Printer::new(&self.program.types).show(ty));
        fail(place, &format!("{subject} `{found}`, but `{own}` was expected"))
    }

    /// Checks `type t = manifest = definition`.
    pub(super) fn check_definition(
        &mut self,
        decl: DeclId,
        manifest: Ty,
        span: Span,
    ) -> Result<()> {
        if self.repeats_definition(decl, manifest) {
            return Ok(());
        }
        self.error(span, format!("this definition differs from that of `{}`", self.show(manifest)))
    }

    /// Whether the constructors or fields of `decl`, if it has any, are those of `original`.
    fn repeats_definition(&mut self, decl: DeclId, original: Ty) -> bool {
        let own = self.program.types.decls[decl].shape.clone();
        let Node::Named(other, args) = self.program.types.head(original) else {
            return matches!(own, Shape::Abstract);
        };
        let other = &self.program.types.decls[other];
        let (params, other) = (other.params.clone(), other.shape.clone());
        match (own, other) {
            (Shape::Abstract, _) => true,
            (Shape::Variant(own), Shape::Variant(other)) if own.len() == other.len() => {
                own.iter().zip(other.iter()).all(|(own, other)| {
                    let other_args = self.program.types.substitute_all(&other.args, &params, &args);
                    own.name == other.name && self.same_arguments(&other_args, &own.args)
                })
            }
            (Shape::Record(own), Shape::Record(other)) if own.len() == other.len() => {
                own.iter().zip(other.iter()).all(|(own, other)| {
                    let ty = self.program.types.substitute(other.ty, &params, &args);
                    (&own.name, own.mutable) == (&other.name, other.mutable)
                        && self.program.types.unify(ty, own.ty).is_ok()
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
            self.program.types.decls[record].manifest = Some(original[0]);
            return self.repeats_definition(record, original[0]);
        }
        original.len() == own.len()
            && original.iter().zip(own).all(|(&a, &b)| self.program.types.unify(a, b).is_ok())
    }
}

impl Matching {
    fn fail<T>(&self, reason: &str) -> Result<T> {
        fail(self.place, reason)
    }
}

fn fail<T>(module: Place, reason: &str) -> Result<T> {
    module.error(format!("this module does not match its signature: {reason}"))
}
