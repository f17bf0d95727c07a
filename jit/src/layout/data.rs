//! Writes a unit's data. Everything is named by its offset in the program's region.

use std::ops::Range;

use ilx_runtime::FreeList;
use ilx_runtime::abi::{Routine, WORD};
use ilx_runtime::image::{Data, Patch};

#[derive(Clone)]
pub(crate) struct DataWriter {
    /// The offset of this unit's first new byte.
    start: usize,
    data: Data,
    /// What the dead modules of a live program have left.
    free: FreeList,
    /// What has been added since it was last [taken](DataWriter::take_extents).
    extents: Vec<Range<u32>>,
}

impl DataWriter {
    pub fn new() -> DataWriter {
        let (data, free, extents) = Default::default();
        DataWriter { start: Routine::table_bytes(), data, free, extents }
    }

    /// Adds `bytes` and then `spare` zeros, starting at a word. The runtime refuses data long before
    /// an offset overflows.
    pub fn add(&mut self, bytes: impl IntoIterator<Item = u8>, spare: usize) -> u32 {
        let all = &mut self.data.bytes;
        let first = all.len();
        all.extend(bytes);
        all.resize((all.len() + spare).next_multiple_of(WORD), 0);
        let size = (all.len() - first) as u32;
        let offset = match self.free.take(size) {
            Some(offset) => {
                self.data.refills.push((offset, all.split_off(first)));
                offset
            }
            None => (self.start + first) as u32,
        };
        self.extents.push(offset..offset + size);
        offset
    }

    pub fn add_words(&mut self, words: impl IntoIterator<Item = u64>) -> u32 {
        self.add(words.into_iter().flat_map(u64::to_le_bytes), 0)
    }

    /// Adds a list of `u32`s with room for `capacity` of them.
    pub fn add_list(&mut self, items: &[u32], capacity: usize) -> u32 {
        let spare = (capacity - items.len()) * size_of::<u32>();
        self.add(items.iter().flat_map(|item| item.to_le_bytes()), spare)
    }

    /// Overwrites the start of what this unit has added at `offset`.
    pub fn fill_in(&mut self, offset: u32, bytes: &[u8]) {
        let place = match (offset as usize).checked_sub(self.start) {
            Some(index) => &mut self.data.bytes[index..],
            None => {
                let refill = self.data.refills.iter_mut().rfind(|(at, _)| *at == offset);
                &mut refill.expect("this unit has added it").1
            }
        };
        place[..bytes.len()].copy_from_slice(bytes);
    }

    /// Makes word number `index` of what is at `offset` the address of the code or data at `target`.
    pub fn set_address(&mut self, offset: u32, index: usize, target: i32) {
        self.data.patches.push(Patch::Address { at: offset + (index * WORD) as u32, target });
    }

    /// Sets an item of the list at `offset`.
    pub fn set_item(&mut self, offset: u32, index: usize, item: u32) {
        let at = offset + (index * size_of::<u32>()) as u32;
        self.data.patches.push(Patch::Offset { at, target: item });
    }

    pub fn take_extents(&mut self) -> Vec<Range<u32>> {
        std::mem::take(&mut self.extents)
    }

    /// Lets later units use `extent` again, and gives all the free space around it.
    pub fn free(&mut self, extent: Range<u32>) -> Range<u32> {
        self.free.give(extent)
    }

    /// Whether the runtime has been given all that was written.
    pub fn is_finished(&self) -> bool {
        self.data == Data::default()
    }

    /// What has been written since the last time.
    pub fn finish_unit(&mut self) -> Data {
        self.start += self.data.bytes.len();
        self.extents = Vec::new();
        std::mem::take(&mut self.data)
    }
}
