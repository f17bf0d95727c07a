//! Gives back an instance's memory between its calls.
//!
//! A call that allocates touches the whole nursery in the end, however little it keeps. Giving that
//! back takes a collection, and the next call a page fault for each page. So an instance does it by
//! itself only when there are many, and stops doing it while it is called again and again.

use std::time::{Duration, Instant};

use super::context::Context;
use super::machine::{Machine, State};
use super::window::is_crowded;

/// An instance is *busy* once this many calls in a row have each had memory to give back,
const BUSY_CALLS: u32 = 32;
/// and each has ended this soon after the one before.
const BUSY_GAP: Duration = Duration::from_millis(250);

/// The run of calls that an instance is in.
#[derive(Default)]
pub(super) struct Activity {
    calls: u32,
    last: Option<Instant>,
}

impl Activity {
    /// Notes one more, and says whether the instance is busy.
    fn note_call(&mut self) -> bool {
        let now = Instant::now();
        let goes_on = self.last.replace(now).is_some_and(|last| now - last < BUSY_GAP);
        self.calls = if goes_on { self.calls.saturating_add(1) } else { 1 };
        self.calls > BUSY_CALLS
    }
}

impl Context {
    /// Whether the heap has touched enough pages since it last shrank, or chose not to.
    #[inline(always)]
    pub(super) fn has_pages_to_spare(&self) -> bool {
        self.young < self.idle_mark
    }
}

impl Machine {
    /// Ends each call from the host, once its result is out of the heap or is rooted.
    #[inline(always)]
    pub fn after_call(&mut self) {
        if self.may_shrink() {
            self.consider_shrinking();
        }
    }

    /// Whether [`Machine::after_call`] has anything to do.
    #[inline(always)]
    pub fn may_shrink(&mut self) -> bool {
        // SAFETY: the context outlives this `Machine`.
        unsafe { (*self.0).has_pages_to_spare() }
    }

    #[cold]
    fn consider_shrinking(&mut self) {
        let State { heap, roots, activity, .. } = self.state();
        if roots.stack.memory.is_some() {
            return;
        }
        if is_crowded() && !activity.note_call() {
            let is_worth_compacting = heap.is_worth_compacting();
            self.shrink(is_worth_compacting);
        } else {
            heap.keep_pages();
        }
    }

    /// Makes every live object old, with `compact` frees the old ones that are dead, and gives the
    /// system all the pages that are then unused.
    pub fn shrink(&mut self, compact: bool) {
        let State { heap, roots, .. } = self.state();
        heap.shrink(compact, roots);
        roots.stack.forget_sites();
        self.execute_wills();
    }
}
