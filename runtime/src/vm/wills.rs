//! How the rest of the runtime learns that an object has died.

use ilx::host::TrapKind;

use super::heap::{Cost, Will};
use super::machine::{Machine, State, Stop};
use super::object::Ref;

impl Machine {
    /// Executes `will` after the collection that finds `object` dead. Until then, what the object owns
    /// outside the heap counts as `cost`. That may call for a collection, so this gives the object's
    /// address afterwards.
    pub fn watch_owner(&mut self, object: Ref, cost: Cost, will: Will) -> Result<Ref, Box<Stop>> {
        let State { heap, roots, .. } = self.state();
        heap.watch(object, cost, will);
        roots.host.scratch.push(object);
        let result = heap.collect_for_external(roots);
        let object = roots.host.scratch.pop().expect("it was pushed");
        self.execute_wills();
        result.map(|()| object).map_err(|_| self.trap(TrapKind::OutOfMemory))
    }

    /// Executes the wills of all that has died. Each operation that may collect ends with this.
    #[inline(always)]
    pub(super) fn execute_wills(&mut self) {
        while let Some(will) = self.state().heap.next_will() {
            will(self);
        }
    }
}
