//! Supplies a program with units, for as long as it lives.
//!
//! What the compiler knows of the units so far is its [`Knowledge`]. Compiling is deterministic, so
//! that can always be made again, by replaying the units' requests without generating their code.
//! That serves a program that was loaded, and has none until it first needs late code. It also
//! makes a unit all or nothing: one that fails or panics takes the knowledge with it, and leaves the
//! program as it was.

mod host_tables;
mod members;
mod prepare;
mod session;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ilx::{Name, Verified};
use ilx_runtime::image::{Interface, Request, Unit};
use ilx_runtime::{Region, Units};
use rustc_hash::FxHashMap;

use crate::live::{Fork, Linker};
use crate::{CompileStats, Error, ImageError, Options, PassReport, Stage};
pub(crate) use session::{CodeSource, Exports, Session};

/// Runs `work` on a new stack, since a running program may have all but used up its own.
pub(crate) fn on_compiler_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(8 << 20, work)
}

/// What a program is compiled from.
pub(crate) enum Source {
    Module(Verified),
    /// As an image holds it. Printing a module renumbers its parts, and the optimiser's choices depend
    /// on their order, so only a program that was compiled from this text can be replayed from it.
    Text {
        name: Name,
        text: Box<str>,
    },
}

impl Source {
    pub fn module(&self) -> Result<Verified, ImageError> {
        match self {
            Source::Module(module) => Ok(module.clone()),
            Source::Text { name, text } => ilx::parse_printed(name, text)
                .and_then(ilx::Module::verify)
                .map_err(|error| ImageError::Module(error.to_string())),
        }
    }
}

pub(crate) enum Knowledge {
    /// One session makes all the units.
    Whole(Box<Session>),
    /// Each has its own. The instances' forks share this until they need to change it.
    Live(Arc<Linker>),
}

impl Knowledge {
    /// Before the first unit.
    pub fn new(source: &Verified, options: &Options) -> Result<Knowledge, Error> {
        source.check_complete()?;
        Ok(if options.live {
            Knowledge::Live(Arc::new(Linker::new(source, options)?))
        } else {
            Knowledge::Whole(Box::new(Session::new(source, options)?))
        })
    }

    /// Makes the first unit. `original` says where the imports were declared.
    pub fn start(
        &mut self,
        original: Option<&Verified>,
        region: &mut Region,
    ) -> Result<(Interface, Unit), Error> {
        self.first_unit(original, CodeSource::Generate(region))
    }

    fn first_unit(
        &mut self,
        original: Option<&Verified>,
        source: CodeSource,
    ) -> Result<(Interface, Unit), Error> {
        match self {
            Knowledge::Whole(session) => Ok((
                session.interface(original),
                session.unit(&Request::Start, Vec::new(), source)?,
            )),
            Knowledge::Live(linker) => Arc::make_mut(linker).start(original, source),
        }
    }

    fn extend(&mut self, request: &Request, source: CodeSource) -> Result<Unit, Error> {
        match self {
            Knowledge::Whole(session) => session.unit(request, Vec::new(), source),
            Knowledge::Live(linker) => Arc::make_mut(linker).extend(request, source),
        }
    }

    /// Comes to the state that making `unit` left. Later code will rely on that, so it fails unless
    /// it would have made the same functions and data.
    fn replay(&mut self, unit: &Unit) -> Result<(), Error> {
        let source = CodeSource::Existing(unit);
        let again = match unit.request {
            Request::Start => self.first_unit(None, source)?.1,
            ref request => self.extend(request, source)?,
        };
        let is_same = again.data == unit.data && again.statics == unit.statics;
        if is_same { Ok(()) } else { Err(session::diverged()) }
    }

    fn unit_count(&self) -> usize {
        match self {
            Knowledge::Whole(session) => session.unit_count,
            Knowledge::Live(linker) => linker.unit_count,
        }
    }

    pub fn stats(&self) -> CompileStats {
        match self {
            Knowledge::Whole(session) => session.stats,
            Knowledge::Live(linker) => linker.stats,
        }
    }

    fn passes(&self) -> PassReport {
        match self {
            Knowledge::Whole(session) => session.passes(),
            Knowledge::Live(linker) => linker.passes.clone(),
        }
    }

    pub fn listing(self, stage: Stage) -> Result<String, Error> {
        match self {
            Knowledge::Whole(session) => session.listing(stage, Vec::new()),
            Knowledge::Live(linker) => Arc::unwrap_or_clone(linker).listing(stage),
        }
    }
}

pub(crate) struct Compiler {
    pub source: Source,
    pub options: Options,
    state: Mutex<State>,
}

struct State {
    knowledge: Option<Knowledge>,
    /// The requests that passed a limit, with the message. Trying again would only cost a replay.
    refusals: FxHashMap<Request, ilx::limits::Exceeded>,
}

impl Compiler {
    pub fn new(source: Source, options: Options, knowledge: Option<Knowledge>) -> Compiler {
        let state = Mutex::new(State { knowledge, refusals: FxHashMap::default() });
        Compiler { source, options, state }
    }

    pub fn passes(&self) -> PassReport {
        self.state().knowledge.as_ref().map(Knowledge::passes).unwrap_or_default()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        // The knowledge is taken out while it works, so a panic leaves none half changed.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn replay(&self, units: &Units) -> Result<Knowledge, Error> {
        let mut knowledge = Knowledge::new(&self.source.module()?, &self.options)?;
        units.iter().try_for_each(|(_, unit)| knowledge.replay(unit))?;
        Ok(knowledge)
    }

    /// What is known of a live program that has these units. If the program itself knows nothing, it
    /// keeps a copy, so that only the first of its instances waits for this.
    pub fn replay_live(&self, units: &Units) -> Result<Linker, Error> {
        let state = &mut *self.state();
        let linker = match &state.knowledge {
            Some(Knowledge::Live(linker)) if linker.unit_count == units.count() => linker.clone(),
            _ => match self.replay(units)? {
                Knowledge::Live(linker) => linker,
                Knowledge::Whole(_) => unreachable!("only a live program has forks"),
            },
        };
        state.knowledge.get_or_insert_with(|| Knowledge::Live(linker.clone()));
        Ok(Arc::unwrap_or_clone(linker))
    }
}

// SAFETY: only a verified module is compiled. The compiler has made the earlier units itself, or has
// replayed them and checked that it would have.
unsafe impl ilx_runtime::Compiler for Compiler {
    fn extend(
        &self,
        request: &Request,
        earlier: &Units,
        region: &mut Region,
    ) -> Result<Unit, Error> {
        let state = &mut *self.state();
        if let Some(limit) = state.refusals.get(request) {
            return Err(Error::TooLarge(limit.clone()));
        }
        let knowledge = state.knowledge.take().filter(|it| it.unit_count() == earlier.count());
        let result = on_compiler_stack(|| {
            let mut knowledge = knowledge.map_or_else(|| self.replay(earlier), Ok)?;
            let unit = knowledge.extend(request, CodeSource::Generate(region))?;
            state.knowledge = Some(knowledge);
            Ok(unit)
        });
        if let Err(Error::TooLarge(limit)) = &result {
            state.refusals.insert(request.clone(), limit.clone());
        }
        result
    }

    fn fork(self: Arc<Self>, units: &Units) -> Box<dyn ilx_runtime::Linker> {
        let inherited = match &self.state().knowledge {
            Some(Knowledge::Live(it)) if it.unit_count == units.count() => Some(it.clone()),
            _ => None,
        };
        Box::new(Fork::new(self, inherited))
    }
}
