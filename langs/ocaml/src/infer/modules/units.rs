//! The files of a project.
//!
//! A unit is checked when a name first finds it. Its interface is read apart from its
//! implementation, and an `.mli` file needs only the interfaces of others, so `a.ml` may use `B`
//! while `b.mli` mentions `A.t`.

use std::collections::VecDeque;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::inclusion::Sealing;
use super::signature::{Specified, Text};
use super::{Module, ModuleChecker};
use crate::infer::env::{Context, Meaning, ScopeId, Scoped};
use crate::limits::{self, with_stack};
use crate::project::{self, Origin, SourceId, UnitId};
use crate::source::{FileId, Place, Result};
use crate::syntax::{ItemKind, ModuleKind, Span};
use crate::typed::Definition;
use crate::types::DeclId;

/// How much of a unit is needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Interface,
    Implementation,
}

#[derive(Default)]
pub struct Units {
    /// The files that have been checked.
    files: IndexMap<SourceId, File, FxBuildHasher>,
    /// The files being checked, outermost first, each with the files that it has needed so far.
    open: Vec<(SourceId, Vec<SourceId>)>,
    wrappers: FxHashMap<UnitId, ScopeId>,
}

struct File {
    scope: ScopeId,
    /// For an interface, the types that its implementation defines.
    own: Vec<DeclId>,
    needs: Vec<SourceId>,
    definitions: Vec<Definition>,
}

impl<'a> ModuleChecker<'_, 'a> {
    /// Checks the main unit and all that it needs, and gives what they run, in order.
    pub fn program(&mut self) -> Result<Vec<Definition>> {
        let project = self.core.env.sources.project;
        self.unit(project::MAIN, Part::Implementation, Span::default())?;
        // A unit that only an interface mentions runs too, unless it is in a library, from which a
        // linker takes only what is called for.
        let mut next = 0;
        while let Some((&file, _)) = self.core.tables.units.files.get_index(next) {
            let unit = project.files[file].unit;
            if !matches!(project.units[unit].origin, Origin::Library(_)) {
                self.unit(unit, Part::Implementation, Span::default())?;
            }
            next += 1;
        }
        let order = self.link_order();
        let files = &mut self.core.tables.units.files;
        Ok(order.iter().flat_map(|file| std::mem::take(&mut files[file].definitions)).collect())
    }

    /// The order of `ocamldep -sort *.mli *.ml`, which sweeps to and fro through its arguments and
    /// takes each file that no longer waits for another. As with archives, libraries come first.
    fn link_order(&self) -> Vec<SourceId> {
        let project = self.core.env.sources.project;
        let files = &self.core.tables.units.files;
        let mut order = Vec::new();
        let mut linked = FxHashSet::default();
        let mut waiting = VecDeque::new();
        for wants_libraries in [true, false] {
            let is_in_library = |file: SourceId| {
                matches!(project.units[project.files[file].unit].origin, Origin::Library(_))
            };
            waiting.extend(files.keys().filter(|&&file| is_in_library(file) == wants_libraries));
            let by_name =
                |&file: &SourceId| (!project.is_interface(file), &project.files[file].name);
            waiting.make_contiguous().sort_by_key(by_name);
            let mut count = usize::MAX;
            while std::mem::replace(&mut count, waiting.len()) > waiting.len() {
                for file in std::mem::take(&mut waiting) {
                    if files[&file].needs.iter().all(|needed| linked.contains(needed)) {
                        linked.insert(file);
                        order.push(file);
                    } else {
                        waiting.push_front(file);
                    }
                }
            }
        }
        order
    }

    /// What the text being read needs of a unit that it names.
    pub fn part_needed(&self) -> Part {
        match self.core.env.context.file {
            FileId::Project(file) if self.core.env.sources.project.is_interface(file) => {
                Part::Interface
            }
            _ => Part::Implementation,
        }
    }

    /// Whether `module A = B` leaves the unit `B` unread and unlinked, as `-no-alias-deps` does.
    /// Dune compiles a library so, and it is the purpose of a file that has nothing but aliases.
    pub(super) fn has_weak_aliases(&self) -> bool {
        let sources = self.core.env.sources;
        let file @ FileId::Project(id) = self.core.env.context.file else { return false };
        let unit = sources.project.files[id].unit;
        let is_alias = |kind: &ItemKind| matches!(kind, ItemKind::Module(_, module) if matches!(module.kind, ModuleKind::Path(_)));
        matches!(sources.project.units[unit].origin, Origin::Library(_))
            || unit != project::MAIN
                && !sources.project.is_interface(id)
                && sources
                    .parse(file)
                    .is_ok_and(|items| items.iter().all(|own| is_alias(&own.kind)))
    }

    /// `module`, read if it is an alias of a unit.
    pub fn resolve(&mut self, module: &Module<'a>, part: Part, span: Span) -> Result<Module<'a>> {
        match *module {
            Module::Unit(unit) => Ok(Module::Structure(self.unit(unit, part, span)?)),
            _ => Ok(module.clone()),
        }
    }

    fn unit(&mut self, id: UnitId, part: Part, span: Span) -> Result<ScopeId> {
        let project = self.core.env.sources.project;
        let unit = &project.units[id];
        project.note_sought(&unit.module);
        let file = match part {
            Part::Interface => unit.interface.or(unit.implementation),
            Part::Implementation => unit.implementation.or(unit.interface),
        };
        match file {
            Some(file) => self.file(file, self.core.place(span)),
            None => Ok(self.wrapper(id)),
        }
    }

    fn wrapper(&mut self, id: UnitId) -> ScopeId {
        let project = self.core.env.sources.project;
        if let Some(&scope) = self.core.tables.units.wrappers.get(&id) {
            return scope;
        }
        let scope = self.core.env.scopes.add(None);
        self.within(Context { scope, ..self.core.env.context.clone() }, |checker| {
            for unit in project.wrapped_by(id) {
                let name = project.units[unit].module.as_str().into();
                checker.core.env.bind(&name, Meaning::Module(Module::Unit(unit)));
            }
        });
        self.core.tables.units.wrappers.insert(id, scope);
        scope
    }

    /// The structure of a file, which the text at `user` needs.
    fn file(&mut self, id: SourceId, user: Place) -> Result<ScopeId> {
        let units = &mut self.core.tables.units;
        if let Some((_, needs)) = units.open.last_mut().filter(|(_, needs)| !needs.contains(&id)) {
            needs.push(id);
        }
        if let Some(file) = units.files.get(&id) {
            return Ok(file.scope);
        }
        if let Some(start) = units.open.iter().position(|&(open, _)| open == id) {
            let cycle = units.open[start..].iter().map(|&(open, _)| open).chain([id]);
            let files = &self.core.env.sources.project.files;
            let names: Vec<_> = cycle.map(|file| &*files[file].name).collect();
            return user.error(format!("these files need each other: {}", names.join(" -> ")));
        }
        if units.open.len() >= limits::FILE_DEPTH {
            let limit = limits::FILE_DEPTH;
            return user
                .error(format!("a chain of files, each needing the next, may have {limit}"));
        }
        units.open.push((id, Vec::new()));
        let seals = std::mem::take(&mut self.core.tables.seals);
        let mentions = self.core.tables.mentions.take();
        let equations = std::mem::take(&mut self.core.program.types.equations);
        let enclosing = std::mem::take(&mut self.core.enclosing);
        let context = self.core.env.file_context(FileId::Project(id));
        let mut file = self.elsewhere(|checker| {
            checker.within(context, |checker| with_stack(|| checker.check_file(id, user)))
        })?;
        self.core.tables.seals = seals;
        self.core.tables.mentions = mentions;
        self.core.program.types.equations = equations;
        self.core.enclosing = enclosing;
        let units = &mut self.core.tables.units;
        file.needs = units.open.pop().expect("it was pushed above").1;
        Ok(units.files.entry(id).or_insert(file).scope)
    }

    fn check_file(&mut self, id: SourceId, user: Place) -> Result<File> {
        let sources = self.core.env.sources;
        let span = Span::default();
        let mut definitions = Vec::new();
        if sources.project.is_interface(id) {
            let source = sources.parse_interface(FileId::Project(id))?;
            let Specified { module, own } = self.read(source)?;
            self.note_recipe(&module, Text::Signature(source));
            let scope = self.structure(&module, span)?;
            return Ok(File { scope, own, needs: Vec::new(), definitions });
        }
        let items = sources.parse(FileId::Project(id))?;
        let interface = sources.project.units[sources.project.files[id].unit].interface;
        if let Some(interface) = interface {
            self.file(interface, user)?;
        }
        let mut module = self.new_structure(|checker| checker.items(items, &mut definitions))?;
        if let Some(interface) = interface {
            let File { scope, ref own, .. } = self.core.tables.units.files[&interface];
            let specified = Specified { module: Module::Structure(scope), own: own.clone() };
            module = self.implement_interface(&module, &specified, interface)?;
        } else {
            self.note_recipe(&module, Text::Items(items));
        }
        let scope = self.structure(&module, span)?;
        if interface.is_none() {
            self.core.refuse_weak_types(scope)?;
        }
        Ok(File { scope, own: Vec::new(), needs: Vec::new(), definitions })
    }

    fn implement_interface(
        &mut self,
        module: &Module<'a>,
        specified: &Specified<'a>,
        interface: SourceId,
    ) -> Result<Module<'a>> {
        let start = self.core.place(Span::default());
        self.ascribe(module, specified, Sealing::Opaque, start).map_err(|mut problem| {
            let name = &self.core.env.sources.project.files[interface].name;
            let heading = format!("this file does not match {name}");
            problem.message = problem.message.replacen(super::inclusion::MISMATCH, &heading, 1);
            problem
        })
    }
}
