//! Finds the call site of a return address.

use ilx::host::Frame;

use super::continuation::Prompt;
use crate::image::{CodeOffset, Position, SiteKind, Unit};
use crate::{Program, arch};

/// A site, with its lists of roots looked up.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub return_address: usize,
    pub kind: SiteKind,
    pub argument_bytes: u32,
    /// Null for a stub.
    unit: *const Unit,
    position: Position,
    roots: [*const [u32]; 2],
}

impl Found {
    /// Where a frame of the runtime's own waits. It is in no unit.
    fn of_stub(return_address: usize, kind: SiteKind, roots: &'static [u32]) -> Found {
        let roots = [roots, &[]].map(std::ptr::from_ref);
        Found {
            return_address,
            kind,
            argument_bytes: 0,
            unit: std::ptr::null(),
            position: 0,
            roots,
        }
    }

    /// Visits the address of each root of `frame`, which waits at this site.
    #[inline(always)]
    pub fn for_each_root(&self, frame: usize, mut visit: impl FnMut(usize)) {
        for list in self.roots {
            // SAFETY: the list is part of a unit, which never moves, and is not freed while a frame
            // waits in it. A `Found` never leaves the stack that owns its `Sites`.
            unsafe { &*list }.iter().for_each(|&offset| visit(frame - offset as usize));
        }
    }

    /// The frames of the source that wait here, innermost first.
    pub fn source_frames(self) -> impl Iterator<Item = Frame> {
        // SAFETY: as above.
        let unit = unsafe { self.unit.as_ref() };
        unit.into_iter().flat_map(move |unit| unit.positions.get().frames(self.position))
    }
}

/// One instance's way to its program's sites. It never waits for a compilation.
pub(super) struct Sites {
    program: Program,
    /// Direct-mapped: most of a deep stack is a few functions.
    cache: Vec<Option<Found>>,
}

impl Sites {
    const CACHE: usize = 256;

    pub fn new(program: Program) -> Sites {
        Sites { program, cache: Vec::new() }
    }

    /// Empties the cache, as it must be after code has been freed.
    pub fn forget(&mut self) {
        self.cache = Vec::new();
    }

    #[inline(always)]
    fn cache_index(return_address: usize) -> usize {
        return_address / arch::INSTRUCTION_ALIGNMENT % Self::CACHE
    }

    #[inline(always)]
    pub fn find(&mut self, return_address: usize) -> Found {
        match self.cache.get(Self::cache_index(return_address)) {
            Some(Some(found)) if found.return_address == return_address => *found,
            _ => self.search(return_address),
        }
    }

    #[cold]
    fn search(&mut self, return_address: usize) -> Found {
        let found = match return_address {
            0 => Found::of_stub(0, SiteKind::Call, &[]),
            _ if return_address == arch::prompt_return() => {
                Found::of_stub(return_address, SiteKind::Prompt, &Prompt::ROOTS)
            }
            _ => self.search_units(return_address),
        };
        self.cache.resize(Self::CACHE, None);
        self.cache[Self::cache_index(return_address)] = Some(found);
        found
    }

    /// The unit of the program's own list that has the return address `offset`.
    fn unit_at(&self, offset: CodeOffset) -> &Unit {
        let units = self.program.units();
        // Code grows down, so the unit is the first that starts below the address.
        let mut candidates = 0..units.count();
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            if units.get(middle).is_none_or(|unit| unit.code_start < offset) {
                candidates.end = middle;
            } else {
                candidates.start = middle + 1;
            }
        }
        &units[candidates.start]
    }

    fn search_units(&self, return_address: usize) -> Found {
        let offset = self.program.origin().code_offset(return_address);
        let added = self.program.as_fork().and_then(|fork| fork.unit_at(offset));
        let unit = added.as_deref().unwrap_or_else(|| self.unit_at(offset));
        let table = unit.sites.get();
        let index = table.return_addresses.binary_search(&offset);
        let site = &table.sites[index.expect("every call that leaves compiled code has a site")];
        let roots = [&site.roots, &site.pinned]
            .map(|range| &raw const table.roots[range.start as usize..range.end as usize]);
        Found {
            return_address,
            kind: site.kind,
            argument_bytes: site.argument_bytes,
            unit,
            position: site.position,
            roots,
        }
    }
}
