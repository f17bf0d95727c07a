//! The stubs of [continuations](crate::vm::continuation).
//!
//! Those that push a prompt take a handler in their last four arguments: the object, the code of its
//! `returned` and `suspended`, and its tag. A value that passes between the two sides is one word.

use std::arch::naked_asm;
use std::mem::offset_of;

use super::throw;
use crate::vm::context::{Context, Handler, WINDOW};
use crate::vm::continuation::{self, Chunk, Prompt, UNTESTED_BYTES};
use crate::vm::services::{self, Outcome};

macro_rules! context_in_r10 {
    () => {
        "mov r10, r15; and r10, {mask}"
    };
}

/// Pushes what a prompt and a mask share, and makes it the innermost. It leaves the former innermost
/// record in `r11`, and the former handler in `rbx`.
macro_rules! push_record {
    () => {
        "push rbp; mov rbp, rsp
        .irp r, rbx,r12,r13,r14; push \\r; .endr
        sub rsp, {registers}
        lea r11, [rbp + {is_prompt}]; mov [rsp + {marked_frame}], r11
        mov qword ptr [rsp + {rest}], 0
        mov rbx, [r10 + {handler}]; mov [rsp + {caller_handler}], rbx; mov [r10 + {handler}], rsp
        mov r11, [r10 + {prompt}]; mov [rsp + {outer}], r11; mov [r10 + {prompt}], rsp"
    };
}

macro_rules! push_prompt {
    () => {
        concat!(
            context_in_r10!(),
            "\n",
            push_record!(),
            "
            mov [rsp + {visible}], r11; mov [rsp + {outer_handler}], rbx
            mov [rsp + {object}], rdx; mov [rsp + {returned}], rcx
            mov [rsp + {suspended}], r8; mov [rsp + {tag}], r9"
        )
    };
}

/// From the saved registers of a record on.
macro_rules! pop_registers {
    () => {
        ".irp r, r14,r13,r12,rbx,rbp; pop \\r; .endr"
    };
}

/// Pops the record that the stack pointer is at.
macro_rules! pop_record {
    () => {
        concat!(
            "mov r11, [rsp + {outer}]; mov [r10 + {prompt}], r11
            mov r11, [rsp + {caller_handler}]; mov [r10 + {handler}], r11
            add rsp, {registers}\n",
            pop_registers!()
        )
    };
}

/// The return address by which a frame returns to a record.
#[inline(always)]
pub(crate) fn prompt_return() -> usize {
    const CALL_BYTES: usize = 2;
    run_body as *const () as usize + CALL_BYTES
}

#[unsafe(naked)]
pub(in crate::arch) unsafe extern "C" fn handle() {
    prompt_stub!(push_prompt!(), "jmp {run_body}"; run_body = sym run_body,)
}

/// Calls the body of a `handle`. Whatever returns to a record comes back here, and goes on in the
/// record's frozen frames or, if it has none, in the `returned` of its handler.
#[unsafe(naked)]
unsafe extern "C" fn run_body() {
    prompt_stub!(
        ".cfi_startproc",
        ".cfi_def_cfa rbp, 16",
        ".cfi_offset rbp, -16",
        "call rsi",
        "mov r11, [rsp + {rest}]",
        "test r11, r11",
        "jnz 2f",
        context_in_r10!(),
        "mov rdi, [rsp + {object}]",
        "mov rsi, rax",
        "mov rax, [rsp + {returned}]",
        pop_record!(),
        "jmp rax",
        // Any register that can hold a result may be in use.
        "2: mov r11d, [r11 + {piece}]",
        "add r11, {room}",
        "sub rsp, r11",
        ".irp r, rax,rcx,rdx,rsi,rdi,r8,r9,r10; push \\r; .endr",
        "sub rsp, 64",
        ".irp n, 0,1,2,3,4,5,6,7; movsd [rsp + 8 * \\n], xmm\\n; .endr",
        "lea rdi, [rbp - {frame}]",
        "mov rsi, r15",
        "and rsi, {mask}",
        "call {thaw}",
        ".irp n, 0,1,2,3,4,5,6,7; movsd xmm\\n, [rsp + 8 * \\n]; .endr",
        "add rsp, 64",
        ".irp r, r10,r9,r8,rdi,rsi,rdx,rcx,rax; pop \\r; .endr",
        "add rsp, {room} - 16",
        "pop rbp",
        "pop r11",
        "jmp r11",
        ".cfi_endproc";
        piece = const offset_of!(Chunk, piece),
        room = const Chunk::ROOM,
        thaw = sym continuation::thaw,
    )
}

/// Finds the prompt for the tag in `rsi`, from the record in `rax` on, or else returns with no reply.
macro_rules! find_prompt {
    () => {
        // One test finds both the end of the chain, and a record beyond a frame of the host.
        "2: lea rcx, [rax - 1]; cmp rcx, [r10 + {entry}]; jb 3f
        xor eax, eax; xor ecx, ecx; ret
        4: mov rax, [rax + {visible}]; jmp 2b
        3: cmp [rax + {tag}], rsi; jne 4b"
    };
}

/// Aims the mask that the stack pointer is at, and calls the `suspended` of the prompt in `rax`. It
/// does so by a jump, so that a reply's return is the one that the processor expects.
macro_rules! call_suspended {
    () => {
        "mov [rsp + {target}], rax
        mov rcx, [rax + {outer}]; mov [rsp + {visible}], rcx
        mov rcx, [rax + {outer_handler}]; mov [rsp + {outer_handler}], rcx
        mov r14, [rax + {registers}]; mov r13, [rax + {registers} + 8]
        mov r12, [rax + {registers} + 16]; mov rbx, [rax + {registers} + 24]
        mov rsi, rdi; mov rdi, [rax + {object}]
        lea rcx, [rip + {run_body} + 2]; push rcx
        jmp [rax + {suspended}]"
    };
}

#[unsafe(naked)]
pub(in crate::arch) unsafe extern "C" fn suspend() {
    prompt_stub!(
        context_in_r10!(),
        "mov rax, [r10 + {prompt}]",
        find_prompt!(),
        push_record!(),
        "mov qword ptr [rsp + {tag}], 0",
        "mov qword ptr [rsp + {object}], 0",
        call_suspended!();
        run_body = sym run_body,
    )
}

/// The innermost record is its caller's mask, which hides the prompts that have been tried.
#[unsafe(naked)]
pub(in crate::arch) unsafe extern "C" fn find() {
    prompt_stub!(context_in_r10!(), "mov rsi, rdi", "mov rax, [r10 + {prompt}]", "mov rax, [rax + {visible}]", find_prompt!(), "mov ecx, 1", "ret";)
}

/// `suspended` calls it in tail position, so the mask is just above the return address.
#[unsafe(naked)]
pub(in crate::arch) unsafe extern "C" fn forward() {
    prompt_stub!("add rsp, 8", "mov rax, rsi", call_suspended!(); run_body = sym run_body,)
}

/// Defines the two stubs that end a suspension, with a value or with an exception. Each comes to its
/// last lines with the word in `rax`, as if the `suspend` were about to return.
macro_rules! resumptions {
    ($($resume:ident $reply:ident: $resumed:literal $replied:literal;)*) => {$(
        #[unsafe(naked)]
        pub(in crate::arch) unsafe extern "C" fn $resume() {
            prompt_stub!(
                "cmp dword ptr [rdi + {stack_bytes}], {untested}",
                "ja 3f",
                "2:",
                push_prompt!(),
                "mov rbx, rsi",
                "mov rsi, rsp",
                "mov eax, [rdi + {stack_bytes}]",
                "sub rsp, rax",
                "mov rdx, r10",
                "call {reinstate}",
                "mov rax, rbx",
                "add rsp, {room} - ({frame} + 16 - {registers})",
                pop_registers!(),
                $resumed,
                "3: push rbp",
                "mov rbp, rsp",
                ".irp r, rdi,rsi,rdx,rcx,r8,r9; push \\r; .endr",
                "mov eax, [rdi + {stack_bytes}]",
                "mov rdi, rsp",
                "sub rdi, rax",
                "mov rdx, r15",
                "and rdx, {mask}",
                "mov [rdx + {young}], r15",
                "mov [rdx + {exit_frame}], rbp",
                "call {reach_down}",
                "cmp rdx, {thrown}",
                "jae 4f",
                ".irp r, r9,r8,rcx,rdx,rsi,rdi,rbp; pop \\r; .endr",
                "jmp 2b",
                "4: leave",
                "mov rdi, rax",
                "mov esi, 0",
                "je {throw}",
                context_in_r10!(),
                "mov rsp, [r10 + {entry}]",
                "ret";
                stack_bytes = const offset_of!(Chunk, stack_bytes),
                room = const Chunk::ROOM,
                untested = const UNTESTED_BYTES,
                thrown = const Outcome::THROWN,
                reinstate = sym continuation::reinstate,
                reach_down = sym continuation::reach_down,
                throw = sym throw,
            )
        }

        /// `suspended` calls it in tail position, so the mask is just above the return address.
        #[unsafe(naked)]
        pub(in crate::arch) unsafe extern "C" fn $reply() {
            prompt_stub!(
                "/* {throw} */",
                context_in_r10!(),
                "add rsp, 8",
                "test rsi, rsi",
                "jz 2f",
                "mov rax, [rsp + {target}]",
                "mov [rax + {object}], rsi",
                "mov [rax + {returned}], rdx",
                "mov [rax + {suspended}], rcx",
                "mov [rax + {tag}], r8",
                "cmp rax, [r10 + {changed_prompt}]",
                "jbe 2f",
                "mov [r10 + {changed_prompt}], rax",
                "2: mov rax, rdi",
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
    resume reply: "mov ecx, 1; pop r11; jmp r11" "mov ecx, 1; ret";
    resume_throw reply_throw:
        "mov rdi, rax; xor esi, esi; jmp {throw}" "mov rdi, rax; xor esi, esi; jmp {throw}";
}

/// Where a throw goes when the innermost handler, in `rdx`, is a record. It passes on, or else is
/// thrown again from within the next of the record's frozen frames.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn throw_through() {
    prompt_stub!(
        "cmp qword ptr [rdx + {rest}], 0",
        "jne 2f",
        "mov rax, [rdx + {visible}]",
        "mov [rcx + {prompt}], rax",
        "mov rax, [rdx + {outer_handler}]",
        "mov [rcx + {handler}], rax",
        "jmp {throw}",
        // The frames above the record are about to be overwritten, so the origin takes them over.
        "2: push rbp",
        "mov rbp, rsp",
        "mov rbx, rdi",
        "mov r12, rdx",
        "mov r13, rcx",
        "mov rdi, rbp",
        "call {extend_origin}",
        "mov r14, rax",
        "mov rax, [r12 + {rest}]",
        "mov eax, [rax + {piece}]",
        "lea rsp, [r12 - {room}]",
        "sub rsp, rax",
        "mov rdi, r12",
        "mov rsi, r13",
        "mov rdx, rbx",
        "call {thaw_to_throw}",
        // A frame without code stands for the one that rethrows.
        "add rsp, {room} - 16",
        "mov rbp, rsp",
        "push 0",
        "mov rdi, rbx",
        "mov rsi, r14",
        "jmp {throw}";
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
                "mov rsp, [rcx + {exit_frame}]",
                "pop rbp",
                "cmp rdx, {thrown}",
                "jae 2f",
                "ret",
                "2: mov rdi, rax",
                "mov esi, 0",
                "je {throw}",
                "mov rsp, [rcx + {entry}]",
                "ret";
                service = sym continuation::$name,
                thrown = const Outcome::THROWN,
                throw = sym throw,
            )
        }
    )*};
}

moving_services!(capture abandon);
