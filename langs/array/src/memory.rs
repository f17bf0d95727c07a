//! Arrays in the host's memory, laid out as ILX's buffers are.

use std::alloc::{self, Layout};
use std::any::TypeId;
use std::borrow::Cow;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::pool::Pooled;
use crate::{Element, Error};

/// The bytes from one [colour](Memory::allocate) to the next: a page, and some lines of the cache.
const COLOUR_STEP: usize = 4096 + 7 * 64;

/// Elements that are the caller's own slice, or that this owns.
///
/// What [`Memory::allocate`] gives is not initialised: each back end writes every element of an
/// array before anything reads one, and drops it unread if that fails.
pub struct Memory<'a> {
    address: NonNull<u8>,
    len: usize,
    element: TypeId,
    /// What to free, which starts `skipped` bytes before `address`.
    allocation: Option<Layout>,
    skipped: usize,
    lender: PhantomData<&'a [u8]>,
}

// SAFETY: every `Element` is `Send`, and only kernels write through `address`.
unsafe impl Send for Memory<'_> {}
// SAFETY: every `Element` is `Sync`, and a launch of a kernel promises not to race.
unsafe impl Sync for Memory<'_> {}

impl<'a> Memory<'a> {
    /// Lends `elements`, or copies them if Rust lays them out in another way.
    pub fn borrow<T: Element>(elements: &'a [T]) -> Result<Memory<'a>, Error> {
        if T::IS_NATIVE {
            return Ok(Memory::of::<T>(NonNull::from(elements).cast(), elements.len(), None));
        }
        let (memory, size) = (Memory::allocate::<T>(elements.len(), None)?, T::EXTENT.size());
        // SAFETY: the memory is new, of this size, and zeroed because `T` is not native.
        let bytes = unsafe { std::slice::from_raw_parts_mut(memory.address(), size * memory.len) };
        elements.iter().zip(bytes.chunks_exact_mut(size)).for_each(|(x, bytes)| x.encode(bytes));
        Ok(memory)
    }

    pub fn from_vec<T: Element>(elements: Vec<T>) -> Result<Memory<'a>, Error> {
        if !T::IS_NATIVE {
            let copy = ManuallyDrop::new(Memory::borrow(&elements)?);
            return Ok(Memory::of::<T>(copy.address, copy.len, copy.allocation));
        }
        let elements = Box::leak(elements.into_boxed_slice());
        let (layout, len) = (Layout::for_value(elements), elements.len());
        Ok(Memory::of::<T>(NonNull::from(elements).cast(), len, (len > 0).then_some(layout)))
    }

    /// Large arrays of different colours have different low bits in their addresses. Processors
    /// compare only those bits at first, so a loop from one array to another that has the same
    /// would wait for each store, and take several times as long. One with a colour cannot become a
    /// `Vec` without a copy.
    pub fn allocate<T: Element>(len: usize, colour: Option<usize>) -> Result<Memory<'a>, Error> {
        const PERIOD: usize = 32 << 10;
        if len == 0 {
            return Ok(Memory::of::<T>(NonNull::<T>::dangling().cast(), 0, None));
        }
        let no_room = || Error::OutOfMemory { len, element: std::any::type_name::<T>() };
        let size = T::EXTENT.size().checked_mul(len).ok_or_else(no_room)?;
        let colour = colour.filter(|_| size > 2 * PERIOD);
        let size = size.saturating_add(colour.map_or(0, |_| PERIOD));
        let layout = Layout::from_size_align(size, T::EXTENT.align()).map_err(|_| no_room())?;
        // SAFETY: no element is empty, so the size is not zero.
        let address = unsafe {
            if T::IS_NATIVE { alloc::alloc(layout) } else { alloc::alloc_zeroed(layout) }
        };
        let address = NonNull::new(address).ok_or_else(no_room)?;
        prefer_huge_pages(address, size);
        let wanted = colour.map(|colour| (1 + colour % 7) * COLOUR_STEP);
        let skipped = wanted.map_or(0, |wanted| wanted.wrapping_sub(address.addr().get()) % PERIOD);
        // SAFETY: the allocation has `PERIOD` bytes to spare, unless none are skipped.
        let mut memory = Memory::of::<T>(unsafe { address.add(skipped) }, len, Some(layout));
        memory.skipped = skipped;
        Ok(memory)
    }

    fn of<T: Element>(address: NonNull<u8>, len: usize, allocation: Option<Layout>) -> Memory<'a> {
        let element = TypeId::of::<T>();
        Memory { address, len, element, allocation, skipped: 0, lender: PhantomData }
    }

    pub fn address(&self) -> *mut u8 {
        self.address.as_ptr()
    }

    /// Whether both are large, and start at nearly the same place in a mebibyte.
    pub fn looks_like(&self, other: &Memory) -> bool {
        const NEAR: usize = 512;
        let distance = self.address.addr().get().abs_diff(other.address.addr().get());
        self.len.min(other.len) > 1 << 14 && (distance + NEAR) % (1 << 20) < 2 * NEAR
    }

    /// Frees all but the start of an array that has no colour, which keeps another from its place.
    pub fn into_spacer(mut self) -> Memory<'a> {
        self.len = 0;
        if let Some(layout) = self.allocation.filter(|_| self.skipped == 0) {
            // SAFETY: the global allocator gave this address for this layout, and the size is not 0.
            let address = unsafe { alloc::realloc(self.address(), layout, COLOUR_STEP) };
            if let Some(address) = NonNull::new(address) {
                self.address = address;
                self.allocation = Layout::from_size_align(COLOUR_STEP, layout.align()).ok();
            }
        }
        self
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn elements<T: Element>(&self) -> Cow<'_, [T]> {
        assert_eq!(self.element, TypeId::of::<T>(), "memory is read as the type that it holds");
        if T::IS_NATIVE {
            // SAFETY: these are `len` aligned `T`s. Kernels store no invalid `bool` or `char`.
            return unsafe { std::slice::from_raw_parts(self.address().cast(), self.len) }.into();
        }
        let size = T::EXTENT.size();
        // SAFETY: the memory is of this size, and its padding was zeroed.
        let bytes = unsafe { std::slice::from_raw_parts(self.address(), size * self.len) };
        bytes.chunks_exact(size).map(|bytes| T::decode(bytes).expect("a valid element")).collect()
    }

    pub fn into_vec<T: Element>(self) -> Vec<T> {
        match self.elements::<T>() {
            Cow::Borrowed(_) if self.allocation == Layout::array::<T>(self.len).ok() => {
                let this = ManuallyDrop::new(self);
                // SAFETY: it owns `len` `T`s, allocated with just their size and alignment.
                unsafe { Vec::from_raw_parts(this.address().cast(), this.len, this.len) }
            }
            elements => elements.into_owned(),
        }
    }
}

impl Pooled for Arc<Memory<'_>> {
    fn is_free(&self) -> bool {
        Arc::strong_count(self) == 1
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        if let Some(layout) = self.allocation {
            // SAFETY: the global allocator gave this address for this layout.
            unsafe { alloc::dealloc(self.address().sub(self.skipped), layout) };
        }
    }
}

/// Touching a new array one small page at a time takes longer than most loops that fill one.
fn prefer_huge_pages(address: NonNull<u8>, size: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = address.align_offset(HUGE_PAGE);
    let whole = size.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        #[cfg(target_os = "linux")]
        // SAFETY: the range is inside the allocation, and advice changes no contents.
        unsafe {
            libc::madvise(address.add(skipped).as_ptr().cast(), whole, libc::MADV_HUGEPAGE);
        }
    }
}
