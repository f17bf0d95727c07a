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
//! A branch on the counter that guards a load, as where two arrays are joined, is treated like an
//! exit. There are then two *versions* of the setup code and its wide loops, one for each way.
//!
//! Assumes a loop that counts up by one in an `i64` and carries nothing else, and whose other
//! branches leave it or guard no effect. It may hold loops that store nothing and go round equally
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
use self::round::{Marked, Round, Version};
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
            let blocks = cfg.order.iter().copied().filter(|&block| loops.contains(id, block));
            // A failed attempt leaves only blocks that nothing reaches.
            add_versions(func, Marked { loops: &loops, id, blocks: &Vec::from_iter(blocks) });
        }
    }
    true
}

fn add_versions(func: &mut Function, marked: Marked) -> Option<()> {
    let header = marked.loops.all[marked.id].header;
    let [counter] = func.blocks[header].params[..] else { return None };
    let narrow = func.add_block();
    let second = func.add_block();
    let round = Round::follow(func, marked, Version::Busy, second)?;
    add_wide_loops(func, marked, &round, narrow)?;

    let other = round.has_guessed.then(|| Round::follow(func, marked, Version::Idle, narrow));
    let other = other.flatten().filter(|it| add_wide_loops(func, marked, it, narrow).is_some());
    func.blocks[narrow] = std::mem::take(&mut func.blocks[header]);
    for (from, to) in [(header, round.entry), (second, other.map_or(narrow, |it| it.entry))] {
        let counter = func.copy_value(counter);
        func.blocks[from].params.push(counter);
        func.set_exit(from, Exit::Jump(enter(to, counter)), round.setup.position);
    }
    Some(())
}

/// Ends the setup code of `round` with wide loops, unless they would be no faster.
fn add_wide_loops(func: &mut Function, marked: Marked, round: &Round, narrow: Block) -> Option<()> {
    let header = marked.loops.all[marked.id].header;
    let at = round.setup.position;
    let wide = widen::widen(func, round, narrow)?;
    let narrow_cost: usize = marked.blocks.iter().map(|&it| func.blocks[it].insts.len() + 1).sum();
    if wide[0].cost >= narrow_cost * wide[0].width as usize {
        return None;
    }
    let least = func.literal(i64::from(wide[wide.len() - 1].width));
    round.setup.tests_of_count.iter().for_each(|&test| func.values[test].args[1] = least);

    let after = func.add_block();
    let done = func.add_param(after, Ty::I64);
    let resumed = func.append(after, Op::Binary(BinaryOp::Add), &[round.start, done], Ty::I64, at);
    func.set_exit(after, Exit::Jump(enter(header, resumed)), at);
    let first = wide.iter().rfold(after, |next, wide| repeat(func, round, wide, next));
    let zero = func.literal(0_i64);
    func.set_exit(round.setup.ready, Exit::Jump(enter(first, zero)), at);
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
