//! Host objects. In the guest, each is an object of a shape that no code knows, so that none can
//! make or open one. Its one slot is the place of the Rust value in a table.

use ilx::host::RunError;
use ilx::host::wire::Owned;

use super::Result;
use super::reader::Held;
use super::writer::Writer;
use crate::image::Type;
use crate::vm::memory::{WORD, read, write};
use crate::vm::object::{Header, Ref};
use crate::vm::{Cost, Machine};

/// What the runtime itself takes for each, in bytes.
const OVERHEAD: usize = 192;

/// The Rust values that an instance's objects own.
#[derive(Default)]
pub(super) struct HostObjects {
    table: Vec<Option<Owned>>,
    free: Vec<usize>,
}

impl HostObjects {
    fn insert(&mut self, owned: Owned) -> usize {
        let index = self.free.pop().unwrap_or_else(|| {
            self.table.push(None);
            self.table.len() - 1
        });
        self.table[index] = Some(owned);
        index
    }

    fn remove(&mut self, index: usize) -> Option<Owned> {
        self.free.push(index);
        self.table[index].take()
    }
}

impl Writer<'_> {
    pub fn host_object(&mut self, ty: Type, owned: Owned) -> Result<()> {
        let Some(header) = self.machine.host_header(ty)? else {
            return Err(self.misfit(ty, "a host object"));
        };
        if self.machine.embed().is_send && !owned.is_send() {
            let refused = "an instance that is `Send` takes no `Host::local`: use `Host::new`";
            return Err(RunError::Mismatch(refused.into()));
        }
        let cost = Cost::new(owned.size().saturating_add(OVERHEAD), owned.is_scarce());
        let object = self.allocate(header, 0)?;
        let index = self.machine.embed().objects.insert(owned);
        // SAFETY: a host object has this slot.
        unsafe { write(object + WORD, index) };
        let will = move |machine: &mut Machine| drop(machine.embed().objects.remove(index));
        let object = self.machine.watch_owner(object, cost, Box::new(will));
        let object = object.map_err(|stop| self.machine.stopped(*stop))?;
        self.reference(object);
        Ok(())
    }
}

impl Machine {
    /// The Rust value that `held` owns, if it is a host object.
    #[inline]
    pub(super) fn owned_by(&mut self, held: Held) -> Result<Option<&Owned>> {
        let Some(header) = self.host_header(held.ty())? else { return Ok(None) };
        let object = held.slots()[0] as Ref;
        // SAFETY: a type that can be a host object is one reference.
        let found = (object != 0).then(|| unsafe { Header::of(object) }.descriptor_offset());
        if found != Some(header.descriptor_offset()) {
            return Ok(None);
        }
        // SAFETY: a host object has this slot.
        Ok(self.embed().objects.table[unsafe { read(object + WORD) }].as_ref())
    }
}
