//! Random graphs of jumps, whose loops have any number of entrances and lead into one another.

use fastrand::Rng;
use ilx_tests::{Engine, verified};
use libtest_mimic::Trial;

const GRAPHS: u64 = 40;

pub fn trials() -> impl Iterator<Item = Trial> {
    (0..GRAPHS).map(|seed| {
        crate::trial(format!("jumps/{seed}"), move || {
            let module = verified(&graph(&mut Rng::with_seed(seed)));
            let expected = Engine::Interpreted.run(&module);
            assert_eq!(expected.trap, None);
            for engine in [Engine::Unoptimised, Engine::Optimised(Default::default())] {
                expected.assert_is(&engine.run(&module));
            }
        })
    })
}

/// Each block mixes its number into a hash that stays on the stack, and that picks the next block:
/// one of its own group or, less often, of the group after.
fn graph(rng: &mut Rng) -> String {
    let (group, groups) = (rng.usize(2..6), rng.usize(1..4));
    let count = group * groups;
    let mut blocks = String::new();
    for block in 0..count {
        let first = block - block % group;
        let mut target = |reach| format!("b{}", rng.usize(first..first + reach).min(count));
        let (a, b, c) = (target(group), target(group), target(2 * group));
        let local = ["x", "y"][rng.usize(..2)];
        blocks += &format!(
            "b{block}: ldloc {local}; add; dup; stloc {local}; ldc i64 {block}; xor
               ldc i64 6364136223846793005; mul
               ldloc steps; ldc i64 1; add; dup; stloc steps; ldc i64 50; cgt; brtrue b{count}
               dup; ldc i64 40; shr; ldc i64 3; and; switch [{a}, {b}, {c}]\n"
        );
    }
    format!(
        "import fn print_i64(x: i64): unit
         fn walk(seed: i64): unit {{
           local x: i64; local y: i64; local steps: i64
           ldarg seed; dup; ldc i64 1; and; switch [b1]
           {blocks}
           b{count}: ldloc x; xor; ldloc y; sub; tail call print_i64 }}
         fn main(): unit {{
           local n: i64
           more: ldloc n; call walk; pop
           ldloc n; ldc i64 1; add; dup; stloc n; ldc i64 20; clt; brtrue more
           ldunit; ret }}"
    )
}
