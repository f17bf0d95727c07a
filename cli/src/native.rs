//! What the command does with the compiler. `no_native.rs` stands in for this where there is none.

use std::time::Instant;

use cpu_time::ProcessTime;
use ilx::Verified;
use ilx::host::Imports;
use ilx_cli::failure::Failure;
use ilx_cli::host::with_thrown;
use ilx_jit::{Instance, Options, Program, TargetError};

use crate::args::{Compile, Cpu, Emit, Limits, Run, Stage};
use crate::cache;
use crate::run::Outcome;
use crate::source::Source;
use crate::stats::Stats;

/// `ilx run`, without `--interpret`.
pub fn run(
    source: &Source,
    imports: Imports,
    args: &Run,
    stats: &mut Stats,
) -> Result<Outcome, Failure> {
    let program = load_or_compile(source, &imports, args, stats)?;
    let mut instance = Instance::new(&program, imports)?;
    stats.time("compile cpu", ProcessTime::now().as_duration());
    if args.stats {
        // These come at once, so that they are seen even if a wrong change crashes the program.
        stats.print()?;
    }

    let outcome = stats.timed("run", || instance.run_main());
    let running = instance.stats();
    stats.time("lazy compilation", running.lazy_compile_time);
    stats.time("collecting", running.collection_time);
    stats.time("longest pause", running.longest_pause);
    stats.line("allocated", format!("{} bytes", running.bytes_allocated));
    let (minor, major) = (running.minor_collections, running.major_collections);
    stats.line("collections", format!("{minor} minor, {major} major"));
    Ok(outcome.map_err(|error| with_thrown(error, |handle| instance.describe(handle))))
}

fn load_or_compile(
    source: &Source,
    imports: &Imports,
    args: &Run,
    stats: &mut Stats,
) -> Result<Program, Failure> {
    let options = args.limits.for_compiler(args.compile.options());
    let options = if args.open_world { options } else { options.entry_points(["main"]) };
    let options = options.perf_map(args.perf_map);
    let start = Instant::now();
    // Whoever bisects the optimiser wants its report.
    let uses_cache = !args.no_cache && args.compile.max_changes.is_none();
    let entry = uses_cache.then(|| cache::Entry::new(source, &options, args.compile.debug_info));
    let entry = entry.and_then(Result::ok);
    if let Some(Ok(program)) = entry.as_ref().map(|entry| entry.load(source)) {
        stats.time("load from cache", start.elapsed());
        return Ok(program);
    }

    let mut entry = entry.filter(cache::Entry::is_writable);
    let module = stats.timed("front end", || source.program(imports))?;
    let program = match Program::compile(&module, &options.clone().prepare_image(entry.is_some())) {
        // An image holds its module as text, which may be past a limit that the source is within.
        Err(ilx_jit::Error::Image(_)) if entry.take().is_some() => {
            Program::compile(&module, &options)?
        }
        compiled => compiled?,
    };
    let compiling = program.stats();
    stats.time("erase", compiling.erase_time);
    stats.time("lower", compiling.lower_time);
    if args.stats {
        stats.passes(&program.passes());
    }
    stats.time("code generation", compiling.codegen_time);
    if let Some(entry) = entry {
        _ = stats.timed("save to cache", || entry.store(source, &program));
    }
    Ok(program)
}

/// `ilx emit`, for the stages `ssa`, `clif` and `asm`.
pub fn listing(module: &Verified, entry: Option<&str>, args: &Emit) -> Result<String, Failure> {
    let stage = match args.stage {
        Stage::Ssa => args.after.map_or(ilx_jit::Stage::Ssa, ilx_jit::Stage::SsaAfter),
        Stage::Clif => ilx_jit::Stage::Clif,
        Stage::Asm => ilx_jit::Stage::Asm,
        Stage::Ilx | Stage::Opencl => unreachable!("the stage needs no compiler"),
    };
    let options = match entry {
        Some(entry) => args.compile.options().entry_points([entry]),
        None => args.compile.options(),
    };
    let target = args.target.as_deref().map(str::parse).transpose();
    let target = target.map_err(|error: TargetError| Failure::Target(error.to_string()))?;
    Ok(Program::listing(module, &options.target(target.unwrap_or_default()), stage)?)
}

impl Compile {
    pub fn options(&self) -> Options {
        let mut options = Options::default()
            .optimise(self.level > 0)
            .mode(self.mode.unwrap_or_default().into())
            .debug_info(self.debug_info)
            .recheck(self.recheck);
        if let Some(changes) = self.max_changes {
            options = options.max_changes(changes);
        }
        self.skip.iter().fold(options, |options, &pass| options.skip(pass))
    }
}

impl Limits {
    pub fn for_compiler(&self, mut options: Options) -> Options {
        if let Some(bytes) = self.heap_limit {
            options = options.heap_limit(bytes);
        }
        if let Some(bytes) = self.stack_limit {
            options = options.stack_limit(bytes);
        }
        options
    }
}

impl From<Cpu> for ilx_jit::Cpu {
    fn from(cpu: Cpu) -> ilx_jit::Cpu {
        match cpu {
            Cpu::Portable => ilx_jit::Cpu::Portable,
            Cpu::Native => ilx_jit::Cpu::Native,
        }
    }
}
