//! Programs that take new modules as they run.
//!
//! Each instance of a live program runs a [*fork*](fork): a copy of its code and data at other
//! addresses, with a compiler of its own. What is added to the fork is thus private, needs no care for
//! other instances' threads, and dies with the instance. Offsets, and so headers, are the same in both.
//!
//! The fork's compiler also knows what depends on what, so it does the marking when the collector
//! [traces](trace) code.

mod fork;
mod trace;

use std::ops::Range;
use std::sync::Arc;

use ilx::link::{Member, NameSpace};
use ilx::{Scope, Verified};

pub(crate) use self::fork::Fork;
pub(crate) use self::trace::CodeTracer;
use crate::image::{self, CodeOffset, Export, Request, Static, Type, TypeKind, Unit};
use crate::{Error, Region, Units};

/// The compiler of a fork. The runtime adds every unit that this gives, in order.
///
/// # Safety
/// The runtime runs what it is given, believes its tables, and frees what it is told to.
pub unsafe trait Linker: Send + Sync {
    /// Comes before any of the methods that need to know the units that the fork began with.
    fn start(&mut self, inherited: &Units) -> Result<(), Error>;

    /// The unit that answers `request`, with its code placed in `region`.
    fn extend(&mut self, request: &Request, region: &mut Region) -> Result<Unit, Error>;

    fn scope(&mut self) -> Scope;

    /// Finds what `module` uses. It is not freed while the result is held.
    fn bind(&mut self, module: &Verified, is_named: bool) -> Result<Arc<Member>, Error>;

    /// Compiles `member`, and describes its new imports. It will call those by these indices.
    fn add(
        &mut self,
        member: &Member,
        imports: &[usize],
        region: &mut Region,
    ) -> Result<(Vec<image::Import>, Unit), Error>;

    /// Puts the names of `member` in scope. Gives what to store in the cells that it redefines.
    fn publish(&mut self, member: &Member) -> Vec<(u32, Static)>;

    /// The number that requests have for a function of `within`, or else for a name in scope.
    fn find(
        &mut self,
        within: Option<&Member>,
        space: NameSpace,
        name: &str,
    ) -> Option<(usize, Export)>;

    /// As a [`Request::Type`], for the names that are in scope now.
    fn find_type(&mut self, kind: &TypeKind) -> Option<Type>;

    /// How many added modules have not been freed. It needs no start.
    fn module_count(&self) -> usize;

    /// There is none while it cannot free anything. It needs no start.
    fn marker(&mut self) -> Option<&mut dyn Marker>;
}

/// Finds the modules that are alive. The methods are called in this order, the three in the middle
/// any number of times.
pub trait Marker {
    /// Marks the modules that are named or held.
    fn start(&mut self);

    /// Marks the return address, the descriptor or the constant at `offset`.
    fn mark(&mut self, offset: i32);

    /// Marks all that `request` mentions, since the host holds its answer.
    fn hold(&mut self, request: &Request);

    /// Adds to `roots` the index of each static with a reference whose module has been found alive.
    fn follow(&mut self, roots: &mut Vec<u32>);

    /// Forgets all that is not marked. `has_frames` says that compiled code is running or suspended.
    fn sweep(&mut self, has_frames: bool) -> Freed;

    /// Whether all that `request` mentions has survived.
    fn is_alive(&self, request: &Request) -> bool;
}

/// What a [`Marker`] has found dead.
#[derive(Default)]
pub struct Freed {
    /// How many modules.
    pub modules: usize,
    /// The start of each unit's code.
    pub code: Vec<CodeOffset>,
    /// Each part of the data, with all the free space around it.
    pub data: Vec<(Range<u32>, Range<u32>)>,
    /// The offsets of words in live tables of methods that lead to dead code.
    pub words: Vec<u32>,
    /// By index.
    pub statics: Vec<u32>,
}
