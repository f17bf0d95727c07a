//! The records that delimit continuations on the stack.

use std::mem::offset_of;
use std::ptr;

use super::Chunk;
use crate::arch::{self, SAVED_REGISTERS};
use crate::vm::context::{Context, Handler};
use crate::vm::object::Ref;

/// The whole frame of a *prompt*, which `handle` or `resume` pushed, or of a *mask*, which `suspend`
/// did. A mask hides everything out to its target from the code above it.
///
/// Either is also in the chain of handlers, as a [`Handler`] that is marked [`Handler::PROMPT`].
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Prompt {
    /// Where a throw goes on: for a mask, that of its target.
    pub outer_handler: usize,
    /// The header of the continuations that it makes, or 0 for a mask.
    pub tag: usize,
    /// Its own frame pointer, with [`Handler::PROMPT`] added.
    pub marked_frame: usize,
    /// The next record that is not hidden.
    pub visible: *mut Prompt,
    /// Frozen frames that belong just above this one, below any that are on the stack.
    pub rest: *mut Chunk,
    /// A prompt's handler, which is null in a mask, and the code of its two methods.
    pub object: Ref,
    pub returned: usize,
    pub suspended: usize,
    /// The prompt whose `suspended` runs behind a mask.
    pub target: *mut Prompt,
    padding: usize,
    pub caller: Caller,
}

/// What a record keeps of the frames below it.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    /// The next record on the stack.
    pub prompt: *mut Prompt,
    /// Their innermost [`Handler`].
    pub handler: usize,
    /// What they have in the registers that a callee must save.
    pub registers: [usize; SAVED_REGISTERS],
    pub link: Link,
}

/// How a frame starts: with the way back to its caller.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub frame: usize,
    pub return_address: usize,
}

impl Link {
    /// The link by which the frame above `prompt` returns to it.
    #[inline(always)]
    pub(super) fn to(prompt: *mut Prompt) -> Link {
        Link { frame: Prompt::frame(prompt), return_address: arch::prompt_return() }
    }
}

const _: () = {
    assert!(size_of::<Prompt>().is_multiple_of(16), "it keeps the stack aligned");
    assert!(size_of::<Caller>().is_multiple_of(16));
    assert!(offset_of!(Prompt, outer_handler) == offset_of!(Handler, outer));
    assert!(offset_of!(Prompt, marked_frame) == offset_of!(Handler, frame_pointer));
};

impl Prompt {
    /// How far above the record its frame pointer is.
    pub const FRAME: usize = offset_of!(Prompt, caller.link);
    /// How far below that its references are.
    pub const ROOTS: [u32; 2] = [
        (Prompt::FRAME - offset_of!(Prompt, rest)) as u32,
        (Prompt::FRAME - offset_of!(Prompt, object)) as u32,
    ];

    #[inline(always)]
    pub fn frame(this: *mut Prompt) -> usize {
        this as usize + Prompt::FRAME
    }

    pub fn of_frame(frame: usize) -> *mut Prompt {
        (frame - Prompt::FRAME) as *mut Prompt
    }

    pub fn is_mask(&self) -> bool {
        self.tag == 0
    }

    /// Adds `distance`, which may wrap, to its addresses of the stack, but for those of its caller.
    #[inline(always)]
    pub(super) fn shift(&mut self, distance: usize) {
        self.outer_handler = self.outer_handler.wrapping_add(distance);
        self.marked_frame = self.marked_frame.wrapping_add(distance);
        self.visible = self.visible.wrapping_byte_add(distance);
        self.target = self.target.wrapping_byte_add(distance);
    }

    /// What a chunk keeps of the record at `this`. Thawed records lie next to each other, so a mask's
    /// target becomes their distance.
    ///
    /// # Safety
    /// It is on the stack.
    pub(super) unsafe fn frozen(this: *mut Prompt) -> Prompt {
        // SAFETY: so is each record out to a mask's target.
        unsafe {
            let (mut record, mut distance) = (this, 0);
            while (*this).is_mask() && record != (*this).target {
                (record, distance) = ((*record).caller.prompt, distance + size_of::<Prompt>());
            }
            Prompt { target: ptr::without_provenance_mut(distance), ..*this }
        }
    }

    /// The [frozen](Prompt::frozen) record, for the address `at`, with `rest` waiting above it.
    pub(super) fn thawed(&self, at: *mut Prompt, rest: *mut Chunk) -> Prompt {
        let outer = at.wrapping_add(1);
        let target = at.wrapping_byte_add(self.target as usize);
        let visible = target.wrapping_add(1);
        Prompt {
            outer_handler: visible as usize,
            marked_frame: Prompt::frame(at) + Handler::PROMPT,
            visible,
            rest,
            target,
            caller: Caller {
                prompt: outer,
                handler: outer as usize,
                link: Link::to(outer),
                ..self.caller
            },
            ..*self
        }
    }
}

impl Context {
    /// Forgets the records of frames that are being dropped: those below the address `kept`.
    pub(crate) fn drop_prompts_below(&mut self, kept: usize) {
        while !self.prompt.is_null() && (self.prompt as usize) < kept {
            // SAFETY: the frames are still there.
            self.prompt = unsafe { (*self.prompt).caller.prompt };
        }
    }

    /// Visits the handler of each prompt that a reply may have given a young one. `visit` says whether
    /// it is still young. Such a prompt can be among the frames that a minor collection passes over.
    pub(crate) fn for_each_changed_handler(&mut self, mut visit: impl FnMut(usize) -> bool) {
        let (mut prompt, last) = (self.prompt, std::mem::take(&mut self.changed_prompt));
        while !prompt.is_null() && prompt as usize <= last {
            if visit(prompt as usize + offset_of!(Prompt, object)) {
                self.changed_prompt = prompt as usize;
            }
            // SAFETY: each record of the chain is on the stack.
            prompt = unsafe { (*prompt).caller.prompt };
        }
    }
}
