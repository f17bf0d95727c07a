//! Compiled programs.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use ilx::Verified;

use crate::compiler::Compiler;
use crate::{CompileStats, Error, Options, Pass, PassReport};

/// A module's native code, which any number of [`Instance`](crate::Instance)s on any threads share.
///
/// A clone is cheap. The code is freed with the last clone or instance.
#[derive(Clone)]
pub struct Program(Arc<Shared>);

struct Shared {
    erased: Verified,
    options: Options,
    stats: CompileStats,
    compiler: Mutex<Compiler>,
}

/// A form that a module takes on its way to native code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// ILX's own SSA, after the optimiser.
    Ssa,
    /// Each function in SSA, each time that this pass has changed it.
    SsaAfter(Pass),
    /// What Cranelift is given.
    Clif,
    /// What Cranelift makes of it.
    Asm,
}

impl Program {
    /// Erases the closures of `module`, and compiles its entry points and all that they reach.
    pub fn compile(module: &Verified, options: &Options) -> Result<Program, Error> {
        let start = Instant::now();
        let erased = ilx_erase::erase_with(module, options.mode);
        let erase_time = start.elapsed();
        let (mut compiler, roots) = Compiler::new(module, &erased, options)?;
        compiler.compile(&roots)?;
        let stats = CompileStats { erase_time, ..compiler.stats };
        let (options, compiler) = (options.clone(), Mutex::new(compiler));
        Ok(Program(Arc::new(Shared { erased, options, stats, compiler })))
    }

    /// What [`Program::compile`] makes of `module` at one stage, as text for people to read.
    pub fn listing(module: &Verified, options: &Options, stage: Stage) -> Result<String, Error> {
        let erased = ilx_erase::erase_with(module, options.mode);
        let mut options = options.clone();
        if let Stage::SsaAfter(pass) = stage {
            options.diagnostics.list_after = Some(pass);
        }
        let (compiler, roots) = Compiler::new(module, &erased, &options)?;
        compiler.listing(&roots, stage)
    }

    /// What compiling it cost, leaving out what was compiled later on first use.
    pub fn stats(&self) -> CompileStats {
        self.0.stats
    }

    /// What each pass of the optimiser has done to it so far.
    pub fn passes(&self) -> PassReport {
        self.compiler().lowerer.report().clone()
    }

    /// Whether `other` is a clone of this.
    #[inline]
    pub(crate) fn is(&self, other: &Program) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The erased module.
    pub(crate) fn module(&self) -> &Verified {
        &self.0.erased
    }

    pub(crate) fn options(&self) -> &Options {
        &self.0.options
    }

    /// Do not hold it across a call or an allocation: a trap takes it to name the frames.
    pub(crate) fn compiler(&self) -> MutexGuard<'_, Compiler> {
        // After a panic the compiler refuses more work, and what it made before stays good.
        self.0.compiler.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("source", &self.0.erased.source_name)
            .finish_non_exhaustive()
    }
}
