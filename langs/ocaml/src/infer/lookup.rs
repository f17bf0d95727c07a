//! Resolves paths, reading library modules as they are named.

use std::rc::Rc;

use super::Checker;
use super::env::{Meaning, Namespace, ScopeId, Scoped};
use super::modules::Module;
use super::unifier::Subject;
use crate::library;
use crate::source::{FileId, Result};
use crate::syntax::{Name, Path};
use crate::typed::Tag;
use crate::types::{Builtin, DeclId, Node, Shape, Ty};

impl<'a> Checker<'a> {
    /// The latest meaning of `path`.
    pub(super) fn lookup(&mut self, space: Namespace, path: &Path) -> Result<Meaning<'a>> {
        let owner = self.owner(&path.modules)?;
        self.lookup_in(owner, space, &path.name)
    }

    /// The latest meaning of `path` that is `wanted`, if there is one.
    pub(super) fn lookup_where(
        &mut self,
        space: Namespace,
        path: &Path,
        wanted: impl Fn(&Self, &Meaning) -> bool,
    ) -> Result<Option<Meaning<'a>>> {
        let owner = self.owner(&path.modules)?;
        let mut meanings = self.env.entries(owner, space, &path.name).map(|entry| &entry.meaning);
        Ok(meanings.find(|meaning| wanted(self, meaning)).cloned())
    }

    pub(super) fn lookup_module(&mut self, path: &Path) -> Result<Module<'a>> {
        let Meaning::Module(module) = self.lookup(Namespace::Module, path)? else {
            unreachable!("only modules are in their namespace")
        };
        Ok(module)
    }

    /// The structure that `modules` leads to, if there are any.
    fn owner(&mut self, modules: &[Name]) -> Result<Option<ScopeId>> {
        let mut owner = None;
        for name in modules {
            owner = match self.lookup_in(owner, Namespace::Module, name)? {
                Meaning::Module(Module::Structure(scope)) => Some(scope),
                _ => {
                    let message = format!("`{}` is a functor, so it has no members", name.text);
                    return self.error(name.span, message);
                }
            };
        }
        Ok(owner)
    }

    fn lookup_in(
        &mut self,
        owner: Option<ScopeId>,
        space: Namespace,
        name: &Name,
    ) -> Result<Meaning<'a>> {
        if let Some(entry) = self.env.entries(owner, space, name).next() {
            return Ok(entry.meaning.clone());
        }
        let is_global = owner.is_none_or(|owner| owner == self.env.root);
        if is_global
            && space == Namespace::Module
            && let Some(file) = self.env.sources.library(&name.text)
            && (self.env.in_library() || library::is_public(&name.text))
        {
            return Ok(Meaning::Module(Module::Structure(self.load(file)?)));
        }
        self.env.unbound(space, name)
    }

    /// The structure of a library file.
    pub(super) fn load(&mut self, file: FileId) -> Result<ScopeId> {
        if let Some(&scope) = self.env.loaded.get(&file) {
            return Ok(scope);
        }
        let (items, context) = (self.env.sources.parse(file)?, self.env.file_context(file));
        let scope = context.scope;
        self.env.loaded.insert(file, scope);
        self.within(context, |checker| checker.modules().items(items, &mut Vec::new()))?;
        Ok(scope)
    }

    /// The variant or record type that `ty` is known to be.
    pub(super) fn known_decl(&mut self, ty: Ty) -> Option<DeclId> {
        match self.program.types.head(ty) {
            Node::Named(decl, _) => Some(decl),
            _ => None,
        }
    }

    /// Resolves a constructor of type `expected`, to its tag and the types of its arguments.
    pub(super) fn constructor(
        &mut self,
        subject: Subject,
        path: &Path,
        expected: Ty,
    ) -> Result<(Tag, Rc<[Ty]>)> {
        let known = self.known_decl(expected);
        let fitting = self.lookup_where(Namespace::Constructor, path, |_, candidate| {
            known.is_none_or(|known| match *candidate {
                Meaning::Constructor(decl, _) => decl == known,
                _ => known == Builtin::Exn.decl(),
            })
        })?;
        // A constructor of the known type need not be in scope.
        let out_of_scope = || match &self.program.types.decls[known?].shape {
            Shape::Variant(cases) if path.modules.is_empty() => {
                let index = cases.iter().position(|case| case.name == path.name.text)?;
                Some(Meaning::Constructor(known?, index as u32))
            }
            _ => None,
        };
        let meaning = match fitting.or_else(out_of_scope) {
            Some(meaning) => meaning,
            None => self.lookup(Namespace::Constructor, path)?,
        };
        match meaning {
            Meaning::Constructor(decl, index) => {
                let type_args =
                    self.unifier().expect_named(subject, path.span(), decl, expected)?;
                Ok(self.constructor_at(decl, index, &type_args))
            }
            Meaning::Exception(id, extension) => {
                self.unifier().expect_named(subject, path.span(), extension.decl, expected)?;
                Ok((Tag::Exception(id), extension.constructor.args.clone()))
            }
            _ => unreachable!("only constructors are in their namespace"),
        }
    }

    /// The tag and argument types of a constructor of `decl`, at these type arguments.
    pub(super) fn constructor_at(
        &mut self,
        decl: DeclId,
        index: u32,
        type_args: &[Ty],
    ) -> (Tag, Rc<[Ty]>) {
        let types = &mut self.program.types;
        let (params, shape) = (types.decls[decl].params.clone(), types.decls[decl].shape.clone());
        let Shape::Variant(cases) = shape else {
            unreachable!("a constructor's type is a variant")
        };
        let args = types.substitute_all(&cases[index as usize].args, &params, type_args);
        (Tag::Variant { index, count: cases.len() as u32 }, args)
    }

    pub(super) fn wrong_arity<T>(&self, path: &Path, expected: usize, found: usize) -> Result<T> {
        let (name, plural) = (&path.name.text, if expected == 1 { "" } else { "s" });
        let message = format!("`{name}` takes {expected} argument{plural}, but is given {found}");
        self.error(path.span(), message)
    }
}
