//! Runs several rounds of a loop marked `independent` at once, in 128-bit vectors.
//!
//! The loop stays as it is, and gains a faster way to do some of its rounds:
//!
//! ```text
//! header(i):   room = how many rounds from i on pass every test
//!              if room < WIDTH, do one round of the old body and go to header(i + 1)
//! wide(done):  rounds i + done .. i + done + WIDTH, in vectors and without a test
//!              repeat while WIDTH more fit in room; then go to header(i + done)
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

use ilx::{BinaryOp, CompareOp, UnaryOp};

pub use self::marks::tie_marks;
use self::round::Round;
use crate::ssa::{BufferPart, Cfg, Exit, Function, Loop, Loops, Op, Target, Ty};

/// An operation on vectors. Each comment starts with the operands. A *mask* is a vector of signed
/// integers, each 0 or -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    /// (scalar), in every lane.
    Splat,
    /// (vector, scalar), with the scalar in this lane.
    Insert(u8),
    /// (vector): this lane.
    Extract(u8),
    /// (memory, index): adjacent scalars from this part of an element on, however aligned.
    Load(BufferPart),
    /// (memory, index, vector)
    Store(BufferPart),
    /// (a), in each lane.
    Unary(UnaryOp),
    /// (a, b), in each lane; but a shift's `b` is one scalar. No integer is divided.
    Binary(BinaryOp),
    /// (a, b): a mask.
    Compare(CompareOp),
    /// (mask, if true, if false)
    Select,
    /// (a), between `i32` and `f32`.
    Convert,
    /// (a), as another type of the same width.
    Bitcast,
}

impl VectorOp {
    /// What it does in each lane, unless it moves values between lanes and scalars.
    pub(crate) fn in_each_lane(self) -> Option<Op> {
        Some(match self {
            VectorOp::Splat | VectorOp::Insert(_) | VectorOp::Extract(_) => return None,
            VectorOp::Load(part) => Op::LoadBuffer(part),
            VectorOp::Store(part) => Op::StoreBuffer(part),
            VectorOp::Unary(op) => Op::Unary(op),
            VectorOp::Binary(op) => Op::Binary(op),
            VectorOp::Compare(op) => Op::Compare(op),
            VectorOp::Select => Op::Select,
            VectorOp::Convert => Op::Convert,
            VectorOp::Bitcast => Op::Bitcast,
        })
    }
}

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
    round.tests_of_room.iter().for_each(|&test| func.values[test].args[1] = width);
    let last =
        func.append(round.ready, Op::Binary(BinaryOp::Sub), &[round.room, width], Ty::I64, at);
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

#[test]
fn a_marked_loop_gains_a_wide_one() {
    let text = "
        fn f(xs: buffer<f64>, i: i64): unit {
        top: ldarg i; ldarg xs; ldlen; clt; brfalse done
          independent
          ldarg xs; ldarg i; ldarg xs; ldarg i; ldelem; sqrt; stelem
          ldarg i; ldc i64 1; add; starg i; br top
        done: ldunit; ret
        }";
    let first = ["simplify", "hoist invariants"];
    insta::assert_snapshot!(crate::passes::testing::before_and_after(text, &first, &["vectorise"]), @"
    f -> () {
    b0(v0: ref, v1: i64):
      v2 = length(v0)
      jump b1(v1, false)
    b1(v4: i64, v5: bool):
      v6 = clt(v4, v2)
      branch v6, b2(), b3()
    b2():
      independent(v5)
      v8 = buffermemory(v0)
      v9 = below(v4, v2)
      trap IndexOutOfRange unless(v9)
      v11 = load buffer+0(v8, v4)
      v12 = sqrt(v11)
      store buffer+0(v8, v4, v12)
      v15 = add(v4, 1)
      jump b1(v15, true)
    b3():
      return()
    }

    becomes

    f -> () {
    b0(v0: ref, v1: i64):
      v2 = length(v0)
      jump b1(v1)
    b1(v3: i64):
      jump b2()
    b2():
      v4 = max(v2, v3)
      v5 = sub(v4, v3)
      v7 = min(9223372036854775807, v5)
      v9 = cge(v7, 8)
      branch v9, b3(), b7()
    b3():
      v10 = buffermemory(v0)
      v12 = cge(v3, 0)
      v13 = select(v12, v7, 0)
      v14 = max(v2, v3)
      v15 = sub(v14, v3)
      v16 = min(v13, v15)
      v17 = cge(v16, 8)
      branch v17, b4(), b7()
    b4():
      v18 = sub(v16, 8)
      jump b5(0)
    b5(v19: i64):
      v20 = add(v3, v19)
      v21 = vector load buffer+0(v10, v20)
      v22 = vector sqrt(v21)
      vector store buffer+0(v10, v20, v22)
      v24 = vector load buffer+16(v10, v20)
      v25 = vector sqrt(v24)
      vector store buffer+16(v10, v20, v25)
      v27 = vector load buffer+32(v10, v20)
      v28 = vector sqrt(v27)
      vector store buffer+32(v10, v20, v28)
      v30 = vector load buffer+48(v10, v20)
      v31 = vector sqrt(v30)
      vector store buffer+48(v10, v20, v31)
      v33 = add(v19, 8)
      v34 = cle(v33, v18)
      branch v34, b5(v33), b6()
    b6():
      v35 = add(v3, v33)
      jump b1(v35)
    b7():
      v36 = clt(v3, v2)
      branch v36, b8(), b9()
    b8():
      v37 = buffermemory(v0)
      v38 = below(v3, v2)
      trap IndexOutOfRange unless(v38)
      v40 = load buffer+0(v37, v3)
      v41 = sqrt(v40)
      store buffer+0(v37, v3, v41)
      v44 = add(v3, 1)
      jump b1(v44)
    b9():
      return()
    }
    ");
}
