//! Finds abbreviations that expand for ever. One may recur only inside a polymorphic variant.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::limits::with_stack;
use crate::types::{DeclId, Node, Types};

/// Which parameters of each abbreviation occur outside every variant in what it expands to.
pub struct Exposure<'t> {
    types: &'t Types,
    /// It has nothing for one that is being expanded, or that has been found to be cyclic.
    known: FxHashMap<DeclId, Option<Vec<bool>>>,
}

impl<'t> Exposure<'t> {
    pub fn new(types: &'t Types) -> Self {
        Exposure { types, known: FxHashMap::default() }
    }

    pub fn is_cyclic(&mut self, id: DeclId) -> bool {
        self.of(id, self.types.decls[id].group).is_none()
    }

    fn of(&mut self, id: DeclId, group: DeclId) -> Option<Vec<bool>> {
        let types = self.types;
        let decl = &types.decls[id];
        let Some(manifest) = decl.manifest else { return Some(vec![true; decl.params.len()]) };
        if decl.params.is_empty() && decl.group != group {
            return Some(Vec::new());
        }
        if let Some(known) = self.known.get(&id) {
            return known.clone();
        }
        self.known.insert(id, None);
        let mut seen = FxHashSet::default();
        let mut pending = vec![manifest];
        while let Some(ty) = pending.pop().map(|ty| types.find(ty)) {
            match types.node(ty) {
                _ if !seen.insert(ty) => {}
                Node::Variant(_) => {}
                Node::Named(used, args) => {
                    let exposed = with_stack(|| self.of(*used, group))?;
                    pending.extend(args.iter().zip(exposed).filter(|own| own.1).map(|own| own.0));
                }
                node => pending.extend(node.children()),
            }
        }
        let exposed: Vec<_> = decl.params.iter().map(|param| seen.contains(param)).collect();
        self.known.insert(id, Some(exposed.clone()));
        Some(exposed)
    }
}
