//! Ephemerons (Hayes, 1997): a value that is kept alive only while a key is.
//!
//! An ephemeron's descriptor lists no references, so ordinary tracing passes it by. The heap lists
//! them all instead. A value is traced once its ephemeron and its key are both known to be live,
//! which tracing another value may show.
//!
//! That takes linear time and no memory. An ephemeron that waits for an object is *threaded* through
//! that object's header, as in Jonkers's compactor: the header points to the ephemeron, whose link
//! holds what was there before. A tracer that reaches the object [wakes](Ready::wake) them all. If
//! none does, the object is dead, and nothing reads its header again.

use super::watch::Verdicts;
use crate::vm::memory::{read, write};
use crate::vm::object::{Ref, WeakSlot};

/// Set in a header whose other bits are the address of a waiting ephemeron.
const THREADED: usize = 2;

const KEY: usize = WeakSlot::Key.offset();
const VALUE: usize = WeakSlot::Value.offset();
/// A collection borrows the flag, and sets it again at the end.
const LINK: usize = WeakSlot::IsAlive.offset();

/// A collector, once it has traced from the roots.
pub(super) trait Tracer {
    /// Where `object` is, if it is known to be live.
    ///
    /// # Safety
    /// It is null, or an object under its former or its present address.
    unsafe fn reached(&self, object: Ref) -> Option<Ref>;

    /// Traces from the reference at `slot`, and calls [`Ready::wake`] on each object that it is the
    /// first to reach.
    ///
    /// # Safety
    /// `slot` holds null or an object.
    unsafe fn trace(&mut self, slot: usize, ready: &mut Ready);
}

/// The ephemerons that are to be looked at, as a list through their links.
#[derive(Default)]
pub(super) struct Ready {
    first: Ref,
}

impl Ready {
    /// All of `ephemerons` that have a value to trace.
    ///
    /// # Safety
    /// They were ephemerons when this collection began, and it goes on to sweep them.
    pub unsafe fn with(ephemerons: &[Ref]) -> Ready {
        let mut ready = Ready::default();
        for &ephemeron in ephemerons {
            // SAFETY: the caller's promise. Copying an object overwrites only its header.
            unsafe {
                if read(ephemeron + VALUE) != 0 {
                    ready.push(ephemeron);
                }
            }
        }
        ready
    }

    pub fn is_empty(&self) -> bool {
        self.first == 0
    }

    /// Gives `object` its header back, and takes over the ephemerons that waited for it.
    ///
    /// # Safety
    /// It is an object that has not been copied.
    #[inline(always)]
    pub unsafe fn wake(&mut self, object: Ref) {
        // SAFETY: the caller's promise, and only `trace_values` sets that bit.
        unsafe {
            while read(object) & THREADED != 0 {
                let ephemeron = read(object) - THREADED;
                write(object, read(ephemeron + LINK));
                self.push(ephemeron);
            }
        }
    }

    /// Traces values until every ephemeron that is left waits for an object. Each is looked at three
    /// times at most: first, once it is itself reached, and once its key is.
    ///
    /// # Safety
    /// `tracer` is the collector for which this list was made.
    pub unsafe fn trace_values(&mut self, tracer: &mut impl Tracer) {
        while !self.is_empty() {
            let listed = self.first;
            // SAFETY: the list holds ephemerons, whose keys and values are null or objects.
            unsafe {
                self.first = read(listed + LINK);
                let Some(ephemeron) = tracer.reached(listed) else {
                    thread(listed, listed);
                    continue;
                };
                let key = read(ephemeron + KEY);
                match tracer.reached(key) {
                    Some(_) => tracer.trace(ephemeron + VALUE, self),
                    None => thread(ephemeron, key),
                }
            }
        }
    }

    /// # Safety
    /// `ephemeron` is on no list.
    unsafe fn push(&mut self, ephemeron: Ref) {
        // SAFETY: so its link is free.
        unsafe { write(ephemeron + LINK, std::mem::replace(&mut self.first, ephemeron)) };
    }
}

/// Has `ephemeron` wait for `object`.
///
/// # Safety
/// The ephemeron is on no list, and the object has not been reached.
unsafe fn thread(ephemeron: Ref, object: Ref) {
    // SAFETY: so the link is free, and whatever reaches the object wakes it first.
    unsafe {
        write(ephemeron + LINK, read(object));
        write(object, ephemeron + THREADED);
    }
}

/// Updates `ephemeron`, its key and its value, and says whether any of them is young. Gives nothing
/// if it is dead, or has now been cleared.
///
/// # Safety
/// It was an ephemeron when the collection began, which has traced its value if its key is live.
pub(super) unsafe fn follow(ephemeron: &mut Ref, verdicts: &impl Verdicts) -> Option<bool> {
    // SAFETY: the caller's promise.
    unsafe {
        let from = *ephemeron;
        *ephemeron = verdicts.survivor(from)?;
        let contents = verdicts.contents(from, *ephemeron);
        let Some(key) = verdicts.survivor(read(contents + KEY)) else {
            [KEY, VALUE, LINK].into_iter().for_each(|offset| write(contents + offset, 0));
            return None;
        };
        let value = verdicts.survivor(read(contents + VALUE)).expect("its key keeps it alive");
        write(contents + KEY, key);
        write(contents + VALUE, value);
        write(contents + LINK, 1);
        Some([*ephemeron, key, value].into_iter().any(|object| verdicts.is_young(object)))
    }
}
