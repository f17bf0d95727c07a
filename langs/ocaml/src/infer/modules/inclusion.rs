//! Matching a module against a signature.
//!
//! Matching *reveals* the signature's own types, by making them abbreviations of the module's, and
//! then checks the values. The result is a *view*, which has the signature's types and the module's
//! code. An opaque signature then conceals the abbreviations from the checker again.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::functor::{Body, Functor, Implementation};
use super::signature::{Signature, Specified};
use super::{Module, ModuleChecker, Part};
use crate::infer::env::{Context, Meaning, ScopeId, Scoped};
use crate::infer::value::{Target, ValueId};
use crate::source::{Place, Result};
use crate::syntax::{Name, Span};
use crate::typed::{Expr, ExprKind};
use crate::types::{DeclId, GENERIC, Printer, Scheme, Ty};

pub const MISMATCH: &str = "this module does not match its signature";

/// What a signature does to the module that matches it, besides hiding other members.
#[derive(Clone, Copy, PartialEq)]
pub enum Sealing {
    /// Its own types become new types.
    Opaque,
    /// They stay what they are, as for a functor's argument.
    Transparent,
    /// As `Transparent`, but each value is checked when it is first used.
    Library,
}

/// What one match has revealed. A functor in the module is matched anew at each application, so the
/// seal is then *opened*, to reveal the same again.
pub struct Seal<'a> {
    pub sealing: Sealing,
    is_open: Cell<bool>,
    pub types: RefCell<Vec<DeclId>>,
    /// The identity of each functor of the signature, with the functor that implements it.
    pub functors: RefCell<Vec<(ScopeId, Rc<Functor<'a>>)>>,
}

impl Seal<'_> {
    pub fn new(sealing: Sealing) -> Rc<Self> {
        let (types, functors) = Default::default();
        Rc::new(Seal { sealing, is_open: Cell::new(false), types, functors })
    }
}

/// One match of a module against a signature.
struct Matching<'m, 'a> {
    seal: &'m Seal<'a>,
    own: &'m [DeclId],
    place: Place,
}

impl<'a> ModuleChecker<'_, 'a> {
    /// The view of `module` through a signature.
    pub(super) fn ascribe(
        &mut self,
        module: &Module<'a>,
        specified: &Specified<'a>,
        sealing: Sealing,
        place: Place,
    ) -> Result<Module<'a>> {
        self.ascribe_under(&Seal::new(sealing), module, specified, place)
    }

    pub(super) fn ascribe_under(
        &mut self,
        seal: &Rc<Seal<'a>>,
        module: &Module<'a>,
        specified: &Specified<'a>,
        place: Place,
    ) -> Result<Module<'a>> {
        let matching = Matching { seal, own: &specified.own, place };
        self.opening(std::slice::from_ref(seal), |checker| {
            if !checker.core.tables.sketches.is_empty() {
                checker.reveal_early(seal, module, specified, place)?;
            }
            checker.match_module(module, &specified.module, &matching)
        })
    }

    /// Reveals types ahead of their turn, since a recursive module may mention a later one's.
    pub(super) fn reveal_early(
        &mut self,
        seal: &Seal<'a>,
        module: &Module<'a>,
        specified: &Specified<'a>,
        place: Place,
    ) -> Result<()> {
        let matching = &Matching { seal, own: &specified.own, place };
        let mut pairs = Vec::new();
        self.pair_types(&specified.module, module, false, &mut pairs);
        for [decl, actual] in pairs {
            if self.core.program.types.decls[decl].manifest.is_none()
                && let Some(ty) = self.core.declarations().at_parameters_of(actual, decl)
            {
                self.match_type(decl, ty, matching)?;
            }
        }
        Ok(())
    }

    /// Runs `check` with the types of these seals revealed.
    pub(super) fn opening<T>(
        &mut self,
        seals: &[Rc<Seal<'a>>],
        check: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.core.tables.seals.len();
        for seal in seals.iter().filter(|seal| !seal.is_open.replace(true)) {
            for &decl in seal.types.borrow().iter().filter(|_| seal.sealing == Sealing::Opaque) {
                self.core.program.types.reveal(decl);
            }
            self.core.tables.seals.push(seal.clone());
        }
        let result = check(self);
        for seal in self.core.tables.seals.split_off(outer.min(self.core.tables.seals.len())) {
            seal.is_open.set(false);
            for &decl in seal.types.borrow().iter().filter(|_| seal.sealing == Sealing::Opaque) {
                self.core.program.types.conceal(decl);
            }
        }
        result
    }

    fn match_module(
        &mut self,
        actual: &Module<'a>,
        specified: &Module<'a>,
        matching: &Matching<'_, 'a>,
    ) -> Result<Module<'a>> {
        let span = matching.place.span;
        match (actual, specified) {
            (Module::Unit(actual), Module::Unit(own)) if actual == own => Ok(specified.clone()),
            (Module::Unit(_), _) => {
                let is_trial = self.core.env.context.is_trial;
                let part = if is_trial { self.part_needed() } else { Part::Implementation };
                let actual = self.resolve(actual, part, span)?;
                self.match_module(&actual, specified, matching)
            }
            (_, Module::Unit(_)) => {
                let own = self.resolve(specified, Part::Interface, span)?;
                if self.identity(actual) == self.identity(&own) {
                    return Ok(specified.clone());
                }
                self.match_module(actual, &own, matching)
            }
            (_, Module::Abstract(named)) => self.match_abstract(actual, named, matching),
            (Module::Structure(actual), Module::Structure(own)) if actual == own => {
                Ok(specified.clone())
            }
            (&Module::Structure(actual), &Module::Structure(specified)) => {
                let view = crate::limits::with_stack(|| {
                    self.match_structure(actual, specified, matching)
                })?;
                let is_opaque = matching.seal.sealing == Sealing::Opaque;
                let tables = &mut self.core.tables;
                tables.applications.identify(view, if is_opaque { specified } else { actual });
                if let Some(&recipe) = tables.recipes.get(&specified) {
                    tables.recipes.insert(view, recipe);
                }
                Ok(Module::Structure(view))
            }
            (Module::Functor(actual), Module::Functor(specified)) => {
                self.match_functor(actual, specified, matching).map(Module::Functor)
            }
            (_, Module::Functor(_)) => matching.fail("a functor is expected"),
            (_, Module::Structure(_)) => matching.fail("a structure is expected"),
        }
    }

    /// Matches a module whose type was abstract when its signature was read.
    fn match_abstract(
        &mut self,
        actual: &Module<'a>,
        named: &Rc<Signature<'a>>,
        matching: &Matching<'_, 'a>,
    ) -> Result<Module<'a>> {
        let span = matching.place.span;
        let specified = self.reading(|own| own.named_signature(named, span, Self::signature))?;
        match (actual, &specified.module) {
            (Module::Abstract(actual), Module::Abstract(own))
                if Rc::ptr_eq(&actual.representative(), &own.representative()) =>
            {
                Ok(specified.module)
            }
            (_, Module::Abstract(_)) => {
                matching.fail(&format!("a module of type `{}` is expected", named.name))
            }
            _ => self.ascribe(actual, &specified, Sealing::Transparent, matching.place),
        }
    }

    fn match_functor(
        &mut self,
        actual: &Rc<Functor<'a>>,
        specified: &Rc<Functor<'a>>,
        matching: &Matching<'_, 'a>,
    ) -> Result<Rc<Functor<'a>>> {
        let Body::Specified(result) = specified.body else { return Ok(actual.clone()) };
        if actual.identity == specified.identity {
            return Ok(actual.clone());
        }
        let sealing = matching.seal.sealing;
        let seals = self.core.tables.seals.clone();
        let body =
            Body::Matched(result, Implementation { functor: actual.clone(), sealing, seals });
        let is_opaque = sealing == Sealing::Opaque;
        let identity = if is_opaque { specified.identity } else { actual.identity };
        matching.seal.functors.borrow_mut().push((specified.identity, actual.clone()));
        self.reveal_applications_of(specified.identity, matching.place.span)?;
        let view = Functor { body, identity, ..(**specified).clone() };
        if sealing != Sealing::Library && self.core.env.context.expanding.is_none() {
            self.check_functor(&view, matching.place)?;
        }
        Ok(Rc::new(view))
    }

    fn match_structure(
        &mut self,
        actual: ScopeId,
        specified: ScopeId,
        matching: &Matching<'_, 'a>,
    ) -> Result<ScopeId> {
        let view = self.core.env.scopes.add(None);
        let mut members = self.exports(specified);
        // Types come first, since values mention them. An abbreviation may mention a later type of
        // its own group.
        members.sort_by_key(|entry| match entry.meaning {
            Meaning::Type(decl) if self.core.program.types.decls[decl].needs_no_other() => 0,
            Meaning::Type(_) | Meaning::Module(_) | Meaning::ModuleType(_) => 1,
            _ => 2,
        });
        let is_sketch = self.core.tables.sketches.contains(&actual);
        let mut definitions = Vec::new();
        for mut entry in members {
            self.core.env.count_expansion()?;
            let found = self.core.env.scopes.counterpart(actual, &entry);
            let name = &entry.name;
            entry.meaning = match (entry.meaning, found) {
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
                    let view = self.match_module(&actual, &own, matching)?;
                    if matches!(own, Module::Structure(_)) {
                        self.unite(&own, &actual);
                    }
                    Meaning::Module(view)
                }
                (Meaning::ModuleType(own), Some(Meaning::ModuleType(actual))) => {
                    self.match_module_type(&actual, &own, matching.place)?;
                    Meaning::ModuleType(own)
                }
                (Meaning::Value(own), Some(Meaning::Value(actual))) => {
                    Meaning::Value(match matching.seal.sealing {
                        Sealing::Library => self.core.defer_match(actual, own),
                        _ => self.match_value(actual, own, matching.place)?,
                    })
                }
                (Meaning::Exception(_, own), Some(Meaning::Exception(actual, original))) => {
                    if !self.core.declarations().same_extension(&original, &own) {
                        return matching.fail(&format!("`{name}` has other arguments"));
                    }
                    self.core.mention_exception(actual);
                    Meaning::Exception(actual, own)
                }
                (own @ (Meaning::Value(_) | Meaning::Exception(..)), None) if is_sketch => own,
                (own, _) => {
                    let is_exception = matches!(own, Meaning::Exception(..));
                    let noun = if is_exception { "exception" } else { own.namespace().noun() };
                    return matching.fail(&format!("the {noun} `{name}` is missing"));
                }
            };
            self.core.env.scopes.push(view, entry);
        }
        for (decl, actual) in definitions {
            if !is_sketch && !self.core.declarations().repeats_definition(decl, actual) {
                let name = &self.core.program.types.decls[decl].name;
                return matching.fail(&format!("`{name}` has another definition"));
            }
        }
        Ok(view)
    }

    /// Makes a type of a signature equal to `actual` for good, as `with type` does.
    pub(super) fn refine_type(
        &mut self,
        decl: DeclId,
        actual: Ty,
        own: &[DeclId],
        place: Place,
    ) -> Result<()> {
        self.match_type(
            decl,
            actual,
            &Matching { seal: &Seal::new(Sealing::Transparent), own, place },
        )
    }

    /// Makes the signature's type `decl` equal to `actual`, which is in terms of its parameters.
    fn match_type(&mut self, decl: DeclId, actual: Ty, matching: &Matching<'_, 'a>) -> Result<()> {
        let is_own = matching.own.binary_search_by_key(&decl.index(), |own| own.index()).is_ok();
        let was_new = self.core.program.types.decls[decl].manifest.is_none();
        // A recursive module may implement a type by that very type.
        let is_itself = was_new && self.expands_to(actual, decl);
        match self.core.declarations().implement(decl, actual, is_own && !is_itself) {
            Ok(is_revealed) => {
                let has_manifest = self.core.program.types.decls[decl].manifest.is_some();
                if is_revealed || was_new && has_manifest {
                    matching.seal.types.borrow_mut().push(decl);
                }
                Ok(())
            }
            Err(reason) => matching.fail(&reason),
        }
    }

    /// Makes a module type of a signature equal to `actual`, which it must be unless it is abstract.
    pub(super) fn match_module_type(
        &mut self,
        actual: &Rc<Signature<'a>>,
        specified: &Rc<Signature<'a>>,
        place: Place,
    ) -> Result<()> {
        let own = specified.representative();
        if Rc::ptr_eq(&own, &actual.representative()) {
            return Ok(());
        }
        let is_checked = self.core.env.in_library() || self.core.env.context.expanding.is_some();
        if specified.source.is_some()
            && !is_checked
            && !self.are_equivalent(actual, specified, place)
        {
            return fail(place, &format!("the module type `{}` is another", specified.name));
        }
        _ = own.equal.set(actual.clone());
        self.share_packages(specified, actual, place)
    }

    /// Whether each of two module types matches the other.
    pub(super) fn are_equivalent(
        &mut self,
        a: &Rc<Signature<'a>>,
        b: &Rc<Signature<'a>>,
        place: Place,
    ) -> bool {
        let includes = |checker: &mut Self, actual, specified| {
            let actual = checker.named_signature(actual, place.span, Self::signature)?;
            let specified = checker
                .reading(|own| own.named_signature(specified, place.span, Self::signature))?;
            checker.ascribe(&actual, &specified, Sealing::Transparent, place)
        };
        self.elsewhere(|checker| {
            checker.trial(|own, _| includes(own, a, b).is_ok() && includes(own, b, a).is_ok())
        })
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
        let found = self.instance_at(actual, &scheme, place)?;
        let target = match found.kind {
            ExprKind::Variable(var, args) => Target::Variable(var, args),
            ExprKind::Primitive(primitive) => Target::Primitive(primitive),
            _ => Target::Specified,
        };
        let name = Name { text: self.core.values[specified].name.clone(), span: place.span };
        let context = Context { file: place.file, ..self.core.env.context.clone() };
        Ok(self.within(context, |checker| checker.core.add_value(&name, scheme, target)))
    }

    /// A use of `value` that is as general as `scheme`, in terms of that scheme's parameters.
    pub(super) fn instance_at(
        &mut self,
        value: ValueId<'a>,
        scheme: &Scheme,
        place: Place,
    ) -> Result<Expr> {
        let generic = Context { level: GENERIC, ..self.core.env.context.clone() };
        let found =
            self.within(generic, |checker| checker.core.use_value(value, Span::default()))?;
        if self.core.program.types.unify(found.ty, scheme.body).is_ok() {
            return Ok(Expr { place, ..found });
        }
        let types = [self.core.force(value)?.0.body, scheme.body];
        let [found, own] = types.map(|ty| Printer::new(&self.core.program.types).show(ty));
        let value = &self.core.values[value];
        // A whole file has no place to mark, so the mark goes on the value.
        let is_of_file = place.span == Span::default() && value.place.file == place.file;
        let place = if is_of_file { value.place } else { place };
        fail(place, &format!("`{}` has type `{found}`, but `{own}` was expected", value.name))
    }
}

impl Matching<'_, '_> {
    fn fail<T>(&self, reason: &str) -> Result<T> {
        fail(self.place, reason)
    }
}

fn fail<T>(module: Place, reason: &str) -> Result<T> {
    module.error(format!("{MISMATCH}: {reason}"))
}
