//! SSA to machine code, through Cranelift.
//!
//! Each function is [analysed](liveness), [translated](translate) and compiled on its own, so a
//! large unit uses several threads. [`link`] then puts the unit in its program's region.

mod abi;
mod calls;
mod continuations;
mod control;
mod frame_addresses;
mod fuel;
mod link;
mod liveness;
mod objects;
mod overflow;
mod references;
mod scalars;
mod sequences;
mod sites;
mod spills;
mod thunks;
mod translate;
mod vector;

use std::cell::LazyCell;
use std::fmt::Write as _;
use std::sync::atomic::{AtomicUsize, Ordering};

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CodegenError, Context};
use cranelift_entity::SecondaryMap;
use ilx::{BinaryOp, FuncId, Name};
use ilx_lower::analysis::Loops;
use ilx_lower::ssa::{Cfg, Func, Function, Op, Unit, Value};
use ilx_lower::world::World;
use ilx_runtime::Region;
use ilx_runtime::image::CodeOffset;
use rustc_hash::FxHashMap;

use crate::layout::Layouts;
use crate::target::Processor;
use crate::{Error, Options};
use abi::Symbol;
pub(crate) use link::Code;
use sites::{Compiled, FrameMap};
pub(crate) use thunks::Thunk;

/// How many SSA values are worth starting a thread for.
const VALUES_PER_THREAD: usize = 1_500;

/// The SSA values past which a division outside any loop is not worth Cranelift's optimiser. So long
/// a function is most often a program's top level, which runs once.
const LONG_FUNCTION: usize = 2_000;

pub(crate) struct Backend {
    processor: &'static Processor,
    isa: OwnedTargetIsa,
    optimising_isa: OwnedTargetIsa,
    options: Options,
    /// The index of the host function that serves each import.
    imports: FxHashMap<FuncId, usize>,
}

/// The functions and thunks of one unit, and what they are compiled against.
pub(crate) struct Batch<'a> {
    backend: &'a Backend,
    world: &'a World,
    layouts: &'a Layouts,
    unit: &'a Unit,
    thunks: &'a [Thunk],
}

impl Backend {
    pub fn new(options: &Options, imports: FxHashMap<FuncId, usize>) -> Backend {
        let isa = |opt_level| {
            let mut flags = settings::builder();
            for (name, value) in [
                ("opt_level", opt_level),
                ("enable_verifier", if options.diagnostics.verify { "true" } else { "false" }),
                ("preserve_frame_pointers", "true"),
                ("enable_pinned_reg", "true"),
                ("unwind_info", "false"),
                ("use_colocated_libcalls", "true"),
            ] {
                flags.set(name, value).expect("Cranelift has this setting");
            }
            let isa = options.cpu.isa(&options.target);
            isa.finish(settings::Flags::new(flags)).expect("the settings agree")
        };
        Backend {
            processor: options.target.processor(),
            isa: isa("none"),
            optimising_isa: isa("speed"),
            options: options.clone(),
            imports,
        }
    }

    pub fn batch<'a>(
        &'a self,
        world: &'a World,
        layouts: &'a Layouts,
        unit: &'a Unit,
        thunks: &'a [Thunk],
    ) -> Batch<'a> {
        Batch { backend: self, world, layouts, unit, thunks }
    }
}

impl Batch<'_> {
    fn len(&self) -> usize {
        self.unit.functions.len() + self.thunks.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Of the functions, and then of the thunks.
    pub fn symbol_names(&self) -> impl Iterator<Item = String> {
        (0..self.len()).map(|index| self.symbol_name(index))
    }

    /// `earlier` has the places of the functions of earlier units.
    pub fn compile(
        &self,
        earlier: &SecondaryMap<Func, CodeOffset>,
        region: &mut Region,
    ) -> Result<Code, Error> {
        let unit = self.unit;
        let next = AtomicUsize::new(0);
        let work = || {
            let mut context = Context::new();
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                .take_while(|&index| index < self.len())
                .map(|index| (index, self.compile_one(index, &mut context)))
                .collect::<Vec<_>>()
        };
        let blocks = unit.functions.iter().flat_map(|(_, func)| func.blocks.values());
        let values: usize = blocks.map(|block| block.insts.len() + 1).sum();
        let threads = match (values / VALUES_PER_THREAD).min(unit.functions.len()) {
            0 | 1 => 1,
            useful => useful.min(std::thread::available_parallelism().map_or(1, usize::from)),
        };
        let mut compiled = std::thread::scope(|scope| {
            // A thread that cannot start only leaves more for the others.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
            let mut compiled = work();
            for helper in helpers {
                compiled.extend(helper.join().unwrap_or_else(|e| std::panic::resume_unwind(e)));
            }
            compiled
        });
        compiled.sort_unstable_by_key(|&(index, _)| index);
        let compiled =
            compiled.into_iter().map(|(_, result)| result).collect::<Result<Vec<_>, _>>()?;
        link::link(self, &compiled, earlier, region)
    }

    /// The functions as Cranelift's input, or as the assembly that it makes of them.
    pub fn listing(&self, as_assembly: bool) -> Result<String, Error> {
        let (mut context, mut text) = (Context::new(), String::new());
        for (index, (id, _)) in self.unit.functions.iter().enumerate() {
            let symbol = Symbol::Function(*id).name();
            _ = writeln!(text, "; {symbol} is {}", self.symbol_name(index));
            let frame = self.translate(index, &mut context)?;
            if as_assembly {
                context.set_disasm(true);
                self.run_cranelift(index, &mut context)?;
                let patched = frame.machine_code(self.backend.processor, &context).1;
                if patched > 0 {
                    _ = writeln!(text, "; {patched} of `setcc; testb; jnz` become `jcc; nop`");
                }
                let code = context.compiled_code().and_then(|code| code.vcode.as_ref());
                _ = writeln!(text, "{}", code.expect("disassembly was asked for"));
            } else {
                _ = writeln!(text, "{}", context.func.display());
            }
        }
        Ok(text)
    }

    /// `index` counts the unit's functions and then the thunks.
    fn name(&self, index: usize) -> Name {
        self.unit.functions.get(index).map_or_else(|| "thunk".into(), |(_, func)| func.name.clone())
    }

    /// A name of one line that nothing else in the unit has.
    fn symbol_name(&self, index: usize) -> String {
        match self.unit.functions.get(index) {
            Some((id, func)) => format!("{id}:{}", func.name.escape_debug()),
            None => format!("thunk{index}"),
        }
    }

    fn compile_one(&self, index: usize, context: &mut Context) -> Result<Compiled, Error> {
        let frame = self.translate(index, context)?;
        self.run_cranelift(index, context)?;
        Compiled::new(self.backend.processor, context, frame).ok_or_else(|| self.too_large(index))
    }

    fn translate(&self, index: usize, context: &mut Context) -> Result<FrameMap, Error> {
        context.clear();
        // Locations are stored relative to the first, and they number the sites from 0.
        context.func.params.ensure_base_srcloc(cranelift_codegen::ir::SourceLoc::new(0));
        let frame = match self.unit.functions.get(index) {
            Some((id, func)) => {
                context.func.name =
                    cranelift_codegen::ir::UserFuncName::User(Symbol::Function(*id).name());
                translate::translate(self, func, &mut context.func)
            }
            None => self.thunks[index - self.unit.functions.len()].build(self, &mut context.func),
        };
        frame.ok_or_else(|| self.too_large(index))
    }

    fn run_cranelift(&self, index: usize, context: &mut Context) -> Result<(), Error> {
        let Backend { isa, optimising_isa, options, .. } = self.backend;
        let func = self.unit.functions.get(index).filter(|_| options.optimise);
        let func = func.map(|(_, func)| func).filter(|func| needs_optimiser(func));
        let isa = match func {
            None => isa,
            Some(func) if func.calls().next().is_none() => optimising_isa,
            Some(_) => {
                let optimised = context.optimize(&**optimising_isa, &mut ControlPlane::default());
                optimised.unwrap_or_else(|error| {
                    panic!("Cranelift refused `{}`: {error:?}", self.name(index))
                });
                frame_addresses::rematerialise(&mut context.func);
                isa
            }
        };
        match context.compile(&**isa, &mut ControlPlane::default()) {
            Ok(_) => Ok(()),
            Err(error) => match error.inner {
                CodegenError::CodeTooLarge | CodegenError::ImplLimitExceeded => {
                    Err(self.too_large(index))
                }
                _ => panic!("Cranelift refused `{}`: {error:?}", self.name(index)),
            },
        }
    }

    fn too_large(&self, index: usize) -> Error {
        ilx::limits::Exceeded::FunctionSize(self.name(index).to_string().into()).into()
    }
}

/// Cranelift's optimiser takes a third of its time, and adds two things to ILX's: it moves
/// arithmetic out of loops, which pays only where no call spills it, and divides by a constant
/// with a multiplication.
fn needs_optimiser(func: &Function) -> bool {
    let divides_by_constant = |&inst: &Value| {
        let inst = &func.values[inst];
        matches!(inst.op, Op::Binary(BinaryOp::Div | BinaryOp::Rem))
            && func.as_const(inst.args[1]).is_some()
    };
    let loops = LazyCell::new(|| Loops::new(&Cfg::new(func)));
    let is_worth_it =
        |block| func.values.len() <= LONG_FUNCTION || loops.innermost(block).is_some();
    let mut dividing = func.blocks.iter().filter(|it| it.1.insts.iter().any(divides_by_constant));
    func.has_loop() && func.calls().next().is_none()
        || dividing.any(|(block, _)| is_worth_it(block))
}
