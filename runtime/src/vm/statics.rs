//! Starts an instance's statics, as it comes to know of its program's units.

use ilx::host::TrapKind;

use super::context::static_offset;
use super::heap::{Heap, OutOfMemory};
use super::machine::{Machine, State, Stop};
use super::memory::write;
use super::roots::Roots;
use crate::arch;
use crate::image::Static;

impl Machine {
    /// Starts the statics of the units that were added since the last time.
    ///
    /// An instance runs a unit only after this: it gets there by an [`Entry`](super::Entry) or by
    /// having code compiled, and the methods that a unit installs are out of earlier units' reach.
    #[cold]
    pub fn catch_up(&mut self) -> Result<(), Box<Stop>> {
        let started = self.start_units();
        arch::refetch_instructions();
        started.map_err(|OutOfMemory| self.trap(TrapKind::OutOfMemory))
    }

    fn start_units(&mut self) -> Result<(), OutOfMemory> {
        let State { heap, roots, program, units, .. } = self.state();
        while let Some(unit) = program.units().get(*units) {
            start(heap, roots, &unit.statics)?;
            *units += 1;
        }
        let Some(fork) = program.as_fork() else { return Ok(()) };
        fork.start_units(units, |statics| start(heap, roots, statics))
    }

    /// Stores new code in the cells of `replaceable fn`s, which have been started.
    pub fn set_cells(&mut self, cells: &[(u32, Static)]) {
        let State { heap, roots, .. } = self.state();
        // SAFETY: so they are committed.
        cells.iter().for_each(|&(index, code)| unsafe { set(heap, roots, index, code) });
    }
}

/// Starts all of `statics`, or none.
fn start(heap: &mut Heap, roots: &mut Roots, statics: &[(u32, Static)]) -> Result<(), OutOfMemory> {
    let indices = statics.iter().map(|&(index, _)| index as usize);
    if let (Some(first), Some(last)) = (indices.clone().min(), indices.max()) {
        heap.commit_statics(first..last + 1)?;
    }
    // SAFETY: they have just been committed.
    statics.iter().for_each(|&(index, initial)| unsafe { set(heap, roots, index, initial) });
    Ok(())
}

/// # Safety
/// The static is committed, and holds no reference.
unsafe fn set(heap: &Heap, roots: &mut Roots, index: u32, value: Static) {
    let address = heap.context() as usize + static_offset(index as usize);
    let word = match value {
        Static::Bits(bits) => bits as usize,
        Static::Code(code) => heap.origin.code(code),
        Static::Reference(object) => {
            roots.statics.push(address);
            heap.origin.object(object)
        }
    };
    // SAFETY: the caller's promise.
    unsafe { write(address, word) };
}
