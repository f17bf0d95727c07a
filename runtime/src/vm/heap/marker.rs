//! Marks all the old objects that one leads to.
//!
//! The order is depth first, as in a minor collection, so the next object is mostly the one that
//! follows in memory. Such a [`Run`] is read in order and marked in one go. Any other object is likely
//! to miss the cache, so it is prefetched, and waits in a short queue (Cher, Hosking and Vijaykumar).

use std::hint::{black_box, select_unpredictable};

use super::marks::{LiveWords, Run};
use crate::region::Origin;
use crate::vm::memory::{READ_AHEAD, WORD, prefetch, read};
use crate::vm::object::{Descriptor, ELEMENTS, Header, LENGTH, Ref};

/// The work list grows to about one entry for this many bytes of the old space, if the system allows.
const BYTES_PER_ENTRY: usize = 64;
/// How many elements of a long array go on the work list at once.
const SLICE: usize = 128;
/// Set in an entry of the work list that is a long array. The one below says where to go on in it.
const UNFINISHED: usize = 1;

/// What marking tells of its progress. `()` listens to nothing, and so costs nothing.
pub(super) trait Listener {
    /// `object` is about to be marked, and its header read.
    ///
    /// # Safety
    /// It is an old object.
    unsafe fn reach(&mut self, _object: Ref) {}

    /// Whether to go on, with an object of this size. If not, the marks are of no further use.
    #[inline(always)]
    fn admit(&mut self, _size: usize) -> bool {
        true
    }
}

impl Listener for () {}

impl LiveWords {
    /// # Safety
    /// `root` is null or a live object.
    #[inline(always)]
    pub unsafe fn mark_from(&mut self, root: Ref, origin: Origin, listener: &mut impl Listener) {
        if self.is_unmarked(root) {
            // SAFETY: the caller's promise.
            unsafe { self.mark_all(root, origin, listener) }
        }
    }

    /// # Safety
    /// `root` is an unmarked old object that is live.
    #[inline(never)]
    unsafe fn mark_all(&mut self, root: Ref, origin: Origin, listener: &mut impl Listener) {
        // The hot state is in locals, where stores into the tables cannot alias it.
        let (base, length) = (self.space.start, self.space.len());
        let mut pending = std::mem::take(&mut self.pending);
        let mut queue = Queue::default();
        let mut run = Run { start: root, end: root, reach: 0 };
        'marking: loop {
            let object = run.end;
            // SAFETY: it is live and old, and so is each object that is listed. `pending` has room
            // for a small object's references, and counts only entries that were written.
            unsafe {
                listener.reach(object);
                let descriptor = Header::of(object).descriptor(origin);
                let words = descriptor.small_words as usize;
                let size = if words != 0 { words * WORD } else { descriptor.size_of(object) };
                if !listener.admit(size) {
                    break;
                }
                run.end += size;
                if words != 0 {
                    if pending.capacity() - pending.len() < words {
                        pending = self.make_room(pending);
                    }
                    let (list, mut count) = (pending.as_mut_ptr(), pending.len());
                    for &offset in descriptor.reference_offsets().iter().rev() {
                        let target = read(object + WORD + offset as usize);
                        let distance = target.wrapping_sub(base);
                        *list.add(count) = target;
                        count += usize::from(distance < length);
                        run.reach =
                            run.reach.max(select_unpredictable(distance < length, distance, 0));
                    }
                    pending.set_len(count);
                } else if descriptor.reference_count != 0 || descriptor.holds_frames {
                    let reach;
                    (pending, reach) = self.list_references(object, descriptor, pending);
                    run.reach = run.reach.max(reach);
                }
            }

            // Makes the next unmarked object the one at the end of the run.
            loop {
                let next = match pending.pop() {
                    // With the equality hidden from the compiler, the next object's address does not
                    // depend on this load, and the processor can run ahead.
                    Some(next) if black_box(next) == run.end => {
                        prefetch(run.end + READ_AHEAD);
                        if self.is_marked(run.end) { continue } else { break }
                    }
                    Some(array) if array & UNFINISHED != 0 => {
                        // SAFETY: `list_references` or `list_slice` listed it.
                        pending = unsafe { self.list_slice(array - UNFINISHED, origin, pending) };
                        continue;
                    }
                    Some(next) => {
                        self.prefetch(next);
                        let Some(oldest) = queue.push(next) else { continue };
                        oldest
                    }
                    None => match queue.pop() {
                        Some(oldest) => oldest,
                        None => break 'marking,
                    },
                };
                if !self.is_marked(next) && !(run.start..run.end).contains(&next) {
                    if next != run.end {
                        self.mark(&run);
                        run = Run { start: next, end: next, reach: 0 };
                    }
                    break;
                }
            }
        }
        self.mark(&run);
        pending.clear();
        self.pending = pending;
    }

    /// Lists what an object that is not small refers to, and gives its [reach](Run::reach).
    ///
    /// # Safety
    /// `descriptor` describes `object`.
    #[inline(never)]
    unsafe fn list_references(
        &mut self,
        object: Ref,
        descriptor: &Descriptor,
        mut pending: Vec<usize>,
    ) -> (Vec<usize>, usize) {
        let is_array = descriptor.has_elements && !descriptor.holds_frames;
        // SAFETY: an array has a length.
        if is_array && unsafe { read(object + LENGTH) } > SLICE {
            self.list(&mut pending, [0, object + UNFINISHED]);
            return (pending, usize::MAX);
        }
        let (first, mut reach) = (pending.len(), 0);
        let visit = |slot| {
            // SAFETY: it is a slot of the object.
            let target = unsafe { read(slot) };
            if self.space.contains(&target) {
                reach = reach.max(target - self.space.start);
                self.list(&mut pending, [target]);
            }
        };
        // SAFETY: the caller's promise.
        unsafe { descriptor.for_each_reference(object, visit) };
        pending.get_mut(first..).unwrap_or_default().reverse();
        (pending, reach)
    }

    /// Lists what the next elements of a long array refer to.
    ///
    /// # Safety
    /// It has been reached, and the last entry of `pending` is the index of one of its elements.
    #[inline(never)]
    unsafe fn list_slice(
        &mut self,
        array: Ref,
        origin: Origin,
        mut pending: Vec<usize>,
    ) -> Vec<usize> {
        let start = pending.pop().expect("the two entries come together");
        // SAFETY: the caller's promise.
        unsafe {
            let descriptor = Header::of(array).descriptor(origin);
            let length = read(array + LENGTH);
            let end = length.min(start + SLICE);
            if end < length {
                self.list(&mut pending, [end, array + UNFINISHED]);
            }
            let (stride, offsets) = (descriptor.stride as usize, descriptor.reference_offsets());
            for index in (start..end).rev() {
                for &offset in offsets.iter().rev() {
                    let target = read(array + ELEMENTS + index * stride + offset as usize);
                    if self.is_unmarked(target) {
                        self.list(&mut pending, [target]);
                    }
                }
            }
        }
        pending
    }

    #[inline(always)]
    fn list<const N: usize>(&mut self, pending: &mut Vec<usize>, entries: [usize; N]) {
        if pending.capacity() - pending.len() < N {
            *pending = self.make_room(std::mem::take(pending));
        }
        pending.extend_from_slice(&entries);
    }

    /// Doubles the work list, or else empties it and leaves the rest to [`Self::mark_overflow`].
    #[cold]
    fn make_room(&mut self, mut pending: Vec<usize>) -> Vec<usize> {
        let is_too_long = pending.len() >= self.space.len() / BYTES_PER_ENTRY;
        if is_too_long || pending.try_reserve_exact(pending.capacity()).is_err() {
            self.has_overflowed = true;
            pending.clear();
        }
        pending
    }

    /// Marks what did not fit on the work list, which is always the child of a marked object. Says
    /// whether there was any.
    pub fn mark_overflow(&mut self, origin: Origin, listener: &mut impl Listener) -> bool {
        if !std::mem::take(&mut self.has_overflowed) {
            return false;
        }
        let mut next = self.space.start;
        while let Some(object) = self.next_marked(next) {
            // SAFETY: the first marked word after an object starts another, whose children are live.
            unsafe {
                let descriptor = Header::of(object).descriptor(origin);
                descriptor.for_each_reference(object, |slot| {
                    self.mark_from(read(slot), origin, listener)
                });
                next = object + descriptor.size_of(object);
            }
        }
        true
    }
}

/// The objects that are on their way into the cache.
#[derive(Default)]
struct Queue {
    ring: [Ref; Queue::LENGTH],
    pushed: usize,
    popped: usize,
}

impl Queue {
    const LENGTH: usize = 16;

    /// Gives the oldest, if there is no room for it any more.
    #[inline(always)]
    fn push(&mut self, object: Ref) -> Option<Ref> {
        let oldest = if self.pushed - self.popped == Queue::LENGTH { self.pop() } else { None };
        self.ring[self.pushed % Queue::LENGTH] = object;
        self.pushed += 1;
        oldest
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Ref> {
        (self.popped < self.pushed).then(|| {
            self.popped += 1;
            self.ring[(self.popped - 1) % Queue::LENGTH]
        })
    }
}
