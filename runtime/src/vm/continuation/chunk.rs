//! Frames in the heap.

use std::mem::offset_of;
use std::ptr::null_mut;

use super::{BLOCK, Caller, Link, copy_below};
use crate::vm::context::Handler;
use crate::vm::memory::WORD;
use crate::vm::object::ELEMENTS;
use crate::vm::stack::Stack;

const BITS: usize = usize::BITS as usize;

/// The start of an object that holds a stretch of the stack, just as it was:
///
/// ```text
/// | Chunk | marks | what has been thawed | Caller | frames |
/// ```
///
/// The *marks* are a bit for each word, counted from the end, that says whether the collector must
/// see it. Most chunks are resumed before any collection, so only the first finds them.
/// Until then their first word links the list of such chunks.
///
/// A continuation is the chunk that a `suspend` left. It is the only kind that compiled code sees.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Chunk {
    header: usize,
    /// In words, as an array's.
    length: usize,
    /// The frames that follow, up to the next record.
    pub(super) next: *mut Chunk,
    /// That record, if a continuation was [split](super::freeze) there.
    pub(super) outer: *mut Chunk,
    /// The address of the stack that the start of the object stands for. It may have wrapped.
    pub(super) base: usize,
    /// The offset of the [`Caller`], or 0 once all has been thawed.
    pub(super) start: usize,
    /// How many bytes of frames are to be thawed next.
    pub(crate) piece: u32,
    /// How much stack it takes to resume a continuation; 0 once it is spent.
    pub stack_bytes: u32,
}

impl Chunk {
    /// How much stack a thaw needs besides its frames.
    pub(crate) const ROOM: usize = size_of::<Caller>() + BLOCK;

    /// The size of one that holds this many bytes.
    #[inline(always)]
    pub(super) fn size_for(bytes: usize) -> usize {
        size_of::<Chunk>() + bytes.div_ceil(BITS * WORD) * WORD + bytes
    }

    /// Fills one of [the size](Chunk::size_for) for `bytes` with that many from `caller` on, which are
    /// all to be thawed at once.
    ///
    /// # Safety
    /// `this` has room for that, and they are on the stack.
    #[inline(always)]
    pub(super) unsafe fn fill(
        this: *mut Chunk,
        header: usize,
        caller: *const Caller,
        bytes: usize,
    ) {
        let size = Chunk::size_for(bytes);
        let chunk = Chunk {
            header,
            length: (size - ELEMENTS) / WORD,
            next: null_mut(),
            outer: null_mut(),
            base: (caller as usize).wrapping_sub(size - bytes),
            start: size - bytes,
            piece: (bytes - size_of::<Caller>()) as u32,
            stack_bytes: 0,
        };
        // SAFETY: the caller's promise.
        unsafe {
            // The start covers what the copy writes below the frames.
            const { assert!(size_of::<Chunk>() + WORD >= BLOCK) };
            copy_below(caller as usize + bytes, this as usize + size, bytes);
            this.write(chunk);
        }
    }

    /// The offset of the end of its frames.
    #[inline(always)]
    pub(super) fn end(&self) -> usize {
        ELEMENTS + self.length * WORD
    }

    /// How many bytes of frames are left.
    #[inline(always)]
    pub(super) fn bytes(&self) -> usize {
        self.end() - self.start - size_of::<Caller>()
    }

    /// # Safety
    /// `this` is a chunk with something left.
    #[inline(always)]
    pub(super) unsafe fn caller(this: *mut Chunk) -> *mut Caller {
        // SAFETY: the caller's promise.
        unsafe { this.byte_add((*this).start).cast() }
    }

    /// Its copy of what was at `address` on the stack, unless that is beyond its frames.
    ///
    /// # Safety
    /// `this` is a chunk, and the address is not before its frames.
    #[inline(always)]
    unsafe fn copy_of<T>(this: *mut Chunk, address: usize) -> Option<*mut T> {
        // SAFETY: the caller's promise.
        unsafe {
            let offset = address.wrapping_sub((*this).base);
            (offset < (*this).end()).then(|| this.byte_add(offset).cast())
        }
    }

    /// The link to each of its frames, innermost first.
    ///
    /// # Safety
    /// `this` is a chunk with something left, and no collection comes while this is used.
    #[inline(always)]
    unsafe fn links(this: *mut Chunk) -> impl Iterator<Item = Link> {
        // SAFETY: the caller's promise. A frame starts with the link to the next.
        unsafe {
            let mut link = (*Chunk::caller(this)).link;
            std::iter::from_fn(move || {
                let next = Chunk::copy_of::<Link>(this, link.frame)?;
                Some(std::mem::replace(&mut link, *next))
            })
        }
    }

    /// Makes its next piece the fewest frames that have `wanted` bytes, or all if that is few more.
    ///
    /// # Safety
    /// `this` is a chunk of frames without records, which ran on `stack`.
    #[inline(always)]
    pub(super) unsafe fn cut(this: *mut Chunk, wanted: usize, stack: &mut Stack) {
        // SAFETY: the caller's promise.
        unsafe {
            let mut piece = (*this).bytes();
            if piece > 2 * wanted {
                let first = (*this).base.wrapping_add((*this).start + size_of::<Caller>());
                let length = |link: Link| link.frame + size_of::<Link>() - first;
                if let Some(last) = Chunk::links(this).find(|&link| length(link) >= wanted) {
                    piece = length(last) + stack.site(last.return_address).argument_bytes as usize;
                }
            }
            (*this).piece = piece as u32;
        }
    }

    /// Marks each reference, and each return address, which keeps its code alive.
    ///
    /// # Safety
    /// `this` is a chunk of frames that ran on `stack`.
    pub(super) unsafe fn map(this: *mut Chunk, stack: &mut Stack) {
        // SAFETY: the caller's promise.
        unsafe {
            if (*this).start == 0 {
                return;
            }
            Chunk::marks(this).fill(0);
            for Link { frame, return_address } in Chunk::links(this) {
                stack.site(return_address).for_each_root(frame, |root| Chunk::mark(this, root));
                Chunk::mark(this, frame + offset_of!(Link, return_address));
            }
        }
    }

    /// Its link in the list of those that have not been mapped.
    #[inline(always)]
    pub(super) fn earlier(this: *mut Chunk) -> *mut *mut Chunk {
        this.wrapping_add(1).cast()
    }

    /// Those of the marks that belong to what is left.
    ///
    /// # Safety
    /// `this` is a chunk with something left.
    #[inline(always)]
    pub(super) unsafe fn marks<'a>(this: *mut Chunk) -> &'a mut [usize] {
        // SAFETY: they follow its start.
        unsafe {
            let count = ((*this).bytes() / WORD).div_ceil(BITS);
            std::slice::from_raw_parts_mut(this.add(1).cast(), count)
        }
    }

    /// Shows the collector the word that was at `address` on the stack.
    ///
    /// # Safety
    /// `this` is a chunk, and that word of its frames is null, an object or a return address.
    #[inline(always)]
    pub(super) unsafe fn mark(this: *mut Chunk, address: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            let word = ((*this).end() - address.wrapping_sub((*this).base)) / WORD - 1;
            Chunk::marks(this)[word / BITS] |= 1 << (word % BITS);
        }
    }

    /// Visits the address of each reference and return address.
    ///
    /// # Safety
    /// `this` is a chunk that has been mapped.
    #[inline(always)]
    pub(crate) unsafe fn for_each_reference(this: *mut Chunk, mut visit: impl FnMut(usize)) {
        // SAFETY: the caller's promise.
        let (chunk, this) = (unsafe { *this }, this as usize);
        if chunk.start == 0 {
            return;
        }
        visit(this + offset_of!(Chunk, next));
        visit(this + offset_of!(Chunk, outer));
        visit(this + chunk.start + offset_of!(Caller, link.return_address));
        // SAFETY: as above.
        for (index, &(mut marks)) in unsafe { Chunk::marks(this as *mut Chunk) }.iter().enumerate()
        {
            while marks != 0 {
                let distance = (index * BITS + marks.trailing_zeros() as usize + 1) * WORD;
                if distance > chunk.bytes() {
                    return;
                }
                visit(this + chunk.end() - distance);
                marks &= marks - 1;
            }
        }
    }

    /// `first` and the chunks that follow it.
    ///
    /// # Safety
    /// It is null or a chunk with something left, and no collection comes while this is used.
    unsafe fn list(first: *mut Chunk) -> impl Iterator<Item = *mut Chunk> {
        // SAFETY: the caller's promise.
        let next = |&chunk: &*mut Chunk| (!chunk.is_null()).then(|| unsafe { (*chunk).next });
        std::iter::successors(Some(first), next).take_while(|chunk| !chunk.is_null())
    }

    /// Where the frames of that list wait, innermost first.
    ///
    /// # Safety
    /// As for [`Chunk::list`].
    pub(crate) unsafe fn return_addresses(first: *mut Chunk) -> impl Iterator<Item = usize> {
        // SAFETY: the caller's promise.
        unsafe {
            Chunk::list(first).flat_map(|chunk| Chunk::links(chunk)).map(|link| link.return_address)
        }
    }

    /// The first of that list in which a guarded call waits, whose handler becomes its innermost.
    ///
    /// # Safety
    /// As for [`Chunk::list`].
    pub(crate) unsafe fn unlink_to_guard(first: *mut Chunk) -> Option<*mut Chunk> {
        // SAFETY: the caller's promise. The chain of handlers runs through its frames.
        unsafe {
            Chunk::list(first).find(|&chunk| {
                let mut address = (*Chunk::caller(chunk)).handler;
                while let Some(handler) = Chunk::copy_of::<Handler>(chunk, address) {
                    if (*handler).frame_pointer & Handler::GUARD != 0 {
                        (*Chunk::caller(chunk)).handler = address;
                        return true;
                    }
                    address = (*handler).outer;
                }
                false
            })
        }
    }
}
