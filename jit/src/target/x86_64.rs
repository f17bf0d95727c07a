//! x86-64.

use cranelift_codegen::binemit::Reloc;
use gimli::X86_64;
use ilx_runtime::image::CodeOffset;

use super::{Frames, Jump, Processor};

pub(super) static PROCESSOR: Processor = Processor {
    name: "x86_64",
    portable_extensions: &["x86-64-v2"],
    refused_settings: &[],
    argument_registers: [6, 8],
    result_registers: [8, 8],
    has_float_extremes: false,
    reaches_any_handler: true,
    jump_on_flag: Some(jump_on_flag),
    call_reach: None,
    veneer_bytes: 8,
    write_veneer,
    relocate,
    elf: object::Architecture::X86_64,
    // push rbp; mov rbp, rsp
    frames: Frames {
        stack_pointer: X86_64::RSP,
        frame_pointer: X86_64::RBP,
        allocation_pointer: X86_64::R15,
        return_address: X86_64::RA,
        call_pushes: true,
        after_push: 1,
        after_move: 4,
    },
};

fn write_veneer(code: &mut [u8], place: CodeOffset, jump: Jump) {
    const JUMP_BYTES: i32 = 6;
    let Jump::Through(word) = jump else { unreachable!("a call reaches all the code") };
    let [a, b, c, d] = (word as i32 - place - JUMP_BYTES).to_le_bytes();
    // jmp [rip + displacement]; ud2
    code.copy_from_slice(&[0xff, 0x25, a, b, c, d, 0x0f, 0x0b]);
}

fn relocate(code: &mut [u8], kind: Reloc, place: CodeOffset, target: CodeOffset) {
    assert!(matches!(kind, Reloc::X86PCRel4 | Reloc::X86CallPCRel4), "{kind} is not relative");
    code[..4].copy_from_slice(&(target - place).to_le_bytes());
}

/// Turns `setcc r; test r, r; jne L` into `jcc L` and one `nop`, if that is the code in which the
/// `test` starts at offset `at`. Nothing else reads `r`, or jumps to the `test`. Says whether it was.
fn jump_on_flag(code: &mut [u8], at: usize) -> bool {
    /// The recommended `nop`s of 5 and 7 bytes.
    const NOPS: [&[u8]; 2] = [&[0x0f, 0x1f, 0x44, 0, 0], &[0x0f, 0x1f, 0x80, 0, 0, 0, 0]];
    const JUMP_BYTES: usize = 6;

    // The low byte of any register after the first four takes a prefix, in both instructions.
    let prefix = usize::from(code[at] & 0xf0 == 0x40);
    let Some(start) = at.checked_sub(3 + prefix) else { return false };
    let Some(&[0x0f, set @ 0x90..=0x9f, 0xc0..=0xc7]) = code[..at].last_chunk() else {
        return false;
    };
    let Some(&[0x84, 0xc0..=0xff, 0x0f, jump @ (0x84 | 0x85), a, b, c, d]) =
        code[at + prefix..].first_chunk()
    else {
        return false;
    };
    // The low four bits are the condition, of which the lowest negates it.
    let condition = (set & 0x0f) ^ u8::from(jump == 0x84);
    let nop = NOPS[prefix];
    let [a, b, c, d] = (i32::from_le_bytes([a, b, c, d]) + nop.len() as i32).to_le_bytes();
    code[start..][..JUMP_BYTES].copy_from_slice(&[0x0f, 0x80 | condition, a, b, c, d]);
    code[start + JUMP_BYTES..][..nop.len()].copy_from_slice(nop);
    true
}
