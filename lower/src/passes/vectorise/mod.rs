//! Runs several rounds of a loop marked `independent` at once, in 128-bit vectors.
//!
//! The loop stays as it is, and gains a faster way to do some of its rounds:
//!
//! ```text
//! header(i):   safe = how many rounds from i on pass every test
//!              if safe < WIDTH, do one round of the old body and go to header(i + 1)
//! wide(done):  rounds i + done .. i + done + WIDTH, in vectors and without a test
//!              repeat while WIDTH more fit in safe; then go to header(i + done)
//! ```
//!
//! So whatever is irregular, be it the loop's end, a trap or the clamped edge of a stencil, happens
//! in the old body. Each lane does just what its round would, and floats are never reordered.
//!
//! Assumes an innermost loop that counts up by one in an `i64` and carries nothing else. Its
//! buffer indices and exits must follow the counter, and its other branches must guard no effect.

mod marks;
mod round;
mod widen;

use ilx::{BinaryOp, CompareOp};

pub use self::marks::tie_marks;
use self::round::Round;
use crate::analysis::{Loop, Loops};
use crate::ssa::{Cfg, Exit, Function, Op, Target, Ty};

pub fn vectorise(func: &mut Function) -> bool {
    if !func.insts().any(|(_, inst)| inst.op == Op::Independent) {
        return false;
    }
    let cfg = Cfg::new(func);
    let loops = Loops::new(&cfg);
    for id in marks::take_marks(func, &cfg, &loops) {
        if loops.all[id].is_innermost {
            // A failed attempt leaves only blocks that nothing reaches.
            add_wide_loop(func, &loops, id);
        }
    }
    true
}

fn add_wide_loop(func: &mut Function, loops: &Loops, id: Loop) -> Option<()> {
    let (header, blocks) = (loops.all[id].header, &loops.all[id].blocks);
    let [counter] = func.blocks[header].params[..] else { return None };
    let (setup, narrow) = (func.add_block(), func.add_block());
    let round = Round::follow(func, (loops, id), counter, setup, narrow)?;

    let (at, wide) = (func.blocks[header].position, func.add_block());
    let done = func.add_param(wide, Ty::I64);
    let width = widen::widen(func, &round, wide, done)?;
    let narrow_cost: usize = blocks.iter().map(|&block| func.blocks[block].insts.len() + 1).sum();
    if func.blocks[wide].insts.len() >= narrow_cost * width {
        return None;
    }

    let (zero, width) = (func.literal(0_i64), func.literal(width as i64));
    round.tests_of_count.iter().for_each(|&test| func.values[test].args[1] = width);
    let last =
        func.append(round.ready, Op::Binary(BinaryOp::Sub), &[round.safe, width], Ty::I64, at);
    let enter = |block, arg| Target { block, args: [arg].into_iter().collect() };
    func.set_exit(round.ready, Exit::Jump(enter(wide, zero)), at);

    let after = func.add_block();
    let next = func.append(wide, Op::Binary(BinaryOp::Add), &[done, width], Ty::I64, at);
    let fits = func.append(wide, Op::Compare(CompareOp::Le), &[next, last], Ty::BOOL, at);
    func.set_exit(wide, Exit::Branch(fits, [enter(wide, next), Target::to(after)]), at);
    let resumed = func.append(after, Op::Binary(BinaryOp::Add), &[counter, next], Ty::I64, at);
    func.set_exit(after, Exit::Jump(enter(header, resumed)), at);

    func.blocks[narrow].insts = std::mem::take(&mut func.blocks[header].insts);
    let exit = std::mem::replace(&mut func.blocks[header].exit, Exit::Jump(Target::to(setup)));
    func.set_exit(narrow, exit, at);
    Some(())
}
