//! The write barrier, for many elements of an old array at once.

use std::ops::Range;

use super::Heap;
use crate::vm::context::WINDOW;
use crate::vm::memory::{WORD, read};
use crate::vm::object::Descriptor;

impl Heap {
    /// Whether any of these words looks like a young reference. It is far quicker than the barrier.
    ///
    /// # Safety
    /// They can be read.
    #[inline(always)]
    pub unsafe fn may_hold_young(&self, words: Range<usize>) -> bool {
        // SAFETY: the caller's promise.
        let words =
            unsafe { std::slice::from_raw_parts(words.start as *const usize, words.len() / WORD) };
        let window = self.context() as usize;
        // Only a word in the window borrows. Written so, the loop is vectorised.
        let borrow = |&word: &usize| ((word ^ window) / WINDOW).wrapping_sub(1);
        (words.iter().map(borrow).fold(0, |all, one| all | one) as isize) < 0
    }

    /// Comes before each of `elements` is overwritten by the one at the address that `source` gives.
    ///
    /// # Safety
    /// They are whole elements of an old array with this descriptor, and so are like their sources.
    pub unsafe fn before_storing(
        &mut self,
        descriptor: &Descriptor,
        elements: Range<usize>,
        source: impl Fn(usize) -> usize,
    ) {
        self.remember_where(descriptor, elements, |heap, element, offset| {
            // SAFETY: the caller's promise.
            let [old, new] = [element, source(element)].map(|at| unsafe { read(at + offset) });
            // A slot that holds a young reference has been remembered already.
            heap.is_young(new) && !heap.is_young(old)
        });
    }

    /// Follows the first stores to `elements`.
    ///
    /// # Safety
    /// They are whole elements of an old array with this descriptor.
    pub unsafe fn remember_new(&mut self, descriptor: &Descriptor, elements: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.may_hold_young(elements.clone()) {
                self.remember_where(descriptor, elements, |heap, element, offset| {
                    heap.is_young(read(element + offset))
                });
            }
        }
    }

    /// Remembers each reference for which `is_wanted`, given its element and its offset there.
    #[inline(always)]
    fn remember_where(
        &mut self,
        descriptor: &Descriptor,
        elements: Range<usize>,
        is_wanted: impl Fn(&Heap, usize, usize) -> bool,
    ) {
        let mut slots = self.remembered.take(self.old.size);
        for &offset in descriptor.reference_offsets() {
            for element in elements.clone().step_by(descriptor.stride as usize) {
                if is_wanted(self, element, offset as usize) {
                    slots.push(element + offset as usize);
                }
            }
        }
        self.remembered.put(slots);
    }
}
