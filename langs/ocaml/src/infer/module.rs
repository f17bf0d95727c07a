//! Structures and functors.

use std::rc::Rc;

use super::scope::{Entry, Environment, Meaning, Namespace, ScopeId};
use super::signature::{Sealing, Signature};
use super::{Checker, Context};
use crate::limits;
use crate::source::{FileId, Place, Result};
use crate::syntax::{self, ItemKind, ModuleKind, Name, Span, Symbol};
use crate::typed::{Definition, Pattern};

#[derive(Clone)]
pub enum Module<'a> {
    Structure(ScopeId),
    Functor(Rc<Functor<'a>>),
}

/// A functor is its text, and the environment to read that in.
#[derive(Clone)]
pub struct Functor<'a> {
    pub environment: Environment,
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

impl<'a> Checker<'a> {
    /// Checks the items of a structure in the present scope, appending what they run to `out`.
    pub(super) fn items(
        &mut self,
        items: &'a [syntax::Item],
        out: &mut Vec<Definition>,
    ) -> Result<()> {
        self.refuse_redefinitions(items)?;
        for item in items {
            self.count_expansion()?;
            match item.kind {
                ItemKind::Let(_) | ItemKind::External { .. } if self.in_library() => {
                    self.defer(item)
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
        self.distinct("the type", types)?;
        self.distinct("the exception", exceptions)?;
        self.distinct("the module", modules)?;
        self.distinct("the module type", module_types)
    }

    pub(super) fn item(&mut self, item: &'a syntax::Item, out: &mut Vec<Definition>) -> Result<()> {
        self.context.named_variables.clear();
        self.context.item_level = self.context.level + 1;
        match &item.kind {
            ItemKind::Eval(source) => {
                let value = self.deeper(|checker| checker.infer(source))?;
                out.push(Definition::Pattern(Pattern::any(value.ty), value, self.place(item.span)));
            }
            ItemKind::Let(bindings) => self.bindings(bindings, None, out)?,
            ItemKind::External { name, ty, primitive } => self.external(name, ty, primitive)?,
            ItemKind::Types(group) => self.declare_types(group)?,
            ItemKind::Exception(source) => self.declare_exception(source, out)?,
            ItemKind::ExceptionAlias(name, path) => {
                let meaning @ Meaning::Exception(..) = self.lookup(Namespace::Constructor, path)?
                else {
                    let message = format!("`{}` is not an exception", path.name.text);
                    return self.error(path.span(), message);
                };
                self.bind(&name.text, meaning);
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
        self.bind(&name.text, Meaning::Module(module));
        Ok(())
    }

    /// Runs `check` with what it declares named as a member of the module `name`.
    pub(super) fn inside<T>(&mut self, name: &Name, check: impl FnOnce(&mut Self) -> T) -> T {
        let prefix = format!("{}.", self.qualified(name)).into();
        let outer = self.context.path.as_ref().filter(|_| &*name.text != "_");
        let path = outer.map(|path| format!("{path}.{}", name.text).into());
        self.within(Context { prefix, path, ..self.context.clone() }, check)
    }

    pub(super) fn bind_module_type(
        &mut self,
        name: &Name,
        source: &'a syntax::ModuleType,
    ) -> Result<()> {
        if !self.in_library() {
            self.signature(source)?;
        }
        let signature = Signature { environment: self.environment(), source };
        self.bind(&name.text, Meaning::ModuleType(Rc::new(signature)));
        Ok(())
    }

    /// Opens a module or, if its members become members here too, includes it.
    pub(super) fn import(
        &mut self,
        module: &Module<'a>,
        is_member: bool,
        span: Span,
    ) -> Result<()> {
        for entry in self.scopes.members(self.structure(module, span)?) {
            if is_member {
                self.expand(span, Self::count_expansion)?;
            }
            self.scopes.push(self.context.scope, Entry { is_member, ..entry });
        }
        Ok(())
    }

    pub(super) fn structure(&self, module: &Module<'a>, span: Span) -> Result<ScopeId> {
        match module {
            Module::Structure(scope) => Ok(*scope),
            Module::Functor(_) => self.error(span, "expected a structure, found a functor"),
        }
    }

    /// A module to which OCaml gives no path when it prints an exception.
    fn nameless_module(
        &mut self,
        source: &'a syntax::Module,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        self.within(Context { path: None, ..self.context.clone() }, |checker| {
            checker.module(source, out)
        })
    }

    pub(super) fn module(
        &mut self,
        source: &'a syntax::Module,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        match &source.kind {
            ModuleKind::Path(path) => self.lookup_module(path),
            ModuleKind::Structure(items) => {
                let context = self.context_in(self.environment());
                let scope = context.scope;
                self.within(context, |checker| checker.items(items, out))?;
                Ok(Module::Structure(scope))
            }
            ModuleKind::Functor(parameter, body) => {
                let (environment, parameter) = (self.environment(), parameter.as_deref());
                let named = self.context.path.as_ref().zip(parameter);
                let path = named.map(|(path, own)| format!("{path}({})", own.name.text).into());
                let functor = Functor { environment, path, parameter, body: Body::Module(body) };
                if !self.in_library() && self.context.expanding.is_none() {
                    self.check_functor(&functor, source.span)?;
                }
                Ok(Module::Functor(Rc::new(functor)))
            }
            ModuleKind::Apply(functor, argument) => {
                let Module::Functor(functor) = self.module(functor, out)? else {
                    return self.error(functor.span, "expected a functor, found a structure");
                };
                let span = argument.as_ref().map_or(source.span, |argument| argument.span);
                let argument = argument.as_ref().map(|source| self.nameless_module(source, out));
                self.apply_once(&functor, argument.transpose()?, span, out)
            }
            ModuleKind::Constraint(inner, signature) => {
                let module = self.module(inner, out)?;
                let sealing = if self.in_library() { Sealing::Library } else { Sealing::Opaque };
                self.ascribe(&module, sealing, self.place(inner.span), |checker| {
                    checker.signature(signature)
                })
            }
        }
    }

    /// Checks a functor once by itself, knowing of its parameter only what the signature says.
    pub(super) fn check_functor(&mut self, functor: &Functor<'a>, span: Span) -> Result<()> {
        let (context, place) = (self.context_in(functor.environment), self.place(span));
        self.within(context, |checker| {
            if let Some(syntax::FunctorParameter { name, signature }) = functor.parameter {
                let argument = checker.inside(name, |checker| checker.signature(signature))?;
                checker.bind(&name.text, Meaning::Module(argument));
            }
            checker.trial(|checker, out| checker.functor_body(functor, place, out)).map(drop)
        })
    }

    /// Checks a module that will not run.
    pub(super) fn trial<T>(
        &mut self,
        check: impl FnOnce(&mut Self, &mut Vec<Definition>) -> T,
    ) -> T {
        let context = Context { is_local: true, ..self.context.clone() };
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
        let (scope, mut earlier) = (*scope, self.applications.iter());
        if let Some((.., module)) =
            earlier.find(|own| Rc::ptr_eq(&own.0, functor) && own.1 == scope)
        {
            return Ok(module.clone());
        }
        let module = self.apply_functor(functor, argument, span, out)?;
        if !self.context.is_local && !self.in_library() {
            self.applications.push((functor.clone(), scope, module.clone()));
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
        let place = self.place(span);
        let mut context = self.context_in(functor.environment);
        context.path = functor.path.clone();
        context.expanding = context.expanding.or(Some(place));
        if !self.in_library() && context.file != FileId::PROGRAM {
            context.group = self.program.groups.add(Vec::new());
            out.push(Definition::Library(context.group));
        }
        self.within(context, |checker| {
            checker.count_expansion()?;
            match (functor.parameter, argument) {
                (Some(syntax::FunctorParameter { name, signature }), Some(argument)) => {
                    let argument =
                        checker.ascribe(&argument, Sealing::Transparent, place, |checker| {
                            checker.inside(name, |checker| checker.signature(signature))
                        })?;
                    checker.bind(&name.text, Meaning::Module(argument));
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
                    functor.parameter.map(|own| self.lookup_module(&own.name.clone().into()));
                let module = self.apply_functor(actual, argument.transpose()?, result.span, out)?;
                self.ascribe(&module, *sealing, place, |checker| checker.signature(result))
            }
        }
    }

    /// Runs `check`, counting what it checks as a copy made at `span`.
    pub(super) fn expand<T>(&mut self, span: Span, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.context.expanding;
        self.context.expanding = outer.or(Some(self.place(span)));
        let result = check(self);
        self.context.expanding = outer;
        result
    }

    /// Bounds the work of making copies, which can double at each level.
    pub(super) fn count_expansion(&mut self) -> Result<()> {
        let Some(place) = self.context.expanding else { return Ok(()) };
        self.expansion += 1;
        if self.expansion > limits::EXPANSION {
            return place.too_many_copies();
        }
        Ok(())
    }
}
