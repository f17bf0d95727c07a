//! ILX to OpenCL C.
//!
//! The optimiser leaves a kernel as one SSA function over scalars and buffers. From there:
//!
//! 1. [`refuse`] reports whatever else is left;
//! 2. What the ranges of integers settle is folded, and [`prepare`] reshapes the branches
//!    that remain so that they print well;
//! 3. [`analysis`] finds what each buffer is, the range of each integer, where an item that traps
//!    meets its group again, and whether items can race;
//! 4. [`emit`] turns each block into statements, and [`structure`] nests them as `if`s and loops;
//! 5. [`c`] declares the variables and prints.

mod analysis;
mod built_ins;
mod c;
mod emit;
mod options;
mod parameters;
mod prepare;
mod refuse;
mod structure;

pub use options::Options;

use ilx::host::Frame;
use ilx::{FileSpan, FuncId, Verified};
use ilx_lower::analysis::Loops;
use ilx_lower::ssa::{Cfg, Function};
use ilx_lower::world::{Position, Root};
use ilx_lower::{Diagnostics, Lowerer, Platform};

use crate::{Error, Finding, Source};

/// Translates the `fn` named `kernel`, which each work-item of a launch will run.
///
/// It returns `unit`, and takes buffers and flat values. It may use closures and generics freely,
/// but is [refused](Error::Refused) if recursion, heap data, statics or exceptions remain once they
/// are optimised away. An `import fn` calls the C function of its name, up to any `@`.
pub fn translate(module: &Verified, kernel: &str, options: &Options) -> Result<Source, Error> {
    let id = module.function_named(kernel).ok_or_else(|| Error::NoSuchKernel(kernel.into()))?;
    options.check()?;
    let for_device = ilx_lower::Options {
        optimise: true,
        platform: Platform::Device,
        open_world: false,
        is_slice: false,
        diagnostics: Diagnostics { verify: cfg!(debug_assertions), ..Diagnostics::default() },
    };
    let erased = if module.is_erased() { module.clone() } else { ilx_erase::erase(module) };
    let mut lowerer = Lowerer::new(erased, for_device);
    let mut params = parameters::describe(&mut lowerer, id)?;
    let mut unit = lowerer.lower(&[Root::Function(id, [].into())]).map_err(|error| {
        Error::Refused(at_declaration(module, id, module[id].span, error.to_string()))
    })?;
    let root = unit.functions.iter().position(|&(func, _)| func == unit.roots[0]);
    let root = root.expect("a unit holds its roots");
    refuse::what_a_device_lacks(&lowerer, id, &unit, &unit.functions[root].1, options)?;

    let mut func = unit.functions.swap_remove(root).1;
    ilx_lower::use_ranges_on_device(&mut func, &|op| analysis::launch_bounds(options, op));
    prepare::branches(&mut func);
    let cfg = Cfg::new(&func);
    let kernel = Kernel { id, loops: Loops::new(&cfg), cfg, func, lowerer, options };
    let facts = analysis::Facts::new(&kernel, &params)?;
    let layouts = parameters::element_layouts(&kernel, &facts.buffers);
    parameters::mark_written(&mut params, &facts.buffers);
    emit::kernel(&kernel, &facts, &layouts, &params)
}

/// The function that is being translated.
struct Kernel<'a> {
    id: FuncId,
    func: Function,
    cfg: Cfg,
    loops: Loops,
    lowerer: Lowerer,
    options: &'a Options,
}

impl Kernel<'_> {
    fn finding(&self, position: Position, reason: impl Into<String>) -> Finding {
        finding(&self.lowerer, self.id, position, reason.into())
    }
}

/// A finding at `position`, or failing that at the kernel's declaration.
fn finding(lowerer: &Lowerer, kernel: FuncId, position: Position, reason: String) -> Finding {
    let frames = lowerer.world().frames(position);
    let frames: Vec<_> =
        frames.map(|(name, at)| Frame::new(name.clone(), Some(at.clone()))).collect();
    let module = lowerer.module();
    match frames.is_empty() {
        true => at_declaration(module, kernel, module[kernel].span, reason),
        false => Finding { reason, frames },
    }
}

fn at_declaration(module: &Verified, kernel: FuncId, span: FileSpan, reason: String) -> Finding {
    Finding { reason, frames: vec![Frame::new(module[kernel].name.clone(), module.locate(span))] }
}
