//! Whether a written type is sound, and what the module as a whole uses.

use rustc_hash::FxHashSet;

use super::{Author, Site, Verifier};
use crate::flat::Layouts;
use crate::problem::Problem;
use crate::type_size::TypeSizes;
use crate::verified::Names;
use crate::{BodyId, DeclKind, Error, Name, Type, TypeKind};

#[derive(Default)]
pub(super) struct TypeChecks {
    /// For each type that the module came with. Those that nothing refers to do not count.
    facts: Vec<Facts>,
    sizes: TypeSizes,
    /// Types with buffers or weak references in them, which can be judged only once all declarations
    /// are sound.
    with_hideables: Vec<(Type, Site)>,
    /// Element types that must be flat, likewise.
    elements: Vec<(Type, Site)>,
    first_prelude_use: Option<Site>,
    /// Something that an erased module does not have.
    unerased: Option<&'static str>,
}

/// What holds of a type or any of its parts.
#[derive(Clone, Copy, Default)]
struct Facts {
    unsound_part: Option<Type>,
    uses_prelude: bool,
    has_function: bool,
    has_hideable: bool,
}

impl Verifier<'_> {
    /// Learns the facts of every type in one sweep, since children come before their parents.
    pub(super) fn survey_types(&mut self) {
        for ty in (0..self.types.count()).map(Type::new) {
            let kind = &self.types[ty];
            let mut facts = Facts {
                unsound_part: self.check_constructor(ty).err().map(|_| ty),
                uses_prelude: matches!(*kind, TypeKind::Named(id, _) if self.module.is_prelude_type(id)),
                has_function: matches!(kind, TypeKind::Func(..) | TypeKind::Forall(_)),
                has_hideable: kind.hideable_name().is_some(),
            };
            for child in kind.children().filter_map(|child| self.checks.facts.get(child.index())) {
                facts.unsound_part = facts.unsound_part.or(child.unsound_part);
                facts.uses_prelude |= child.uses_prelude;
                facts.has_function |= child.has_function;
                facts.has_hideable |= child.has_hideable;
            }
            self.checks.facts.push(facts);
        }
    }

    fn check_constructor(&self, ty: Type) -> Result<(), Problem> {
        for child in self.types[ty].children() {
            if child >= ty {
                return Err(Problem::Dangling("a type"));
            }
            self.not_an_address(child)?;
        }
        let Some((id, args)) = self.types.as_named(ty) else { return Ok(()) };
        let decl = self.module.get_type(id).ok_or(Problem::Dangling("a declared type"))?;
        Problem::arity(&decl.name, decl.generics.len(), args.len())
    }

    /// Checks a type that is written at `site`, where `vars` type variables are visible.
    pub(super) fn check_type(&mut self, ty: Type, vars: usize, site: Site) -> Result<(), Problem> {
        self.check_parameter_type(ty, vars, site)?;
        self.not_an_address(ty)
    }

    /// As [`Self::check_type`], but allows `&T`.
    pub(super) fn check_parameter_type(
        &mut self,
        ty: Type,
        vars: usize,
        site: Site,
    ) -> Result<(), Problem> {
        let facts = *self.checks.facts.get(ty.index()).ok_or(Problem::Dangling("a type"))?;
        if let Some(part) = facts.unsound_part {
            return self.check_constructor(part);
        }
        if self.types.vars_needed(ty) as usize > vars || self.types.binders_needed(ty) > 0 {
            return Err(Problem::Dangling("a type variable"));
        }
        if facts.uses_prelude {
            self.note_prelude_use(site);
        }
        if facts.has_function {
            self.note_unerased("a function type");
        }
        if facts.has_hideable {
            self.checks.with_hideables.push((ty, site));
        }
        self.check_size(ty)
    }

    pub(super) fn check_size(&mut self, ty: Type) -> Result<(), Problem> {
        if self.author == Author::User { self.checks.sizes.check(&self.types, ty) } else { Ok(()) }
    }

    pub(super) fn not_an_address(&self, ty: Type) -> Result<(), Problem> {
        if self.is_address(ty) { Err(Problem::MisplacedAddress) } else { Ok(()) }
    }

    pub(super) fn is_address(&self, ty: Type) -> bool {
        matches!(self.types[ty], TypeKind::Address(_))
    }

    pub(super) fn note_prelude_use(&mut self, site: Site) {
        self.checks.first_prelude_use.get_or_insert(site);
    }

    pub(super) fn note_unerased(&mut self, what: &'static str) {
        self.checks.unerased.get_or_insert(what);
    }

    pub(super) fn note_buffer_element(&mut self, element: Type, site: Site) {
        self.checks.elements.push((element, site));
    }

    /// Refuses a buffer whose elements are not flat whatever its type variables stand for, and a
    /// built-in type whose name is taken.
    pub(super) fn check_buffers(&mut self, names: &Names) -> Result<(), Error> {
        let mut seen = FxHashSet::default();
        let mut pending = std::mem::take(&mut self.checks.with_hideables);
        pending.reverse();
        while let Some((ty, site)) = pending.pop() {
            if !self.checks.facts[ty.index()].has_hideable || !seen.insert(ty) {
                continue;
            }
            let name = self.types[ty].hideable_name().filter(|_| self.author != Author::Linker);
            if let Some(name) = name.filter(|&name| names.types.contains_key(name)) {
                return Err(self.error(site, Problem::Hidden(name)));
            }
            if let TypeKind::Buffer(_, element) = self.types[ty] {
                self.note_buffer_element(element, site);
            }
            pending.extend(self.types[ty].children().map(|child| (child, site)));
        }
        let mut layouts = Layouts::default();
        for (element, site) in std::mem::take(&mut self.checks.elements) {
            if layouts.of(self.module, &mut self.types, element).is_none() {
                let element = self.show(element, &self.type_vars_at(site));
                return Err(self.error(site, Problem::NotFlat(element)));
            }
            self.at(site, self.check_type_count())?;
        }
        Ok(())
    }

    pub(super) fn check_type_count(&self) -> Result<(), Problem> {
        if self.author == Author::User {
            crate::type_size::check_count(&self.types)
        } else {
            Ok(())
        }
    }

    /// Tells whether the module is erased. If not, it must not use the prelude.
    pub(super) fn check_prelude_use(&self) -> Result<bool, Error> {
        match (self.checks.unerased, self.checks.first_prelude_use) {
            (Some(what), Some(site)) => Err(self.error(site, Problem::PreludeBeforeErasure(what))),
            (unerased, _) => Ok(unerased.is_none()),
        }
    }

    fn type_vars_at(&self, site: Site) -> Vec<Name> {
        match site {
            Site::Instr(id, _) => self.module.context(id).type_vars,
            Site::Function(id, _) => self.module.context(BodyId::Function(id)).type_vars,
            Site::Type(id, _) => match self.module[id].kind {
                DeclKind::Closure(_) => self.module.context(BodyId::Closure(id)).type_vars,
                _ => self.module[id].generics.clone(),
            },
            Site::Static(_) => Vec::new(),
        }
    }
}
