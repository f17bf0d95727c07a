//! The last step of `filter`, with neighbouring items on neighbouring elements. A group sets a bit
//! in local memory for each that is kept. An element then goes to the start of its block, plus the
//! number of bits before its own.

use ilx_kernel::{Exp, barrier, for_range, group_id, local_id, local_slice, select, when};

use crate::fuse::Fusion;
use crate::graph::BLOCK;
use crate::kind::typed;

/// The bits in a word, and the words for a block.
const BITS: i32 = 32;
const WORDS: i32 = BLOCK as i32 / BITS;

/// How many elements each item takes, so that a group has whole blocks.
pub fn share(group: u32) -> i64 {
    (BLOCK / i64::from(group)).max(4)
}

pub fn compact(fusion: &Fusion, group: u32) {
    let out = fusion.kind.buffer_param("out");
    let [source, flags, starts] = [0, 1, 2].map(|it| fusion.array(fusion.node.sources[it]));
    let span = share(group) * i64::from(group);
    let words = local_slice::<u32>(span as u32 / BITS as u32).named("kept");
    let first = group_id(0) * span;
    // `body` gets the element's index, the number of its word, and its bit.
    let for_each = |body: &dyn Fn(Exp<i64>, Exp<i32>, Exp<u32>)| {
        for_range(0, share(group) as i32, |step: Exp<i32>| {
            let place = step * group as i32 + local_id(0).cast::<i32>();
            body(first + place.cast::<i64>(), place / BITS, 1_u32 << (place % BITS).cast::<u32>());
        });
    };
    for_each(&|i, word, bit| {
        let is_kept = i.lt(flags.shape[0]).and(|| typed::<bool>(flags.at(&[i])));
        when(is_kept, || _ = words.at(word).atomic_or(bit));
    });
    barrier();
    for_each(&|i, word, bit| {
        when((words.get(word) & bit).ne(0), || {
            let within = (words.get(word) & (bit - 1)).count_ones();
            let before = (0..WORDS - 1).fold(within, |sum, step| {
                let other = (word & -WORDS) + step;
                sum + select::<u32>(other.lt(word), words.get(other).count_ones(), 0)
            });
            let place = typed::<i64>(starts.at(&[i / BLOCK])) + before.cast::<i64>();
            fusion.kind.store(out, place, source.at(&[i]));
        });
    });
}
