//! Supplies a program with units, for as long as it lives.
//!
//! What the compiler knows of the units so far is a [`Session`]. Compiling is deterministic, so a
//! session can always be made again, by replaying the units' requests without generating their code.
//! That serves a program that was loaded, and has no session until it first needs late code. It also
//! makes a unit all or nothing: one that fails or panics takes the session with it, and leaves the
//! program as it was.

mod host_tables;
mod members;
mod prepare;
mod session;

use std::sync::{Mutex, MutexGuard, PoisonError};

use ilx::{Name, Verified};
use ilx_runtime::image::{Request, Unit};
use ilx_runtime::{Region, Units};
use rustc_hash::FxHashMap;

use crate::{Error, ImageError, Options, PassReport};
pub(crate) use session::Session;

/// A running program may have all but used up its own stack.
const STACK_BYTES: usize = 8 << 20;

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

pub(crate) struct Compiler {
    pub source: Source,
    pub options: Options,
    state: Mutex<State>,
}

struct State {
    session: Option<Session>,
    /// The requests that passed a limit, with the message. Trying again would only cost a replay.
    refusals: FxHashMap<Request, ilx::limits::Exceeded>,
}

impl Compiler {
    pub fn new(source: Source, options: Options, session: Option<Session>) -> Compiler {
        let state = Mutex::new(State { session, refusals: FxHashMap::default() });
        Compiler { source, options, state }
    }

    pub fn passes(&self) -> PassReport {
        self.state().session.as_ref().map(Session::passes).unwrap_or_default()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        // A session is taken out while it works, so a panic leaves none half changed.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn replay(&self, units: &Units) -> Result<Session, Error> {
        let mut session = Session::new(&self.source.module()?, &self.options)?;
        units.iter().try_for_each(|(_, unit)| session.replay(unit))?;
        Ok(session)
    }
}

// SAFETY: a session compiles only a verified module. It has made the earlier units itself, or has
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
        let session = state.session.take().filter(|session| session.unit_count == earlier.count());
        let result = stacker::grow(STACK_BYTES, || {
            let mut session = session.map_or_else(|| self.replay(earlier), Ok)?;
            let unit = session.extend(request, region)?;
            state.session = Some(session);
            Ok(unit)
        });
        if let Err(Error::TooLarge(limit)) = &result {
            state.refusals.insert(request.clone(), limit.clone());
        }
        result
    }
}
