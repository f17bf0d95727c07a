//! One instance's copy of a live program, and how it grows.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ilx::link::{Member, NameSpace};
use ilx::{Scope, Verified};

use super::Linker;
use crate::image::{self, Answer, CodeOffset, Export, Request, Static, Type, TypeKind, Unit};
use crate::{Error, Program, Region, perf};

/// What a fork has that other programs do not. Its [units](Program::units) are those that it began
/// with.
pub(crate) struct Fork {
    pub parent: Program,
    /// The offsets of the code and data that it began with, which are never freed.
    pub(super) inherited: std::ops::Range<i32>,
    /// There is none without a compiler. It is locked after the region.
    pub(super) compiler: Option<Mutex<Compiling>>,
    /// Locked for a look-up, and never while compiling.
    pub(super) added: Mutex<Added>,
}

pub(super) struct Compiling {
    pub linker: Box<dyn Linker>,
    /// A unit for which the system refused memory. The linker counts on it, so it is tried again
    /// before any other.
    pub stalled: Option<Unit>,
}

#[derive(Default)]
pub(super) struct Added {
    /// The units that have code, by its start, each with the size of its pages.
    pub code: BTreeMap<CodeOffset, (Arc<Unit>, usize)>,
    /// The statics of each unit that the instance has yet to start.
    pub unstarted: VecDeque<Vec<(u32, Static)>>,
    /// Whether any module has been published, so that a name may have changed its meaning.
    has_new_names: bool,
}

impl Fork {
    pub fn new(parent: Program, linker: Option<Box<dyn Linker>>, region: &Region) -> Fork {
        let compiler = linker.map(|linker| Mutex::new(Compiling { linker, stalled: None }));
        Fork { parent, inherited: region.used(), compiler, added: Mutex::default() }
    }

    pub(super) fn added(&self) -> MutexGuard<'_, Added> {
        self.added.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The added unit whose code has the return address `offset`, unless an inherited one does.
    pub fn unit_at(&self, offset: CodeOffset) -> Option<Arc<Unit>> {
        if self.inherited.contains(&offset) {
            return None;
        }
        self.added().code.range(..offset).next_back().map(|(_, (unit, _))| Arc::clone(unit))
    }

    /// Whether the code at `offset` has not been freed.
    pub fn has_code_at(&self, offset: CodeOffset) -> bool {
        let added = self.added();
        let unit = added.code.range(..offset).next_back();
        self.inherited.contains(&offset)
            || unit.is_some_and(|(&start, &(_, size))| offset.abs_diff(start) as usize <= size)
    }

    /// Has `start` start the statics of each added unit that is waiting, in order. Counts them.
    pub fn start_units<E>(
        &self,
        count: &mut usize,
        mut start: impl FnMut(&[(u32, Static)]) -> Result<(), E>,
    ) -> Result<(), E> {
        let unstarted = &mut self.added().unstarted;
        while let Some(statics) = unstarted.front() {
            start(statics)?;
            unstarted.pop_front();
            *count += 1;
        }
        Ok(())
    }

    pub fn has_new_names(&self) -> bool {
        self.added().has_new_names
    }
}

/// The compiler of a fork, and its region, while they are locked.
pub(crate) struct Growing<'a> {
    program: &'a Program,
    fork: &'a Fork,
    region: MutexGuard<'a, Region>,
    compiling: MutexGuard<'a, Compiling>,
}

impl Program {
    /// The way to add to a fork. `wanted` says what for, in case there is no compiler.
    pub(crate) fn grow(&self, wanted: impl FnOnce() -> String) -> Result<Growing<'_>, Error> {
        let fork = self.as_fork().ok_or(Error::NotLive)?;
        let compiler = fork.compiler.as_ref().ok_or_else(|| Error::NoCompiler(wanted()))?;
        let region = self.region();
        // A linker that panicked has added nothing.
        let compiling = compiler.lock().unwrap_or_else(PoisonError::into_inner);
        let mut growing = Growing { program: self, fork, region, compiling };
        growing.compiling.linker.start(self.units())?;
        Ok(growing)
    }

    /// How many of the modules that were added to a fork have not been freed.
    pub(crate) fn module_count(&self) -> usize {
        let compiler = self.as_fork().and_then(|fork| fork.compiler.as_ref());
        compiler
            .map_or(0, |it| it.lock().unwrap_or_else(PoisonError::into_inner).linker.module_count())
    }
}

impl Growing<'_> {
    /// Compiles the answer to `request`.
    pub fn extend(&mut self, request: &Request) -> Result<Answer, Error> {
        self.prepare()?;
        let unit = self.compiling.linker.extend(request, &mut self.region)?;
        let answers = &unit.host_tables.get().answers;
        let answer = answers.iter().find(|(it, _)| it == request).map(|(_, answer)| answer.clone());
        self.commit(unit)?;
        Ok(answer.unwrap_or(Answer::Nothing))
    }

    pub fn scope(&mut self) -> Scope {
        self.compiling.linker.scope()
    }

    pub fn bind(&mut self, module: &Verified, is_named: bool) -> Result<Arc<Member>, Error> {
        self.prepare()?;
        self.compiling.linker.bind(module, is_named)
    }

    /// Compiles `member`, which nothing can reach until it is published. Gives its new imports.
    pub fn add(&mut self, member: &Member, imports: &[usize]) -> Result<Vec<image::Import>, Error> {
        let (imports, unit) = self.compiling.linker.add(member, imports, &mut self.region)?;
        self.commit(unit).map(|()| imports)
    }

    pub fn publish(&mut self, member: &Member) -> Vec<(u32, Static)> {
        self.fork.added().has_new_names = true;
        self.compiling.linker.publish(member)
    }

    pub fn find(
        &mut self,
        within: Option<&Member>,
        space: NameSpace,
        name: &str,
    ) -> Option<(usize, Export)> {
        self.compiling.linker.find(within, space, name)
    }

    pub fn find_type(&mut self, kind: &TypeKind) -> Option<Type> {
        let ty = self.compiling.linker.find_type(kind)?;
        self.program.index().types.insert(ty, kind.clone());
        Some(ty)
    }

    fn prepare(&mut self) -> Result<(), Error> {
        crate::program::check_room_for_compiler()?;
        self.compiling.stalled.take().map_or(Ok(()), |unit| self.commit(unit))
    }

    fn commit(&mut self, mut unit: Unit) -> Result<(), Error> {
        let code_bytes = self.region.placed_bytes();
        // SAFETY: the linker's promise.
        if let Err(error) = unsafe { self.region.add(&[&unit]) } {
            self.compiling.stalled = Some(unit);
            return Err(error);
        }
        let settings = &self.program.interface().settings;
        let listed = perf::list(&unit, self.region.origin(), settings);

        // Only the tables of its sites are needed from now on.
        let mut tables = std::mem::take(unit.host_tables.get_mut());
        let statics = std::mem::take(&mut unit.statics);
        let has_code = !std::mem::take(unit.symbols.get_mut()).is_empty();
        unit.data = image::Data::default();
        unit.debug_info = Vec::new();
        let mut added = self.fork.added();
        added.unstarted.push_back(statics);
        if has_code {
            added.code.insert(unit.code_start, (Arc::new(unit), code_bytes));
        }
        // A method is kept in its table alone, which may lose it again.
        tables.answers.retain(|(request, _)| !matches!(request, Request::Method { .. }));
        self.program.index().absorb(&tables);
        Ok(listed?)
    }
}
