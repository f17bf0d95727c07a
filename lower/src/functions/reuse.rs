//! Lets a unit call the functions of earlier units, rather than compile them again.
//!
//! A small function is still compiled into each unit that needs it, since that is how it gets
//! inlined; and so is one that takes a closure, which it would be copied for. Any other *heavy*
//! instance is called through a stub, which the optimiser cannot see into. If an earlier unit has
//! its code, the call then becomes direct. If not, because that unit only inlined it, its first call
//! compiles it, once.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use super::{Functions, Origin};
use crate::catalog::{Catalog, Instance};
use crate::ssa::{Callee, Exit, Func, Function, Op, Value};

/// The heavy instances that the units so far have met, each with its id if one has its code.
#[derive(Default)]
pub struct HeavyInstances(FxHashMap<Instance, Option<Func>>);

impl HeavyInstances {
    /// Whether a unit should leave `instance` to another. One that the host asked for leaves only
    /// what is compiled already, so that it never comes to need a compiler for this.
    pub fn is_left_out(&self, instance: &Instance, is_lazy: bool) -> bool {
        self.0.get(instance).is_some_and(|compiled| is_lazy || compiled.is_some())
    }

    /// Says that `func` is the code of `instance`, whatever its weight.
    pub fn insert(&mut self, instance: Instance, func: Func) {
        self.0.insert(instance, Some(func));
    }

    /// Adds those of a unit's `functions`. `id_of` gives the final id of each that it kept.
    pub fn absorb(&mut self, functions: &Functions, id_of: impl Fn(Func) -> Option<Func>) {
        for (func, entry) in &functions.entries {
            if let Origin::Instance(instance) = &entry.origin
                && entry.is_heavy
            {
                let compiled = self.0.entry(instance.clone()).or_default();
                *compiled = compiled.or(id_of(func));
            }
        }
    }

    /// Makes direct the calls of `func` through stubs whose code exists.
    pub fn link(&self, catalog: &Catalog, func: &mut Function) {
        let Function { blocks, values, .. } = func;
        let mut is_linked = false;
        for block in blocks.values_mut() {
            if let Exit::Call(call) = &mut block.exit
                && call.callee == Callee::Code
                && let Op::Resolve(lazy) = values[call.args[0]].op
                && let Some(&Some(callee)) = self.0.get(&catalog.lazy[lazy])
            {
                call.callee = Callee::Direct(callee);
                call.args.remove(0);
                is_linked = true;
            }
        }
        if is_linked {
            let mut used: EntitySet<Value> = EntitySet::new();
            for block in blocks.values() {
                used.extend(block.insts.iter().flat_map(|&inst| &values[inst].args).copied());
                used.extend(block.exit.uses());
            }
            let is_idle =
                |inst: Value| matches!(values[inst].op, Op::Resolve(_)) && !used.contains(inst);
            blocks.values_mut().for_each(|block| block.insts.retain(|inst| !is_idle(*inst)));
        }
    }
}
