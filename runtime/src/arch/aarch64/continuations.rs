//! The stubs of [continuations](crate::vm::continuation).
//!
//! Those that push a prompt take a handler in their last four arguments: the object, the code of its
//! `returned` and `suspended`, and its tag. A value that passes between the two sides is one word.

use std::arch::naked_asm;
use std::mem::offset_of;

use super::{stop, throw};
use crate::vm::context::{Context, Handler, WINDOW};
use crate::vm::continuation::{self, Chunk, Prompt, UNTESTED_BYTES};
use crate::vm::services::{self, Outcome};

macro_rules! context_in_x10 {
    () => {
        "and x10, x21, #{mask}\n"
    };
}

/// Stores or loads the saved registers of the record at `$record`.
macro_rules! each_saved_register {
    ($pair:literal $one:literal $record:literal) => {
        concat!(
            concat!($pair, " x19, x20, [", $record, ", #{registers}]\n"),
            concat!($pair, " x22, x23, [", $record, ", #({registers} + 16)]\n"),
            concat!($pair, " x24, x25, [", $record, ", #({registers} + 32)]\n"),
            concat!($pair, " x26, x27, [", $record, ", #({registers} + 48)]\n"),
            concat!($one, " x28, [", $record, ", #({registers} + 64)]\n"),
        )
    };
}

/// Pushes what a prompt and a mask share, and makes it the innermost. It leaves the former innermost
/// record in `x11`, and the former handler in `x12`.
macro_rules! push_record {
    () => {
        concat!(
            push_frame!(),
            "\nsub sp, sp, #{frame}\n",
            each_saved_register!("stp" "str" "sp"),
            "add x13, x29, #{is_prompt}
            str x13, [sp, #{marked_frame}]
            str xzr, [sp, #{rest}]
            ldr x11, [x10, #{prompt}]
            ldr x12, [x10, #{handler}]
            str x11, [sp, #{outer}]
            str x12, [sp, #{caller_handler}]
            mov x13, sp
            str x13, [x10, #{prompt}]
            str x13, [x10, #{handler}]\n"
        )
    };
}

macro_rules! push_prompt {
    () => {
        concat!(
            context_in_x10!(),
            push_record!(),
            "str x11, [sp, #{visible}]
            str x12, [sp, #{outer_handler}]
            str x4, [sp, #{object}]
            str x5, [sp, #{returned}]
            str x6, [sp, #{suspended}]
            str x7, [sp, #{tag}]"
        )
    };
}

/// Pops the record that the stack pointer is at.
macro_rules! pop_record {
    () => {
        concat!(
            "ldr x11, [sp, #{outer}]
            ldr x12, [sp, #{caller_handler}]
            str x11, [x10, #{prompt}]
            str x12, [x10, #{handler}]\n",
            each_saved_register!("ldp" "ldr" "sp"),
            "ldp x29, x30, [sp, #{frame}]
            add sp, sp, #({frame} + 16)"
        )
    };
}

/// The return address by which a frame returns to a record.
#[inline(always)]
pub(crate) fn prompt_return() -> usize {
    const CALL_BYTES: usize = 4;
    run_body as *const () as usize + CALL_BYTES
}

/// Puts [`prompt_return`] in `x30`.
#[cfg(not(target_vendor = "apple"))]
macro_rules! link_to_record {
    () => {
        "adrp x30, {run_body} + 4
        add x30, x30, :lo12:{run_body} + 4\n"
    };
}

#[cfg(target_vendor = "apple")]
macro_rules! link_to_record {
    () => {
        "adrp x30, {run_body}@PAGE
        add x30, x30, {run_body}@PAGEOFF
        add x30, x30, #4\n"
    };
}

#[unsafe(naked)]
pub(in crate::arch) unsafe extern "C" fn handle() {
    prompt_stub!(push_prompt!(), "b {run_body}"; run_body = sym run_body,)
}

/// Calls the body of a `handle`. Whatever returns to a record comes back here, and goes on in the
/// record's frozen frames or, if it has none, in the `returned` of its handler.
#[unsafe(naked)]
unsafe extern "C" fn run_body() {
    prompt_stub!(
        ".cfi_startproc",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x30, -8",
        ".cfi_offset x29, -16",
        "blr x3",
        "ldr x9, [sp, #{rest}]",
        "cbnz x9, 2f",
        context_in_x10!(),
        "mov x3, x2",
        "ldr x2, [sp, #{object}]",
        "ldr x16, [sp, #{returned}]",
        pop_record!(),
        "br x16",
        // Any register that can hold a result may be in use.
        "2: mov x0, sp",
        "ldr w9, [x9, #{piece}]",
        "add x9, x9, #({room} + 112)",
        "sub sp, sp, x9",
        "stp x2, x3, [sp]",
        "stp x4, x5, [sp, #16]",
        "stp x6, x7, [sp, #32]",
        "stp d0, d1, [sp, #48]",
        "stp d2, d3, [sp, #64]",
        "stp d4, d5, [sp, #80]",
        "stp d6, d7, [sp, #96]",
        "and x1, x21, #{mask}",
        "bl {thaw}",
        "ldp x2, x3, [sp]",
        "ldp x4, x5, [sp, #16]",
        "ldp x6, x7, [sp, #32]",
        "ldp d0, d1, [sp, #48]",
        "ldp d2, d3, [sp, #64]",
        "ldp d4, d5, [sp, #80]",
        "ldp d6, d7, [sp, #96]",
        "add sp, sp, #({room} + 112 - 16)",
        "ldp x29, x16, [sp], #16",
        "br x16",
        ".cfi_endproc";
        piece = const offset_of!(Chunk, piece),
        room = const Chunk::ROOM,
        thaw = sym continuation::thaw,
    )
}

/// Finds the prompt for the tag in `x3`, from the record in `x9` on, or else returns with no reply.
macro_rules! find_prompt {
    () => {
        // One test finds both the end of the chain, and a record beyond a frame of the host.
        "ldr x12, [x10, #{entry}]
        2: sub x11, x9, #1
        cmp x11, x12
        b.lo 3f
        mov x2, #0
        mov x3, #0
        ret
        4: ldr x9, [x9, #{visible}]
        b 2b
        3: ldr x11, [x9, #{tag}]
        cmp x11, x3
        b.ne 4b"
    };
}

/// Aims the mask that the stack pointer is at, and calls the `suspended` of the prompt in `x9`. It
/// does so by a jump, so that a reply's return is the one that the processor expects.
macro_rules! call_suspended {
    () => {
        concat!(
            "str x9, [sp, #{target}]
            ldr x11, [x9, #{outer}]
            ldr x12, [x9, #{outer_handler}]
            str x11, [sp, #{visible}]
            str x12, [sp, #{outer_handler}]\n",
            each_saved_register!("ldp" "ldr" "x9"),
            link_to_record!(),
            "mov x3, x2
            ldr x2, [x9, #{object}]
            ldr x16, [x9, #{suspended}]
            br x16"
        )
    };
}

#[unsafe(naked)]
pub(in crate::arch) unsafe extern "C" fn suspend() {
    prompt_stub!(
        context_in_x10!(),
        "ldr x9, [x10, #{prompt}]",
        find_prompt!(),
        push_record!(),
        "str xzr, [sp, #{tag}]",
        "str xzr, [sp, #{object}]",
        call_suspended!();
        run_body = sym run_body,
    )
}

/// The innermost record is its caller's mask, which hides the prompts that have been tried.
#[unsafe(naked)]
pub(in crate::arch) unsafe extern "C" fn find() {
    prompt_stub!(
        context_in_x10!(),
        "mov x3, x2",
        "ldr x9, [x10, #{prompt}]",
        "ldr x9, [x9, #{visible}]",
        find_prompt!(),
        "mov x2, x9",
        "mov x3, #1",
        "ret";
    )
}

/// `suspended` calls it in tail position, so the stack pointer is at the mask.
#[unsafe(naked)]
pub(in crate::arch) unsafe extern "C" fn forward() {
    prompt_stub!("mov x9, x3", call_suspended!(); run_body = sym run_body,)
}

/// Defines the two stubs that end a suspension, with a value or with an exception. Each comes to its
/// last lines with the word in `x2`, as if the `suspend` were about to return.
macro_rules! resumptions {
    ($($resume:ident $reply:ident: $resumed:literal $replied:literal;)*) => {$(
        #[unsafe(naked)]
        pub(in crate::arch) unsafe extern "C" fn $resume() {
            prompt_stub!(
                "/* {throw} */",
                "ldr w9, [x2, #{stack_bytes}]",
                "cmp w9, #{untested}",
                "b.hi 3f",
                "2:",
                push_prompt!(),
                "mov x19, x3",
                "mov x0, x2",
                "mov x1, sp",
                "ldr w9, [x2, #{stack_bytes}]",
                "sub sp, sp, x9",
                "mov x2, x10",
                "bl {reinstate}",
                "mov x2, x19",
                // What comes before the frames is the end of a record.
                "add x9, sp, #{room}",
                "sub x11, x9, #({frame} + 16)",
                each_saved_register!("ldp" "ldr" "x11"),
                "ldp x29, x30, [x11, #{frame}]",
                "mov sp, x9",
                $resumed,
                "3:",
                push_frame!(),
                "stp x2, x3, [sp, #-48]!",
                "stp x4, x5, [sp, #16]",
                "stp x6, x7, [sp, #32]",
                "sub x0, sp, x9",
                leave_compiled_code!("x2"),
                "bl {reach_down}",
                "ldp x2, x3, [sp]",
                "ldp x4, x5, [sp, #16]",
                "ldp x6, x7, [sp, #32]",
                pop_frame!(),
                "cmp x1, #{thrown}",
                "b.lo 2b",
                "b {stop}";
                stack_bytes = const offset_of!(Chunk, stack_bytes),
                room = const Chunk::ROOM,
                untested = const UNTESTED_BYTES,
                thrown = const Outcome::THROWN,
                reinstate = sym continuation::reinstate,
                reach_down = sym continuation::reach_down,
                stop = sym stop,
                throw = sym throw,
            )
        }

        /// `suspended` calls it in tail position, so the stack pointer is at the mask.
        #[unsafe(naked)]
        pub(in crate::arch) unsafe extern "C" fn $reply() {
            prompt_stub!(
                "/* {throw} */",
                context_in_x10!(),
                "cbz x3, 2f",
                "ldr x9, [sp, #{target}]",
                "str x3, [x9, #{object}]",
                "str x4, [x9, #{returned}]",
                "str x5, [x9, #{suspended}]",
                "str x6, [x9, #{tag}]",
                "ldr x11, [x10, #{changed_prompt}]",
                "cmp x9, x11",
                "b.ls 2f",
                "str x9, [x10, #{changed_prompt}]",
                "2:",
                pop_record!(),
                $replied;
                changed_prompt = const offset_of!(Context, changed_prompt),
                throw = sym throw,
            )
        }
    )*};
}

// No call matches the return after a `resume`, so that one is a jump, which the processor can learn.
resumptions! {
    resume reply: "mov x3, #1\nbr x30" "mov x3, #1\nret";
    resume_throw reply_throw: "mov x3, #0\nb {throw}" "mov x3, #0\nb {throw}";
}

/// Where a throw goes when the innermost handler, in `x11`, is a record. It passes on, or else is
/// thrown again from within the next of the record's frozen frames. The context is in `x10`.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn throw_through() {
    prompt_stub!(
        "ldr x9, [x11, #{rest}]",
        "cbnz x9, 2f",
        "ldr x12, [x11, #{visible}]",
        "ldr x13, [x11, #{outer_handler}]",
        "str x12, [x10, #{prompt}]",
        "str x13, [x10, #{handler}]",
        "b {throw}",
        // The frames above the record are about to be overwritten, so the origin takes them over.
        "2:",
        push_frame!(),
        "mov x19, x2",
        "mov x20, x11",
        "mov x0, x29",
        "mov x1, x3",
        "mov x2, x11",
        "mov x3, x10",
        "bl {extend_origin}",
        "mov x22, x0",
        "ldr x9, [x20, #{rest}]",
        "ldr w9, [x9, #{piece}]",
        "sub x9, x20, x9",
        "sub sp, x9, #{room}",
        "mov x0, x20",
        "and x1, x21, #{mask}",
        "mov x2, x19",
        "bl {thaw_to_throw}",
        // A frame without code stands for the one that rethrows.
        "add sp, sp, #({room} - 16)",
        "mov x29, sp",
        "mov x30, #0",
        "mov x2, x19",
        "mov x3, x22",
        "b {throw}";
        piece = const offset_of!(Chunk, piece),
        room = const Chunk::ROOM,
        extend_origin = sym services::extend_origin,
        thaw_to_throw = sym continuation::thaw_to_throw,
        throw = sym throw,
    )
}

/// As `services!`, for those that move their caller's frame and their own.
macro_rules! moving_services {
    ($($name:ident)*) => {$(
        #[unsafe(naked)]
        pub(in crate::arch) unsafe extern "C" fn $name() {
            stub!(
                push_frame!(),
                leave_compiled_code!("x2"),
                "bl {service}",
                reenter_compiled_code!(),
                "ldr x29, [x10, #{exit_frame}]",
                pop_frame!(),
                "cmp x1, #{thrown}",
                "b.hs 2f",
                "mov x2, x0",
                "ret",
                "2: b {stop}";
                service = sym continuation::$name,
                thrown = const Outcome::THROWN,
                stop = sym stop,
            )
        }
    )*};
}

moving_services!(capture abandon);
