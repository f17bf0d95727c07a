//! Signatures, and matching modules against them.
//!
//! Each use of a signature reads it afresh, giving a structure whose types are new. Matching a
//! module makes those types abbreviations of the module's own, checks the values, and then hides
//! the abbreviations again if the types are to be abstract.

use std::rc::Rc;

use super::{Body, Functor, Module, ModuleChecker};

use crate::infer::env::{Context, Entry, Meaning, Namespace, ScopeId, Scoped, Snapshot};
use crate::infer::value::{Target, ValueId};
use crate::source::{Place, Result};
use crate::syntax::{self, ModuleTypeKind, Name, Path, Refinement, Span, SpecificationKind};
use crate::typed::ExprKind;
use crate::types::{DeclId, Printer, Ty};

/// A named module type.
pub struct Signature<'a> {
    pub environment: Snapshot,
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

impl<'a> ModuleChecker<'_, 'a> {
    /// A module that has what `source` specifies, and nothing behind it.
    pub(super) fn signature(&mut self, source: &'a syntax::ModuleType) -> Result<Module<'a>> {
        self.core.env.count_expansion()?;
        match &source.kind {
            ModuleTypeKind::Path(path) => {
                let Meaning::ModuleType(named) = self.core.lookup(Namespace::ModuleType, path)?
                else {
                    unreachable!("only module types are in their namespace")
                };
                let expanding =
                    self.core.env.context.expanding.or(Some(self.core.env.place(source.span)));
                let context = Context { expanding, ..self.core.env.context_in(named.environment) };
                self.within(context, |checker| checker.signature(named.source))
            }
            ModuleTypeKind::Signature(specifications) => {
                let context = self.core.env.context_in(self.core.env.snapshot());
                let scope = context.scope;
                self.within(context, |checker| {
                    specifications.iter().try_for_each(|source| checker.specification(source))
                })?;
                Ok(Module::Structure(scope))
            }
            ModuleTypeKind::Functor(parameter, result) => Ok(Module::Functor(Rc::new(Functor {
                environment: self.core.env.snapshot(),
                path: None,
                parameter: parameter.as_deref(),
                body: Body::Specified(result, None),
            }))),
            ModuleTypeKind::With(base, refinements) => {
                let first = self.core.program.types.decls.next_id();
                let module = self.signature(base)?;
                let scope = self.structure(&module, base.span)?;
                refinements.iter().try_for_each(|source| self.refine(scope, first, source))?;
                Ok(module)
            }
            ModuleTypeKind::Of(module) => {
                match self.trial(|checker, out| checker.module(module, out))? {
                    // A copy, because a refinement changes the scope that it is given.
                    Module::Structure(original) => {
                        let scope = self.core.env.scopes.add(None);
                        for entry in self.core.env.scopes.members(original) {
                            self.core.env.scopes.push(scope, entry);
                        }
                        Ok(Module::Structure(scope))
                    }
                    functor => Ok(functor),
                }
            }
        }
    }

    fn specification(&mut self, source: &'a syntax::Specification) -> Result<()> {
        self.core.env.count_expansion()?;
        match &source.kind {
            SpecificationKind::Value(name, ty) => {
                let scheme = self.core.declarations().declared_scheme(ty)?;
                self.core.bind_value(name, scheme, Target::Specified);
            }
            SpecificationKind::Types(group) => {
                self.core.declarations().declare_types(group, &mut Vec::new())?
            }
            SpecificationKind::Exception(exception) => {
                self.core.declarations().declare_exception(exception, &mut Vec::new())?;
            }
            SpecificationKind::Module(name, signature) => {
                let module = self.inside(name, |checker| checker.signature(signature))?;
                self.core.env.bind(&name.text, Meaning::Module(module));
            }
            SpecificationKind::ModuleType(name, source) => self.bind_module_type(name, source)?,
            SpecificationKind::Open(path) => {
                let module = self.core.lookup_module(path)?;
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
        let place = self.core.env.place(path.span());
        let mut matching =
            Matching { sealing: Sealing::Transparent, place, first, revealed: Vec::new() };
        let refined = match (source, meaning) {
            (Refinement::Type { parameters, ty, .. }, Meaning::Type(decl)) => {
                let ty = self.core.declarations().refinement(decl, path, parameters, ty)?;
                self.match_type(decl, ty, &mut matching)?;
                Meaning::Type(decl)
            }
            (Refinement::Module { target, .. }, Meaning::Module(specified)) => {
                let actual = self.core.lookup_module(target)?;
                self.match_module(&actual, &specified, &mut matching)?;
                Meaning::Module(actual)
            }
            _ => unreachable!("a name is looked up in its own namespace"),
        };
        self.core.env.scopes.replace(
            owner,
            space,
            &path.name.text,
            (!destructive).then_some(refined),
        );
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
            let found = self.core.env.scopes.member(scope, space, &name.text);
            found.map_or_else(|| self.core.env.error(name.span, message()), Ok)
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
        let first = self.core.program.types.decls.next_id();
        let specified = read(self)?;
        let mut matching = Matching { sealing, place, first, revealed: Vec::new() };
        let view = self.match_module(module, &specified, &mut matching)?;
        if sealing == Sealing::Opaque {
            for id in matching.revealed {
                self.core.program.types.conceal(id);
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
                if matching.sealing == Sealing::Opaque && self.core.env.context.expanding.is_none()
                {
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
        let (view, mut members) =
            (self.core.env.scopes.add(None), self.core.env.scopes.members(specified));
        // Types come first: constructors and values mention them, also from the same group.
        let is_early =
            |entry: &Entry| matches!(entry.meaning, Meaning::Type(_) | Meaning::Module(_));
        members.sort_by_key(|entry| !is_early(entry));
        let mut definitions = Vec::new();
        for mut entry in members {
            self.core.env.count_expansion()?;
            let (space, name) = (entry.meaning.namespace(), &entry.name);
            entry.meaning = match (entry.meaning, self.core.env.scopes.member(actual, space, name))
            {
                (own @ (Meaning::Constructor(..) | Meaning::Field(..)), _) => own,
                (Meaning::Type(decl), Some(Meaning::Type(actual))) => {
                    let Some(ty) = self.core.declarations().at_parameters_of(actual, decl) else {
                        return matching.fail(&format!("`{name}` has other parameters"));
                    };
                    self.match_type(decl, ty, matching)?;
                    definitions.push((decl, ty));
                    Meaning::Type(decl)
                }
                (Meaning::Module(own), Some(Meaning::Module(actual))) => {
                    Meaning::Module(self.match_module(&actual, &own, matching)?)
                }
                (Meaning::Value(own), Some(Meaning::Value(actual))) => {
                    Meaning::Value(match matching.sealing {
                        Sealing::Library => self.core.defer_match(actual, own),
                        _ => self.match_value(actual, own, matching.place)?,
                    })
                }
                (Meaning::Exception(_, own), Some(Meaning::Exception(actual, original))) => {
                    if !self.core.declarations().same_extension(&original, &own) {
                        return matching.fail(&format!("`{name}` has other arguments"));
                    }
                    Meaning::Exception(actual, own)
                }
                (own @ Meaning::ModuleType(_), Some(_)) => own,
                (own, _) => {
                    let is_exception = matches!(own, Meaning::Exception(..));
                    let noun = if is_exception { "exception" } else { space.noun() };
                    return matching.fail(&format!("the {noun} `{name}` is missing"));
                }
            };
            self.core.env.scopes.push(view, entry);
        }
        for (decl, actual) in definitions {
            if !self.core.declarations().repeats_definition(decl, actual) {
                let name = &self.core.program.types.decls[decl].name;
                return matching.fail(&format!("`{name}` has another definition"));
            }
        }
        Ok(view)
    }

    /// Makes the signature's type `decl` equal to `actual`, which is in terms of its parameters.
    fn match_type(&mut self, decl: DeclId, actual: Ty, matching: &mut Matching) -> Result<()> {
        let is_own = decl.index() >= matching.first.index();
        match self.core.declarations().implement(decl, actual, is_own) {
            Ok(true) => matching.revealed.push(decl),
            Ok(false) => {}
            Err(reason) => return matching.fail(&reason),
        }
        Ok(())
    }

    pub fn match_value(
        &mut self,
        actual: ValueId<'a>,
        specified: ValueId<'a>,
        place: Place,
    ) -> Result<ValueId<'a>> {
        if actual == specified {
            return Ok(actual);
        }
        let (scheme, _) = self.core.force(specified)?;
        let generic = Context { level: crate::types::GENERIC, ..self.core.env.context.clone() };
        let found =
            self.within(generic, |checker| checker.core.use_value(actual, Span::default()))?;
        let name = Name { text: self.core.values[specified].name.clone(), span: place.span };
        if self.core.program.types.unify(found.ty, scheme.body).is_err() {
            let own = self.core.force(actual)?.0.body;
            return self.mismatched(&format!("`{}` has type", name.text), own, scheme.body, place);
        }
        let target = match found.kind {
            ExprKind::Variable(var, args) => Target::Variable(var, args),
            ExprKind::Primitive(primitive) => Target::Primitive(primitive),
            _ => Target::Specified,
        };
        Ok(self.core.add_value(&name, scheme, target))
    }

    fn mismatched<T>(&self, subject: &str, found: Ty, own: Ty, place: Place) -> Result<T> {
        let [found, own] = [found, own].map(|ty| Printer::new(&self.core.program.types).show(ty));
        fail(place, &format!("{subject} `{found}`, but `{own}` was expected"))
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
