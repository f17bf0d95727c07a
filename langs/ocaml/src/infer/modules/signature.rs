//! Module types. Each use of one reads its text afresh, giving a module whose types are new, and
//! whose values have nothing behind them.

use std::cell::OnceCell;
use std::rc::Rc;

use super::functor::Body;
use super::inclusion::Sealing;
use super::{Module, ModuleChecker, Part};
use crate::infer::env::{Context, Entry, Meaning, Namespace, ScopeId, Scoped, Snapshot};
use crate::infer::value::Target;
use crate::source::Result;
use crate::syntax::{
    self, ModuleKind, ModuleTypeKind, Name, Path, Refinement, Replacement, Span, SpecificationKind,
    Symbol,
};
use crate::types::{DeclId, Level, Shape};

/// A named module type.
pub struct Signature<'a> {
    pub name: Symbol,
    pub environment: Snapshot,
    pub level: Level,
    /// It is abstract if it has none.
    pub source: Option<&'a syntax::ModuleType>,
    /// The module type that it has been matched with, and so is equal to.
    pub equal: OnceCell<Rc<Signature<'a>>>,
}

impl<'a> Signature<'a> {
    /// The last of the module types that it is known to equal.
    pub fn representative(self: &Rc<Self>) -> Rc<Signature<'a>> {
        std::iter::successors(Some(self), |own| own.equal.get()).last().unwrap_or(self).clone()
    }
}

/// A signature that has been read.
pub struct Specified<'a> {
    pub module: Module<'a>,
    /// The types that it declares, in the order of their ids.
    pub own: Vec<DeclId>,
}

/// The text that made a structure. Reading it again gives `module type of` its new types.
#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    environment: Snapshot,
    text: Text<'a>,
}

#[derive(Clone, Copy)]
pub enum Text<'a> {
    Items(&'a [syntax::Item]),
    Module(&'a syntax::Module),
    Signature(&'a syntax::ModuleType),
}

impl<'a> ModuleChecker<'_, 'a> {
    pub(super) fn read(&mut self, source: &'a syntax::ModuleType) -> Result<Specified<'a>> {
        self.reading(|checker| checker.signature(source))
    }

    /// The module that `read` gives, with the types that it declares.
    pub(super) fn reading(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<Module<'a>>,
    ) -> Result<Specified<'a>> {
        let first = self.core.tables.fresh.len();
        let module = read(self)?;
        let mut own = self.core.tables.fresh[first..].to_vec();
        own.sort_by_key(|decl| decl.index());
        Ok(Specified { module, own })
    }

    pub(super) fn signature(&mut self, source: &'a syntax::ModuleType) -> Result<Module<'a>> {
        self.core.env.count_expansion()?;
        match &source.kind {
            ModuleTypeKind::Path(path) => {
                let named = self.core.lookup_module_type(path)?;
                self.named_signature(&named, source.span, Self::signature)
            }
            ModuleTypeKind::Signature(specifications) => self.new_structure(|checker| {
                checker.refuse_respecifications(specifications)?;
                specifications.iter().try_for_each(|source| checker.specification(source))
            }),
            ModuleTypeKind::Functor(parameter, result) => {
                Ok(Module::Functor(self.new_functor(parameter.as_deref(), Body::Specified(result))))
            }
            ModuleTypeKind::With(base, refinements) => {
                let Specified { module, own } = self.read(base)?;
                let scope = self.structure(&module, base.span)?;
                refinements.iter().try_for_each(|source| self.refine(scope, &own, source))?;
                Ok(module)
            }
            ModuleTypeKind::Of(module) => self.trial(|checker, _| checker.type_of(module)),
        }
    }

    /// What `read` makes of the text of a named module type.
    pub(super) fn named_signature(
        &mut self,
        named: &Rc<Signature<'a>>,
        span: Span,
        read: fn(&mut Self, &'a syntax::ModuleType) -> Result<Module<'a>>,
    ) -> Result<Module<'a>> {
        let mut equals = std::iter::successors(Some(named), |own| own.equal.get());
        let Some((environment, source)) =
            equals.find_map(|own| Some((own.environment, own.source?)))
        else {
            return Ok(Module::Abstract(named.clone()));
        };
        let expanding = self.core.env.context.expanding.or(Some(self.core.place(span)));
        let context = Context { expanding, ..self.core.env.context_in(environment) };
        crate::limits::with_stack(|| self.within(context, |checker| read(checker, source)))
    }

    pub(super) fn bind_module_type(
        &mut self,
        name: &Name,
        source: Option<&'a syntax::ModuleType>,
    ) -> Result<()> {
        let signature = self.module_type(name, source)?;
        self.core.env.bind(&name.text, Meaning::ModuleType(signature));
        Ok(())
    }

    fn module_type(
        &mut self,
        name: &Name,
        source: Option<&'a syntax::ModuleType>,
    ) -> Result<Rc<Signature<'a>>> {
        let is_checked = self.core.env.in_library() || self.core.env.context.expanding.is_some();
        match source {
            Some(syntax::ModuleType { kind: ModuleTypeKind::Path(path), .. }) => {
                return self.core.lookup_module_type(path);
            }
            Some(source) if !is_checked => drop(self.elsewhere(|own| own.signature(source))?),
            _ => {}
        }
        Ok(self.unchecked_module_type(name, source))
    }

    pub(super) fn unchecked_module_type(
        &self,
        name: &Name,
        source: Option<&'a syntax::ModuleType>,
    ) -> Rc<Signature<'a>> {
        let environment = self.core.env.snapshot();
        let level = self.core.env.context.level;
        Rc::new(Signature {
            name: name.text.clone(),
            environment,
            level,
            source,
            equal: OnceCell::new(),
        })
    }

    fn refuse_respecifications(&self, specifications: &[syntax::Specification]) -> Result<()> {
        let [mut types, mut modules, mut module_types] = [const { Vec::new() }; 3];
        for specification in specifications {
            match &specification.kind {
                SpecificationKind::Types(group) => {
                    types.extend(group.declarations.iter().map(|own| &own.name))
                }
                SpecificationKind::Module(name, _) | SpecificationKind::Alias(name, _) => {
                    modules.push(name)
                }
                SpecificationKind::ModuleType(name, _) => module_types.push(name),
                _ => {}
            }
        }
        self.core.env.distinct("the type", types)?;
        self.core.env.distinct("the module", modules)?;
        self.core.env.distinct("the module type", module_types)
    }

    fn specification(&mut self, source: &'a syntax::Specification) -> Result<()> {
        self.core.env.count_expansion()?;
        match &source.kind {
            SpecificationKind::Value(name, ty) => {
                let scheme = self.core.declarations().declared_scheme(ty)?;
                self.core.bind_value(name, scheme, Target::Specified);
            }
            SpecificationKind::Types(group) => drop(self.declare_types(group, &mut Vec::new())?),
            SpecificationKind::Exception(exception) => {
                self.core.declarations().declare_exception(exception, &mut Vec::new())?;
            }
            SpecificationKind::Module(name, signature) => {
                let module = self.specify_module(name, signature)?;
                self.core.env.bind(&name.text, Meaning::Module(module));
            }
            SpecificationKind::Alias(name, path) => {
                let module = self.core.lookup_alias(path)?;
                self.core.env.bind(&name.text, Meaning::Module(module));
            }
            SpecificationKind::RecursiveModules(group) => {
                let group: Vec<_> = group.iter().map(|(name, source)| (name, source)).collect();
                self.recursive_signatures(&group)?;
            }
            SpecificationKind::ModuleType(name, source) => {
                self.bind_module_type(name, source.as_ref())?
            }
            SpecificationKind::Substitutions(group) => {
                let meanings = group.iter().map(|(name, by)| self.substitute(name, by));
                for ((name, _), meaning) in group.iter().zip(meanings.collect::<Result<Vec<_>>>()?)
                {
                    let name = name.text.clone();
                    let entry = Entry { name, meaning, is_member: false, is_private: false };
                    self.core.env.scopes.push(self.core.env.context.scope, entry);
                }
            }
            SpecificationKind::Open(path) => {
                let module = self.module_at(path)?;
                self.import(&module, false, source.span)?;
            }
            SpecificationKind::Include(signature) => {
                let module = self.signature(signature)?;
                self.import(&module, true, source.span)?;
            }
        }
        Ok(())
    }

    /// The module of `name : source`, in a signature or as a functor's parameter.
    pub(super) fn specify_module(
        &mut self,
        name: &Name,
        source: &'a syntax::ModuleType,
    ) -> Result<Module<'a>> {
        let module = self.inside(name, |checker| checker.signature(source))?;
        self.note_recipe(&module, Text::Signature(source));
        Ok(module)
    }

    /// What `name := replacement` makes the name mean.
    fn substitute(&mut self, name: &Name, replacement: &'a Replacement) -> Result<Meaning<'a>> {
        Ok(match replacement {
            Replacement::Type(parameters, ty) => {
                let decl = self.abstract_type(name, parameters.len());
                let path = name.clone().into();
                let ty = self.core.declarations().refinement(decl, &path, parameters, ty)?;
                self.core.program.types.decls[decl].manifest = Some(ty);
                self.core.program.types.infer_variance(&[decl]);
                Meaning::Type(decl)
            }
            Replacement::Module(path) => Meaning::Module(self.module_at(path)?),
            Replacement::ModuleType(source) => {
                Meaning::ModuleType(self.module_type(name, Some(source))?)
            }
        })
    }

    pub(super) fn abstract_type(&mut self, name: &Name, arity: usize) -> DeclId {
        let params = self.new_parameters(arity);
        let id = self.core.program.types.decls.next_id();
        let name = self.core.env.qualified(name);
        self.core.declarations().add_decl(name, params, id)
    }

    /// Applies a `with` to the signature that has been read into `scope`.
    fn refine(&mut self, scope: ScopeId, own: &[DeclId], source: &'a Refinement) -> Result<()> {
        let Refinement { path, replacement, is_destructive, is_private } = source;
        let space = match replacement {
            Replacement::Type(..) => Namespace::Type,
            Replacement::Module(_) => Namespace::Module,
            Replacement::ModuleType(_) => Namespace::ModuleType,
        };
        let (owner, meaning) = self.specified(scope, space, path)?;
        let place = self.core.place(path.span());
        let refined = match (replacement, meaning) {
            (Replacement::Type(parameters, ty), Meaning::Type(decl)) if *is_private => {
                self.core.declarations().refine_privately(decl, path, parameters, ty)?;
                Meaning::Type(decl)
            }
            (Replacement::Type(parameters, ty), Meaning::Type(decl)) => {
                let ty = self.core.declarations().refinement(decl, path, parameters, ty)?;
                self.refine_type(decl, ty, own, place)?;
                let is_defined =
                    !matches!(self.core.program.types.decls[decl].shape, Shape::Abstract);
                let is_sketched = !self.core.tables.sketches.is_empty();
                if is_defined
                    && !is_sketched
                    && !self.core.declarations().repeats_definition(decl, ty)
                {
                    return place
                        .error(format!("the signature defines `{}` otherwise", path.name.text));
                }
                Meaning::Type(decl)
            }
            (Replacement::Module(target), Meaning::Module(module)) => {
                let actual = self.module_at(target)?;
                let specified = Specified { module, own: own.to_vec() };
                self.trial(|checker, _| {
                    checker.ascribe(&actual, &specified, Sealing::Transparent, place)
                })?;
                Meaning::Module(if self.is_sketch(&actual) { specified.module } else { actual })
            }
            (Replacement::ModuleType(source), Meaning::ModuleType(specified)) => {
                let actual = self.module_type(&path.name, Some(source))?;
                self.match_module_type(&actual, &specified, place)?;
                Meaning::ModuleType(actual)
            }
            _ => unreachable!("a name is looked up in its own namespace"),
        };
        self.core.env.scopes.replace(owner, &path.name.text, refined, !is_destructive);
        Ok(())
    }

    /// The member of a signature at `path`, which is about to change, and the structure that holds it.
    pub(super) fn specified(
        &mut self,
        mut scope: ScopeId,
        space: Namespace,
        path: &Path,
    ) -> Result<(ScopeId, Meaning<'a>)> {
        let member = |checker: &Self, scope, space: Namespace, name: &Name| {
            let message = || format!("the signature has no {} `{}`", space.noun(), name.text);
            let found = checker.core.env.scopes.member(scope, space, &name.text);
            found.map_or_else(|| checker.core.error(name.span, message()), Ok)
        };
        for name in &path.modules {
            if let Meaning::Module(module) = member(self, scope, Namespace::Module, name)? {
                let Module::Structure(inner) = self.resolve(&module, Part::Interface, name.span)?
                else {
                    return self.core.error(name.span, format!("`{}` has no members", name.text));
                };
                // It may be an alias of a module that lives on outside the signature.
                let copy = self.copy_structure(inner)?;
                let meaning = Meaning::Module(Module::Structure(copy));
                self.core.env.scopes.replace(scope, &name.text, meaning, true);
                scope = copy;
            }
        }
        Ok((scope, member(self, scope, space, &path.name)?))
    }

    /// The same module in a scope of its own, which a refinement may change.
    fn copy_structure(&mut self, original: ScopeId) -> Result<ScopeId> {
        let copy = self.core.env.scopes.add(None);
        for entry in self.core.env.scopes.members(original) {
            self.core.env.count_expansion()?;
            self.core.env.scopes.push(copy, entry);
        }
        self.core.tables.applications.identify(copy, original);
        Ok(copy)
    }

    pub(super) fn note_recipe(&mut self, module: &Module<'a>, text: Text<'a>) {
        // The library's abstract types are abstract only in that their fields are private.
        if let (&Module::Structure(scope), false) = (module, self.core.env.in_library()) {
            let environment = self.core.env.snapshot();
            self.core.tables.recipes.insert(scope, Recipe { environment, text });
        }
    }

    /// `module type of source`. If that names a module, its abstract types are new.
    fn type_of(&mut self, source: &'a syntax::Module) -> Result<Module<'a>> {
        let mut module = self.module(source, &mut Vec::new())?;
        if let (ModuleKind::Path(_), Module::Structure(scope)) = (&source.kind, &module)
            && let Some(&Recipe { environment, text }) = self.core.tables.recipes.get(scope)
        {
            let expanding = self.core.env.context.expanding.or(Some(self.core.place(source.span)));
            let context =
                Context { expanding, applicative: None, ..self.core.env.context_in(environment) };
            module = self.within(context, |checker| match text {
                Text::Items(items) => {
                    checker.new_structure(|own| own.items(items, &mut Vec::new()))
                }
                Text::Module(source) => checker.module(source, &mut Vec::new()),
                Text::Signature(source) => checker.signature(source),
            })?;
        }
        match module {
            Module::Structure(scope) => Ok(Module::Structure(self.copy_structure(scope)?)),
            other => Ok(other),
        }
    }
}
