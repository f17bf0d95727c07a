//! The stubs for x86-64.
//!
//! Compiled functions use Cranelift's `tail` convention, keep frame pointers, and hold the
//! allocation pointer in `r15`. No stub unwinds through a Rust frame: Rust returns first, and then
//! the stub jumps.

use std::arch::naked_asm;
use std::mem::offset_of;

use crate::vm::Marker;
use crate::vm::context::{Context, Handler, WINDOW};
use crate::vm::sequences;
use crate::vm::services::{self, Outcome};

/// How many registers a callee must save, apart from the frame and allocation pointers.
pub(crate) const SAVED_REGISTERS: usize = 4;

/// What the address of every instruction is a multiple of.
pub(crate) const INSTRUCTION_ALIGNMENT: usize = 1;

/// Whether this CPU has the extension that Cranelift calls `has_{name}`.
pub(crate) fn has_feature(name: &str) -> bool {
    macro_rules! features {
        ([$($same:tt)*] $($cranelift:literal $rust:tt)*) => {
            match name {
                $($same => is_x86_feature_detected!($same),)*
                $($cranelift => is_x86_feature_detected!($rust),)*
                _ => false,
            }
        };
    }
    features! {
        ["sse3" "ssse3" "cmpxchg16b" "popcnt" "avx" "avx2" "fma" "bmi1" "bmi2" "lzcnt"
        "avx512f" "avx512vl" "avx512dq" "avx512bitalg" "avx512vbmi" "avx512vnni"]
        "sse41" "sse4.1" "sse42" "sse4.2" "avx_vnni" "avxvnni"
    }
}

pub(super) mod continuations;

/// Makes a frame that holds every register that a Rust function may change.
macro_rules! save_registers {
    () => {
        "push rbp; mov rbp, rsp
        .irp r, rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11; push \\r; .endr
        sub rsp, 264
        .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; movups [rsp + 16 * \\n], xmm\\n; .endr"
    };
}

macro_rules! restore_registers {
    () => {
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; movups xmm\\n, [rsp + 16 * \\n]; .endr
        add rsp, 264
        .irp r, r11,r10,r9,r8,rdi,rsi,rdx,rcx,rax; pop \\r; .endr
        pop rbp"
    };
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
        ".irp r, rbp,rbx,r12,r13,r14,r15; push \\r; .cfi_adjust_cfa_offset 8; .cfi_rel_offset \\r, 0; .endr",
        "mov rbx, rsp",
        "test r8, r8",
        "cmovz r8, rsp",
        "and r8, -16",
        "mov rsp, r8",
        "mov rbp, [rdi + {exit_frame}]",
        "push rbx",
        "push rbp",
        "push qword ptr [rdi + {entry}]",
        "push qword ptr [rdi + {handler}]",
        "lea rax, [rsp - 8]",
        "mov [rdi + {entry}], rax",
        "mov qword ptr [rdi + {handler}], 0",
        "mov r15, [rdi + {young}]",
        "mov rax, rsi",
        "mov rdi, rdx",
        "mov rsi, rcx",
        // The frame's address is now `[rsp + 24] + 56`, on the host's stack.
        ".cfi_remember_state",
        ".cfi_escape 0x0f, 5, 0x77, 24, 0x06, 0x23, 56",
        "call rax",
        "mov rdi, r15",
        "and rdi, {mask}",
        "mov [rdi + {young}], r15",
        "pop qword ptr [rdi + {handler}]",
        "pop qword ptr [rdi + {entry}]",
        "pop qword ptr [rdi + {exit_frame}]",
        // Unless the call has parked or been cut short, `rbx` still has the host's stack pointer. The
        // branch lets the processor go on with that, and not wait for the load.
        "cmp rbx, [rsp]",
        "je 2f",
        "mov rbx, [rsp]",
        "2: mov rsp, rbx",
        ".cfi_restore_state",
        ".irp r, r15,r14,r13,r12,rbx,rbp; pop \\r; .cfi_adjust_cfa_offset -8; .endr",
        "ret",
        ".cfi_endproc";
    )
}

/// How far above a call's [`Context::entry`] the host's stack pointer is kept.
const HOST_STACK: usize = 32;

/// The [`Context::entry`] of a call that [`enter`] makes on `stack`.
pub(crate) fn entry_below(stack: usize) -> usize {
    stack / 16 * 16 - HOST_STACK - 8
}

/// Leaves this stack, with its pointer in `parked`, and returns from the [`enter`] or [`resume`] that
/// ran the innermost call. This returns only if that pointer is given to [`resume`].
///
/// # Safety
/// A service of that call is running, and the host's frames are on another stack.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn park(context: *mut Context, parked: *mut usize) {
    stub!(
        ".irp r, rbp,rbx,r12,r13,r14,r15; push \\r; .endr",
        "mov [rsi], rsp",
        "mov rax, [rdi + {entry}]",
        "mov rsp, [rax + {host_stack}]",
        ".irp r, r15,r14,r13,r12,rbx,rbp; pop \\r; .endr",
        "ret";
        host_stack = const HOST_STACK,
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
        ".irp r, rbp,rbx,r12,r13,r14,r15; push \\r; .endr",
        "mov rax, [rdi + {entry}]",
        "mov [rax + {host_stack}], rsp",
        "mov rsp, rsi",
        ".irp r, r15,r14,r13,r12,rbx,rbp; pop \\r; .endr",
        "ret";
        host_stack = const HOST_STACK,
    )
}

/// Defines the stub of each service: it publishes the allocation pointer and the frame, passes on
/// two words with the instance, and acts on the [`Outcome`].
macro_rules! services {
    ($module:ident: $($name:ident)*) => {$(
        #[unsafe(naked)]
        pub(super) unsafe extern "C" fn $name() {
            stub!(
                "push rbp",
                "mov rbp, rsp",
                "mov rdx, r15",
                "and rdx, {mask}",
                "mov [rdx + {young}], r15",
                "mov [rdx + {exit_frame}], rbp",
                "call {service}",
                "and r15, {mask}",
                "mov rcx, r15",
                "mov r15, [rcx + {young}]",
                "pop rbp",
                "cmp rdx, {thrown}",
                "jae 2f",
                "ret",
                "2: mov rdi, rax",
                "mov esi, 0",
                "je {throw}",
                "mov rsp, [rcx + {entry}]",
                "ret";
                service = sym $module::$name,
                thrown = const Outcome::THROWN,
                throw = sym throw,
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
                "mov rdi, r15",
                "and rdi, {mask}",
                "mov [rdi + {young}], r15",
                "mov [rdi + {exit_frame}], rbp",
                "call {service}",
                "and r15, {mask}",
                "mov rcx, r15",
                "mov r15, [rcx + {young}]",
                "cmp rdx, {thrown}",
                "jae 2f",
                restore_registers!(),
                "ret",
                "2: mov rdi, rax",
                "mov esi, 0",
                "leave",
                "je {throw}",
                "mov rsp, [rcx + {entry}]",
                "ret";
                thrown = const Outcome::THROWN,
                throw = sym throw,
                service = sym services::$name,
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
        "push rax",
        "mov rax, rsi",
        "xor rax, r15",
        "test rax, {mask}",
        "jnz 2f",
        "mov rax, [rdi]",
        "xor rax, r15",
        "test rax, {mask}",
        "jz 2f",
        "push rcx",
        "mov rcx, r15",
        "and rcx, {mask}",
        "mov rax, [rcx + {next}]",
        "mov [rax], rdi",
        "add rax, 8",
        "mov [rcx + {next}], rax",
        "cmp rax, [rcx + {end}]",
        "pop rcx",
        "je 3f",
        "2: pop rax",
        "ret",
        "3: pop rax",
        save_registers!(),
        "mov rdi, r15",
        "and rdi, {mask}",
        "call {make_room}",
        restore_registers!(),
        "ret";
        next = const offset_of!(Context, remembered_next),
        end = const offset_of!(Context, remembered_end),
        make_room = sym services::make_room_to_remember,
    )
}

#[unsafe(naked)]
pub(super) unsafe extern "C" fn throw() {
    stub!(
        "mov rcx, r15",
        "and rcx, {mask}",
        "mov rdx, [rcx + {handler}]",
        "test rdx, rdx",
        "jz 2f",
        "test byte ptr [rdx + {frame_pointer}], {wants_origin} | {is_prompt}",
        "jnz 4f",
        "3: mov rax, [rdx + {outer}]",
        "mov [rcx + {handler}], rax",
        "mov rax, rdi",
        "mov rbp, [rdx + {frame_pointer}]",
        "and rbp, ~{flags}",
        "mov rsp, [rdx + {stack_pointer}]",
        "mov rcx, [rdx + {code}]",
        "mov rdx, rsi",
        "jmp rcx",
        "2: jmp {uncaught}",
        "4: test byte ptr [rdx + {frame_pointer}], {is_prompt}",
        "jnz {throw_through}",
        // A handler expects no register to have been kept.
        "push rbp",
        "mov rbp, rsp",
        "mov rbx, rdi",
        "mov r12, rdx",
        "mov r13, rcx",
        "mov rdi, rbp",
        "call {extend_origin}",
        "mov rsi, rax",
        "mov rdi, rbx",
        "mov rdx, r12",
        "mov rcx, r13",
        "jmp 3b";
        outer = const offset_of!(Handler, outer),
        code = const offset_of!(Handler, code),
        frame_pointer = const offset_of!(Handler, frame_pointer),
        stack_pointer = const offset_of!(Handler, stack_pointer),
        flags = const Handler::FLAGS,
        wants_origin = const Handler::WANTS_ORIGIN,
        is_prompt = const Handler::PROMPT,
        throw_through = sym continuations::throw_through,
        extend_origin = sym services::extend_origin,
        uncaught = sym uncaught,
    )
}

#[unsafe(naked)]
pub(super) unsafe extern "C" fn origin() {
    naked_asm!("push rax", "mov rax, [rsp + 8]", "mov [rdi], rax", "pop rax", "ret")
}

/// Returns at once if its caller's stack pointer is within the limit.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn check_stack() {
    stub!(
        "push rax",
        "mov rax, r15",
        "and rax, {mask}",
        "cmp rsp, [rax + {stack_limit}]",
        "pop rax",
        "jb 3f",
        "ret",
        "3:",
        save_registers!(),
        "mov rdi, r15",
        "and rdi, {mask}",
        "lea rsi, [rbp + 16]",
        "call {grow}",
        "test al, al",
        "jz 2f",
        restore_registers!(),
        "ret",
        "2: leave",
        "jmp {trap}";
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
        "push rax",
        "mov r11, r15",
        "and r11, {mask}",
        "mov rax, [r11 + {markers_end}]",
        "2: sub rax, {marker_size}",
        "cmp [rax + {frame}], rbp",
        "jne 2b",
        "mov [r11 + {markers_end}], rax",
        "mov r11, [rax + {return_address}]",
        "pop rax",
        "jmp r11";
        markers_end = const offset_of!(Context, markers_end),
        marker_size = const size_of::<Marker>(),
        frame = const offset_of!(Marker, frame),
        return_address = const offset_of!(Marker, return_address),
    )
}

/// Instructions are fetched through a coherent cache, so there is nothing to do.
pub(crate) fn refetch_instructions() {}

/// Starts to load the memory at `address` into the cache, if there is any.
#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has the instruction, which never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) }
}
