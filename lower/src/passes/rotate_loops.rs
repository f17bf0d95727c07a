//! Loop rotation: the test at the top of a loop is copied to each edge that leads there, so an
//! iteration takes one branch and not a branch and a jump.
//!
//! A loop that is marked for the vectoriser keeps its form.

use crate::ssa::*;

/// The most instructions that the copies of one header may have in all.
const MAX_GROWTH: usize = 32;

pub fn rotate_loops(func: &mut Function) -> bool {
    if !func.has_loop() || func.insts().any(|(_, inst)| inst.op == Op::Independent) {
        return false;
    }
    let cfg = Cfg::new(func);
    let loops = Loops::new(&cfg);
    let mut edges = Vec::new();
    for (this, &LoopData { header, .. }) in &loops.all {
        // Leaving to throw or trap is no reason to rotate.
        let can_leave = |block: Block| {
            let leaves = |target: &Target| {
                !loops.contains(this, target.block) && !is_failure(func, target.block)
            };
            matches!(&func.blocks[block].exit, Exit::Branch(_, targets) if targets.iter().any(leaves))
        };
        let tests_last = |latch: Block| {
            func.blocks[latch].insts.len() <= 2 && cfg.idom(latch).is_some_and(can_leave)
        };
        let is_rotated =
            cfg.predecessors(header).filter(|&from| cfg.goes_back(from, header)).all(|latch| {
                tests_last(latch)
                    && (cfg.idom(latch) != Some(header) || func.blocks[latch].insts.is_empty())
            });
        let growth = (func.blocks[header].insts.len() + 1) * cfg.edges_in(header).len();
        if can_leave(header) && !is_rotated && growth <= MAX_GROWTH && func.is_copyable(header) {
            edges.extend(cfg.edges_in(header).iter().map(|&edge| (edge, header)));
        }
    }
    func.give_own_copies(&edges);
    !edges.is_empty()
}

fn is_failure(func: &Function, block: Block) -> bool {
    match &func.blocks[block].exit {
        Exit::Call(Call { then: Then::Next(next), .. }) => func.is_impossible(*next),
        exit => matches!(exit, Exit::Throw(_) | Exit::Trap(_) | Exit::Impossible),
    }
}

#[test]
fn the_test_moves_to_the_bottom() {
    let text = "
        fn f(n: i64): i64 {
        top: ldarg n; ldc i64 10; clt; brtrue done
          ldarg n; ldc i64 3; shr; starg n; br top
        done: ldarg n; ret
        }";
    insta::assert_snapshot!(super::testing::before_and_after(text, &["simplify"], &["rotate loops", "straighten"]), @"
    f -> (i64) {
    b0(v0: i64):
      jump b1(v0)
    b1(v1: i64):
      v3 = clt(v1, 10)
      branch v3, b2(), b3()
    b2():
      return(v1)
    b3():
      v5 = shr(v1, 3)
      jump b1(v5)
    }

    becomes

    f -> (i64) {
    b0(v0: i64):
      v2 = clt(v0, 10)
      branch v2, b2(v0), b1(v0)
    b1(v3: i64):
      v5 = shr(v3, 3)
      v6 = clt(v5, 10)
      branch v6, b2(v5), b1(v5)
    b2(v7: i64):
      return(v7)
    }
    ");
}
