//! Walks over the frames of compiled code.
//!
//! A minor collection must not scan a deep stack again and again. So it *marks* some of the frames
//! below which every reference is old, by replacing the return address into each with a stub that
//! unmarks it. A later walk stops at the first mark that it meets: nothing from there down has run
//! since. Throws, traps and tail calls need do nothing, because a mark that they skip is never met.

use super::context::Context;
use super::continuation::{Chunk, Prompt};
use super::memory::{WORD, read, write};
use super::origins::{self, Origins};
use super::sites::{Found, Sites};
use super::stack_memory::StackMemory;
use crate::arch::marked_return;
use crate::image::SiteKind;

/// A frame whose callee returns to it through `marked_return`.
#[repr(C)]
pub struct Marker {
    pub frame: usize,
    pub return_address: usize,
}

pub(super) struct Stack {
    /// What the outermost call has borrowed, while it runs.
    pub memory: Option<Box<StackMemory>>,
    context: *mut Context,
    sites: Sites,
    /// Outermost first. The context says how many of them have not been returned through.
    markers: Vec<Marker>,
    frames_per_marker: usize,
    /// The callees of the frames that the current collection may mark.
    candidates: Vec<usize>,
    pub origins: Origins,
}

/// A compiled frame that waits for a call.
pub(super) struct Frame {
    pub pointer: usize,
    callee: usize,
    pub site: Found,
}

impl Stack {
    pub fn new(sites: Sites, frames_per_marker: usize, context: *mut Context) -> Stack {
        let (markers, candidates, origins) = Default::default();
        Stack { memory: None, context, sites, markers, frames_per_marker, candidates, origins }
    }

    /// Borrows room for `size` bytes of frames, for the outermost call, and gives its top.
    ///
    /// # Safety
    /// `context` is this stack's own, which the caller has at hand.
    #[inline(always)]
    pub unsafe fn borrow_memory(
        &mut self,
        size: usize,
        context: *mut Context,
    ) -> std::io::Result<usize> {
        let memory = StackMemory::borrow(size)?;
        let top = memory.top();
        // SAFETY: the context outlives its stack.
        unsafe { (*context).stack_limit = memory.limit() };
        // There was none, so nothing needs dropping.
        std::mem::forget(self.memory.replace(memory));
        Ok(top)
    }

    #[inline(always)]
    pub fn give_back_memory(&mut self) {
        if let Some(memory) = self.memory.take() {
            memory.give_back();
        }
    }

    /// Lets compiled code run with this stack pointer, unless that is an overflow.
    #[inline]
    pub fn make_room(&mut self, pointer: usize) -> bool {
        self.memory.as_mut().is_some_and(|memory| {
            let has_room = memory.make_room(pointer);
            // SAFETY: the context outlives its stack.
            unsafe { (*self.context).stack_limit = memory.limit() };
            has_room
        })
    }

    /// Whether the running call has overflowed the stack since it was last trimmed.
    pub fn has_overflowed(&self) -> bool {
        self.memory.as_ref().is_some_and(|memory| memory.has_overflowed)
    }

    /// Gives back what a deeper recursion committed, and says whether there was any.
    pub fn trim(&mut self) -> bool {
        let frame = self.exit_frame();
        self.memory.as_mut().is_some_and(|memory| {
            let is_trimmed = memory.trim(frame);
            // SAFETY: the context outlives its stack.
            unsafe { (*self.context).stack_limit = memory.limit() };
            is_trimmed
        })
    }

    /// Gives back the pages that deeper frames have touched, in this call or the thread's last.
    pub fn release_unused(&mut self) {
        self.trim();
        match &self.memory {
            Some(memory) => memory.release_below_caller(),
            None => StackMemory::release_last(),
        }
    }

    /// Frees what speeds up the next walk.
    pub fn forget_sites(&mut self) {
        self.sites.forget();
    }

    /// How many bytes the frames take.
    pub fn depth(&self) -> usize {
        self.memory.as_ref().map_or(0, |memory| memory.top() - self.exit_frame())
    }

    fn exit_frame(&self) -> usize {
        // SAFETY: the context outlives its stack.
        unsafe { (*self.context).exit_frame }
    }

    /// The kind of the call through which compiled code has just left.
    pub fn exit_site(&mut self) -> SiteKind {
        self.caller_of(self.exit_frame()).expect("compiled code is running").site.kind
    }

    /// The sites at which the program's frames wait, innermost first. That includes those that are
    /// frozen in a prompt, and not those that a mask hides.
    pub fn sites(&mut self) -> impl Iterator<Item = Found> {
        let mut callee = self.exit_frame();
        // SAFETY: a frame that waits at a prompt's site is one, and nothing collects while this
        // borrows the stack.
        unsafe {
            let mut frozen = Chunk::return_addresses(std::ptr::null_mut());
            std::iter::from_fn(move || {
                if let Some(return_address) = frozen.next() {
                    return Some(self.sites.find(return_address));
                }
                let frame = self.caller_of(callee)?;
                callee = frame.as_callee();
                if let SiteKind::Prompt = frame.site.kind {
                    let record = &*Prompt::of_frame(frame.pointer);
                    frozen = Chunk::return_addresses(record.rest);
                    if record.is_mask() {
                        callee = Prompt::frame(record.target);
                    }
                }
                Some(frame.site)
            })
        }
    }

    /// As [`Stack::sites`], as they were when the exception that is being thrown began at `origin`.
    pub fn sites_from(&mut self, origin: usize) -> impl Iterator<Item = Found> {
        let addresses = self.origins.return_addresses(origin);
        let first: Vec<Found> = addresses.into_iter().map(|it| self.sites.find(it)).collect();
        // The frame that rethrows is the last of those.
        let (skipped, rest) = match first.len() {
            0 => (0, usize::MAX),
            _ => (1, if origins::is_full(origin) { 0 } else { usize::MAX }),
        };
        first.into_iter().chain(self.sites().skip(skipped).take(rest))
    }

    /// Adds to `origin` the frames from the caller of `callee` out to `last`. A known origin has the
    /// first of those already.
    ///
    /// # Safety
    /// Both are live frames, and only compiled ones lie between them.
    #[inline(always)]
    pub unsafe fn extend_origin(
        &mut self,
        mut origin: usize,
        mut callee: usize,
        last: usize,
    ) -> usize {
        // SAFETY: a frame starts with its caller's pointer.
        unsafe {
            if origin != 0 {
                callee = read(callee);
            }
            while callee != last && !origins::is_full(origin) {
                origin = self.origins.extend(origin, self.return_address(callee));
                callee = read(callee);
            }
        }
        origin
    }

    /// Comes after the code at the addresses that `is_freed` picks has been freed.
    pub fn forget_code(&mut self, is_freed: impl Fn(usize) -> bool) {
        self.sites.forget();
        self.origins.forget(is_freed);
    }

    /// Visits the address of every root.
    pub fn for_each_root(&mut self, mut visit: impl FnMut(usize)) {
        self.frames().for_each(|frame| frame.site.for_each_root(frame.pointer, &mut visit));
    }

    /// Visits the address of every root that may be young. `visit` says whether it still is.
    #[inline]
    pub fn for_each_recent_root(&mut self, mut visit: impl FnMut(usize) -> bool) {
        // SAFETY: the context outlives its stack.
        unsafe { (*self.context).for_each_changed_handler(&mut visit) };
        let (mut callee, mut since_candidate, mut kept_markers) = (self.exit_frame(), 0, 0);
        while let Some(frame) = self.caller_of(callee) {
            if is_marked(frame.callee) {
                kept_markers = self.marker_index(frame.pointer) + 1;
                break;
            }
            since_candidate += 1;
            if since_candidate > self.frames_per_marker {
                since_candidate = 0;
                self.candidates.push(frame.callee);
            }
            let mut holds_young = false;
            frame.site.for_each_root(frame.pointer, |root| holds_young |= visit(root));
            if holds_young {
                self.candidates.clear();
            }
            callee = frame.as_callee();
        }
        self.markers.truncate(kept_markers);
        for callee in self.candidates.drain(..).rev() {
            // SAFETY: `callee` is a live frame, which starts with its caller's pointer and its
            // return address. It is not the innermost, so its call may change `marked_return`'s
            // scratch registers.
            unsafe {
                let (frame, return_address) = (read(callee), read(callee + WORD));
                self.markers.push(Marker { frame, return_address });
                write(callee + WORD, marked_return as *const () as usize);
            }
        }
        // SAFETY: the context outlives its stack.
        unsafe { (*self.context).markers_end = self.markers.as_ptr_range().end };
    }

    /// Every frame, masked or not, innermost first.
    pub fn frames(&mut self) -> impl Iterator<Item = Frame> {
        let mut callee = self.exit_frame();
        std::iter::from_fn(move || self.caller_of(callee).inspect(|f| callee = f.as_callee()))
    }

    /// `callee` is a live frame that compiled code called, or 0 past the outermost.
    #[inline(always)]
    pub fn caller_of(&mut self, callee: usize) -> Option<Frame> {
        if callee == 0 {
            return None;
        }
        // SAFETY: a frame starts with its caller's pointer.
        let pointer = unsafe { read(callee) };
        Some(Frame { pointer, callee, site: self.sites.find(self.return_address(callee)) })
    }

    #[inline(always)]
    pub fn site(&mut self, return_address: usize) -> Found {
        self.sites.find(return_address)
    }

    /// Whether `frame`, or one that it has called, may be marked.
    #[inline(always)]
    pub fn may_have_marks(&self, frame: usize) -> bool {
        // SAFETY: the context outlives its stack, and its end of the markers is in their list, or null.
        unsafe {
            let end = (*self.context).markers_end;
            end > self.markers.as_ptr() && (*end.sub(1)).frame <= frame
        }
    }

    /// Takes the marks off the frames out to `last`.
    ///
    /// # Safety
    /// It is a live frame, and only compiled ones and records lie above it.
    pub unsafe fn unmark(&mut self, last: usize) {
        let mut callee = self.exit_frame();
        // SAFETY: a frame starts with its caller's pointer and its return address.
        unsafe {
            while callee != last {
                write(callee + WORD, self.return_address(callee));
                callee = read(callee);
            }
            while self.may_have_marks(last) {
                (*self.context).markers_end = (*self.context).markers_end.sub(1);
            }
        }
    }

    /// The true one, of a live frame that compiled code called.
    #[inline(always)]
    fn return_address(&self, callee: usize) -> usize {
        // SAFETY: a frame starts with its caller's pointer and its return address.
        let (pointer, address) = unsafe { (read(callee), read(callee + WORD)) };
        if is_marked(callee) {
            self.markers[self.marker_index(pointer)].return_address
        } else {
            address
        }
    }

    fn marker_index(&self, frame: usize) -> usize {
        let index = self.markers.binary_search_by(|marker| frame.cmp(&marker.frame));
        index.expect("a marked frame has a marker")
    }
}

impl Frame {
    /// The next frame that compiled code called. The host called a thunk, so that is the stub
    /// through which the enclosing call left.
    #[inline(always)]
    fn as_callee(&self) -> usize {
        match self.site.kind {
            // SAFETY: a frame starts with its caller's pointer.
            SiteKind::Entry => unsafe { read(self.pointer) },
            _ => self.pointer,
        }
    }
}

#[inline(always)]
fn is_marked(callee: usize) -> bool {
    // SAFETY: this file passes only live frames, whose second word is their return address.
    unsafe { read(callee + WORD) == marked_return as *const () as usize }
}
