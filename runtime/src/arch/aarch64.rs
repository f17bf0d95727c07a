//! The stubs for aarch64.
//!
//! Compiled functions use Cranelift's `tail` convention, keep frame pointers, and hold the
//! allocation pointer in `x21`. No stub unwinds through a Rust frame: Rust returns first, and then
//! the stub jumps.
//!
//! | registers | use |
//! |---|---|
//! | `x2` to `x7`, `v0` to `v7` | arguments and results; a stub that keeps every register takes its own from `x0` on |
//! | `x0`, `x1` | the exception and its origin, as a handler starts |
//! | `x16`, `x17` | scratch that even such a stub may change, since Cranelift never allocates them |
//! | `x18` | the system's, so never touched |
//! | `x19`, `x20`, `x22` to `x28` | kept by a callee |
//! | `d8` to `d15` | kept for Rust alone: a compiled caller expects any call to change them |
//!
//! The text must also suit Apple's assembler. There `;` starts a comment, so each instruction has a
//! line, and a conditional branch cannot go to another function.

use std::arch::{asm, is_aarch64_feature_detected, naked_asm};
use std::mem::offset_of;

use crate::vm::Marker;
use crate::vm::context::{Context, Handler, WINDOW};
use crate::vm::sequences;
use crate::vm::services::{self, Outcome};

/// How many words hold the registers that a callee must save, apart from the frame and allocation
/// pointers. The last is padding.
pub(crate) const SAVED_REGISTERS: usize = 10;

/// What the address of every instruction is a multiple of.
pub(crate) const INSTRUCTION_ALIGNMENT: usize = 4;

/// Whether this CPU has the extension that Cranelift calls `has_{name}`.
pub(crate) fn has_feature(name: &str) -> bool {
    match name {
        "lse" => is_aarch64_feature_detected!("lse"),
        "pauth" => is_aarch64_feature_detected!("paca"),
        "fp16" => is_aarch64_feature_detected!("fp16"),
        "dotprod" => is_aarch64_feature_detected!("dotprod"),
        "i8mm" => is_aarch64_feature_detected!("i8mm"),
        _ => false,
    }
}

macro_rules! push_frame {
    () => {
        "stp x29, x30, [sp, #-16]!
        mov x29, sp"
    };
}

/// Pops the innermost frame, whatever its size.
macro_rules! pop_frame {
    () => {
        "mov sp, x29
        ldp x29, x30, [sp], #16"
    };
}

/// Puts the context in `$context`, and tells it the allocation pointer and the frame.
macro_rules! leave_compiled_code {
    ($context:literal) => {
        concat!(
            concat!("and ", $context, ", x21, #{mask}\n"),
            concat!("str x21, [", $context, ", #{young}]\n"),
            concat!("str x29, [", $context, ", #{exit_frame}]"),
        )
    };
}

/// Takes back the allocation pointer, and leaves the context in `x10`.
macro_rules! reenter_compiled_code {
    () => {
        "and x10, x21, #{mask}
        ldr x21, [x10, #{young}]"
    };
}

pub(super) mod continuations;

/// Makes a frame that holds every register that a Rust function may change. It may change the upper
/// halves of `v8` to `v15` too.
macro_rules! save_registers {
    () => {
        concat!(push_frame!(), "\nsub sp, sp, #640\n", each_register!("stp"))
    };
}

macro_rules! restore_registers {
    () => {
        concat!(each_register!("ldp"), pop_frame!())
    };
}

/// Stores or loads the registers of `save_registers!`, a pair at a time.
macro_rules! each_register {
    ($op:literal) => {
        concat!(
            each_register!($op "x" "8": 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15),
            each_register!($op "q" "16 + 128": 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15
                16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31),
        )
    };
    ($op:literal $kind:literal $scale:literal: $($a:literal $b:literal)*) => {
        concat!($($op, " ", $kind, $a, ", ", $kind, $b, ", [sp, #(", $a, " * ", $scale, ")]\n",)*)
    };
}

/// Stores or loads what a C function must keep for its caller, in [`HOST_FRAME`] bytes of the stack.
macro_rules! each_host_register {
    ($op:literal) => {
        concat!(
            concat!($op, " x29, x30, [sp]\n"),
            concat!($op, " x19, x20, [sp, #16]\n"),
            concat!($op, " x21, x22, [sp, #32]\n"),
            concat!($op, " x23, x24, [sp, #48]\n"),
            concat!($op, " x25, x26, [sp, #64]\n"),
            concat!($op, " x27, x28, [sp, #80]\n"),
            concat!($op, " d8, d9, [sp, #96]\n"),
            concat!($op, " d10, d11, [sp, #112]\n"),
            concat!($op, " d12, d13, [sp, #128]\n"),
            concat!($op, " d14, d15, [sp, #144]\n"),
        )
    };
}

macro_rules! push_host_registers {
    () => {
        concat!("sub sp, sp, #{host_frame}\n", each_host_register!("stp"))
    };
}

macro_rules! pop_host_registers {
    () => {
        concat!(each_host_register!("ldp"), "add sp, sp, #{host_frame}")
    };
}

const HOST_FRAME: usize = 160;

/// What [`enter`] keeps just below the stack that it is given. [`Context::entry`] is its address.
#[repr(C, align(16))]
struct EntryFrame {
    /// Where the thunk returns to.
    return_address: usize,
    /// The host's stack pointer.
    host_stack: usize,
    // What the context had before the call.
    handler: usize,
    entry: usize,
    exit_frame: usize,
}

/// Calls `thunk(code, slots)` on `stack`, or on the current stack if that is 0.
///
/// The thunk's frame is chained to the frame through which compiled code last left, so one walk
/// covers all the compiled frames of nested calls.
///
/// # Safety
/// The code belongs to the program of `context`, `slots` fit it, and the stack is that instance's.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn enter(
    context: *mut Context,
    thunk: usize,
    code: usize,
    slots: *mut u64,
    stack: usize,
) {
    stub!(
        // The `.cfi` lines lead a debugger from compiled frames to the host's.
        ".cfi_startproc",
        push_host_registers!(),
        ".cfi_def_cfa_offset {host_frame}",
        ".cfi_rel_offset x29, 0",
        ".cfi_rel_offset x30, 8",
        ".irp n, 19,20,21,22,23,24,25,26,27,28",
        ".cfi_rel_offset x\\n, 16 + (\\n - 19) * 8",
        ".endr",
        "mov x9, sp",
        "cmp x4, #0",
        "csel x4, x9, x4, eq",
        "and x4, x4, #-16",
        "sub x4, x4, #{entry_frame}",
        "mov sp, x4",
        "adr x10, 2f",
        "ldr x11, [x0, #{handler}]",
        "ldr x12, [x0, #{entry}]",
        "ldr x29, [x0, #{exit_frame}]",
        "str x10, [sp, #{return_address}]",
        "str x9, [sp, #{host_stack}]",
        "str x11, [sp, #{outer_handler}]",
        "str x12, [sp, #{outer_entry}]",
        "str x29, [sp, #{outer_exit_frame}]",
        "str x4, [x0, #{entry}]",
        "str xzr, [x0, #{handler}]",
        "ldr x21, [x0, #{young}]",
        // The frame's address is now `[sp + host_stack] + host_frame`, on the host's stack.
        ".cfi_remember_state",
        ".cfi_escape 0x0f, 6, 0x8f, {host_stack}, 0x06, 0x08, {host_frame}, 0x22",
        "blr x1",
        "2: and x0, x21, #{mask}",
        "str x21, [x0, #{young}]",
        "ldr x9, [sp, #{host_stack}]",
        "ldr x11, [sp, #{outer_handler}]",
        "ldr x12, [sp, #{outer_entry}]",
        "ldr x13, [sp, #{outer_exit_frame}]",
        "str x11, [x0, #{handler}]",
        "str x12, [x0, #{entry}]",
        "str x13, [x0, #{exit_frame}]",
        "mov sp, x9",
        ".cfi_restore_state",
        pop_host_registers!(),
        ".cfi_def_cfa_offset 0",
        "ret",
        ".cfi_endproc";
        host_frame = const HOST_FRAME,
        entry_frame = const size_of::<EntryFrame>(),
        return_address = const offset_of!(EntryFrame, return_address),
        host_stack = const offset_of!(EntryFrame, host_stack),
        outer_handler = const offset_of!(EntryFrame, handler),
        outer_entry = const offset_of!(EntryFrame, entry),
        outer_exit_frame = const offset_of!(EntryFrame, exit_frame),
    )
}

/// The [`Context::entry`] of a call that [`enter`] makes on `stack`.
pub(crate) fn entry_below(stack: usize) -> usize {
    stack / 16 * 16 - size_of::<EntryFrame>()
}

/// Leaves this stack, with its pointer in `parked`, and returns from the [`enter`] or [`resume`] that
/// ran the innermost call. This returns only if that pointer is given to [`resume`].
///
/// # Safety
/// A service of that call is running, and the host's frames are on another stack.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn park(context: *mut Context, parked: *mut usize) {
    stub!(
        push_host_registers!(),
        "mov x9, sp",
        "str x9, [x1]",
        "ldr x9, [x0, #{entry}]",
        "ldr x9, [x9, #{host_stack}]",
        "mov sp, x9",
        pop_host_registers!(),
        "ret";
        host_frame = const HOST_FRAME,
        host_stack = const offset_of!(EntryFrame, host_stack),
    )
}

/// Goes on with the innermost call, which [`park`] left. It makes the same frame as [`enter`], and
/// takes the place of that one, so the call comes back here when it ends or parks again.
///
/// # Safety
/// The stack and the context are as they were then.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn resume(context: *mut Context, parked: usize) {
    stub!(
        push_host_registers!(),
        "ldr x9, [x0, #{entry}]",
        "mov x10, sp",
        "str x10, [x9, #{host_stack}]",
        "mov sp, x1",
        pop_host_registers!(),
        "ret";
        host_frame = const HOST_FRAME,
        host_stack = const offset_of!(EntryFrame, host_stack),
    )
}

/// Throws or ends the call, for the [`Outcome`] in `x0` and `x1`. A stub jumps here in place of
/// returning.
#[unsafe(naked)]
unsafe extern "C" fn stop() {
    stub!(
        "cmp x1, #{thrown}",
        "b.ne 2f",
        "mov x2, x0",
        "mov x3, #0",
        "b {throw}",
        "2: and x10, x21, #{mask}",
        "ldr x9, [x10, #{entry}]",
        "mov sp, x9",
        "ldr x30, [sp, #{return_address}]",
        "ret";
        thrown = const Outcome::THROWN,
        return_address = const offset_of!(EntryFrame, return_address),
        throw = sym throw,
    )
}

/// Defines the stub of each service: it publishes the allocation pointer and the frame, passes on
/// two words with the instance, and acts on the [`Outcome`].
macro_rules! services {
    ($module:ident: $($name:ident)*) => {$(
        #[unsafe(naked)]
        pub(super) unsafe extern "C" fn $name() {
            stub!(
                push_frame!(),
                "mov x0, x2",
                "mov x1, x3",
                leave_compiled_code!("x2"),
                "bl {service}",
                reenter_compiled_code!(),
                "ldp x29, x30, [sp], #16",
                "cmp x1, #{thrown}",
                "b.hs 2f",
                "mov x2, x0",
                "ret",
                "2: b {stop}";
                service = sym $module::$name,
                thrown = const Outcome::THROWN,
                stop = sym stop,
            )
        }
    )*};
}

services!(services: call_host resolve resolve_method new_buffer new_weak collect_all trap uncaught);
services!(sequences: new_array new_slice new_concat);

/// As `services!`, for those that take only the instance and keep every register.
macro_rules! preserving_services {
    ($($name:ident)*) => {$(
        #[unsafe(naked)]
        pub(super) unsafe extern "C" fn $name() {
            stub!(
                save_registers!(),
                leave_compiled_code!("x0"),
                "bl {service}",
                reenter_compiled_code!(),
                "cmp x1, #{thrown}",
                "b.hs 2f",
                restore_registers!(),
                "ret",
                "2:",
                pop_frame!(),
                "b {stop}";
                service = sym services::$name,
                thrown = const Outcome::THROWN,
                stop = sym stop,
            )
        }
    )*};
}

preserving_services!(collect refuel);

/// Remembers the slot if the value is young, unless the slot holds a young value already: then an
/// earlier store remembered it.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn barrier() {
    stub!(
        "eor x16, x1, x21",
        "tst x16, #{mask}",
        "b.ne 2f",
        "ldr x16, [x0]",
        "eor x16, x16, x21",
        "tst x16, #{mask}",
        "b.eq 2f",
        "and x17, x21, #{mask}",
        "ldr x16, [x17, #{next}]",
        "str x0, [x16], #8",
        "str x16, [x17, #{next}]",
        "ldr x17, [x17, #{end}]",
        "cmp x16, x17",
        "b.eq 3f",
        "2: ret",
        "3:",
        save_registers!(),
        "and x0, x21, #{mask}",
        "bl {make_room}",
        restore_registers!(),
        "ret";
        next = const offset_of!(Context, remembered_next),
        end = const offset_of!(Context, remembered_end),
        make_room = sym services::make_room_to_remember,
    )
}

/// Whatever jumps here leaves `x29` and `x30` as they would be after a call from the frame that
/// throws, since a backtrace starts from those.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn throw() {
    stub!(
        "and x10, x21, #{mask}",
        "ldr x11, [x10, #{handler}]",
        "cbz x11, 2f",
        "ldr x12, [x11, #{frame_pointer}]",
        "tbnz x12, #{is_prompt}, 4f",
        "tbnz x12, #{wants_origin}, 5f",
        "3: ldr x9, [x11, #{outer}]",
        "str x9, [x10, #{handler}]",
        "ldr x12, [x11, #{frame_pointer}]",
        "ldr x13, [x11, #{stack_pointer}]",
        "ldr x16, [x11, #{code}]",
        "and x29, x12, #{not_flags}",
        "mov sp, x13",
        "mov x0, x2",
        "mov x1, x3",
        "br x16",
        "2: b {uncaught}",
        "4: b {throw_through}",
        // A handler expects no register to have been kept.
        "5:",
        push_frame!(),
        "mov x19, x2",
        "mov x20, x11",
        "mov x0, x29",
        "mov x1, x3",
        "mov x2, x11",
        "mov x3, x10",
        "bl {extend_origin}",
        "mov x2, x19",
        "mov x3, x0",
        "mov x11, x20",
        "and x10, x21, #{mask}",
        "b 3b";
        outer = const offset_of!(Handler, outer),
        code = const offset_of!(Handler, code),
        frame_pointer = const offset_of!(Handler, frame_pointer),
        stack_pointer = const offset_of!(Handler, stack_pointer),
        not_flags = const !Handler::FLAGS as isize,
        wants_origin = const Handler::WANTS_ORIGIN.ilog2(),
        is_prompt = const Handler::PROMPT.ilog2(),
        throw_through = sym continuations::throw_through,
        extend_origin = sym services::extend_origin,
        uncaught = sym uncaught,
    )
}

#[unsafe(naked)]
pub(super) unsafe extern "C" fn origin() {
    naked_asm!("str x30, [x0]", "ret")
}

/// Returns at once if its caller's stack pointer is within the limit.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn check_stack() {
    stub!(
        "and x16, x21, #{mask}",
        "ldr x16, [x16, #{stack_limit}]",
        "cmp sp, x16",
        "b.lo 3f",
        "ret",
        "3:",
        save_registers!(),
        "and x0, x21, #{mask}",
        "add x1, x29, #16",
        "bl {grow}",
        "tbz w0, #0, 2f",
        restore_registers!(),
        "ret",
        "2:",
        pop_frame!(),
        "b {trap}";
        stack_limit = const offset_of!(Context, stack_limit),
        grow = sym services::grow_stack,
        trap = sym trap,
    )
}

/// What a marked frame is returned to through. It drops that frame's marker, and any later ones
/// that a throw or a trap skipped, and goes on at the true return address.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn marked_return() {
    stub!(
        "and x17, x21, #{mask}",
        "ldr x16, [x17, #{markers_end}]",
        "2: sub x16, x16, #{marker_size}",
        "ldr x30, [x16, #{frame}]",
        "cmp x30, x29",
        "b.ne 2b",
        "str x16, [x17, #{markers_end}]",
        "ldr x16, [x16, #{return_address}]",
        "br x16";
        markers_end = const offset_of!(Context, markers_end),
        marker_size = const size_of::<Marker>(),
        frame = const offset_of!(Marker, frame),
        return_address = const offset_of!(Marker, return_address),
    )
}

/// Discards the instructions that this core has fetched ahead, which may be older than code that
/// another thread has published. Linux does that for every core, but macOS has no call for it.
pub(crate) fn refetch_instructions() {
    // SAFETY: the instruction changes no register and no memory.
    unsafe { asm!("isb", options(nostack, preserves_flags)) }
}

/// Starts to load the memory at `address` into the cache, if there is any.
#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    // SAFETY: the instruction is a hint, which never faults.
    unsafe {
        asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    }
}
