//! Resolves paths, reading files as they are named.

use std::rc::Rc;

use super::Checker;
use super::env::{Meaning, Namespace, ScopeId, Scoped};
use super::modules::{Module, Signature};
use crate::library;
use crate::project::UnitId;
use crate::source::{FileId, Result};
use crate::syntax::{Name, Path};
use crate::typed::ExceptionId;

impl<'a> Checker<'a> {
    /// The latest meaning of `path`.
    pub(super) fn lookup(&mut self, space: Namespace, path: &Path) -> Result<Meaning<'a>> {
        let owner = self.owner(path)?;
        let meaning = self.lookup_in(owner, space, path.modules.last(), &path.name)?;
        if let Meaning::Exception(id, _) = meaning {
            self.name_exception(id)?;
        }
        Ok(meaning)
    }

    /// The latest meaning of `path` that is `wanted`, if there is one.
    pub(super) fn lookup_where(
        &mut self,
        space: Namespace,
        path: &Path,
        wanted: impl Fn(&Self, &Meaning) -> bool,
    ) -> Result<Option<Meaning<'a>>> {
        let owner = self.owner(path)?;
        let mut meanings = self.env.entries(owner, space, &path.name).map(|entry| &entry.meaning);
        let found = meanings.find(|meaning| wanted(self, meaning)).cloned();
        drop(meanings);
        if let Some(Meaning::Exception(id, _)) = found {
            self.name_exception(id)?;
        }
        Ok(found)
    }

    fn name_exception(&mut self, id: ExceptionId) -> Result<()> {
        self.mention_exception(id);
        if !self.env.in_library() && self.program.exceptions[id].name.starts_with("Stdlib.Effect.")
        {
            self.require("Effect", "_link")?;
        }
        Ok(())
    }

    /// Notes a use of an exception, for the sake of a `module rec` that it may belong to.
    pub(super) fn mention_exception(&mut self, id: ExceptionId) {
        if let Some(mentions) = &mut self.tables.mentions {
            mentions.extend(self.program.reflected_exceptions.get(&id).into_iter().flatten());
        }
    }

    pub(super) fn lookup_module(&mut self, path: &Path) -> Result<Module<'a>> {
        let module = self.lookup_alias(path)?;
        let part = self.modules().part_needed();
        self.modules().resolve(&module, part, path.name.span)
    }

    /// As [`Self::lookup_module`], but a compilation unit stays unread.
    pub(super) fn lookup_alias(&mut self, path: &Path) -> Result<Module<'a>> {
        let Meaning::Module(module) = self.lookup(Namespace::Module, path)? else {
            unreachable!("only modules are in their namespace")
        };
        Ok(module)
    }

    pub(super) fn lookup_module_type(&mut self, path: &Path) -> Result<Rc<Signature<'a>>> {
        let Meaning::ModuleType(named) = self.lookup(Namespace::ModuleType, path)? else {
            unreachable!("only module types are in their namespace")
        };
        Ok(named)
    }

    /// The structure that holds the last name of `path`, if that is qualified.
    fn owner(&mut self, path: &Path) -> Result<Option<ScopeId>> {
        let mut owner = None;
        if let Some(root) = &path.root {
            let module = self.modules().module_at(root)?;
            owner = Some(self.modules().structure(&module, root.span())?);
        }
        for name in &path.modules {
            owner = match self.lookup_in(owner, Namespace::Module, None, name)? {
                Meaning::Module(Module::Functor(_)) => {
                    let message = format!("`{}` is a functor, so it has no members", name.text);
                    return self.error(name.span, message);
                }
                Meaning::Module(module) => Some(self.modules().structure(&module, name.span)?),
                _ => unreachable!("only modules are in their namespace"),
            };
        }
        Ok(owner)
    }

    /// The meaning of `name` in `owner`, which the program may have called `qualifier`.
    fn lookup_in(
        &mut self,
        owner: Option<ScopeId>,
        space: Namespace,
        qualifier: Option<&Name>,
        name: &Name,
    ) -> Result<Meaning<'a>> {
        if let Some(entry) = self.env.entries(owner, space, name).next() {
            return Ok(entry.meaning.clone());
        }
        let project = self.env.sources.project;
        if space == Namespace::Module && owner.is_none_or(|owner| owner == self.env.root) {
            if let Some(unit) = self.find_unit(name).filter(|_| owner.is_none()) {
                return Ok(Meaning::Module(Module::Unit(unit)));
            }
            if let Some(file) = self.env.sources.library(&name.text)
                && (self.env.in_library() || library::is_public(&name.text))
            {
                return Ok(Meaning::Module(Module::Structure(self.load(file)?)));
            }
            if let Some(grammar) = project.grammar_of(&name.text) {
                let is_lexer = grammar.extension().is_some_and(|extension| extension == "mll");
                let tool = if is_lexer { "ocamllex" } else { "ocamlyacc" };
                let advice = format!("run `{tool} {}` first", grammar.display());
                return self.error(name.span, format!("unbound module `{}`: {advice}", name.text));
            }
        }
        if let Some(module) = qualifier.filter(|module| library::is_public(&module.text))
            && let Some(unit) = self.find_unit(module).map(|unit| &project.units[unit])
            && let Some(file) = unit.implementation.or(unit.interface)
        {
            let file = &project.files[file].name;
            let module = &module.text;
            let reason = format!("{file} hides the library's `Stdlib.{module}`");
            return self
                .error(name.span, format!("unbound {} `{}`: {reason}", space.noun(), name.text));
        }
        self.env.unbound(space, name)
    }

    /// The unit of the project that the text being read means by `name`.
    fn find_unit(&self, name: &Name) -> Option<UnitId> {
        let project = self.env.sources.project;
        let FileId::Project(file) = self.env.context.file else { return None };
        project.find(project.files[file].unit, &name.text)
    }

    /// The structure of a library file.
    pub(super) fn load(&mut self, file: FileId) -> Result<ScopeId> {
        if let Some(&scope) = self.env.loaded.get(&file) {
            return Ok(scope);
        }
        let items = self.env.sources.parse(file)?;
        let context = self.env.file_context(file);
        let scope = context.scope;
        self.env.loaded.insert(file, scope);
        self.within(context, |checker| {
            checker.modules().elsewhere(|checker| checker.items(items, &mut Vec::new()))
        })?;
        Ok(scope)
    }

    pub(super) fn wrong_arity<T>(&self, path: &Path, expected: usize, found: usize) -> Result<T> {
        let name = &path.name.text;
        let plural = if expected == 1 { "" } else { "s" };
        let message = format!("`{name}` takes {expected} argument{plural}, but is given {found}");
        self.error(path.span(), message)
    }
}
