//! Frames in the heap.

use std::mem::offset_of;
use std::ptr::null_mut;

use super::Prompt;
use crate::vm::context::{Context, Handler};
use crate::vm::memory::{WORD, read};
use crate::vm::object::ELEMENTS;

const BITS: usize = usize::BITS as usize;

/// How a frame starts: with the way back to its caller.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub frame: usize,
    pub return_address: usize,
}

/// The start of an object that holds a few adjacent frames, or one [`Prompt`]. Their words follow,
/// and then a bit for each that says whether the collector must see it. Their addresses of the stack
/// have become offsets from their first word, and one past their last ends a chain.
///
/// A continuation is the chunk that starts with the registers of the `suspend`. It is the only kind
/// that compiled code sees.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Chunk {
    pub(super) header: usize,
    /// In words, as an array's.
    pub(super) length: usize,
    /// The frames that follow, up to the next record.
    pub(super) next: *mut Chunk,
    /// That record, for a continuation or a record that is not the outermost of its continuation.
    pub(super) outer: *mut Chunk,
    /// The innermost frame, and where it goes on.
    pub(super) innermost: Link,
    /// The innermost [`Handler`].
    pub(super) handler: usize,
    /// The size of its frames.
    pub(crate) bytes: u32,
    /// How much stack it takes to resume a continuation; 0 once it is spent.
    pub stack_bytes: u32,
}

impl Chunk {
    /// The size of one with this many bytes of frames.
    #[inline(always)]
    pub(super) fn size_for(bytes: usize) -> usize {
        size_of::<Chunk>() + bytes + (bytes / WORD).div_ceil(BITS) * WORD
    }

    /// Writes the start of one of [this size](Chunk::size_for), with no word marked.
    ///
    /// # Safety
    /// `this` has room for that.
    #[inline(always)]
    pub(super) unsafe fn start(this: *mut Chunk, header: usize, bytes: usize) {
        let none = Link { frame: usize::MAX, return_address: 0 };
        let chunk = Chunk {
            header,
            length: (Chunk::size_for(bytes) - ELEMENTS) / WORD,
            next: null_mut(),
            outer: null_mut(),
            innermost: none,
            handler: usize::MAX,
            bytes: bytes as u32,
            stack_bytes: 0,
        };
        // SAFETY: the caller's promise.
        unsafe {
            this.write(chunk);
            Chunk::clear_marks(this);
        }
    }

    #[inline(always)]
    pub(super) fn frames(this: *mut Chunk) -> *mut u8 {
        this.wrapping_add(1).cast()
    }

    /// # Safety
    /// `this` is a chunk.
    #[inline(always)]
    unsafe fn marks<'a>(this: *mut Chunk) -> &'a mut [usize] {
        // SAFETY: they follow its frames.
        unsafe {
            let bytes = (*this).bytes as usize;
            let start = Chunk::frames(this).add(bytes).cast();
            std::slice::from_raw_parts_mut(start, (bytes / WORD).div_ceil(BITS))
        }
    }

    /// # Safety
    /// `this` is a chunk.
    #[inline(always)]
    unsafe fn clear_marks(this: *mut Chunk) {
        // SAFETY: the caller's promise.
        match unsafe { Chunk::marks(this) } {
            // Most have one word, which is not worth a call of `memset`.
            [only] => *only = 0,
            many => many.fill(0),
        }
    }

    /// Shows the collector the word at `offset` in the frames.
    ///
    /// # Safety
    /// `this` is a chunk, and that word is null, an object or a return address.
    #[inline(always)]
    pub(super) unsafe fn mark(this: *mut Chunk, offset: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            *Chunk::marks(this).get_unchecked_mut(offset / WORD / BITS) |=
                1 << (offset / WORD % BITS)
        };
    }

    /// Visits the address of each reference, and of each return address, which keeps its code alive.
    ///
    /// # Safety
    /// `this` is a chunk.
    #[inline(always)]
    pub(crate) unsafe fn for_each_reference(this: *mut Chunk, mut visit: impl FnMut(usize)) {
        let own = [
            offset_of!(Chunk, next),
            offset_of!(Chunk, outer),
            offset_of!(Chunk, innermost.return_address),
        ];
        own.into_iter().for_each(|offset| visit(this as usize + offset));
        // SAFETY: the caller's promise.
        for (index, &(mut marks)) in unsafe { Chunk::marks(this) }.iter().enumerate() {
            while marks != 0 {
                let word = index * BITS + marks.trailing_zeros() as usize;
                visit(Chunk::frames(this) as usize + word * WORD);
                marks &= marks - 1;
            }
        }
    }

    /// Makes a continuation that has been thawed hold nothing.
    ///
    /// # Safety
    /// `this` is a chunk.
    #[inline(always)]
    pub(super) unsafe fn spend(this: *mut Chunk) {
        // SAFETY: the caller's promise.
        unsafe {
            (*this).stack_bytes = 0;
            (*this).next = null_mut();
            (*this).outer = null_mut();
            Chunk::clear_marks(this);
        }
    }

    /// Copies the frames to just above `prompt`, which becomes the innermost and keeps the chunks
    /// that follow. Gives the link to the innermost frame.
    ///
    /// # Safety
    /// `this` holds frames, and that part of the stack is free.
    #[inline(always)]
    pub(super) unsafe fn thaw(
        this: *mut Chunk,
        prompt: *mut Prompt,
        context: &mut Context,
    ) -> Link {
        // SAFETY: the caller's promise. Each offset within the frames is that of a link or a handler.
        unsafe {
            let Chunk { next, innermost, handler, bytes, .. } = *this;
            let bytes = bytes as usize;
            let start = prompt as usize - bytes;
            (start as *mut u8).copy_from_nonoverlapping(Chunk::frames(this), bytes);

            let mut link = (start + innermost.frame) as *mut Link;
            while (*link).frame < bytes {
                (*link).frame += start;
                link = (*link).frame as *mut Link;
            }
            *link = super::link_to(prompt);

            let (mut offset, mut last) = (handler, &raw mut context.handler);
            while offset < bytes {
                let handler = (start + offset) as *mut Handler;
                (*handler).shift(start);
                *last = handler as usize;
                (offset, last) = ((*handler).outer, &raw mut (*handler).outer);
            }
            *last = prompt as usize;

            (*prompt).rest = next;
            context.prompt = prompt;
            Link { frame: start + innermost.frame, ..innermost }
        }
    }

    /// `first` and the chunks that follow it.
    ///
    /// # Safety
    /// It is null or a chunk, and no collection comes while this is used.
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
        // SAFETY: the caller's promise. Each offset within the frames is that of a link.
        unsafe {
            Chunk::list(first).flat_map(|chunk| {
                let is_inside = move |link: &Link| link.frame < (*chunk).bytes as usize;
                let caller = move |link: &Link| {
                    is_inside(link).then(|| *Chunk::frames(chunk).add(link.frame).cast::<Link>())
                };
                let links = std::iter::successors(Some((*chunk).innermost), caller);
                links.take_while(is_inside).map(|link| link.return_address)
            })
        }
    }

    /// The first of that list in which a guarded call waits.
    ///
    /// # Safety
    /// As for [`Chunk::list`].
    pub(crate) unsafe fn find_guard(first: *mut Chunk) -> Option<*mut Chunk> {
        // SAFETY: the caller's promise. Each offset within the frames is that of a handler.
        unsafe {
            Chunk::list(first).find(|&chunk| {
                let mut offset = (*chunk).handler;
                while offset < (*chunk).bytes as usize {
                    let handler = Chunk::frames(chunk) as usize + offset;
                    if read(handler + offset_of!(Handler, frame_pointer)) & Handler::GUARD != 0 {
                        return true;
                    }
                    offset = read(handler + offset_of!(Handler, outer));
                }
                false
            })
        }
    }
}

impl Handler {
    /// Adds `distance` to the two addresses of its own frame, which may wrap.
    #[inline(always)]
    pub(super) fn shift(&mut self, distance: usize) {
        self.frame_pointer = self.frame_pointer.wrapping_add(distance);
        self.stack_pointer = self.stack_pointer.wrapping_add(distance);
    }
}
