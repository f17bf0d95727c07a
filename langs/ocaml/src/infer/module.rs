//! Structures and functors.

use std::rc::Rc;

use super::scope::{Entry, Environment, Meaning, Namespace, ScopeId};
use super::signature::{Sealing, Signature};
use super::value::Target;
use super::{Checker, Context};
use crate::limits;
use crate::source::{FileId, Result};
use crate::syntax::{self, ItemKind, ModuleKind, Name, Span, TypeKind};
use crate::typed::{Definition, Pattern, Primitive};

#[derive(Clone)]
pub enum Module<'a> {
    Structure(ScopeId),
    Functor(Rc<Functor<'a>>),
}

/// A functor is its text, and the environment to read that in.
#[derive(Clone)]
pub struct Functor<'a> {
    pub environment: Environment,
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
        for item in items {
            self.count_expansion()?;
            match item.kind {
                ItemKind::Let(_) | ItemKind::External { .. } if self.in_library() => self.defer(item),
                _ => self.item(item, out)?,
            }
        }
        Ok(())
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
            ItemKind::External { .. } if !self.in_library() => {
                return self.place(item.span).unsupported("externals");
            }
            ItemKind::External { name, ty, primitive } => {
                let arrows = std::iter::successors(Some(ty), |ty| match &ty.kind {
                    TypeKind::Arrow(_, _, result) => Some(result),
                    _ => None,
                });
                let primitive = Primitive { name: primitive.clone(), arity: arrows.count() - 1 };
                let scheme = self.declared_scheme(ty)?;
                self.bind_value(name, scheme, Target::Primitive(primitive));
            }
            ItemKind::Types(group) => self.declare_types(group)?,
            ItemKind::Exception(source) => drop(self.declare_exception(source, out)?),
            ItemKind::ExceptionAlias(name, path) => {
                let meaning @ Meaning::Exception(_) = self.lookup(Namespace::Constructor, path)?
                else {
                    let message = format!("`{}` is not an exception", path.name.text);
                    return self.error(path.span(), message);
                };
                self.bind(&name.text, meaning);
            }
            ItemKind::Module(name, source) => self.bind_module(name, source, out)?,
            ItemKind::ModuleType(name, source) => self.bind_module_type(name, source)?,
            ItemKind::Open(source) | ItemKind::Include(source) => {
                let module = self.module(source, out)?;
                self.import(&module, matches!(item.kind, ItemKind::Include(_)), source.span)?;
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
        self.within(Context { prefix, ..self.context.clone() }, check)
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
    pub(super) fn import(&mut self, module: &Module<'a>, is_member: bool, span: Span) -> Result<()> {
        for entry in self.scopes.members(self.structure(module, span)?) {
            self.count_expansion()?;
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
                let functor = Functor { environment, parameter, body: Body::Module(body) };
                if !self.in_library() && self.context.application.is_none() {
                    self.check_functor(&functor, source.span)?;
                }
                Ok(Module::Functor(Rc::new(functor)))
            }
            ModuleKind::Apply(functor, argument) => {
                let Module::Functor(functor) = self.module(functor, out)? else {
                    return self.error(functor.span, "expected a functor, found a structure");
                };
                let span = argument.as_ref().map_or(source.span, |argument| argument.span);
                let argument = argument.as_ref().map(|source| self.module(source, out));
                self.apply_functor(&functor, argument.transpose()?, span, out)
            }
            ModuleKind::Constraint(inner, signature) => {
                let module = self.module(inner, out)?;
                let sealing = if self.in_library() { Sealing::Trusted } else { Sealing::Opaque };
                self.ascribe(&module, sealing, self.place(inner.span), |checker| {
                    checker.signature(signature)
                })
            }
        }
    }

    /// Checks a functor once by itself, knowing of its parameter only what the signature says.
    pub(super) fn check_functor(&mut self, functor: &Functor<'a>, span: Span) -> Result<()> {
        let context = self.context_in(functor.environment);
        let place = self.place(span);
        self.within(context, |checker| {
            if let Some(syntax::FunctorParameter { name, signature }) = functor.parameter {
                let argument = checker.inside(name, |checker| checker.signature(signature))?;
                checker.bind(&name.text, Meaning::Module(argument));
                return checker.functor_body(functor, Some(name), place, &mut Vec::new());
            }
            checker.functor_body(functor, None, place, &mut Vec::new())
        })
        .map(drop)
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
        context.application = context.application.or(Some(place));
        if !self.in_library() && context.file != FileId::PROGRAM {
            context.group = self.program.groups.add(Vec::new());
            out.push(Definition::Library(context.group));
        }
        self.within(context, |checker| {
            checker.count_expansion()?;
            let name = match (functor.parameter, argument) {
                (Some(syntax::FunctorParameter { name, signature }), Some(argument)) => {
                    let argument = checker.ascribe(&argument, Sealing::Transparent, place, |checker| {
                        checker.inside(name, |checker| checker.signature(signature))
                    })?;
                    checker.bind(&name.text, Meaning::Module(argument));
                    Some(name)
                }
                (Some(_), None) => return place.error("this functor needs a module, not `()`"),
                (None, Some(_)) => return place.error("this functor takes `()`, not a module"),
                (None, None) => None,
            };
            checker.functor_body(functor, name, place, out)
        })
    }

    /// Expands a functor whose argument is bound to `parameter`.
    fn functor_body(
        &mut self,
        functor: &Functor<'a>,
        parameter: Option<&Name>,
        place: crate::source::Place,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        match &functor.body {
            Body::Module(body) => self.module(body, out),
            Body::Specified(result, None) => self.signature(result),
            Body::Specified(result, Some((actual, sealing))) => {
                let argument = parameter.map(|name| self.lookup_module(&name.clone().into()));
                let module = self.apply_functor(actual, argument.transpose()?, result.span, out)?;
                self.ascribe(&module, *sealing, place, |checker| checker.signature(result))
            }
        }
    }

    /// Bounds the work of expanding functors and signatures, which can double at each level.
    pub(super) fn count_expansion(&mut self) -> Result<()> {
        let Some(place) = self.context.application else { return Ok(()) };
        self.expansion += 1;
        if self.expansion > limits::EXPANSION {
            let limit = limits::EXPANSION;
            return place.error(format!("modules expand to more than {limit} items and expressions"));
        }
        Ok(())
    }
}
