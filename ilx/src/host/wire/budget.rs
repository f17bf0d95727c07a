//! The bounds on a value that is copied out of an instance, which both engines keep.

use crate::host::{Result, RunError};

/// Deeper parts of a [`Value`](crate::host::Value) stay behind handles, so that the host can drop,
/// compare and print it.
pub const MAX_VALUE_DEPTH: usize = 1000;
/// So do the structs, unions and arrays that come after this many.
pub const MAX_VALUE_COMPOUNDS: usize = 1 << 24;
/// What any instance may copy out at once, however small its heap. It covers the program's constants.
const LEAST_BUDGET: usize = 1 << 22;

/// How many more values, and bytes of strings, one copy may make.
///
/// A copy is a tree, so a part that the guest refers to twice is copied twice, and a small heap
/// could fill all the host's memory. The budget is ample for a value that shares nothing.
pub struct CopyBudget(usize);

impl CopyBudget {
    /// The budget of an instance whose heap is limited to this many bytes.
    #[inline]
    pub fn new(heap_limit: usize) -> CopyBudget {
        CopyBudget(heap_limit.saturating_mul(4).saturating_add(LEAST_BUDGET))
    }

    /// Counts `amount` values or bytes, before they are copied.
    #[inline(always)]
    pub fn spend(&mut self, amount: usize) -> Result<()> {
        self.0 = self.0.checked_sub(amount).ok_or_else(too_large)?;
        Ok(())
    }
}

#[cold]
fn too_large() -> RunError {
    RunError::Mismatch("a copy of the value would be many times the size of the heap".into())
}
