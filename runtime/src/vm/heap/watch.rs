//! What the heap keeps track of without keeping it alive, and the one step that settles all of it.
//!
//! Those are the objects that the host watches, and [ephemerons]. Once a collection has traced all
//! that is live, it [sweeps](Watched::sweep) them. The dead leave [`Will`]s, which the machine
//! executes when the heap is whole again.

use std::collections::VecDeque;

use super::external::{Cost, External};
use super::{Heap, OutOfMemory, ephemerons};
use crate::vm::machine::Machine;
use crate::vm::object::Ref;

/// What is done once something has died. It must neither allocate in the instance nor call its code,
/// because it runs just after an allocation. If the instance is dropped first, so is this, unrun.
pub(crate) type Will = Box<dyn FnOnce(&mut Machine)>;

#[derive(Default)]
pub(super) struct Watched {
    pub objects: Generations<(Ref, Cost, Will)>,
    /// What those own.
    pub external: External,
    /// Those that have not been cleared.
    pub ephemerons: Generations<Ref>,
    /// The wills that are yet to be executed.
    pub due: VecDeque<Will>,
}

/// What a collection that has finished tracing knows of each object.
pub(super) trait Verdicts {
    /// Whether it may have moved or freed old objects.
    const IS_MAJOR: bool;

    /// The address that `object` has after the collection, unless it is dead. Null and constants
    /// never die.
    ///
    /// # Safety
    /// `object` is null, or was an object when the collection began.
    unsafe fn survivor(&self, object: Ref) -> Option<Ref>;

    /// Where the words are just now of the live object that goes from one address to the other.
    fn contents(&self, from: Ref, to: Ref) -> usize;

    fn is_young(&self, object: Ref) -> bool;
}

impl Watched {
    /// Follows each object that has moved, and lets go of each that has died.
    pub fn sweep<V: Verdicts>(&mut self, verdicts: &V) {
        let follow = |(object, ..): &mut (Ref, Cost, Will)| {
            // SAFETY: the last collection left it an object.
            *object = unsafe { verdicts.survivor(*object)? };
            Some(verdicts.is_young(*object))
        };
        self.objects.sweep(V::IS_MAJOR, follow, |(_, cost, will)| {
            self.external.remove(cost);
            self.due.push_back(will);
        });
        self.external.note_collection(V::IS_MAJOR);
        // SAFETY: as above, and the collection has traced the value of each whose key lives.
        let follow = |ephemeron: &mut Ref| unsafe { ephemerons::follow(ephemeron, verdicts) };
        self.ephemerons.sweep(V::IS_MAJOR, follow, drop);
    }
}

/// A list with the entries that concern only old objects first, so that a minor collection costs
/// nothing for those.
pub(super) struct Generations<T> {
    pub entries: Vec<T>,
    old_count: usize,
}

impl<T> Default for Generations<T> {
    fn default() -> Self {
        Generations { entries: Vec::new(), old_count: 0 }
    }
}

impl<T> Generations<T> {
    pub fn young(&self) -> &[T] {
        &self.entries[self.old_count..]
    }

    /// Visits the young entries, or all of them. `follow` says whether one is still young, or else
    /// gives nothing to have it removed.
    fn sweep(
        &mut self,
        is_major: bool,
        mut follow: impl FnMut(&mut T) -> Option<bool>,
        mut removed: impl FnMut(T),
    ) {
        if is_major {
            self.old_count = 0;
        }
        let mut index = self.old_count;
        while let Some(entry) = self.entries.get_mut(index) {
            match follow(entry) {
                None => removed(self.entries.swap_remove(index)),
                Some(true) => index += 1,
                Some(false) => {
                    self.entries.swap(index, self.old_count);
                    self.old_count += 1;
                    index += 1;
                }
            }
        }
        if is_major {
            self.entries.shrink_to(4 * self.entries.len());
        }
    }
}

impl Heap {
    /// Makes `will` due once `object` is dead.
    pub fn watch(&mut self, object: Ref, cost: Cost, will: Will) {
        self.watched.objects.entries.push((object, cost, will));
        self.watched.external.add(cost);
    }

    /// # Safety
    /// `ephemeron` is a new object with a word for each [`WeakSlot`](crate::vm::object::WeakSlot).
    /// If this fails, nothing may read it.
    #[inline]
    pub unsafe fn add_ephemeron(&mut self, ephemeron: Ref) -> Result<(), OutOfMemory> {
        let entries = &mut self.watched.ephemerons.entries;
        entries.try_reserve(1).map(|()| entries.push(ephemeron)).map_err(|_| OutOfMemory)
    }

    #[inline(always)]
    pub fn next_will(&mut self) -> Option<Will> {
        self.watched.due.pop_front()
    }
}
