//! The references that the collector starts from.

use super::continuation::Chunks;
use super::object::Ref;
use super::stack::Stack;

pub(super) struct Roots {
    pub stack: Stack,
    /// The addresses of the statics that hold references. The barrier remembers the young ones.
    pub statics: Vec<usize>,
    pub host: HostRoots,
    /// Not roots, but they must be told of each collection.
    pub chunks: Chunks,
    /// The instance's program, if it can be given modules. Their statics are roots while they live.
    pub fork: Option<crate::Program>,
}

/// The references that Rust holds.
#[derive(Default)]
pub(crate) struct HostRoots {
    /// For short use, in stack order: push, allocate, read back, truncate.
    pub scratch: Vec<Ref>,
    /// Null where free.
    table: Vec<Ref>,
    free: Vec<usize>,
}

impl HostRoots {
    /// Keeps `object` alive, under the index that this returns, until it is removed.
    pub fn insert(&mut self, object: Ref) -> usize {
        let index = self.free.pop().unwrap_or_else(|| {
            self.table.push(0);
            self.table.len() - 1
        });
        self.table[index] = object;
        index
    }

    pub fn get(&self, index: usize) -> Ref {
        self.table[index]
    }

    pub fn remove(&mut self, index: usize) {
        self.table[index] = 0;
        self.free.push(index);
    }

    /// Visits the address of each strong reference.
    pub(super) fn for_each(&mut self, mut visit: impl FnMut(usize)) {
        for root in self.scratch.iter_mut().chain(&mut self.table) {
            visit(std::ptr::from_mut(root) as usize);
        }
    }
}
