//! The word that interruptible code tests, and that other threads set.

use std::sync::atomic::{AtomicU32, Ordering};

/// While it is not zero, compiled code traps at its next test. That test acquires, so whoever gets the
/// trap also sees what the other thread wrote before it asked.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Signal(AtomicU32);

impl Signal {
    /// The lowest bit asks for one trap. The others count the holds.
    const ONCE: u32 = 1;
    const HOLD: u32 = 2;

    /// Makes the next test trap.
    pub(crate) fn raise(&self) {
        self.0.fetch_or(Signal::ONCE, Ordering::Release);
    }

    /// Notes that a test has trapped.
    pub(crate) fn acknowledge(&self) {
        self.0.fetch_and(!Signal::ONCE, Ordering::Relaxed);
    }

    /// Makes every test trap, until [`Signal::release`].
    pub(crate) fn hold(&self) {
        self.0.fetch_add(Signal::HOLD, Ordering::Release);
    }

    pub(crate) fn release(&self) {
        self.0.fetch_sub(Signal::HOLD, Ordering::Relaxed);
    }
}
