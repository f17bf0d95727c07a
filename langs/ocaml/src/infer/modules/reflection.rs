//! Modules as values, for those that are chosen or completed while the program runs.
//!
//! | module or member | value |
//! |---|---|
//! | a structure | a tuple of its members, in alphabetical order |
//! | a value | itself, polymorphic as a field can be |
//! | an exception | a function that builds it, and one that takes it apart |
//! | a functor | a function |
//!
//! To *reify* a module is to build that value. To *reflect* one is to bind the members of a
//! signature to its parts.

use std::rc::Rc;

use super::functor::{Body, Functor};
use super::{Module, ModuleChecker, Part};
use crate::infer::env::{Context, Entry, Meaning, ScopeId, Scoped};
use crate::infer::value::{Target, ValueId};
use crate::source::{Place, Result};
use crate::syntax::{self, Name};
use crate::typed::{
    Case, Definition, ExceptionId, Expr, ExprKind, Pattern, PatternKind, Tag, VarId,
};
use crate::types::{Builtin, Extension, Node, Scheme, Ty};

impl<'a> ModuleChecker<'_, 'a> {
    /// The type of the value of a module that has this signature.
    pub(super) fn runtime_type(&mut self, specified: &Module<'a>, place: Place) -> Result<Ty> {
        Ok(self.reflect(specified, place)?.0.ty)
    }

    /// A pattern that takes the value of a module apart, and the module that its variables make.
    pub(super) fn reflect(
        &mut self,
        specified: &Module<'a>,
        place: Place,
    ) -> Result<(Pattern, Module<'a>)> {
        match *specified {
            Module::Structure(scope) => self.reflect_structure(scope, place),
            Module::Functor(ref functor) => {
                let (Body::Specified(result)
                | Body::Matched(result, _)
                | Body::Reflected(result, _)) = functor.body
                else {
                    return place.unsupported("`module type of` a functor, as a run-time module");
                };
                let ty = self.with_reflected_argument(functor, place, |checker, argument, _| {
                    let specified = checker.read(result)?;
                    checker.make_abstract(&specified.own);
                    let result = checker.runtime_type(&specified.module, place)?;
                    Ok(checker.core.program.types.arrow(argument.ty, result))
                })?;
                let var = self.core.variable("functor", ty);
                let reflected =
                    Functor { body: Body::Reflected(result, var), ..(**functor).clone() };
                Ok((Pattern::variable(var, ty), Module::Functor(Rc::new(reflected))))
            }
            Module::Unit(_) => {
                let unit = self.resolve(specified, Part::Interface, place.span)?;
                self.reflect(&unit, place)
            }
            // Only a module type that is never defined is still abstract, and no module has one.
            Module::Abstract(_) => Ok((self.tuple_pattern(Vec::new()), specified.clone())),
        }
    }

    fn reflect_structure(
        &mut self,
        specified: ScopeId,
        place: Place,
    ) -> Result<(Pattern, Module<'a>)> {
        let view = self.core.env.scopes.add(None);
        let mut parts = Vec::new();
        for mut entry in self.sorted_exports(specified) {
            self.core.env.count_expansion()?;
            match entry.meaning {
                Meaning::Value(value) => {
                    let (scheme, _) = self.core.force(value)?;
                    let ty = self.field_type(&scheme);
                    let name = Name { text: entry.name.clone(), span: place.span };
                    let var = self.core.variable(self.core.env.qualified(&name), ty);
                    let target = Target::Variable(var, scheme.params.clone());
                    entry.meaning = Meaning::Value(self.core.add_value(&name, scheme, target));
                    parts.push(Pattern::variable(var, ty));
                }
                Meaning::Exception(id, ref extension) => {
                    let types = self.exception_functions(extension, place)?;
                    let vars = types.map(|ty| self.core.variable(entry.name.clone(), ty));
                    parts.extend([0, 1].map(|at| Pattern::variable(vars[at], types[at])));
                    let copy = self.core.program.exceptions[id].clone();
                    let id = self.core.program.exceptions.add(copy);
                    self.core.program.reflected_exceptions.insert(id, vars);
                    entry.meaning = Meaning::Exception(id, extension.clone());
                }
                Meaning::Module(Module::Abstract(_)) if !self.core.env.context.is_trial => {
                    return place
                        .unsupported("a member of an abstract module type in a run-time module");
                }
                Meaning::Module(ref module) => {
                    let (pattern, module) = self.reflect(module, place)?;
                    entry.meaning = Meaning::Module(module);
                    parts.push(pattern);
                }
                _ => {}
            }
            self.core.env.scopes.push(view, entry);
        }
        self.core.tables.applications.identify(view, specified);
        Ok((self.tuple_pattern(parts), Module::Structure(view)))
    }

    /// The value of a view, at the types that the view has.
    pub(super) fn reify(&mut self, view: &Module<'a>, place: Place) -> Result<Expr> {
        let scope = match self.resolve(view, Part::Implementation, place.span)? {
            Module::Functor(functor) => return self.reify_functor(&functor, place),
            Module::Abstract(_) => return Ok(self.tuple(Vec::new(), place)),
            other => self.structure(&other, place.span)?,
        };
        let mut parts = Vec::new();
        for entry in self.sorted_exports(scope) {
            match entry.meaning {
                Meaning::Value(value) => parts.push(self.reify_value(value, place)?),
                Meaning::Exception(id, extension) => {
                    parts.extend(self.reify_exception(id, &extension, place)?)
                }
                Meaning::Module(module) => parts.push(self.reify(&module, place)?),
                _ => {}
            }
        }
        Ok(self.tuple(parts, place))
    }

    fn reify_value(&mut self, value: ValueId<'a>, place: Place) -> Result<Expr> {
        let (scheme, _) = self.core.force(value)?;
        let instance = self.instance_at(value, &scheme, place)?;
        if scheme.params.is_empty() {
            return Ok(instance);
        }
        let ty = self.field_type(&scheme);
        Ok(Expr { kind: ExprKind::Polymorphic(Box::new(instance)), ty, place })
    }

    fn reify_exception(
        &mut self,
        id: ExceptionId,
        extension: &Extension,
        place: Place,
    ) -> Result<[Expr; 2]> {
        let [build_type, test_type] = self.exception_functions(extension, place)?;
        let exn = self.extended_type(extension);
        let mut arguments = || {
            let args = extension.constructor.args.iter();
            let vars: Vec<_> = args.map(|&ty| (self.core.variable("argument", ty), ty)).collect();
            let values = vars.iter().map(|&(var, _)| self.core.program.use_variable(var, place));
            let patterns = vars.iter().map(|&(var, ty)| Pattern::variable(var, ty));
            (patterns.collect::<Vec<_>>(), values.collect::<Vec<_>>())
        };
        let (given, passed) = arguments();
        let (matched, returned) = arguments();
        let case =
            |pattern, kind, ty| Case { pattern, guard: None, body: Expr { kind, ty, place } };
        let built =
            case(self.tuple_pattern(given), ExprKind::Construct(Tag::Exception(id), passed), exn);
        let returned = self.tuple(returned, place);
        let option = self.core.program.types.builtin(Builtin::Option, &[returned.ty]);
        let pattern =
            Pattern { kind: PatternKind::Construct(Tag::Exception(id), matched), ty: exn };
        let tests = vec![
            case(pattern, ExprKind::Construct(Tag::SOME, vec![returned]), option),
            case(Pattern::any(exn), ExprKind::Construct(Tag::NONE, Vec::new()), option),
        ];
        Ok([self.by_cases(vec![built], build_type, place), self.by_cases(tests, test_type, place)])
    }

    fn reify_functor(&mut self, functor: &Rc<Functor<'a>>, place: Place) -> Result<Expr> {
        let file = self.core.env.context.file;
        self.with_reflected_argument(functor, place, |checker, pattern, argument| {
            let context = Context { file, is_local: true, ..checker.core.env.context.clone() };
            checker.within(context, |checker| {
                let mut definitions = Vec::new();
                let first = checker.core.tables.fresh.len();
                let result = checker.apply(functor, argument, place, &mut definitions)?;
                let declared = checker.core.tables.fresh.split_off(first);
                checker.note_witnesses(&declared);
                let value = checker.reify(&result, place)?;
                let body = checker.core.with_definitions(definitions, value);
                let ty = checker.core.program.types.arrow(pattern.ty, body.ty);
                Ok(checker.by_cases(vec![Case { pattern, guard: None, body }], ty, place))
            })
        })
    }

    /// Runs `body` where the parameter of `functor` is a reflected module, whose pattern it is given.
    fn with_reflected_argument<T>(
        &mut self,
        functor: &Functor<'a>,
        place: Place,
        body: impl FnOnce(&mut Self, Pattern, Option<Module<'a>>) -> Result<T>,
    ) -> Result<T> {
        let context = self.core.env.context_in(functor.environment);
        let bind = |checker: &mut Self| {
            let Some(syntax::FunctorParameter { name, signature }) = functor.parameter else {
                let nothing = checker.tuple_pattern(Vec::new());
                return body(checker, nothing, None);
            };
            let specified = checker.reading(|own| own.specify_module(name, signature))?;
            checker.make_abstract(&specified.own);
            let (pattern, argument) = checker.reflect(&specified.module, place)?;
            checker.core.env.bind(&name.text, Meaning::Module(argument.clone()));
            body(checker, pattern, Some(argument))
        };
        self.elsewhere(|checker| checker.within(context, bind))
    }

    /// Applies the functor that is the function in `var`.
    pub(super) fn apply_reflected(
        &mut self,
        var: VarId,
        argument: Option<Module<'a>>,
        result: &'a syntax::ModuleType,
        place: Place,
        out: &mut Vec<Definition>,
    ) -> Result<Module<'a>> {
        let argument = match argument {
            Some(view) => self.reify(&view, place)?,
            None => self.tuple(Vec::new(), place),
        };
        let specified = self.read(result)?;
        self.make_abstract(&specified.own);
        let (pattern, module) = self.reflect(&specified.module, place)?;
        let ty = self.core.program.types.arrow(argument.ty, pattern.ty);
        let function = Box::new(self.core.program.use_variable(var, place));
        let function = Box::new(Expr { kind: ExprKind::Convert(function), ty, place });
        let call = Expr { kind: ExprKind::Apply(function, vec![argument]), ty: pattern.ty, place };
        out.push(Definition::Pattern(pattern, call, place));
        Ok(module)
    }

    /// Two equal signatures lay their modules out alike, whatever the order of their text.
    pub(super) fn sorted_exports(&self, structure: ScopeId) -> Vec<Entry<'a>> {
        let mut members = self.exports(structure);
        members.sort_by_key(|entry| (entry.name.clone(), entry.meaning.namespace() as u8));
        members
    }

    fn field_type(&mut self, scheme: &Scheme) -> Ty {
        if scheme.params.is_empty() {
            return scheme.body;
        }
        self.core.program.types.add(Node::Forall(scheme.params.clone(), scheme.body))
    }

    /// The types of the functions that build an exception from its arguments, and give those back.
    fn exception_functions(&mut self, extension: &Extension, place: Place) -> Result<[Ty; 2]> {
        let exn = self.extended_type(extension);
        let types = &mut self.core.program.types;
        let args = &extension.constructor.args;
        if !extension.constructor.existentials().is_empty() {
            return place.unsupported("a polymorphic constructor as a member of a run-time module");
        }
        let args = types.add(Node::Tuple(args.clone()));
        let option = types.builtin(Builtin::Option, &[args]);
        Ok([types.arrow(args, exn), types.arrow(exn, option)])
    }

    /// The type of what a constructor builds. All extensible types are represented as `exn` is, but an
    /// index must show, since no abstract type in it can be [boxed](super::boxing).
    fn extended_type(&mut self, extension: &Extension) -> Ty {
        match &extension.constructor.indexing {
            Some(own) => {
                self.core.program.types.add(Node::Named(extension.decl, own.indices.clone()))
            }
            None => self.core.builtin(Builtin::Exn),
        }
    }

    fn tuple(&mut self, parts: Vec<Expr>, place: Place) -> Expr {
        let ty =
            self.core.program.types.add(Node::Tuple(parts.iter().map(|part| part.ty).collect()));
        Expr { kind: ExprKind::Product(parts), ty, place }
    }

    fn tuple_pattern(&mut self, parts: Vec<Pattern>) -> Pattern {
        let ty =
            self.core.program.types.add(Node::Tuple(parts.iter().map(|part| part.ty).collect()));
        Pattern { kind: PatternKind::Product(parts), ty }
    }

    /// `function cases`, of type `ty`.
    fn by_cases(&mut self, cases: Vec<Case>, ty: Ty, place: Place) -> Expr {
        let var = self.core.variable("argument", cases[0].pattern.ty);
        let result = cases[0].body.ty;
        let scrutinee = Box::new(self.core.program.use_variable(var, place));
        let kind = ExprKind::Match { scrutinee, cases, handlers: Vec::new() };
        Expr {
            kind: ExprKind::Function(vec![var], Box::new(Expr { kind, ty: result, place })),
            ty,
            place,
        }
    }
}
