//! Writes a unit's data. Everything is named by its offset in the program's region.

use ilx_runtime::abi::{Routine, WORD};
use ilx_runtime::image::{Data, Patch};

pub(crate) struct DataWriter {
    /// The offset of this unit's first byte.
    start: usize,
    data: Data,
}

impl DataWriter {
    pub fn new() -> DataWriter {
        DataWriter { start: Routine::table_bytes(), data: Data::default() }
    }

    /// The offset of the next thing to be added. The runtime refuses data long before it overflows.
    pub fn end(&self) -> u32 {
        (self.start + self.data.bytes.len()) as u32
    }

    /// Adds `bytes` and then `spare` zeros, starting at a word.
    pub fn add(&mut self, bytes: impl IntoIterator<Item = u8>, spare: usize) -> u32 {
        let offset = self.end();
        self.data.bytes.extend(bytes);
        self.data.bytes.resize((self.data.bytes.len() + spare).next_multiple_of(WORD), 0);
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

    /// Makes word number `index` of what is at `offset` the address of the code or data at `target`.
    pub fn set_address(&mut self, offset: u32, index: usize, target: i32) {
        self.data.patches.push(Patch::Address { at: offset + (index * WORD) as u32, target });
    }

    /// Sets an item of the list at `offset`.
    pub fn set_item(&mut self, offset: u32, index: usize, item: u32) {
        let at = offset + (index * size_of::<u32>()) as u32;
        self.data.patches.push(Patch::Offset { at, target: item });
    }

    /// What has been written since the last time.
    pub fn finish_unit(&mut self) -> Data {
        self.start += self.data.bytes.len();
        std::mem::take(&mut self.data)
    }
}
