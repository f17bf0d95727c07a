//! What the first stage found of the whole unit, for the second to decide by.

use std::rc::Rc;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::State;
use crate::analysis::flow::Flow;
use crate::analysis::reach::Reached;
use crate::analysis::summary::Summary;
use crate::ssa::Func;

pub struct Survey {
    states: SecondaryMap<Func, State>,
    pub(super) reached: Reached,
    /// Only a guess, since the code is about to change and the world may be open.
    pub(super) flow: Option<Flow>,
    call_counts: SecondaryMap<Func, u32>,
    /// The roots and methods, whose code stays whatever becomes of the direct calls.
    exported: EntitySet<Func>,
}

impl Survey {
    pub(super) fn new(
        states: SecondaryMap<Func, State>,
        roots: &[Func],
        reached: Reached,
        flow: Option<Flow>,
    ) -> Survey {
        let mut exported = EntitySet::new();
        exported.extend(roots.iter().chain(reached.methods.values()).copied());
        let mut call_counts = SecondaryMap::new();
        for &id in &reached.functions {
            let body = &states[id].summary().expect("it was reached").body;
            for callee in body.calls().filter_map(|(_, call)| call.callee.func()) {
                call_counts[callee] += 1;
            }
        }
        Survey { states, reached, flow, call_counts, exported }
    }

    pub(super) fn summary(&self, id: Func) -> Option<&Rc<Summary>> {
        self.states[id].summary()
    }

    pub(super) fn is_exported(&self, id: Func) -> bool {
        self.exported.contains(id)
    }

    pub(super) fn is_called_once(&self, id: Func) -> bool {
        self.call_counts[id] == 1 && !self.is_exported(id)
    }
}
