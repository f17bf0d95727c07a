//! The layout of objects, and the descriptors that their headers point to.
//!
//! An object is a header and then a word for each slot. An array or string is a header, a length,
//! and its elements: of their natural size if they have one slot, else a word for each slot.
//! A scalar narrower than its word sits in the low bytes, and the rest of the word means nothing.

use std::sync::atomic::AtomicUsize;

use serde::{Deserialize, Serialize};

use super::continuation::Chunk;
use super::memory::{WORD, read};
use crate::region::Origin;

/// The address of an object, or 0 for null. Any collection may move the object.
pub(crate) type Ref = usize;

/// The offset of the length in an array, string or buffer.
pub const LENGTH: usize = WORD;
/// The offset of the first element in an array or string, and in a local or private buffer.
pub const ELEMENTS: usize = 2 * WORD;
/// The offset of the address of the memory in a global or constant buffer.
pub const MEMORY: usize = 2 * WORD;

pub const fn slot_offset(slot: u32) -> usize {
    WORD + slot as usize * WORD
}

/// The slots of an ephemeron. Its descriptor lists none as a reference.
#[derive(Clone, Copy)]
pub(crate) enum WeakSlot {
    Key,
    Value,
    /// 1, until a collection clears it and the other two.
    IsAlive,
}

impl WeakSlot {
    pub const fn offset(self) -> usize {
        slot_offset(self as u32)
    }
}

/// The first word of an object: its descriptor's offset in the program's region, with its case
/// number in the high half. Either half compares with an immediate. An object's identity hash, once it
/// has one, takes the bytes of the high half that its type's cases do not need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header(pub usize);

impl Header {
    pub const TAG_OFFSET: usize = 4;

    /// # Safety
    /// `object` is a live object.
    #[inline(always)]
    pub(crate) unsafe fn of(object: Ref) -> Header {
        // SAFETY: an object starts with its header.
        Header(unsafe { read(object) })
    }

    pub fn new(descriptor: u32, tag: u32) -> Header {
        Header(descriptor as usize | (tag as usize) << 32)
    }

    /// The case, in a union that has this many.
    pub(crate) fn tag(self, case_count: usize) -> usize {
        (self.0 >> (8 * Header::TAG_OFFSET)) % case_count.next_power_of_two()
    }

    #[inline(always)]
    pub fn descriptor_offset(self) -> u32 {
        self.0 as u32
    }

    /// # Safety
    /// The program at `origin` made this header, and outlives `'a`.
    #[inline(always)]
    pub(crate) unsafe fn descriptor<'a>(self, origin: Origin) -> &'a Descriptor {
        // SAFETY: a program keeps its descriptors until it is dropped.
        unsafe { &*(origin.data(self.descriptor_offset()) as *const Descriptor) }
    }
}

/// What all objects of one shape share. The addresses of its methods follow it.
#[repr(C)]
pub struct Descriptor {
    /// The size in words of an object whose slots `reference_mask` covers; otherwise 0.
    pub small_words: u32,
    /// The size in bytes of each element; or of an object's slots together.
    pub stride: u32,
    /// Bit `i` is set if word `i` of a small object, counting the header, is a reference.
    pub reference_mask: u64,
    /// The offsets of its outermost ancestors' descriptors and its own, by depth, then zeros.
    pub display: [u32; Descriptor::DISPLAY],
    pub depth: u32,
    /// How far on from here is a display that has all `depth + 1` entries, if `display` does not.
    pub full_display: i32,
    /// How far on from here are the `u32` offsets of the references in an element, or in the slots.
    pub references: i32,
    pub reference_count: u32,
    /// The index of its shape, for the host.
    pub shape: u32,
    pub has_elements: bool,
    /// Whether its objects are [`Chunk`]s, whose elements are words.
    pub holds_frames: bool,
    pub padding: [u8; 2],
    /// The address of its table of generic methods, which later units replace by longer ones.
    pub generic_methods: AtomicUsize,
}

impl Descriptor {
    pub const DISPLAY: usize = 6;

    /// Its bytes, as an image holds them.
    pub fn into_bytes(self) -> [u8; size_of::<Descriptor>()] {
        const { assert!(size_of::<Descriptor>() == 72, "every byte is in a field") };
        // SAFETY: so all are initialised.
        unsafe { std::mem::transmute(self) }
    }

    /// The list of `u32`s that is `distance` bytes on.
    fn list(&self, distance: i32) -> *const u32 {
        (std::ptr::from_ref(self) as usize).wrapping_add_signed(distance as isize) as *const u32
    }

    /// The offset of the descriptor of its ancestor at `depth`, which is no more than its own.
    fn ancestor(&self, depth: u32) -> u32 {
        match self.display.get(depth as usize) {
            Some(&offset) => offset,
            // SAFETY: a shape this deep has a full display, of more than `depth` entries.
            None => unsafe { *self.list(self.full_display).add(depth as usize) },
        }
    }

    /// The size of an array of `length` elements, unless it overflows.
    pub(crate) fn array_size(&self, length: usize) -> Option<usize> {
        let elements = length.checked_mul(self.stride as usize)?;
        elements.checked_add(ELEMENTS)?.checked_next_multiple_of(WORD)
    }

    /// # Safety
    /// This describes `object`.
    #[inline(always)]
    pub(crate) unsafe fn size_of(&self, object: Ref) -> usize {
        if self.has_elements {
            // SAFETY: an object with elements has a length.
            let length = unsafe { read(object + LENGTH) };
            (ELEMENTS + length * self.stride as usize).next_multiple_of(WORD)
        } else {
            WORD + self.stride as usize
        }
    }

    pub(crate) fn reference_offsets(&self) -> &[u32] {
        if self.reference_count == 0 {
            return &[];
        }
        let start = self.list(self.references);
        // SAFETY: the list was written with the descriptor, and never changes.
        unsafe { std::slice::from_raw_parts(start, self.reference_count as usize) }
    }

    /// Visits the address of each slot of `object` that holds a reference.
    ///
    /// # Safety
    /// This describes `object`.
    #[inline(always)]
    pub(crate) unsafe fn for_each_reference(&self, object: Ref, mut visit: impl FnMut(usize)) {
        if self.small_words != 0 {
            let mut mask = self.reference_mask;
            while mask != 0 {
                visit(object + mask.trailing_zeros() as usize * WORD);
                mask &= mask - 1;
            }
        } else if self.reference_count != 0 {
            let (first, count) = match self.has_elements {
                // SAFETY: an object with elements has a length.
                true => (object + ELEMENTS, unsafe { read(object + LENGTH) }),
                false => (object + WORD, 1),
            };
            let offsets = self.reference_offsets();
            for element in (0..count).map(|index| first + index * self.stride as usize) {
                offsets.iter().for_each(|&offset| visit(element + offset as usize));
            }
        } else if self.holds_frames {
            // SAFETY: the caller's promise.
            unsafe { Chunk::for_each_reference(object as *mut Chunk, visit) };
        }
    }

    /// Whether this shape is `ancestor` or extends it.
    pub(crate) extern "C" fn extends(&self, ancestor: &Descriptor) -> bool {
        let depth = ancestor.depth;
        depth <= self.depth && self.ancestor(depth) == ancestor.ancestor(depth)
    }
}

/// The bytes of a string or of an `array<u8>`.
///
/// # Safety
/// `object` is one of those, and nothing moves or changes it during `'a`.
pub(crate) unsafe fn bytes<'a>(object: Ref) -> &'a [u8] {
    // SAFETY: as many bytes as the length says follow it.
    unsafe { std::slice::from_raw_parts((object + ELEMENTS) as *const u8, read(object + LENGTH)) }
}
