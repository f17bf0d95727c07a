//! Functors. One is checked once by itself, and then expanded at each application, so that its
//! code is compiled for the very argument.
//!
//! An application in a *trial*, as in the body of a functor that is only being checked, needs no
//! code. It reads just the signature of the result if there is one, and is made only once for each
//! argument. So a functor that is never applied costs no more than its own text.

use std::rc::Rc;

use super::inclusion::{Seal, Sealing};
use super::package_type::spelling;
use super::{Module, ModuleChecker};
use crate::infer::env::{Context, Meaning, ScopeId, Scoped, Snapshot};
use crate::limits::with_stack;
use crate::source::{Place, Result};
use crate::syntax::{self, ModuleKind, ModulePath, Span, Symbol};
use crate::typed::{Definition, VarId};
use crate::types::DeclId;

/// A functor is its text, and the environment to read that in.
#[derive(Clone)]
pub struct Functor<'a> {
    /// An empty scope that stands for it. See [`super::applicative`].
    pub identity: ScopeId,
    pub environment: Snapshot,
    /// How OCaml names its result, when it prints an exception.
    pub path: Option<Symbol>,
    /// A generative functor has none.
    pub parameter: Option<&'a syntax::FunctorParameter>,
    pub body: Body<'a>,
}

#[derive(Clone)]
pub enum Body<'a> {
    Module(&'a syntax::Module),
    /// The functor of a signature, with the type of its result.
    Specified(&'a syntax::ModuleType),
    /// The same, once a functor has been matched against it.
    Matched(&'a syntax::ModuleType, Implementation<'a>),
    /// The same, when the functor is a function in this variable. See [`super::reflection`].
    Reflected(&'a syntax::ModuleType, VarId),
}

#[derive(Clone)]
pub struct Implementation<'a> {
    pub functor: Rc<Functor<'a>>,
    pub sealing: Sealing,
    /// Those that were open when it was matched.
    pub seals: Vec<Rc<Seal<'a>>>,
}

/// Whether OCaml can write the types of a module in terms of this expression.
fn is_path(source: &syntax::Module) -> bool {
    match &source.kind {
        ModuleKind::Path(_) => true,
        ModuleKind::Apply(functor, Some(argument)) => is_path(functor) && is_path(argument),
        _ => false,
    }
}

fn spell(path: &ModulePath) -> String {
    match path {
        ModulePath::Named(path) => spelling(path),
        ModulePath::Apply(parts) => format!("{}({})", spell(&parts[0]), spell(&parts[1])),
    }
}

impl<'a> ModuleChecker<'_, 'a> {
    pub(super) fn new_functor(
        &mut self,
        parameter: Option<&'a syntax::FunctorParameter>,
        body: Body<'a>,
    ) -> Rc<Functor<'a>> {
        let env = &mut self.core.env;
        let named = env.context.path.as_ref().zip(parameter);
        let path = named.map(|(path, own)| format!("{path}({})", own.name.text).into());
        let identity = env.scopes.add(None);
        self.core.tables.applications.set_level(identity, env.context.level);
        Rc::new(Functor { identity, environment: env.snapshot(), path, parameter, body })
    }

    pub(super) fn define_functor(
        &mut self,
        parameter: Option<&'a syntax::FunctorParameter>,
        body: &'a syntax::Module,
        span: Span,
    ) -> Result<Module<'a>> {
        let functor = self.new_functor(parameter, Body::Module(body));
        if !self.core.env.in_library() && self.core.env.context.expanding.is_none() {
            self.check_functor(&functor, self.core.place(span))?;
        }
        Ok(Module::Functor(functor))
    }

    /// Checks a functor by itself, knowing of its parameter only what the signature says.
    pub(super) fn check_functor(&mut self, functor: &Functor<'a>, place: Place) -> Result<()> {
        let mut context = self.core.env.context_in(functor.environment);
        context.applicative = functor.parameter.map(|_| context.level);
        self.elsewhere(|checker| {
            checker.within(context, |checker| {
                checker.trial(|checker, out| {
                    let argument = checker.specify_parameter(functor)?;
                    checker.functor_body(functor, argument, place, out).map(drop)
                })
            })
        })
    }

    /// Binds the parameter of a functor to a module that has nothing behind it.
    pub(super) fn specify_parameter(
        &mut self,
        functor: &Functor<'a>,
    ) -> Result<Option<Module<'a>>> {
        let Some(syntax::FunctorParameter { name, signature }) = functor.parameter else {
            return Ok(None);
        };
        let argument = self.specify_module(name, signature)?;
        self.core.env.bind(&name.text, Meaning::Module(argument.clone()));
        Ok(Some(argument))
    }

    /// `functor (argument)`, or `functor ()`.
    pub(super) fn application(
        &mut self,
        functor: &'a syntax::Module,
        argument: Option<&'a syntax::Module>,
        span: Span,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        let is_named = is_path(functor) && argument.is_some_and(is_path);
        // As with a function, the argument runs first.
        let mut later = Vec::new();
        let module = self.module(functor, &mut later)?;
        let functor = self.as_functor(module, functor.span)?;
        let place = self.core.place(argument.map_or(span, |argument| argument.span));
        let argument = match argument {
            // `F (struct end)` is an older way to write `F ()`.
            Some(syntax::Module { kind: ModuleKind::Structure(items), .. })
                if items.is_empty() && functor.parameter.is_none() =>
            {
                None
            }
            other => other.map(|source| self.nameless_module(source, out)).transpose()?,
        };
        out.append(&mut later);
        if is_named {
            return self.elsewhere(|checker| checker.apply(&functor, argument, place, out));
        }
        let first = self.core.tables.fresh.len();
        let result = self.apply(&functor, argument, place, out)?;
        if functor.parameter.is_none() {
            self.refuse_new_types(first, "apply a generative functor", span)?;
        }
        Ok(result)
    }

    /// Two applications of a functor to one module have the same types, so its body must not do
    /// what has just made the fresh types from `first` on, which could differ between them.
    pub(super) fn refuse_new_types(&self, first: usize, action: &str, span: Span) -> Result<()> {
        let Context { applicative, level, .. } = self.core.env.context;
        let is_new = |&decl: &DeclId| self.core.program.types.decls[decl].manifest.is_none();
        if applicative == Some(level) && self.core.tables.fresh[first..].iter().any(is_new) {
            return self
                .core
                .error(span, format!("only a functor of `()` may {action} that has new types"));
        }
        Ok(())
    }

    /// The module that a path in a type or a signature leads to.
    pub fn module_at(&mut self, path: &ModulePath) -> Result<Module<'a>> {
        let [functor, argument] = match path {
            ModulePath::Named(path) => return self.core.lookup_module(path),
            ModulePath::Apply(parts) => &**parts,
        };
        let module = self.module_at(functor)?;
        let functor = self.as_functor(module, functor.span())?;
        let place = self.core.place(argument.span());
        let argument = self.module_at(argument)?;
        let prefix = format!("{}.", spell(path)).into();
        self.within(Context { prefix, ..self.core.env.context.clone() }, |checker| {
            checker.apply_for_types(&functor, argument, place)
        })
    }

    pub(super) fn apply_for_types(
        &mut self,
        functor: &Rc<Functor<'a>>,
        argument: Module<'a>,
        place: Place,
    ) -> Result<Module<'a>> {
        self.elsewhere(|checker| {
            checker.trial(|checker, out| checker.apply(functor, Some(argument), place, out))
        })
    }

    fn as_functor(&self, module: Module<'a>, span: Span) -> Result<Rc<Functor<'a>>> {
        match module {
            Module::Functor(functor) => Ok(functor),
            _ => self.core.error(span, "expected a functor, found a structure"),
        }
    }

    pub(super) fn apply(
        &mut self,
        functor: &Rc<Functor<'a>>,
        argument: Option<Module<'a>>,
        place: Place,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        let Some(argument) = argument else {
            return self.expand_functor(functor, None, place, out);
        };
        let is_trial = self.core.env.context.is_trial;
        let result = match self.earlier_result(functor, &argument).filter(|_| is_trial) {
            Some(result) => result,
            None => {
                let first = self.core.program.types.decls.next_id();
                let result = self.expand_functor(functor, Some(argument.clone()), place, out)?;
                self.note_application(functor, &argument, &result, first);
                result
            }
        };
        self.reveal_application(functor.identity, &argument, place)?;
        Ok(result)
    }

    fn expand_functor(
        &mut self,
        functor: &Functor<'a>,
        argument: Option<Module<'a>>,
        place: Place,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        let mut context = self.core.env.context_in(functor.environment);
        context.path = functor.path.clone();
        context.applicative = None;
        if !self.core.env.in_library() && context.file.is_library() {
            context.group = self.core.program.groups.add(Vec::new());
            out.push(Definition::Library(context.group));
        }
        let expand = |checker: &mut Self| {
            let argument = match (functor.parameter, argument) {
                (Some(syntax::FunctorParameter { name, signature }), Some(argument)) => {
                    let specified = checker
                        .elsewhere(|own| own.reading(|own| own.specify_module(name, signature)))?;
                    let view =
                        checker.ascribe(&argument, &specified, Sealing::Transparent, place)?;
                    checker.core.env.bind(&name.text, Meaning::Module(view.clone()));
                    Some(view)
                }
                (Some(_), None) => return place.error("this functor needs a module, not `()`"),
                (None, Some(_)) => return place.error("this functor takes `()`, not a module"),
                (None, None) => None,
            };
            // The argument is matched as it is written, and what follows is a copy.
            checker.core.env.context.expanding.get_or_insert(place);
            checker.core.env.count_expansion()?;
            match checker.sealed_result(functor).filter(|_| checker.core.env.context.is_trial) {
                Some(signature) => checker.signature(signature),
                None => checker.functor_body(functor, argument, place, out),
            }
        };
        with_stack(|| self.within(context, expand))
    }

    /// The signature that says all that can be known of a functor's result, if there is one.
    fn sealed_result(&self, functor: &Functor<'a>) -> Option<&'a syntax::ModuleType> {
        match functor.body {
            Body::Module(syntax::Module { kind: ModuleKind::Constraint(_, result), .. }) => {
                (!self.core.env.in_library()).then_some(result)
            }
            Body::Matched(result, Implementation { sealing: Sealing::Opaque, .. }) => Some(result),
            _ => None,
        }
    }

    /// Expands a functor whose parameter is bound to `argument`.
    fn functor_body(
        &mut self,
        functor: &Functor<'a>,
        argument: Option<Module<'a>>,
        place: Place,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        match &functor.body {
            Body::Module(body) => self.module(body, out),
            Body::Specified(result) => self.signature(result),
            Body::Matched(result, actual) => self.opening(&actual.seals, |checker| {
                let module = checker.apply(&actual.functor, argument, place, out)?;
                let specified = checker.read(result)?;
                checker.ascribe(&module, &specified, actual.sealing, place)
            }),
            &Body::Reflected(result, var) => {
                self.apply_reflected(var, argument, result, place, out)
            }
        }
    }
}
