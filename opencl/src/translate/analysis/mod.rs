//! What is known about a kernel before any C is written.

mod bounds;
mod buffers;
mod context;
mod isolation;
mod landing;

pub use bounds::launch_bounds;
pub use buffers::{Buffers, Kind};
pub use context::context_bytes;
pub use landing::{Landing, Landings, is_barrier, survivors};

use cranelift_entity::SecondaryMap;
use ilx_lower::analysis::ranges::Ranges;
use ilx_lower::ssa::{Block, Effect, Exit, Op, Value};

use super::Kernel;
use crate::Error;
use crate::signature::Parameter;
use crate::source::Isolation;

pub struct Facts {
    pub buffers: Buffers,
    pub ranges: Ranges,
    pub landings: Landings,
    pub isolation: Isolation,
    pub uses: Uses,
}

impl Facts {
    pub fn new(kernel: &Kernel, params: &[Parameter]) -> Result<Facts, Error> {
        let buffers = Buffers::new(kernel, params)?;
        let ranges = Ranges::new(&kernel.func, &|op| launch_bounds(kernel.options, op));
        Ok(Facts {
            landings: Landings::new(kernel),
            isolation: isolation::prove(kernel, &buffers, &ranges),
            uses: Uses::new(kernel, &ranges),
            buffers,
            ranges,
        })
    }
}

/// How each value is used, once the checks that are off or cannot fail are gone.
#[derive(Default)]
pub struct Uses {
    /// How often the C mentions it. An instruction that is kept for its effect counts as needed.
    pub count: SecondaryMap<Value, u32>,
    pub is_needed: SecondaryMap<Value, bool>,
    /// Whether a block other than its own mentions it.
    pub escapes: SecondaryMap<Value, bool>,
}

impl Uses {
    fn new(kernel: &Kernel, ranges: &Ranges) -> Uses {
        let Kernel { func, cfg, options, .. } = kernel;
        let homes = func.defining_blocks();
        let mut uses = Uses::default();
        let mut mentions: Vec<(Value, Block)> = Vec::new();
        for &block in &cfg.order {
            for &inst in &func.blocks[block].insts {
                let data = &func.values[inst];
                uses.is_needed[inst] = match data.op {
                    Op::TrapIf { .. } => !options.unchecked && bounds::may_trap(func, ranges, inst),
                    Op::Independent => false,
                    op => op.effect() >= Effect::Writes,
                };
                if uses.is_needed[inst] {
                    let reported = bounds_of(kernel, inst).into_iter().flatten();
                    mentions.extend(data.args.iter().copied().chain(reported).map(|v| (v, block)));
                }
            }
            // A switch becomes a chain of comparisons.
            let exit = &func.blocks[block].exit;
            let times = if matches!(exit, Exit::Switch(..)) { 2 } else { 1 };
            (0..times).for_each(|_| mentions.extend(exit.operands().iter().map(|&v| (v, block))));
        }
        while let Some((value, block)) = mentions.pop() {
            let home = homes[value];
            uses.count[value] += 1;
            uses.escapes[value] |= home != block;
            if std::mem::replace(&mut uses.is_needed[value], true) {
                continue;
            }
            mentions.extend(func.values[value].args.iter().map(|&arg| (arg, home)));
            if func.values[value].op == Op::Param {
                let place = func.blocks[home].params.iter().position(|&param| param == value);
                let passed = |&edge| Some((*func.edge_args(edge).get(place?)?, edge.from));
                mentions.extend(cfg.edges_in(home).iter().filter_map(passed));
            }
        }
        uses
    }
}

/// The index and the length, if `inst` is a bounds check.
pub fn bounds_of(kernel: &Kernel, inst: Value) -> Option<[Value; 2]> {
    let check = &kernel.func.values[inst];
    let Op::TrapIf { when: false, .. } = check.op else { return None };
    let test = &kernel.func.values[check.args[0]];
    (test.op == Op::Below).then(|| [test.args[0], test.args[1]])
}
