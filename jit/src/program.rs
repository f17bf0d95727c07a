//! Compiled programs.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use ilx::Verified;
use ilx_runtime::Region;

use crate::compiler::{Compiler, Knowledge, Source};
use crate::{
    CompileStats, Cpu, DynamicFunction, Error, FromGuest, Function, Options, Pass, PassReport,
    RunError, ToParams, ValueType, stable,
};

/// A module's native code, which any number of [`Instance`](crate::Instance)s on any threads share,
/// with the compiler that adds to it on demand. It dereferences to the [`ilx_runtime::Program`] that
/// instances run.
///
/// A clone is cheap. The code is freed with the last clone or instance.
#[derive(Clone)]
pub struct Program {
    pub(crate) code: ilx_runtime::Program,
    pub(crate) compiler: Arc<Compiler>,
    pub(crate) stats: CompileStats,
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
        let source = if options.prepare_image {
            Source::Text { name: module.source_name.clone(), text: stable::text(module).into() }
        } else {
            Source::Module(module.clone())
        };
        Program::from_source(source, options.clone(), Some(module))
    }

    /// `original` is the module that `source` was made from, if it is at hand.
    pub(crate) fn from_source(
        source: Source,
        options: Options,
        original: Option<&Verified>,
    ) -> Result<Program, Error> {
        let Options { cpu, target, .. } = &options;
        let is_for_here = target.is_host();
        if is_for_here && *cpu != Cpu::Native {
            cpu.platform(target).check()?;
        }
        let mut knowledge = Knowledge::new(&source.module()?, &options)?;
        let mut region = if is_for_here { Region::new() } else { Region::foreign(target.name()) }?;
        let (interface, unit) = knowledge.start(original, &mut region)?;
        let stats = knowledge.stats();
        let compiler = Arc::new(Compiler::new(source, options, Some(knowledge)));
        // SAFETY: the compiler has made them of a verified module, in this region.
        let code = unsafe {
            ilx_runtime::Program::new(interface, vec![unit], region, Some(compiler.clone()))?
        };
        Ok(Program { code, compiler, stats })
    }

    /// What [`Program::compile`] makes of `module` at one stage, as text for people to read.
    pub fn listing(module: &Verified, options: &Options, stage: Stage) -> Result<String, Error> {
        let mut options = options.clone();
        if let Stage::SsaAfter(pass) = stage {
            options.diagnostics.list_after = Some(pass);
        }
        Knowledge::new(module, &options)?.listing(stage)
    }

    /// The entry point `name`, checked against the tuple of parameters `P` and the result `R`.
    ///
    /// ```
    /// # use ilx_jit::{Imports, Instance, Options, Program, ilx};
    /// let text = "fn add(a: i64, b: i64): i64 { ldarg a; ldarg b; add; ret }";
    /// let program = Program::compile(&ilx::parse("add.ilx", text)?.verify()?, &Options::default())?;
    /// let add = program.function::<(i64, i64), i64>("add")?;
    /// let mut instance = Instance::new(&program, Imports::new())?;
    /// assert_eq!(add.call(&mut instance, (40, 2))?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn function<P: ToParams, R: FromGuest>(
        &self,
        name: &str,
    ) -> Result<Function<P, R>, RunError> {
        self.code.function(name)
    }

    /// As [`Program::function`], for a generic entry point, which is compiled now at these types.
    pub fn generic_function<P: ToParams, R: FromGuest>(
        &self,
        name: &str,
        type_args: &[ValueType],
    ) -> Result<Function<P, R>, RunError> {
        self.code.generic_function(name, type_args)
    }

    /// The entry point `name` at these type arguments, for calling with [`Value`](crate::Value)s.
    pub fn dynamic_function(
        &self,
        name: &str,
        type_args: &[ValueType],
    ) -> Result<DynamicFunction, RunError> {
        self.code.dynamic_function(name, type_args)
    }

    /// What compiling it cost, leaving out what was compiled later on first use. It is all zero for
    /// a program that was loaded as it is.
    pub fn stats(&self) -> CompileStats {
        self.stats
    }

    /// What each pass of the optimiser has done to it so far.
    pub fn passes(&self) -> PassReport {
        self.compiler.passes()
    }
}

impl Deref for Program {
    type Target = ilx_runtime::Program;

    #[inline]
    fn deref(&self) -> &ilx_runtime::Program {
        &self.code
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.code.fmt(f)
    }
}
