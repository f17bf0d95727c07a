//! Frees the modules that nothing can reach, by mark and sweep, in step with the heap's collector.
//!
//! A module is reached by a name, by the host's hold on it, by a frame in its code, by an object of
//! its types, and by any module that uses it. Only then are its statics roots. All else has
//! [`Owners`], and goes with them. The exception is a constant, such as a string, that modules share
//! by its contents: that stays for as long as code or data refers to it.

use ilx_lower::ssa::Const;
use ilx_lower::world::{Contents, MethodIndex};
use ilx_runtime::Freed;
use rustc_hash::FxHashSet;

use super::Linker;
use super::registry::{Placed, Registry, Unit};
use super::table::Owners;

#[derive(Clone, Default)]
pub(super) struct Marks {
    modules: FxHashSet<u32>,
    /// The marked modules that have not been looked into.
    pending: Vec<u32>,
    /// The placements that the heap refers to.
    placements: FxHashSet<u32>,
}

impl Marks {
    fn module(&mut self, module: u32) {
        if self.modules.insert(module) {
            self.pending.push(module);
        }
    }

    pub fn owners(&mut self, owners: &Owners) {
        owners.iter().for_each(|module| self.module(module));
    }

    fn are_alive(&self, owners: &Owners) -> bool {
        owners.iter().all(|module| self.modules.contains(&module))
    }
}

impl Linker {
    /// Marks the modules that are named or held.
    pub(super) fn start_marking(&mut self) {
        let Linker { registry, scope, marks, .. } = self;
        *marks = Marks::default();
        marks.module(0);
        scope.members().for_each(|member| marks.module(registry.module(member)));
        let held = registry.modules.iter().filter(|(_, it)| it.value.hold.strong_count() > 0);
        held.for_each(|(module, _)| marks.module(module));
    }

    /// Marks the code, the descriptor or the constant at `offset`.
    pub(super) fn mark(&mut self, offset: i32) {
        let Linker { registry, marks, .. } = self;
        if offset < 0 {
            if let Some((_, unit)) = registry.code.range(..offset).next_back() {
                marks.owners(&unit.owners);
            }
        } else if let Some(&number) = registry.by_offset.get(&(offset as u32))
            && marks.placements.insert(number)
        {
            marks.owners(&registry.placements[number].owners);
        }
    }

    /// Follows the marked modules, and adds the indices of their statics to `roots`.
    pub(super) fn follow(&mut self, roots: &mut Vec<u32>) {
        while let Some(module) = self.marks.pending.pop() {
            let module = &self.registry.modules[module].value;
            for &used in module.needs.iter().chain(module.replaced_by.values()) {
                self.marks.module(used);
            }
            roots.extend(&module.roots);
        }
    }

    pub(super) fn sweep(&mut self, has_frames: bool) -> Freed {
        let mut marks = std::mem::take(&mut self.marks);
        let Linker { registry, storage, .. } = self;
        let mut freed = Freed::default();
        let is_dead = |unit: &Unit| !marks.are_alive(&unit.owners);
        let mut units: Vec<Unit> = registry.other_units.extract_if(.., |it| is_dead(it)).collect();
        for (start, unit) in registry.code.extract_if(.., |_, unit| is_dead(unit)) {
            freed.code.push(start);
            units.push(unit);
        }

        let constants = registry.live_constants(&mut marks);
        let placements = registry.placements.remove(|number, entry| {
            // A frame may hold the memory of a constant buffer without the buffer itself.
            let is_held = has_frames && matches!(entry.key, Placed::Table(..));
            let is_garbage = entry.value.is_collected && !constants.contains(&number) && !is_held;
            is_garbage || !marks.are_alive(&entry.owners)
        });
        for placement in placements {
            if placement.extents.is_empty() {
                storage.free_static(placement.place);
                freed.statics.push(placement.place);
                continue;
            }
            registry.by_offset.remove(&placement.place);
            for extent in placement.extents.into_iter().filter(|extent| !extent.is_empty()) {
                freed.data.push((extent.clone(), storage.free(extent)));
            }
        }
        // A descriptor that outlives one of its methods gets another when that is next called.
        for unit in units {
            registry.lazy_units -= usize::from(unit.is_lazy);
            let words =
                unit.methods.into_iter().filter_map(|(at, index)| storage.uninstall(at, index));
            freed.words.extend(words);
        }
        freed.modules = registry.modules.len() - marks.modules.len();
        if freed.modules > 0 {
            registry.forget_dead(&marks);
        }
        freed
    }
}

impl Registry {
    /// The placements that the heap or the live units refer to, with their parts.
    fn live_constants(&self, marks: &mut Marks) -> FxHashSet<u32> {
        let units = self.code.values().chain(&self.other_units);
        let mut pending: Vec<u32> = marks.placements.drain().collect();
        pending.extend(units.flat_map(|unit| &unit.constants));
        let mut live = FxHashSet::default();
        while let Some(number) = pending.pop() {
            if live.insert(number)
                && let Placed::Object(object) = &self.placements[number].key
                && let Contents::Slots(slots) = &object.contents
            {
                pending.extend(slots.iter().filter_map(|slot| match slot {
                    Const::Object(part) => Some(part.as_u32()),
                    Const::Scalar(_) | Const::Null => None,
                }));
            }
        }
        live
    }

    fn forget_dead(&mut self, marks: &Marks) {
        self.modules.remove(|module, _| !marks.modules.contains(&module));
        for table in &mut self.definitions {
            table.remove(|_, entry| !marks.are_alive(&entry.owners));
        }
        self.types.remove(|_, entry| !marks.are_alive(&entry.owners));
        self.instances.remove(|_, entry| !marks.are_alive(&entry.owners));
        self.shapes.remove(|_, entry| !marks.are_alive(&entry.owners));
        for index in self.selectors.remove(|_, entry| !marks.are_alive(&entry.owners)) {
            if let MethodIndex::Generic(index) = index {
                self.generic_indices.0.give(index..index + 1);
            }
        }
    }
}
