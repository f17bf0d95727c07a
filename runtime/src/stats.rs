//! What running has cost.

use std::time::Duration;

/// The totals of an [`Instance`](crate::Instance) since it was made.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct RunStats {
    /// The size of all the objects that it has made, headers included.
    pub bytes_allocated: u64,
    /// The size of those that lived long enough to be copied to the old generation.
    pub bytes_promoted: u64,
    /// How often the young generation was collected.
    pub minor_collections: u64,
    /// How often the old generation was collected.
    pub major_collections: u64,
    /// The time that both kinds took.
    pub collection_time: Duration,
    /// The longest that the collector kept the program waiting at once.
    pub longest_pause: Duration,
    /// The time that calls waited for functions to be compiled on first use.
    pub lazy_compile_time: Duration,
}
