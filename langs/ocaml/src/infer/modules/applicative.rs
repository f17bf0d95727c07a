//! Applicative functors: two applications of `F` to `X` have the same types, which a program can
//! write as `F(X).t` (Leroy, "Applicative functors and fully transparent higher-order modules",
//! 1995).
//!
//! Each application is expanded by itself, since it has its own state. Its new types are then made
//! abbreviations of those of the first application to the same module.
//!
//! A module has an *identity*, which its aliases and transparent views share. Modules of two
//! identities can turn out to be one, as when a member of a signature is matched. They then have
//! the same *origin*.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::functor::Functor;
use super::inclusion::Seal;
use super::{Module, ModuleChecker};
use crate::infer::env::{Meaning, ScopeId};
use crate::source::{Place, Result};
use crate::syntax::Span;
use crate::types::{DeclId, Level, Node, Shape, Ty};

#[derive(Default)]
pub struct Applications<'a> {
    identities: FxHashMap<ScopeId, ScopeId>,
    /// A forest of identities, whose roots are the origins.
    origins: FxHashMap<ScopeId, ScopeId>,
    /// The level at which each local identity was made.
    levels: FxHashMap<ScopeId, Level>,
    all: Vec<Application<'a>>,
    /// Places in `all`, in order, by the origin of the argument.
    by_argument: FxHashMap<ScopeId, Vec<usize>>,
    /// The same, by the identity of the functor.
    by_functor: FxHashMap<ScopeId, Vec<usize>>,
}

#[derive(Clone)]
struct Application<'a> {
    functor: ScopeId,
    argument: Module<'a>,
    argument_identity: ScopeId,
    result: Module<'a>,
    /// The ids of the types that were declared while it was expanded.
    types: Range<usize>,
}

impl Applications<'_> {
    pub fn set_level(&mut self, identity: ScopeId, level: Level) {
        if level > 0 {
            self.levels.insert(identity, level);
        }
    }

    /// Says that `view` is the same module as `original`.
    pub fn identify(&mut self, view: ScopeId, original: ScopeId) {
        self.identities.insert(view, self.identity(original));
    }

    fn identity(&self, scope: ScopeId) -> ScopeId {
        self.identities.get(&scope).copied().unwrap_or(scope)
    }

    fn origin(&self, mut identity: ScopeId) -> ScopeId {
        while let Some(&next) = self.origins.get(&identity) {
            identity = next;
        }
        identity
    }

    /// The applications of the same functor to the same module, earliest first.
    fn equal_to(&self, functor: ScopeId, argument: ScopeId) -> impl Iterator<Item = usize> {
        let functor = self.origin(functor);
        let candidates = self.by_argument.get(&self.origin(argument)).into_iter().flatten();
        candidates.copied().filter(move |&at| self.origin(self.all[at].functor) == functor)
    }
}

impl<'a> ModuleChecker<'_, 'a> {
    pub(super) fn identity(&self, module: &Module<'a>) -> Option<ScopeId> {
        match module {
            Module::Structure(scope) => Some(self.core.tables.applications.identity(*scope)),
            Module::Functor(functor) => Some(functor.identity),
            Module::Unit(_) | Module::Abstract(_) => None,
        }
    }

    /// The result of this very application, if it has been made before.
    pub(super) fn earlier_result(
        &self,
        functor: &Functor<'a>,
        argument: &Module<'a>,
    ) -> Option<Module<'a>> {
        let applications = &self.core.tables.applications;
        let argument = self.identity(argument)?;
        let mut equal =
            applications.equal_to(functor.identity, argument).map(|at| &applications.all[at]);
        let same =
            equal.find(|own| own.functor == functor.identity && own.argument_identity == argument);
        same.map(|own| own.result.clone())
    }

    /// Records an application that has just been expanded, whose types start at `first`.
    pub(super) fn note_application(
        &mut self,
        functor: &Functor<'a>,
        argument: &Module<'a>,
        result: &Module<'a>,
        first: DeclId,
    ) {
        let Some(argument_identity) = self.identity(argument) else { return };
        let decls = &mut self.core.program.types.decls;
        let applications = &mut self.core.tables.applications;
        let types = first.index()..decls.next_id().index();
        // Its types can be named wherever the functor and the argument can.
        let level = |identity| applications.levels.get(&identity).copied().unwrap_or(0);
        let innermost = level(functor.identity).max(level(argument_identity));
        for decl in types.clone().map(DeclId::new) {
            if decls[decl].level == self.core.env.context.level {
                decls[decl].level = decls[decl].level.min(innermost);
            }
        }
        let at = applications.all.len();
        applications.all.push(Application {
            functor: functor.identity,
            argument: argument.clone(),
            argument_identity,
            result: result.clone(),
            types,
        });
        let origin = applications.origin(argument_identity);
        applications.by_argument.entry(origin).or_default().push(at);
        applications.by_functor.entry(functor.identity).or_default().push(at);
        self.share_with_first(at);
    }

    /// Says that two modules are one, so that the applications that they are part of are too.
    pub(super) fn unite(&mut self, module: &Module<'a>, other: &Module<'a>) {
        let (Some(identity), Some(other)) = (self.identity(module), self.identity(other)) else {
            return;
        };
        let applications = &mut self.core.tables.applications;
        let [origin, root] = [identity, other].map(|own| applications.origin(own));
        if origin == root {
            return;
        }
        applications.origins.insert(origin, root);
        let mut affected = applications.by_functor.get(&identity).cloned().unwrap_or_default();
        if let Some(moved) = applications.by_argument.remove(&origin) {
            let merged = applications.by_argument.entry(root).or_default();
            merged.extend(moved);
            merged.sort_unstable();
            affected.extend(merged.iter());
        }
        for at in affected {
            self.share_with_first(at);
        }
    }

    fn share_with_first(&mut self, at: usize) {
        let applications = &self.core.tables.applications;
        let new = applications.all[at].clone();
        let first = applications.equal_to(new.functor, new.argument_identity).next();
        if let Some(old) = first.filter(|&first| first != at).map(|at| applications.all[at].clone())
            && self.identity(&new.result) != self.identity(&old.result)
        {
            let mut pairs = Vec::new();
            self.pair_types(&new.result, &old.result, true, &mut pairs);
            self.share_types(&pairs, &new.types, &old.types);
        }
    }

    /// Appends the types of one name in two modules. If the modules `are_one`, also unites them.
    pub(super) fn pair_types(
        &mut self,
        module: &Module<'a>,
        other: &Module<'a>,
        are_one: bool,
        pairs: &mut Vec<[DeclId; 2]>,
    ) {
        if let (&Module::Structure(scope), &Module::Structure(other)) = (module, other)
            && scope != other
        {
            for pair in self.counterparts(scope, other) {
                match pair {
                    [Meaning::Type(a), Meaning::Type(b)] if a != b => pairs.push([a, b]),
                    [Meaning::Module(a), Meaning::Module(b)] => {
                        self.pair_types(&a, &b, are_one, pairs)
                    }
                    _ => {}
                }
            }
        }
        if are_one {
            self.unite(module, other);
        }
    }

    /// Makes the first of each pair of types equal to the second.
    fn share_types(&mut self, pairs: &[[DeclId; 2]], new: &Range<usize>, old: &Range<usize>) {
        // An application in a trial may not have learnt what its abstract types stand for.
        for &[mine, theirs] in pairs {
            let bare = self.final_decl(theirs, true);
            let decl = &self.core.program.types.decls[bare];
            let is_bare = old.contains(&bare.index()) && matches!(decl.shape, Shape::Abstract);
            if is_bare && let Some(ty) = self.core.declarations().at_parameters_of(mine, bare) {
                let ty = self.representation(ty);
                let is_known = |&decl: &DeclId| {
                    !new.contains(&decl.index()) && decl != bare
                        || !matches!(self.core.program.types.decls[decl].shape, Shape::Abstract)
                };
                let decl = &self.core.program.types.decls[bare];
                if decl.manifest.or(decl.hidden).is_none()
                    && self.head_decl(ty).as_ref().is_none_or(is_known)
                {
                    self.core.program.types.decls[bare].hidden = Some(ty);
                }
            }
        }
        self.share_representations(pairs);
        for &[mine, theirs] in pairs {
            let [mine, theirs] = [mine, theirs].map(|decl| self.final_decl(decl, false));
            let is_new = self.core.program.types.decls[mine].manifest.is_none();
            if mine != theirs && is_new && new.contains(&mine.index()) {
                let ty = self.core.declarations().at_parameters_of(theirs, mine);
                if ty.is_some_and(|ty| !self.stands_for(ty, mine)) {
                    self.core.program.types.decls[mine].manifest = ty;
                }
            }
        }
    }

    /// Gives each pair of types one representation. They come from the same text, so their parts
    /// correspond, and each variant or record among those stands for the earlier of the two.
    pub(super) fn share_representations(&mut self, pairs: &[[DeclId; 2]]) {
        let mut pending = Vec::new();
        for &[a, b] in pairs {
            let mut at_parameters = |decl| self.core.declarations().at_parameters_of(decl, a);
            pending.extend(at_parameters(a).zip(at_parameters(b)));
        }
        let mut seen = FxHashSet::default();
        while let Some((a, b)) = pending.pop() {
            let heads = [a, b].map(|ty| self.head_decl(ty));
            let types = &self.core.program.types;
            let is_new = match heads {
                _ if types.find(a) == types.find(b) => continue,
                [Some(a), Some(b)] => a != b && seen.insert((a.index(), b.index(), true)),
                _ => seen.insert((types.find(a).index(), types.find(b).index(), false)),
            };
            if !is_new && heads.contains(&None) {
                continue;
            }
            let [a, b] = [a, b].map(|ty| if is_new { self.representation(ty) } else { ty });
            let types = &mut self.core.program.types;
            let [a, b] = [a, b].map(|ty| types.node(ty).clone());
            if std::mem::discriminant(&a) == std::mem::discriminant(&b) {
                pending.extend(a.children().zip(b.children()));
            }
            if let (true, Node::Named(a, _), Node::Named(b, _)) = (is_new, a, b)
                && a != b
                && [a, b].iter().all(|&own| !matches!(types.decls[own].shape, Shape::Abstract))
            {
                pending.extend(std::iter::zip(types.decls[a].parts(), types.decls[b].parts()));
                let [earlier, later] = if a.index() < b.index() { [a, b] } else { [b, a] };
                let ty = self.core.declarations().at_parameters_of(earlier, later);
                self.core.program.types.decls[later].hidden = ty;
            }
        }
    }

    /// Does [`Self::reveal_application`] for each that has been made of a functor of a signature.
    pub(super) fn reveal_applications_of(&mut self, functor: ScopeId, span: Span) -> Result<()> {
        let applications = &self.core.tables.applications;
        let places = applications.by_functor.get(&functor).into_iter().flatten();
        let arguments: Vec<_> = places.map(|&at| applications.all[at].argument.clone()).collect();
        let place = self.core.place(span);
        arguments.iter().try_for_each(|argument| self.reveal_application(functor, argument, place))
    }

    /// While the seal of a functor of a signature is open, the types of `F(X)` are those that its
    /// implementation gives.
    pub(super) fn reveal_application(
        &mut self,
        functor: ScopeId,
        argument: &Module<'a>,
        place: Place,
    ) -> Result<()> {
        let implementation = |seal: &Rc<Seal<'a>>| {
            let functors = seal.functors.borrow();
            let (_, actual) = functors.iter().find(|&&(specified, _)| specified == functor)?;
            Some((seal.clone(), actual.clone()))
        };
        let Some((seal, actual)) = self.core.tables.seals.iter().find_map(implementation) else {
            return Ok(());
        };
        let applications = &self.core.tables.applications;
        let first =
            self.identity(argument).and_then(|own| applications.equal_to(functor, own).next());
        let Some(first) = first.map(|at| applications.all[at].clone()) else { return Ok(()) };
        let revealed = self.apply_for_types(&actual, argument.clone(), place)?;
        if let (Module::Functor(inner), Module::Functor(actual)) = (&first.result, &revealed) {
            seal.functors.borrow_mut().push((inner.identity, actual.clone()));
            return self.reveal_applications_of(inner.identity, place.span);
        }
        let mut pairs = Vec::new();
        self.pair_types(&first.result, &revealed, false, &mut pairs);
        for [decl, actual] in pairs {
            let is_new = self.core.program.types.decls[decl].manifest.is_none();
            if is_new && first.types.contains(&decl.index()) {
                let ty = self.core.declarations().at_parameters_of(actual, decl);
                self.core.program.types.decls[decl].manifest = ty;
                seal.types.borrow_mut().push(decl);
            }
        }
        Ok(())
    }

    fn head_decl(&self, ty: Ty) -> Option<DeclId> {
        match *self.core.program.types.node(ty) {
            Node::Named(decl, _) => Some(decl),
            _ => None,
        }
    }

    /// `decl` and the types that it is another name for, in turn.
    fn synonyms(&self, decl: DeclId, sees_hidden: bool) -> impl Iterator<Item = DeclId> {
        let next = move |&decl: &DeclId| {
            let decl = &self.core.program.types.decls[decl];
            self.head_decl(decl.manifest.or(decl.hidden.filter(|_| sees_hidden))?)
        };
        std::iter::successors(Some(decl), next).take(crate::limits::TYPE_SIZE)
    }

    pub(super) fn final_decl(&self, decl: DeclId, sees_hidden: bool) -> DeclId {
        self.synonyms(decl, sees_hidden).last().unwrap_or(decl)
    }

    /// Whether the checker can see that `ty` is `decl`.
    pub(super) fn expands_to(&self, ty: Ty, decl: DeclId) -> bool {
        self.head_decl(ty).is_some_and(|head| self.synonyms(head, false).any(|own| own == decl))
    }

    /// Whether `ty` is `decl` behind every signature.
    fn stands_for(&self, ty: Ty, decl: DeclId) -> bool {
        self.head_decl(ty).is_some_and(|head| self.synonyms(head, true).any(|own| own == decl))
    }

    /// `ty` with its head seen through every abbreviation and signature.
    fn representation(&mut self, mut ty: Ty) -> Ty {
        let types = &mut self.core.program.types;
        for _ in 0..crate::limits::TYPE_SIZE {
            let Node::Named(decl, args) = types.node(ty).clone() else { break };
            let decl = &types.decls[decl];
            let Some(inner) = decl.manifest.or(decl.hidden) else { break };
            ty = types.substitute(inner, &decl.params.clone(), &args);
        }
        ty
    }
}
