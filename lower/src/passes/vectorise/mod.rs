//! Runs several rounds of a loop marked `independent` at once, in 128-bit vectors.
//!
//! The loop stays as it is, and gains a faster way to do some of its rounds:
//!
//! ```text
//! header(i):   safe = how many rounds from i on pass every test that can be decided now
//!              if safe < WIDTH, go to narrow(i)
//! wide(done):  rounds i + done .. i + done + WIDTH, in vectors
//!              if any of them would fail another test, go to narrow(i + done)
//!              repeat while WIDTH more fit in safe; then go to header(i + done)
//! narrow(i):   one round of the old body; then go to header(i + 1)
//! ```
//!
//! So whatever is irregular, be it the loop's end, a trap or the clamped edge of a stencil, happens
//! in the old body. Each lane does just what its round would, and floats are never reordered.
//! A wide loop that takes several vectors at a time is followed by one that takes a single vector.
//!
//! Assumes a loop that counts up by one in an `i64` and carries nothing else, and whose branches
//! either leave it or guard no effect. It may hold loops that store nothing and go round equally
//! often in every round. Their variables become vectors, which is outer-loop vectorisation.

mod anchors;
mod convert;
mod group;
mod marks;
mod predicate;
mod round;
mod steps;
mod widen;

use ilx::{BinaryOp, CompareOp};

pub use self::marks::tie_marks;
use self::round::Round;
use self::widen::WideLoop;
use crate::analysis::{Loop, Loops};
use crate::ssa::{Block, Cfg, Exit, Function, Op, Target, Ty, Value};

pub fn vectorise(func: &mut Function) -> bool {
    if !func.insts().any(|(_, inst)| inst.op == Op::Independent) {
        return false;
    }
    let cfg = Cfg::new(func);
    let loops = Loops::new(&cfg);
    let marked = marks::take_marks(func, &cfg, &loops);
    for &id in &marked {
        let is_inside = |&other: &Loop| other != id && loops.contains(id, loops.all[other].header);
        if !marked.iter().any(is_inside) {
            // A failed attempt leaves only blocks that nothing reaches.
            add_wide_loops(func, &cfg, &loops, id);
        }
    }
    true
}

fn add_wide_loops(func: &mut Function, cfg: &Cfg, loops: &Loops, id: Loop) -> Option<()> {
    let header = loops.all[id].header;
    let at = func.blocks[header].position;
    let [counter] = func.blocks[header].params[..] else { return None };
    let blocks: Vec<Block> = cfg.order.iter().copied().filter(|&b| loops.contains(id, b)).collect();
    let setup = func.add_block();
    let narrow = func.add_block();
    let start = func.copy_value(counter);
    let round = Round::follow(func, (loops, id), &blocks, enter(setup, start), narrow)?;

    let wide = widen::widen(func, &round, narrow)?;
    let narrow_cost: usize = blocks.iter().map(|&block| func.blocks[block].insts.len() + 1).sum();
    if wide[0].cost >= narrow_cost * wide[0].width as usize {
        return None;
    }
    let least = func.literal(i64::from(wide[wide.len() - 1].width));
    round.setup.tests_of_count.iter().for_each(|&test| func.values[test].args[1] = least);

    let after = func.add_block();
    let done = func.add_param(after, Ty::I64);
    let resumed = func.append(after, Op::Binary(BinaryOp::Add), &[start, done], Ty::I64, at);
    func.set_exit(after, Exit::Jump(enter(header, resumed)), at);
    let first = wide.iter().rfold(after, |next, wide| repeat(func, &round, wide, next));
    let zero = func.literal(0_i64);
    func.set_exit(round.setup.ready, Exit::Jump(enter(first, zero)), at);

    func.blocks[narrow] = std::mem::take(&mut func.blocks[header]);
    func.blocks[header].params.push(start);
    func.set_exit(header, Exit::Jump(Target::to(setup)), at);
    Some(())
}

/// Makes `wide` go round while its rounds are safe, and then on to `next`. That block, and the one
/// that this gives, take the number of rounds that have been done.
fn repeat(func: &mut Function, round: &Round, wide: &WideLoop, next: Block) -> Block {
    let at = round.setup.position;
    let entry = func.add_block();
    let before = func.add_param(entry, Ty::I64);
    let width = func.literal(i64::from(wide.width));
    let last =
        func.append(entry, Op::Binary(BinaryOp::Sub), &[round.setup.safe, width], Ty::I64, at);
    let after =
        func.append(wide.latch, Op::Binary(BinaryOp::Add), &[wide.done, width], Ty::I64, at);
    for (block, done) in [(entry, before), (wide.latch, after)] {
        let fits = func.append(block, Op::Compare(CompareOp::Le), &[done, last], Ty::BOOL, at);
        func.set_exit(block, Exit::Branch(fits, [enter(wide.header, done), enter(next, done)]), at);
    }
    entry
}

fn enter(block: Block, arg: Value) -> Target {
    Target { block, args: [arg].into_iter().collect() }
}
