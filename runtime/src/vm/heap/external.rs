//! What the heap's objects own outside it, and when that calls for a collection.
//!
//! Bytes count as if they were in the heap. A *scarce* thing, such as a file, has no size that would
//! do, so those are counted one by one.

use std::ops::{AddAssign, SubAssign};

/// How many scarce things make a minor collection due,
const SCARCE_PER_MINOR: usize = 64;
/// and the least growth in their number that makes a major one due. A process may have 1,024 files.
const SCARCE_PER_MAJOR: usize = 192;

/// What one object owns, or several.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    bytes: usize,
    scarce: usize,
}

impl Cost {
    pub fn new(bytes: usize, is_scarce: bool) -> Cost {
        // More than any heap, and little enough that sums do not overflow.
        Cost { bytes: bytes.min(1 << 57), scarce: is_scarce.into() }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Cost) {
        self.bytes += other.bytes;
        self.scarce += other.scarce;
    }
}

impl SubAssign for Cost {
    fn sub_assign(&mut self, other: Cost) {
        self.bytes -= other.bytes;
        self.scarce -= other.scarce;
    }
}

#[derive(Default)]
pub(super) struct External {
    /// Of all the objects that have not been found dead.
    total: Cost,
    since_minor: Cost,
    after_major: Cost,
}

impl External {
    pub fn bytes(&self) -> usize {
        self.total.bytes
    }

    pub fn add(&mut self, cost: Cost) {
        self.total += cost;
        self.since_minor += cost;
    }

    pub fn remove(&mut self, cost: Cost) {
        self.total -= cost;
    }

    pub fn note_collection(&mut self, is_major: bool) {
        self.since_minor = Cost::default();
        if is_major {
            self.after_major = self.total;
        }
    }

    /// Whether as much has been added as would fill a nursery of this size.
    pub fn is_minor_due(&self, nursery_size: usize) -> bool {
        self.since_minor.bytes > nursery_size || self.since_minor.scarce >= SCARCE_PER_MINOR
    }

    /// Whether it has grown by enough since the last major collection, when the old space has `room`
    /// left before its next one. Growing in proportion keeps the cost of collecting linear.
    pub fn is_major_due(&self, room: usize) -> bool {
        let Cost { bytes, scarce } = self.after_major;
        self.total.bytes > bytes + bytes.max(room)
            || self.total.scarce > scarce + (scarce / 4).max(SCARCE_PER_MAJOR)
    }
}
