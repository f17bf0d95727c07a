//! What names mean at a point of the program.
//!
//! A scope only grows while its structure is checked, so a scope and a length describe an
//! environment for good. That is what lets a library value or a functor's body be checked later.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::infer::modules::{Module, Signature};
use crate::infer::value::ValueId;
use crate::source::FileId;
use crate::syntax::Symbol;
use crate::typed::ExceptionId;
use crate::types::{DeclId, Extension, Ty};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Namespace {
    Value,
    Constructor,
    Field,
    Type,
    Module,
    ModuleType,
}

impl Namespace {
    pub fn noun(self) -> &'static str {
        ["value", "constructor", "field", "type", "module", "module type"][self as usize]
    }
}

#[derive(Clone)]
pub enum Meaning<'a> {
    Value(ValueId<'a>),
    Constructor(DeclId, u32),
    /// A constructor of `exn`, with its type, parts of which a signature may have made abstract.
    Exception(ExceptionId, Rc<Extension>),
    Field(DeclId),
    Type(DeclId),
    /// A `(type t)`.
    Rigid(Ty),
    Module(Module<'a>),
    ModuleType(Rc<Signature<'a>>),
}

impl Meaning<'_> {
    pub fn namespace(&self) -> Namespace {
        match self {
            Meaning::Value(_) => Namespace::Value,
            Meaning::Constructor(..) | Meaning::Exception(..) => Namespace::Constructor,
            Meaning::Field(_) => Namespace::Field,
            Meaning::Type(_) | Meaning::Rigid(_) => Namespace::Type,
            Meaning::Module(_) => Namespace::Module,
            Meaning::ModuleType(_) => Namespace::ModuleType,
        }
    }
}

#[derive(Clone)]
pub struct Entry<'a> {
    pub name: Symbol,
    pub meaning: Meaning<'a>,
    /// Whether it is part of the structure, and not only opened in it.
    pub is_member: bool,
    /// Whether only the library can see it.
    pub is_private: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScopeId(usize);

/// The first `length` entries of a scope, and all that surrounds it.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot {
    pub scope: ScopeId,
    length: usize,
    /// The file whose text is read in it.
    pub file: FileId,
}

#[derive(Default)]
struct Scope<'a> {
    parent: Option<Snapshot>,
    /// Each with the place of the entry that it shadows.
    entries: Vec<(Entry<'a>, Option<usize>)>,
    latest: FxHashMap<(Namespace, Symbol), usize>,
}

#[derive(Default)]
pub struct Scopes<'a>(Vec<Scope<'a>>);

impl<'a> Scopes<'a> {
    pub fn add(&mut self, parent: Option<Snapshot>) -> ScopeId {
        self.0.push(Scope { parent, ..Scope::default() });
        ScopeId(self.0.len() - 1)
    }

    /// `scope` as it is now.
    pub fn snapshot(&self, scope: ScopeId, file: FileId) -> Snapshot {
        Snapshot { scope, length: self.0[scope.0].entries.len(), file }
    }

    pub fn push(&mut self, scope: ScopeId, entry: Entry<'a>) {
        let scope = &mut self.0[scope.0];
        let key = (entry.meaning.namespace(), entry.name.clone());
        let shadowed = scope.latest.insert(key, scope.entries.len());
        scope.entries.push((entry, shadowed));
    }

    /// Forgets the local names bound since `earlier` was taken.
    pub fn restore(&mut self, earlier: Snapshot) {
        let scope = &mut self.0[earlier.scope.0];
        for (entry, shadowed) in scope.entries.drain(earlier.length..).rev() {
            let key = (entry.meaning.namespace(), entry.name);
            match shadowed {
                Some(place) => scope.latest.insert(key, place),
                None => scope.latest.remove(&key),
            };
        }
    }

    /// The entries of a name in one scope, latest first, with their places.
    fn history(
        &self,
        scope: ScopeId,
        space: Namespace,
        name: &Symbol,
    ) -> impl Iterator<Item = (usize, &Entry<'a>)> {
        let scope = &self.0[scope.0];
        let latest = scope.latest.get(&(space, name.clone())).copied();
        std::iter::successors(latest, |&place| scope.entries[place].1)
            .map(|place| (place, &scope.entries[place].0))
    }

    /// Everything that an unqualified name could mean, latest first.
    pub fn visible(
        &self,
        snapshot: Snapshot,
        space: Namespace,
        name: &Symbol,
    ) -> impl Iterator<Item = &Entry<'a>> {
        std::iter::successors(Some(snapshot), |inner| self.0[inner.scope.0].parent).flat_map(
            move |Snapshot { scope, length, .. }| {
                let history = self.history(scope, space, name);
                history.filter(move |&(place, _)| place < length).map(|(_, entry)| entry)
            },
        )
    }

    /// Everything that a name could mean as a member of a structure, latest first.
    pub fn members_named(
        &self,
        structure: ScopeId,
        space: Namespace,
        name: &Symbol,
    ) -> impl Iterator<Item = &Entry<'a>> {
        self.history(structure, space, name).map(|(_, entry)| entry).filter(|entry| entry.is_member)
    }

    pub fn member(&self, scope: ScopeId, space: Namespace, name: &Symbol) -> Option<Meaning<'a>> {
        self.members_named(scope, space, name).next().map(|entry| entry.meaning.clone())
    }

    /// The members of a structure, earliest first.
    pub fn members(&self, structure: ScopeId) -> Vec<Entry<'a>> {
        let entries = self.0[structure.0].entries.iter().map(|(entry, _)| entry);
        entries.filter(|entry| entry.is_member).cloned().collect()
    }

    /// The member of `structure` that could implement `entry`, which is of another.
    pub fn counterpart(&self, structure: ScopeId, entry: &Entry<'a>) -> Option<Meaning<'a>> {
        let is_exception = |meaning: &Meaning| matches!(meaning, Meaning::Exception(..));
        let members = self.members_named(structure, entry.meaning.namespace(), &entry.name);
        let mut meanings = members.map(|member| &member.meaning);
        meanings.find(|own| is_exception(own) == is_exception(&entry.meaning)).cloned()
    }

    /// What has been bound in a scope since `earlier` was taken.
    pub fn since(&self, earlier: Snapshot) -> impl Iterator<Item = &Entry<'a>> {
        self.0[earlier.scope.0].entries[earlier.length..].iter().map(|(entry, _)| entry)
    }

    /// Gives a member another meaning. If it is no longer a member, the rest of the text of its
    /// structure can still name it.
    pub fn replace(
        &mut self,
        structure: ScopeId,
        name: &Symbol,
        meaning: Meaning<'a>,
        is_member: bool,
    ) {
        let history = self.history(structure, meaning.namespace(), name);
        let places: Vec<_> =
            history.filter(|(_, own)| own.is_member).map(|(place, _)| place).collect();
        let entries = &mut self.0[structure.0].entries;
        for &place in &places {
            entries[place].0.is_member = is_member;
        }
        if let Some(&latest) = places.first() {
            entries[latest].0.meaning = meaning;
        }
    }
}
