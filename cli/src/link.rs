//! Source files that use each other.

use std::path::Path;

use ilx::{Scope, Verified};
use ilx_cli::failure::Failure;

use crate::args::{Earlier, Link, Reading};
use crate::source::Source;

/// The files that have been read, in order.
#[derive(Default)]
pub struct Modules {
    sources: Vec<Source>,
    scope: Option<Scope>,
}

impl Modules {
    /// Reads the modules that a command's file uses.
    pub fn after(earlier: &Earlier, reading: &Reading) -> Result<Modules, Failure> {
        let mut modules = Modules::default();
        for path in &earlier.modules {
            modules.add(path, reading)?;
        }
        Ok(modules)
    }

    /// The module of a file, checked against those before it. If there are none, its `extern`
    /// declarations are taken on trust.
    pub fn read(mut self, path: &Path, reading: &Reading) -> Result<Verified, Failure> {
        if self.scope.is_some() {
            self.add(path, reading)
        } else {
            Source::read(path, reading)?.module()
        }
    }

    fn add(&mut self, path: &Path, reading: &Reading) -> Result<Verified, Failure> {
        let source = Source::read(path, reading)?;
        let module = source.module_in(self.scope.as_ref())?;
        self.scope.get_or_insert_default().add(&module).map_err(|error| source.show(&error))?;
        self.sources.push(source);
        Ok(module)
    }
}

pub fn link(Link { reading, files }: Link) -> Result<Verified, Failure> {
    let mut modules = Modules::default();
    let all: Vec<Verified> =
        files.iter().map(|path| modules.add(path, &reading)).collect::<Result<_, _>>()?;
    ilx::link(&all).map_err(|error| {
        let source = modules.sources.iter().find(|source| source.name == error.file());
        source.unwrap_or(&modules.sources[0]).show(&error)
    })
}
