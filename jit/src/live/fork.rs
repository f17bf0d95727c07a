//! Serves one instance's copy of a live program.

use std::sync::Arc;

use ilx::link::{Member, NameSpace};
use ilx::{Scope, Verified};
use ilx_runtime::image::{self, Export, Request, Static, Unit};
use ilx_runtime::{Freed, Marker, Region, Units};

use super::Linker;
use crate::Error;
use crate::compiler::{CodeSource, Compiler, on_compiler_stack};

pub(crate) struct Fork {
    compiler: Arc<Compiler>,
    /// What the program's compiler knew when it was copied, unless it had only been loaded.
    inherited: Option<Arc<Linker>>,
    /// Made on first use, so that an instance which adds nothing does not pay for it.
    own: Option<Linker>,
}

impl Fork {
    pub fn new(compiler: Arc<Compiler>, inherited: Option<Arc<Linker>>) -> Fork {
        Fork { compiler, inherited, own: None }
    }

    fn linker(&mut self) -> &mut Linker {
        self.own.as_mut().expect("the runtime starts a linker before it uses it")
    }
}

// SAFETY: a linker compiles only verified modules, each checked against those that it uses. It has
// made the inherited units itself, or has replayed them and checked that it would have.
unsafe impl ilx_runtime::Linker for Fork {
    fn start(&mut self, inherited: &Units) -> Result<(), Error> {
        if self.own.is_none() {
            let linker = match self.inherited.take() {
                Some(linker) => Arc::unwrap_or_clone(linker),
                None => on_compiler_stack(|| self.compiler.replay_live(inherited))?,
            };
            self.own = Some(linker.into_private());
        }
        Ok(())
    }

    fn extend(&mut self, request: &Request, region: &mut Region) -> Result<Unit, Error> {
        on_compiler_stack(|| self.linker().extend(request, CodeSource::Generate(region)))
    }

    fn scope(&mut self) -> Scope {
        self.linker().scope.clone()
    }

    fn bind(&mut self, module: &Verified, is_named: bool) -> Result<Arc<Member>, Error> {
        on_compiler_stack(|| self.linker().bind(module, is_named))
    }

    fn add(
        &mut self,
        member: &Member,
        imports: &[usize],
        region: &mut Region,
    ) -> Result<(Vec<image::Import>, Unit), Error> {
        self.linker().number_imports(member, imports.iter().copied());
        on_compiler_stack(|| self.linker().add(member, CodeSource::Generate(region)))
    }

    fn publish(&mut self, member: &Member) -> Vec<(u32, Static)> {
        self.linker().publish(member)
    }

    fn find(
        &mut self,
        within: Option<&Member>,
        space: NameSpace,
        name: &str,
    ) -> Option<(usize, Export)> {
        self.linker().find(within, space, name)
    }

    fn find_type(&mut self, kind: &image::TypeKind) -> Option<image::Type> {
        let linker = self.linker();
        linker.registry.owners_of_request(&Request::Type(kind.clone()))?;
        linker.find_type(kind)
    }

    fn module_count(&self) -> usize {
        self.own.as_ref().map_or(0, |linker| linker.registry.modules.len() - 1)
    }

    fn marker(&mut self) -> Option<&mut dyn Marker> {
        let linker = self.own.as_mut().filter(|linker| linker.storage.is_finished())?;
        Some(linker)
    }
}

impl Marker for Linker {
    fn start(&mut self) {
        self.start_marking();
    }

    fn mark(&mut self, offset: i32) {
        Linker::mark(self, offset);
    }

    fn hold(&mut self, request: &Request) {
        let owners = self.registry.owners_of_request(request);
        self.marks.owners(&owners.expect("the answer would have been forgotten"));
    }

    fn follow(&mut self, roots: &mut Vec<u32>) {
        Linker::follow(self, roots);
    }

    fn sweep(&mut self, has_frames: bool) -> Freed {
        Linker::sweep(self, has_frames)
    }

    fn is_alive(&self, request: &Request) -> bool {
        self.registry.owners_of_request(request).is_some()
    }
}
