//! The memory of an instance's [window](super::context). Making one takes five system calls and fresh
//! page tables, which is most of what an instance costs, so each thread keeps a few for its next ones.

use std::cell::RefCell;
use std::io;
use std::mem::offset_of;
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::context::{Context, WINDOW};
use crate::os::{self, Mapping};

/// How many idle windows a thread keeps.
const MAX_SPARES: usize = 4;
/// With no more than this many instances in the process, what the idle ones hold is of no concern.
const FEW: usize = 64;

thread_local! {
    /// Oldest first, each with the number of bytes that are committed.
    static SPARES: RefCell<Vec<(Mapping, usize)>> = const { RefCell::new(Vec::new()) };
}

static IN_USE: AtomicUsize = AtomicUsize::new(0);

/// Whether the process has so many instances that each should hold little while it is idle.
pub(super) fn is_crowded() -> bool {
    IN_USE.load(Ordering::Relaxed) > FEW
}

/// Its context starts as zeros, and the rest of it may hold anything.
pub(super) struct Window {
    mapping: Mapping,
    committed: usize,
    /// Whether the thread may keep it afterwards.
    is_reusable: bool,
}

impl Window {
    /// A window whose first `committed` bytes are writable.
    pub fn new(committed: usize) -> io::Result<Window> {
        let spare = SPARES.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            let index = spares.iter().rposition(|spare| spare.1 == committed)?;
            Some(spares.remove(index).0)
        });
        let (mapping, is_reusable) = match spare.ok().flatten() {
            Some(mapping) => {
                // SAFETY: the context is committed, and nothing uses it.
                unsafe {
                    (mapping.start() as *mut u8).write_bytes(0, offset_of!(Context, extra_results))
                };
                (mapping, true)
            }
            None => {
                let mapping = Mapping::aligned(WINDOW)?;
                mapping.commit(mapping.start()..mapping.start() + committed)?;
                (mapping, !os::are_addresses_limited())
            }
        };
        IN_USE.fetch_add(1, Ordering::Relaxed);
        Ok(Window { mapping, committed, is_reusable })
    }

    /// Makes more of it writable. It is then no longer as a new one is, and will be freed.
    pub fn commit(&mut self, range: Range<usize>) -> io::Result<()> {
        self.is_reusable = false;
        self.mapping.commit(range)
    }
}

impl Deref for Window {
    type Target = Mapping;

    #[inline(always)]
    fn deref(&self) -> &Mapping {
        &self.mapping
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        IN_USE.fetch_sub(1, Ordering::Relaxed);
        if self.is_reusable {
            _ = SPARES.try_with(|spares| {
                let mut spares = spares.borrow_mut();
                if spares.len() == MAX_SPARES {
                    spares.remove(0);
                }
                spares.push((std::mem::take(&mut self.mapping), self.committed));
            });
        }
    }
}
