//! The module language: structures and functors here, and their types in `signature`.

mod signature;

use std::rc::Rc;

use self::signature::Sealing;
pub use self::signature::Signature;
use super::Checker;
use super::env::{Context, Entry, Environment, Meaning, Namespace, ScopeId, Scoped, Snapshot};
use crate::source::{FileId, Place, Result};
use crate::syntax::{self, ItemKind, ModuleKind, Name, Span, Symbol};
use crate::typed::{Definition, Pattern};

/// Checks modules, and hands each value and type in them to the checker of the core language.
pub struct ModuleChecker<'c, 'a> {
    pub core: &'c mut Checker<'a>,
}

impl<'a> Scoped<'a> for ModuleChecker<'_, 'a> {
    fn env(&mut self) -> &mut Environment<'a> {
        &mut self.core.env
    }
}

/// The top-level applications of library functors, by functor and argument.
pub type Applications<'a> = Vec<(Rc<Functor<'a>>, ScopeId, Module<'a>)>;

#[derive(Clone)]
pub enum Module<'a> {
    Structure(ScopeId),
    Functor(Rc<Functor<'a>>),
}

/// A functor is its text, and the environment to read that in.
#[derive(Clone)]
pub struct Functor<'a> {
    pub environment: Snapshot,
    /// How OCaml names its result, when it prints an exception.
    pub path: Option<Symbol>,
    pub parameter: Option<&'a syntax::FunctorParameter>,
    pub body: Body<'a>,
}

#[derive(Clone)]
pub enum Body<'a> {
    Module(&'a syntax::Module),
    /// The functor of a signature, with the one that was matched against it, if any.
    Specified(&'a syntax::ModuleType, Option<(Rc<Functor<'a>>, Sealing)>),
}

impl<'a> ModuleChecker<'_, 'a> {
    /// Checks the items of a structure in the present scope, appending what they run to `out`.
    pub(super) fn items(
        &mut self,
        items: &'a [syntax::Item],
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        self.refuse_redefinitions(items)?;
        for item in items {
            self.core.env.count_expansion()?;
            match item.kind {
                ItemKind::Let(_) | ItemKind::External { .. } if self.core.env.in_library() => {
                    self.core.defer(item)
                }
                _ => self.item(item, out)?,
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
                out.push(Definition::Pattern(
                    Pattern::any(value.ty),
                    value,
                    self.core.env.place(item.span),
                ));
            }
            ItemKind::Let(bindings) => self.core.bindings(bindings, None, out)?,
            ItemKind::External { name, ty, primitive } => {
                self.core.external(name, ty, primitive)?
            }
            ItemKind::Types(group) => self.core.declarations().declare_types(group, out)?,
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
            ItemKind::ModuleType(name, source) => self.bind_module_type(name, source)?,
            ItemKind::Open(source) | ItemKind::Include(source) => {
                let is_included = matches!(item.kind, ItemKind::Include(_));
                let module = if is_included {
                    self.nameless_module(source, out)
                } else {
                    self.module(source, out)
                };
                self.import(&module?, is_included, source.span)?;
            }
        }
        Ok(())
    }

    pub(super) fn bind_module(
        &mut self,
        name: &Name,
        source: &'a syntax::Module,
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        let module = self.inside(name, |checker| checker.module(source, out))?;
        self.core.env.bind(&name.text, Meaning::Module(module));
        Ok(())
    }

    pub(super) fn bind_module_type(
        &mut self,
        name: &Name,
        source: &'a syntax::ModuleType,
    ) -> Result<()> {
        if !self.core.env.in_library() {
            self.signature(source)?;
        }
        let signature = Signature { environment: self.core.env.snapshot(), source };
        self.core.env.bind(&name.text, Meaning::ModuleType(Rc::new(signature)));
        Ok(())
    }

    /// Opens a module or, if its members become members here too, includes it.
    pub(super) fn import(
        &mut self,
        module: &Module<'a>,
        is_member: bool,
        span: Span,
    ) -> Result<()> {
        for entry in self.core.env.scopes.members(self.structure(module, span)?) {
            if is_member {
                self.expand(span, |checker| checker.core.env.count_expansion())?;
            }
            self.core.env.scopes.push(self.core.env.context.scope, Entry { is_member, ..entry });
        }
        Ok(())
    }

    pub(super) fn structure(&self, module: &Module<'a>, span: Span) -> Result<ScopeId> {
        match module {
            Module::Structure(scope) => Ok(*scope),
            Module::Functor(_) => {
                self.core.env.error(span, "expected a structure, found a functor")
            }
        }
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

    pub(super) fn module(
        &mut self,
        source: &'a syntax::Module,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        match &source.kind {
            ModuleKind::Path(path) => self.core.lookup_module(path),
            ModuleKind::Structure(items) => {
                let context = self.core.env.context_in(self.core.env.snapshot());
                let scope = context.scope;
                self.within(context, |checker| checker.items(items, out))?;
                Ok(Module::Structure(scope))
            }
            ModuleKind::Functor(parameter, body) => {
                let (environment, parameter) = (self.core.env.snapshot(), parameter.as_deref());
                let named = self.core.env.context.path.as_ref().zip(parameter);
                let path = named.map(|(path, own)| format!("{path}({})", own.name.text).into());
                let functor = Functor { environment, path, parameter, body: Body::Module(body) };
                if !self.core.env.in_library() && self.core.env.context.expanding.is_none() {
                    self.check_functor(&functor, source.span)?;
                }
                Ok(Module::Functor(Rc::new(functor)))
            }
            ModuleKind::Apply(functor, argument) => {
                let Module::Functor(functor) = self.module(functor, out)? else {
                    return self
                        .core
                        .env
                        .error(functor.span, "expected a functor, found a structure");
                };
                let span = argument.as_ref().map_or(source.span, |argument| argument.span);
                let argument = argument.as_ref().map(|source| self.nameless_module(source, out));
                self.apply_once(&functor, argument.transpose()?, span, out)
            }
            ModuleKind::Constraint(inner, signature) => {
                let module = self.module(inner, out)?;
                let sealing =
                    if self.core.env.in_library() { Sealing::Library } else { Sealing::Opaque };
                self.ascribe(&module, sealing, self.core.env.place(inner.span), |checker| {
                    checker.signature(signature)
                })
            }
        }
    }

    /// Checks a functor once by itself, knowing of its parameter only what the signature says.
    pub(super) fn check_functor(&mut self, functor: &Functor<'a>, span: Span) -> Result<()> {
        let (context, place) =
            (self.core.env.context_in(functor.environment), self.core.env.place(span));
        self.within(context, |checker| {
            if let Some(syntax::FunctorParameter { name, signature }) = functor.parameter {
                let argument = checker.inside(name, |checker| checker.signature(signature))?;
                checker.core.env.bind(&name.text, Meaning::Module(argument));
            }
            checker.trial(|checker, out| checker.functor_body(functor, place, out)).map(drop)
        })
    }

    /// Checks a module that will not run.
    pub(super) fn trial<T>(
        &mut self,
        check: impl FnOnce(&mut Self, &mut Vec<Definition>) -> T,
    ) -> T {
        let context = Context { is_local: true, ..self.core.env.context.clone() };
        self.within(context, |checker| check(checker, &mut Vec::new()))
    }

    /// A library functor has no state, so its applications to one module can share an expansion.
    /// They then have the same types, as they do in OCaml.
    fn apply_once(
        &mut self,
        functor: &Rc<Functor<'a>>,
        argument: Option<Module<'a>>,
        span: Span,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        let (Some(Module::Structure(scope)), false) =
            (&argument, functor.environment.file == FileId::PROGRAM)
        else {
            return self.apply_functor(functor, argument, span, out);
        };
        let (scope, mut earlier) = (*scope, self.core.applications.iter());
        if let Some((.., module)) =
            earlier.find(|own| Rc::ptr_eq(&own.0, functor) && own.1 == scope)
        {
            return Ok(module.clone());
        }
        let module = self.apply_functor(functor, argument, span, out)?;
        if !self.core.env.context.is_local && !self.core.env.in_library() {
            self.core.applications.push((functor.clone(), scope, module.clone()));
        }
        Ok(module)
    }

    fn apply_functor(
        &mut self,
        functor: &Functor<'a>,
        argument: Option<Module<'a>>,
        span: Span,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        let place = self.core.env.place(span);
        let mut context = self.core.env.context_in(functor.environment);
        context.path = functor.path.clone();
        context.expanding = context.expanding.or(Some(place));
        if !self.core.env.in_library() && context.file != FileId::PROGRAM {
            context.group = self.core.program.groups.add(Vec::new());
            out.push(Definition::Library(context.group));
        }
        self.within(context, |checker| {
            checker.core.env.count_expansion()?;
            match (functor.parameter, argument) {
                (Some(syntax::FunctorParameter { name, signature }), Some(argument)) => {
                    let argument =
                        checker.ascribe(&argument, Sealing::Transparent, place, |checker| {
                            checker.inside(name, |checker| checker.signature(signature))
                        })?;
                    checker.core.env.bind(&name.text, Meaning::Module(argument));
                }
                (Some(_), None) => return place.error("this functor needs a module, not `()`"),
                (None, Some(_)) => return place.error("this functor takes `()`, not a module"),
                (None, None) => {}
            }
            checker.functor_body(functor, place, out)
        })
    }

    /// Expands a functor whose argument is bound to its parameter.
    fn functor_body(
        &mut self,
        functor: &Functor<'a>,
        place: Place,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        match &functor.body {
            Body::Module(body) => self.module(body, out),
            Body::Specified(result, None) => self.signature(result),
            Body::Specified(result, Some((actual, sealing))) => {
                let argument =
                    functor.parameter.map(|own| self.core.lookup_module(&own.name.clone().into()));
                let module = self.apply_functor(actual, argument.transpose()?, result.span, out)?;
                self.ascribe(&module, *sealing, place, |checker| checker.signature(result))
            }
        }
    }
}
