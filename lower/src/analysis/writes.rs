//! What a loop writes, and so which of its loads give the same in every round.

use super::LoopData;
use crate::budgets::loops::WRITES;
use crate::catalog::Catalog;
use crate::ssa::*;

/// The instructions of a loop that write. Two places are told apart by their types alone.
pub struct Writes(Vec<Op>);

impl Writes {
    /// There is no answer for a loop that has calls or inner loops.
    pub fn of(func: &Function, data: &LoopData) -> Option<Writes> {
        let blocks = || data.blocks.iter().map(|&block| &func.blocks[block]);
        if !data.is_innermost || blocks().any(|block| matches!(block.exit, Exit::Call(_))) {
            return None;
        }
        let ops = blocks().flat_map(|block| &block.insts).map(|&inst| func.values[inst].op);
        Some(Writes(ops.filter(|op| op.effect() >= Effect::Writes).take(WRITES).collect()))
    }

    /// Whether `load` reads a slot, an element or a global that the loop cannot change.
    pub fn spare(&self, catalog: &Catalog, load: Op) -> bool {
        matches!(load, Op::Load { .. } | Op::LoadElement { .. } | Op::LoadGlobal(_))
            && self.0.len() < WRITES
            && !self.0.iter().any(|&write| may_change(catalog, write, load))
    }
}

fn may_change(catalog: &Catalog, write: Op, load: Op) -> bool {
    match write {
        Op::Store(stored, at) => matches!(load, Op::Load { shape, slot, .. }
            if slot == at && catalog.family(shape) == catalog.family(stored)),
        Op::StoreElement(stored, _) | Op::CopyElements(stored) | Op::FillElements(stored) => {
            matches!(load, Op::LoadElement { shape, .. } if shape == stored)
        }
        Op::StoreGlobal(stored) => load == Op::LoadGlobal(stored),
        Op::StoreAt(_) => true,
        _ => false,
    }
}
