//! The data and the statics of a whole program, whatever units they were made for.

use std::mem::offset_of;
use std::sync::atomic::AtomicUsize;

use ilx_lower::ssa::Ty;
use ilx_lower::world::MethodIndex;
use ilx_runtime::abi::{Descriptor, Header, WORD};
use ilx_runtime::image::{CodeOffset, Data, Static};
use rustc_hash::{FxHashMap, FxHashSet};

use super::data::DataWriter;
use super::is_reference;

/// The word of a descriptor at which its methods start.
const FIRST_METHOD: usize = size_of::<Descriptor>() / WORD;

#[derive(Clone)]
pub(crate) struct Storage {
    pub data: DataWriter,
    /// By offset.
    descriptors: FxHashMap<u32, Built>,
    /// The entries and the capacity of each full display. A line of descendants shares one.
    full_displays: FxHashMap<u32, (Vec<u32>, usize)>,
    /// By the size of the elements that they hold; none for those that point to their memory.
    buffer_headers: FxHashMap<Option<u32>, Header>,
    host_object: Option<Header>,
    /// Those that this unit starts.
    statics: Vec<(u32, Static)>,
    static_count: u32,
    free_statics: Vec<u32>,
}

/// What later units build on of a descriptor.
#[derive(Clone, Default)]
struct Built {
    ancestry: Ancestry,
    /// The entries of its table of methods that are filled.
    fixed: FxHashSet<u32>,
    /// The offset and the entries of its table of generic methods.
    generic: (u32, Vec<Option<CodeOffset>>),
}

/// A descriptor's place in its hierarchy.
#[derive(Clone, Copy, Default)]
struct Ancestry {
    depth: u32,
    display: [u32; Descriptor::DISPLAY],
    full_display: Option<u32>,
}

/// The objects that a descriptor is for.
#[derive(Default)]
pub(super) struct Plan<'a> {
    /// The number by which the host asks about them.
    pub shape: Option<u32>,
    pub slots: &'a [Ty],
    pub element_size: Option<usize>,
    pub base: Option<Header>,
    pub method_count: u32,
    pub holds_frames: bool,
}

impl Storage {
    pub fn new() -> Storage {
        Storage {
            data: DataWriter::new(),
            descriptors: FxHashMap::default(),
            full_displays: FxHashMap::default(),
            buffer_headers: FxHashMap::default(),
            host_object: None,
            statics: Vec::new(),
            static_count: 0,
            free_statics: Vec::new(),
        }
    }

    /// The data and the statics that were made since the last time.
    pub fn finish_unit(&mut self) -> (Data, Vec<(u32, Static)>) {
        (self.data.finish_unit(), std::mem::take(&mut self.statics))
    }

    /// Whether no unit has failed since the last that was finished, leaving its data to the next.
    pub fn is_finished(&self) -> bool {
        self.data.is_finished() && self.statics.is_empty()
    }

    pub fn statics_in_use(&self) -> usize {
        self.static_count as usize - self.free_statics.len()
    }

    pub(super) fn add_static(&mut self, initial: Static) -> u32 {
        let index = self.free_statics.pop().unwrap_or(self.static_count);
        self.static_count = self.static_count.max(index + 1);
        self.statics.push((index, initial));
        index
    }

    pub fn free_static(&mut self, index: u32) {
        self.free_statics.push(index);
    }

    pub(super) fn buffer_header(&self, stride: u32) -> Header {
        self.buffer_headers[&Some(stride)]
    }

    /// The header of a buffer that holds elements of this size; or, for none, of one that has two
    /// slots, its length and the address of its memory, as a buffer that the host lends does.
    pub fn require_buffer(&mut self, stride: Option<u32>) -> Header {
        if let Some(&header) = self.buffer_headers.get(&stride) {
            return header;
        }
        let slots: &[Ty] = if stride.is_some() { &[] } else { &[Ty::I64; 2] };
        let element_size = stride.map(|stride| stride as usize);
        let plan = Plan { slots, element_size, ..Plan::default() };
        let header = Header::new(self.add_descriptor(plan), 0);
        self.buffer_headers.insert(stride, header);
        header
    }

    /// The header of the objects that own a value of the host's. No code tests for it.
    pub fn require_host_object(&mut self) -> Header {
        let slots = &[Ty::I64];
        let plan = Plan { slots, ..Plan::default() };
        let header = self.host_object.unwrap_or_else(|| Header::new(self.add_descriptor(plan), 0));
        *self.host_object.insert(header)
    }

    pub(super) fn add_descriptor(&mut self, plan: Plan) -> u32 {
        let slots = plan.slots.iter().enumerate();
        let references = slots.filter(|&(_, &ty)| is_reference(ty)).map(|(slot, _)| slot);
        let offsets: Vec<u32> = references.clone().map(|slot| (slot * WORD) as u32).collect();
        let list = self.data.add_list(&offsets, offsets.len());
        let is_small = plan.element_size.is_none() && plan.slots.len() < u64::BITS as usize;

        let offset = self.data.add([], (FIRST_METHOD + plan.method_count as usize) * WORD);
        let mut ancestry = plan.base.map_or_else(Ancestry::default, |base| {
            let base = self.descriptors[&base.descriptor_offset()].ancestry;
            Ancestry { depth: base.depth + 1, ..base }
        });
        if let Some(own) = ancestry.display.get_mut(ancestry.depth as usize) {
            *own = offset;
        } else {
            ancestry.full_display = Some(self.extend_display(&ancestry, offset));
        }
        self.descriptors.insert(offset, Built { ancestry, ..Built::default() });

        let distance_to = |target: u32| target.wrapping_sub(offset) as i32;
        let descriptor = Descriptor {
            small_words: if is_small { plan.slots.len() as u32 + 1 } else { 0 },
            stride: plan.element_size.unwrap_or(plan.slots.len() * WORD) as u32,
            reference_mask: if is_small { references.map(|slot| 2 << slot).sum() } else { 0 },
            display: ancestry.display,
            depth: ancestry.depth,
            full_display: ancestry.full_display.map_or(0, distance_to),
            references: distance_to(list),
            reference_count: offsets.len() as u32,
            shape: plan.shape.unwrap_or(u32::MAX),
            has_elements: plan.element_size.is_some(),
            holds_frames: plan.holds_frames,
            padding: [0; 2],
            generic_methods: AtomicUsize::new(0),
        };
        self.data.fill_in(offset, &descriptor.into_bytes());
        offset
    }

    /// The full display of `descriptor`, given its depth and its base's displays. The first child
    /// takes the next entry of its base's, so a long line of classes costs no more than its length.
    fn extend_display(&mut self, ancestry: &Ancestry, descriptor: u32) -> u32 {
        let depth = ancestry.depth as usize;
        let display = match ancestry.full_display.map(|it| (it, &self.full_displays[&it])) {
            Some((display, (entries, capacity))) if entries.len() == depth && *capacity > depth => {
                display
            }
            shared => {
                let entries = shared
                    .map_or(&ancestry.display[..], |(_, (entries, _))| &entries[..depth])
                    .to_vec();
                let display = self.data.add_list(&entries, 2 * depth);
                self.full_displays.insert(display, (entries, 2 * depth));
                display
            }
        };
        self.data.set_item(display, depth, descriptor);
        self.full_displays.get_mut(&display).expect("it was recorded").0.push(descriptor);
        display
    }

    /// Makes `code` a method of `descriptor`, unless it has that one. Tells whether it did.
    pub fn install(&mut self, descriptor: u32, index: MethodIndex, code: CodeOffset) -> bool {
        let built = self.descriptors.get_mut(&descriptor).expect("it is a descriptor");
        let index = match index {
            MethodIndex::Generic(index) => index as usize,
            MethodIndex::Fixed(index) => {
                let is_new = built.fixed.insert(index);
                if is_new {
                    self.data.set_address(descriptor, FIRST_METHOD + index as usize, code);
                }
                return is_new;
            }
        };
        let (table, entries) = &mut built.generic;
        if index >= entries.len() {
            // Other threads may be calling the other methods, so the new table is filled before the
            // descriptor points to it. Its length comes just before it.
            entries.resize((index + 1).next_power_of_two(), None);
            let length = (entries.len() as u64).to_le_bytes();
            *table = self.data.add(length, entries.len() * WORD) + WORD as u32;
            for (index, entry) in entries.iter().enumerate() {
                if let Some(code) = *entry {
                    self.data.set_address(*table, index, code);
                }
            }
            let word = offset_of!(Descriptor, generic_methods) / WORD;
            self.data.set_address(descriptor, word, *table as i32);
        }
        let is_new = entries[index].is_none();
        if is_new {
            entries[index] = Some(code);
            self.data.set_address(*table, index, code);
        }
        is_new
    }

    /// Forgets a method, and gives the offset of the word that must be cleared. There is none if the
    /// descriptor has been freed.
    pub fn uninstall(&mut self, descriptor: u32, index: MethodIndex) -> Option<u32> {
        let built = self.descriptors.get_mut(&descriptor)?;
        Some(match index {
            MethodIndex::Fixed(index) => {
                built.fixed.remove(&index);
                descriptor + ((FIRST_METHOD + index as usize) * WORD) as u32
            }
            MethodIndex::Generic(index) => {
                let (table, entries) = &mut built.generic;
                entries[index as usize] = None;
                *table + index * WORD as u32
            }
        })
    }

    /// Forgets whatever was at `extent`, and gives all the free space around it.
    pub fn free(&mut self, extent: std::ops::Range<u32>) -> std::ops::Range<u32> {
        self.descriptors.remove(&extent.start);
        self.full_displays.remove(&extent.start);
        self.data.free(extent)
    }
}
