//! Chooses the scalars that live in the frame, in a function where very many are live at once.
//!
//! The register allocator keeps a set of live values for each block, so its cost is their number
//! times that of the blocks. It would spill nearly all of them anyway. A scalar that is *spilled*
//! here is stored where it is defined and loaded at each use, so the allocator never sees it live.
//!
//! Each has a word of its own, so any choice is right. This one is linear scan's (Poletto and
//! Sarkar, 1999), over the blocks in their order. [`liveness`](super::liveness) does the same for
//! references.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use ilx_lower::ssa::{Cfg, Function, Ty, Value};

/// The most scalars that are left to the allocator from one block to the next. It is more than
/// there are registers, so that the allocator still chooses which to keep in them.
const MAX_LIVE: usize = 48;

/// With fewer blocks than this the product is small.
const MIN_BLOCKS: usize = 64;

/// Bounds what this adds to a frame. The allocator can share words among the rest.
const MAX_WORDS: u32 = 1 << 16;

#[derive(Default)]
pub(super) struct Spills {
    /// The word that holds each spilled value.
    pub places: SecondaryMap<Value, Option<u32>>,
    pub words: u32,
}

impl Spills {
    pub fn new(func: &Function, cfg: &Cfg) -> Spills {
        let mut spills = Spills::default();
        if cfg.order.len() < MIN_BLOCKS {
            return spills;
        }
        let mut last_use = SecondaryMap::<Value, usize>::with_capacity(func.values.len());
        for (rank, &block) in cfg.order.iter().enumerate() {
            func.block_uses(block).for_each(|value| last_use[value] = rank);
        }
        let mut live = BTreeSet::new();
        for (rank, &block) in cfg.order.iter().enumerate() {
            while live.first().is_some_and(|&(end, _)| end <= rank) {
                live.pop_first();
            }
            let data = &func.blocks[block];
            let defined = data.params.iter().chain(&data.insts).copied();
            let scalars = defined.filter(|&value| matches!(func.ty(value), Ty::Scalar(_)));
            live.extend(scalars.map(|it| (last_use[it], it)).filter(|&(end, _)| end > rank));
            while live.len() > MAX_LIVE
                && spills.words < MAX_WORDS
                && let Some((_, furthest)) = live.pop_last()
            {
                spills.places[furthest] = Some(spills.words);
                spills.words += 1;
            }
        }
        spills
    }
}
