//! How the rest of the runtime learns that an object has died.

use super::heap::Will;
use super::machine::Machine;
use super::object::Ref;

impl Machine {
    /// Executes `will` after the collection that finds `object` dead.
    pub fn watch(&mut self, object: Ref, will: Will) {
        self.state().heap.watch(object, will);
    }

    /// Executes the wills of all that has died. Each operation that may collect ends with this.
    #[inline(always)]
    pub(super) fn execute_wills(&mut self) {
        while let Some(will) = self.state().heap.next_will() {
            will(self);
        }
    }

    /// Notes that `bytes` more, outside the heap, wait for a will to free them. It collects if that
    /// much in the heap would, so a program that allocates little still frees them.
    #[allow(dead_code, reason = "no will frees much yet")]
    pub fn add_pressure(&mut self, bytes: usize) {
        if self.state().heap.add_pressure(bytes) {
            self.collect();
        }
    }
}
