//! A bound on an item's *context*: the values that a CPU driver keeps for it on the group's stack.
//!
//! The driver optimises the kernel before it decides what to keep, so this counts what it could
//! come to keep as well as what the kernel plainly does. PoCL gives each φ a word for every item,
//! barriers or not (its pass `PHIsToAllocas`), and likewise each value that crosses a barrier.

use cranelift_entity::SecondaryMap;
use ilx_lower::ssa::{Effect, Op, Value};

use super::{Uses, is_barrier};
use crate::translate::Kernel;

/// The size of the widest scalar, and of a pointer.
const WORD: u64 = 8;

/// A value that crosses a barrier is kept itself, and in two φs of the loop of `c::one_barrier`.
const WORDS_ACROSS_BARRIER: u64 = 3;

/// The most bytes of context that an item needs.
pub fn context_bytes(kernel: &Kernel, uses: &Uses, has_barriers: bool) -> u64 {
    let Kernel { func, cfg, loops, .. } = kernel;
    let mut words = SecondaryMap::<Value, u64>::new();
    for &block in &cfg.order[1..] {
        // A loop's variable has a second φ where the loop ends.
        let is_header = loops.innermost(block).is_some_and(|id| loops.all[id].header == block);
        for &param in &func.blocks[block].params {
            words[param] = if is_header { 2 } else { 1 };
        }
    }
    if has_barriers {
        keep_across_barriers(kernel, uses, &mut words);
    }
    let needed = words.iter().filter(|&(value, _)| uses.is_needed[value]);
    // Two more values say where to resume, and which of the group's flags is in use.
    let bookkeeping = if has_barriers { 2 * WORDS_ACROSS_BARRIER } else { 0 };
    WORD * (needed.map(|(_, words)| words).sum::<u64>() + bookkeeping)
}

/// Takes any value that is used outside its *region*, a stretch of one block without a barrier, to
/// cross one. What depends only on the arguments and the item's ids may be hoisted above them all.
fn keep_across_barriers(kernel: &Kernel, uses: &Uses, words: &mut SecondaryMap<Value, u64>) {
    let Kernel { func, cfg, loops, .. } = kernel;
    // Only for values that cannot be hoisted.
    let mut region_of = SecondaryMap::<Value, Option<u32>>::new();
    let mut region = 0;
    let mut crossing = Vec::new();
    for &block in &cfg.order {
        let data = &func.blocks[block];
        region += 1;
        if block != cfg.order[0] {
            data.params.iter().for_each(|&param| region_of[param] = Some(region));
        }
        for &inst in data.insts.iter().filter(|&&inst| uses.is_needed[inst]) {
            let op = func.values[inst].op;
            let args = &func.values[inst].args;
            if is_barrier(op, loops.innermost(block).is_some()) {
                region += 1;
            }
            crossing
                .extend(args.iter().filter(|&&arg| region_of[arg].is_some_and(|r| r != region)));
            if op.effect() >= Effect::Reads || args.iter().any(|&arg| region_of[arg].is_some()) {
                region_of[inst] = Some(region);
            }
            // Even where the result stays, a part of the work, such as an element's address, may go.
            let is_hoisted =
                |&arg: &Value| region_of[arg].is_none() && func.as_const(arg).is_none();
            if matches!(op, Op::WorkItem(..)) || args.iter().any(is_hoisted) {
                words[inst] = 1;
            }
        }
        let operands = data.exit.operands();
        crossing
            .extend(operands.iter().filter(|&&arg| region_of[arg].is_some_and(|r| r != region)));
    }
    let escaping = region_of.iter().filter(|&(value, home)| home.is_some() && uses.escapes[value]);
    for value in escaping.map(|(value, _)| value).chain(crossing) {
        words[value] = WORDS_ACROSS_BARRIER;
    }
}
