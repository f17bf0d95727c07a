//! The identity hash. It lives in the high bits of an object's header, which move with the object.

use super::Heap;
use crate::vm::memory::{read, write};
use crate::vm::object::Ref;

impl Heap {
    /// Gives `object` a hash in all but the lowest `shift` bits of its header, and returns that. Zero
    /// there means none.
    ///
    /// # Safety
    /// It is a live object, and those bits of its header are zero.
    pub unsafe fn assign_hash(&mut self, object: Ref, shift: u32) -> usize {
        // A constant is shared by all instances, so it cannot be written. But it never moves.
        if !self.is_young(object) && !self.old.objects().contains(&object) {
            return scatter(object.wrapping_sub(self.origin.data(0))) >> shift;
        }
        self.hashed += 1;
        let hash = (scatter(self.hashed) >> shift).max(1);
        // SAFETY: the caller's promise.
        unsafe { write(object, read(object) | hash << shift) };
        hash
    }
}

/// Fibonacci hashing, twice, so that any few bits of the high half are evenly spread.
fn scatter(number: usize) -> usize {
    const GOLDEN: usize = 0x9e37_79b9_7f4a_7c15;
    let once = number.wrapping_mul(GOLDEN);
    (once ^ once >> 32).wrapping_mul(GOLDEN)
}
