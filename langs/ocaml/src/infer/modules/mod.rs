//! The module language. Nothing of it is left in the typed program: a structure is a scope, a
//! signature is text that is read afresh at each use, and a functor is text that is checked again
//! at each application.
//!
//! | file | its subject |
//! |---|---|
//! | this one | structures |
//! | `units` | the files of a project, and the order in which they run |
//! | `signature` | reading a module type |
//! | `inclusion` | matching a module against a signature |
//! | `functor` | checking and applying functors |
//! | `applicative` | giving equal applications equal types |
//! | `package_type`, `boxing` | the types of first-class modules |
//! | `package` | packing and unpacking |
//! | `reflection` | a module as a run-time value, and back |
//! | `recursive` | `module rec` |

mod applicative;
mod boxing;
mod functor;
mod inclusion;
mod package;
mod package_type;
mod recursive;
mod reflection;
mod signature;
mod units;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::functor::Functor;
use self::inclusion::{Seal, Sealing};
use self::recursive::Anchor;
pub use self::signature::Signature;
use self::signature::{Recipe, Text};
pub use self::units::Part;
use super::Checker;
use super::env::{Context, Entry, Environment, Meaning, Namespace, ScopeId, Scoped};
use crate::project::UnitId;
use crate::source::Result;
use crate::syntax::{self, ItemKind, ModuleKind, Name, Span};
use crate::typed::{Definition, Pattern, VarId};
use crate::types::DeclId;

/// Checks modules, and hands each value and type in them to the checker of the core language.
pub struct ModuleChecker<'c, 'a> {
    pub core: &'c mut Checker<'a>,
}

impl<'a> Scoped<'a> for ModuleChecker<'_, 'a> {
    fn env(&mut self) -> &mut Environment<'a> {
        &mut self.core.env
    }
}

/// What the module checker remembers.
#[derive(Default)]
pub struct Tables<'a> {
    units: units::Units,
    applications: applicative::Applications<'a>,
    packages: package_type::Packages<'a>,
    /// The types that would be other types if their text were read again, in the order of their
    /// ids. Those that reading a signature adds are its own, which matching may define.
    fresh: Vec<DeclId>,
    /// The seals that are open, outermost first.
    seals: Vec<Rc<Seal<'a>>>,
    recipes: FxHashMap<ScopeId, Recipe<'a>>,
    /// The structures that stand in for recursive modules while their signatures are read.
    sketches: FxHashSet<ScopeId>,
    /// The variables that have been mentioned since the body of a recursive module began.
    pub mentions: Option<Vec<VarId>>,
}

#[derive(Clone)]
pub enum Module<'a> {
    Structure(ScopeId),
    Functor(Rc<Functor<'a>>),
    /// An alias of a compilation unit, which is not read until the alias is used.
    Unit(UnitId),
    /// A module whose type is an abstract module type.
    Abstract(Rc<Signature<'a>>),
}

impl<'a> ModuleChecker<'_, 'a> {
    /// Checks the items of a structure in the present scope, appending what they run to `out`.
    pub(super) fn items(
        &mut self,
        items: &'a [syntax::Item],
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        self.anchored_items(items, None, out)
    }

    fn anchored_items(
        &mut self,
        items: &'a [syntax::Item],
        anchor: Option<&Anchor<'a>>,
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        self.refuse_redefinitions(items)?;
        for item in items {
            self.core.env.count_expansion()?;
            match (&item.kind, anchor) {
                (ItemKind::Outline(_) | ItemKind::Let(_) | ItemKind::External { .. }, _)
                    if self.core.env.in_library() =>
                {
                    self.core.defer(item)
                }
                (_, Some(anchor)) => self.anchored_item(item, anchor, out)?,
                (_, None) => self.item(item, out)?,
            }
        }
        Ok(())
    }

    /// A structure may not declare two of a kind under one name, except for values.
    fn refuse_redefinitions(&self, items: &[syntax::Item]) -> Result<()> {
        let [mut types, mut exceptions, mut modules, mut module_types] = [const { Vec::new() }; 4];
        for item in items {
            match &item.kind {
                ItemKind::Types(group) => {
                    types.extend(group.declarations.iter().map(|own| &own.name))
                }
                ItemKind::Exception(own) => exceptions.push(&own.name),
                ItemKind::Module(name, _) => modules.push(name),
                ItemKind::RecursiveModules(group) => {
                    modules.extend(group.iter().map(|own| &own.name))
                }
                ItemKind::ModuleType(name, _) => module_types.push(name),
                _ => {}
            }
        }
        self.core.env.distinct("the type", types)?;
        self.core.env.distinct("the exception", exceptions)?;
        self.core.env.distinct("the module", modules)?;
        self.core.env.distinct("the module type", module_types)
    }

    pub(super) fn item(&mut self, item: &'a syntax::Item, out: &mut Vec<Definition>) -> Result<()> {
        self.core.env.context.named_variables.clear();
        self.core.env.context.item_level = self.core.env.context.level + 1;
        match &item.kind {
            ItemKind::Eval(source) => {
                let value = self.deeper(|checker| checker.core.infer(source))?;
                let place = self.core.place(item.span);
                out.push(Definition::Pattern(Pattern::any(value.ty), value, place));
            }
            ItemKind::Outline(_) => {
                self.item(self.core.env.sources.complete(self.core.env.context.file, item)?, out)?
            }
            ItemKind::Let(bindings) => self.core.bindings(bindings, None, out)?,
            ItemKind::External { name, ty, primitive } => {
                self.core.external(name, ty, primitive)?
            }
            ItemKind::Types(group) => drop(self.declare_types(group, out)?),
            ItemKind::Exception(source) => {
                self.core.declarations().declare_exception(source, out)?
            }
            ItemKind::ExceptionAlias(name, path) => {
                let meaning @ Meaning::Exception(..) =
                    self.core.lookup(Namespace::Constructor, path)?
                else {
                    let message = format!("`{}` is not an exception", path.name.text);
                    return self.core.env.error(path.span(), message);
                };
                self.core.env.bind(&name.text, meaning);
            }
            ItemKind::Module(name, source) => self.bind_module(name, source, out)?,
            ItemKind::RecursiveModules(group) => self.recursive_modules(group, out)?,
            ItemKind::ModuleType(name, source) => self.bind_module_type(name, source.as_ref())?,
            ItemKind::Open(source) => {
                let module = self.module(source, out)?;
                self.import(&module, false, source.span)?;
            }
            ItemKind::Include(source) => {
                let module = self.nameless_module(source, out)?;
                self.import(&module, true, source.span)?;
            }
        }
        Ok(())
    }

    /// Declares types in the present scope, and gives each with its name.
    fn declare_types(
        &mut self,
        group: &syntax::TypeDeclarations,
        out: &mut Vec<Definition>,
    ) -> Result<Vec<(syntax::Symbol, DeclId)>> {
        let before = self.core.env.snapshot();
        self.core.declarations().declare_types(group, out)?;
        let entries = self.core.env.scopes.since(before);
        let declared = entries.filter_map(|entry| match entry.meaning {
            Meaning::Type(decl) => Some((entry.name.clone(), decl)),
            _ => None,
        });
        let declared: Vec<_> = declared.collect();
        self.core.tables.fresh.extend(declared.iter().map(|&(_, decl)| decl));
        Ok(declared)
    }

    /// Runs `check`, whose types are not the own types of any signature that is being read.
    pub(super) fn elsewhere<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let fresh = std::mem::take(&mut self.core.tables.fresh);
        let result = check(self);
        self.core.tables.fresh = fresh;
        result
    }

    pub(super) fn bind_module(
        &mut self,
        name: &Name,
        source: &'a syntax::Module,
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        let module = match &source.kind {
            ModuleKind::Path(path) if self.has_weak_aliases() => self.core.lookup_alias(path)?,
            ModuleKind::Path(path) => self.core.lookup_module(path)?,
            _ => {
                let module = self.inside(name, |checker| checker.module(source, out))?;
                self.note_recipe(&module, Text::Module(source));
                module
            }
        };
        self.core.env.bind(&name.text, Meaning::Module(module));
        Ok(())
    }

    /// Opens a module or, if its members become members here too, includes it.
    pub(super) fn import(
        &mut self,
        module: &Module<'a>,
        is_member: bool,
        span: Span,
    ) -> Result<()> {
        let scope = self.structure(module, span)?;
        for entry in self.core.env.scopes.members(scope) {
            if is_member {
                self.expand(span, |checker| checker.core.env.count_expansion())?;
            }
            self.core.env.scopes.push(self.core.env.context.scope, Entry { is_member, ..entry });
        }
        Ok(())
    }

    pub(super) fn structure(&mut self, module: &Module<'a>, span: Span) -> Result<ScopeId> {
        match self.resolve(module, self.part_needed(), span)? {
            Module::Structure(scope) => Ok(scope),
            Module::Functor(_) => self.core.error(span, "expected a structure, found a functor"),
            _ => self.core.error(span, "expected a structure, found a module of an abstract type"),
        }
    }

    /// Runs `fill` in a new scope inside the present one, and gives that scope.
    fn new_structure(&mut self, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<Module<'a>> {
        let context = self.core.env.context_in(self.core.env.snapshot());
        let scope = context.scope;
        self.core.tables.applications.set_level(scope, context.level);
        self.within(context, fill)?;
        Ok(Module::Structure(scope))
    }

    /// A module to which OCaml gives no path when it prints an exception.
    fn nameless_module(
        &mut self,
        source: &'a syntax::Module,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        self.within(Context { path: None, ..self.core.env.context.clone() }, |checker| {
            checker.module(source, out)
        })
    }

    /// The module of an expression. It is never a [`Module::Unit`].
    pub(super) fn module(
        &mut self,
        source: &'a syntax::Module,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        match &source.kind {
            ModuleKind::Path(path) => self.core.lookup_module(path),
            ModuleKind::Structure(items) => self.new_structure(|checker| checker.items(items, out)),
            ModuleKind::Functor(parameter, body) => {
                self.define_functor(parameter.as_deref(), body, source.span)
            }
            ModuleKind::Apply(functor, argument) => {
                self.application(functor, argument.as_deref(), source.span, out)
            }
            ModuleKind::Constraint(inner, signature) => {
                let module = self.module(inner, out)?;
                // The library seals a type by writing the signature in place.
                let is_written = matches!(signature.kind, syntax::ModuleTypeKind::Signature(_));
                let sealing = if self.core.env.in_library() && !is_written {
                    Sealing::Library
                } else {
                    Sealing::Opaque
                };
                let specified = self.read(signature)?;
                self.ascribe(&module, &specified, sealing, self.core.place(inner.span))
            }
            ModuleKind::Unpack(packed) => self.unpack(packed, out),
        }
    }

    /// Checks a module that will not run, and of which only the types matter.
    fn trial<T>(&mut self, check: impl FnOnce(&mut Self, &mut Vec<Definition>) -> T) -> T {
        let context = Context { is_local: true, is_trial: true, ..self.core.env.context.clone() };
        self.within(context, |checker| check(checker, &mut Vec::new()))
    }

    /// The members of a structure that no later one hides, earliest first. A constructor or a field
    /// is never hidden, because a type can choose among those of one name.
    fn exports(&self, structure: ScopeId) -> Vec<Entry<'a>> {
        let mut seen = FxHashSet::default();
        let mut members = self.core.env.scopes.members(structure);
        members.reverse();
        members.retain(|entry| {
            matches!(entry.meaning, Meaning::Constructor(..) | Meaning::Field(_))
                || seen.insert((entry.meaning.namespace(), entry.name.clone()))
        });
        members.reverse();
        members
    }

    /// Each export of `structure`, with the member of `other` that has its kind and name.
    fn counterparts(&self, structure: ScopeId, other: ScopeId) -> Vec<[Meaning<'a>; 2]> {
        let pairs = self.exports(structure).into_iter().filter_map(|entry| {
            let found = self.core.env.scopes.counterpart(other, &entry)?;
            Some([entry.meaning, found])
        });
        pairs.collect()
    }
}
