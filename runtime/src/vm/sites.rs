//! What the runtime knows of each call in compiled code, found by its return address.

use std::ops::Range;
use std::sync::Arc;

use ilx::host::TrapKind;
use ilx_lower::world::Position;

#[derive(Clone, Copy, Debug)]
pub(crate) enum SiteKind {
    Call,
    /// A thunk's call of the function that the host asked for.
    Entry,
    /// A call of the collector, for this many bytes.
    Allocation(u32),
    Trap(TrapKind),
}

#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub kind: SiteKind,
    pub position: Position,
    /// The part of [`SiteTable::roots`] that lists the references live across the call.
    pub roots: Range<u32>,
    /// Likewise for the references that are roots at every site of the function.
    pub pinned: Range<u32>,
}

/// The sites of one unit.
#[derive(Default)]
pub(crate) struct SiteTable {
    /// Ascending, and one for each of `sites`.
    pub return_addresses: Vec<usize>,
    pub sites: Vec<Site>,
    /// Offsets below the frame pointer.
    pub roots: Vec<u32>,
}

/// A site, with its lists of roots looked up.
#[derive(Clone, Copy)]
pub(super) struct Found {
    return_address: usize,
    pub kind: SiteKind,
    pub position: Position,
    roots: [*const [u32]; 2],
}

impl Found {
    /// Visits the address of each root of `frame`, which waits at this site.
    #[inline(always)]
    pub fn for_each_root(&self, frame: usize, mut visit: impl FnMut(usize)) {
        for list in self.roots {
            // SAFETY: the list is part of a table that `Sites` keeps, and a `Found` never leaves
            // the stack that owns that `Sites`.
            unsafe { &*list }.iter().for_each(|&offset| visit(frame - offset as usize));
        }
    }
}

/// The sites of all the units that an instance may be running.
#[derive(Default)]
pub(super) struct Sites {
    /// By address.
    tables: Vec<Arc<SiteTable>>,
    /// Direct-mapped: most of a deep stack is a few functions.
    cache: Vec<Option<Found>>,
}

impl Sites {
    const CACHE: usize = 256;

    pub fn add(&mut self, table: Arc<SiteTable>) {
        if let Some(&first) = table.return_addresses.first() {
            let index = self.tables.partition_point(|other| other.return_addresses[0] < first);
            self.tables.insert(index, table);
        }
    }

    #[inline(always)]
    pub fn find(&mut self, return_address: usize) -> Found {
        match self.cache.get(return_address % Self::CACHE) {
            Some(Some(found)) if found.return_address == return_address => *found,
            _ => self.search(return_address),
        }
    }

    #[cold]
    fn search(&mut self, return_address: usize) -> Found {
        let after = self.tables.partition_point(|t| t.return_addresses[0] <= return_address);
        let table = &self.tables[after - 1];
        let index = table.return_addresses.binary_search(&return_address);
        let site = &table.sites[index.expect("every call that leaves compiled code has a site")];
        let roots = [&site.roots, &site.pinned]
            .map(|range| &raw const table.roots[range.start as usize..range.end as usize]);
        let found = Found { return_address, kind: site.kind, position: site.position, roots };
        self.cache.resize(Self::CACHE, None);
        self.cache[return_address % Self::CACHE] = Some(found);
        found
    }
}
